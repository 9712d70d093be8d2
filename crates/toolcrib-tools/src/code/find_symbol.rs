use std::fmt::Write;
use std::sync::Arc;

use crate::results;
use serde_json::json;
use toolcrib_core::config::LineNumbers;
use toolcrib_core::files::{Files, Found, Search, Selection, Yield};
use toolcrib_core::text::{counted, shorten};
use toolcrib_core::worker::Worker;
use toolcrib_core::{Config, ErrorCode, Output, Result, Tool, arguments, blocking};

use super::job::{MAX_SOURCE_BYTES, Source, structures};
use super::language::Language;
use super::references;
use super::symbol::{Role, Structure, Symbol, name_parts};
use crate::files::numbering::label;

/// The most files that one call parses.
const MAX_FILES: usize = 500;
const PARALLEL_WORKERS: usize = 4;
/// Less source than this is not worth another worker.
const MIN_BATCH_BYTES: usize = 256 << 10;
const MAX_BODY_LINE_CHARS: usize = 2000;

arguments! {
    /// Find where a class, function, type or constant is defined.
    pub struct FindSymbol for "find_symbol" {
        required {
            /// Such as `run`, `Server.run` or `*run*`
            name: String,
        }
        optional {
            path: String,
            /// Include the source
            body: bool,
            /// List its uses too
            references: bool,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<results::Symbols>()
        .paths(|args| vec![args.path.clone()])
        .alias("symbol", "name")
        .example(json!({"name": "Server.run", "body": true}))
        .guidance("read a definition by its name in one step, or with `references` list its uses.")
        .into()
}

async fn run(args: FindSymbol, (files, worker, config): (Files, Worker, Arc<Config>)) -> Result<Output> {
    let query = Query::parse(&args.name)?;
    if args.references && query.wildcard.is_some() {
        return Err(ErrorCode::BadArguments.with("`references` needs a whole name, without `*`"));
    }
    let mut notes = Vec::new();
    let found = candidates(&files, &args.path, &query, args.references, &mut notes).await?;
    let (mentions, ignored) = (found.total_files, found.skipped.ignored);
    let mut skipped = found.skipped.clone();
    // These are worth a word even beside a definition: it may not be the only one.
    skipped.ignored = 0;
    notes.extend(crate::files::listing::skipped_notes(&skipped, true));
    let (mut sources, mut failures) = blocking(move || Ok(decode_all(found))).await?;
    sources.iter_mut().for_each(|source| source.sought = args.references.then(|| query.name.clone()));

    // Files that lack the qualifier matter only as suggestions, when the others have no match.
    let (likely, others): (Vec<Source>, Vec<Source>) =
        sources.into_iter().partition(|source| args.references || query.may_fit(source));
    let mut parsed = parse_all(&worker, likely, &mut failures).await?;
    if !named(&query, &parsed).any(|hit| query.fits(&hit)) {
        parsed.extend(parse_all(&worker, others, &mut failures).await?);
    }
    notes.extend(
        failures.first().map(|first| format!("{} could not be parsed. {first}", counted(failures.len(), "file"))),
    );
    if args.references && !query.scope.is_empty() {
        notes.push(format!("uses go by spelling, so these are of every `{}`", query.name));
    }
    blocking(move || {
        let body = args.body.then_some(config.line_numbers);
        let output = match references::show(&parsed, config.max_grep_matches) {
            Some(uses) => uses.notes(args.body.then(|| "`body` is left out with `references`".to_owned())),
            None => answer(&query, &parsed, body, mentions, ignored),
        };
        Ok(output.notes(notes))
    })
    .await
}

async fn parse_all(
    worker: &Worker,
    sources: Vec<Source>,
    failures: &mut Vec<String>,
) -> Result<Vec<(Source, Structure)>> {
    let batches = batches(&sources).into_iter().map(|batch| structures(worker, batch));
    let results = futures::future::try_join_all(batches).await?;
    let mut parsed = Vec::new();
    for (source, result) in sources.into_iter().zip(results.into_iter().flatten()) {
        match result {
            Ok(structure) => parsed.push((source, structure)),
            Err(error) => failures.push(error.context(&source.path).message().to_owned()),
        }
    }
    Ok(parsed)
}

struct Query {
    written: String,
    scope: Vec<String>,
    name: String,
    /// What a name with `*` in it matches.
    wildcard: Option<regex::Regex>,
}

impl Query {
    /// Takes `Server.run`, `Server::run`, `Server#run`, `(*Server).run` and `def run()`.
    fn parse(written: &str) -> Result<Self> {
        let text = written.trim();
        let text = if text.ends_with("operator()") { text } else { text.trim_end_matches("()") };
        let keywords =
            ["def", "class", "module", "fn", "func", "function", "struct", "enum", "trait", "interface", "type"];
        let text = text.split_once(' ').filter(|(first, _)| keywords.contains(first)).map_or(text, |(_, rest)| rest);
        let text = text.strip_prefix("(*").map_or_else(|| text.to_owned(), |rest| rest.replacen(')', "", 1));
        let text = if text.starts_with('#') || text.contains(".#") { text } else { text.replace('#', ".") };
        let mut scope = name_parts(&text);
        let name = scope.pop().filter(|name| !name.contains(char::is_whitespace) && name.len() <= 500);
        let name =
            name.ok_or_else(|| ErrorCode::BadArguments.with("`name` must be one name, such as `run` or `Server.run`"))?;
        scope.retain(|part| !["crate", "self", "super", "this", "prototype"].contains(&part.as_str()));
        // Ruby and C++ have operators whose names hold a star.
        let is_pattern = name.contains('*') && name.contains(char::is_alphanumeric) && !name.starts_with("operator");
        let wildcard = is_pattern.then(|| regex::Regex::new(&format!("^{}$", starred(&name))).ok()).flatten();
        Ok(Self { written: shorten(written.trim(), 100).into_owned(), scope, name, wildcard })
    }

    fn names(&self, name: &str) -> bool {
        self.wildcard.as_ref().map_or(name == self.name, |wildcard| wildcard.is_match(name))
    }

    /// A pattern that the text of every definition matches.
    fn mention(&self) -> String {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let word = self.name.split(|c| !is_word(c)).find(|word| !word.is_empty());
        match word {
            _ if self.wildcard.is_some() => starred(&self.name),
            Some(word) if word.is_ascii() => format!(r"(?-u:\b){word}(?-u:\b)"),
            _ => regex::escape(word.unwrap_or(&self.name)),
        }
    }

    /// A pattern that the first line of nearly every definition matches, and few uses do.
    fn likely_definition(&self) -> String {
        let name = self.mention();
        let keyword = r"def|class|module|fn|func|function\*?|interface|trait|type|record|namespace|mod|const|let|var|static|define|macro_rules!";
        [
            format!(r"(?:^|[ \t#])(?:{keyword})[ \t]+(?:self\.|\([^)]*\) *)?{name}"),
            format!(
                r"(?:struct|enum|union) +{name}(?: *[{{(<:]|\s*$)|^\}} *{name}|^typedef .*{name} *[;)]|^{name} *[=:(]"
            ),
            format!(r"^[A-Za-z_].*[ *&:]{name} *\("),
            format!(r"^\s+(?:[\w<>\[\],.?*&]+ +)*{name} *(?:<.*>)?\([^;]*\{{\s*$"),
        ]
        .join("|")
    }

    fn may_fit(&self, source: &Source) -> bool {
        self.scope.iter().all(|part| source.text.contains(part) || source.path.replace('-', "_").contains(part))
    }

    /// Whether the scope that was asked for ends that of the symbol, or leads on to it from the file's path.
    fn fits(&self, Hit { source, full_name, .. }: &Hit<'_>) -> bool {
        let own = &full_name[..full_name.len().saturating_sub(1)];
        own.ends_with(&self.scope)
            || self.scope.strip_suffix(own).is_some_and(|modules| {
                let mut parts = source.path.split(['/', '.']);
                modules.iter().all(|module| parts.any(|part| part.replace('-', "_") == *module))
            })
    }
}

fn starred(name: &str) -> String {
    regex::escape(name).replace(r"\*", "[0-9A-Za-z_]*")
}

/// The files that mention the name, or, when they are too many, those in which it looks defined.
async fn candidates(
    files: &Files,
    path: &str,
    query: &Query,
    for_uses: bool,
    notes: &mut Vec<String>,
) -> Result<Found> {
    let selection = Selection::default().path(path).globs(Language::code_globs());
    let search = Search::default().selection(selection).wanted(Yield::Contents).limit(MAX_FILES);
    let mentions = files.search(search.clone().pattern(query.mention())).await?;
    let total = mentions.total_files;
    if total <= MAX_FILES {
        return Ok(mentions);
    }
    if for_uses {
        notes.push(format!("{total} files mention the name, and only the first {MAX_FILES} were read; give a `path`"));
        return Ok(mentions);
    }
    drop(mentions);
    let mut likely = files.search(search.pattern(query.likely_definition())).await?;
    let which = match likely.total_files > MAX_FILES {
        true => format!("the first {MAX_FILES} of the {}", likely.total_files),
        false => format!("the {}", likely.total_files),
    };
    notes.push(format!(
        "{total} files mention the name, so only {which} where it looks defined were parsed; give a `path` to parse all"
    ));
    likely.total_files = total;
    Ok(likely)
}

/// The sources, and why each of the other files is not one.
fn decode_all(found: Found) -> (Vec<Source>, Vec<String>) {
    let (mut sources, mut failures) = (Vec::new(), Vec::new());
    for file in found.files {
        match file.content.map(|content| Source::new(&content, None)) {
            Some(Ok(source)) => sources.push(source),
            Some(Err(error)) => failures.push(error.message().to_owned()),
            None => failures.push(format!("{} is too large", file.path)),
        }
    }
    (sources, failures)
}

fn batches(sources: &[Source]) -> Vec<&[Source]> {
    let total: usize = sources.iter().map(|source| source.text.len()).sum();
    let share = total.div_ceil(PARALLEL_WORKERS).clamp(MIN_BATCH_BYTES, 4 * MAX_SOURCE_BYTES as usize);
    let mut filled = 0;
    let batches = sources.split_inclusive(|source| {
        filled += source.text.len();
        filled >= share && std::mem::take(&mut filled) > 0
    });
    batches.collect()
}

struct Hit<'a> {
    source: &'a Source,
    symbol: &'a Symbol,
    full_name: Vec<String>,
}

/// Every definition of the name, whatever its scope.
fn named<'a>(query: &'a Query, parsed: &'a [(Source, Structure)]) -> impl Iterator<Item = Hit<'a>> {
    parsed.iter().flat_map(move |(source, structure)| {
        let wanted = move |symbol: &&Symbol| {
            symbol.role != Role::Scope && symbol.name.last().is_some_and(|name| query.names(name))
        };
        structure.symbols.iter().filter(wanted).map(move |symbol| Hit {
            source,
            symbol,
            full_name: structure.full_name(symbol),
        })
    })
}

fn answer(
    query: &Query,
    parsed: &[(Source, Structure)],
    body: Option<LineNumbers>,
    mentions: usize,
    ignored: usize,
) -> Output {
    let (mut hits, others): (Vec<Hit>, Vec<Hit>) = named(query, parsed).partition(|hit| query.fits(hit));
    if !hits.is_empty() {
        // Fields and variables come after the functions and types of the same name.
        hits.sort_by_key(|hit| hit.symbol.role == Role::Detail);
        let symbols = hits.iter().map(|hit| hit.symbol.data(&hit.source.path, &hit.full_name)).collect();
        let output = Output::new(show(&hits, body)).with_data(|| results::Symbols { symbols });
        return output.when_cut(format!("{} in all", counted(hits.len(), "definition")));
    }
    let none = format!("No definition of `{}`", query.written);
    if !others.is_empty() {
        return Output::new(format!("{none}. Other definitions of `{}`:\n{}", query.name, show(&others, None)))
            .with_data(results::Symbols::default);
    }
    let detail = match mentions {
        0 => "No source file has the name; it must match in full and in letter case.".to_owned(),
        count => format!("The name appears in {}.", counted(count, "file")),
    };
    let output = Output::new(format!("{none}. {detail}")).with_data(results::Symbols::default);
    let output = output.suggest("grep_files", (mentions > 0).then_some("grep_files shows where"));
    output.notes(
        (ignored > 0).then(|| "ignored files were skipped; name their directory as `path` to search it".to_owned()),
    )
}

/// With `body`, the style in which its lines are numbered.
fn show(hits: &[Hit<'_>], body: Option<LineNumbers>) -> String {
    let mut text = String::new();
    for Hit { source, symbol, full_name } in hits {
        // Such as a field that has a function's name: its signature is all of it.
        let body = body.filter(|_| hits[0].symbol.role == symbol.role || symbol.first_line < symbol.last_line);
        let _ = write!(text, "{}:{}", source.path, symbol.lines());
        // The body repeats the signature.
        if body.is_none_or(|style| style == LineNumbers::All) {
            let _ = write!(text, " {}", symbol.signature);
        }
        if full_name.len() > symbol.name.len() {
            let _ = write!(text, " (in {})", full_name[..full_name.len() - symbol.name.len()].join("."));
        }
        text.push('\n');
        if let Some(style) = body {
            let numbered = (1..).zip(source.text.lines()).take(symbol.last_line).skip(symbol.lead_line - 1);
            for (number, line) in numbered {
                let label = label(style, number, symbol.lead_line as u64);
                let _ = writeln!(text, "{label}{}", shorten(line, MAX_BODY_LINE_CHARS));
            }
            text.push('\n');
        }
    }
    text.trim_end().to_owned()
}
