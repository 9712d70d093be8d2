//! Pages shaped like news sites, blogs, forums, wikis and shops.

use toolcrib_testing::assert_contains;

use super::pages::markdown;

/// `STORY` stands for a few sentences, on both sides.
#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let story = ["The story goes on and on."; 8].join(" ");
    let got = cases.iter().map(|(html, _)| markdown(&html.replace("STORY", &story)).replace(&story, "STORY"));
    assert_eq!(got.collect::<Vec<_>>(), cases.iter().map(|(_, expected)| *expected).collect::<Vec<_>>());
}

#[test]
fn a_forum_keeps_every_post_with_its_author() {
    check(&[
        ("<div>Welcome</div><article>STORY</article><article>Set FLAG=1.</article>", "STORY\n\nSet FLAG=1."),
        ("<article>STORY STORY STORY</article><div>STORY STORY</div>", "STORY STORY STORY\n\nSTORY STORY"),
        (
            "<div class=post><header>First</header><p>Why?<footer>12 votes</footer></div><footer>Copyright</footer>",
            "First\n\nWhy?\n\n12 votes",
        ),
        ("<p>Post<nav><a rel=next href='?p=2'>2</a></nav>", "Post\n[the next page is ORIGIN/docs/page?p=2]"),
    ]);
}

#[test]
fn a_story_keeps_its_headline_and_its_comments() {
    check(&[
        (
            "<div>Subscribe</div><div class=hero><h1>Dam fails</h1><p>3 May</div><main>STORY</main>\
             <div id=comments>Step 2 is wrong</div>",
            "# Dam fails\n\n3 May\n\nSTORY\n\nStep 2 is wrong",
        ),
        (
            "One<br><br>Two<iframe src=/embed title='The flood'></iframe><iframe src=/advert></iframe>",
            "One\n\nTwo\n\n[The flood](ORIGIN/embed)",
        ),
        ("<ol reversed><li>b<li>a</ol><ol><li value=7>c<li>d</ol>", "2. b\n1. a\n\n7. c\n8. d"),
        ("<main>STORY</main><div hidden id='S:0'>Sent late</div>", "STORY\n\nSent late"),
    ]);
    let words = "word ".repeat(100);
    assert_contains(
        &markdown(&format!("<p>{words}<div hidden>{words}</div>")),
        "text that the page hides was left out",
    );
}

#[test]
fn a_shop_keeps_its_prices_options_and_answers() {
    check(&[
        ("<div class=card>Boot<div class=footer>$19</div></div><div class=footer>Legal</div>", "Boot\n\n$19"),
        ("<span>Size</span><span>2</span><span>5 left</span> <span>wo</span><span>rd</span>", "Size 2 5 left word"),
        (
            "<select><option>S<option>M</select><button>Share</button><button disabled>Out of stock</button>",
            "(S / M) Out of stock",
        ),
        ("<button aria-controls=a>Returns?</button><div id=a hidden>30 days.</div>", "Returns?\n\n30 days."),
        (
            "<table><tr><th><button>Plan</button><th>Backups<tr><td>Pro<td><i aria-label=Yes></i>\
             <tr><td>Free<td><svg><title>No</title></svg></table>",
            "| Plan | Backups |\n| --- | --- |\n| Pro | Yes |\n| Free | No |",
        ),
    ]);
}

#[test]
fn a_wiki_keeps_its_formulas_and_its_nested_tables() {
    check(&[
        (
            "So <span style='display: none'><math alttext='E=mc^2'><mi>E</mi></math></span>\
             <img src=/m.svg aria-hidden=true alt='E=mc^2'>.",
            "So $E=mc^2$.",
        ),
        (
            "<math><semantics><msup><mi>x</mi><mn>2</mn></msup><annotation encoding=application/x-tex>x^2</annotation>\
             </semantics></math> and <script type=math/tex>a_1</script>",
            "$x^2$ and $a_1$",
        ),
        (
            "<table><tr><th>City<th>People<tr><td>A<td><table><tr><td>2<td>or so</table></table>",
            "| City | People |\n| --- | --- |\n| A | 2<br>or so |",
        ),
    ]);
}
