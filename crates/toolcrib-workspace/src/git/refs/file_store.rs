//! Git's usual way to store refs: a loose file for each, which overrides a line in `packed-refs`, and a file under
//! `logs/` for each reflog.

use std::io;
use std::path::{Path, PathBuf};

use super::{RefStore, RefTable, Target, Update, Writes, keys_beneath, packed};
use crate::git::bytes::{Bytes, as_path, lines, malformed};
use crate::git::files::{Files, files_beneath};
use crate::git::id::ObjectId;
use crate::git::objects::Objects;

pub struct FileStore<'a> {
    files: &'a dyn Files,
    git_dir: PathBuf,
    packed_text: Vec<u8>,
    packed: RefTable,
}

impl<'a> FileStore<'a> {
    pub fn read(git_dir: &Path, files: &'a dyn Files) -> io::Result<Self> {
        let packed_text = files.read(&git_dir.join("packed-refs"))?.unwrap_or_default();
        let packed = packed::parse(&packed_text).ok_or_else(|| malformed("list of packed refs"))?;
        Ok(Self { files, git_dir: git_dir.to_owned(), packed_text, packed })
    }

    fn loose_file(&self, name: &[u8]) -> PathBuf {
        self.git_dir.join(as_path(name))
    }

    fn log_file(&self, name: &[u8]) -> PathBuf {
        self.git_dir.join("logs").join(as_path(name))
    }
}

impl RefStore for FileStore<'_> {
    fn target(&self, name: &[u8]) -> io::Result<Option<Target>> {
        Ok(match self.files.read(&self.loose_file(name))? {
            Some(text) => Some(Target::of_loose_file(text)),
            None => self.packed.get(name).cloned(),
        })
    }

    fn log(&self, name: &[u8]) -> io::Result<Vec<Bytes>> {
        let text = self.files.read(&self.log_file(name))?.unwrap_or_default();
        // Each line costs some bytes of its own, so a file of tiny ones would take many times its size.
        if lines(&text).count() > 1000 + text.len() / 64 {
            return Err(malformed("reflog"));
        }
        Ok(lines(&text).map(Bytes::from).collect())
    }

    fn table(&self) -> &RefTable {
        &self.packed
    }

    fn logs_in_table(&self) -> Vec<Bytes> {
        Vec::new()
    }

    fn names_beneath(&self, name: &[u8]) -> io::Result<Vec<Bytes>> {
        let loose = files_beneath(self.files, &self.loose_file(name))?;
        let loose = loose.iter().filter_map(|file| file.strip_prefix(&self.git_dir).ok()).map(Bytes::of_path);
        Ok(loose.chain(keys_beneath(&self.packed, name).cloned()).collect())
    }

    fn writes_for(&self, update: &Update, _: &Objects) -> io::Result<Writes> {
        let mut writes = Writes::new();
        for (name, target) in &update.refs {
            writes.insert(self.loose_file(name), target.as_ref().map(Target::to_loose_file));
        }
        for (name, log) in &update.logs {
            let text = log.iter().flat_map(|line| line.iter().chain(b"\n")).copied();
            writes.insert(self.log_file(name), (!log.is_empty()).then(|| text.collect()));
        }

        // A loose file overrides a packed ref, so only a deletion needs the packed file rewritten.
        let is_deleted = |name: &[u8]| update.refs.get(name) == Some(&None);
        if update.refs.keys().any(|name| is_deleted(name) && self.packed.contains_key(name)) {
            writes.insert(self.git_dir.join("packed-refs"), Some(packed::without(&self.packed_text, is_deleted)));
        }
        Ok(writes)
    }
}

impl Target {
    pub fn of_loose_file(text: Vec<u8>) -> Self {
        if let Some(name) = text.strip_prefix(b"ref:") {
            return Self::Symbolic(name.trim_ascii().into());
        }
        ObjectId::from_hex(text.trim_ascii_end()).map_or(Self::Broken(Bytes(text)), Self::Object)
    }

    fn to_loose_file(&self) -> Vec<u8> {
        match self {
            Self::Object(id) => format!("{id}\n").into_bytes(),
            Self::Symbolic(name) => [b"ref: ", &**name, b"\n"].concat(),
            Self::Broken(text) => text.to_vec(),
        }
    }
}
