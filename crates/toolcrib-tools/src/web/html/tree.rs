//! Parses HTML as a browser does, into a tree whose depth and size are bounded.

use std::cell::Cell;
use std::time::{Duration, Instant};

use dom_query::{Document, NodeId};
use html5ever::tendril::StrTendril;
use html5ever::tokenizer::{BufferQueue, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer};
use html5ever::tree_builder::{Tracer, TreeBuilder, TreeBuilderOpts};
use html5ever::{Attribute, LocalName, TokenizerResult, local_name};

use super::compose;
use super::look::Look;

/// Deeper elements are flattened, which keeps the parser linear and every walk within a thread's stack.
pub(super) const MAX_DEPTH: usize = 160;
/// A node takes some 200 bytes, so a page gets this many, and one more for each [`BYTES_PER_NODE`].
const BASE_NODES: usize = 250_000;
const BYTES_PER_NODE: usize = 8;
/// Style sheets may select by any attribute, but the parser copies a tag's attributes each time that it reopens it.
const MAX_OTHER_ATTRIBUTES: usize = 8;
const CHUNK_BYTES: usize = 8 << 10;
/// The parser compares each attribute of a tag with all the earlier ones, and any rule of a style sheet may be tried
/// on any element, so only a clock can bound them.
const MAX_PARSE_TIME: Duration = Duration::from_secs(20);

pub(super) enum Node {
    Text(StrTendril),
    Element(Box<Element>),
}

/// What an element holds. Text is counted in bytes, without white space.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub text: usize,
    pub link_text: usize,
    pub has_code_block: bool,
    pub has_heading: bool,
    pub has_title: bool,
    pub has_table: bool,
}

impl Tally {
    pub fn prose(self) -> usize {
        self.text - self.link_text
    }
}

pub(super) struct Element {
    name: LocalName,
    attributes: Vec<Attribute>,
    pub look: Look,
    pub children: Vec<Node>,
    pub tally: Tally,
}

impl Element {
    pub fn new(name: LocalName, attributes: Vec<Attribute>, look: Look, children: Vec<Node>) -> Self {
        let mut element = Self { name, attributes, look, children, tally: Tally::default() };
        element.recount();
        element
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|attribute| &*attribute.name.local == name).map(|attribute| &*attribute.value)
    }

    pub fn classes(&self) -> impl Iterator<Item = &str> {
        self.attribute("class").unwrap_or_default().split_ascii_whitespace()
    }

    pub fn role(&self) -> &str {
        self.attribute("role").unwrap_or_default()
    }

    pub fn heading_level(&self) -> Option<usize> {
        match self.name().as_bytes() {
            [b'h', level @ b'1'..=b'6'] => Some(usize::from(level - b'0')),
            _ => None,
        }
    }

    pub fn elements(&self) -> impl Iterator<Item = &Self> {
        self.children.iter().filter_map(|child| match child {
            Node::Element(element) => Some(&**element),
            Node::Text(_) => None,
        })
    }

    /// The outermost elements beneath this one that `wanted` accepts.
    pub fn find(&self, wanted: &dyn Fn(&Self) -> bool) -> Vec<&Self> {
        let mut found = Vec::new();
        self.find_into(wanted, &mut found);
        found
    }

    fn find_into<'a>(&'a self, wanted: &dyn Fn(&Self) -> bool, found: &mut Vec<&'a Self>) {
        for child in self.elements() {
            if wanted(child) { found.push(child) } else { child.find_into(wanted, found) }
        }
    }

    /// The outermost elements beneath this one with the tag `name`.
    pub fn named(&self, name: &str) -> Vec<&Self> {
        self.find(&|element| element.name() == name)
    }

    /// Whether this is a script that holds a formula.
    pub fn is_tex(&self) -> bool {
        self.name() == "script" && self.attribute("type").is_some_and(|kind| kind.starts_with("math/tex"))
    }

    /// The text as written, with a line break for each `br` and each block, and with the marks that change its meaning.
    pub fn text(&self) -> String {
        let mut text = String::new();
        self.append_text(&mut text);
        text
    }

    fn append_text(&self, text: &mut String) {
        let end_line = |text: &mut String| {
            if matches!(self.name(), "div" | "p" | "li" | "tr") && !text.is_empty() && !text.ends_with('\n') {
                text.push('\n');
            }
        };
        end_line(text);
        for child in &self.children {
            match child {
                Node::Text(part) => text.push_str(part),
                Node::Element(element) if element.name() == "br" => text.push('\n'),
                Node::Element(element) => match element.look.marks_within(self.look).next() {
                    Some(mark) if element.tally.text > 0 => {
                        let marked = mark.apply(&element.text(), text.chars().next_back(), None);
                        text.push_str(&marked);
                    }
                    _ => element.append_text(text),
                },
            }
        }
        end_line(text);
    }

    /// Drops the descendants that `unwanted(parent, child)` picks, and recounts. Returns how much prose went.
    pub fn prune(&mut self, unwanted: &dyn Fn(&Self, &Self) -> bool) -> usize {
        let mut children = std::mem::take(&mut self.children);
        let mut dropped = 0;
        children.retain_mut(|child| {
            let Node::Element(element) = child else { return true };
            let goes = unwanted(self, element);
            dropped += if goes { element.tally.prose() } else { element.prune(unwanted) };
            !goes
        });
        self.children = children;
        self.recount();
        dropped
    }

    pub fn recount(&mut self) {
        let mut tally = Tally::default();
        for child in &self.children {
            match child {
                Node::Text(text) => tally.text += text.bytes().filter(|byte| !byte.is_ascii_whitespace()).count(),
                Node::Element(element) => {
                    tally.text += element.tally.text;
                    tally.link_text += element.tally.link_text;
                    tally.has_code_block |= element.tally.has_code_block || element.name() == "pre";
                    tally.has_heading |= element.tally.has_heading || element.heading_level().is_some();
                    tally.has_title |= element.tally.has_title || element.name() == "h1";
                    tally.has_table |= element.tally.has_table || element.name() == "table";
                }
            }
        }
        if self.name() == "a" && self.attribute("href").is_some() {
            tally.link_text = tally.text;
        }
        self.tally = tally;
    }
}

/// The document, and whether all of `html` is in it.
pub(super) fn parse(html: &str) -> (Element, bool) {
    let options = TreeBuilderOpts { scripting_enabled: false, ..TreeBuilderOpts::default() };
    let builder = TreeBuilder::new(Document::default(), options);
    let max_nodes = (html.len() / 2 + 1000).min(BASE_NODES + html.len() / BYTES_PER_NODE);
    let tokenizer = Tokenizer::new(Bounds { builder, max_nodes }, Default::default());
    let (began, input, mut rest) = (Instant::now(), BufferQueue::default(), html);
    while !rest.is_empty() && !tokenizer.sink.is_full() && began.elapsed() < MAX_PARSE_TIME {
        let (chunk, after) = rest.split_at(rest.floor_char_boundary(CHUNK_BYTES));
        input.push_back(chunk.into());
        while !matches!(tokenizer.feed(&input), TokenizerResult::Done) {}
        tokenizer.sink.builder.sink.errors.borrow_mut().clear();
        rest = after;
    }
    tokenizer.end();
    let (document, is_styled) = compose::document(tokenizer.sink.builder.sink.root(), began + MAX_PARSE_TIME);
    (document, is_styled && rest.is_empty() && !tokenizer.sink.is_full())
}

/// Stands between the tokenizer and the tree builder, which may copy each open element for every paragraph.
struct Bounds {
    builder: TreeBuilder<NodeId, Document>,
    max_nodes: usize,
}

impl Bounds {
    fn is_full(&self) -> bool {
        self.builder.sink.tree.len() > self.max_nodes
    }

    fn open_elements(&self) -> usize {
        struct Counter(Cell<usize>);
        impl Tracer for Counter {
            type Handle = NodeId;

            fn trace_handle(&self, _: &NodeId) {
                self.0.update(|count| count + 1);
            }
        }
        let counter = Counter(Cell::new(0));
        self.builder.trace_handles(&counter);
        counter.0.get()
    }
}

/// The attributes that the conversion reads.
pub(super) fn is_used(attribute: &str) -> bool {
    matches!(attribute, "href" | "src" | "alt" | "alttext" | "class" | "id" | "role" | "style" | "hidden" | "type")
        || matches!(attribute, "aria-hidden" | "colspan" | "rowspan" | "start" | "checked" | "http-equiv" | "content")
        || matches!(attribute, "data-lang" | "data-language" | "data-src" | "title" | "rel" | "reversed" | "value")
        || matches!(attribute, "aria-label" | "aria-controls" | "disabled" | "encoding" | "media" | "slot" | "name")
        || matches!(attribute, "shadowrootmode" | "shadowroot" | "linethickness" | "notation" | "separators")
        || matches!(attribute, "open" | "close")
}

impl TokenSink for Bounds {
    type Handle = NodeId;

    fn process_token(&self, mut token: Token, line: u64) -> TokenSinkResult<NodeId> {
        if self.is_full() {
            return TokenSinkResult::Continue;
        }
        if let Token::TagToken(tag) = &mut token
            && tag.kind == TagKind::StartTag
        {
            let mut others = 0;
            tag.attrs.retain(|attribute| {
                let is_used = is_used(&attribute.name.local);
                others += usize::from(!is_used);
                is_used || others <= MAX_OTHER_ATTRIBUTES
            });
            // Without their tags, the contents of these would be taken for text.
            let headroom = if matches!(&*tag.name, "script" | "style") { 4 } else { 0 };
            if self.open_elements() >= MAX_DEPTH + headroom {
                tag.name = if super::is_block(&tag.name) { local_name!("br") } else { local_name!("wbr") };
                tag.self_closing = true;
            }
        }
        self.builder.process_token(token, line)
    }

    fn end(&self) {
        self.builder.end();
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&self) -> bool {
        self.builder.adjusted_current_node_present_but_not_in_html_namespace()
    }
}
