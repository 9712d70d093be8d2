//! Sample documents and workbooks, and builders for odd ones.

use std::io::{Cursor, Write};

/// Saved by LibreOffice from report.html.
pub const DOCX: &[u8] = include_bytes!("../fixtures/report.docx");

pub const FORM_DOCX: &[u8] = include_bytes!("../fixtures/form.docx");
pub const FORM_PDF: &[u8] = include_bytes!("../fixtures/form.pdf");
pub const HTML: &str = include_str!("../fixtures/report.html");
pub const PDF: &[u8] = include_bytes!("../fixtures/report.pdf");

/// A PDF stream object.
pub fn stream(entries: &str, content: &[u8]) -> Vec<u8> {
    [format!("<<{entries}/Length {}>>\nstream\n", content.len()).as_bytes(), content, b"\nendstream"].concat()
}

/// A page for each stream. They may use the font `/F` and the form `/X`, whose own `/F` is another font.
pub fn pdf(pages: &[Vec<u8>]) -> Vec<u8> {
    annotated_pdf(pages, "")
}

/// As [`pdf`], with these annotations on each page.
///
/// Pages may also use the picture `/Scan`, the graphics states `/Clear` and `/Half`, and the layers `/On` and `/Off`.
/// Annotations name the layer that is off as `5 0 R`.
pub fn annotated_pdf(pages: &[Vec<u8>], annotations: &str) -> Vec<u8> {
    let font = |more: &str| format!("/Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica{more}>>>>");
    let kids: String = (0..pages.len()).map(|index| format!("{} 0 R ", 7 + 2 * index)).collect();
    let others = "/XObject<</X 3 0 R/Scan 6 0 R>>/ExtGState<</Clear<</ca 0>>/Half<</ca 0.5>>>>\
                  /Properties<</On 4 0 R/Off 5 0 R/Both<</Type/OCMD/P/AllOn/OCGs[4 0 R 5 0 R]>>>>";
    let resources = format!("/Resources<<{}{others}>>", font(""));
    let form = format!("/Subtype/Form/Resources<<{}>>", font("/Encoding<</Differences[97/Z]>>"));
    let mut objects = vec![
        b"<</Type/Catalog/Pages 2 0 R/OCProperties<</OCGs[4 0 R 5 0 R]/D<</OFF[5 0 R]>>>>>>".to_vec(),
        format!("<</Type/Pages/Kids[{kids}]/Count {}/MediaBox[0 0 600 800]{resources}>>", pages.len()).into_bytes(),
        stream(&form, b"BT /F 10 Tf (a) Tj ET"),
        b"<</Type/OCG/Name(new)>>".to_vec(),
        b"<</Type/OCG/Name(old)>>".to_vec(),
        stream("/Subtype/Image/Width 1/Height 1/ColorSpace/DeviceGray/BitsPerComponent 8", b"x"),
    ];
    for page in pages {
        objects.push(
            format!("<</Type/Page/Parent 2 0 R/Annots[{annotations}]/Contents {} 0 R>>", objects.len() + 2)
                .into_bytes(),
        );
        objects.push(page.clone());
    }
    let (mut file, size) = (b"%PDF-1.4\n".to_vec(), objects.len() + 1);
    let mut table = format!("xref\n0 {size}\n0000000000 65535 f \n");
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file.extend([format!("{number} 0 obj\n").as_bytes(), &object, b"\nendobj\n"].concat());
    }
    let start = file.len();
    write!(file, "{table}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{start}\n%%EOF\n").unwrap();
    file
}

/// A Word file from what its body, its styles and its numbering hold. The link `web` leads to `https://example.com/`.
pub fn docx(body: &str, styles: &str, numbering: &str) -> Vec<u8> {
    let links = r#"<Relationships><Relationship Id="s" Type="x/styles" Target="styles.xml"/>
        <Relationship Id="n" Type="x/numbering" Target="numbering.xml"/>
        <Relationship Id="web" Type="x/hyperlink" Target="https://example.com/" TargetMode="External"/></Relationships>"#;
    zipped([
        ("word/document.xml", format!("<w:document><w:body>{body}</w:body></w:document>")),
        ("word/_rels/document.xml.rels", links.to_owned()),
        ("word/styles.xml", format!("<w:styles>{styles}</w:styles>")),
        ("word/numbering.xml", format!("<w:numbering>{numbering}</w:numbering>")),
    ])
}

fn zipped<const N: usize>(parts: [(&str, String); N]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub const ORDERS: &[u8] = include_bytes!("../fixtures/orders.xlsx");

/// A workbook of one sheet, whose style 1 is a date, 2 a duration, 3 a time, and 4 to 11 are for codes and amounts.
pub fn workbook(rows: &str, epoch_1904: bool) -> Vec<u8> {
    workbook_of_sheet(&format!("<sheetData>{rows}</sheetData>"), epoch_1904)
}

/// As [`workbook`], from all that the sheet's element holds. Its style 12 is struck out.
pub fn workbook_of_sheet(sheet: &str, epoch_1904: bool) -> Vec<u8> {
    let relation = |kind: &str, target: &str| {
        let kind = format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!(r#"<Relationships><Relationship Id="r1" Type="{kind}" Target="{target}"/></Relationships>"#)
    };
    let book = format!(
        r#"<workbook xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships"><workbookPr date1904="{}"/><sheets><sheet name="S" sheetId="1" r:id="r1"/></sheets></workbook>"#,
        u8::from(epoch_1904)
    );
    let formats = [
        "00000;@",
        "[$-409]000",
        "&quot;ID-&quot;00\\.00",
        "#,##0.00",
        "_(&quot;$&quot;* 0.00_)",
        "[$€-407]0.00",
        "0.0\\ &quot;kg&quot;",
        "#,##0,&quot;K&quot;",
    ];
    let formats: String =
        (164..).zip(formats).map(|(id, code)| format!(r#"<numFmt numFmtId="{id}" formatCode="{code}"/>"#)).collect();
    let styles =
        [0, 14, 46, 47, 164, 165, 166, 167, 168, 169, 170, 171].map(|id| format!(r#"<xf numFmtId="{id}"/>"#)).concat();
    let styles = format!(
        r#"<styleSheet><numFmts>{formats}</numFmts><fonts><font><sz val="11"/></font><font><strike/></font></fonts><cellXfs>{styles}<xf numFmtId="0" fontId="1"/></cellXfs></styleSheet>"#
    );
    zipped([
        ("_rels/.rels", relation("officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", relation("worksheet", "worksheets/s.xml")),
        ("xl/workbook.xml", book),
        ("xl/styles.xml", styles),
        ("xl/worksheets/s.xml", format!("<worksheet>{sheet}</worksheet>")),
    ])
}
