use std::fmt::Write;
use std::sync::Arc;

use regex::{Captures, Regex};
use serde_json::json;
use toolcrib_core::files::{Changes, FileBytes, Found, Search, Selection, Yield};
use toolcrib_core::text::{accents, diff};
use toolcrib_core::text::{counted, holds_dependencies};
use toolcrib_core::{Config, ErrorCode, Output, Result, Tool, arguments, blocking};

use super::document::{Document, Splice, detect};
use super::matching::check_growth;
use super::slips::{self, Asking};
use super::{SHORT_DIFF_BYTES, pattern};
use crate::files::listing::skipped_notes;
use crate::files::misses;
use crate::syntax;

/// Past this many files, parsing each for a syntax warning would cost more than the change.
const MAX_SYNTAX_CHECKS: usize = 20;

arguments! {
    /// Replace text in every matching file, as one change.
    pub struct ReplaceInFiles for "replace_in_files" {
        required {
            /// Such as `src/**/*.py`; `!` excludes.
            #[schemars(length(min = 1))]
            glob: Vec<String>,
            /// Plain text, unless `regex`.
            pattern: String,
            /// With `regex`, `$1` is a group.
            replacement: String,
        }
        optional {
            /// Default false.
            regex: bool,
            ignore_case: bool,
            dry_run: bool,
            /// Writes text that looks like a mistake.
            #[schemars(skip)]
            insist: bool,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .unlisted_flag(slips::INSIST)
        .guidance("rename something across many files.")
        .example(json!({"glob": ["*.py"], "pattern": "old_name", "replacement": "new_name", "dry_run": true}))
        .into()
}

async fn run(args: ReplaceInFiles, (changes, config): (Changes, Arc<Config>)) -> Result<Output> {
    if args.pattern.is_empty() || args.glob.iter().all(String::is_empty) {
        return Err(ErrorCode::BadArguments.with("`pattern` and `glob` must not be empty; the glob `**` is every file"));
    }
    let source = if args.regex { args.pattern.clone() } else { regex::escape(&args.pattern) };
    let widened = accents::in_any_form(&source);
    let regex = pattern::compile(&widened, args.ignore_case)?;
    let has_accents = widened != source;
    let template = if args.regex {
        parse_template(&args.replacement, &regex)?
    } else {
        vec![Piece::Text(args.replacement.clone())]
    };
    // An escaped backslash is respelled, so that the `\r` in `C:\\root` is not taken for a carriage return.
    let source = source.replace(r"\\", r"\x5C");
    let search = Search::default().selection(Selection::default().globs(args.glob.clone())).pattern(&source);
    let search = search.ignore_case(args.ignore_case).multiline(true).wanted(Yield::Contents).limit(usize::MAX);
    let found = changes.files().search(search.clone()).await?;
    let as_given = search.pattern(&args.pattern).literal(!args.regex);
    let hint =
        if found.total_files == 0 { misses::explain(changes.files(), &as_given, &found.skipped).await } else { None };
    if found.files.len() < found.total_files {
        let (count, limit) = (found.total_files, config.max_file_bytes);
        return Err(ErrorCode::TooLarge
            .with(format!("the {count} matching files hold over {limit} (max_file_bytes); narrow `glob`")));
    }
    let seeks_returns = toolcrib_core::text::seeks_returns(&source, false);
    let replacer = Replacer { regex, template, has_accents, seeks_returns, max_bytes: config.max_file_bytes.bytes() };
    let asking = Asking { dry_run: args.dry_run, insist: args.insist };
    blocking(move || replacer.replace_in(found, hint, asking, &changes)).await
}

enum Piece {
    Text(String),
    Group(usize),
}

/// Reads `$1`, `${1}`, `\1`, `$name` and `${name}`. `$1x` is group 1 and then `x`, and a `$` that names no group is text.
fn parse_template(template: &str, regex: &Regex) -> Result<Vec<Piece>> {
    let token = pattern::compile(r"[$\\](\d+)|\$\{(\w+)\}|\$([A-Za-z_]\w*)|\$\$|\\[nt\\$]", false)?;
    let (mut pieces, mut copied) = (Vec::new(), 0);
    for found in token.captures_iter(template) {
        let (whole, name) = (found.get_match(), found.iter().skip(1).flatten().next().map(|name| name.as_str()));
        let piece = match name.map(|name| (name, name.parse::<usize>())) {
            Some((_, Ok(number))) if number < regex.captures_len() => Piece::Group(number),
            Some((_, Ok(number))) => {
                let problem =
                    format!("`replacement` uses group {number}, which the pattern lacks. Write `$$` for a dollar sign");
                return Err(ErrorCode::BadArguments.with(problem));
            }
            Some((name, Err(_))) => match regex.capture_names().position(|known| known == Some(name)) {
                Some(number) => Piece::Group(number),
                None => continue,
            },
            None => Piece::Text(whole.as_str()[1..].replace('n', "\n").replace('t', "\t")),
        };
        pieces.extend([Piece::Text(template[copied..whole.start()].to_owned()), piece]);
        copied = whole.end();
    }
    pieces.push(Piece::Text(template[copied..].to_owned()));
    Ok(pieces)
}

struct Replacer {
    regex: Regex,
    template: Vec<Piece>,
    /// The pattern has letters that may be stored in several parts.
    has_accents: bool,
    seeks_returns: bool,
    max_bytes: u64,
}

impl Replacer {
    fn replace_in(&self, found: Found, hint: Option<String>, asking: Asking, changes: &Changes) -> Result<Output> {
        let dry_run = asking.dry_run;
        let (mut listing, mut notes, mut replacements, mut changed, mut growth) =
            (String::new(), Vec::from_iter(hint), 0, 0, 0);
        let mut slip = None;
        for file in found.files.into_iter().filter_map(|file| file.content) {
            if file.path.contains(char::REPLACEMENT_CHARACTER) {
                notes.push(format!("{} was left out: its name is not UTF-8", file.path));
                continue;
            }
            let (bytes, count) = self.replace(&file, &mut growth).map_err(|error| error.context(&file.path))?;
            if bytes == *file.bytes {
                continue;
            }
            (replacements, changed) = (replacements + count, changed + 1);
            let _ = write!(listing, "\n{} ({count})", file.path);
            let encoding = detect(&file.path, &file.bytes)?;
            let (before, after) = (Document::new(&file.bytes, encoding), Document::new(&bytes, encoding));
            if dry_run {
                let _ = write!(listing, "\n{}", diff::unified(before.text(), after.text(), 0).trim_end_matches('\n'));
            }
            if changed <= MAX_SYNTAX_CHECKS {
                notes.extend(syntax::warning(&file.path, Some(before.text()), after.text()));
            }
            slip = slip.or_else(|| slips::find(&file.path, before.text(), after.text()));
            changes.replace(&file, bytes);
        }
        let mut skipped = found.skipped;
        let ignored = std::mem::take(&mut skipped.ignored);
        notes.extend(skipped_notes(&skipped, true));
        // Git tracks some ignored files, and a rename that skips those is half done.
        let advice = "ignored files were left out; a glob that spells out their path reaches them";
        let dependencies = skipped.first_ignored_dir.filter(|path| changed > 0 && holds_dependencies(path));
        notes.extend((ignored > usize::from(dependencies.is_some())).then(|| advice.to_owned()));
        if changed == 0 {
            let remarks: String = notes.iter().map(|note| format!(" ({note})")).collect();
            return Err(ErrorCode::NoChange
                .with(format!("nothing to replace{remarks}. Check `glob` and `pattern`"))
                .suggest("grep_files", " with grep_files"));
        }
        notes.extend(dependencies.map(|path| format!("dependencies such as {path}/ were left out")));
        changes.set_dry_run(dry_run);
        let verb = if dry_run { "Would make" } else { "Made" };
        let output = Output::new(format!(
            "{verb} {} in {}{listing}",
            counted(replacements, "replacement"),
            counted(changed, "file")
        ));
        let output = slips::check(output, slip, asking, changes)?;
        Ok(if dry_run { output } else { output.show_first(SHORT_DIFF_BYTES) }.notes(notes))
    }

    /// The file's new bytes, and the number of matches. `growth` is what all files have gained so far.
    fn replace(&self, file: &FileBytes, growth: &mut usize) -> Result<(Vec<u8>, usize)> {
        let open = if self.seeks_returns { Document::with_own_line_ends } else { Document::new };
        let document = open(&file.bytes, detect(&file.path, &file.bytes)?);
        let (text, mut count) = (document.text(), 0);
        // After a final newline there is no further line for `^` or `$` to match in.
        let on_a_line = |found: &Captures| found.get_match().start() < text.len() || !text.ends_with('\n');
        // Stored in parts, `ê` is the start of `ế`, which is another letter.
        let ends_a_letter = |found: &Captures| {
            !self.has_accents || !text[found.get_match().end()..].starts_with(accents::continues_a_letter)
        };
        let splices = self.regex.captures_iter(text).filter(on_a_line).filter(ends_a_letter).map_while(|found| {
            let expand = self.template.iter().map(|piece| match piece {
                Piece::Text(text) => text.as_str(),
                Piece::Group(number) => found.get(*number).map_or("", |group| group.as_str()),
            });
            let added: usize = expand.clone().map(str::len).sum();
            (count, *growth) = (count + 1, *growth + added.saturating_sub(found.get_match().len()));
            (*growth as u64 <= self.max_bytes)
                .then(|| Splice::new(found.get_match().range(), expand.collect::<String>()))
        });
        let bytes = document.apply(splices)?;
        check_growth(*growth, self.max_bytes).map(|()| (bytes, count))
    }
}
