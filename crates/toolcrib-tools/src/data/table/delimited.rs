//! Reads delimited text that arrives in pieces of bytes, in memory that does not grow with the file.

use encoding_rs::Decoder;
use toolcrib_core::Result;
use toolcrib_core::text::{Encoding, binary_error};

use super::records::Records;
use super::{Builder, Dialect, Row, Selection, Table};

const DOS_END_OF_FILE: &str = "\x1a";

pub(crate) struct Reader {
    path: String,
    given_delimiter: Option<u8>,
    pub encoding: Encoding,
    decoder: Decoder,
    /// So far the file is ASCII, which says nothing about its encoding.
    undecided: bool,
    lossy: bool,
    bom_bytes: usize,
    /// Known once the first piece has been fed.
    dialect: Option<Dialect>,
    fenced: bool,
    /// The start of a row whose end has not come yet.
    pending: String,
    line: u64,
    builder: Builder,
}

impl Reader {
    /// A reader for a file that starts with `head`, which must still be fed to it.
    pub fn new(
        path: &str,
        head: &[u8],
        label: Option<&str>,
        delimiter: Option<u8>,
        selection: Selection,
    ) -> Result<Self> {
        let encoding = match label {
            Some(label) => Encoding::from_label(label)?.as_found_in(head),
            None => Encoding::detect(head).ok_or_else(|| binary_error(path, head))?,
        };
        Ok(Self {
            path: path.to_owned(),
            given_delimiter: delimiter,
            encoding,
            decoder: encoding.decoder(),
            undecided: label.is_none() && encoding.is_utf8() && head.is_ascii(),
            lossy: false,
            bom_bytes: encoding.bom().len(),
            dialect: None,
            fenced: false,
            pending: String::new(),
            line: 1,
            builder: Builder { selection, rows_are_padded: true, ..Builder::default() },
        })
    }

    pub fn feed(&mut self, bytes: &[u8], is_last: bool) -> Result<()> {
        self.decode(bytes, is_last);
        let dialect = match self.dialect.take() {
            Some(dialect) => dialect,
            None => self.read_preamble(is_last),
        };
        let mut records = Records { text: &self.pending, dialect: &dialect, is_last, at: 0, line: self.line };
        let mut row = Row::default();
        while records.read(&mut row).map_err(|error| error.context(&self.path))? {
            let spans_rows = |cell: &str| cell.contains('\t') && cell.contains(['\n', '\r']);
            if dialect.delimiter == b'\t' && row.quoted_cells > 0 && row.cells().any(spans_rows) {
                self.builder.joined.add(row.number);
            }
            if !(row.text == DOS_END_OF_FILE || (self.fenced && row.text.trim_end() == "```")) {
                self.builder.push(&row)?;
            }
        }
        let consumed;
        (consumed, self.line) = (records.at, records.line);
        self.pending.drain(..consumed);
        self.dialect = Some(dialect);
        Ok(())
    }

    pub fn finish(self) -> Result<(Table, Dialect)> {
        let mut table = self.builder.finish()?;
        table.remarks.extend(self.encoding.note().map(|note| note + "; `encoding` sets it"));
        if self.lossy {
            let name = self.encoding.name();
            table.remarks.push(format!("bytes that are not {name} appear as U+FFFD; `encoding` sets another"));
        }
        Ok((table, self.dialect.unwrap_or_else(|| Dialect::for_name(&self.path))))
    }

    fn decode(&mut self, bytes: &[u8], is_last: bool) {
        let bytes = &bytes[std::mem::take(&mut self.bom_bytes)..];
        if self.undecided && !bytes.is_ascii() {
            self.encoding = Encoding::guess(bytes);
            self.decoder = self.encoding.decoder();
            self.undecided = false;
        }
        self.pending.reserve(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(bytes.len()));
        self.lossy |= self.decoder.decode_to_string(bytes, &mut self.pending, is_last).2;
    }

    /// Takes a Markdown fence or Excel's `sep=;` off the front, and finds the dialect.
    fn read_preamble(&mut self, is_last: bool) -> Dialect {
        let first_line = self.pending.split(['\n', '\r']).next().unwrap_or_default();
        let declared = match first_line.trim_start_matches('"').to_ascii_lowercase().as_bytes() {
            [b's', b'e', b'p', b'=', delimiter, rest @ ..]
                if rest.iter().all(|byte| byte == delimiter || *byte == b'"') =>
            {
                Some(*delimiter).filter(|delimiter| delimiter.is_ascii() && *delimiter != b'"')
            }
            _ => None,
        };
        self.fenced = first_line.starts_with("```");
        let remarks = &mut self.builder.remarks;
        if declared.is_some() || self.fenced {
            remarks
                .push(format!("line 1 ({}) is not data", toolcrib_core::text::shorten(first_line, 20).escape_debug()));
            // Its line ending stays, so that line numbers are true.
            self.pending.drain(..first_line.len());
        }
        Dialect::find(&self.path, &self.pending, is_last, self.given_delimiter.or(declared), remarks)
    }
}
