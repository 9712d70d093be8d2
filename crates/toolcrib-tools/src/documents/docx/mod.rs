//! A Word file's text: a line for each paragraph, with headings, lists, tables and notes marked as in Markdown.
//!
//! `package` unzips the parts, and `text` follows the XML of each. It asks `styles` how a run looks and `numbering` for a
//! paragraph's label, and writes into `blocks`.

mod blocks;
mod equation;
mod fields;
mod numbering;
mod package;
mod styles;
mod text;

use serde_json::Value;
use toolcrib_core::worker::Job;
use toolcrib_core::{ErrorCode, Result};

use blocks::Blocks;
use numbering::Numbering;
use package::{Package, Part};
use styles::Styles;

pub(super) const JOB: Job = Job::new("docx", run)
    .subject("reading the DOCX")
    .advice("It may be damaged; if it is only very large, split it")
    .crash_code(ErrorCode::BadDocument);

fn run(_: Value, input: Vec<u8>) -> Result<Vec<u8>> {
    let mut package = Package::open(input)?;
    let main = package.links("")?.into_iter().find(|link| link.kind == "officeDocument").map(|link| link.target);
    let main = main.unwrap_or_else(|| "word/document.xml".into());
    let body = package.part(&main)?.filter(|_| main.starts_with("word/"));
    let body = body.ok_or_else(|| ErrorCode::BinaryFile.with("the archive holds no Word document"))?;
    let links = package.links(&main)?;
    let mut parts = |kind: &str| -> Result<Vec<Part>> {
        let targets = links.iter().filter(|link| link.kind == kind);
        targets.filter_map(|link| package.part(&link.target).transpose()).collect()
    };

    let styles = Styles::read(&parts("styles")?)?;
    let mut numbering = Numbering::read(&parts("numbering")?, &styles)?;
    let mut reader = text::Reader::new(Blocks::new(&styles, &mut numbering));
    let mut text = reader.read(&body)? + "\n";
    let mut seen = Vec::new();
    for kind in ["footnotes", "endnotes", "comments", "header", "footer"] {
        for part in parts(kind)? {
            let more = reader.read(&part)?;
            if !more.is_empty() && !seen.contains(&more) {
                text += &format!("\n[{kind}]\n{more}\n");
                seen.push(more);
            }
        }
    }

    let findings = reader.findings;
    if findings.has_tracked_changes {
        text.insert_str(0, "[tracked changes are shown as if accepted]\n");
    }
    if findings.has_hidden_text {
        text.insert_str(0, "[text that is formatted as hidden is left out]\n");
    }
    if findings.has_unknown_signs {
        text.insert_str(0, "[\u{fffd} stands for a sign in a special font whose meaning is not known]\n");
    }
    if !numbering.unknown_formats.is_empty() {
        let formats = Vec::from_iter(numbering.unknown_formats).join(", ");
        text.insert_str(0, &format!("[plain numbers stand for list labels whose format is not known: {formats}]\n"));
    }
    Ok(if text.trim().is_empty() { "[the document has no text]\n".into() } else { text.into_bytes() })
}
