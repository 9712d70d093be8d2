//! What a viewer draws over a page: the values of form fields, and comments.

use pdf_extract::{Dictionary, Document, Object, ObjectId, decode_text_string};
use toolcrib_core::text::shorten;

/// The flags of an annotation that no viewer shows.
const HIDDEN: i64 = 2 | 32;
const PASSWORD: i64 = 1 << 13;
const PUSH_BUTTON: i64 = 1 << 16;

pub(super) struct Annotation {
    pub text: String,
    /// For a form field: left, bottom, right and top.
    pub place: Option<[f64; 4]>,
}

pub(super) fn of_page(document: &Document, page: ObjectId) -> Vec<Annotation> {
    let list = document.get_dictionary(page).and_then(|page| page.get_deref(b"Annots", document)?.as_array());
    let dictionaries = list.into_iter().flatten().filter_map(|it| document.dereference(it).ok()?.1.as_dict().ok());
    dictionaries.filter_map(|own| Reader { document, own }.read()).collect()
}

struct Reader<'a> {
    document: &'a Document,
    own: &'a Dictionary,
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

    fn read(&self) -> Option<Annotation> {
        let entry = |key: &[u8]| self.text(self.get(key)?);
        let text = match self.name(b"Subtype") {
            _ if self.has_flag(b"F", HIDDEN) => return None,
            b"Link" | b"Popup" => return None,
            b"Widget" => {
                let label = entry(b"TU").or_else(|| entry(b"T")).unwrap_or_else(|| "field".into());
                let text = format!("[{}: {}]", shorten(label.trim_end_matches(':'), 60), self.value()?);
                return Some(Annotation { text, place: self.place() });
            }
            b"Stamp" => {
                format!("[stamp: {}]", entry(b"Contents").or_else(|| entry(b"Name")).unwrap_or("not read".into()))
            }
            b"StrikeOut" => format!(
                "[some text is struck out{}]",
                entry(b"Contents").map(|it| format!(": {it}")).unwrap_or_default()
            ),
            _ => format!("[comment: {}]", entry(b"Contents")?),
        };
        Some(Annotation { text, place: None })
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

    fn place(&self) -> Option<[f64; 4]> {
        let corners = self.get(b"Rect")?.as_array().ok()?.iter().filter_map(|number| number.as_float().ok());
        let [x1, y1, x2, y2] = <[f64; 4]>::try_from(corners.map(f64::from).collect::<Vec<_>>()).ok()?;
        Some([x1.min(x2), y1.min(y2), x1.max(x2), y1.max(y2)])
    }
}
