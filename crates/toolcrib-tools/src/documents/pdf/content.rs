//! Rewrites a page as one stream of nothing but text operators.
//!
//! Left to itself the library skips the `'` and `"` operators, loses the position and confuses the fonts of nested
//! forms, and panics on colours and images that have no bearing on the text.

use pdf_extract::content::{Content, Operation};
use pdf_extract::{Dictionary, Document, Object, ObjectId, Stream, decode_text_string};

use crate::documents::symbols::Font;

const KEPT: [&str; 17] =
    ["BT", "ET", "cm", "q", "Q", "TJ", "Tj", "Tc", "Tw", "Tz", "TL", "Ts", "Tm", "Td", "TD", "T*", "Tf"];
const MAX_FORM_DEPTH: usize = 16;
/// A picture of this many pixels may be a scan, or a figure with words in it.
const LARGE_PICTURE_PIXELS: i64 = 500_000;

/// What the library does not tell of the strings that it shows.
#[derive(Clone, Default)]
pub(super) struct Shown {
    pub font: Font,
    /// The text that the file gives in place of the string's own. After the first string of a span it is empty.
    pub actual: Option<String>,
}

pub(super) struct Simplified {
    pub stream: ObjectId,
    /// Nothing had to be left out.
    pub whole: bool,
    pub has_large_picture: bool,
    /// One for each string, in order.
    pub strings: Vec<Shown>,
}

/// Replaces the page's content and resources.
pub(super) fn simplify(document: &mut Document, page: ObjectId) -> Option<Simplified> {
    let mut flat = Flat {
        document,
        operations: Vec::new(),
        fonts: Vec::new(),
        whole: true,
        has_large_picture: false,
        strings: Vec::new(),
        font: Font::Ordinary,
        saved_fonts: Vec::new(),
        spans: Vec::new(),
    };
    let mut ancestors =
        std::iter::successors(document.get_dictionary(page).ok(), |node| flat.entry(node, b"Parent")).take(64);
    let resources = ancestors.find_map(|node| flat.entry(node, b"Resources"));
    drop(ancestors);
    let mut bytes = Vec::new();
    for id in document.get_page_contents(page) {
        match document.get_object(id).and_then(Object::as_stream).ok().and_then(plain) {
            Some(part) => bytes.extend(part.into_iter().chain([b'\n'])),
            None => flat.whole = false,
        }
    }
    flat.add(&bytes, resources, 0);

    let fonts: Dictionary =
        flat.fonts.iter().enumerate().map(|(index, font)| (format!("F{index}"), (*font).clone())).collect();
    let Flat { operations, whole, has_large_picture, strings, .. } = flat;
    let content = Content { operations }.encode().ok()?;
    let stream = document.add_object(Stream::new(Dictionary::new(), content));
    let page = document.get_dictionary_mut(page).ok()?;
    page.set("Contents", stream);
    page.set("Resources", Dictionary::from_iter([("Font", Object::from(fonts))]));
    // The library insists on a box, and the layout does not use it.
    page.set("MediaBox", vec![Object::from(0); 4]);
    page.remove(b"ArtBox");
    Some(Simplified { stream, whole, has_large_picture, strings })
}

fn plain(stream: &Stream) -> Option<Vec<u8>> {
    match stream.dict.has(b"Filter") && !stream.content.is_empty() {
        true => stream.decompressed_content().ok().filter(|bytes| !bytes.is_empty() || stream.content.len() < 32),
        false => Some(stream.content.clone()),
    }
}

struct Flat<'a> {
    document: &'a Document,
    operations: Vec<Operation>,
    fonts: Vec<&'a Object>,
    whole: bool,
    has_large_picture: bool,
    strings: Vec<Shown>,
    font: Font,
    saved_fonts: Vec<Font>,
    /// The actual text of each open span of marked content.
    spans: Vec<Option<String>>,
}

impl<'a> Flat<'a> {
    fn entry(&self, dictionary: &'a Dictionary, key: &[u8]) -> Option<&'a Dictionary> {
        dictionary.get_deref(key, self.document).and_then(Object::as_dict).ok()
    }

    fn resource(&self, resources: Option<&'a Dictionary>, kind: &[u8], name: &Object) -> Option<&'a Object> {
        self.entry(resources?, kind)?.get_deref(name.as_name().ok()?, self.document).ok()
    }

    fn push(&mut self, operator: &str, operands: &[Object]) {
        match (operator, operands) {
            ("q", _) => self.saved_fonts.push(self.font),
            ("Q", _) => self.font = self.saved_fonts.pop().unwrap_or(self.font),
            ("Tj" | "TJ", [shown, ..]) => {
                let pieces = shown.as_array().map_or(std::slice::from_ref(shown), Vec::as_slice);
                for _ in pieces.iter().filter(|piece| piece.as_str().is_ok()) {
                    let actual = self.spans.iter_mut().flatten().next().map(std::mem::take);
                    self.strings.push(Shown { font: self.font, actual });
                }
            }
            _ => {}
        }
        self.operations.push(Operation::new(operator, operands.to_vec()));
    }

    fn add(&mut self, bytes: &[u8], resources: Option<&'a Dictionary>, depth: usize) {
        let content = Content::decode_strict(bytes).or_else(|_| {
            self.whole = false;
            Content::decode(bytes)
        });
        for operation in content.map(|content| content.operations).unwrap_or_default() {
            match (operation.operator.as_str(), operation.operands.as_slice()) {
                ("Tf", [name, size]) => match self.resource(resources, b"Font", name) {
                    Some(font) => {
                        let index =
                            self.fonts.iter().position(|known| std::ptr::eq(*known, font)).unwrap_or_else(|| {
                                self.fonts.push(font);
                                self.fonts.len() - 1
                            });
                        let name =
                            font.as_dict().and_then(|font| font.get_deref(b"BaseFont", self.document)?.as_name());
                        self.font = Font::named(&String::from_utf8_lossy(name.unwrap_or_default()));
                        self.push("Tf", &[Object::Name(format!("F{index}").into()), size.clone()]);
                    }
                    None => self.whole = false,
                },
                ("'" | "\"", [spacing @ .., text]) => {
                    ["Tw", "Tc"]
                        .into_iter()
                        .zip(spacing.chunks(1))
                        .for_each(|(operator, value)| self.push(operator, value));
                    self.push("T*", &[]);
                    self.push("Tj", std::slice::from_ref(text));
                }
                ("Do", [name]) => self.add_form(name, resources, depth),
                ("BMC" | "BDC", operands) => {
                    let actual = operands.get(1).and_then(|it| it.as_dict().ok()?.get(b"ActualText").ok());
                    self.spans.push(actual.and_then(|text| decode_text_string(text).ok()));
                }
                ("EMC", _) => _ = self.spans.pop(),
                (operator, operands) if KEPT.contains(&operator) => self.push(operator, operands),
                _ => {}
            }
        }
    }

    fn add_form(&mut self, name: &Object, resources: Option<&'a Dictionary>, depth: usize) {
        let object = self.resource(resources, b"XObject", name).and_then(|object| object.as_stream().ok());
        let side = |key: &[u8]| object.and_then(|image| image.dict.get(key).ok()?.as_i64().ok()).unwrap_or(0);
        self.has_large_picture |= side(b"Width").saturating_mul(side(b"Height")) >= LARGE_PICTURE_PIXELS;
        let is_form =
            |form: &&Stream| form.dict.get(b"Subtype").and_then(Object::as_name).is_ok_and(|kind| kind == b"Form");
        let Some(form) = object.filter(is_form) else { return };
        let Some(bytes) = plain(form).filter(|_| depth < MAX_FORM_DEPTH) else {
            self.whole = false;
            return;
        };
        self.push("q", &[]);
        if let Ok(matrix) = form.dict.get(b"Matrix").and_then(Object::as_array) {
            self.push("cm", matrix);
        }
        self.add(&bytes, self.entry(&form.dict, b"Resources").or(resources), depth + 1);
        self.push("Q", &[]);
    }
}
