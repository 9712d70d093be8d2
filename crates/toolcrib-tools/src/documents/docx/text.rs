//! Follows the XML of one part, and passes what a reader would see to the [`Blocks`] that are open.

use std::collections::HashMap;
use std::rc::Rc;

use toolcrib_core::Result;

use super::blocks::{Blocks, Paragraph};
use super::equation::Equation;
use super::fields::{self, Field};
use super::package::{Attributes, Part, Step};
use super::styles::Properties;
use crate::documents::symbols::Font;
use crate::markup::{Extent, Formula, Style};

/// Elements whose content is not the document's text: deleted, a second rendering of a shape, or former formatting.
const SKIPPED: [&str; 10] =
    ["del", "moveFrom", "Fallback", "pPrChange", "rPrChange", "trPrChange", "tcPrChange", "tabs", "rt", "sdtEndPr"];

/// What the reader of the result should be told.
#[derive(Default)]
pub(super) struct Findings {
    pub has_tracked_changes: bool,
    pub has_hidden_text: bool,
    pub has_unknown_signs: bool,
}

pub(super) struct Reader<'a> {
    blocks: Blocks<'a>,
    /// The names of the open elements.
    path: Vec<String>,
    /// The length of `path` outside the element that is being skipped.
    skipping_from: Option<usize>,
    run: Properties,
    equation: Equation,
    fields: Vec<Field>,
    hyperlink: Option<Rc<str>>,
    /// The number that each note has on the page, by its kind and id.
    notes: HashMap<(String, String), usize>,
    note_label: String,
    /// The drawing that has begun has a description.
    is_described: bool,
    is_page_coloured: bool,
    pub findings: Findings,
}

impl<'a> Reader<'a> {
    pub fn new(blocks: Blocks<'a>) -> Self {
        Self {
            blocks,
            path: Vec::new(),
            skipping_from: None,
            run: Properties::default(),
            equation: Equation::default(),
            fields: Vec::new(),
            hyperlink: None,
            notes: HashMap::new(),
            note_label: String::new(),
            is_described: false,
            is_page_coloured: false,
            findings: Findings::default(),
        }
    }

    pub fn read(&mut self, part: &Part) -> Result<String> {
        let targets: HashMap<&str, &str> =
            part.links.iter().map(|link| (link.id.as_str(), link.target.as_str())).collect();
        self.fields.clear();
        part.walk(|step| match step {
            Step::Open(name, attributes) => {
                if self.skipping_from.is_none() {
                    self.open(name, attributes, &targets);
                }
                self.path.push(name.to_owned());
            }
            Step::Close(name) => {
                self.path.pop();
                match self.skipping_from {
                    Some(depth) if depth == self.path.len() => self.skipping_from = None,
                    Some(_) => {}
                    None => self.close(name),
                }
            }
            Step::Text(text) if self.skipping_from.is_none() => match (self.outer(0), self.fields.len()) {
                ("t", _) => self.write_text(text, None),
                ("instrText", open @ 1..) => self.fields[open - 1].instruction.push_str(text),
                _ => {}
            },
            Step::Text(_) => {}
        })?;
        Ok(self.blocks.take_text())
    }

    /// The name of an open element. 0 is the innermost.
    fn outer(&self, steps: usize) -> &str {
        self.path.iter().rev().nth(steps).map_or("", String::as_str)
    }

    /// Writes the text of the current run, in `font` or else the run's own.
    fn write_text(&mut self, text: &str, font: Option<Font>) {
        let look = self.blocks.look(&self.run);
        let is_blank = text.trim().is_empty();
        if look.is_hidden {
            self.findings.has_hidden_text |= !is_blank;
            return;
        }
        if let Some(field) = self.fields.last_mut() {
            field.has_text |= !is_blank;
        }

        let font = font.unwrap_or(look.font);
        let draw = |character| if character == '\t' { Some('\t') } else { font.draws(character) };
        self.findings.has_unknown_signs |= text.chars().any(|character| draw(character).is_none());
        let drawn = text.chars().map(|character| draw(character).unwrap_or(char::REPLACEMENT_CHARACTER));
        // Word shows a line end in the XML as a space.
        let drawn = drawn.collect::<String>().replace(['\r', '\n'], " ");

        if self.equation.is_open() {
            let formula = Formula::text(&drawn);
            return self.equation.add(if look.is_struck { Formula::struck(&formula) } else { formula });
        }
        let is_hidden = look.is_tiny || (look.is_white && self.blocks.is_on_page() && !self.is_page_coloured);
        let style = Style { is_hidden, link: self.link(), is_struck: look.is_struck, script: look.script };
        self.blocks.text().run(&drawn, &style);
    }

    /// Writes words of our own for something in the current run, such as a picture.
    fn write_marker(&mut self, marker: &str) {
        let look = self.blocks.look(&self.run);
        if !look.is_hidden && !marker.is_empty() {
            let style = Style { link: self.link(), is_struck: look.is_struck, ..Style::default() };
            self.blocks.text().run(marker, &style);
        }
    }

    fn link(&self) -> Option<Rc<str>> {
        self.hyperlink.clone().or_else(|| self.fields.iter().find_map(|field| field.link.clone()))
    }

    fn label(&mut self, kind: &str, id: String) -> String {
        let next = self.notes.len() + 1;
        format!("[^{}]", self.notes.entry((kind.to_owned(), id)).or_insert(next))
    }

    fn open(&mut self, name: &str, attributes: Attributes<'_>, targets: &HashMap<&str, &str>) {
        // The rule above the notes is stored as a note.
        let is_rule =
            matches!(name, "footnote" | "endnote") && !["", "normal"].contains(&attributes.get("type").as_str());
        if SKIPPED.contains(&name) || is_rule {
            return self.skip(name);
        }
        if name == "oMath" || self.equation.is_open() {
            self.equation.open(name, attributes);
        }
        self.findings.has_tracked_changes |= matches!(name, "ins" | "moveTo");

        match (self.outer(1), self.outer(0)) {
            ("r", "rPr") => self.run.read(name, attributes),
            ("pPr", "rPr") => {
                if let Some(paragraph) = self.blocks.paragraphs.last_mut() {
                    paragraph.mark.read(name, attributes);
                }
            }
            ("p", "pPr") | ("pPr", "numPr") => {
                if let Some(paragraph) = self.blocks.paragraphs.last_mut() {
                    paragraph.properties.read(name, attributes);
                }
            }
            (_, "tcPr" | "trPr") => self.read_table_property(name, attributes),
            ("fldChar", "ffData") | ("ffData", _) => {
                if let Some(field) = self.fields.last_mut() {
                    field.read(name, attributes);
                }
            }
            _ => self.open_content(name, attributes, targets),
        }
    }

    fn skip(&mut self, name: &str) {
        self.skipping_from = Some(self.path.len());
        if !matches!(name, "del" | "moveFrom") {
            return;
        }
        self.findings.has_tracked_changes = true;
        if self.outer(0) == "trPr" {
            // The whole row is deleted.
            self.skipping_from = Some(self.path.len().saturating_sub(2));
        } else if self.outer(1) == "pPr"
            && let Some(paragraph) = self.blocks.paragraphs.last_mut()
        {
            paragraph.is_deleted = true;
        }
    }

    fn read_table_property(&mut self, name: &str, attributes: Attributes<'_>) {
        let count = attributes.get("val").parse::<u8>().map_or(0, usize::from);
        match (name, self.blocks.cells.last_mut(), self.blocks.tables.last_mut()) {
            ("gridSpan", Some(cell), _) => cell.columns = count,
            ("vMerge", Some(cell), _) => cell.is_merged_with_above = attributes.get("val") != "restart",
            ("gridBefore", _, Some(table)) if count > 0 => table.add(String::new(), Extent { columns: count, rows: 1 }),
            _ => {}
        }
    }

    fn open_content(&mut self, name: &str, attributes: Attributes<'_>, targets: &HashMap<&str, &str>) {
        match name {
            "background" => self.is_page_coloured = !attributes.get("color").eq_ignore_ascii_case("FFFFFF"),
            "p" => self.blocks.paragraphs.push(Paragraph::default()),
            "tbl" => self.blocks.start_table(),
            "tc" => self.blocks.start_cell(),
            "footnote" | "endnote" | "comment" => {
                let author = if name == "comment" { format!(" {}:", attributes.get("author")) } else { String::new() };
                self.note_label = format!("{}:{author}", self.label(name, attributes.get("id")));
                self.blocks.start_cell();
            }
            "footnoteReference" | "endnoteReference" | "commentReference" => {
                let label = self.label(name.trim_end_matches("Reference"), attributes.get("id"));
                self.write_marker(&label);
            }

            "hyperlink" => {
                let url = targets.get(attributes.get("id").as_str()).copied().unwrap_or_default();
                self.hyperlink = fields::link(url, &attributes.get("anchor"));
            }
            "fldSimple" => {
                let mut field = Field::default();
                field.instruction = attributes.get("instr");
                field.end_instruction();
                self.fields.push(field);
            }
            "fldChar" => match (attributes.get("fldCharType").as_str(), self.fields.last_mut()) {
                ("begin", _) => self.fields.push(Field::default()),
                ("separate", Some(field)) => field.end_instruction(),
                ("end", _) => self.end_field(),
                _ => {}
            },

            "tab" | "ptab" => self.write_text("\t", None),
            "noBreakHyphen" => self.write_text("-", Some(Font::Ordinary)),
            "br" | "cr" if !self.blocks.look(&self.run).is_hidden => self.blocks.text().break_line(),
            "sym" => {
                let code = u32::from_str_radix(&attributes.get("char"), 16).ok().and_then(char::from_u32);
                self.write_text(&code.unwrap_or('\u{f000}').to_string(), Some(Font::named(&attributes.get("font"))));
            }
            "r" => self.run = Properties::default(),

            "docPr" => {
                self.is_described = !attributes.get("descr").is_empty();
                if self.is_described {
                    self.write_marker(&format!("[image: {}]", attributes.get("descr")));
                }
            }
            "pic" if !self.is_described => self.write_marker("[image]"),
            "control" => self.write_marker(&format!("[form control {}: not read]", attributes.get("name"))),
            "chart" => self.write_marker("[chart: not read]"),
            "relIds" => self.write_marker("[diagram: not read]"),
            "OLEObject" => self.write_marker("[embedded object: not read]"),
            "altChunk" => {
                self.write_marker("[embedded document: not read]");
                self.blocks.text().end_line();
            }
            _ => {}
        }
    }

    fn end_field(&mut self) {
        let field = self.fields.pop().unwrap_or_default();
        self.write_marker(field.shown());
    }

    fn close(&mut self, name: &str) {
        if let Some(formula) = self.equation.close(name) {
            // Equations that are set apart from the text have a line each.
            let is_displayed = self.outer(0) == "oMathPara";
            let out = self.blocks.text();
            out.end_marks(0);
            out.formula(&formula);
            if is_displayed {
                out.end_line();
            }
        }

        match name {
            "r" => self.run = Properties::default(),
            "p" => self.blocks.end_paragraph(),
            "tc" => self.blocks.end_cell(),
            "tr" => {
                if let Some(table) = self.blocks.tables.last_mut() {
                    table.end_row();
                }
            }
            "tbl" => self.blocks.end_table(),
            "footnote" | "endnote" | "comment" => self.blocks.end_note(&self.note_label),
            "hyperlink" => self.hyperlink = None,
            "fldSimple" => self.end_field(),
            _ => {}
        }
    }
}
