//! A whole file's bytes, in and out.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::IntoDeserializer;
use toolcrib_core::files::{Changes, FileBytes, Files, Operation, Write};
use toolcrib_core::report::{FileCause, FileNote, Note};
use toolcrib_core::text::human_size;
use toolcrib_core::{Bytes, Config, Error, ErrorCode, Media, Output, Result, Tool, arguments};

arguments! {
    /// A file's bytes, as the result's one piece of media.
    pub struct ReadBytes for "read_file" {
        required {
            path: String,
        }
    }
}

arguments! {
    /// Create or replace a file, making its directories.
    pub struct WriteBytes for "write_file" {
        required {
            path: String,
            /// In base64.
            content: String,
        }
    }
}

pub(super) fn read() -> Tool {
    Tool::typed(run_read).paths(|args| vec![args.path.clone()]).into()
}

pub(super) fn write() -> Tool {
    Tool::typed(run_write).paths(|args| vec![args.path.clone()]).into()
}

async fn run_read(args: ReadBytes, (files, config): (Files, Arc<Config>)) -> Result<Output> {
    let file = exactly(&args.path, files.read(&args.path).await?)?;
    let keys = config.keys();
    // With the key hidden, a framework that writes the bytes back would damage the file.
    if !keys.is_empty() && keys.are_in(&String::from_utf8_lossy(&file.bytes)) {
        return Err(ErrorCode::PathDenied
            .with(format!("{} holds one of toolcrib's keys, so its bytes are not handed out", file.path)));
    }
    let output = Output::new(format!("Read {} ({})", file.path, human_size(file.size)));
    Ok(output.with_media(Media::new("application/octet-stream", file.bytes.0)))
}

/// A model is helped to a name's look-alike, which a note then says. A program means the name that it gave.
pub(super) fn exactly(path: &str, file: FileBytes) -> Result<FileBytes> {
    let is_look_alike = file.notes.iter().any(|note| matches!(note, Note::File(FileNote::LookAlikeRead { .. })));
    if is_look_alike { Err(missing(path)) } else { Ok(file) }
}

pub(super) fn missing(path: &str) -> Error {
    FileCause::Missing { path: path.to_owned() }.into()
}

pub(super) fn check_size(what: &str, size: u64, config: &Config) -> Result<()> {
    let limit = config.max_file_bytes.bytes();
    if size > limit {
        return Err(ErrorCode::TooLarge.with(format!("{what} is over {} (max_file_bytes)", human_size(limit))));
    }
    Ok(())
}

async fn run_write(args: WriteBytes, (changes, config): (Changes, Arc<Config>)) -> Result<String> {
    let content = Bytes::deserialize(args.content.into_deserializer()).map_err(|error: serde::de::value::Error| {
        ErrorCode::BadArguments.with(format!("`content` must be bytes, or their base64: {error}"))
    })?;
    let size = content.len() as u64;
    check_size("`content`", size, &config)?;
    changes.stage(Operation::Write(Write::default().path(&args.path).content(content)));
    Ok(format!("Wrote {} ({})", args.path, human_size(size)))
}
