//! What a reader of a page sees is what `web_fetch` gives.

use toolcrib_testing::server::Reply;

use super::pages::{fetch_as, markdown};

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let results: Vec<(&str, String)> = cases.iter().map(|(html, _)| (*html, markdown(html))).collect();
    let wrong: Vec<_> = results.iter().zip(cases).filter(|((_, text), (_, expected))| text != expected).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn raised_and_lowered_text_is_marked() {
    check(&[
        ("<p>101<sub>2</sub> and 2<sup>n+1</sup></p>", "101_2 and 2^(n+1)"),
        (r#"10<span style="vertical-align:super">6</span>"#, "10^6"),
        ("<style>.low { vertical-align: sub }</style>H<span class=low>2</span>O", "H_2O"),
        ("2<sup>3</sup>5, 10<sup>−3</sup>, 2<sup>2<sup>n</sup></sup>", "2^(3)5, 10^−3, 2^(2^n)"),
        ("10<sup><a href=#note>1</a></sup> 10<sup><a href=#note>[2]</a></sup> 3<sup>rd</sup>", "10^1 10[2] 3rd"),
        ("<code>2<sup>32</sup></code>", "`2^32`"),
    ]);
}

#[test]
fn a_formula_keeps_its_grouping() {
    check(&[
        ("<p>Add <math><mfrac><mn>1</mn><mn>2</mn></mfrac></math> cup.</p>", "Add 1/2 cup."),
        ("2<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "2 (1/2)"),
        ("<math><msup><mn>2</mn> <mn>3</mn></msup><mn>5</mn></math>", "(2^3) 5"),
        ("<math><msup><mfrac><mn>2</mn><mn>3</mn></mfrac><mn>2</mn></msup></math>", "(2/3)^2"),
        ("<math><mroot><mrow><mi>x</mi><mo>+</mo><mn>1</mn></mrow><mn>3</mn></mroot></math>", "root(3, x+1)"),
        ("<math><mmultiscripts><mi>C</mi><mprescripts/><mn>6</mn><mn>14</mn></mmultiscripts></math>", "_6^14 C"),
        ("<math><mtable><mtr><mtd>1</mtd><mtd>2</mtd></mtr><mtr><mtd>3</mtd></mtr></mtable></math>", "[1, 2; 3]"),
        (
            "<math><semantics><mi>x</mi><annotation encoding=application/x-tex>x_1</annotation></semantics></math>",
            "$x_1$",
        ),
    ]);
}

#[test]
fn a_list_has_the_labels_that_a_browser_shows() {
    check(&[
        ("<ol type=a><li>Pay<li>Ship</ol><p>See item b.</p>", "a. Pay\nb. Ship\n\nSee item b."),
        ("<ol type=I start=4><li>Pay<li type=A value=28>Ship</ol>", "IV. Pay\nAB. Ship"),
        ("<ol style='list-style: lower-roman inside'><li>Pay<li hidden>No<li>Ship</ol>", "i. Pay\nii. Ship"),
        ("<style>ol ol { list-style-type: upper-alpha }</style><ol><li>Pay<ol><li>Now</ol></ol>", "1. Pay\n   A. Now"),
    ]);
}

#[test]
fn hidden_text_is_left_out() {
    check(&[
        ("<span style='display:\tnone'>99</span>10", "10"),
        ("<span style='DISPLAY /* old */ :\nNone'>99999</span>10", "10"),
        ("Price: <span style='display:none;display:inline'>10</span> each", "Price: 10 each"),
        ("<span style='display:none !important;display:inline'>99</span>10", "10"),
        ("<span style=\"background:url('a;display:none')\">10</span>", "10"),
        ("<span style='visibility:hidden'>99<span style='visibility:visible'>10</span></span>", "10"),
        ("<style>p > .old, #x { display: none }</style><p><span class=old>99</span>10", "10"),
        ("<style>#a { display: inline } .old { display: none }</style><span id=a class=old>10</span>", "10"),
        ("<style>[data-state=old] { display: none }</style><span data-state=old>99</span>10", "10"),
        (
            "<style>@media print { b { display: none } } @media (min-width: 40em) { i { display: none } }</style><b>10</b><i>99</i>",
            "**10**",
        ),
        (
            "<style>.tab { display: none } :checked + .tab { display: block }</style><input><div class=tab>10</div>",
            "10",
        ),
        ("<dialog>99</dialog>10", "10"),
    ]);
}

#[test]
fn text_that_is_struck_out_or_probably_hidden_is_marked() {
    check(&[
        ("<span style='text-decoration: red line-through'>99</span> 10", "~~99~~ 10"),
        (
            "<style>.was { text-decoration-line: line-through }</style><ul class=was><li>99<li>98</ul>",
            "- ~~99~~\n- ~~98~~",
        ),
        (
            "<table><tr><th>A<th>B<tr style='text-decoration:line-through'><td>1<td>2</table>",
            "| A | B |\n| --- | --- |\n| ~~1~~ | ~~2~~ |",
        ),
        ("<pre>a <del>b</del></pre>", "```\na ~~b~~\n```"),
        (
            "<script src=a.js></script><style>.old { display: none }</style><span class=old>99</span> 10",
            "[hidden: 99] 10",
        ),
        ("<span style='opacity:0'>99</span> <span style='font-size:0px'>98</span> 10", "[hidden: 99 98] 10"),
        ("<span style='position:absolute;left:-9999px'>99</span> 10", "[hidden: 99] 10"),
        ("<span style='color:#FFF'>99</span> 10", "[hidden: 99] 10"),
        ("<div style='background:navy'><span style='color:#fff'>10</span></div>", "10"),
        ("<span style='opacity:0;transition:1s'>99</span> 10", "[hidden: 99] 10"),
        ("<span style='transform:scale(0)'>99</span> 10", "[hidden: 99] 10"),
        ("<span style='width:0;overflow:hidden'>99</span> 10", "[hidden: 99] 10"),
        ("<span style='color:rgba(0, 0, 0, 0)'>99</span> 10", "[hidden: 99] 10"),
        ("<style>u { display: none } p { & u { display: inline } }</style><p><u>99</u> 10", "[hidden: 99] 10"),
        ("<style>u { display: none } p:has(u) u { display: inline }</style><p><u>99</u> 10", "[hidden: 99] 10"),
        ("<style>u { display: none } @media (hover) { u { display: inline } }</style><u>99</u> 10", "[hidden: 99] 10"),
        ("<p style='opacity:0;transform:translateY(9px)'>10", "10"),
    ]);
    assert_eq!(fetch_as("text", Reply::html("<s>99</s> <b>10</b><sup>2</sup>")), "~~99~~ 10^2");
}

#[test]
fn a_shadow_tree_is_read_with_its_slots() {
    check(&[
        (r#"<p>Plan</p><div><template shadowrootmode="open"><p>Price: 10</p></template></div>"#, "Plan\n\nPrice: 10"),
        (
            "<x-card><template shadowrootmode=closed><h2><slot name=title></slot></h2><slot></slot> <slot name=no>each</slot>\
             </template>10<span slot=title>Plan</span><span slot=lost>99</span></x-card>",
            "## Plan\n\n10 each",
        ),
        ("<style>i { display: none }</style><p><template shadowrootmode=open><i>10</i></template>", "*10*"),
        ("<template><p>99</p></template>10", "10"),
    ]);
}

#[test]
fn merged_and_invisible_cells_keep_their_meaning() {
    check(&[(
        "<table><tr><th>Team<th>Name<th>Fee<tr><td colspan=3>North<tr><td rowspan=2>red<td>a<td rowspan=2>500\
         <tr><td>b<tr><td style='visibility:hidden'>old<td colspan=2>free</table>",
        "| Team | Name | Fee |\n| --- | --- | --- |\n| North |  |  |\n| red | a | 500 |\n| red | b | 500 (merged) |\n|  | free | free |",
    )]);
}
