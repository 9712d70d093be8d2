//! The little that undo must know of a repository's objects: whether one is still there, what a tag points at, and
//! what a commit's parents are. It looks at loose objects and packs, in the repository and in its alternates.

mod pack;

use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::bufread::ZlibDecoder;

use self::pack::{Pack, Source};
use super::bytes::{as_path, lines, split_at_byte};
use super::files::Files;
use super::id::ObjectId;

/// Only commits and tags are read, and none is nearly this large.
const MAX_OBJECT_BYTES: u64 = 16 << 20;
/// How many directories of objects are searched, and how many tags of tags are followed.
const MAX_LINKS: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum ObjectKind {
    Commit,
    Tag,
}

struct Object {
    kind: ObjectKind,
    content: Vec<u8>,
}

pub struct Objects<'a> {
    files: &'a dyn Files,
    directories: Vec<PathBuf>,
    packs: Vec<Pack>,
    /// Whether an object that is not found may exist all the same: a partial clone fetches what it lacks, and an
    /// alternate may be out of reach.
    may_be_elsewhere: bool,
}

impl<'a> Objects<'a> {
    pub fn open(common_dir: &Path, files: &'a dyn Files) -> Self {
        let directories = vec![common_dir.join("objects")];
        let mut objects = Self { files, directories, packs: Vec::new(), may_be_elsewhere: false };

        // Each directory's alternates join the list while it is gone through.
        let mut next = 0;
        while let Some(directory) = objects.directories.get(next).cloned() {
            objects.may_be_elsewhere |= objects.add_packs_and_alternates(&directory).is_err();
            next += 1;
        }
        objects
    }

    fn add_packs_and_alternates(&mut self, directory: &Path) -> io::Result<()> {
        let alternates = self.files.read(&directory.join("info/alternates"))?.unwrap_or_default();
        for line in lines(&alternates).filter(|line| !line.starts_with(b"#")) {
            if self.directories.len() < MAX_LINKS {
                self.directories.push(directory.join(as_path(line)));
            }
        }

        let pack_directory = directory.join("pack");
        for (name, _) in self.files.list(&pack_directory)? {
            let path = pack_directory.join(name);
            match path.extension().and_then(|extension| extension.to_str()) {
                Some("promisor") => self.may_be_elsewhere = true,
                Some("pack") => self.packs.extend(Pack::open(&path, self.files)?),
                _ => {}
            }
        }
        Ok(())
    }

    /// Whether the object is certainly gone.
    pub fn lacks(&self, id: &ObjectId) -> bool {
        !self.may_be_elsewhere && !self.contains(id)
    }

    pub fn contains(&self, id: &ObjectId) -> bool {
        self.packs.iter().any(|pack| pack.offset_of(id).is_some()) || self.loose(id).is_some()
    }

    /// What an annotated tag finally points at. `None` for any other object.
    pub fn peel(&self, id: &ObjectId) -> Option<ObjectId> {
        let tagged = |id: &ObjectId| self.read(id, ObjectKind::Tag).and_then(|tag| ids_in(&tag, b"object ").next());
        std::iter::successors(tagged(id), tagged).take(MAX_LINKS).last()
    }

    /// `None` if the commit cannot be read.
    pub fn parents(&self, id: &ObjectId) -> Option<Vec<ObjectId>> {
        Some(ids_in(&self.read(id, ObjectKind::Commit)?, b"parent ").collect())
    }

    fn read(&self, id: &ObjectId, kind: ObjectKind) -> Option<Vec<u8>> {
        let object = self.packs.iter().find_map(|pack| pack.read(id)).or_else(|| self.read_loose(id))?;
        (object.kind == kind).then_some(object.content)
    }

    /// A loose object is `<kind> <size>\0<content>`, compressed.
    fn read_loose(&self, id: &ObjectId) -> Option<Object> {
        let bytes = inflate(self.loose(id)?.from(0))?;
        let (header, content) = split_at_byte(&bytes, 0)?;
        let kind = match split_at_byte(header, b' ')?.0 {
            b"commit" => ObjectKind::Commit,
            b"tag" => ObjectKind::Tag,
            _ => return None,
        };
        Some(Object { kind, content: content.to_vec() })
    }

    fn loose(&self, id: &ObjectId) -> Option<Source> {
        let hex = id.to_string();
        let mut paths = self.directories.iter().map(|directory| directory.join(&hex[..2]).join(&hex[2..]));
        paths.find_map(|path| Source::open(&path, self.files).ok()?)
    }
}

/// The ids in the header lines of a commit or a tag that start with `label`.
fn ids_in(object: &[u8], label: &[u8]) -> impl Iterator<Item = ObjectId> {
    let header = object.split(|byte| *byte == b'\n').take_while(|line| !line.is_empty());
    header.filter_map(move |line| ObjectId::from_hex(line.strip_prefix(label)?))
}

fn inflate(compressed: impl Read) -> Option<Vec<u8>> {
    let mut content = Vec::new();
    ZlibDecoder::new(BufReader::new(compressed)).take(MAX_OBJECT_BYTES).read_to_end(&mut content).ok()?;
    Some(content)
}
