//! Gathers what a snippet wrote, once all of its processes have ended.

use std::path::Path;

use globset::{GlobBuilder, GlobSet};
use toolcrib_core::config::Size;
use toolcrib_core::process::{LeftFiles, ScratchFile, Snippet};
use toolcrib_core::report::CommandCause;
use toolcrib_core::text::shorten;
use toolcrib_core::{Config, Result};

use super::snippets::source_name;

const MAX_FILES: usize = 10_000;
const MAX_PICTURES: usize = 4;
const MAX_UNSAVED_NAMES: usize = 10;
const PICTURE_ENDINGS: [&str; 5] = [".png", ".jpg", ".jpeg", ".gif", ".webp"];

/// Which of the files that a snippet writes are to be brought back.
pub struct Wanted {
    save: GlobSet,
    source: &'static str,
    max_bytes: Size,
    max_picture_bytes: u64,
}

impl Wanted {
    pub fn new(request: &Snippet, config: &Config) -> Result<Self> {
        let bad =
            |error: globset::Error| CommandCause::BadSaveGlob { reason: shorten(&error.to_string(), 300).into_owned() };
        let mut globs = Vec::new();
        for given in &request.save {
            if given.starts_with(['/', '~']) || given.split('/').any(|part| part == "..") {
                return Err(CommandCause::SaveOutsideScratch.into());
            }
            // As in a search, a name without a slash is found at any depth. A directory stands for all that is in it.
            let glob = given.trim_start_matches("./").trim_end_matches('/');
            let glob = if given.contains('/') { glob.to_owned() } else { format!("**/{glob}") };
            for glob in [format!("{glob}/**"), glob] {
                globs.push(GlobBuilder::new(&glob).literal_separator(true).build().map_err(bad)?);
            }
        }

        Ok(Self {
            save: GlobSet::new(globs).map_err(bad)?,
            source: source_name(request.language),
            max_bytes: config.max_file_bytes,
            max_picture_bytes: config.max_media_bytes.bytes(),
        })
    }

    /// Only ordinary files count: a link may lead anywhere on this machine.
    pub fn gather(&self, work: &Path, given: &[ScratchFile]) -> Result<LeftFiles> {
        let mut walk = ignore::WalkBuilder::new(work);
        walk.standard_filters(false)
            .sort_by_file_name(Ord::cmp)
            .filter_entry(|entry| entry.file_name() != "__pycache__");

        let mut left = LeftFiles::default();
        let mut total = 0;
        for entry in walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file())) {
            let Some(path) = entry.path().strip_prefix(work).ok().and_then(Path::to_str) else { continue };
            let size = entry.metadata().map_or(0, |about| about.len());
            let read = || -> Result<ScratchFile> {
                let content = std::fs::read(entry.path()).map_err(|error| CommandCause::CannotReadBack {
                    path: path.to_owned(),
                    reason: error.to_string(),
                })?;
                Ok(ScratchFile::default().path(path).content(content))
            };
            let is_as_given = |file: &ScratchFile| {
                file.path == path
                    && file.content.len() as u64 == size
                    && read().is_ok_and(|now| now.content[..] == file.content[..])
            };
            if path == self.source || given.iter().any(is_as_given) {
                continue;
            }

            let is_picture = PICTURE_ENDINGS.iter().any(|ending| path.to_lowercase().ends_with(ending));
            if is_picture && left.pictures.len() < MAX_PICTURES && size <= self.max_picture_bytes {
                left.pictures.extend(read().ok());
            }
            if !self.save.is_match(path) {
                left.unsaved_count += 1;
                if left.unsaved_count <= MAX_UNSAVED_NAMES {
                    left.unsaved.push(shorten(path, 200).into_owned());
                }
                continue;
            }

            total += size;
            if total > self.max_bytes.bytes() || left.saved.len() == MAX_FILES {
                let max_size = self.max_bytes.to_string();
                return Err(CommandCause::TooMuchToSave { max_size, max_files: MAX_FILES }.into());
            }
            left.saved.push(read()?);
        }
        Ok(left)
    }
}
