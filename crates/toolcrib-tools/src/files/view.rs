//! The `view` command of Anthropic's text editor.

use std::sync::Arc;

use toolcrib_core::files::Files;
use toolcrib_core::outputs::Outputs;
use toolcrib_core::worker::Worker;
use toolcrib_core::{Config, ErrorCode, Output, Result, Tool, arguments};

use super::{read_file, tree};

arguments! {
    /// A file as numbered lines, or two levels of a directory.
    pub struct View for "read_file" {
        required {
            path: String,
        }
        optional {
            /// The first line and the last, which may be -1 for the end.
            view_range: Vec<i64>,
        }
    }
}

pub(crate) fn tool() -> Tool {
    Tool::typed(run).paths(|args| vec![args.path.clone()]).into()
}

async fn run(args: View, handles: (Files, Outputs, Worker, Arc<Config>)) -> Result<Output> {
    let (first, last) = match args.view_range[..] {
        [] => (0, 0),
        [first, last] if first >= 0 && last >= -1 => (first.unsigned_abs(), last.max(0).unsigned_abs()),
        _ => return Err(ErrorCode::BadArguments.with("`view_range` is [first line, last line], with -1 for the end")),
    };
    let files = handles.0.clone();
    // The editor's `insert` counts the lines of the file itself.
    let read = read_file::ReadFile::new(&args.path).start_line(first).end_line(last).raw(true);
    match read_file::run(read, handles).await {
        Err(error) if error.code() == ErrorCode::BadPath => {
            tree::run(tree::Tree::new().path(args.path).depth(2usize), files).await.map_err(|_| error)
        }
        read => read,
    }
}
