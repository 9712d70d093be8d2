use std::time::Instant;

use serde_json::json;
use toolcrib_core::files::{Changes, Expect, Operation, Write};
use toolcrib_core::http::{Header, Http, HttpRequest};
use toolcrib_core::text::{human_size, shorten};
use toolcrib_core::{Error, ErrorCode, Output, Result, Tool, arguments, blocking};

use super::content;

arguments! {
    /// Save a URL to a file. If it fails, nothing is written.
    pub struct DownloadFile for "download_file" {
        required {
            url: String,
            path: String,
        }
        optional {
            /// The expected hash, in hex
            sha256: Option<String>,
            overwrite: bool,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .paths(|args| vec![args.path.clone()])
        .example(json!({"url": "https://example.com/data.csv", "path": "data/data.csv"}))
        .into()
}

async fn run(args: DownloadFile, (http, changes): (Http, Changes)) -> Result<Output> {
    let wanted_hash = args.sha256.as_deref().map(parse_hash).transpose()?;
    let expect = if args.overwrite { Expect::Anything } else { Expect::New };
    let trial = Operation::Write(Write::default().path(&args.path).expect(expect.clone()));
    changes.check(trial).await.map_err(|error| match error.code() {
        ErrorCode::AlreadyExists => {
            error.code().with(format!("{} already exists; pass overwrite=true, or choose another path", args.path))
        }
        _ => error,
    })?;

    let failed = |error| content::failing_as(ErrorCode::FetchFailed)(error).context("nothing was saved");
    // Servers often call a .gz file "gzip-encoded", and unpacking it would leave a file that belies its name.
    let is_archive = [".gz", ".tgz", ".svgz", ".br", ".zst", ".tzst"]
        .iter()
        .any(|end| args.path.to_ascii_lowercase().ends_with(end));
    let request = HttpRequest::default().url(args.url).headers(vec![Header::new("accept-encoding", "identity")]);
    let (began, seconds) = (Instant::now(), http.config().max_command_timeout);
    let (reply, mut body) = http.open(request.keep_encoding(is_archive)).await.map_err(failed)?;
    if !reply.is_success() {
        let reply = reply.body(body.next_part().await.unwrap_or_default().bytes);
        return blocking(move || Err(content::status_error(&reply))).await;
    }
    let cap = http.config().max_download_bytes;
    let too_large = || -> Error {
        ErrorCode::TooLarge
            .with(format!("nothing was saved: the file is over {cap}; the operator can raise max_download_bytes"))
    };
    if reply.header("content-length").and_then(|size| size.parse::<u64>().ok()).is_some_and(|size| size > cap.bytes()) {
        return Err(too_large());
    }
    let (mut spool, mut size) = (changes.spool().await?, 0);
    let hash = loop {
        let part = body.next_part().await.map_err(failed)?;
        size += part.bytes.len() as u64;
        if size > cap.bytes() {
            return Err(too_large());
        }
        spool.append(part.bytes.0).await?;
        if let Some(hash) = part.sha256 {
            break hash;
        }
        if began.elapsed().as_secs_f64() > seconds {
            return Err(ErrorCode::Timeout.with(format!(
                "nothing was saved: the download was unfinished after {seconds} s and {}; the operator can raise \
                 max_command_timeout",
                human_size(size)
            )));
        }
    };
    let kind = content::media_type(&reply);
    let kind = if kind.is_empty() { kind } else { format!(", {}", shorten(&kind, 80)) };
    let got = format!("{}{kind}, sha256 {hash}", human_size(size));
    if let Some(wanted) = wanted_hash.filter(|wanted| *wanted != hash) {
        let message = format!("nothing was saved: the download ({got}) is not {wanted}; check the URL and the hash");
        return Err(ErrorCode::FetchFailed.with(message));
    }
    changes.write_spooled(&args.path, spool, expect);
    let moved = (reply.redirects > 0).then(|| format!("from {}", shorten(&reply.url, 200)));
    let encoded = content::undecoded(&reply).filter(|_| !is_archive);
    let encoded = encoded.map(|coding| format!("saved as it was sent, still in the Content-Encoding {coding}"));
    Ok(Output::new(format!("Saved {} ({got})", args.path)).notes(moved).notes(encoded))
}

/// Takes a hash as checksum files and registries print it, too.
fn parse_hash(given: &str) -> Result<String> {
    let hash = given.split_whitespace().next().unwrap_or_default().to_ascii_lowercase();
    let hash = hash.strip_prefix("sha256:").or(hash.strip_prefix("sha256=")).unwrap_or(&hash);
    match hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        true => Ok(hash.to_owned()),
        false => {
            Err(ErrorCode::BadArguments.with(format!("`sha256` must be 64 hex digits, not `{}`", shorten(given, 80))))
        }
    }
}
