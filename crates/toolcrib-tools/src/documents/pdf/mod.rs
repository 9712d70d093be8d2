//! A PDF's text, page by page. The library panics on odd input and inflates without limit, so this is worker-only.
//!
//! For each page, `content` separates the text from the `drawing`, and the library places each character. `layout` decides
//! whether it is seen, has `formulas` join fractions and roots, and gathers the rest into each `line`. `annotations` add
//! fields and links, and `tables` writes the result.

mod annotations;
mod content;
mod drawing;
mod formulas;
mod geometry;
mod graphics;
mod layers;
mod layout;
mod line;
mod tables;

use std::panic::{AssertUnwindSafe, catch_unwind};

use pdf_extract::{Document, ObjectId, output_doc_page};
use serde_json::Value;
use toolcrib_core::worker::Job;
use toolcrib_core::{ErrorCode, Result};

use layers::Layers;
use layout::Page;

pub(super) const JOB: Job = Job::new("pdf", run)
    .subject("reading the PDF")
    .advice("It may be damaged; if it is only very large, split it")
    .crash_code(ErrorCode::BadDocument)
    .seconds(60);

fn run(_: Value, input: Vec<u8>) -> Result<Vec<u8>> {
    let locked = || ErrorCode::BadDocument.with("the PDF needs a password; save a copy without one");
    let start = memchr::memmem::find(&input, b"%PDF-").unwrap_or_default();
    let mut document = Document::load_mem(&input[start..]).map_err(|error| match error {
        pdf_extract::Error::Decryption(_) => locked(),
        _ => ErrorCode::BadDocument.with(format!("the PDF is damaged or cut short ({error})")),
    })?;
    drop(input);
    if document.is_encrypted() {
        document.decrypt("").map_err(|_| locked())?;
    }

    let pages = document.get_pages();
    let layers = Layers::of(&document);
    let mut last_columns = Vec::new();
    let (mut text, mut readable) = (String::new(), false);
    let form = document.catalog().and_then(|catalog| catalog.get_deref(b"AcroForm", &document)?.as_dict());
    if form.is_ok_and(|form| form.has(b"XFA")) {
        text += "[this is an XFA form, so some of what Adobe Reader shows may be missing]\n";
    }
    for (&number, &id) in &pages {
        let mut page = Page::default();
        let read = catch_unwind(AssertUnwindSafe(|| read_page(&mut document, number, id, &layers, &mut page)));
        let body = page.finish(annotations::of_page(&document, id, &layers), &mut last_columns);
        let (whole, has_large_picture) = read.unwrap_or_default();

        let remark = match (whole && !page.has_unknown_characters, body.is_empty()) {
            (true, false) if has_large_picture => ": any text in its pictures is not read",
            (true, false) => "",
            (true, true) => ": no text; it is blank or an image",
            (false, false) => ": some of its text could not be read",
            (false, true) => ": could not be read",
        };
        readable |= whole || !body.is_empty();
        let hidden = if page.has_left_out_hidden_text { "; hidden text is left out" } else { "" };
        let end = if body.is_empty() { "" } else { "\n" };
        text += &format!("[page {number} of {}{remark}{hidden}]\n{body}{end}", pages.len());
    }
    match readable {
        true => Ok(text.into_bytes()),
        false => Err(ErrorCode::BadDocument.with("the PDF is damaged: no page of it could be read")),
    }
}

/// Whether all of the page was read, and whether it has a large picture.
fn read_page(document: &mut Document, number: u32, id: ObjectId, layers: &Layers, page: &mut Page) -> (bool, bool) {
    let Some(simplified) = content::simplify(document, id, layers) else { return (false, false) };
    *page = Page::new(simplified.strings, simplified.drawing);
    let read = output_doc_page(document, page, number);
    document.objects.remove(&simplified.stream);
    (simplified.whole && read.is_ok(), simplified.has_large_picture)
}
