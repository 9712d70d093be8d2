//! Renders a tree as Markdown for a model: no padding, and no escapes inside names such as `__init__`.

use url::Url;

use super::look::Look;
use super::tree::{Element, Node};
use super::{mathml, table};
use crate::markup::{Mark, Numerals, Writer};

pub(super) struct Renderer<'a> {
    pub out: Writer,
    pub base: Option<&'a Url>,
    /// The language that an enclosing element gave to code.
    pub language: Option<&'a str>,
}

impl<'a> Renderer<'a> {
    /// Writes what `write` does with the marks of the element's look.
    fn marked(&mut self, element: &Element, write: impl FnOnce(&mut Self)) {
        let depth = self.out.mark_depth();
        for mark in element.look.marks_within(Look::default()) {
            self.out.begin_mark(mark);
        }
        write(self);
        self.out.end_marks(depth);
    }

    pub fn children(&mut self, element: &'a Element) {
        self.marked(element, |this| this.unmarked_children(element));
    }

    fn unmarked_children(&mut self, element: &'a Element) {
        let mut after_box = false;
        for child in &element.children {
            let is_box =
                matches!(child, Node::Element(one) if matches!(one.name(), "span" | "time" | "label" | "small"));
            self.out.seam |= after_box && is_box;
            after_box = is_box;
            match child {
                _ if self.out.room() == 0 => break,
                Node::Text(text) if element.look.is_unreadable => {
                    let depth = self.out.mark_depth();
                    self.out.begin_mark(Mark::Hidden);
                    self.out.words(text);
                    self.out.end_marks(depth);
                }
                Node::Text(text) => self.out.words(text),
                Node::Element(element) => self.element(element),
            }
        }
    }

    fn element(&mut self, element: &'a Element) {
        let outer_language = self.language;
        self.language = language(element).or(outer_language);
        let holds_blocks = element.tally.has_code_block || element.tally.has_table || element.tally.has_heading;
        match element.name() {
            "br" => self.out.break_line(),
            "hr" => self.out.end_paragraph(),
            "pre" | "xmp" | "listing" => self.marked(element, |this| this.code_block(element)),
            "code" | "tt" | "kbd" | "samp" if !holds_blocks => {
                self.marked(element, |this| this.inline_code(&element.text()));
            }
            "strong" | "b" if !holds_blocks => self.stressed(Mark::Strong, element),
            "em" | "i" | "var" if !holds_blocks => self.stressed(Mark::Emphasis, element),
            "a" => match element.attribute("href").and_then(|href| self.target(href)) {
                Some(url) => self.span(Mark::Link(url.into()), element),
                None => self.children(element),
            },
            // How a word is pronounced, in small letters above it.
            "rt" => {
                self.out.put("(");
                self.children(element);
                self.out.put(")");
            }
            "img" => self.image(element),
            "input" if element.attribute("type") == Some("checkbox") && self.out.is_at_item_start() => {
                self.out.words(if element.attribute("checked").is_some() { "[x] " } else { "[ ] " });
            }
            "math" | "script" => self.marked(element, |this| match mathml::tex(element) {
                Some(source) => this.out.words(&format!("${}$", source.trim())),
                None => this.out.formula(&mathml::formula(element)),
            }),
            "annotation" => {}
            "button" => {
                self.out.words(" ");
                self.children(element);
                self.out.words(" ");
            }
            "select" => {
                let options: Vec<String> = element.named("option").into_iter().map(Element::text).collect();
                self.out.words(&format!(" ({}) ", super::one_line(&options.join(" / "))));
            }
            "iframe" => self.frame(element),
            "ul" | "ol" | "menu" => self.list(element),
            "li" => self.item("-", element),
            "dd" => self.item(if self.out.is_markdown() { ":" } else { " " }, element),
            "blockquote" if self.out.is_markdown() => self.quotation(element),
            "table" if !self.out.is_one_line() && table::holds_data(element) => table::render(self, element),
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => self.heading(element),
            name if super::is_block(name) => self.paragraph(element),
            _ if element.look.is_block => {
                self.out.end_line();
                self.children(element);
                self.out.end_line();
            }
            _ => self.children(element),
        }
        self.language = outer_language;
    }

    pub fn paragraph(&mut self, element: &'a Element) {
        self.out.end_paragraph();
        self.children(element);
        self.out.end_paragraph();
    }

    fn quotation(&mut self, element: &'a Element) {
        self.out.end_paragraph();
        self.out.indent("> ".into(), "> ".into());
        self.children(element);
        self.out.outdent();
        self.out.end_paragraph();
    }

    fn heading(&mut self, element: &'a Element) {
        if self.out.is_one_line() || element.tally.has_code_block || element.tally.has_table {
            return self.paragraph(element);
        }
        let mut line = self.writing_to(self.out.one_line());
        // A heading reads best bare, and a signature's links to every type would bury it.
        line.base = self.base.filter(|_| element.tally.prose() == 0);
        line.unmarked_children(element);
        let line = line.out.finish();
        self.out.end_paragraph();
        if !line.is_empty() {
            let level = element.heading_level().filter(|_| self.out.is_markdown());
            self.out.indent(level.map(|level| "#".repeat(level) + " ").unwrap_or_default(), String::new());
            self.marked(element, |this| this.out.put(&line));
            self.out.outdent();
        }
        self.out.end_paragraph();
    }

    /// A renderer like this one that writes to `out`.
    pub fn writing_to(&self, out: Writer) -> Self {
        Self { out, ..*self }
    }

    fn stressed(&mut self, mark: Mark, element: &'a Element) {
        // Marks round `**kwargs` would hide how many stars it has.
        if element.tally.text < 200 && element.text().contains('*') {
            self.children(element);
        } else {
            self.span(mark, element);
        }
    }

    fn span(&mut self, mark: Mark, element: &'a Element) {
        self.marked(element, |this| {
            this.out.begin_mark(mark);
            this.unmarked_children(element);
        });
    }

    /// The absolute URL of a link that leads off the page.
    fn target(&self, href: &str) -> Option<String> {
        let href =
            Some(href.trim()).filter(|href| self.out.is_markdown() && !href.is_empty() && !href.starts_with('#'))?;
        let url =
            self.base?.join(href).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "mailto" | "ftp"))?;
        if url.fragment().is_some() && self.base?.as_str() == &url[..url::Position::AfterQuery] {
            return None;
        }
        let url = String::from(url);
        let balanced = url.matches('(').count() == url.matches(')').count();
        Some(if balanced { url } else { url.replace('(', "%28").replace(')', "%29") })
    }

    fn image(&mut self, element: &Element) {
        let alt = super::one_line(element.attribute("alt").unwrap_or_default());
        if alt.is_empty() {
            return;
        }
        // Within a link, such as a badge, the link is what matters.
        let sources = ["data-src", "src"].into_iter().filter(|_| !self.out.is_in_link());
        match sources.filter_map(|name| element.attribute(name)).find_map(|source| self.target(source)) {
            Some(url) => self.out.put(&format!("![{alt}]({url})")),
            None => self.out.words(&alt),
        }
    }

    /// An embedded video, map or page, as a link to it.
    fn frame(&mut self, element: &Element) {
        if let Some(url) = element.attribute("src").and_then(|source| self.target(source)) {
            self.out.end_paragraph();
            self.out.put(&format!("[{}]({url})", super::one_line(element.attribute("title").unwrap_or_default())));
            self.out.end_paragraph();
        }
    }

    fn list(&mut self, element: &'a Element) {
        let given = |element: &Element, name: &str| element.attribute(name)?.trim().parse::<i64>().ok();
        let numerals =
            |element: &Element| element.look.numerals.or_else(|| Numerals::named(element.attribute("type")?));
        let of_list = numerals(element).or((element.name() == "ol").then_some(Numerals::DECIMAL));
        let (first, step) = match element.attribute("reversed") {
            Some(_) => (element.elements().count() as i64, -1),
            None => (1, 1),
        };
        let mut number = given(element, "start").unwrap_or(first);
        if !self.out.is_indented() {
            self.out.end_paragraph();
        }

        self.marked(element, |this| {
            for child in &element.children {
                match child {
                    Node::Element(item) if item.name() == "li" => {
                        number = given(item, "value").unwrap_or(number);
                        let label = numerals(item).or(of_list).map(|numerals| numerals.spell(number));
                        this.item(&label.filter(|it| !it.is_empty()).map_or("-".to_owned(), |it| it + "."), item);
                        number = number.saturating_add(step);
                    }
                    Node::Element(other) => this.element(other),
                    Node::Text(text) => this.out.words(text),
                }
            }
        });
        self.out.end_paragraph();
    }

    fn item(&mut self, label: &str, element: &'a Element) {
        if element.name() == "dd" {
            self.out.end_item();
        }
        self.out.start_item(label);
        self.children(element);
        let written = !self.out.is_at_item_start();
        self.out.outdent();
        if written {
            self.out.end_item();
        }
    }

    fn inline_code(&mut self, text: &str) {
        let code = super::one_line(text);
        let edge = |space: bool| if space { " " } else { "" };
        self.out.words(edge(text.starts_with(char::is_whitespace)));
        self.code_span(&code);
        self.out.words(edge(text.ends_with(char::is_whitespace)));
    }

    fn code_span(&mut self, code: &str) {
        if code.trim().is_empty() {
            return;
        }
        let fence = if self.out.is_markdown() { fence(code, 1) } else { String::new() };
        let pad = if fence.len() > 1 { " " } else { "" };
        self.out.put(&format!("{fence}{pad}{code}{pad}{fence}"));
    }

    fn code_block(&mut self, element: &Element) {
        let text = element.text().replace('\u{a0}', " ");
        let code = text.trim_start_matches('\n').trim_end();
        self.out.end_paragraph();
        // A fence cannot be marked, so a line before it is.
        if !self.out.is_one_line() && self.out.is_hidden_or_struck() {
            self.out.put("the code below");
        }
        if self.out.is_one_line() {
            for line in code.lines() {
                self.code_span(line);
                self.out.end_line();
            }
        } else if self.out.is_markdown() && !code.is_empty() {
            let language = element.elements().find_map(language).or(self.language).unwrap_or_default();
            let fence = fence(code, 3);
            self.out.lines(&format!("{fence}{language}\n{code}\n{fence}"));
        } else if !code.is_empty() {
            self.out.lines(code);
        }
        self.out.end_paragraph();
    }
}

/// A run of backticks longer than any in `code`.
fn fence(code: &str, shortest: usize) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(shortest.max(longest + 1))
}

/// The language that the common highlighters record on a code block or round it.
fn language(element: &Element) -> Option<&str> {
    if !matches!(element.name(), "pre" | "code" | "div" | "figure") {
        return None;
    }
    let prefixes = ["language-", "lang-", "highlight-source-", "highlight-"];
    let by_class = element.classes().find_map(|class| {
        prefixes.iter().find_map(|prefix| class.strip_prefix(prefix)).or((class == "rust").then_some(class))
    });
    let name = element.attribute("data-lang").or(element.attribute("data-language")).or(by_class)?;
    let plausible =
        name.len() <= 20 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+#-_".contains(&byte));
    let near_code = element.name() != "div" || element.elements().count() <= 3;
    (plausible && near_code && !matches!(name, "default" | "none")).then_some(name)
}
