//! What a viewer draws over a page: the values of form fields, links, strike-outs and comments.

use pdf_extract::{Dictionary, Document, Object, ObjectId, decode_text_string};
use toolcrib_core::text::shorten;

use super::geometry::{Matrix, Rect, numbers};
use super::layers::Layers;

/// The flags of an annotation that no viewer shows.
const HIDDEN: i64 = 2 | 32;
const PASSWORD: i64 = 1 << 13;
const PUSH_BUTTON: i64 = 1 << 16;

pub(super) enum Annotation {
    /// A form field's name and value.
    Field {
        text: String,
        place: Rect,
    },
    /// These two mark the text in their `places`.
    Link {
        url: String,
        places: Vec<Rect>,
    },
    StrikeOut {
        places: Vec<Rect>,
    },
    /// Words that have no place in the page's text.
    Remark(String),
}

pub(super) fn of_page(document: &Document, page: ObjectId, layers: &Layers) -> Vec<Annotation> {
    let list = document.get_dictionary(page).and_then(|page| page.get_deref(b"Annots", document)?.as_array());
    let dictionaries = list.into_iter().flatten().filter_map(|it| document.dereference(it).ok()?.1.as_dict().ok());
    let shown = dictionaries.filter(|own| own.get(b"OC").ok().is_none_or(|layer| layers.shows(document, layer)));
    let turn = super::content::turn(document, page);
    let readers = shown.map(|own| Reader { document, own, turn }).filter(|reader| !reader.has_flag(b"F", HIDDEN));
    readers.flat_map(|reader| [reader.placed(), reader.remark().map(Annotation::Remark)]).flatten().collect()
}

struct Reader<'a> {
    document: &'a Document,
    own: &'a Dictionary,
    turn: Matrix,
}

impl<'a> Reader<'a> {
    /// A field inherits what it does not say itself.
    fn get(&self, key: &[u8]) -> Option<&'a Object> {
        let parent = |node: &&'a Dictionary| node.get_deref(b"Parent", self.document).and_then(Object::as_dict).ok();
        std::iter::successors(Some(self.own), parent).take(32).find_map(|node| node.get_deref(key, self.document).ok())
    }

    fn name(&self, key: &[u8]) -> &'a [u8] {
        self.get(key).and_then(|name| name.as_name().ok()).unwrap_or_default()
    }

    fn has_flag(&self, key: &[u8], flags: i64) -> bool {
        self.get(key).and_then(|set| set.as_i64().ok()).is_some_and(|set| set & flags != 0)
    }

    /// On one line, and `None` if that is empty.
    fn text(&self, object: &Object) -> Option<String> {
        let text = match self.document.dereference(object).ok()?.1 {
            Object::Stream(stream) => decode_text_string(&Object::string_literal(stream.get_plain_content().ok()?)),
            Object::Name(name) => Ok(String::from_utf8_lossy(name).into_owned()),
            // The library's decoder drops line breaks in the 8-bit encoding.
            Object::String(bytes, _) if !bytes.starts_with(b"\xFE\xFF") => {
                let spaced: Vec<u8> =
                    bytes.iter().map(|byte| if byte.is_ascii_whitespace() { b' ' } else { *byte }).collect();
                decode_text_string(&Object::string_literal(spaced))
            }
            other => decode_text_string(other),
        };
        Some(text.ok()?.split_whitespace().collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty())
    }

    fn entry(&self, key: &[u8]) -> Option<String> {
        self.text(self.get(key)?)
    }

    fn placed(&self) -> Option<Annotation> {
        match self.name(b"Subtype") {
            b"Widget" => {
                let label = self.entry(b"TU").or_else(|| self.entry(b"T")).unwrap_or_else(|| "field".into());
                let text = format!("[{}: {}]", shorten(label.trim_end_matches(':'), 60), self.value()?);
                Some(match self.place() {
                    Some(place) => Annotation::Field { text, place },
                    None => Annotation::Remark(text),
                })
            }
            b"Link" => {
                // A link to another place in the file has no address.
                let url = self.get(b"A")?.as_dict().ok()?.get_deref(b"URI", self.document).ok()?.as_str().ok()?;
                let url = String::from_utf8_lossy(url).replace(char::is_control, "");
                Some(Annotation::Link { url: url.trim().to_owned(), places: self.places() })
            }
            b"StrikeOut" => Some(Annotation::StrikeOut { places: self.places() }),
            _ => None,
        }
    }

    fn remark(&self) -> Option<String> {
        match self.name(b"Subtype") {
            b"Widget" | b"Link" | b"Popup" => None,
            b"Stamp" => {
                let words = self.entry(b"Contents").or_else(|| self.entry(b"Name"));
                Some(format!("[stamp: {}]", words.as_deref().unwrap_or("not read")))
            }
            _ => Some(format!("[comment: {}]", self.entry(b"Contents")?)),
        }
    }

    fn value(&self) -> Option<String> {
        match self.name(b"FT") {
            _ if self.has_flag(b"Ff", PUSH_BUTTON | PASSWORD) => None,
            b"Btn" => {
                let state = if self.own.has(b"AS") { self.name(b"AS") } else { self.name(b"V") };
                Some(if matches!(state, b"" | b"Off") { "☐" } else { "☒" }.into())
            }
            b"Sig" => self.get(b"V").map(|_| "signed".into()),
            _ => {
                let value = self.get(b"V")?;
                let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                let shown: Vec<String> = values.iter().filter_map(|it| Some(self.as_listed(self.text(it)?))).collect();
                (!shown.is_empty()).then(|| shown.join(", "))
            }
        }
    }

    /// A list may store a code for the text that it shows.
    fn as_listed(&self, value: String) -> String {
        let options = self.get(b"Opt").and_then(|options| options.as_array().ok()).into_iter().flatten();
        let mut pairs = options.filter_map(|pair| pair.as_array().ok()?.first_chunk::<2>());
        let listed = pairs.find(|[code, _]| self.text(code).as_ref() == Some(&value));
        listed.and_then(|[_, shown]| self.text(shown)).unwrap_or(value)
    }

    fn place(&self) -> Option<Rect> {
        self.turn.place(&numbers(self.get(b"Rect")?.as_array().ok()?))
    }

    /// A box for each line of text that it covers, or else its whole box.
    fn places(&self) -> Vec<Rect> {
        let corners = self.get(b"QuadPoints").and_then(|list| list.as_array().ok()).map(|list| numbers(list));
        let corners = corners.unwrap_or_default();
        let place = |quad: &[f64; 8]| Rect::around(quad.as_chunks().0.iter().map(|&[x, y]| self.turn.apply((x, y))));
        let lines: Vec<Rect> = corners.as_chunks().0.iter().map(place).collect();
        if lines.is_empty() { Vec::from_iter(self.place()) } else { lines }
    }
}
