//! Writes out the paragraphs and tables of one part.

use std::collections::HashMap;

use toolcrib_core::Result;

use super::fields::Field;
use super::numbering::{Numbering, Properties};
use super::package::{Attributes, Part, Step};
use crate::documents::is_exponent;
use crate::documents::symbols::Font;

/// Elements whose content is not the document's text: deleted, a second rendering of a shape, or former formatting.
const SKIPPED: [&str; 9] =
    ["del", "moveFrom", "Fallback", "pPrChange", "rPrChange", "trPrChange", "tcPrChange", "tabs", "rt"];

/// Left unmarked these would run together, and ½ read as 12.
const EQUATION_PARTS: [&str; 6] = ["num", "den", "sup", "sub", "rad", "deg"];

/// Text that is being gathered: a part, a note, a table's row or cell, a paragraph, a link or a piece of an equation.
#[derive(Default)]
struct Frame {
    text: String,
    properties: Properties,
    /// A note's label, a link's target, a closing bracket, or the empty cells that a wide cell spans.
    extra: String,
}

/// The formatting that changes what a run of text means.
#[derive(Clone, Copy, Default)]
struct Run {
    struck: bool,
    raised: bool,
    follows_raised: bool,
    hidden: bool,
    font: Font,
}

pub(super) struct Writer<'a> {
    numbering: &'a mut Numbering,
    frames: Vec<Frame>,
    /// The number that each note has on the page, by its kind and id.
    notes: HashMap<(String, String), usize>,
    /// How deep into a skipped element the walk is.
    skipping: usize,
    in_text: bool,
    run: Run,
    /// The form field that has begun, until it ends or turns out to have text of its own.
    field: Option<Field>,
    /// The drawing that has begun has a description.
    is_described: bool,
    pub has_tracked_changes: bool,
    pub has_hidden_text: bool,
    pub has_unknown_signs: bool,
}

impl<'a> Writer<'a> {
    pub fn new(numbering: &'a mut Numbering) -> Self {
        Self {
            numbering,
            frames: Vec::new(),
            notes: HashMap::new(),
            skipping: 0,
            in_text: false,
            run: Run::default(),
            field: None,
            is_described: false,
            has_tracked_changes: false,
            has_hidden_text: false,
            has_unknown_signs: false,
        }
    }

    pub fn write(&mut self, part: &Part) -> Result<String> {
        let targets: HashMap<&str, &str> =
            part.links.iter().map(|link| (link.id.as_str(), link.target.as_str())).collect();
        self.frames = vec![Frame::default()];
        part.walk(|step| match step {
            Step::Open(name, _) if self.skipping > 0 || SKIPPED.contains(&name) => {
                self.has_tracked_changes |= matches!(name, "del" | "moveFrom");
                self.skipping += 1;
            }
            Step::Close(_) if self.skipping > 0 => self.skipping -= 1,
            Step::Open(name, attributes) => self.open(name, attributes, &targets),
            Step::Close(name) => self.close(name),
            Step::Text(text) if self.in_text => self.push_text(text),
            Step::Text(_) => {}
        })?;
        Ok(self.frames.pop().unwrap_or_default().text)
    }

    fn push(&mut self, text: &str) {
        if let Some(frame) = self.frames.last_mut() {
            frame.text += text;
        }
    }

    fn push_text(&mut self, text: &str) {
        let Run { struck, raised, follows_raised, hidden, font } = self.run;
        if hidden {
            self.has_hidden_text |= !text.trim().is_empty();
            return;
        }
        self.field.take_if(|_| !text.trim().is_empty());
        let drawn = text.chars().map(|character| font.draws(character).unwrap_or(char::REPLACEMENT_CHARACTER));
        let drawn: String = drawn.collect();
        self.has_unknown_signs |= drawn != text && drawn.contains(char::REPLACEMENT_CHARACTER);
        let text = drawn.as_str();
        let Some(Frame { text: written, .. }) = self.frames.last_mut() else { return };
        if raised && !follows_raised && is_exponent(written, text) {
            written.push('^');
        }
        self.run.follows_raised = raised;
        match struck {
            false => *written += text,
            true if written.ends_with("~~") => written.insert_str(written.len() - 2, text),
            true => *written += &format!("~~{text}~~"),
        }
    }

    fn label(&mut self, kind: &str, id: String) -> String {
        let next = self.notes.len() + 1;
        format!("[^{}]", self.notes.entry((kind.to_owned(), id)).or_insert(next))
    }

    fn open(&mut self, name: &str, attributes: Attributes<'_>, targets: &HashMap<&str, &str>) {
        let extra = match name {
            "p" | "tr" | "tc" => String::new(),
            "d" => return self.frames.push(Frame { text: "(".into(), extra: ")".into(), ..Frame::default() }),
            _ if EQUATION_PARTS.contains(&name) => String::new(),
            "hyperlink" => targets.get(attributes.get("id").as_str()).copied().unwrap_or_default().to_owned(),
            // The rule above the notes is stored as one.
            "footnote" | "endnote" if !["", "normal"].contains(&attributes.get("type").as_str()) => String::new(),
            "footnote" | "endnote" => format!("{}:", self.label(name, attributes.get("id"))),
            "comment" => format!("{}: {}:", self.label(name, attributes.get("id")), attributes.get("author")),
            _ => return self.open_inline(name, attributes),
        };
        self.frames.push(Frame { extra, ..Frame::default() });
    }

    fn open_inline(&mut self, name: &str, attributes: Attributes<'_>) {
        let columns = || attributes.get("val").parse::<u8>().map_or(0, usize::from);
        match name {
            "t" => self.in_text = true,
            "r" => self.run = Run { follows_raised: self.run.follows_raised, ..Run::default() },
            "vanish" => self.run.hidden = attributes.is_on(),
            "rFonts" => self.run.font = Font::named(&attributes.get("ascii")),
            "ffData" => self.field = Some(Field::default()),
            "fldChar" if attributes.get("fldCharType") == "end" => {
                let field = self.field.take().unwrap_or_default();
                self.push(field.shown());
            }
            "checkBox" | "listEntry" | "default" | "checked" | "result" => {
                self.field.iter_mut().for_each(|field| field.read(name, attributes));
            }
            "control" => self.push(&format!("[form control {}: not read]", attributes.get("name"))),
            "chart" => self.push("[chart: not read]"),
            "relIds" => self.push("[diagram: not read]"),
            "OLEObject" => self.push("[embedded object: not read]"),
            "altChunk" => self.push("[embedded document: not read]\n"),
            "pic" if !self.is_described => self.push("[image]"),
            "strike" | "dstrike" => self.run.struck |= attributes.is_on(),
            "vertAlign" => self.run.raised |= attributes.get("val") == "superscript",
            "position" => self.run.raised |= attributes.get("val").parse::<f64>().is_ok_and(|rise| rise > 0.0),
            "tab" | "ptab" => self.push("\t"),
            "br" | "cr" => self.push("\n"),
            "noBreakHyphen" => self.push("-"),
            // The sign of a sum or a product.
            "chr" => self.push(&attributes.get("val")),
            "ins" | "moveTo" => self.has_tracked_changes = true,
            "gridBefore" => self.push(&" |".repeat(columns())),
            "sym" => {
                let code = u32::from_str_radix(&attributes.get("char"), 16).ok().and_then(char::from_u32);
                let font = std::mem::replace(&mut self.run.font, Font::named(&attributes.get("font")));
                self.push_text(&code.unwrap_or('\u{f000}').to_string());
                self.run.font = font;
            }
            "docPr" => {
                self.is_described = !attributes.get("descr").is_empty();
                if self.is_described {
                    self.push(&format!("[image: {}]", attributes.get("descr")));
                }
            }
            "footnoteReference" | "endnoteReference" | "commentReference" => {
                let label = self.label(name.trim_end_matches("Reference"), attributes.get("id"));
                self.push(&label);
            }
            _ => match self.frames.last_mut() {
                Some(cell) if name == "gridSpan" => cell.extra = " |".repeat(columns().saturating_sub(1)),
                Some(brackets) if name == "begChr" => brackets.text = attributes.get("val"),
                Some(brackets) if name == "endChr" => brackets.extra = attributes.get("val"),
                Some(paragraph) => paragraph.properties.read(name, attributes),
                None => {}
            },
        }
    }

    fn close(&mut self, name: &str) {
        self.in_text = false;
        let framed = ["p", "tr", "tc", "hyperlink", "footnote", "endnote", "comment", "d"];
        if !framed.contains(&name) && !EQUATION_PARTS.contains(&name) {
            return;
        }
        let Frame { text, properties, extra } = self.frames.pop().unwrap_or_default();
        let one_line = || text.trim().replace('\n', "<br>");
        let written = match name {
            "p" => {
                let prefix = self.numbering.prefix(&properties);
                // A text box's paragraphs lie inside the one that anchors it.
                let inside =
                    self.frames.last().is_some_and(|outer| !outer.text.is_empty() && !outer.text.ends_with('\n'));
                format!("{}{}\n", if inside { "\n" } else { "" }, format!("{prefix}{text}").trim_end())
            }
            "d" => text + &extra,
            _ if EQUATION_PARTS.contains(&name) => equation_part(name, &text),
            "tr" => format!("|{text}\n"),
            "tc" => format!(" {} |{extra}", one_line().replace('|', "\\|")),
            "hyperlink" if extra.is_empty() || extra.trim_end_matches('/') == text.trim_end_matches('/') => text,
            "hyperlink" => format!("[{text}]({extra})"),
            _ if extra.is_empty() => String::new(),
            _ => format!("{extra} {}\n", one_line()),
        };
        self.push(&written);
    }
}

fn equation_part(name: &str, text: &str) -> String {
    let is_one_term = text.chars().count() == 1 || text.chars().all(|c| c.is_ascii_digit());
    let term = if is_one_term { text.to_owned() } else { format!("({text})") };
    match name {
        _ if text.is_empty() => String::new(),
        "num" => format!("{term}/"),
        "sup" => format!("^{term}"),
        "sub" => format!("_{term}"),
        "deg" => format!("{text}, "),
        "rad" => format!("root({text})"),
        _ => term,
    }
}
