//! What is at a path, and what is beneath it.

use serde::Serialize;
use serde_json::json;
use toolcrib_core::files::{Files, Kind, Selection, Walk};
use toolcrib_core::{ErrorCode, Output, Result, Tool, arguments};

use super::bytes::exactly;
use crate::files::listing::MAX_KEPT_ENTRIES;
use crate::results;

arguments! {
    /// Where a path leads, and what is there.
    pub struct Stat for "list_directory" {
        required {
            path: String,
        }
    }
}

arguments! {
    /// A directory's entries, all of them; or with `glob`, the files beneath it that match and are not ignored.
    pub struct List for "list_directory" {
        required {
            path: String,
        }
        optional {
            glob: Option<String>,
        }
    }
}

#[derive(Serialize)]
pub(super) struct Found {
    /// Absolute, with links followed.
    pub path: String,
    /// Absent if nothing is there.
    pub kind: Option<Kind>,
    pub size: Option<u64>,
}

pub(super) fn stat() -> Tool {
    Tool::typed(run_stat).paths(|args| vec![args.path.clone()]).into()
}

pub(super) fn list() -> Tool {
    Tool::typed(run_list).paths(|args| vec![args.path.clone()]).into()
}

async fn run_stat(args: Stat, files: Files) -> Result<Output> {
    let found = look(&files, &args.path).await?;
    Ok(Output::new(&found.path).with_data(|| found))
}

pub(super) fn everything_in(path: &str) -> Selection {
    Selection::default().path(path).no_ignore(true)
}

pub(super) async fn look(files: &Files, given: &str) -> Result<Found> {
    let path = files.resolve(given).await?;
    let (kind, size) = match files.read_range(&path, 0, 0).await.and_then(|file| exactly(given, file)) {
        Ok(file) => (Some(Kind::File), Some(file.size)),
        Err(error) if error.code() == ErrorCode::NotFound => (None, None),
        Err(error) if error.code() == ErrorCode::BadPath => {
            let probe = Walk::default().selection(everything_in(&path).max_depth(1usize)).limit(1usize);
            match files.walk(probe).await {
                Err(error) if error.code() == ErrorCode::BadPath => (Some(Kind::Special), None),
                _ => (Some(Kind::Directory), None),
            }
        }
        // What may not be opened is still listed in its directory.
        Err(error) => {
            let Some((parent, name)) = path.rsplit_once('/') else { return Err(error) };
            let listing =
                files.walk(entries(everything_in(parent).max_depth(1usize), true)).await.map_err(|_| error)?;
            let entry = listing.entries.into_iter().find(|entry| entry.path.rsplit('/').next() == Some(name));
            (entry.as_ref().map(|entry| entry.kind), entry.filter(|it| it.kind == Kind::File).map(|it| it.size))
        }
    };
    Ok(Found { path, kind, size })
}

pub(super) fn entries(selection: Selection, include_directories: bool) -> Walk {
    Walk::default().selection(selection).include_directories(include_directories).details(true).limit(MAX_KEPT_ENTRIES)
}

async fn run_list(args: List, files: Files) -> Result<Output> {
    let request = match args.glob {
        None => entries(everything_in(&args.path).max_depth(1usize), true),
        Some(glob) => entries(Selection::default().path(&args.path).globs(vec![glob]), false),
    };
    let listing = files.walk(request).await?;
    let (start, unreadable) = (listing.path.clone(), listing.skipped.unreadable);
    Ok(Output::new("").with_data(move || {
        let results::Entries { entries, total } = results::Entries::new(listing, true);
        json!({"start": start, "total": total, "unreadable": unreadable, "entries": entries})
    }))
}
