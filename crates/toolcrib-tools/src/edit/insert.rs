//! The `insert` command of Anthropic's text editor.

use toolcrib_core::files::Changes;
use toolcrib_core::text::{counted, diff};
use toolcrib_core::{ErrorCode, Output, Result, Tool, arguments, blocking};

use super::SHORT_DIFF_BYTES;
use super::document::{Document, Splice, detect};
use super::slips::{self, Asking};
use crate::syntax;

arguments! {
    /// Insert whole lines. The file keeps its encoding and line endings.
    pub struct Insert for "edit_file" {
        required {
            path: String,
            /// The line after which they go. 0 is the start.
            insert_line: usize,
            insert_text: String,
        }
    }
}

pub(crate) fn tool() -> Tool {
    Tool::typed(run).alias("new_str", "insert_text").paths(|args| vec![args.path.clone()]).into()
}

async fn run(args: Insert, changes: Changes) -> Result<Output> {
    let file = changes.load(&args.path).await?;
    blocking(move || {
        let encoding = detect(&file.path, &file.bytes)?;
        let before = Document::new(&file.bytes, encoding);
        let lines: Vec<&str> = before.text().split_inclusive('\n').collect();
        let above = lines.get(..args.insert_line).ok_or_else(|| {
            let length = counted(lines.len(), "line");
            ErrorCode::BadArguments
                .with(format!("`insert_line` is {}, but {} has {length}", args.insert_line, file.path))
        })?;
        let (at, new) = (above.iter().map(|line| line.len()).sum(), args.insert_text.replace("\r\n", "\n"));
        let new = new.strip_suffix('\n').unwrap_or(&new);
        // A file without a final newline stays so.
        let is_unended = above.last().is_some_and(|line| !line.ends_with('\n'));
        let bytes =
            before.apply([Splice::new(at..at, if is_unended { format!("\n{new}") } else { format!("{new}\n") })])?;
        let after = Document::new(&bytes, encoding);
        let output = Output::new(format!("Edited {}\n{}", file.path, diff::unified(before.text(), after.text(), 2)));
        let warning = syntax::warning(&file.path, Some(before.text()), after.text());
        let slip = slips::find(&file.path, before.text(), after.text());
        let output = slips::check(output, slip, Asking { dry_run: false, insist: false }, &changes)?;
        changes.replace(&file, bytes);
        Ok(output.notes(warning).show_first(SHORT_DIFF_BYTES))
    })
    .await
}
