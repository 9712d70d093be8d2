//! Keeps the first results in path order, in bounded memory, whatever order the threads find them in.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use toolcrib_core::Config;
use toolcrib_core::files::{FileMatches, Found, FoundLine, Search, Skipped, Yield};
use toolcrib_core::text::Encoding;

use crate::search::walk::{path_order, skips};

pub const MAX_KEPT_LINE_BYTES: usize = 12 << 20;
const BUSIEST_FILES: usize = 5;

pub struct Collector<'a> {
    request: &'a Search,
    max_bytes: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The number tells apart names that are not UTF-8 and are shown alike.
    kept: BTreeMap<(String, usize), (Weight, FileMatches)>,
    /// Of all that is kept.
    weight: Weight,
    totals: Found,
}

/// What a file's matches count for against the two limits.
#[derive(Clone, Copy, Default)]
struct Weight {
    items: usize,
    bytes: usize,
}

/// Sorts as [`path_order`] does.
fn sort_key(path: &str) -> String {
    path.replace('/', "\0")
}

fn add_to_totals(totals: &mut Found, file: &FileMatches) {
    totals.total_files += 1;
    totals.total_matches += file.count;

    let is_busier =
        |other: &FileMatches| other.count.cmp(&file.count).then(path_order(&file.path, &other.path)).is_gt();
    let rank = totals.busiest.partition_point(is_busier);
    if rank < BUSIEST_FILES {
        totals.busiest.insert(rank, FileMatches::default().path(&file.path).count(file.count));
        totals.busiest.truncate(BUSIEST_FILES);
    }
}

impl<'a> Collector<'a> {
    pub fn new(request: &'a Search, config: &Config) -> Self {
        let for_contents = usize::try_from(config.max_file_bytes.bytes()).unwrap_or(usize::MAX);
        let max_bytes = if request.wanted == Yield::Contents { for_contents } else { MAX_KEPT_LINE_BYTES };
        Self { request, max_bytes, state: Mutex::default() }
    }

    fn is_full(&self, weight: Weight) -> bool {
        weight.items >= self.request.limit || weight.bytes >= self.max_bytes
    }

    /// Whether this file's lines could be among the first results, and so are worth keeping.
    pub fn has_room_for(&self, path: &str) -> bool {
        let state = self.state.lock();
        !self.is_full(state.weight) || state.kept.last_key_value().is_some_and(|((last, _), _)| sort_key(path) < *last)
    }

    pub fn add(&self, file: FileMatches) {
        if file.count == 0 {
            return;
        }
        let lines: usize = file.lines.iter().map(|line| line.text.len() + size_of::<FoundLine>()).sum();
        let weight = Weight {
            items: if self.request.wanted == Yield::Lines { file.count } else { 1 },
            bytes: lines + file.content.as_ref().map_or(0, |content| content.bytes.len()),
        };

        let State { kept, weight: held, totals } = &mut *self.state.lock();
        add_to_totals(totals, &file);
        *held = Weight { items: held.items + weight.items, bytes: held.bytes + weight.bytes };
        kept.insert((sort_key(&file.path), totals.total_files), (weight, file));

        // The last file goes if the results are full without it.
        while let Some(last) = kept.last_entry() {
            let without = Weight { items: held.items - last.get().0.items, bytes: held.bytes - last.get().0.bytes };
            if !self.is_full(without) {
                break;
            }
            *held = without;
            last.remove();
        }
    }

    /// Counts a file in which `encoding` may have hidden a match.
    pub fn add_doubtful(&self, path: &str, encoding: Encoding) {
        let reading = if encoding.is_guess() { "read as" } else { "not all valid" };
        let example = format!("{path} ({reading} {})", encoding.name());
        let doubtful = Skipped::default().guessed(1_usize).first_guessed(example);
        skips::merge(&mut self.state.lock().totals.skipped, doubtful);
    }

    /// `skipped` is what was never searched.
    pub fn finish(self, skipped: Skipped) -> Found {
        let State { kept, mut totals, .. } = self.state.into_inner();
        skips::merge(&mut totals.skipped, skipped);
        totals.files(kept.into_values().map(|(_, file)| file).collect::<Vec<_>>())
    }
}
