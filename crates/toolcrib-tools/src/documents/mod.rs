//! The text of PDF and DOCX files.

#[cfg(feature = "documents")]
mod docx;
#[cfg(feature = "documents")]
mod pdf;
#[cfg(feature = "documents")]
mod symbols;

use toolcrib_core::text::{Encoding, binary_error};
use toolcrib_core::worker::{Job, Worker};
use toolcrib_core::{Bytes, ErrorCode, Result};

const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
/// Word saves a password-protected file in its older container.
const COMPOUND_MAGIC: &[u8] = b"\xD0\xCF\x11\xE0";
const WORD_EXTENSIONS: [&str; 4] = [".docx", ".docm", ".dotx", ".dotm"];

pub(crate) fn jobs() -> Vec<Job> {
    vec![
        #[cfg(feature = "documents")]
        pdf::JOB,
        #[cfg(feature = "documents")]
        docx::JOB,
    ]
}

/// The name of the job that would read the file.
fn format(name: &str, head: &[u8]) -> Option<&'static str> {
    let name = name.to_ascii_lowercase();
    let head = &head[..head.len().min(4096)];
    let holds = |part: &[u8]| memchr::memmem::find(head, part).is_some();
    let named_word = WORD_EXTENSIONS.iter().any(|extension| name.ends_with(extension));
    if head.starts_with(b"%PDF-") || (name.ends_with(".pdf") && holds(b"%PDF-")) {
        return Some("pdf");
    }
    let zipped = head.starts_with(ZIP_MAGIC) && (named_word || holds(b"word/"));
    (zipped || (named_word && head.starts_with(COMPOUND_MAGIC))).then_some("docx")
}

/// Whether a file that starts with `head` may be a document.
pub(crate) fn may_be_document(name: &str, head: &[u8]) -> bool {
    format(name, head).is_some()
}

/// Whether the name is that of a kind of document which is never plain text.
pub(crate) fn has_binary_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let others = [".pdf", ".xlsx", ".xlsm", ".xlsb", ".pptx", ".odt", ".ods", ".odp"];
    WORD_EXTENSIONS.iter().chain(&others).any(|extension| name.ends_with(extension))
}

/// Refuses to put text in place of a document. Tools show documents as text, so a model may well write that text back.
pub(crate) fn check_replaceable(name: &str, bytes: &[u8]) -> Result<()> {
    let head = &bytes[..bytes.len().min(4096)];
    let is_workbook = head.starts_with(ZIP_MAGIC) && memchr::memmem::find(head, b"xl/").is_some();
    let is_document =
        may_be_document(name, head) || has_binary_name(name) || is_workbook || head.starts_with(COMPOUND_MAGIC);
    if !is_document || Encoding::detect(bytes).is_some() {
        return Ok(());
    }
    let problem = format!("{name} is a binary document, and text in its place would destroy it. Write to another name");
    Err(ErrorCode::BinaryFile.with(problem).suggest("delete_file", ", or remove it first with delete_file"))
}

/// The document's text. Something that turns out to be no document is `binary_file`.
pub(crate) async fn extract_text(worker: &Worker, name: &str, bytes: Bytes) -> Result<String> {
    let not_text = binary_error(name, &bytes[..bytes.len().min(4096)]);
    let Some(format) = format(name, &bytes) else { return Err(not_text) };
    if bytes.starts_with(COMPOUND_MAGIC) {
        let message = format!("{name} is password-protected or in Word's old format; save it as a plain .docx");
        return Err(ErrorCode::BadDocument.with(message));
    }
    let Some(job) = jobs().into_iter().find(|job| job.name == format) else {
        return Err(
            ErrorCode::BinaryFile.with(format!("{name} is a document, and this build lacks the `documents` feature"))
        );
    };
    worker.run_text(job, serde_json::Value::Null, bytes.0).await.map_err(|error| match error.code() {
        ErrorCode::BinaryFile => not_text,
        _ => error.context(name),
    })
}
