//! Parses files in the worker, where a grammar that crashes or runs away costs only the call.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcrib_core::files::FileBytes;
use toolcrib_core::text::notebook::{Notebook, is_notebook};
use toolcrib_core::text::{decode, human_size};
use toolcrib_core::worker::{Job, Worker};
use toolcrib_core::{Error, ErrorCode, Result, blocking};

use super::language::{Language, SUPPORTED};
use super::symbol::{Structure, Symbol};
use super::{extract, parse};

/// A syntax tree takes 30 to 100 times the memory of its text.
pub(super) const MAX_SOURCE_BYTES: u64 = 16 << 20;

pub(super) const JOB: Job = Job::new("outline", run)
    .subject("parsing the code")
    .advice("Search this file as text")
    .crash_code(ErrorCode::TooLarge)
    .seconds(60)
    .memory(2 << 30);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Source {
    pub path: String,
    pub language: Language,
    pub text: String,
    /// A notebook's cells.
    cells: Vec<Symbol>,
    /// A name whose uses are wanted.
    pub sought: Option<String>,
}

impl Source {
    /// Decodes a file, which is in `language` or else in the one that its name tells. It may block.
    pub fn new(file: &FileBytes, language: Option<Language>) -> Result<Self> {
        let path = file.path.clone();
        if file.size > MAX_SOURCE_BYTES {
            let (size, limit) = (human_size(file.size), human_size(MAX_SOURCE_BYTES));
            return Err(ErrorCode::TooLarge
                .with(format!("{path} is {size}, over the {limit} that is parsed"))
                .suggest("grep_files", "; use grep_files"));
        }
        let text = parse::with_line_feeds(&decode(&path, &file.bytes, None)?.text).into_owned();
        if let Some(notebook) = is_notebook(&path).then(|| Notebook::parse(&text)).flatten() {
            let (text, cells) = super::notebook::code_and_cells(&notebook);
            return Ok(Self { path, language: Language::Python, text, cells, sought: None });
        }
        let language = language.or_else(|| Language::detect(&path, &text)).ok_or_else(|| {
            ErrorCode::BadArguments
                .with(format!("{path} is in none of {SUPPORTED}"))
                .suggest("read_file", "; use read_file")
        })?;
        Ok(Self { path, language, text, cells: Vec::new(), sought: None })
    }

    fn structure(&self) -> Result<Structure> {
        let own = extract::structure(self.language, &self.text, self.sought.as_deref())?;
        match self.cells.is_empty() {
            true => Ok(own),
            false => Structure::new([self.cells.clone(), own.symbols].concat(), own.error_line),
        }
    }
}

fn internal(error: serde_json::Error) -> Error {
    ErrorCode::Internal.with(format!("the parser's message was garbled: {error}"))
}

fn run(_: Value, input: Vec<u8>) -> Result<Vec<u8>> {
    let sources: Vec<Source> = serde_json::from_slice(&input).map_err(internal)?;
    serde_json::to_vec(&sources.iter().map(Source::structure).collect::<Vec<_>>()).map_err(internal)
}

/// The structure of each source, in order. With no worker, those that cannot crash a grammar are parsed here.
pub(super) async fn structures(worker: &Worker, sources: &[Source]) -> Result<Vec<Result<Structure>>> {
    let input = serde_json::to_vec(sources).map_err(internal)?;
    match worker.run(JOB, Value::Null, input).await {
        Ok(output) => blocking(move || serde_json::from_slice(&output).map_err(internal)).await,
        Err(error) if error.code() == ErrorCode::Unavailable => {
            let sources = sources.to_vec();
            let here = move |source: &Source| match parse::may_abort(source.language, &source.text) {
                true => Err(error.clone()),
                false => source.structure(),
            };
            blocking(move || Ok(sources.iter().map(here).collect())).await
        }
        Err(error) if sources.len() <= 1 || error.code() == ErrorCode::Timeout => {
            Ok(sources.iter().map(|_| Err(error.clone())).collect())
        }
        // One file brought the worker down, and must not cost the others their answer.
        Err(_) => {
            let (first, second) = sources.split_at(sources.len() / 2);
            let mut all = Box::pin(structures(worker, first)).await?;
            all.extend(Box::pin(structures(worker, second)).await?);
            Ok(all)
        }
    }
}
