//! Content search on ripgrep's matcher and searcher.

mod collect;
mod pattern;
mod scan;
mod sink;

use toolcrib_core::Result;
use toolcrib_core::files::{Found, Kind, Search, Skipped};

use super::Tree;
use super::index::Query;
use super::walk::Plan;
use crate::read;
use crate::watch::Watch;
use collect::Collector;
use pattern::Pattern;
use scan::Scanner;

pub fn run(tree: &Tree, request: &Search, watch: &Watch) -> Result<Found> {
    let pattern = Pattern::compile(request)?;
    let mut plan = Plan::new(tree, &request.selection)?;
    plan.use_index &= !request.for_change;
    plan.query = Query::of(request);
    let is_directory = plan.start.kind() == Some(Kind::Directory);
    plan.start.names().try_for_each(|name| tree.jail.check_readable(&name, is_directory))?;
    let collector = Collector::new(request, &tree.config);
    let scanner = || Scanner::new(tree, request, pattern.clone(), &collector, watch);
    let skipped = if is_directory {
        plan.run(watch, scanner)?.1
    } else {
        scanner().scan_named(&read::open(&plan.start)?, &plan.start.absolute())?;
        Skipped::default()
    };
    Ok(collector.finish().skipped(skipped))
}

/// Whether the matcher that `request` compiles to finds anything in one of `texts`.
#[cfg(fuzzing)]
pub fn pattern_matches(request: &Search, texts: &[String]) -> Result<bool> {
    let matcher = Pattern::compile(request)?.matcher;
    Ok(texts.iter().any(|text| grep_matcher::Matcher::is_match(&matcher, text.as_bytes()) == Ok(true)))
}
