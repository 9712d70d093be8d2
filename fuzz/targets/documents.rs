//! Word files, workbooks and PDFs. The first byte picks the kind, and the rest goes inside a well-formed container, since
//! random bytes would never get past a zip's checksums or a PDF's cross-reference table.
#![no_main]

use std::io::{Cursor, Write};
use std::panic::{catch_unwind, set_hook, take_hook};

use serde_json::{Value, json};
use toolcrib_core::ErrorCode;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

/// Separates the parts of an archive in the input.
const PART_BREAK: u8 = b'\x0c';
const RELATIONSHIP_TYPES: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

libfuzzer_sys::fuzz_target!(init: allow_panics_in_libraries(), |input: &[u8]| {
    let (name, parameters, file) = match input {
        [b'W', rest @ ..] => ("docx", Value::Null, word_file(rest)),
        [b'X', rest @ ..] => ("xlsx", json!({"sheet": "", "selection": {"columns": []}}), workbook(rest)),
        [b'P', rest @ ..] => ("pdf", Value::Null, pdf(rest)),
        _ => return,
    };

    let job = toolcrib_tools::jobs().into_iter().find(|job| job.name == name).expect("the job exists");
    match catch_unwind(|| (job.run)(parameters, file)) {
        Ok(Ok(text)) => assert!(str::from_utf8(&text).is_ok(), "the text is not UTF-8"),
        Ok(Err(error)) => assert_ne!(error.code(), ErrorCode::Internal, "{}", error.message()),
        Err(_library_panic) => {}
    }
});

/// The PDF and workbook libraries panic on damaged files, which is why they run in the worker. Any other panic is a finding.
fn allow_panics_in_libraries() {
    let report_finding = take_hook();
    set_hook(Box::new(move |panic| {
        let file = panic.location().map_or("", |location| location.file());
        if !["/pdf-extract-", "/lopdf-", "/calamine-"].iter().any(|library| file.contains(library)) {
            report_finding(panic);
        }
    }));
}

fn word_file(input: &[u8]) -> Vec<u8> {
    let links = links(&[("styles", "styles.xml"), ("numbering", "numbering.xml"), ("footnotes", "footnotes.xml")]);
    let names = ["word/document.xml", "word/styles.xml", "word/numbering.xml", "word/footnotes.xml"];
    archive(&[("word/_rels/document.xml.rels", &links)], &names, input)
}

fn workbook(input: &[u8]) -> Vec<u8> {
    let sheets = format!(
        r#"<workbook xmlns:r="{RELATIONSHIP_TYPES}"><sheets><sheet name="S" sheetId="1" r:id="worksheet"/></sheets></workbook>"#
    );
    let package_links = links(&[("officeDocument", "xl/workbook.xml")]);
    let links = links(&[("worksheet", "worksheets/sheet1.xml"), ("styles", "styles.xml")]);
    let fixed =
        [("_rels/.rels", &*package_links), ("xl/workbook.xml", &sheets), ("xl/_rels/workbook.xml.rels", &links)];
    archive(&fixed, &["xl/worksheets/sheet1.xml", "xl/styles.xml"], input)
}

/// Each link's kind is also its id.
fn links(targets: &[(&str, &str)]) -> String {
    let link = |(kind, target): &(&str, &str)| {
        format!(r#"<Relationship Id="{kind}" Type="{RELATIONSHIP_TYPES}/{kind}" Target="{target}"/>"#)
    };
    format!("<Relationships>{}</Relationships>", targets.iter().map(link).collect::<String>())
}

/// A zip of the `fixed` parts, and of the input's parts under these `names`.
fn archive(fixed: &[(&str, &str)], names: &[&str], input: &[u8]) -> Vec<u8> {
    let fixed = fixed.iter().map(|(name, text)| (*name, text.as_bytes()));
    let given = names.iter().copied().zip(input.split(|byte| *byte == PART_BREAK));

    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in fixed.chain(given) {
        zip.start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored)).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// One page. The input is its content stream, and then its annotations.
fn pdf(input: &[u8]) -> Vec<u8> {
    let mut parts = input.split(|byte| *byte == PART_BREAK);
    let (content, annotations) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let page =
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R/Resources<</Font<</F1 5 0 R>>>>/Annots[";
    let objects = [
        b"<</Type/Catalog/Pages 2 0 R>>".to_vec(),
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>".to_vec(),
        [page, annotations, b"]>>"].concat(),
        [format!("<</Length {}>>\nstream\n", content.len()).as_bytes(), content, b"\nendstream"].concat(),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>".to_vec(),
    ];

    let size = objects.len() + 1;
    let mut file = b"%PDF-1.7\n".to_vec();
    let mut table = format!("xref\n0 {size}\n0000000000 65535 f \n");
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file.extend([format!("{number} 0 obj\n").as_bytes(), &object, b"\nendobj\n"].concat());
    }
    table += &format!("trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", file.len());
    [file, table.into_bytes()].concat()
}
