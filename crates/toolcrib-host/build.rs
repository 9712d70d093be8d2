//! Lays out the tokenizer's tables, so that the program uses them where they lie and has nothing to load. It also takes
//! the fingerprint by which the two ends of a remote backend know that they fit each other.

#[path = "src/tokenizer/layout.rs"]
mod layout;

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use regex_syntax::hir::{Class, HirKind};

/// The kinds of character that the encodings tell apart. They are the variants of `Kind` in `pieces.rs`.
const KINDS: [(&str, &str); 7] = [
    ("Upper", r"[\p{Lu}\p{Lt}]"),
    ("Lower", r"\p{Ll}"),
    ("Caseless", r"[\p{Lm}\p{Lo}]"),
    ("Mark", r"\p{M}"),
    ("Digit", r"\p{N}"),
    ("LineEnd", r"[\r\n]"),
    ("Space", r"[\s--[\r\n]]"),
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src/tokenizer/layout.rs");
    println!("cargo::rustc-env=PROTOCOL_FINGERPRINT={}", protocol_fingerprint()?);

    let out = std::env::var_os("OUT_DIR").ok_or("cargo sets OUT_DIR")?;
    let out = Path::new(&out);
    for name in ["o200k_base", "cl100k_base"] {
        let encoding = tiktoken::get_encoding(name).ok_or("tiktoken lacks an encoding")?;
        let tokens: Vec<Vec<u8>> = (0..encoding.vocab_size() as u32).map(|rank| encoding.decode(&[rank])).collect();
        std::fs::write(out.join(name), vocabulary(&tokens))?;
    }
    Ok(std::fs::write(out.join("kinds.rs"), kinds()?)?)
}

/// A hash of the sources that define what the two ends say to each other: the messages, the core crate's types that
/// they carry, and what a pod is sent. It is the same on every platform.
fn protocol_fingerprint() -> Result<String, Box<dyn Error>> {
    let core = std::env::var("DEP_TOOLCRIB_CORE_SOURCES")?;
    let archives = std::env::var("DEP_TOOLCRIB_WORKSPACE_SOURCES")?;
    let mut unvisited: Vec<PathBuf> = vec![core.into(), archives.into(), "src/remote".into(), "src/forks/pod".into()];
    for directory in &unvisited {
        println!("cargo::rerun-if-changed={}", directory.display());
    }

    let mut hasher = blake3::Hasher::new();
    while let Some(path) = unvisited.pop() {
        if path.is_dir() {
            let mut entries = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
            entries.sort();
            unvisited.extend(entries);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            hasher.update(&std::fs::read(path)?);
        }
    }
    Ok(hasher.finalize().to_hex()[..12].to_owned())
}

fn vocabulary(tokens: &[Vec<u8>]) -> Vec<u8> {
    let mut slots = vec![0; (tokens.len() * 5 / 4).next_power_of_two()];
    for (rank, token) in (0..).zip(tokens) {
        let (mut probes, tag) = layout::probes(token, slots.len());
        if let Some(free) = probes.find(|slot| slots[*slot] == 0) {
            slots[free] = tag | rank;
        }
    }
    let mut starts = vec![4 * (slots.len() + tokens.len() + 2) as u32];
    tokens.iter().for_each(|token| starts.push(starts[starts.len() - 1] + token.len() as u32));
    let words = [slots.len() as u32].into_iter().chain(slots).chain(starts);
    words.flat_map(u32::to_le_bytes).chain(tokens.concat()).collect()
}

/// An array of the ranges of characters, in order, each with its kind.
fn kinds() -> Result<String, Box<dyn Error>> {
    let mut ranges = Vec::new();
    for (kind, pattern) in KINDS {
        let HirKind::Class(Class::Unicode(class)) = regex_syntax::parse(pattern)?.into_kind() else {
            return Err(format!("{pattern} is not a class").into());
        };
        ranges.extend(class.iter().map(|range| (range.start(), range.end(), kind)));
    }
    ranges.sort_unstable();
    let mut source = String::new();
    for (first, last, kind) in ranges {
        writeln!(source, "('{}', '{}', Kind::{kind}),", first.escape_unicode(), last.escape_unicode())?;
    }
    Ok(format!("[{source}]"))
}
