//! Published versions: one file each, written whole under another name and then linked into place.
//!
//! A file is JSON Lines: a header, then one line for each source file. Nothing is ever rewritten or removed, and a
//! link fails if its name is taken, so neither a race nor a crash can tear the history and no lock is needed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcrib_core::authoring::{AuthoredTool, Publish, Version};
use toolcrib_core::process::ScratchFile;
use toolcrib_core::report::AuthoringCause;
use toolcrib_core::{Bytes, Error, ErrorCode, Result};
use toolcrib_workspace::state::{StateDir, state_error};

const VERSION_FORMAT: u64 = 1;
const DATA_FORMAT: u64 = 1;
const VERSIONS: &str = "authored-versions";
/// Beside the tools' home directory and not in it, where their code could change it.
const DATA_MARKER: &str = "authored-home.json";
const DRAFT_PREFIX: &str = ".draft-";
/// A draft this old was left by a crash.
const DRAFT_LIFE: Duration = Duration::from_secs(3600);

// The stored shapes are spelled out here so that no change to a port's records can alter them.
#[derive(Serialize, Deserialize)]
struct Header {
    format: u64,
    time: u64,
    message: String,
    tools: Vec<StoredTool>,
    /// How many lines follow.
    files: usize,
}

#[derive(Serialize, Deserialize)]
struct StoredTool {
    name: String,
    file: String,
    function: String,
    description: String,
    schema: Value,
}

#[derive(Serialize, Deserialize)]
struct StoredFile {
    path: String,
    base64: Bytes,
}

#[derive(Serialize, Deserialize)]
struct Format {
    format: u64,
}

#[derive(Clone)]
pub(super) struct Store(pub StateDir);

impl Store {
    /// In ascending order.
    pub fn numbers(&self) -> Result<Vec<u64>> {
        let directory = self.0.path(VERSIONS)?;
        let entries = match directory.read_dir().and_then(Iterator::collect::<io::Result<Vec<_>>>) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            entries => entries.map_err(|error| state_error(&directory, &error))?,
        };
        let number = |name: &str| name.strip_suffix(".jsonl")?.parse().ok().filter(|&n| file_name(n) == name);
        let mut numbers: Vec<u64> = entries.iter().filter_map(|entry| number(entry.file_name().to_str()?)).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub fn version(&self, number: u64) -> Result<Version> {
        let (header, ..) = self.open(number)?;
        let tool = |StoredTool { name, file, function, description, schema }| {
            AuthoredTool::default().name(name).file(file).function(function).description(description).schema(schema)
        };
        let tools: Vec<AuthoredTool> = header.tools.into_iter().map(tool).collect();
        Ok(Version::default().number(number).time(header.time).message(header.message).tools(tools))
    }

    pub fn files(&self, number: u64) -> Result<Vec<ScratchFile>> {
        let (header, rest, path) = self.open(number)?;
        let stored = serde_json::Deserializer::from_reader(rest).into_iter::<StoredFile>();
        let stored: Vec<StoredFile> = stored.collect::<Result<_, _>>().map_err(|error| damaged(&path, error))?;
        if stored.len() != header.files {
            return Err(damaged(&path, format_args!("it holds {} of {} files", stored.len(), header.files)));
        }
        Ok(stored.into_iter().map(|file| ScratchFile::default().path(file.path).content(file.base64)).collect())
    }

    fn open(&self, number: u64) -> Result<(Header, BufReader<File>, PathBuf)> {
        let path = self.0.path(VERSIONS)?.join(file_name(number));
        let mut reader = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(self.no_such_version(number)),
            file => BufReader::new(file.map_err(|error| state_error(&path, &error))?),
        };
        let mut line = Vec::new();
        reader.read_until(b'\n', &mut line).map_err(|error| state_error(&path, &error))?;
        check_format(&path, &line, VERSION_FORMAT)?;
        let header = serde_json::from_slice(&line).map_err(|error| damaged(&path, error))?;
        Ok((header, reader, path))
    }

    fn no_such_version(&self, number: u64) -> Error {
        let newest = self.numbers().unwrap_or_default().pop();
        AuthoringCause::NoSuchVersion { number, newest }.into()
    }

    pub fn add(&self, request: Publish) -> Result<u64> {
        let mut number = self.next_number()?;
        let directory = self.0.make(VERSIONS)?;
        let failed = |error: io::Error| state_error(&directory, &error);
        remove_old_drafts(&directory);
        let mut draft = write_draft(&directory, &encode(request).map_err(failed)?).map_err(failed)?;
        loop {
            match draft.persist_noclobber(directory.join(file_name(number))) {
                Ok(_) => break,
                Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => draft = taken.file,
                Err(other) => return Err(failed(other.error)),
            }
            number = self.next_number()?.max(number + 1);
        }
        // The version is there for all to see by now, so this cannot be made a failure.
        let _ = File::open(&directory).and_then(|directory| directory.sync_all());
        Ok(number)
    }

    /// A damaged version may be published over. One from a later release may not: we cannot tell what would be lost.
    fn next_number(&self) -> Result<u64> {
        let Some(&newest) = self.numbers()?.last() else { return Ok(1) };
        match self.open(newest) {
            Err(error) if error.code() == ErrorCode::Unavailable => Err(error),
            _ => Ok(newest + 1),
        }
    }

    /// Checks the format of the tools' data, and records it if this is their first run.
    pub fn prepare_data(&self) -> Result<()> {
        let path = self.0.path(DATA_MARKER)?;
        let failed = |error: io::Error| state_error(&path, &error);
        if !path.exists() {
            let mut marker = Vec::new();
            write_line(&mut marker, &Format { format: DATA_FORMAT }).map_err(failed)?;
            match write_draft(&self.0.make("")?, &marker).map_err(failed)?.persist_noclobber(&path) {
                Err(other) if other.error.kind() != io::ErrorKind::AlreadyExists => return Err(failed(other.error)),
                _ => {}
            }
        }
        check_format(&path, &std::fs::read(&path).map_err(failed)?, DATA_FORMAT)
    }
}

fn file_name(number: u64) -> String {
    format!("{number:06}.jsonl")
}

fn encode(request: Publish) -> io::Result<Vec<u8>> {
    let stored = |AuthoredTool { name, file, function, description, schema, .. }| StoredTool {
        name,
        file,
        function,
        description,
        schema,
    };
    let header = Header {
        format: VERSION_FORMAT,
        time: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
        message: request.message,
        tools: request.tools.into_iter().map(stored).collect(),
        files: request.files.len(),
    };
    let mut bytes = Vec::new();
    write_line(&mut bytes, &header)?;
    for file in request.files {
        write_line(&mut bytes, &StoredFile { path: file.path, base64: file.content })?;
    }
    Ok(bytes)
}

fn write_line(bytes: &mut Vec<u8>, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *bytes, value)?;
    bytes.write_all(b"\n")
}

fn write_draft(directory: &Path, bytes: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let mut draft = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempfile_in(directory)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    Ok(draft)
}

fn remove_old_drafts(directory: &Path) {
    for entry in directory.read_dir().into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().to_string_lossy().starts_with(DRAFT_PREFIX) && age().is_some_and(|age| age > DRAFT_LIFE) {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}

fn check_format(path: &Path, json: &[u8], supported: u64) -> Result<()> {
    let Format { format } = serde_json::from_slice(json).map_err(|error| damaged(path, error))?;
    if format > supported {
        return Err(AuthoringCause::NewerFormat { path: path.display().to_string(), format, supported }.into());
    }
    Ok(())
}

fn damaged(path: &Path, reason: impl std::fmt::Display) -> Error {
    AuthoringCause::Damaged { path: path.display().to_string(), reason: reason.to_string() }.into()
}
