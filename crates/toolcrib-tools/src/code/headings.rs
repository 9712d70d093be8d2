//! The definitions that a read or a search shows beside its lines.

use toolcrib_core::files::Files;
use toolcrib_core::text::notebook::is_notebook;
use toolcrib_core::text::shorten;
use toolcrib_core::worker::Worker;
use toolcrib_core::{Heading, blocking};

use super::job::{Source, structures};
use super::language::Language;
use super::symbol::{Role, Structure};
use crate::files::matches::Headings;

/// These are a courtesy, which must not make a call slow.
const MAX_BYTES: u64 = 4 << 20;

/// The definitions of those of `paths` that can be parsed, as far as `MAX_BYTES` of them in all go.
pub(crate) async fn headings(files: &Files, worker: &Worker, paths: &[&str]) -> Headings {
    let (mut sources, mut room) = (Vec::<Source>::new(), MAX_BYTES);
    for path in paths.iter().filter(|path| is_notebook(path) || Language::detect(path, "").is_some()) {
        if sources.iter().all(|source| source.path != *path)
            && let Ok(file) = files.read_range(path, 0, room).await
            && let Some(left) = room.checked_sub(file.size)
        {
            room = left;
            sources.extend(blocking(move || Source::new(&file, None)).await);
        }
    }
    if sources.is_empty() {
        return Headings::new();
    }
    let parsed = sources.iter().zip(structures(worker, &sources).await.unwrap_or_default());
    parsed.filter_map(|(source, structure)| Some((source.path.clone(), of(&structure.ok()?)))).collect()
}

pub(super) fn of(structure: &Structure) -> Vec<Heading> {
    let listed = structure.symbols.iter().filter(|symbol| symbol.role != Role::Detail);
    let headings = listed.map(|symbol| {
        let name = if symbol.name.is_empty() { symbol.signature.clone() } else { symbol.name.join(".") };
        Heading {
            name: shorten(&name, 80).into_owned(),
            first_line: symbol.first_line as u64,
            last_line: symbol.last_line as u64,
            depth: symbol.depth,
        }
    });
    headings.collect()
}
