//! What a reply's body is, and its text.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};
use toolcrib_core::http::{Ending, HttpReply};
use toolcrib_core::text::{Encoding, SNIFF_BYTES, human_size, shorten};
use toolcrib_core::{Error, ErrorCode};

use super::{PageFormat, html};

/// The `Content-Type` without its parameters, in lower case.
pub(super) fn media_type(reply: &HttpReply) -> String {
    reply.header("content-type").unwrap_or_default().split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// The `Content-Encoding` that the body is still in. The client removes the header of one that it has decoded.
pub(super) fn undecoded(reply: &HttpReply) -> Option<String> {
    let coding = reply.header("content-encoding")?.trim().to_ascii_lowercase();
    // Some servers put the charset here.
    let is_plain = matches!(coding.as_str(), "" | "identity" | "none") || Encoding::from_label(&coding).is_ok();
    (!is_plain).then(|| shorten(&coding, 40).into_owned())
}

/// Such as `image/png, 2 KiB`.
pub(super) fn describe(reply: &HttpReply) -> String {
    let kind = match undecoded(reply) {
        Some(coding) => format!("still in the Content-Encoding {coding}"),
        None => infer::get(&reply.body).map_or_else(|| media_type(reply), |kind| kind.mime_type().to_owned()),
    };
    let kind = if kind.is_empty() { "unknown type".into() } else { shorten(&kind, 80) };
    let at_least = if reply.ending == Ending::Complete { "" } else { "over " };
    format!("{kind}, {at_least}{}", human_size(reply.body.len() as u64))
}

pub(super) fn is_html(reply: &HttpReply) -> bool {
    match media_type(reply).as_str() {
        "text/html" | "application/xhtml+xml" => true,
        "" | "application/octet-stream" => {
            let start = String::from_utf8_lossy(&reply.body[..reply.body.len().min(256)]).to_ascii_lowercase();
            let start = start.trim_start_matches('\u{feff}').trim_start();
            start.starts_with("<!doctype html") || start.starts_with("<html")
        }
        _ => false,
    }
}

/// The body as text, with a note if its encoding was a guess. `None` means binary.
///
/// The encoding is taken from a BOM, then the header, then the document's own declaration, and else is guessed.
pub(super) fn text(reply: &HttpReply) -> Option<(String, Option<String>)> {
    if undecoded(reply).is_some() && !reply.body.is_empty() {
        return None;
    }
    let mut bytes: &[u8] = &reply.body;
    // Our own cut may have fallen inside a character.
    let cut = reply.ending != Ending::Complete;
    if let Some(error) = str::from_utf8(bytes).err().filter(|error| cut && error.error_len().is_none()) {
        bytes = &bytes[..error.valid_up_to()];
    }

    let encoding = match (Encoding::detect(bytes), declared(reply)) {
        (Some(detected), Some(named)) if detected.bom().is_empty() => named.as_found_in(bytes),
        // Servers put a charset on images too, so only UTF-16, which is full of NULs, makes text of what looks binary.
        (None, Some(named)) if named.is_utf16() => named.as_found_in(bytes),
        (detected, _) => detected?,
    };
    Some((encoding.decode(&bytes[encoding.bom().len()..]).into_owned(), encoding.note()))
}

fn declared(reply: &HttpReply) -> Option<Encoding> {
    static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"<!--.*?-->|<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=\s*["']?\s*([\w:.-]+)"#;
        let mut builder = RegexBuilder::new(pattern);
        builder.unicode(false).case_insensitive(true).dot_matches_new_line(true).build().expect("a valid pattern")
    });
    let parameters =
        reply.header("content-type").unwrap_or_default().split(';').filter_map(|part| part.split_once('='));
    let mut labels = parameters.filter(|(name, _)| name.trim().eq_ignore_ascii_case("charset"));
    labels.find_map(|(_, label)| Encoding::from_label(label.trim().trim_matches(['"', '\''])).ok()).or_else(|| {
        let is_markup = is_html(reply) || media_type(reply).ends_with("xml");
        let head = reply.body.get(..reply.body.len().min(SNIFF_BYTES)).filter(|_| is_markup)?;
        let label = DECLARATION.captures_iter(head).find_map(|found| found.get(1))?;
        // A declaration that can be read as ASCII is not in UTF-16, whatever it says.
        Encoding::from_label(str::from_utf8(label.as_bytes()).ok()?).ok().filter(|encoding| !encoding.is_utf16())
    })
}

/// The start of what an error reply says, on one line.
pub(super) fn excerpt(reply: &HttpReply) -> String {
    let (text, _) = text(reply).unwrap_or_default();
    let text = &text[..text.floor_char_boundary(SNIFF_BYTES)];
    match is_html(reply) {
        true => html::one_line(&html::convert(text, &reply.url, PageFormat::Text).content),
        false => html::one_line(text),
    }
}

/// The error for a status other than 2xx.
pub(super) fn status_error(reply: &HttpReply) -> Error {
    let advice = match (reply.status, reply.retry_after) {
        (300..=399, _) => format!("It points to {}", shorten(reply.header("location").unwrap_or("nowhere"), 300)),
        (_, Some(seconds)) => format!("Try again in {} s", seconds.ceil()),
        (401 | 403, _) => "It needs a login or refuses programs".to_owned(),
        (407, _) => "The operator's http_proxy needs a login".to_owned(),
        (408 | 429 | 500.., _) => "Try again later".to_owned(),
        _ => "Check the URL".to_owned(),
    };
    let said = excerpt(reply);
    let said = if said.is_empty() { said } else { format!(". The server says: {}", shorten(&said, 300)) };
    let message = format!("{} from {}. {advice}{said}", reply.status_line(), shorten(&reply.url, 300));
    match reply.status {
        401 | 403 => ErrorCode::HttpError.with(message).suggest("http_request", ". http_request can send headers"),
        _ => ErrorCode::HttpError.with(message),
    }
}

/// Gives the port's `request_failed` the code that the calling tool uses.
pub(super) fn failing_as(code: ErrorCode) -> impl Fn(Error) -> Error {
    move |error| if error.code() == ErrorCode::RequestFailed { error.recoded(code) } else { error }
}

pub(super) const DOWNLOAD_ADVICE: &str = "download_file can save all of it";

/// The note for a body that was cut at `max_fetch_bytes`.
pub(super) fn cap_note(kept_bytes: usize) -> String {
    let kept = human_size(kept_bytes as u64);
    format!("truncated: only the first {kept} was read (max_fetch_bytes)")
}
