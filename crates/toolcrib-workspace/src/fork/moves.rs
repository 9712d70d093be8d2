//! Works out where one side of a merge has moved a file, from what it deleted and what it added.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hasher};
use std::path::Path;

use super::merge::MAX_MERGED_BYTES;
use super::tree::{Entry, Tree};

/// A file is compared with this many others that are named most like it, and as many that are nearest in size.
const NEIGHBOURS: usize = 100;
/// A file with more different lines is compared by a sample of them.
const MAX_SAMPLED_LINES: usize = 1024;

/// One side's deletions and new files, any two of which may be a move.
pub struct Moves<'a> {
    deleted: Group<'a>,
    added: Group<'a>,
    /// All that the side has added, even what is too small or too large to be recognised.
    pub new_paths: Vec<OsString>,
}

/// Where a file seems to have gone.
pub struct Destination<'a> {
    pub path: &'a OsStr,
    /// No other file fits either end of the move as well.
    pub is_certain: bool,
}

impl<'a> Moves<'a> {
    pub fn new(ancestor: &'a Tree, deleted: Vec<OsString>, side: &'a Tree, added: Vec<OsString>) -> Self {
        Self { deleted: Group::new(ancestor, deleted), added: Group::new(side, added.clone()), new_paths: added }
    }

    /// `None` if the file was simply deleted.
    pub fn destination_of(&self, path: &OsStr) -> Option<Destination<'_>> {
        let origin = self.deleted.position(path)?;
        let rivals = |new_file: usize| {
            let origins = self.added.files[new_file].lookalikes_in(&self.deleted).iter();
            origins.filter(move |(other, _)| *other != origin).map(|(_, likeness)| *likeness)
        };

        // A new file that another deleted file fits better is that one's.
        let mut free = self.deleted.files[origin].lookalikes_in(&self.added).iter().copied();
        let is_free = |(new_file, likeness): &(usize, Likeness)| !rivals(*new_file).any(|it| it.beats(*likeness));
        let (best, likeness) = free.find(is_free)?;

        let mut contenders = free.filter(|(_, other)| !likeness.beats(*other));
        let is_certain = rivals(best).all(|rival| likeness.beats(rival)) && !contenders.any(|it| is_free(&it));
        Some(Destination { path: &self.added.files[best].path, is_certain })
    }
}

/// How well two files fit as the ends of a move.
#[derive(Clone, Copy, PartialEq)]
struct Likeness {
    shared_fraction: f64,
    /// How many names at the end of the two paths are the same.
    shared_names: usize,
}

impl Likeness {
    /// If the contents point one way and the paths another, neither fit beats the other.
    fn beats(self, other: Self) -> bool {
        self != other && self.shared_fraction >= other.shared_fraction && self.shared_names >= other.shared_names
    }
}

/// The deleted files or the new ones, sorted so that a file's likely matches are found without reading them all.
struct Group<'a> {
    /// In the order of their paths read backwards, which puts files of the same name together.
    files: Vec<Candidate<'a>>,
    /// Positions in `files`.
    by_size: Vec<usize>,
}

impl<'a> Group<'a> {
    fn new(tree: &'a Tree, paths: Vec<OsString>) -> Self {
        let candidate = |path: OsString| {
            let entry = tree.get(&path)?;
            let size = entry.size().filter(|size| (1..=MAX_MERGED_BYTES).contains(size))?;
            Some(Candidate { path, entry, size, lines: OnceCell::new(), lookalikes: OnceCell::new() })
        };
        let mut files: Vec<Candidate> = paths.into_iter().filter_map(candidate).collect();
        files.sort_by(|one, other| backwards(&one.path).cmp(backwards(&other.path)));
        let mut by_size: Vec<usize> = (0..files.len()).collect();
        by_size.sort_by_key(|position| files[*position].size);
        Self { files, by_size }
    }

    fn position(&self, path: &OsStr) -> Option<usize> {
        self.files.binary_search_by(|file| backwards(&file.path).cmp(backwards(path))).ok()
    }

    fn neighbours_of(&self, file: &Candidate) -> BTreeSet<usize> {
        let around = |at: usize| at.saturating_sub(NEIGHBOURS / 2)..self.files.len().min(at + NEIGHBOURS / 2);
        let by_name = self.files.partition_point(|other| backwards(&other.path).lt(backwards(&file.path)));
        let by_size = self.by_size.partition_point(|other| self.files[*other].size < file.size);
        around(by_name).chain(self.by_size[around(by_size)].iter().copied()).collect()
    }
}

fn backwards(path: &OsStr) -> impl Iterator<Item = &OsStr> {
    Path::new(path).iter().rev()
}

/// A file that may be one end of a move. It is read at most once.
struct Candidate<'a> {
    path: OsString,
    entry: &'a Entry,
    size: u64,
    lines: OnceCell<Lines>,
    lookalikes: OnceCell<Vec<(usize, Likeness)>>,
}

impl Candidate<'_> {
    fn lines(&self) -> &Lines {
        self.lines.get_or_init(|| Lines::of(&self.entry.read(&self.path).unwrap_or_default()))
    }

    /// The files of the other group that share more than half of their lines with this one, the closest first.
    fn lookalikes_in(&self, others: &Group) -> &[(usize, Likeness)] {
        self.lookalikes.get_or_init(|| {
            let compare = |position: usize| Some((position, self.likeness_to(&others.files[position])?));
            let mut found: Vec<_> = others.neighbours_of(self).into_iter().filter_map(compare).collect();
            found.sort_by(|(_, one), (_, other)| {
                other.shared_fraction.total_cmp(&one.shared_fraction).then(other.shared_names.cmp(&one.shared_names))
            });
            found
        })
    }

    fn likeness_to(&self, other: &Candidate) -> Option<Likeness> {
        if self.size.max(other.size) > 2 * self.size.min(other.size) {
            return None;
        }
        let shared_fraction = self.lines().fraction_shared_with(other.lines());
        let shared_names = backwards(&self.path).zip(backwards(&other.path)).take_while(|(a, b)| a == b).count();
        (shared_fraction > 0.5).then_some(Likeness { shared_fraction, shared_names })
    }
}

/// A file's different lines, each as its hash and the bytes that its copies take, in the order of the hashes.
///
/// Only the lowest hashes are kept. Every file then keeps the same lines, so two samples can be compared.
struct Lines {
    sample: Vec<(u64, usize)>,
}

impl Lines {
    fn of(bytes: &[u8]) -> Self {
        let hashed = |line: &[u8]| {
            let mut hasher = DefaultHasher::new();
            hasher.write(line);
            (hasher.finish(), line.len())
        };
        let mut all: Vec<_> = bytes.split_inclusive(|byte| *byte == b'\n').map(hashed).collect();
        all.sort_unstable();

        let copies = all.chunk_by(|one, other| one.0 == other.0).take(MAX_SAMPLED_LINES);
        Self { sample: copies.map(|copies| (copies[0].0, copies[0].1 * copies.len())).collect() }
    }

    /// No line up to this hash was left out.
    fn whole_up_to(&self) -> u64 {
        self.sample.get(MAX_SAMPLED_LINES - 1).map_or(u64::MAX, |(hash, _)| *hash)
    }

    fn fraction_shared_with(&self, other: &Self) -> f64 {
        let limit = self.whole_up_to().min(other.whole_up_to());
        let [ours, theirs] = [self, other].map(|it| &it.sample[..it.sample.partition_point(|line| line.0 <= limit)]);
        let total = |lines: &[(u64, usize)]| lines.iter().map(|(_, bytes)| bytes).sum::<usize>();

        let mut shared = 0;
        let mut remaining = theirs.iter().peekable();
        for (hash, bytes) in ours {
            while let Some((their_hash, their_bytes)) = remaining.next_if(|line| line.0 <= *hash) {
                shared += if their_hash == hash { *bytes.min(their_bytes) } else { 0 };
            }
        }
        shared as f64 / total(ours).max(total(theirs)).max(1) as f64
    }
}
