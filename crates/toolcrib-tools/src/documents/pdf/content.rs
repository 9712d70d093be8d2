//! Rewrites a page as one stream of nothing but text operators.
//!
//! Left to itself the library skips the `'` and `"` operators, loses the position and confuses the fonts of nested
//! forms, and panics on colours and images that have no bearing on the text. What is taken out goes to
//! [`Graphics`], since it decides which of the text can be seen.

use pdf_extract::content::{Content, Operation};
use pdf_extract::{Dictionary, Document, Object, ObjectId, Stream, decode_text_string};

use super::drawing::{Drawing, Ink};
use super::geometry::{Matrix, Rect, numbers};
use super::graphics::Graphics;
use super::layers::Layers;
use crate::documents::symbols::Font;

const KEPT: [&str; 17] =
    ["BT", "ET", "cm", "q", "Q", "TJ", "Tj", "Tc", "Tw", "Tz", "TL", "Ts", "Tm", "Td", "TD", "T*", "Tf"];
const MAX_FORM_DEPTH: usize = 16;
/// A picture of this many pixels may be a scan, or a figure with words in it.
const LARGE_PICTURE_PIXELS: i64 = 500_000;
/// Stands in for the size of a page that gives none.
const LARGEST_PAGE: [f64; 4] = [-14400.0, -14400.0, 14400.0, 14400.0];

/// What the library does not tell of the strings that it shows.
#[derive(Clone, Default)]
pub(super) struct Shown {
    pub font: Font,
    pub is_type_3: bool,
    pub ink: Ink,
    pub is_in_hidden_layer: bool,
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
    pub drawing: Drawing,
}

/// What a page says itself or inherits.
fn inherited<'a>(document: &'a Document, page: ObjectId, key: &[u8]) -> Option<&'a Object> {
    let parent = |node: &&'a Dictionary| node.get_deref(b"Parent", document).and_then(Object::as_dict).ok();
    let mut ancestors = std::iter::successors(document.get_dictionary(page).ok(), parent).take(64);
    ancestors.find_map(|node| node.get_deref(key, document).ok())
}

/// How a viewer turns the page. All places are worked out as they are after that.
pub(super) fn turn(document: &Document, page: ObjectId) -> Matrix {
    Matrix::turning(inherited(document, page, b"Rotate").and_then(|degrees| degrees.as_i64().ok()).unwrap_or(0))
}

fn visible_part(document: &Document, page: ObjectId) -> Rect {
    let turn = turn(document, page);
    let named = |key: &[u8]| turn.place(&numbers(inherited(document, page, key)?.as_array().ok()?));
    let boxes = [named(b"CropBox"), named(b"MediaBox"), turn.place(&LARGEST_PAGE)];
    boxes.into_iter().flatten().find(|it| it.width() > 0.0 && it.height() > 0.0).unwrap_or_default()
}

/// Replaces the page's content and resources.
pub(super) fn simplify(document: &mut Document, page: ObjectId, layers: &Layers) -> Option<Simplified> {
    let mut flat = Flat {
        document,
        layers,
        operations: Vec::new(),
        fonts: Vec::new(),
        whole: true,
        has_large_picture: false,
        strings: Vec::new(),
        graphics: Graphics::new(visible_part(document, page)),
        spans: Vec::new(),
    };
    flat.push("cm", &turn(document, page).0.map(|number| Object::from(number as i64)));

    let resources = inherited(document, page, b"Resources").and_then(|resources| resources.as_dict().ok());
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
    let Flat { operations, whole, has_large_picture, strings, graphics, .. } = flat;
    let content = Content { operations }.encode().ok()?;
    let stream = document.add_object(Stream::new(Dictionary::new(), content));
    let page = document.get_dictionary_mut(page).ok()?;
    page.set("Contents", stream);
    page.set("Resources", Dictionary::from_iter([("Font", Object::from(fonts))]));
    // The library insists on a box, and the layout does not use it.
    page.set("MediaBox", vec![Object::from(0); 4]);
    page.remove(b"ArtBox");
    Some(Simplified { stream, whole, has_large_picture, strings, drawing: graphics.drawing })
}

fn plain(stream: &Stream) -> Option<Vec<u8>> {
    match stream.dict.has(b"Filter") && !stream.content.is_empty() {
        true => stream.decompressed_content().ok().filter(|bytes| !bytes.is_empty() || stream.content.len() < 32),
        false => Some(stream.content.clone()),
    }
}

/// A stretch of marked content.
struct Span {
    actual: Option<String>,
    /// It lies in no layer that is off.
    is_shown: bool,
}

struct Flat<'a> {
    document: &'a Document,
    layers: &'a Layers,
    operations: Vec<Operation>,
    fonts: Vec<&'a Object>,
    whole: bool,
    has_large_picture: bool,
    strings: Vec<Shown>,
    graphics: Graphics,
    spans: Vec<Span>,
}

impl<'a> Flat<'a> {
    fn entry(&self, dictionary: &'a Dictionary, key: &[u8]) -> Option<&'a Dictionary> {
        dictionary.get_deref(key, self.document).and_then(Object::as_dict).ok()
    }

    fn resource(&self, resources: Option<&'a Dictionary>, kind: &[u8], name: &Object) -> Option<&'a Object> {
        self.entry(resources?, kind)?.get_deref(name.as_name().ok()?, self.document).ok()
    }

    fn is_shown(&self) -> bool {
        self.spans.last().is_none_or(|span| span.is_shown)
    }

    /// Whether content that belongs to `layer` is shown here.
    fn shows(&self, layer: Option<&Object>) -> bool {
        self.is_shown() && layer.is_none_or(|layer| self.layers.shows(self.document, layer))
    }

    /// Carries out an operator, and keeps it if the library needs it.
    fn push(&mut self, operator: &str, operands: &[Object]) {
        self.graphics.apply(operator, operands, self.is_shown());
        if let ("Tj" | "TJ", [shown, ..]) = (operator, operands) {
            let pieces = shown.as_array().map_or(std::slice::from_ref(shown), Vec::as_slice);
            for _ in pieces.iter().filter(|piece| piece.as_str().is_ok()) {
                let actual = self.spans.iter_mut().find_map(|span| span.actual.as_mut()).map(std::mem::take);
                self.strings.push(Shown {
                    font: self.graphics.state.font,
                    is_type_3: self.graphics.state.is_type_3,
                    ink: self.graphics.ink(),
                    is_in_hidden_layer: !self.is_shown(),
                    actual,
                });
            }
        }
        if KEPT.contains(&operator) {
            self.operations.push(Operation::new(operator, operands.to_vec()));
        }
    }

    fn set_font(&mut self, font: &'a Object, size: &Object) {
        let index = self.fonts.iter().position(|known| std::ptr::eq(*known, font)).unwrap_or_else(|| {
            self.fonts.push(font);
            self.fonts.len() - 1
        });
        let document = self.document;
        let name =
            |key: &[u8]| font.as_dict().and_then(|font| font.get_deref(key, document)?.as_name()).unwrap_or_default();
        self.graphics.state.font = Font::named(&String::from_utf8_lossy(name(b"BaseFont")));
        self.graphics.state.is_type_3 = name(b"Subtype") == b"Type3";
        self.push("Tf", &[Object::Name(format!("F{index}").into()), size.clone()]);
    }

    /// `operands` are a tag, and properties that are given in place or by name.
    fn begin_span(&mut self, operands: &[Object], resources: Option<&'a Dictionary>) {
        let named = |name: &Object| self.entry(resources?, b"Properties")?.get(name.as_name().ok()?).ok();
        let properties = operands.get(1).map(|given| named(given).unwrap_or(given));
        let actual =
            properties.and_then(|it| self.document.dereference(it).ok()?.1.as_dict().ok()?.get(b"ActualText").ok());
        let is_layer = operands.first().and_then(|tag| tag.as_name().ok()).is_some_and(|tag| tag == b"OC");

        let actual = actual.and_then(|text| decode_text_string(text).ok());
        let is_shown = self.shows(properties.filter(|_| is_layer));
        self.spans.push(Span { actual, is_shown });
    }

    fn add(&mut self, bytes: &[u8], resources: Option<&'a Dictionary>, depth: usize) {
        let content = Content::decode_strict(bytes).or_else(|_| {
            self.whole = false;
            Content::decode(bytes)
        });
        for operation in content.map(|content| content.operations).unwrap_or_default() {
            match (operation.operator.as_str(), operation.operands.as_slice()) {
                ("Tf", [name, size]) => match self.resource(resources, b"Font", name) {
                    Some(font) => self.set_font(font, size),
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
                ("gs", [name]) => {
                    if let Some(parameters) =
                        self.resource(resources, b"ExtGState", name).and_then(|it| it.as_dict().ok())
                    {
                        self.graphics.set_parameters(parameters);
                    }
                }
                ("BMC" | "BDC", operands) => self.begin_span(operands, resources),
                ("EMC", _) => _ = self.spans.pop(),
                (operator, operands) => self.push(operator, operands),
            }
        }
    }

    fn add_form(&mut self, name: &Object, resources: Option<&'a Dictionary>, depth: usize) {
        let object = self.resource(resources, b"XObject", name).and_then(|object| object.as_stream().ok());
        let side = |key: &[u8]| object.and_then(|image| image.dict.get(key).ok()?.as_i64().ok()).unwrap_or(0);
        self.has_large_picture |= side(b"Width").saturating_mul(side(b"Height")) >= LARGE_PICTURE_PIXELS;
        let is_form =
            |form: &&Stream| form.dict.get(b"Subtype").and_then(Object::as_name).is_ok_and(|kind| kind == b"Form");
        let is_shown = self.shows(object.and_then(|object| object.dict.get(b"OC").ok()));
        let Some(form) = object.filter(is_form) else {
            if is_shown {
                self.graphics.add_picture();
            }
            return;
        };
        let Some(bytes) = plain(form).filter(|_| depth < MAX_FORM_DEPTH) else {
            self.whole = false;
            return;
        };

        let outer_spans = self.spans.len();
        self.spans.push(Span { actual: None, is_shown });
        self.push("q", &[]);
        if let Ok(matrix) = form.dict.get(b"Matrix").and_then(Object::as_array) {
            self.push("cm", matrix);
        }
        self.graphics
            .enter_form(&form.dict.get(b"BBox").and_then(Object::as_array).map(|it| numbers(it)).unwrap_or_default());
        self.add(&bytes, self.entry(&form.dict, b"Resources").or(resources), depth + 1);
        self.push("Q", &[]);
        self.spans.truncate(outer_spans);
    }
}
