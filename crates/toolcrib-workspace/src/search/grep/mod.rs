//! Searches files' contents, with ripgrep's matcher and searcher.
//!
//! `pattern` compiles the request. Each thread of the walk has a `scan::Scanner`, which reads and decodes a file and hands
//! its matches to a `sink`. One `collect::Collector` keeps the first results from all the threads. [`listed`] does the same
//! for files that are given by name, in place of a walk.

mod collect;
pub mod listed;
mod pattern;
mod scan;
mod sink;
mod timed;

use toolcrib_core::Result;
use toolcrib_core::files::{Found, Kind, Search, Skipped};

use super::Tree;
use super::index::Query;
use super::walk::Plan;
use crate::cancellation::Cancellation;
use crate::read;
use collect::Collector;
use pattern::Pattern;
use scan::Scanner;

pub fn run(tree: &Tree, request: &Search, cancellation: &Cancellation) -> Result<Found> {
    let request = &*pattern::with_all_accent_forms(request);
    let pattern = Pattern::compile(request)?;
    let mut plan = Plan::new(tree, &request.selection)?;
    plan.use_index &= !request.for_change;
    plan.query = Query::of(request);
    tree.jail.check_located_readable(&plan.start)?;

    let collector = Collector::new(request, &tree.config);
    let scanner = || Scanner::new(&tree.jail, &tree.config, request, pattern.clone(), &collector, cancellation);
    let skipped = if plan.start.kind() == Some(Kind::Directory) {
        plan.run(cancellation, scanner)?.1
    } else {
        scanner().scan_named(&read::open(&plan.start)?, &plan.start.absolute())?;
        Skipped::default()
    };
    Ok(collector.finish(skipped))
}

/// Whether the matcher that `request` compiles to finds anything in one of `texts`.
#[cfg(fuzzing)]
pub fn pattern_matches(request: &Search, texts: &[String]) -> Result<bool> {
    let matcher = Pattern::compile(request)?.matcher;
    Ok(texts.iter().any(|text| grep_matcher::Matcher::is_match(&matcher, text.as_bytes()) == Ok(true)))
}
