//! Where the text of a Word part goes: the open paragraphs, tables, cells and notes, each inside the one before.

use super::numbering::{LEVELS, Numbering};
use super::styles::{Look, Properties, Styles};
use crate::markup::{Extent, Header, Style, Table, Writer};

/// The worker's cap on memory is what bounds a document's text.
const UNLIMITED: usize = usize::MAX;

#[derive(Default)]
pub(super) struct Paragraph {
    pub properties: Properties,
    /// The formatting of its end mark, which its label shares.
    pub mark: Properties,
    /// A tracked change removes its end mark.
    pub is_deleted: bool,
    /// Its label has been counted and written. That waits for the first text, since a deleted item has no number.
    is_started: bool,
}

/// A table's cell, or a note.
pub(super) struct Cell {
    out: Writer,
    pub columns: usize,
    pub is_merged_with_above: bool,
}

pub(super) struct Blocks<'a> {
    styles: &'a Styles,
    numbering: &'a mut Numbering,
    body: Writer,
    /// A text box's paragraphs lie inside the one that anchors it.
    pub paragraphs: Vec<Paragraph>,
    pub cells: Vec<Cell>,
    pub tables: Vec<Table>,
}

impl<'a> Blocks<'a> {
    pub fn new(styles: &'a Styles, numbering: &'a mut Numbering) -> Self {
        let body = Writer::markdown(UNLIMITED);
        Self { styles, numbering, body, paragraphs: Vec::new(), cells: Vec::new(), tables: Vec::new() }
    }

    /// The text so far. The next part starts afresh.
    pub fn take_text(&mut self) -> String {
        std::mem::replace(&mut self.body, Writer::markdown(UNLIMITED)).finish()
    }

    /// How a run with these properties looks in the current paragraph.
    pub fn look(&self, run: &Properties) -> Look {
        match self.paragraphs.last() {
            Some(paragraph) => self.styles.look(&paragraph.properties, run),
            None => self.styles.look(&Properties::default(), run),
        }
    }

    /// Whether text here lies on the bare page. In a table or a text box, it may lie on any colour.
    pub fn is_on_page(&self) -> bool {
        self.tables.is_empty() && self.paragraphs.len() == 1
    }

    fn out(&mut self) -> &mut Writer {
        self.cells.last_mut().map_or(&mut self.body, |cell| &mut cell.out)
    }

    /// The writer for the current paragraph's text, once its label is written.
    pub fn text(&mut self) -> &mut Writer {
        if let Some(paragraph) = self.paragraphs.last_mut().filter(|paragraph| !paragraph.is_started) {
            paragraph.is_started = true;
            let place = self.styles.place(&paragraph.properties);
            let level = place.level.min(LEVELS - 1);
            let label = place.list.and_then(|list| self.numbering.next_label(&list, level));

            let out = self.out();
            out.end_line();
            match (place.heading, label) {
                (Some(heading), Some(label)) => out.indent(format!("{} {label} ", "#".repeat(heading)), String::new()),
                (Some(heading), None) => out.indent(format!("{} ", "#".repeat(heading)), String::new()),
                (None, Some(label)) => out.start_item(&format!("{}{label}", "  ".repeat(level))),
                (None, None) => out.indent(String::new(), String::new()),
            }
        }
        self.out()
    }

    pub fn end_paragraph(&mut self) {
        let Some(paragraph) = self.paragraphs.last() else { return };
        let is_gone = paragraph.is_deleted || self.look(&paragraph.mark).is_hidden;
        if paragraph.is_started {
            self.out().outdent();
            self.out().end_line();
        } else if !is_gone {
            // An empty item still takes its number. Any other empty paragraph is a gap.
            self.text().outdent();
            self.out().end_paragraph();
        }
        self.paragraphs.pop();
    }

    pub fn start_table(&mut self) {
        self.tables.push(Table::new(UNLIMITED));
    }

    pub fn end_table(&mut self) {
        if let Some(table) = self.tables.pop() {
            self.out().table(table, Header::Unknown);
        }
    }

    /// Starts a cell or a note.
    pub fn start_cell(&mut self) {
        let out = self.body.cell();
        self.cells.push(Cell { out, columns: 1, is_merged_with_above: false });
    }

    pub fn end_cell(&mut self) {
        let (Some(cell), Some(table)) = (self.cells.pop(), self.tables.last_mut()) else { return };
        if cell.is_merged_with_above {
            table.merge_with_above(cell.columns);
        } else {
            table.add(cell.out.finish(), Extent { columns: cell.columns, rows: 1 });
        }
    }

    /// Writes the note that was started as a cell, after `label`.
    pub fn end_note(&mut self, label: &str) {
        let Some(note) = self.cells.pop() else { return };
        self.body.end_line();
        self.body.run(&format!("{label} {}", note.out.finish()), &Style::default());
    }
}
