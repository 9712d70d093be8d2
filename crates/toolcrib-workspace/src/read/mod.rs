//! Reads files.

pub mod lines;
pub mod transcode;

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;

use crate::failure::failure;
use toolcrib_core::files::{FileBytes, Kind, ReadBytes};
use toolcrib_core::text::human_size;
use toolcrib_core::{Error, ErrorCode, Result};
use toolcrib_sys::fs as sys;
use toolcrib_sys::fs::Stat;

use crate::jail::Jail;
use crate::jail::locate::{Located, Lookup};
use crate::read::transcode::ReadFrom;

/// A regular file that the deny list lets be read.
pub struct Opened {
    pub file: File,
    pub stat: Stat,
    pub shown: String,
    pub notes: Vec<String>,
}

/// Resolves a path whose content is wanted.
pub fn locate_readable(jail: &Jail, path: &str, lookup: Lookup) -> Result<Located> {
    let located = jail.locate(path, lookup)?;
    located.names().try_for_each(|name| jail.check_readable(&name, located.kind() == Some(Kind::Directory)))?;
    Ok(located)
}

pub fn open(located: &Located) -> Result<Opened> {
    let shown = located.shown.clone();
    match located.kind() {
        None => Err(located.not_found()),
        Some(Kind::File) => {
            let (parent, name) = located.entry();
            let (file, stat) = sys::open_file(parent, name).map_err(|error| failure(&shown, error))?;
            let notes = located
                .used_look_alike
                .then(|| format!("no file has that exact name; this is its look-alike {shown:?}"));
            Ok(Opened { file, stat, shown, notes: notes.into_iter().collect() })
        }
        Some(kind) => Err(not_a_file(&shown, kind)),
    }
}

pub fn not_a_file(shown: &str, kind: Kind) -> Error {
    match kind {
        Kind::Directory => ErrorCode::BadPath
            .with(format!("{shown} is a directory; name a file"))
            .suggest("list_directory", ", or list it with list_directory")
            .suggest("tree", ", or list it with tree"),
        _ => ErrorCode::BadPath.with(format!("{shown} is a FIFO, a socket or a device, not a regular file")),
    }
}

/// Up to `limit` bytes from `offset`, in one system call when the file is as long as `stat` says.
pub fn read_into(buffer: &mut Vec<u8>, file: &File, stat: &Stat, offset: u64, limit: u64) -> io::Result<()> {
    let expected = stat.size().saturating_sub(offset).min(limit);
    buffer.clear();
    // The spare byte shows whether the file has grown.
    buffer.reserve(expected as usize + 1);
    let count = sys::read_into_spare(file, buffer, offset)? as u64;
    if count < limit && count != expected {
        ReadFrom(file, offset + count).take(limit - count).read_to_end(buffer)?;
    }
    buffer.truncate(usize::try_from(limit).unwrap_or(usize::MAX));
    Ok(())
}

/// The version by which a commit knows that a file is still as it was read.
pub fn content_version(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex().to_string()
}

pub fn bytes(jail: &Jail, request: &ReadBytes) -> Result<FileBytes> {
    let lookup = Lookup {
        link_itself: request.link_itself,
        look_alike: !request.for_change,
        outside_jail: request.outside_jail,
    };
    let located = locate_readable(jail, &request.path, lookup)?;
    let failed = |error| failure(&located.shown, error);
    if request.for_change {
        // Said now, so that a model does not first perfect an edit that can never be made.
        jail.check_changeable(&located, false)?;
    }
    if located.kind() == Some(Kind::Link) {
        let (parent, name) = located.entry();
        let target = sys::read_link(parent, name).map_err(failed)?.into_os_string().into_vec();
        let link = FileBytes::default().path(&located.shown).size(target.len() as u64).is_link(true);
        return Ok(link.version(content_version(&target)).bytes(target));
    }
    let Opened { file, stat, shown, notes } = open(&located)?;
    let too_large = |size: u64| {
        let (rounded, limit, name) = (human_size(size), human_size(request.max_bytes), &request.limit_name);
        let size = if rounded == limit { format!("{size} bytes") } else { rounded };
        let advice = match name.starts_with("max_media_bytes") {
            true => "Make a smaller copy, or have the operator raise the limit",
            false => "read_file and grep_files take text of any size",
        };
        ErrorCode::TooLarge.with(format!("{shown} is {size}, over the limit of {limit} ({name}). {advice}"))
    };
    if request.length.is_none() && stat.size() > request.max_bytes {
        return Err(too_large(stat.size()));
    }
    let mut bytes = Vec::new();
    let limit = request.length.unwrap_or(request.max_bytes.saturating_add(1));
    read_into(&mut bytes, &file, &stat, request.offset, limit).map_err(failed)?;
    if request.length.is_none() && bytes.len() as u64 > request.max_bytes {
        return Err(too_large(bytes.len() as u64));
    }
    let version = if request.for_change { content_version(&bytes) } else { stat.content_version() };
    Ok(FileBytes::default()
        .path(shown)
        .size(stat.size())
        .mode(stat.permissions())
        .version(version)
        .bytes(bytes)
        .notes(notes))
}
