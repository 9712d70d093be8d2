//! The zip archive of a Word file, and the XML in it.

use std::io::{Cursor, Read};

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use toolcrib_core::text::{decode, human_size};
use toolcrib_core::{Error, ErrorCode, Result};
use zip::ZipArchive;
use zip::result::ZipError;

/// For all the XML that is read. Images are never unpacked.
const MAX_UNPACKED_BYTES: u64 = 256 << 20;

fn damaged(reason: impl std::fmt::Display) -> Error {
    ErrorCode::BadDocument.with(format!("the DOCX is damaged or cut short ({reason})"))
}

pub(super) struct Package {
    archive: ZipArchive<Cursor<Vec<u8>>>,
    allowance: u64,
}

pub(super) struct Part {
    xml: String,
    pub links: Vec<Link>,
}

/// A part's reference to another part, or to a URL.
pub(super) struct Link {
    pub id: String,
    pub kind: String,
    pub target: String,
}

/// Names are without their prefix. An empty element is opened and closed.
pub(super) enum Step<'a> {
    Open(&'a str, Attributes<'a>),
    Close(&'a str),
    Text(&'a str),
}

#[derive(Clone, Copy)]
pub(super) struct Attributes<'a>(&'a BytesStart<'a>);

impl Attributes<'_> {
    /// The value, or nothing if the attribute is absent.
    pub fn get(self, name: &str) -> String {
        let found = self.0.attributes().flatten().find(|attribute| local(attribute.key.0) == name);
        found.and_then(|found| found.normalized_value(XmlVersion::Implicit1_0).ok()).unwrap_or_default().into_owned()
    }

    /// Whether an element that switches something on does so.
    pub fn is_on(self) -> bool {
        !["0", "false", "off"].contains(&self.get("val").as_str())
    }
}

fn local(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}

impl Package {
    pub fn open(bytes: Vec<u8>) -> Result<Self> {
        Ok(Self { archive: ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?, allowance: MAX_UNPACKED_BYTES })
    }

    fn xml(&mut self, name: &str) -> Result<Option<String>> {
        let entry = match self.archive.by_name(name) {
            Err(ZipError::FileNotFound) => return Ok(None),
            entry => entry.map_err(damaged)?,
        };
        let too_large = || {
            let limit = human_size(MAX_UNPACKED_BYTES);
            ErrorCode::TooLarge
                .with(format!("the DOCX unpacks to over {limit} of XML; split it, if it is a real document"))
        };
        if entry.size() > self.allowance {
            return Err(too_large());
        }
        // The stated size may be a lie.
        let mut bytes = Vec::new();
        let read = entry.take(self.allowance + 1).read_to_end(&mut bytes).map_err(damaged)?;
        self.allowance = self.allowance.checked_sub(read as u64).ok_or_else(too_large)?;
        Ok(Some(decode(name, &bytes, None).map_err(|error| damaged(error.message()))?.text.into_owned()))
    }

    pub fn part(&mut self, name: &str) -> Result<Option<Part>> {
        let Some(xml) = self.xml(name)? else { return Ok(None) };
        Ok(Some(Part { xml, links: self.links(name)? }))
    }

    /// The links of a part, or with `""` those of the package.
    pub fn links(&mut self, part: &str) -> Result<Vec<Link>> {
        let (directory, name) = part.split_at(part.rfind('/').map_or(0, |slash| slash + 1));
        let xml = self.xml(&format!("{directory}_rels/{name}.rels"))?.unwrap_or_default();
        let mut links = Vec::new();
        Part { xml, links: Vec::new() }.walk(|step| {
            if let Step::Open("Relationship", attributes) = step {
                let target = attributes.get("Target");
                let target = match target.strip_prefix('/') {
                    _ if attributes.get("TargetMode") == "External" => target,
                    Some(absolute) => absolute.to_owned(),
                    None => format!("{directory}{target}"),
                };
                let kind = attributes.get("Type").rsplit('/').next().unwrap_or_default().to_owned();
                links.push(Link { id: attributes.get("Id"), kind, target });
            }
        })?;
        Ok(links)
    }
}

impl Part {
    pub fn walk(&self, mut visit: impl FnMut(Step<'_>)) -> Result<()> {
        let mut reader = Reader::from_str(&self.xml);
        reader.config_mut().expand_empty_elements = true;
        let mut depth = 0_usize;
        loop {
            match reader.read_event().map_err(damaged)? {
                Event::Start(element) => {
                    depth += 1;
                    visit(Step::Open(local(element.name().0), Attributes(&element)));
                }
                Event::End(element) => {
                    depth = depth.saturating_sub(1);
                    visit(Step::Close(local(element.name().0)));
                }
                Event::Text(text) => visit(Step::Text(&text)),
                Event::CData(text) => visit(Step::Text(&text)),
                Event::GeneralRef(name) => {
                    visit(Step::Text(&quick_xml::escape::unescape(&format!("&{};", &*name)).map_err(damaged)?));
                }
                Event::Eof if depth > 0 => return Err(damaged("its XML ends early")),
                Event::Eof => return Ok(()),
                _ => {}
            }
        }
    }
}
