//! A Word file's text: a line for each paragraph, with headings, lists, tables and notes marked as in Markdown.

mod fields;
mod numbering;
mod package;
mod text;

use serde_json::Value;
use toolcrib_core::worker::Job;
use toolcrib_core::{ErrorCode, Result};

use numbering::Numbering;
use package::{Package, Part};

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
    let mut numbering = Numbering::read(&parts("styles")?, &parts("numbering")?)?;
    let mut writer = text::Writer::new(&mut numbering);
    let mut text = writer.write(&body)?;
    let mut seen = Vec::new();
    for kind in ["footnotes", "endnotes", "comments", "header", "footer"] {
        for part in parts(kind)? {
            let more = writer.write(&part)?;
            if !more.trim().is_empty() && !seen.contains(&more) {
                text += &format!("\n[{kind}]\n{more}");
                seen.push(more);
            }
        }
    }
    if writer.has_tracked_changes {
        text.insert_str(0, "[tracked changes are shown as if accepted]\n");
    }
    if writer.has_hidden_text {
        text.insert_str(0, "[text that is formatted as hidden is left out]\n");
    }
    if writer.has_unknown_signs {
        text.insert_str(0, "[\u{fffd} stands for a sign in a special font whose meaning is not known]\n");
    }
    Ok(if text.trim().is_empty() { "[the document has no text]\n".into() } else { text.into_bytes() })
}
