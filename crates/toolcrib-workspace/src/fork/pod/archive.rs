//! The format in which a fork's files travel to a pod and back. Unlike tar, it can say that a file is gone or has grown.
//!
//! An archive is a Zstandard stream of [`Item`]s, each on one line of JSON. A file's item is followed by its blocks. A
//! block has an offset (8 bytes), a length (4) and that many bytes. The last is empty, and its offset is the file's size.
//!
//! Code in the pod may have written an archive, so [`Reader`] accepts only paths beneath the two parts.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolcrib_sys::fs::{self as sys, Stat};

use crate::fork::tree::Node;
use crate::store::AnyPath;

/// Each path starts with one of these: the project's files, or its undo history and published tools.
pub const FILES: &str = "files";
pub const STATE: &str = "state";

/// The entries of a root's state that travel, by the start of their names.
const KEPT_STATE: [&str; 2] = ["journal", "authored-"];

const BLOCK_BYTES: usize = 128 << 10;
const MAX_LINE_BYTES: u64 = 1 << 20;
/// The quickest level, since a cluster's network is fast.
const COMPRESSION_LEVEL: i32 = 1;
/// Bounds the memory that reading takes, at 8 MiB.
const MAX_WINDOW_LOG: u32 = 23;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Item {
    Put(Put),
    Remove(AnyPath),
    /// The pod is not given this file, or not all of it.
    Withheld(AnyPath),
    End {
        generation: String,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Put {
    pub path: AnyPath,
    pub node: Node,
    /// Nanoseconds since the Unix epoch.
    pub modified: u64,
    /// The stamp of the original, by which git's index knows it.
    pub stamp: u64,
    /// The receiver has the file's bytes up to here already.
    pub kept_bytes: u64,
}

impl Put {
    pub fn new(path: &Path, node: Node) -> Self {
        Self { path: path.into(), node, modified: 0, stamp: 0, kept_bytes: 0 }
    }

    /// Build tools go by files' times, so a copy keeps its original's.
    pub fn file(path: &Path, stat: &Stat) -> Self {
        let time = stat.modified();
        let seconds = u64::try_from(time.seconds).unwrap_or(0);
        let modified = seconds.saturating_mul(1_000_000_000).saturating_add(time.nanoseconds.into());
        Self { modified, ..Self::new(path, Node::file(stat)) }
    }
}

pub struct Writer<W: Write> {
    output: BufWriter<zstd::Encoder<'static, W>>,
    block: Vec<u8>,
}

impl<W: Write> Writer<W> {
    pub fn new(output: W) -> io::Result<Self> {
        let mut encoder = zstd::Encoder::new(output, COMPRESSION_LEVEL)?;
        encoder.include_checksum(true)?;
        Ok(Self { output: BufWriter::with_capacity(BLOCK_BYTES, encoder), block: vec![0; BLOCK_BYTES] })
    }

    pub fn item(&mut self, item: &Item) -> io::Result<()> {
        serde_json::to_writer(&mut self.output, item)?;
        self.output.write_all(b"\n")
    }

    /// Writes the blocks of a file's item from memory.
    pub fn content(&mut self, bytes: &[u8]) -> io::Result<()> {
        for (index, block) in bytes.chunks(BLOCK_BYTES).enumerate() {
            write_block(&mut self.output, (index * BLOCK_BYTES) as u64, block)?;
        }
        write_block(&mut self.output, bytes.len() as u64, &[])
    }

    /// Writes them from a part of a file, less its holes. `progress` is told of each block's length.
    pub fn content_of(&mut self, file: &File, part: Range<u64>, mut progress: impl FnMut(u64)) -> io::Result<()> {
        let mut position = part.start;
        while let Some(data) = sys::next_data(file, position..part.end) {
            position = data.start;
            while position < data.end {
                let wanted = (data.end - position).min(BLOCK_BYTES as u64) as usize;
                let length = file.read_at(&mut self.block[..wanted], position)?;
                if length == 0 {
                    // It was cut short meanwhile.
                    return write_block(&mut self.output, position, &[]);
                }
                write_block(&mut self.output, position, &self.block[..length])?;
                position += length as u64;
                progress(length as u64);
            }
        }
        write_block(&mut self.output, part.end, &[])
    }

    pub fn finish(mut self, generation: &str) -> io::Result<()> {
        self.item(&Item::End { generation: generation.to_owned() })?;
        self.output.into_inner().map_err(io::IntoInnerError::into_error)?.finish().map(drop)
    }
}

fn write_block(output: &mut impl Write, offset: u64, bytes: &[u8]) -> io::Result<()> {
    output.write_all(&offset.to_le_bytes())?;
    output.write_all(&(bytes.len() as u32).to_le_bytes())?;
    output.write_all(bytes)
}

pub struct Reader<'a> {
    input: Box<dyn BufRead + 'a>,
    buffer: Vec<u8>,
}

impl<'a> Reader<'a> {
    pub fn new(input: impl Read + 'a) -> io::Result<Self> {
        let mut decoder = zstd::Decoder::new(input)?.single_frame();
        decoder.window_log_max(MAX_WINDOW_LOG)?;
        Ok(Self { input: Box::new(BufReader::with_capacity(BLOCK_BYTES, decoder)), buffer: Vec::new() })
    }

    /// After a file's item, call [`Reader::content`].
    pub fn item(&mut self) -> io::Result<Item> {
        self.buffer.clear();
        (&mut self.input).take(MAX_LINE_BYTES).read_until(b'\n', &mut self.buffer)?;
        let item = serde_json::from_slice(&self.buffer)?;
        match &item {
            Item::Put(Put { path, .. }) | Item::Remove(path) | Item::Withheld(path) => check_path(&path.0)?,
            // The checksum is checked when the stream's end is read.
            Item::End { .. } if !self.input.fill_buf()?.is_empty() => return Err(invalid("it goes on after its end")),
            Item::End { .. } => {}
        }
        Ok(item)
    }

    /// Gives each block to `write` with its offset, and returns the file's size.
    pub fn content(&mut self, mut write: impl FnMut(&[u8], u64) -> io::Result<()>) -> io::Result<u64> {
        loop {
            let mut offset = [0; 8];
            let mut length = [0; 4];
            self.input.read_exact(&mut offset)?;
            self.input.read_exact(&mut length)?;
            let offset = u64::from_le_bytes(offset);
            match u32::from_le_bytes(length) as usize {
                0 => return Ok(offset),
                length if length > BLOCK_BYTES => return Err(invalid("a block is too long")),
                length => self.buffer.resize(length, 0),
            }
            self.input.read_exact(&mut self.buffer)?;
            write(&self.buffer, offset)?;
        }
    }
}

/// Whether an archive's path is in the undo history or the published tools.
pub fn is_kept_state(path: &Path) -> bool {
    path.strip_prefix(STATE).is_ok_and(|rest| KEPT_STATE.iter().any(|kept| rest.to_string_lossy().starts_with(kept)))
}

/// Reads a whole archive without acting on it, and returns about how much room its files take.
pub fn check(input: impl Read) -> io::Result<u64> {
    const ROOM_FOR_AN_ENTRY: u64 = 4096;
    let mut archive = Reader::new(input)?;
    let mut room = 0;
    loop {
        match archive.item()? {
            Item::End { .. } => return Ok(room),
            Item::Put(Put { node: Node::File { .. }, .. }) => {
                archive.content(|block, _| {
                    room += block.len() as u64;
                    Ok(())
                })?;
            }
            _ => {}
        }
        room += ROOM_FOR_AN_ENTRY;
    }
}

fn check_path(path: &Path) -> io::Result<()> {
    let names: PathBuf = path.components().filter(|name| matches!(name, Component::Normal(_))).collect();
    let is_in_a_part = (path.starts_with(FILES) && path != Path::new(FILES)) || is_kept_state(path);
    if is_in_a_part && names.as_os_str() == path.as_os_str() {
        return Ok(());
    }
    Err(invalid("a path leads out of the project"))
}

fn invalid(problem: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("the archive is damaged: {problem}"))
}

/// The paths that a reader accepts from an archive that is not compressed.
#[cfg(fuzzing)]
pub fn paths_in_archive(bytes: &[u8]) -> Vec<PathBuf> {
    let mut reader = Reader { input: Box::new(bytes), buffer: Vec::new() };
    let mut paths = Vec::new();
    loop {
        match reader.item() {
            Ok(Item::Put(Put { node: Node::File { .. }, .. })) if reader.content(|_, _| Ok(())).is_err() => {}
            Ok(Item::Put(Put { path, .. }) | Item::Remove(path) | Item::Withheld(path)) => paths.push(path.0),
            Ok(Item::End { .. }) | Err(_) => return paths,
        }
    }
}
