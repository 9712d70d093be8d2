use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use toolcrib_core::files::{Files, ReadBytes, SizeLimit};
use toolcrib_core::text::notebook::{Notebook, is_notebook};
use toolcrib_core::text::{Encoding, counted, decode, human_size};
use toolcrib_core::{Config, ErrorCode, Media, Output, Result, Tool, arguments, blocking};

arguments! {
    /// Look at an image (PNG, JPEG, GIF, WebP), or load audio or video.
    pub struct ReadMediaFile for "read_media_file" {
        required {
            path: String,
        }
        optional {
            /// Its number in a notebook.
            image: Option<usize>,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run).paths(|args| vec![args.path.clone()]).example(json!({"path": "screenshot.png"})).into()
}

async fn run(args: ReadMediaFile, (files, config): (Files, Arc<Config>)) -> Result<Output> {
    let request = ReadBytes::default().path(args.path).max_bytes(config.max_media_bytes.bytes());
    let file = files.read_bytes(request.limit(SizeLimit::Media)).await?;
    let (path, bytes) = (file.path, file.bytes.0);
    let (path, bytes) = match args.image {
        number if is_notebook(&path) => blocking(move || notebook_image(&path, &bytes, number.unwrap_or(1))).await?,
        _ => (path, bytes),
    };
    let mime_type = infer::get(&bytes).map_or("an unknown type", |kind| kind.mime_type());
    let most =
        config.max_sent_media_bytes.map_or(usize::MAX, |size| usize::try_from(size.bytes()).unwrap_or(usize::MAX));
    let output = blocking(move || match mime_type {
        "image/png" | "image/jpeg" | "image/gif" | "image/webp" => picture(&path, bytes, mime_type, most),
        _ if mime_type.starts_with("audio/") || mime_type.starts_with("video/") => {
            let about = format!("{path}: {mime_type}, {}", human_size(bytes.len() as u64));
            if bytes.len() > most {
                let limit = human_size(most as u64);
                return Err(ErrorCode::TooLarge
                    .with(format!("{about} is over {limit} (max_sent_media_bytes); make a smaller copy")));
            }
            Ok(Output::new(about).with_media(Media::new(mime_type, bytes)))
        }
        _ if Encoding::detect(&bytes).is_some() || mime_type == "application/pdf" => Err(ErrorCode::BadDocument
            .with(format!("{path} is not an image, a sound or a video"))
            .suggest("read_file", "; use read_file")),
        _ => Err(ErrorCode::BadDocument.with(format!("{path} is {mime_type}; convert it to PNG, JPEG, GIF or WebP"))),
    });
    Ok(output.await?.notes(file.notes))
}

/// The image's name and its bytes.
fn notebook_image(path: &str, bytes: &[u8], number: usize) -> Result<(String, Vec<u8>)> {
    let notebook = Notebook::parse(&decode(path, bytes, None)?.text)
        .ok_or_else(|| ErrorCode::BadDocument.with(format!("{path} is not a notebook in format 4")))?;
    let mut encoded = number.checked_sub(1).and_then(|index| notebook.images().nth(index)).ok_or_else(|| {
        let has = counted(notebook.images().count(), "image");
        ErrorCode::NotFound.with(format!("there is no image {number}: {path} has {has}, numbered from 1"))
    })?;
    encoded.retain(|character| !character.is_ascii_whitespace());
    let name = format!("image {number} of {path}");
    let damaged = |_| ErrorCode::BadDocument.with(format!("{name} is not base64; run its cell again"));
    let bytes = BASE64_STANDARD.decode(encoded).map_err(damaged)?;
    Ok((name, bytes))
}

#[cfg(feature = "media")]
pub(crate) use super::picture::prepare as picture;

#[cfg(not(feature = "media"))]
pub(crate) fn picture(path: &str, _: Vec<u8>, mime_type: &str, _: usize) -> Result<Output> {
    Err(ErrorCode::Unavailable.with(format!("{path} is {mime_type}, but this build lacks toolcrib's `media` feature")))
}
