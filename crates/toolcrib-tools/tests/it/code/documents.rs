use std::io::{Cursor, Write};

use serde_json::json;
use toolcrib::ErrorCode;
use toolcrib_testing::documents::{DOCX, FORM_DOCX, FORM_PDF, PDF, annotated_pdf, pdf, stream};
use toolcrib_testing::{Workspace, assert_contains};
use zip::write::SimpleFileOptions;

/// The text without its line numbers.
pub(super) fn read(name: &str, bytes: &[u8]) -> String {
    let workspace = Workspace::new();
    workspace.write(name, bytes);
    let shown = workspace.tools().ok("read_file", json!({"path": name}));
    shown.lines().filter_map(|line| line.split_once('│')).flat_map(|(_, text)| [text, "\n"]).collect()
}

fn archive(name: &str, content: &[u8]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    writer.start_file(name, SimpleFileOptions::default()).unwrap();
    writer.write_all(content).unwrap();
    writer.finish().unwrap().into_inner()
}

#[test]
fn a_docx_keeps_its_structure() {
    let expected = "# Stock report\nThe office café sold 007 items & kept <5% for Zoë.[^1]\nПривет, мир. Καλημέρα.\n## Steps\n\
        1. Count the shelves\n  a. Top row\n  b. Bottom row\n2. Order more\n- See [the list](https://example.com/stock)\n\
        | Item | Note | Id |\n| Bolt |  | 12345678901234567890 |\n| Total | Total | 1,50 |\n";
    let text = read("report.docx", DOCX);
    assert_contains(&text, expected);
    assert_contains(&text, "Not ~~50 & 60~~ but 10^23.");
    assert_contains(&text, "[^1]: Counted twice.");
}

#[test]
fn a_pdf_is_read_page_by_page() {
    let text = read("report.pdf", PDF);
    let parts =
        ["[page 1 of 2]\nStock report", "The office café sold 007 items & kept <5% for Zoë.", "Привет, мир. Καλημέρα."];
    for part in
        parts.into_iter().chain(["| Bolt |  | 12345678901234567890 |", "[page 2 of 2]\nThe second page ends here."])
    {
        assert_contains(&text, part);
    }
    assert_contains(&text, "but 10^23.");
    assert_eq!(read("download", PDF), text);
}

#[test]
fn tracked_changes_and_text_boxes_are_read_once() {
    let run = |text: &str| format!("<w:r><w:t>{text}</w:t></w:r>");
    let shape = format!("<w:txbxContent><w:p>{}</w:p></w:txbxContent>", run("boxed"));
    let xml = format!(
        "<w:document><w:p>{}<w:del><w:r><w:delText>5</w:delText></w:r></w:del><w:ins>{}</w:ins>\
         <mc:Choice>{shape}</mc:Choice><mc:Fallback>{shape}</mc:Fallback></w:p></w:document>",
        run("Pay "),
        run("6")
    );
    let text = read("a.docx", &archive("word/document.xml", xml.as_bytes()));
    assert_eq!(text, "[tracked changes are shown as if accepted]\nPay 6\nboxed\n");
}

#[test]
fn no_text_of_a_pdf_is_dropped_in_silence() {
    let contents: [&[u8]; 3] = [
        b"/Odd cs BT /F 10 Tf 12 TL 50 700 Td (a one) Tj (two) ' 0 0 (three) \" ET 1 0 0 1 50 664 cm /X Do",
        b"0 0 9 9 re f % caf\xe9\x00\n",
        b"BT /Missing 10 Tf (lost) Tj ET",
    ];
    let text = read("a.pdf", &pdf(&contents.map(|content| stream("", content))));
    let expected = "[page 1 of 3]\na one\ntwo\nthree\nZ\n[page 2 of 3: no text; it is blank or an image]\n[page 3 of 3: could not be read]\n";
    assert_eq!(text, expected);
}

#[test]
fn a_pdf_of_plain_ascii_is_still_a_pdf() {
    assert_eq!(read("a.pdf", &pdf(&[stream("", b"BT /F 10 Tf (hello) Tj ET")])), "[page 1 of 1]\nhello\n");
}

#[test]
fn a_damaged_document_says_so() {
    let workspace = Workspace::new();
    let tools = workspace.tools();
    for (name, bytes, code) in [
        ("cut.pdf", &PDF[..PDF.len() / 2], ErrorCode::BadDocument),
        ("cut.docx", &DOCX[..DOCX.len() / 2], ErrorCode::BadDocument),
        ("open.docx", &archive("word/document.xml", b"<w:document><w:p>"), ErrorCode::BadDocument),
        ("locked.docx", b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1\0\0\0\0\0\0\0\0", ErrorCode::BadDocument),
        ("other.docx", &archive("notes.txt", b"hello"), ErrorCode::BinaryFile),
    ] {
        workspace.write(name, bytes);
        assert_contains(&tools.fails(code, "read_file", json!({"path": name})), name);
    }
}

/// LibreOffice saved both from form.fodt.
#[test]
fn a_form_reads_as_it_looks() {
    let scripts = "שלום עולם (יפה) 120 שקל.\nHe said שלום עולם and left.\nالسلام عليكم 2024\n";
    let text = read("form.pdf", FORM_PDF);
    assert_contains(&text, "Amount: [amount: 1250.00] euros\n[approved: ☒] Approved\n[rejected: ☐] Rejected\n");
    assert_contains(&text, &format!("Seen and shadowed\n{scripts}"));
    // It draws the signs of both special fonts with a third, so the file no longer says which is meant.
    assert_contains(&text, "some of its text could not be read]");
    assert_contains(&text, "Take 5 �g");

    let text = read("form.docx", FORM_DOCX);
    assert_contains(&text, "Amount: [form control amount: not read] euros");
    assert_contains(&text, &format!("Take 5 μg if x ≥ 2 ✓\nSeen and shadowed\n{scripts}"));
    assert_contains(&text, "formatted as hidden is left out");
}

#[test]
fn words_fields_and_special_fonts_are_read_or_named() {
    let field = |data: &str| {
        format!(
            r#"<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{data}</w:ffData></w:fldChar></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>"#
        )
    };
    let paragraphs = [
        field(r#"<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>"#),
        field(r#"<w:checkBox><w:default w:val="1"/><w:checked w:val="false"/></w:checkBox>"#),
        field(r#"<w:ddList><w:result w:val="1"/><w:listEntry w:val="Small"/><w:listEntry w:val="Large"/></w:ddList>"#),
        r#"<w:r><w:rPr><w:rFonts w:ascii="Symbol"/></w:rPr><w:t>mW</w:t></w:r><w:r><w:t>m</w:t></w:r>"#.into(),
        r#"<w:r><w:sym w:font="Wingdings" w:char="F0FE"/><w:sym w:font="Webdings" w:char="F021"/></w:r>"#.into(),
        "<c:chart/><pic:pic/>".into(),
    ];
    let xml = format!("<w:document>{}</w:document>", paragraphs.map(|inside| format!("<w:p>{inside}</w:p>")).concat());
    let text = read("a.docx", &archive("word/document.xml", xml.as_bytes()));
    assert_contains(&text, "whose meaning is not known]\n☒\n☐\nLarge\nμΩm\n☑�\n[chart: not read][image]\n");
}

#[test]
fn what_is_drawn_over_a_page_or_in_place_of_letters_is_read() {
    let content =
        b"BT /F 10 Tf 50 700 Td (Country) Tj 0 -40 Td /Span<</ActualText(office)>>BDC (o) Tj (Xce) Tj EMC ( ok) Tj ET";
    let annotations = "<</Subtype/Widget/Rect[50 675 150 690]/Parent<</FT/Ch/T(land)/V(NO)/Opt[[(NO)(Norway)]]>>>>\
                       <</Subtype/Widget/Rect[0 0 9 9]/FT/Tx/T(unseen)/V(x)/F 2>><</Subtype/FreeText/Contents(Paid\\rin full)>>";
    let text = read("a.pdf", &annotated_pdf(&[stream("", content)], annotations));
    assert_eq!(text, "[page 1 of 1]\nCountry\n[land: Norway]\n\noffice ok\n[comment: Paid in full]\n");
}
