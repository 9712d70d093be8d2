//! What a reader of a Word file sees is what `read_file` gives.

use toolcrib_testing::documents::docx;

use super::documents::read;

fn text_of(body: &str, styles: &str, numbering: &str) -> String {
    read("a.docx", &docx(body, styles, numbering)).trim_end().to_owned()
}

fn run(properties: &str, text: &str) -> String {
    format!("<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>")
}

fn paragraph(properties: &str, runs: &[String]) -> String {
    format!("<w:p><w:pPr>{properties}</w:pPr>{}</w:p>", runs.concat())
}

/// An empty element with a value.
fn set(name: &str, value: &str) -> String {
    format!(r#"<w:{name} w:val="{value}"/>"#)
}

fn style(id: &str, inside: &str) -> String {
    format!(r#"<w:style w:styleId="{id}">{inside}</w:style>"#)
}

#[test]
fn an_equation_keeps_its_grouping() {
    let bare_text = regex::Regex::new(">([^<]+)<").unwrap();
    for (equation, expected) in [
        ("2<f><num>1</num><den>2</den></f>", "2 (1/2)"),
        ("<sSup><e>2</e><sup>3</sup></sSup>5", "(2^3) 5"),
        ("<sSup><e><f><num>2</num><den>3</den></f></e><sup>2</sup></sSup>", "(2/3)^2"),
        ("<f><num>1</num><den>2</den></f>x", "(1/2) x"),
        ("<f><num>a+b</num><den>2c</den></f>-<sSup><e><d><e>x+1</e></d></e><sup>2</sup></sSup>", "(a+b)/(2c)-(x+1)^2"),
        ("<f><num><f><num>1</num><den>2</den></f></num><den>3</den></f>", "(1/2)/3"),
        ("<sSubSup><e>x</e><sub>i</sub><sup>n+1</sup></sSubSup>y", "x_i^(n+1) y"),
        ("<rad><deg/><e><d><dPr><begChr val='|'/><endChr val='|'/></dPr><e>y</e></d></e></rad>", "root(|y|)"),
        ("<rad><deg>3</deg><e>8</e></rad>", "root(3, 8)"),
        ("<nary><sub>0</sub><sup>1</sup><e>2x</e></nary>", "∫_0^1 2x"),
        ("<nary><naryPr><chr val='∑'/></naryPr><sub>i=1</sub><sup/><e>i</e></nary>", "∑_(i=1) i"),
        ("<func><fName><limLow><e>lim</e><lim>n→0</lim></limLow></fName><e>n</e></func>", "lim_(n→0) n"),
        ("<m><mr><e>1</e><e>2</e></mr><mr><e>3</e><e>4</e></mr></m>", "[1, 2; 3, 4]"),
        ("<d><e><f><fPr><type val='noBar'/></fPr><num>5</num><den>2</den></f></e></d>", "(5 atop 2)"),
        ("<d><e>1</e><e>2</e></d><acc><e>x</e></acc>", "(1|2)hat(x)"),
        ("1<phant><phantPr><show val='0'/></phantPr><e>00</e></phant>", "1"),
    ] {
        let xml = format!("<w:p><m:oMath>{equation}</m:oMath></w:p>");
        assert_eq!(text_of(&bare_text.replace_all(&xml, "><m:r><m:t>$1</m:t></m:r><"), "", ""), expected);
    }

    let half = format!("<m:oMath><m:f><m:num>{}</m:num><m:den>{}</m:den></m:f></m:oMath>", run("", "1"), run("", "2"));
    assert_eq!(
        text_of(&paragraph("", &[run("", "2"), half.clone(), run("", " or "), half, run("", "5")]), "", ""),
        "2 (1/2) or 1/2 5"
    );
}

#[test]
fn raised_and_lowered_text_is_marked() {
    let plain = |text| run("", text);
    let raised = |text| run(&set("vertAlign", "superscript"), text);
    let lowered = |text| run(&set("vertAlign", "subscript"), text);
    for (runs, expected) in [
        (
            vec![plain("101"), lowered("2"), plain(" and 2"), raised("n"), plain(" and n"), raised("2")],
            "101_2 and 2^n and n^2",
        ),
        (vec![plain("2"), raised("n"), raised("+1")], "2^(n+1)"),
        (vec![plain("2"), raised("3"), plain("5 H"), lowered("2"), plain("O")], "2^(3)5 H_2O"),
        (vec![plain("1"), raised("st"), plain(" Acme"), raised("®")], "1st Acme®"),
        (vec![plain("10"), run(&set("position", "8"), "-3")], "10^-3"),
        (vec![plain("10"), run(&set("rStyle", "Up"), "6")], "10^6"),
    ] {
        let styles = style("Up", &format!("<w:rPr>{}</w:rPr>", set("vertAlign", "superscript")));
        assert_eq!(text_of(&paragraph("", &runs), &styles, ""), expected);
    }
}

#[test]
fn text_that_is_struck_out_or_hidden_by_any_means_is_marked_or_left_out() {
    let styles = [
        style("Old", "<w:rPr><w:strike/></w:rPr>"),
        style("Older", &set("basedOn", "Old")),
        style("Secret", "<w:rPr><w:vanish/></w:rPr>"),
    ];
    let restored = "<w:rPrChange><w:rPr><w:strike/></w:rPr></w:rPrChange>";
    let shaded = set("color", "FFFFFF") + r#"<w:shd w:fill="000080"/>"#;
    for (of_paragraph, of_run, expected) in [
        (String::new(), set("rStyle", "Old"), "~~Fee 40~~ Fee 55"),
        (String::new(), set("rStyle", "Older"), "~~Fee 40~~ Fee 55"),
        (set("pStyle", "Old"), String::new(), "~~Fee 40 Fee 55~~"),
        (set("pStyle", "Old"), set("strike", "0"), "Fee 40 ~~Fee 55~~"),
        (set("pStyle", "Old"), set("rStyle", "Old"), "Fee 40 ~~Fee 55~~"),
        ("<w:rPr><w:strike/></w:rPr>".to_owned(), restored.to_owned(), "Fee 40 Fee 55"),
        (String::new(), set("rStyle", "Secret"), "[text that is formatted as hidden is left out]\nFee 55"),
        (String::new(), set("color", "FFFFFF"), "[hidden: Fee 40] Fee 55"),
        (String::new(), set("sz", "2"), "[hidden: Fee 40] Fee 55"),
        (String::new(), shaded, "Fee 40 Fee 55"),
    ] {
        let body = paragraph(&of_paragraph, &[run(&of_run, "Fee 40 "), run("", "Fee 55")]);
        assert_eq!(text_of(&body, &styles.concat(), ""), expected);
    }
}

fn item(list: &str, more: &str, runs: &[String]) -> String {
    paragraph(&format!("<w:numPr>{}</w:numPr>{more}", set("numId", list)), runs)
}

fn level(format: &str, template: &str, start: &str) -> String {
    format!(r#"<w:lvl w:ilvl="0">{}{}{}</w:lvl>"#, set("start", start), set("numFmt", format), set("lvlText", template))
}

/// The list `1`, which overrides its definition with `own`.
fn numbering(level: &str, own: &str) -> String {
    let definition = format!(r#"<w:abstractNum w:abstractNumId="7">{level}</w:abstractNum>"#);
    format!(r#"{definition}<w:num w:numId="1">{}{own}</w:num>"#, set("abstractNumId", "7"))
}

#[test]
fn a_list_has_the_labels_that_word_shows() {
    let body = item("1", "", &[run("", "A")]) + &item("1", "", &[run("", "B")]);
    for (format, template, start, expected) in [
        ("chineseCounting", "第%1章", "1", "第一章 A\n第二章 B"),
        ("chineseCountingThousand", "%1、", "10", "十、 A\n十一、 B"),
        ("chineseCountingThousand", "%1", "109", "一百零九 A\n一百一十 B"),
        ("japaneseCounting", "%1", "109", "百九 A\n百十 B"),
        ("decimalEnclosedCircle", "%1", "20", "⑳ A\n21 B"),
        ("upperLetter", "%1)", "27", "AA) A\nBB) B"),
        ("russianLower", "%1)", "1", "а) A\nб) B"),
        ("ordinal", "%1", "21", "21st A\n22nd B"),
        ("bullet", "☐", "1", "- ☐ A\n- ☐ B"),
        (
            "bahtText",
            "%1.",
            "1",
            "[plain numbers stand for list labels whose format is not known: bahtText]\n1. A\n2. B",
        ),
    ] {
        assert_eq!(text_of(&body, "", &numbering(&level(format, template, start), "")), expected);
    }

    let own = format!(r#"<w:lvlOverride w:ilvl="0">{}</w:lvlOverride>"#, level("upperRoman", "%1.", "4"));
    assert_eq!(text_of(&body, "", &numbering(&level("decimal", "%1.", "1"), &own)), "IV. A\nV. B");
}

#[test]
fn a_deleted_item_takes_no_number() {
    let deleted =
        item("1", "<w:rPr><w:del/></w:rPr>", &["<w:del><w:r><w:delText>Old</w:delText></w:r></w:del>".into()]);
    let body = [item("1", "", &[run("", "A")]), deleted, item("1", "", &[run("", "B")])].concat();
    let text = text_of(&body, "", &numbering(&level("decimal", "%1.", "1"), ""));
    assert_eq!(text, "[tracked changes are shown as if accepted]\n1. A\n2. B");
}

#[test]
fn merged_empty_and_deleted_cells_keep_their_meaning() {
    let cell = |properties: &str, text: &str| {
        format!("<w:tc><w:tcPr>{properties}</w:tcPr>{}</w:tc>", paragraph("", &[run("", text)]))
    };
    let (top, below) = (set("vMerge", "restart"), "<w:vMerge/>");
    let rows = [
        cell(&set("gridSpan", "3"), "Teams"),
        cell(&top, "red") + &cell("", "a") + &cell(&top, "500"),
        cell(below, "") + &cell("", "b") + &cell(below, ""),
        "<w:trPr><w:del/></w:trPr>".to_owned() + &cell("", "gone"),
        format!("<w:trPr>{}</w:trPr>", set("gridBefore", "1")) + &cell("", "c") + &cell("", ""),
    ];
    let table = format!("<w:tbl>{}</w:tbl>", rows.map(|row| format!("<w:tr>{row}</w:tr>")).concat());
    let expected = "[tracked changes are shown as if accepted]\n| Teams |  |  |\n| red | a | 500 |\n| red | b | 500 (merged) |\n|  | c |  |";
    assert_eq!(text_of(&table, "", ""), expected);
}

#[test]
fn a_link_is_read_however_it_is_stored() {
    let mark = |kind: &str| format!(r#"<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>"#);
    let instruction = r#"<w:r><w:instrText> HYPERLINK "https://example.com/" \l "form" </w:instrText></w:r>"#;
    let words = run("", "Order ") + &run("<w:b/>", "form");
    for link in [
        format!(r#"<w:hyperlink r:id="web" w:anchor="form">{words}</w:hyperlink>"#),
        format!(r#"<w:fldSimple w:instr="HYPERLINK https://example.com/#form">{words}</w:fldSimple>"#),
        [mark("begin"), instruction.to_owned(), mark("separate"), words.clone(), mark("end")].concat(),
    ] {
        assert_eq!(text_of(&paragraph("", &[link, run("", ".")]), "", ""), "[Order form](https://example.com/#form).");
    }
}
