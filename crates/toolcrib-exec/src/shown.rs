//! Requests as people see them: in the history, and in a question for approval.

use toolcrib_core::process::{Origin, Run, Snippet, words};

/// The request as one line for a shell.
pub fn line(request: &Run) -> String {
    match request.origin {
        Origin::Shell => request.program.clone(),
        _ => words::join(std::iter::once(&request.program).chain(&request.args)),
    }
}

/// A command as a person is asked about it.
pub fn shown(request: &Run, is_confined: bool) -> String {
    let place = if request.cwd.is_empty() { "the root" } else { &request.cwd };
    let sandbox = if is_confined { "in the sandbox" } else { "with no sandbox" };
    let line = line(request);
    let input = shown_input("stdin", &request.stdin);

    // A client may show only the first two lines, and a script must not push the sandbox out of them.
    if line.contains('\n') {
        return format!("(a script, in {place}, {sandbox})\n$ {line}{input}");
    }
    format!("$ {line}\n(in {place}, {sandbox}){input}")
}

pub fn shown_snippet(request: &Snippet) -> String {
    let files: String = request.files.iter().map(|file| shown_input(&file.path, &file.content)).collect();
    format!("{}{files}{}", request.code, shown_input("stdin", &request.stdin))
}

fn shown_input(name: &str, bytes: &[u8]) -> String {
    if bytes.is_empty() { String::new() } else { format!("\n--- {name}\n{}", String::from_utf8_lossy(bytes)) }
}
