//! A notebook as source code, line for line as `read_file` shows it.

use toolcrib_core::text::notebook::{Notebook, Outputs, Part};

use super::symbol::{Role, Symbol, signature};

/// The Python in the notebook, with every other line blank, and a symbol for each cell.
pub(super) fn code_and_cells(notebook: &Notebook) -> (String, Vec<Symbol>) {
    let (mut code, mut cells) = (String::new(), Vec::<Symbol>::new());
    for (line, row) in (1..).zip(notebook.rows(Outputs::Short)) {
        let cell = &notebook.cells[row.cell];
        if row.part == Part::Heading {
            let first = cell.source.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
            let kind = if cell.kind == "code" { "cell" } else { &cell.kind };
            cells.push(Symbol {
                name: Vec::new(),
                role: Role::Scope,
                signature: signature(&format!("{kind} {}: {first}", row.cell + 1)),
                lead_line: line,
                first_line: line,
                last_line: line,
                bytes: code.len()..code.len(),
                parent: None,
                depth: 0,
            });
        }
        let is_python = notebook.is_python && cell.kind == "code" && !cell.source.starts_with("%%");
        if row.part == Part::Source && is_python {
            let statement = row.text.trim_start();
            // IPython's magics and shell escapes stand where a statement does.
            match statement.starts_with(['%', '!']) && statement[1..].starts_with(char::is_alphabetic) {
                true => code.extend([&row.text[..row.text.len() - statement.len()], "pass"]),
                false => code += &row.text,
            }
        }
        code.push('\n');
        cells.last_mut().into_iter().for_each(|cell| (cell.last_line, cell.bytes.end) = (line, code.len()));
    }
    (code, cells)
}
