//! Brings a client's files in line with a plan, and keeps a receipt so that `--remove` can take it back.
//!
//! The receipt lists each edit that was made, with what it replaced. So a setting that the user had before stays theirs.
//! Every file is read and edited in memory before the first is written, and one that cannot be parsed stops them all.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolcrib::{ErrorCode, Result};

use super::document::{Document, read_text};
use super::edit::{InTheWay, Made};
use super::files;
use super::plan::{Part, Planned};

/// The version of the receipt's format.
const FORMAT: u64 = 1;

#[derive(Default, Deserialize)]
pub struct Receipt {
    /// By the file's path, which starts from the root unless it is absolute.
    files: BTreeMap<PathBuf, FileReceipt>,
}

#[derive(Default, Serialize, Deserialize)]
struct FileReceipt {
    edits: Vec<(Part, Made)>,
    created_file: bool,
    created_directories: usize,
    /// Taking the edits back restores the values, but not always the white space. This does, while nobody else edits.
    texts: Option<Texts>,
}

#[derive(Serialize, Deserialize)]
struct Texts {
    original: String,
    written: String,
}

/// A file that is to change.
pub struct Change {
    /// As in the receipt.
    pub file: PathBuf,
    pub is_new: bool,
    /// Nothing of toolcrib's is left in it.
    pub is_handed_back: bool,
    /// `None` if it is to go.
    pub text: Option<String>,
    created_directories: usize,
}

impl Receipt {
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let damaged = |error| {
            ErrorCode::BadJson.with(format!("cannot parse {}: {error}. Delete it, and try again", path.display()))
        };
        let Some(text) = read_text(path)? else { return Ok(None) };
        let stored: Value = serde_json::from_str(&text).map_err(damaged)?;
        if stored["format"].as_u64() > Some(FORMAT) {
            let reason = format!("{} was written by a newer toolcrib. Run setup with that version", path.display());
            return Err(ErrorCode::Unavailable.with(reason));
        }
        serde_json::from_value(stored).map(Some).map_err(damaged)
    }

    /// Stands in for a receipt that is lost: whatever `plan` would write in the project is taken to be toolcrib's.
    pub fn assumed(plan: Vec<Planned>) -> Self {
        let mut receipt = Self::default();
        for Planned { file, part, edit } in plan {
            let entry = receipt.files.entry(file).or_default();
            entry.edits.push((part, Made::assumed(edit)));
            entry.created_file = true;
            entry.created_directories = 1;
        }
        receipt
    }

    pub fn has(&self, part: Part) -> bool {
        self.files.values().flat_map(|file| &file.edits).any(|(made_for, _)| *made_for == part)
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        if self.files.is_empty() {
            return files::remove(path);
        }
        files::write(path, &json!({"format": FORMAT, "files": self.files}).to_string())
    }

    /// Works out how to make `plan` all that toolcrib has written of `parts`, and notes it. No file changes yet.
    pub fn revise(&mut self, root: &Path, parts: &[Part], plan: &[Planned]) -> Result<Vec<Change>> {
        for planned in plan {
            self.files.entry(planned.file.clone()).or_default();
        }

        let mut changes = Vec::new();
        for (file, receipt) in &mut self.files {
            let wanted: Vec<&Planned> = plan.iter().filter(|planned| planned.file == *file).collect();
            changes.extend(receipt.revise(root, file, parts, &wanted)?);
        }
        self.files.retain(|_, receipt| !receipt.edits.is_empty());
        Ok(changes)
    }
}

impl FileReceipt {
    fn revise(&mut self, root: &Path, file: &Path, parts: &[Part], wanted: &[&Planned]) -> Result<Option<Change>> {
        let path = root.join(file);
        if file.is_relative() {
            files::check_in_project(&path, root)?;
        }
        let old_text = read_text(&path)?;
        let mut document = Document::parse(&path, old_text.as_deref().unwrap_or_default())?;
        let unedited = document.text();

        let original = match self.texts.take() {
            Some(texts) if old_text.as_ref() == Some(&texts.written) => Some(texts.original),
            // The user's own files may hold keys, so they are not copied.
            _ => old_text.clone().filter(|_| self.edits.is_empty() && file.is_relative()),
        };
        if old_text.is_none() {
            self.edits.clear();
            self.created_file = true;
            self.created_directories = path.ancestors().skip(1).take_while(|above| !above.exists()).count();
        }

        self.take_back_unwanted(&mut document, parts, wanted);
        for planned in wanted {
            self.make(&mut document, planned).map_err(|InTheWay| {
                ErrorCode::BadArguments.with(format!(
                    "cannot set `{}` in {}: it or a key above it is there twice, or has the wrong type. Correct the \
                     file, and try again",
                    planned.edit.keys.join("."),
                    path.display()
                ))
            })?;
        }

        let edited = document.text();
        let holds_nothing = edited.chars().all(|character| "{}".contains(character) || character.is_whitespace());
        let text = match original {
            _ if edited == unedited => old_text.clone(),
            _ if self.edits.is_empty() && self.created_file && holds_nothing => None,
            Some(ref original) if self.edits.is_empty() => Some(original.clone()),
            _ => Some(edited),
        };
        self.texts = original.zip(text.clone()).map(|(original, written)| Texts { original, written });

        let Self { created_directories, .. } = *self;
        let (is_new, is_handed_back) = (old_text.is_none(), self.edits.is_empty());
        let file = file.to_owned();
        Ok((text != old_text).then_some(Change { file, is_new, is_handed_back, text, created_directories }))
    }

    fn take_back_unwanted(&mut self, document: &mut Document, parts: &[Part], wanted: &[&Planned]) {
        for index in (0..self.edits.len()).rev() {
            let (part, made) = &self.edits[index];
            if !parts.contains(part) || wanted.iter().any(|planned| planned.edit == made.edit) {
                continue;
            }

            let (_, made) = self.edits.remove(index);
            made.take_back(document);
            for (_, kept) in &mut self.edits {
                kept.inherit_tables(&made);
            }
        }
    }

    fn make(&mut self, document: &mut Document, planned: &Planned) -> Result<(), InTheWay> {
        let made = planned.edit.make(document)?;
        // If it is made a second time, the first record is the one with the user's own value.
        if !self.edits.iter().any(|(_, earlier)| earlier.edit == planned.edit) {
            self.edits.extend(made.map(|made| (planned.part, made)));
        }
        Ok(())
    }
}

impl Change {
    /// For a file that is all toolcrib's, and so needs no receipt.
    pub fn whole(file: PathBuf, old_text: Option<String>, text: String) -> Self {
        Self { file, is_new: old_text.is_none(), is_handed_back: false, text: Some(text), created_directories: 0 }
    }

    pub fn carry_out(&self, root: &Path) -> Result<()> {
        let path = root.join(&self.file);
        let Some(text) = &self.text else { return files::remove(&path) };
        files::write(&path, text)
    }

    /// Removes the directories that were made for a file that has gone, if they are empty.
    pub fn tidy_up(&self, root: &Path) {
        let path = root.join(&self.file);
        for directory in path.ancestors().skip(1).take(self.created_directories).filter(|above| *above != root) {
            let _ = std::fs::remove_dir(directory);
        }
    }
}
