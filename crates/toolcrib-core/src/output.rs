use serde::Serialize;
use serde_json::Value;

use crate::data::Data;
use crate::report::Note;
use crate::{Bytes, ErrorCode, Result};

/// A successful call. A tool returns all that it has and says how it may be cut; the dispatcher fits it to the budget.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Output {
    #[serde(rename = "output")]
    pub(crate) text: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_code: Option<i32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    media: Vec<Media>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) change: Option<String>,
    #[serde(skip)]
    pub(crate) data: Option<Data>,
    #[serde(skip)]
    pub(crate) shape: Shape,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Shape {
    /// Notes that still lack their words. The dispatcher moves them to `notes`.
    pub reported: Vec<Note>,
    pub notes: Vec<String>,
    /// Notes that are shown only to a caller who has the tool that they recommend.
    pub advice: Vec<(&'static str, String)>,
    pub keep_ends: bool,
    pub max_bytes: Option<usize>,
    pub summary: Option<String>,
    /// The windows that the text is made of, in order.
    pub pages: Vec<Pages>,
    pub log: Option<String>,
}

/// Tells the dispatcher that the text is a window of lines, and that a call with a later `start_line` goes on.
#[derive(Clone, Debug)]
pub struct Pages {
    pub tool: &'static str,
    /// The arguments of the next call, apart from `start_line`.
    pub arguments: Value,
    pub first_line: u64,
    /// Where each line starts in the text.
    pub starts: Vec<usize>,
    /// The last line that was asked for, when it is known.
    pub last_line: Option<u64>,
    /// How much follows the window, such as `1.2 GB`, when `last_line` is not known.
    pub rest: Option<String>,
    /// What the file defines. The part that a cut leaves out is shown in its place.
    pub outline: Vec<Heading>,
}

/// A definition in a file, with its lines.
#[derive(Clone, Debug, PartialEq)]
pub struct Heading {
    pub name: String,
    pub first_line: u64,
    pub last_line: u64,
    /// How many definitions hold it.
    pub depth: usize,
}

impl Heading {
    /// `12-30`, or `12` for one line.
    pub fn lines(&self) -> String {
        match self.first_line == self.last_line {
            true => self.first_line.to_string(),
            false => format!("{}-{}", self.first_line, self.last_line),
        }
    }
}

/// An image, a sound or a video.
#[derive(Clone, Debug, Serialize)]
pub struct Media {
    mime_type: String,
    data: Bytes,
}

impl Media {
    /// Media of the given MIME type.
    pub fn new(mime_type: impl Into<String>, data: Vec<u8>) -> Self {
        Self { mime_type: mime_type.into(), data: Bytes(data) }
    }

    /// The MIME type, such as `image/png`.
    pub fn mime_type(&self) -> &str {
        &self.mime_type
    }

    /// The encoded file.
    pub fn data(&self) -> &[u8] {
        &self.data
    }
}

impl Output {
    /// A text result. When it is too long, its start is kept.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// The text for the model.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether the text was cut. If so, it says how to get the rest.
    pub fn truncated(&self) -> bool {
        self.truncated
    }

    /// The exit code, when the tool ran a command.
    pub fn exit_code(&self) -> Option<i32> {
        self.exit_code
    }

    /// The media that go with the text.
    pub fn media(&self) -> &[Media] {
        &self.media
    }

    /// The id of the change that the call made, which `undo` takes.
    pub fn change(&self) -> Option<&str> {
        self.change.as_deref()
    }

    /// The result as data. The token budget does not apply to it; `max_data_bytes` does.
    pub fn data(&self) -> Option<&Value> {
        self.data.as_ref().map(|data| &data.get().0)
    }

    /// The data as a `T`. For a built-in tool, that is one of the types in `toolcrib::data`.
    pub fn data_as<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        let data = self.data().ok_or_else(|| ErrorCode::NotFound.with("this result has no data"))?;
        T::deserialize(data).map_err(|error| ErrorCode::BadJson.with(format!("the data is of another type: {error}")))
    }

    /// Whether the data was cut to `max_data_bytes`.
    pub fn data_truncated(&self) -> bool {
        self.data.as_ref().is_some_and(|data| data.get().1)
    }

    /// Attaches data for programs. A model never sees it, and `make` runs only if somebody asks for it.
    #[must_use]
    pub fn with_data<T: Serialize>(mut self, make: impl FnOnce() -> T + Send + 'static) -> Self {
        self.data = Some(Data::new(move || (serde_json::to_value(make()).unwrap_or_default(), false)));
        self
    }

    /// Adds a short remark in brackets after the text. It survives a cut.
    #[must_use]
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.shape.reported.push(Note::Text(note.into()));
        self
    }

    /// Cuts the middle and keeps the start and the end, as suits a command's output.
    #[must_use]
    pub fn keep_ends(mut self) -> Self {
        self.shape.keep_ends = true;
        self
    }

    /// Records a command's exit code.
    #[must_use]
    pub fn with_exit_code(mut self, code: i32) -> Self {
        self.exit_code = Some(code);
        self
    }

    /// Attaches media.
    #[must_use]
    pub fn with_media(mut self, media: Media) -> Self {
        self.media.push(media);
        self
    }

    /// Records that the tool itself had to drop something. Its text or a note must say what.
    #[must_use]
    pub fn mark_truncated(mut self) -> Self {
        self.truncated = true;
        self
    }

    /// Frees the data, for a result that only a model will read.
    pub fn without_data(mut self) -> Self {
        self.data = None;
        self
    }

    /// Adds each of `notes`, as [`Output::note`] does.
    pub fn notes(mut self, notes: impl IntoIterator<Item = impl Into<Note>>) -> Self {
        self.shape.reported.extend(notes.into_iter().map(Into::into));
        self
    }

    /// Adds `advice` as a note, if `tool` is offered.
    pub fn suggest(mut self, tool: &'static str, advice: Option<&str>) -> Self {
        self.shape.advice.extend(advice.map(|advice| (tool, advice.to_owned())));
        self
    }

    /// Shows at most the first `bytes` of the text, whatever the budget. The rest stays reachable by `read_output`.
    pub fn show_first(mut self, bytes: usize) -> Self {
        self.shape.max_bytes = Some(bytes);
        self
    }

    /// A remark, such as totals, that is shown only when the text is cut.
    pub fn when_cut(mut self, summary: impl Into<String>) -> Self {
        self.shape.summary = Some(summary.into());
        self
    }

    /// Says that the text is a window of lines. Several windows, given in order, share the budget evenly.
    pub fn paged(mut self, pages: Pages) -> Self {
        self.shape.pages.push(pages);
        self
    }

    /// Keeps what the text sums up for `read_output`. Where that is not offered, it follows the text.
    pub fn with_log(mut self, log: String) -> Self {
        self.shape.log = Some(log).filter(|log| !log.trim().is_empty());
        self
    }
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl From<&str> for Output {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}
