//! Makes an image safe to send: a provider rejects a whole conversation for one that is damaged or too big.

use std::io::Cursor;

use image::codecs::gif::GifDecoder;
use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{AnimationDecoder, DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, ImageResult, Limits};
use toolcrib_core::{ErrorCode, Media, Output, Result};

const MAX_SIDE: u32 = 2000;
/// 4 MB once it is base64.
const MAX_ENCODED_BYTES: usize = 3_000_000;
/// Room for the smallest picture, so that scaling down always ends.
const MIN_ENCODED_BYTES: usize = 2000;
const MAX_DECODED_BYTES: u64 = 512 << 20;

pub(crate) fn prepare(path: &str, bytes: Vec<u8>, mime_type: &str, most: usize) -> Result<Output> {
    let most = most.clamp(MIN_ENCODED_BYTES, MAX_ENCODED_BYTES);
    let failed = |error: ImageError| match error {
        ImageError::Limits(_) => {
            ErrorCode::TooLarge.with(format!("{path} would take over 512 MiB to decode; scale it down first"))
        }
        error => {
            ErrorCode::BadDocument.with(format!("{path} is a damaged {mime_type} ({error}); it has to be saved again"))
        }
    };
    let (image, as_stored) = decode(&bytes).map_err(failed)?;
    let about = format!("{path}: {mime_type}, {}×{}", image.width(), image.height());
    if as_stored && image.width().max(image.height()) <= MAX_SIDE && bytes.len() <= most {
        return Ok(Output::new(about).with_media(Media::new(mime_type, bytes)));
    }
    let mut side = image.width().max(image.height()).min(MAX_SIDE);
    loop {
        let scaled = image.thumbnail(side, side);
        if let Some(media) = encode(&scaled, mime_type == "image/jpeg", most).map_err(failed)? {
            return Ok(
                Output::new(format!("{about}, shown at {}×{}", scaled.width(), scaled.height())).with_media(media)
            );
        }
        side = side * 3 / 4;
    }
}

/// The upright image, and whether the file's own bytes show just that.
fn decode(bytes: &[u8]) -> ImageResult<(DynamicImage, bool)> {
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    let mut reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    reader.limits(limits.clone());
    let format = reader.format();
    let mut decoder = reader.into_decoder()?;
    limits.clone().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);

    // The JPEG decoder paints what is missing grey, and the GIF decoder stops after one frame.
    let ends_after = |scan: usize| memchr::memmem::rfind(&bytes[scan..], b"\xFF\xD9");
    if format == Some(ImageFormat::Jpeg) && scan_start(bytes).and_then(ends_after).is_none() {
        return Err(std::io::Error::other("it is cut short").into());
    }
    let mut single_frame = true;
    if format == Some(ImageFormat::Gif) {
        let mut animation = GifDecoder::new(Cursor::new(bytes))?;
        animation.set_limits(limits)?;
        single_frame = animation.into_frames().nth(1).transpose()?.is_none();
    }
    Ok((image, single_frame && orientation == Orientation::NoTransforms))
}

/// Where a JPEG's own picture data starts, past any thumbnail in its metadata.
fn scan_start(bytes: &[u8]) -> Option<usize> {
    let mut at = 2;
    loop {
        match *bytes.get(at..at + 4)? {
            [0xFF, 0xDA, ..] => return Some(at),
            [0xFF, 0x01..=0xFE, high, low] => at += 2 + usize::from(u16::from_be_bytes([high, low])),
            _ => at += 1,
        }
    }
}

/// PNG keeps text in screenshots sharp; a photograph, or whatever does not fit, becomes JPEG.
fn encode(image: &DynamicImage, photograph: bool, most: usize) -> ImageResult<Option<Media>> {
    let mut bytes = Vec::new();
    if !photograph {
        image.write_to(Cursor::new(&mut bytes), ImageFormat::Png)?;
        if bytes.len() <= most {
            return Ok(Some(Media::new("image/png", bytes)));
        }
        bytes.clear();
    }
    image.to_rgb8().write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, 85))?;
    Ok((bytes.len() <= most).then(|| Media::new("image/jpeg", bytes)))
}
