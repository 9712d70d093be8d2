//! Searches files that the caller lists, on the disk or as bytes that it holds.
//!
//! `git_grep` gets its names and old versions from git, and its matches from here. So it reads patterns, encodings and
//! line ends exactly as `grep_files` does.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use toolcrib_core::files::{Found, Kind, Search, Skipped};
use toolcrib_core::{Config, ErrorCode, Result};

use super::collect::Collector;
use super::pattern::{Pattern, with_all_accent_forms};
use super::scan::Scanner;
use crate::cancellation::run_cancellable;
use crate::jail::Jail;
use crate::jail::locate::Lookup;
use crate::read;
use crate::search::walk::{THREADS, on_threads, skips};

pub struct ListedFile {
    pub absolute: PathBuf,
    /// What to search. Without it the file is opened, inside the jail and short of the deny list.
    pub content: Option<Vec<u8>>,
}

/// The request's `selection` is not used. What is missing from the disk, or is no regular file, is passed over.
pub async fn search_listed(
    jail: Arc<Jail>,
    config: Arc<Config>,
    request: Search,
    files: Vec<ListedFile>,
) -> Result<Found> {
    run_cancellable(move |cancellation| {
        let request = &*with_all_accent_forms(&request);
        let pattern = Pattern::compile(request)?;
        let collector = Collector::new(request, &config);
        let next = AtomicUsize::new(0);

        let parts = on_threads(THREADS.min(files.len()), || -> Result<Skipped> {
            let mut scanner = Scanner::new(&jail, &config, request, pattern.clone(), &collector, cancellation);
            let mut skipped = Skipped::default();
            while let Some(file) = files.get(next.fetch_add(1, Ordering::Relaxed)) {
                cancellation.check()?;
                let Err(error) = scan(&mut scanner, &jail, file) else { continue };
                let passed_over = match error.code() {
                    ErrorCode::NotFound | ErrorCode::BadPath => continue,
                    ErrorCode::BinaryFile => Skipped::default().first_binary(jail.display(&file.absolute)),
                    ErrorCode::PathDenied => Skipped::default().denied(1_usize),
                    ErrorCode::IoError => Skipped::default().unreadable(1_usize).first_unreadable(error.message()),
                    _ => return Err(error),
                };
                skips::merge(&mut skipped, passed_over);
            }
            Ok(skipped)
        });

        let mut skipped = Skipped::default();
        for part in parts {
            skips::merge(&mut skipped, part?);
        }
        Ok(collector.finish(skipped))
    })
    .await
}

fn scan(scanner: &mut Scanner, jail: &Jail, file: &ListedFile) -> Result<()> {
    if let Some(bytes) = &file.content {
        return scanner.scan_bytes(bytes, &file.absolute);
    }
    let located = jail.locate_path(&file.absolute, Lookup { link_itself: true, ..Lookup::default() })?;
    jail.check_located_readable(&located)?;
    if located.kind() != Some(Kind::File) {
        return Ok(());
    }
    scanner.scan(&read::open(&located)?.file, &file.absolute, false)
}
