//! Lays out text in one pass. White space and marks wait for the next word, so empty elements leave no trace.
//!
//! A reader says which marks are wanted from here on. At each word the writer closes those that are no longer wanted and
//! opens the new ones, so that two struck-out runs in a row become one, and no mark starts or ends with a space.

use std::rc::Rc;

use super::{Formula, Header, Mark, Style, Table};

/// Lists and quotations deeper than this are not indented further.
const MAX_INDENTS: usize = 12;

struct Indent {
    /// What its first line starts with, until that is written.
    marker: Option<String>,
    margin: String,
}

#[derive(Default)]
pub(crate) struct Writer {
    text: String,
    limit: usize,
    /// The result is plain text, with only the marks that change the meaning.
    is_plain: bool,
    indents: Vec<Indent>,
    wanted: Vec<Mark>,
    /// The marks that are under way, each with the place in `text` where it starts.
    open: Vec<(Mark, usize)>,
    /// A link that goes on over several lines is given only on the first.
    given_link: Option<Rc<str>>,
    /// Line ends owed before the next word: 2 leaves a blank line.
    breaks: u8,
    /// White space owed before the next word. Unlike `kept_space`, it is dropped at the start of a line.
    space: bool,
    kept_space: String,
    /// The text ends in a denominator or a script, which a word must not touch.
    is_open_ended: bool,
    /// Two boxes meet here, which a style sheet may have set apart.
    pub seam: bool,
    /// What stands for a line end where there can be none, as in a heading or a cell.
    joiner: Option<&'static str>,
}

impl Writer {
    /// A writer of Markdown that stops after about `limit` bytes.
    pub fn markdown(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    pub fn plain(limit: usize) -> Self {
        Self { limit, is_plain: true, ..Self::default() }
    }

    /// A writer like this one for something that must stay on one line, with a space for each line end.
    pub fn one_line(&self) -> Self {
        Self { limit: self.room(), is_plain: self.is_plain, joiner: Some(" "), ..Self::default() }
    }

    /// A writer like this one for a table's cell or a note.
    pub fn cell(&self) -> Self {
        // A table's lines cannot be marked, so its cells are.
        let wanted = self.wanted.iter().filter(|mark| matches!(mark, Mark::Hidden | Mark::Struck)).cloned().collect();
        Self { joiner: Some(if self.is_plain { " " } else { "<br>" }), wanted, ..self.one_line() }
    }

    pub fn is_markdown(&self) -> bool {
        !self.is_plain
    }

    pub fn is_one_line(&self) -> bool {
        self.joiner.is_some()
    }

    /// The bytes that may still be written.
    pub fn room(&self) -> usize {
        self.limit.saturating_sub(self.text.len())
    }

    pub fn finish(mut self) -> String {
        self.close_marks(0, None);
        self.text
    }

    pub fn end_line(&mut self) {
        self.breaks = self.breaks.max(1);
        self.kept_space.clear();
    }

    /// A line break within a paragraph. Two in a row end the paragraph.
    pub fn break_line(&mut self) {
        self.breaks = (self.breaks + 1).min(2);
        self.kept_space.clear();
    }

    pub fn end_paragraph(&mut self) {
        // A paragraph that starts a list item starts on the item's line, and keeps the list tight.
        if !self.is_at_item_start() {
            self.breaks = 2;
        }
        self.kept_space.clear();
    }

    /// Ends a list item or a definition, whose last paragraph needs no blank line after it.
    pub fn end_item(&mut self) {
        self.breaks = 1;
    }

    /// Writes running text, with each stretch of white space as one space.
    pub fn words(&mut self, text: &str) {
        for (index, word) in text.split(|c: char| c.is_ascii_whitespace() || c == '\u{a0}').enumerate() {
            self.space |= index > 0;
            if word.is_empty() {
                continue;
            }
            let starts_block =
                word.bytes().all(|byte| byte == b'#') || word.starts_with("```") || word.starts_with("~~~");
            if starts_block && !self.is_plain && self.joiner.is_none() && (self.breaks > 0 || self.text.is_empty()) {
                self.put("\\");
            }
            self.put(word);
        }
    }

    /// Writes a run of text with its spaces and tabs as they are, and with the marks of `style` in place of any others.
    pub fn run(&mut self, text: &str, style: &Style) {
        let rest = text.trim_start();
        let word = rest.trim_end();
        self.kept_space.push_str(&text[..text.len() - rest.len()]);
        if !word.is_empty() {
            self.wanted.clear();
            self.wanted.extend(style.marks());
            self.put(word);
        }
        self.kept_space.push_str(&rest[word.len()..]);
    }

    pub fn formula(&mut self, formula: &Formula) {
        // The last character is lent to the formula, so that 2 and ½ do not become 21/2.
        let touches = self.breaks == 0 && !self.space && self.kept_space.is_empty();
        let mut line = String::from_iter(self.text.chars().next_back().filter(|_| touches));
        let lent = line.len();
        formula.append_to(&mut line);

        if !line[lent..].trim().is_empty() {
            self.put(line[lent..].trim_end());
            self.is_open_ended = formula.is_open_ended();
        }
    }

    /// Writes `text` as it is, after whatever is owed.
    pub fn put(&mut self, text: &str) {
        if self.room() == 0 {
            return;
        }

        let starts_line = self.breaks > 0 || self.text.is_empty();
        let has_space = self.space || self.would_fuse(text);
        let unchanged =
            self.open.iter().zip(&self.wanted).take_while(|((open, _), wanted)| open.goes_on_as(wanted)).count();
        if starts_line {
            self.start_line();
        } else {
            let is_apart = has_space || !self.kept_space.is_empty() || unchanged < self.wanted.len();
            self.close_marks(unchanged, text.chars().next().filter(|_| !is_apart));
            self.text.push_str(if has_space { " " } else { "" });
        }
        if !starts_line || self.joiner.is_none() {
            self.text.push_str(&self.kept_space);
        }

        self.breaks = 0;
        self.space = false;
        self.seam = false;
        self.is_open_ended = false;
        self.kept_space.clear();
        let start = self.text.len();
        self.open.extend(self.wanted[self.open.len()..].iter().map(|mark| (mark.clone(), start)));
        self.text.push_str(text);
    }

    /// Whether `next` is a new word or number, and would run into the last one.
    fn would_fuse(&self, next: &str) -> bool {
        let looks_new = || next.starts_with(|c: char| c.is_uppercase() || c.is_ascii_digit() || "$€£¥".contains(c));
        let is_script = || matches!(self.wanted.last(), Some(Mark::Script(_)));
        let meets_box = self.seam && self.text.ends_with(char::is_alphanumeric) && looks_new() && !is_script();
        let meets_formula = self.is_open_ended && next.starts_with(char::is_alphanumeric);
        self.kept_space.is_empty() && (meets_box || meets_formula)
    }

    /// Closes all but the outermost `kept` marks. `after` is the character that will touch them.
    fn close_marks(&mut self, kept: usize, after: Option<char>) {
        for (mark, start) in self.open.drain(kept..).rev() {
            if let Mark::Link(url) = &mark
                && self.given_link.replace(url.clone()).is_some_and(|given| Rc::ptr_eq(&given, url))
            {
                continue;
            }
            let marked = mark.apply(&self.text[start..], self.text[..start].chars().next_back(), after);
            self.text.replace_range(start.., &marked);
        }
    }

    /// Writes whole lines as they are, without marks.
    pub fn lines(&mut self, text: &str) {
        let wanted = std::mem::take(&mut self.wanted);
        for line in text.split('\n') {
            self.end_line();
            self.put(line);
        }
        self.wanted = wanted;
    }

    pub fn table(&mut self, table: Table, header: Header) {
        let is_cut = table.is_full();
        let mut rows = table.rows;
        rows.retain(|row| !row.is_empty());
        let width = rows.iter().map(Vec::len).max().unwrap_or(0);
        if !self.is_plain && header != Header::Unknown && width > 0 {
            if header == Header::Absent {
                rows.insert(0, Vec::new());
            }
            // Markdown drops the cells that a row has beyond the header's.
            rows[0].resize(width, String::new());
            rows.insert(1, vec!["---".to_owned(); width]);
        }

        for row in rows {
            if self.is_plain {
                self.lines(&row.join("\t"));
            } else {
                let cells: Vec<String> = row.iter().map(|cell| cell.replace('|', "\\|")).collect();
                self.lines(&format!("| {} |", cells.join(" | ")));
            }
        }
        self.end_line();
        if is_cut {
            self.limit = 0;
        }
    }

    /// Marks cannot cross lines: they close here, and open again.
    fn start_line(&mut self) {
        self.close_marks(0, None);
        if let Some(joiner) = self.joiner.filter(|_| !self.text.is_empty()) {
            self.text.push_str(joiner);
        } else if !self.text.is_empty() {
            self.text.push('\n');
            if self.breaks > 1 {
                let begun = self.indents.iter().take(MAX_INDENTS).filter(|indent| indent.marker.is_none());
                self.text.push_str(begun.map(|indent| indent.margin.as_str()).collect::<String>().trim_end());
                self.text.push('\n');
            }
        }

        for (depth, indent) in self.indents.iter_mut().enumerate() {
            match indent.marker.take() {
                Some(marker) => self.text.push_str(&marker),
                None if depth < MAX_INDENTS && self.joiner.is_none() => self.text.push_str(&indent.margin),
                None => {}
            }
        }
    }

    /// Starts the next line with `marker`, and those after it with `margin`, until [`Writer::outdent`].
    pub fn indent(&mut self, marker: String, margin: String) {
        self.indents.push(Indent { marker: Some(marker), margin });
    }

    /// Starts a list item with `label`. Its further lines are indented to match, until [`Writer::outdent`].
    pub fn start_item(&mut self, label: &str) {
        self.end_line();
        self.indent(format!("{label} "), " ".repeat(label.chars().count() + 1));
    }

    pub fn is_indented(&self) -> bool {
        !self.indents.is_empty()
    }

    pub fn is_at_item_start(&self) -> bool {
        self.indents.last().is_some_and(|indent| indent.marker.is_some())
    }

    pub fn outdent(&mut self) {
        self.indents.pop();
    }

    pub fn is_in_link(&self) -> bool {
        self.wanted.iter().any(|mark| matches!(mark, Mark::Link(_)))
    }

    pub fn is_hidden_or_struck(&self) -> bool {
        self.wanted.iter().any(|mark| matches!(mark, Mark::Hidden | Mark::Struck))
    }

    /// What [`Writer::end_marks`] takes to end the marks that begin from here on.
    pub fn mark_depth(&self) -> usize {
        self.wanted.len()
    }

    /// Puts `mark` on what follows, if it adds anything there.
    pub fn begin_mark(&mut self, mark: Mark) {
        let in_script = || self.wanted.iter().any(|outer| matches!(outer, Mark::Script(_)));
        let adds = match mark {
            _ if self.is_plain && !mark.changes_meaning() => false,
            Mark::Script(_) => true,
            Mark::Link(_) => !self.is_in_link(),
            Mark::Strong | Mark::Emphasis if in_script() => false,
            _ => !self.wanted.contains(&mark),
        };
        self.wanted.extend(adds.then_some(mark));
    }

    pub fn end_marks(&mut self, depth: usize) {
        self.wanted.truncate(depth);
    }
}
