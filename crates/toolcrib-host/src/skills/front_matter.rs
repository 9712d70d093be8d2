//! Reads `SKILL.md` as people write it, which is often not quite YAML.
//!
//! ```text
//! ---
//! name: review
//! description: Use when: a change is ready     <- the second colon makes this invalid YAML
//! ---
//! The body.
//! ```
//!
//! The front matter is first read as YAML. If that fails, each key is read by itself, and a value that still is not
//! YAML is taken as plain text. Whatever can be understood is loaded, with a warning. Only a skill with no front matter
//! or no description is refused.

use saphyr_parser::{Event, Parser, ScalarStyle};
use toolcrib_core::report::{ManifestFault, Note, SkillWarning};
use toolcrib_core::skills::Skill;
use toolcrib_core::text::{did_you_mean, shorten};

const KEYS: [&str; 6] = ["name", "description", "license", "compatibility", "metadata", "allowed-tools"];
const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1024;
const MAX_FRONT_MATTER_BYTES: usize = 64 << 10;
/// These bound the warnings about one skill.
const MAX_CHECKED_KEYS: usize = 20;
const MAX_SYNTAX_WARNINGS: usize = 10;

/// A top-level key of the front matter.
struct Entry {
    key: String,
    /// `None` if it is not a scalar.
    value: Option<String>,
}

impl Entry {
    /// `description: [beta]` is a valid YAML list, and was meant as text.
    fn is_plausible(&self) -> bool {
        self.value.is_some() || !["name", "description"].contains(&self.key.as_str())
    }
}

/// The skill and its body, or why it cannot be loaded.
pub fn parse(text: &str, directory_name: &str) -> Result<(Skill, String), ManifestFault> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (front, body) = split(&text)?;
    // Text pasted from a web page has no-break spaces, which YAML does not take for spaces.
    let front = &front.replace('\u{a0}', " ");

    let mut warnings = Vec::new();
    let entries = as_yaml(front).filter(|entries| entries.iter().all(Entry::is_plausible));
    let entries = entries.unwrap_or_else(|| key_by_key(front, &mut warnings));
    check_keys(&entries, &mut warnings);

    let description = value_of("description", &entries).ok_or(ManifestFault::NoDescription)?;
    if description.chars().count() > MAX_DESCRIPTION_CHARS {
        warnings.push(SkillWarning::DescriptionCut { max_chars: MAX_DESCRIPTION_CHARS });
    }
    let name = choose_name(value_of("name", &entries), directory_name, &mut warnings);

    let skill = Skill::default()
        .name(name)
        .description(shorten(&description, MAX_DESCRIPTION_CHARS).into_owned())
        .compatibility(value_of("compatibility", &entries).map(|needs| shorten(&needs, 500).into_owned()))
        .warnings(warnings.into_iter().map(Note::from).collect::<Vec<_>>());
    Ok((skill, body.trim_start_matches('\n').trim_end().to_owned()))
}

fn check_keys(entries: &[Entry], warnings: &mut Vec<SkillWarning>) {
    for (index, Entry { key, .. }) in entries.iter().enumerate().take(MAX_CHECKED_KEYS) {
        if !KEYS.contains(&key.as_str()) {
            warnings
                .push(SkillWarning::UnknownKey { key: shorten(key, 40).into_owned(), hint: did_you_mean(key, KEYS) });
        } else if entries[..index].iter().any(|earlier| earlier.key == *key) {
            warnings.push(SkillWarning::RepeatedKey { key: key.clone() });
        }
    }
}

/// The last value of `key`, on one line. An empty one counts as none.
fn value_of(key: &str, entries: &[Entry]) -> Option<String> {
    let entry = entries.iter().rfind(|entry| entry.key.eq_ignore_ascii_case(key))?;
    Some(entry.value.as_ref()?.split_whitespace().collect::<Vec<_>>().join(" ")).filter(|value| !value.is_empty())
}

/// The given name if it is valid, and otherwise the directory's.
fn choose_name(given: Option<String>, directory_name: &str, warnings: &mut Vec<SkillWarning>) -> String {
    let Some(name) = given else {
        warnings.push(SkillWarning::NoName);
        return directory_name.to_owned();
    };

    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit());
    if name.len() > MAX_NAME_CHARS || !name.split('-').all(is_word) {
        warnings.push(SkillWarning::InvalidName { name: shorten(&name, MAX_NAME_CHARS).into_owned() });
        return directory_name.to_owned();
    }

    if name != directory_name {
        warnings.push(SkillWarning::NameDiffers { directory: directory_name.to_owned() });
    }
    name
}

/// The front matter, and the body after it.
fn split(text: &str) -> Result<(&str, &str), ManifestFault> {
    let is_fence = |line: &str| line.trim_end().len() >= 3 && line.trim_end().bytes().all(|byte| byte == b'-');
    let start = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let Some((_, rest)) = start.split_once('\n').filter(|(first, _)| is_fence(first)) else {
        return Err(ManifestFault::NoFrontMatter);
    };

    let mut offset = 0;
    for line in rest.split_inclusive('\n') {
        if offset > MAX_FRONT_MATTER_BYTES {
            return Err(ManifestFault::FrontMatterTooLong);
        }
        if is_fence(line) || line.trim_end() == "..." {
            return Ok((&rest[..offset], &rest[offset + line.len()..]));
        }
        offset += line.len();
    }
    Err(ManifestFault::FrontMatterUnclosed)
}

/// The entries of a YAML mapping. Aliases are not expanded.
fn as_yaml(text: &str) -> Option<Vec<Entry>> {
    // The top mapping's keys and values in turn, with `None` for whatever is not a scalar.
    let mut nodes: Vec<Option<String>> = Vec::new();
    let mut depth = 0_usize;
    for event in Parser::new_from_str(text) {
        match (event.ok()?.0, depth) {
            (Event::Scalar(..) | Event::SequenceStart(..), 0) => return None,
            (Event::MappingStart(..) | Event::SequenceStart(..), _) => {
                nodes.extend((depth == 1).then_some(None));
                depth += 1;
            }
            (Event::MappingEnd | Event::SequenceEnd, _) => depth = depth.saturating_sub(1),
            (Event::Scalar(value, ScalarStyle::Plain, ..), 1) if matches!(&*value, "~" | "null") => {
                nodes.push(Some(String::new()));
            }
            (Event::Scalar(value, ..), 1) => nodes.push(Some(value.into_owned())),
            (Event::Alias(_), 1) => nodes.push(None),
            _ => {}
        }
    }
    nodes.chunks_exact(2).map(|pair| Some(Entry { key: pair[0].clone()?, value: pair[1].clone() })).collect()
}

/// Reads each `key:` line, with the lines that continue it, as YAML if it can and as plain text if not.
fn key_by_key(front: &str, warnings: &mut Vec<SkillWarning>) -> Vec<Entry> {
    let mut blocks: Vec<(&str, String)> = Vec::new();
    for line in front.lines().filter(|line| !line.starts_with('#')) {
        if let Some((key, rest)) = split_key(line) {
            blocks.push((key, rest.to_owned()));
        } else if let Some((_, value)) = blocks.last_mut() {
            value.extend(["\n", line]);
        }
    }

    let mut entries = Vec::new();
    for (key, raw) in blocks {
        if let Some(Ok([entry])) = as_yaml(&format!("{key}:{raw}\n")).map(<[Entry; 1]>::try_from)
            && entry.key == key
            && entry.is_plausible()
        {
            entries.push(entry);
            continue;
        }

        if warnings.len() < MAX_SYNTAX_WARNINGS {
            let key = shorten(key, 40).into_owned();
            warnings.push(SkillWarning::ReadAsText { key, has_bare_colon: raw.contains(": ") });
        }
        entries.push(Entry { key: key.to_owned(), value: Some(without_block_indicator(raw.trim()).to_owned()) });
    }
    entries
}

/// The key that `line` starts with, and what follows its colon. The scheme of a URL is no key.
fn split_key(line: &str) -> Option<(&str, &str)> {
    let (key, rest) = line.split_once(':')?;
    let key = key.trim_end();
    let is_key_character = |character: char| character.is_alphanumeric() || matches!(character, '-' | '_');
    let is_key = key.starts_with(char::is_alphabetic) && key.chars().all(is_key_character);
    (is_key && !rest.starts_with("//")).then_some((key, rest))
}

/// Drops a first line such as `|` or `>-`, with which YAML starts a block of text.
fn without_block_indicator(text: &str) -> &str {
    match text.split_once('\n') {
        Some((first, rest)) if first.trim().chars().all(|character| "|>+-".contains(character)) => rest,
        _ => text,
    }
}
