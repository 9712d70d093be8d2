//! What `web_fetch` makes of a page.

use proptest::prelude::*;
use serde_json::json;
use toolcrib::ErrorCode::{BinaryFile, TooLarge};
use toolcrib_testing::server::{Reply, Server};
use toolcrib_testing::web::tools_for;
use toolcrib_testing::{assert_contains, seeded};

/// The result for `reply` at `/docs/page`, with the server's origin written as `ORIGIN`.
pub fn fetch_as(format: &str, reply: Reply) -> String {
    let server = Server::always(reply);
    let (_workspace, tools) = tools_for(&server, json!({"max_output_tokens": 0}));
    tools.ok("web_fetch", json!({"url": server.url("/docs/page"), "format": format})).replace(&server.url(""), "ORIGIN")
}

pub fn markdown(html: &str) -> String {
    fetch_as("markdown", Reply::html(html))
}

const ARTICLE: &str = r##"<!doctype html><title>Guide - Site</title><script>track()</script><style>p{}</style>
<header><a href="/">Site</a></header><nav><a href="/a">Menu</a></nav>
<main><h1>Guide<a class="headerlink" href="#guide">¶</a></h1>
<p>Call <code>__init__</code> <b>first</b>,
   then see <a href="../api?a=1&amp;b=2">the <em>API</em></a> or <a href="#below">below</a>.</p>
<ol start="2"><li><p>Two</p><ul><li>Inner</li></ul></li><li>Three<pre>a
  b</pre></li></ol>
<div class="highlight-python"><pre><span class="linenos">1</span>if a &lt; b:

    print("```")</pre><button>Copy</button></div>
<table><tr><th>Name<th>Use<tr><td rowspan="2">a|b<td>One<br>two<tr><td>Three</table>
<blockquote><p>Quoted</p><p>Again</p></blockquote><img src="d.png" alt="Diagram"><p hidden>Secret</p></main>
<footer>Copyright</footer>"##;

#[test]
fn an_article_keeps_its_structure_and_loses_its_furniture() {
    let expected = r#"# Guide

Call `__init__` **first**, then see [the *API*](ORIGIN/api?a=1&b=2) or below.

2. Two

   - Inner
3. Three

   ```
   a
     b
   ```

````python
if a < b:

    print("```")
````

| Name | Use |
| --- | --- |
| a\|b | One<br>two |
| a\|b | Three |

> Quoted
>
> Again

![Diagram](ORIGIN/docs/d.png)"#;
    assert_eq!(markdown(ARTICLE), expected);
    assert!(
        fetch_as("text", Reply::html(ARTICLE))
            .starts_with("Guide\n\nCall __init__ first, then see the API or below.\n")
    );
    assert_eq!(fetch_as("html", Reply::html(ARTICLE)), ARTICLE);
}

#[test]
fn everyday_markup() {
    let cases = [
        ("<table><tr><td>a<td>1<tr><td>b<td>2</table>", "|  |  |\n| --- | --- |\n| a | 1 |\n| b | 2 |"),
        ("<table><tr><td><h2>Side</h2><td><pre>x\ny</pre></table>", "## Side\n\n```\nx\ny\n```"),
        (
            "<base href='https://cdn.test/v2/'><a href=x>y</a> <a href='javascript:go()'>z</a>",
            "[y](https://cdn.test/v2/x) z",
        ),
        ("<div class=header><h2><a class=header href='#x'>Linked</a></h2></div>", "## Linked"),
        ("f(<em>a</em>, <em>**kw</em>) <a href='page#top'>up</a>", "f(*a*, **kw) up"),
        (
            "<div class=gutter>Prose</div><table><tr><td class=gutter><pre>1</pre><td><pre>x</pre></table>",
            "Prose\n\n```\nx\n```",
        ),
        ("<dl><dt>-a<dd><p>All.</p><dt>-b<dd>Brief.</dl>", "-a\n: All.\n\n-b\n: Brief."),
        (
            "<a href=/p><h2>Card</h2></a><p><b> </b># not a heading, 2<sup>10</sup>",
            "## [Card](ORIGIN/p)\n\n\\# not a heading, 2^10",
        ),
        ("<title>Only title</title><div class='top-menu'><a href=/>Home</a></div><p>Body", "# Only title\n\nBody"),
        ("<h2><button>Question?</button></h2><div role=tabpanel hidden>Other tab</div>", "## Question?\n\nOther tab"),
        ("<form><div id=navigation><h2>Steering</h2>Turn the wheel.</div></form>", "## Steering\n\nTurn the wheel."),
        ("<meta http-equiv=refresh content='0; URL=../new'>", "[the page forwards to ORIGIN/new]"),
    ];
    for (html, expected) in cases {
        assert_eq!(markdown(html), expected);
    }
    assert_contains(&markdown("<div id=app></div><script>boot()</script>"), "may need JavaScript");
}

#[test]
fn an_article_in_a_hidden_container_gives_the_whole_page_with_a_note() {
    for hiding in ["hidden", "style='display: none'", "aria-hidden=true"] {
        let story = "The story goes on. ".repeat(20);
        let text =
            markdown(&format!("<nav>Menu</nav><main>Loading…</main><div {hiding}><article><p>{story}</article></div>"));
        assert_contains(&text, &format!("Menu\n\nLoading…\n\n[hidden: {}]", story.trim()));
        assert_contains(&text, "this is the whole page");
    }
}

#[test]
fn the_charset_comes_from_bom_header_meta_and_guess_in_that_order() {
    let words = "日本語のページです。これは文字コードの試験です。";
    let shift_jis = |head: &str| encoding_rs::SHIFT_JIS.encode(&format!("{head}<p>{words}")).0.into_owned();
    let utf16: Vec<u8> = format!("\u{feff}<p>{words}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let replies = [
        Reply::html(shift_jis("<!-- <meta charset=koi8-r> --><meta charset='Shift_JIS'>")),
        Reply::html(shift_jis("<META HTTP-EQUIV=Content-Type CONTENT=\"text/html; charset=x-sjis\">")),
        Reply::of("text/html; Charset=\"shift_jis\"", shift_jis("<meta charset=utf-8>")),
        Reply::of("text/html; charset=latin1", format!("\u{feff}<p>{words}")),
        Reply::of("text/html; charset=nonsense", format!("<meta charset=utf-16><p>{words}")),
        Reply::html(utf16),
    ];
    for reply in replies {
        assert_eq!(fetch_as("markdown", reply), words);
    }
    assert_eq!(
        fetch_as("markdown", Reply::html(shift_jis(""))),
        format!("{words}\n[not UTF-8: read as Shift_JIS (a guess)]")
    );
    assert_eq!(fetch_as("markdown", Reply::of("text/plain; charset=iso-8859-1", b"caf\xE9 \x80")), "café €");
}

#[test]
fn other_types_come_as_they_are_or_are_refused() {
    let data = "{\"html\":  \"<b>x</b>\", \"n\": 1.10}\n";
    for kind in ["application/json", "text/plain", "text/html", ""] {
        assert_eq!(fetch_as("markdown", Reply::of(kind, data)), data);
    }
    assert_eq!(fetch_as("markdown", Reply::of("", "<!DOCTYPE html><h1>Sniffed")), "# Sniffed");
    let image = Reply::of("image/png; charset=utf-8", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR");
    let server = Server::always(image);
    let (_workspace, tools) = tools_for(&server, json!({}));
    assert_contains(&tools.fails(BinaryFile, "web_fetch", json!({"url": server.url("/")})), "download_file");
}

#[test]
fn a_pdf_comes_as_text_unless_it_is_past_the_cap() {
    let words = "BT /F1 12 Tf 20 50 Td (Quarterly report) Tj ET";
    let objects = [
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        "<</Type/Pages/Kids[3 0 R]/Count 1>>".into(),
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 99]/Contents 4 0 R/Resources<</Font<</F1 5 0 R>>>>>>".into(),
        format!("<</Length {}>>\nstream\n{words}\nendstream", words.len()),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>".into(),
    ];
    let (mut pdf, mut index) = ("%PDF-1.4\n".to_owned(), "xref\n0 6\n0000000000 65535 f \n".to_owned());
    for (number, object) in (1..).zip(objects) {
        index += &format!("{:010} 00000 n \n", pdf.len());
        pdf += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let reply = Reply::of(
        "application/octet-stream",
        format!("{pdf}{index}trailer\n<</Size 6/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", pdf.len()),
    );
    assert_contains(&fetch_as("markdown", reply.clone()), "Quarterly report");
    let server = Server::always(reply);
    let (_workspace, tools) = tools_for(&server, json!({"max_fetch_bytes": 100}));
    assert_contains(&tools.fails(TooLarge, "web_fetch", json!({"url": server.url("/")})), "download_file");
}

#[test]
fn a_long_page_is_paged_and_not_fetched_again() {
    let server =
        Server::always(Reply::html((0..2000).map(|number| format!("<p>Paragraph {number}.")).collect::<String>()));
    let (_workspace, tools) = tools_for(&server, json!({"max_output_tokens": 200}));
    let first = tools.ok("web_fetch", json!({"url": server.url("/")}));
    let id: String =
        first[first.find("out_").unwrap()..].chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
    assert_contains(&tools.ok("read_output", json!({"id": id, "pattern": "1999"})), "Paragraph 1999.");
    assert_eq!(server.connections(), 1);
}

#[test]
fn no_nesting_overflows_the_stack_or_loses_the_text() {
    for opening in
        ["<div>", "<b><i>", "<ul><li>", "<blockquote>", "<table><tr><td>", "<form><div></form>", "<h1><span>"]
    {
        let text = markdown(&format!("{}deep<script>never()</script>", opening.repeat(3000)));
        assert!(text.contains("deep") && !text.contains("never") && text.len() < 2000, "{opening}: {text}");
    }
}

#[test]
fn a_page_cannot_multiply_itself() {
    let reopened: String = (0..70).map(|number| format!("<b id={number}>")).collect();
    let pages = [
        format!("<p>{reopened}{}", "<p>x".repeat(5000)),
        format!("<base href='/{}/'>{}", "a".repeat(2000), "<a href=x>y</a>".repeat(2000)),
        format!("<table><tr>{}{}", "<th colspan=999 rowspan=9999>".repeat(300), "<tr><td>x".repeat(3000)),
    ];
    for page in pages {
        let text = markdown(&page);
        assert!(text.len() < page.len() * 8 + 200_000, "{}", text.len());
        assert_contains(&text[text.len() - 200..], "too tangled");
    }
}

#[test]
fn tag_soup_keeps_every_word() {
    let tags = "p div b i a code pre ul ol li table tr td th h2 blockquote dl dt dd br span sup caption".split(' ');
    let piece = (proptest::sample::select(tags.collect::<Vec<_>>()), any::<bool>());
    let server = Server::start(|request| Reply::html(&request.parameters()[0]));
    let (_workspace, tools) = tools_for(&server, json!({}));
    let check = |pieces: Vec<(&str, bool)>| {
        let tag = |(index, (name, closes)): (usize, &(&str, bool))| {
            format!("<{}{name}>w{index}w", if *closes { "/" } else { "" })
        };
        let html: String = pieces.iter().enumerate().map(tag).collect();
        let text = tools.ok("web_fetch", json!({"url": server.url(&format!("/?{html}"))}));
        for index in 0..pieces.len() {
            prop_assert_eq!(text.matches(&format!("w{index}w")).count(), 1, "{} in {} gave {}", index, html, text);
        }
        Ok(())
    };
    seeded(300).run(&proptest::collection::vec(piece, 1..30), check).unwrap();
}

#[test]
fn a_page_of_nothing_but_tags_is_cut_at_its_share_of_nodes() {
    let page = markdown(&"<p>x".repeat(200_000));
    assert_contains(&page[page.len() - 300..], "too tangled");
    assert!((170_000..200_000).contains(&page.matches('x').count()));
}
