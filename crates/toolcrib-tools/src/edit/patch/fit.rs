//! Finds each hunk's place by its context, and turns it into splices.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use toolcrib_core::text::{Encoding, shorten};
use toolcrib_core::{Call, ErrorCode, Result};

use super::{Hunk, Side, anchors};
use crate::edit::document::{Document, Splice};
use crate::edit::indentation::Reindent;
use crate::edit::matching::Trimmed;
use crate::edit::near_miss;

/// How lines are compared, the strictest first.
const TRIMS: [fn(&str) -> &str; 3] = [without_return, str::trim_end, str::trim];

/// Past this many lines in all the places where a hunk fits, only the chosen one has its indentation compared.
const MAX_COMPARED_INDENTS: usize = 1_000_000;
const INDENTED_UNLIKE: &str = "is indented unlike the file; copy its indentation exactly";

type Liberties = BTreeSet<&'static str>;

/// Why a hunk has no place.
struct Misfit {
    problem: String,
    /// Its lines were not found, so another reading of them may be.
    is_absent: bool,
}

impl<T: Into<String>> From<T> for Misfit {
    fn from(problem: T) -> Self {
        Self { problem: problem.into(), is_absent: false }
    }
}

/// A line as it is typed on a keyboard without typographic dashes, quotes and spaces.
fn typed(line: &str) -> String {
    let plain = |character| match character {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        '\u{a0}' | '\u{2002}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => ' ',
        _ => character,
    };
    line.trim_end().chars().map(plain).collect()
}

fn without_return(line: &str) -> &str {
    line.trim_end_matches('\r')
}

/// The file's bytes with the hunks applied, and the liberties that it took to fit them.
pub(in crate::edit) fn apply(
    bytes: &[u8],
    mut encoding: Encoding,
    hunks: &[Hunk],
    call: &Call,
) -> Result<(Vec<u8>, Liberties)> {
    let all_lines = || hunks.iter().flat_map(|hunk| &hunk.lines);
    // Git knows nothing of BOMs or of CR as a line end: to it they are part of a line.
    if encoding.is_utf8() && all_lines().any(|(side, line)| *side != Side::New && line.starts_with('\u{feff}')) {
        encoding = Encoding::UTF8;
    }
    let as_git_sees_it = all_lines().any(|(_, line)| line.contains('\r')) && !bytes.contains(&b'\n');
    let document =
        if as_git_sees_it { Document::with_own_line_ends(bytes, encoding) } else { Document::new(bytes, encoding) };
    let mut target = Target::new(&document);
    let mut splices = Vec::new();
    for (index, hunk) in hunks.iter().enumerate() {
        call.check()?;
        let failed = |misfit: Misfit| ErrorCode::PatchFailed.with(format!("hunk {} {}", index + 1, misfit.problem));
        splices.extend(target.fit(hunk).map_err(failed)?);
    }
    splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
    if splices.windows(2).any(|pair| pair[0].range.end > pair[1].range.start) {
        return Err(ErrorCode::PatchFailed.with("two hunks change the same lines; merge them into one"));
    }
    Ok((document.apply(splices)?, target.liberties))
}

/// Which of the regions a hunk of `length` old lines lies in, if it starts at `first`.
fn region_of(regions: &[Range<usize>], first: usize, length: usize) -> Option<usize> {
    let at = regions.partition_point(|region| region.start < first + length).checked_sub(1)?;
    (first < regions[at].end).then_some(at)
}

fn listed(indexes: impl Iterator<Item = usize>) -> String {
    indexes.take(20).map(|index| (index + 1).to_string()).collect::<Vec<_>>().join(", ")
}

struct Target<'a> {
    document: &'a Document<'a>,
    lines: Vec<&'a str>,
    /// Where each line starts, and then where the text ends.
    starts: Vec<usize>,
    views: [OnceCell<Trimmed>; 3],
    /// The line after the last hunk's changes, and how far that hunk was from where its header said.
    after_previous: usize,
    drift: isize,
    liberties: Liberties,
}

impl<'a> Target<'a> {
    fn new(document: &'a Document) -> Self {
        let text = document.text();
        let lines: Vec<&str> = text.split_terminator('\n').collect();
        let ends = lines.iter().scan(0, |at, line| {
            *at += line.len() + 1;
            Some(text.len().min(*at))
        });
        Self {
            document,
            starts: std::iter::once(0).chain(ends).collect(),
            lines,
            views: Default::default(),
            after_previous: 0,
            drift: 0,
            liberties: Liberties::new(),
        }
    }

    /// The splices of the hunk as it is written or, if its lines are not there, as it was likely meant.
    fn fit(&mut self, hunk: &Hunk) -> Result<Vec<Splice>, Misfit> {
        let first_misfit = match self.fit_as_written(hunk) {
            Err(misfit) if misfit.is_absent => misfit,
            outcome => return outcome,
        };
        let retyped = self.with_own_punctuation(hunk);
        let shortened = [Some(hunk), retyped.as_ref()].map(|hunk| hunk?.without_last_blanks());
        for (other, is_retyped) in [(&shortened[0], false), (&retyped, true), (&shortened[1], true)] {
            match other.as_ref().map(|other| self.fit_as_written(other)) {
                None | Some(Err(Misfit { is_absent: true, .. })) => {}
                Some(outcome) => {
                    let liberty =
                        "a hunk matched only with plain dashes, quotes or spaces for the file's typographic ones";
                    self.liberties.extend(is_retyped.then_some(liberty));
                    return outcome;
                }
            }
        }
        Err(first_misfit)
    }

    fn fit_as_written(&mut self, hunk: &Hunk) -> Result<Vec<Splice>, Misfit> {
        let (first, reindent) = self.place(hunk)?;
        let (splices, loose) = self.splices(hunk, first, reindent)?;
        self.liberties
            .extend(loose.then_some("a hunk matched only after ignoring white space; the file's own was kept"));
        Ok(splices)
    }

    /// The hunk with the file's spelling of the old lines that differ from it only in typography.
    fn with_own_punctuation(&self, hunk: &Hunk) -> Option<Hunk> {
        let typographic = self.lines.iter().filter(|line| !line.is_ascii());
        let spellings: HashMap<String, &str> = typographic.map(|line| (typed(line), *line)).collect();
        let mut retyped = hunk.clone();
        for (_, line) in retyped.lines.iter_mut().filter(|(side, _)| *side != Side::New) {
            if let Some(own) = spellings.get(&typed(line)) {
                *line = (*own).to_owned();
            }
        }
        (retyped.lines != hunk.lines).then_some(retyped)
    }

    /// The index of the hunk's first line, and how to indent its new lines if the file's indentation differs.
    fn place<'h>(&mut self, hunk: &'h Hunk) -> Result<(usize, Option<Reindent<'h>>), Misfit>
    where
        'a: 'h,
    {
        let old: Vec<&str> =
            hunk.lines.iter().filter(|(side, _)| *side != Side::New).map(|(_, line)| line.as_str()).collect();
        if old.is_empty() {
            return self.place_insertion(hunk).map(|first| (first, None));
        }
        let stated = hunk.old_start.map(|start| start.saturating_sub(1));
        let window = |first: usize| self.lines.get(first..first.checked_add(old.len())?);
        let allowed = |first: &usize| {
            window(*first).is_some()
                && (!(hunk.at_end || hunk.old_unterminated) || first + old.len() == self.lines.len())
        };
        let reindent = |first: usize| Reindent::between(&old, window(first)?, self.document.text());
        let exact = |first: &usize| {
            window(*first)
                .is_some_and(|lines| lines.iter().zip(&old).all(|(a, b)| without_return(a) == without_return(b)))
        };
        let names = |lines: &[&str]| {
            hunk.anchors.iter().all(|anchor| lines.iter().rev().any(|line| line.contains(anchor.as_str())))
        };

        // Where the number and the lines agree, the header's text only has to come first. It may have been renamed since.
        let as_stated = stated.filter(|first| allowed(first) && exact(first));
        let is_stale = as_stated.is_some() && !names(&self.lines[..as_stated.unwrap_or(0) + old.len()]);
        let mut found = as_stated.filter(|_| !is_stale || !names(&self.lines)).map(|first| (first, 0));
        if found.is_some() && is_stale {
            self.liberties.insert("a hunk fitted at its line number, but the text after its `@@` is not in the file");
        }
        let regions = if found.is_none() { self.regions(hunk)? } else { Vec::new() };
        for (level, trim) in TRIMS.into_iter().enumerate() {
            if found.is_none() {
                let mut places =
                    self.views[level].get_or_init(|| Trimmed::new(self.document.text(), trim)).find_lines(&old, trim);
                places.retain(|first| allowed(first) && region_of(&regions, *first, old.len()).is_some());
                if level == 2 && places.len().saturating_mul(old.len()) <= MAX_COMPARED_INDENTS {
                    places.retain(|first| reindent(*first).is_some());
                }
                let chosen = (!places.is_empty()).then(|| self.choose(hunk, places, &regions, old.len()));
                found = chosen.transpose()?.map(|first| (first, level));
            }
        }
        let Some((first, level)) = found else {
            let old: Vec<&str> = old.iter().map(|line| without_return(line)).collect();
            let after = match hunk.anchors.is_empty() {
                true => String::new(),
                false => format!(
                    " in the part after line {}, which its `@@` names",
                    listed(regions.iter().map(|it| it.start))
                ),
            };
            let problem = format!("fits nowhere{after}. {}", near_miss::explain(self.document.text(), &old));
            return Err(Misfit { problem, is_absent: true });
        };
        let reindent = if level == 2 { Some(reindent(first).ok_or(INDENTED_UNLIKE)?) } else { None };
        let trailing_context = hunk.lines.iter().rev().take_while(|(side, _)| *side == Side::Both).count();
        self.after_previous = first + old.len() - trailing_context;
        self.drift = stated.and_then(|stated| first.checked_signed_diff(stated)).unwrap_or(0);
        Ok((first, reindent))
    }

    fn place_insertion(&self, hunk: &Hunk) -> Result<usize, Misfit> {
        match hunk.old_start {
            Some(after) if after <= self.lines.len() => return Ok(after),
            Some(_) => return Err(format!("has no context, and the file has only {} lines", self.lines.len()).into()),
            None => {}
        }
        match &self.regions(hunk)?[..] {
            _ if hunk.anchors.is_empty() || hunk.at_end => Ok(self.lines.len()),
            [only] => Ok(only.start + 1),
            _ => Err("has no context, and its `@@` text is on several lines of the file; add lines of context".into()),
        }
    }

    fn regions(&self, hunk: &Hunk) -> Result<Vec<Range<usize>>, String> {
        anchors::regions(&self.lines, &hunk.anchors).map_err(|missing| {
            let within = if hunk.anchors.len() > 1 { " under the ones before it" } else { "" };
            format!(
                "has `@@ {}`, but the file has no such line{within}. Copy a line that comes before the hunk, or leave \
                 the `@@` bare. {}",
                shorten(missing, 80),
                near_miss::explain(self.document.text(), &[missing])
            )
        })
    }

    /// One of the places where the hunk fits, if its header or its order among the hunks tells them apart.
    fn choose(
        &self,
        hunk: &Hunk,
        mut places: Vec<usize>,
        regions: &[Range<usize>],
        length: usize,
    ) -> Result<usize, String> {
        let leading_context = hunk.lines.iter().take_while(|(side, _)| *side == Side::Both).count();
        let in_order = |first: &usize| first + leading_context >= self.after_previous;
        if places.iter().any(in_order) {
            places.retain(in_order);
        }
        // The first place after the header's text, unless that text leads to several.
        let region = |first: &usize| region_of(regions, *first, length);
        let in_one_region = !hunk.anchors.is_empty() && places.first().map(region) == places.last().map(region);
        let changes_it = |first: &usize| region(first).is_some_and(|at| first + leading_context >= regions[at].start);
        let by_anchor = places.iter().copied().find(changes_it).filter(|_| in_one_region);
        let by_number = hunk.old_start.and_then(|start| {
            let expected = start.saturating_sub(1).saturating_add_signed(self.drift);
            let mut distances: Vec<(usize, usize)> =
                places.iter().map(|first| (first.abs_diff(expected), *first)).collect();
            distances.sort_unstable();
            // Line numbers are often a little off, so only a place that is much the nearest counts.
            distances.get(1).filter(|(second, _)| distances[0].0.saturating_mul(4) < *second).map(|_| distances[0].1)
        });
        match (&places[..], by_number, by_anchor) {
            ([only], ..) => Ok(*only),
            (_, Some(first), _) | (_, None, Some(first)) => Ok(first),
            _ => Err(format!(
                "fits in {} places, at lines {}; add more context, or the right line number",
                places.len(),
                listed(places.iter().copied())
            )),
        }
    }

    /// One splice for each run of changed lines, and whether the hunk's old lines differ from the file's in white space.
    fn splices(&self, hunk: &Hunk, first: usize, reindent: Option<Reindent>) -> Result<(Vec<Splice>, bool), String> {
        let old =
            || hunk.lines.iter().filter(|(side, _)| *side != Side::New).map(|(_, line)| line.as_str()).zip(first..);
        let stored = |index: usize| self.document.stored(self.starts[index]..self.starts[index + 1]);
        // A hunk that has the file's own line ends, as git's do, also means those of its new lines.
        let verbatim = old().all(|(line, index)| stored(index).strip_suffix('\n').unwrap_or(stored(index)) == line)
            && (old().any(|(_, index)| stored(index).ends_with('\n'))
                || self.document.usual_ending() == "\n"
                || hunk.old_unterminated
                || hunk.lines.iter().any(|(_, line)| line.ends_with('\r')));
        let loose = old().any(|(line, index)| without_return(line) != without_return(self.lines[index]));

        let (mut splices, mut at) = (Vec::new(), first);
        for run in hunk.lines.chunk_by(|a, b| (a.0 == Side::Both) == (b.0 == Side::Both)) {
            let end = at + run.iter().filter(|(side, _)| *side != Side::New).count();
            if run[0].0 != Side::Both {
                let mut text = String::new();
                for line in run.iter().filter(|(side, _)| *side == Side::New).map(|(_, line)| line) {
                    let line = if verbatim { line } else { without_return(line) };
                    let indented = reindent.as_ref().map_or(Some(line.to_owned()), |reindent| reindent.line(line));
                    text.extend([&indented.ok_or(INDENTED_UNLIKE)?, "\n"]);
                }
                let mut splice = Splice { range: self.starts[at]..self.starts[end], text, verbatim };
                if end == self.lines.len() {
                    self.settle_final_newline(hunk, &mut splice);
                }
                splices.push(splice);
            }
            at = end;
        }
        Ok((splices, loose))
    }

    /// The file keeps its final newline, or its lack of one, unless the hunk says otherwise.
    fn settle_final_newline(&self, hunk: &Hunk, splice: &mut Splice) {
        let text = self.document.text();
        let lacked = !text.is_empty() && !text.ends_with('\n');
        if lacked && splice.range.is_empty() {
            splice.text.insert(0, '\n');
        }
        if (hunk.new_unterminated || (lacked && !hunk.old_unterminated)) && splice.text.pop().is_none() {
            splice.range.start = splice.range.start.saturating_sub(1);
        }
    }
}
