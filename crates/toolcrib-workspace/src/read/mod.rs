//! Reads files: as bytes here, and as windows of lines in [`lines`].
//!
//! A read resolves its path in the jail, checks each of the file's names against the deny list, and opens the file
//! through the handle of its directory. It runs on a blocking thread, unless [`cached`] can answer without waiting.

pub mod cached;
pub mod lines;
pub mod transcode;

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;

use toolcrib_core::config::Secret;
use toolcrib_core::files::{FileBytes, Kind, ReadBytes};
use toolcrib_core::report::{FileCause, FileNote, Note};
use toolcrib_core::{Error, Result};
use toolcrib_sys::fs::{self as sys, Stat};

use crate::classifier::logins::Secrets;
use crate::failure::failure;
use crate::jail::Jail;
use crate::jail::locate::{Located, Lookup};
use transcode::ReadFrom;

/// A regular file that the deny list lets be read.
pub struct Opened {
    pub file: File,
    pub stat: Stat,
    /// Its path, as results show it.
    pub shown: String,
    pub notes: Vec<Note>,
}

/// Resolves a path whose content is wanted.
pub fn locate_readable(jail: &Jail, path: &str, lookup: Lookup) -> Result<Located> {
    let located = jail.locate(path, lookup)?;
    jail.check_located_readable(&located)?;
    Ok(located)
}

pub fn open(located: &Located) -> Result<Opened> {
    match located.kind() {
        None => return Err(located.not_found()),
        Some(Kind::File) => {}
        Some(kind) => return Err(not_a_file(&located.shown, kind)),
    }

    let (parent, name) = located.entry();
    let (file, stat) = sys::open_file(parent, name).map_err(|error| failure(&located.shown, error))?;
    let mut notes = Vec::new();
    if located.used_look_alike {
        notes.push(FileNote::LookAlikeRead { path: located.shown.clone() }.into());
    }
    Ok(Opened { file, stat, shown: located.shown.clone(), notes })
}

pub fn not_a_file(shown: &str, kind: Kind) -> Error {
    let path = shown.to_owned();
    let cause = if kind == Kind::Directory { FileCause::IsDirectory { path } } else { FileCause::IsSpecial { path } };
    cause.into()
}

/// Replaces what is in `buffer` with up to `limit` bytes from `offset`.
///
/// It takes one system call when the file is as long as `stat` says.
pub fn read_into(buffer: &mut Vec<u8>, file: &File, stat: &Stat, offset: u64, limit: u64) -> io::Result<()> {
    let expected = stat.size().saturating_sub(offset).min(limit);
    buffer.clear();
    // The spare byte shows whether the file has grown.
    buffer.reserve(expected as usize + 1);

    let count = sys::read_into_spare(file, buffer, offset)? as u64;
    if count < limit && count != expected {
        ReadFrom::new(file, offset + count).take(limit - count).read_to_end(buffer)?;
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
    if request.for_change {
        // Said now, so that a model does not first perfect an edit that can never be made.
        jail.check_changeable(&located, false)?;
    }
    if located.kind() == Some(Kind::Link) {
        return link_target(&located);
    }

    let Opened { file, stat, shown, mut notes } = open(&located)?;
    let check_size = |size: u64| -> Result<()> {
        if request.length.is_none() && size > request.max_bytes {
            let ReadBytes { max_bytes, limit, .. } = *request;
            return Err(FileCause::TooLarge { path: shown.clone(), size, max_bytes, limit }.into());
        }
        Ok(())
    };
    check_size(stat.size())?;

    // A file may have grown since it was opened, or may not tell its size, so the bytes are counted too.
    let mut bytes = Vec::new();
    let limit = request.length.unwrap_or(request.max_bytes.saturating_add(1));
    let mut size = stat.size();
    let secrets = Secrets::in_file(&located.absolute(), &file, size);
    let has_secrets = secrets.is_some();
    match secrets {
        None => read_into(&mut bytes, &file, &stat, request.offset, limit).map_err(|error| failure(&shown, error))?,
        Some(_) if request.for_change => return Err(FileCause::HoldsSecrets { path: shown }.into()),
        Some(secrets) => {
            let hidden = secrets.replaced_by(Secret::HIDDEN);
            size = hidden.len() as u64;
            bytes = hidden.into_iter().skip(request.offset as usize).take(limit as usize).collect();
            notes.push(FileNote::SecretsHidden.into());
        }
    }
    check_size(bytes.len() as u64)?;

    let is_whole = request.offset == 0 && request.length.is_none_or(|length| length >= size);
    let is_hashed = request.for_change || (request.remember && is_whole && !has_secrets);
    let version = if is_hashed { content_version(&bytes) } else { stat.content_version() };
    let reply = FileBytes::default().path(shown).size(size).mode(stat.permissions());
    Ok(reply.version(version).bytes(bytes).notes(notes))
}

/// A link, read as the text of its target.
fn link_target(link: &Located) -> Result<FileBytes> {
    let (parent, name) = link.entry();
    let target = sys::read_link(parent, name).map_err(|error| failure(&link.shown, error))?.into_os_string().into_vec();
    let reply = FileBytes::default().path(&link.shown).size(target.len() as u64).is_link(true);
    Ok(reply.version(content_version(&target)).bytes(target))
}
