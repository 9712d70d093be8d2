//! Turns a page into Markdown or plain text, in time and memory that grow with its length alone.
//!
//! `tree` parses it, `compose` applies its styles and shadow trees, `content` finds the part worth reading, and `markdown`
//! tells the shared writer what that holds.

mod compose;
mod content;
mod css;
mod look;
mod markdown;
mod mathml;
mod table;
mod tree;

use url::Url;

use super::{FetchedPage, PageFormat};
use crate::markup::Writer;
use markdown::Renderer;
use tree::Element;

/// Absolute links make a page longer, but no honest one by this much.
const MAX_GROWTH: usize = 8;
const MAX_BASE_BYTES: usize = 2048;

/// The main content of `html`, which came from `url`.
pub(super) fn convert(html: &str, url: &str, format: PageFormat) -> FetchedPage {
    let (mut document, complete) = tree::parse(html);
    let title = document.find(&|element| matches!(element.name(), "title" | "svg"));
    let title = title.iter().find(|element| element.name() == "title").map(|title| one_line(&title.text()));
    let base = base_url(&document, url);
    let mut notes =
        Vec::from_iter(refresh_target(&document, base.as_ref()).map(|url| format!("the page forwards to {url}")));
    let next = next_page(&document, base.as_ref());
    let render = |parts: &[&Element]| {
        let limit = html.len().saturating_mul(MAX_GROWTH) + (64 << 10);
        let out = if format == PageFormat::Markdown { Writer::markdown(limit) } else { Writer::plain(limit) };
        let mut renderer = Renderer { out, base: base.as_ref(), language: None };
        for part in parts {
            renderer.paragraph(part);
        }
        (renderer.out.room() > 0, parts.iter().any(|part| part.tally.has_title), renderer.out.finish())
    };
    content::drop_machinery(&mut document);
    let main = content::extract(&mut document, &mut notes).map(|parts| render(&parts));
    drop(document);
    let (fitted, has_title, mut text) = main.unwrap_or_else(|| {
        notes.push("no main content could be told apart, so this is the whole page, hidden parts included".into());
        let (mut document, _) = tree::parse(html);
        content::drop_machinery(&mut document);
        content::settle_hiding(&mut document, &|_| false, false);
        render(&[&document])
    });
    if text.is_empty() && notes.is_empty() {
        notes.push(
            "the page has no text; it may need JavaScript, which is not run. format=html shows its source".into(),
        );
    }
    notes.extend(next.map(|url| format!("the next page is {url}")));
    let first_line = text.lines().next().unwrap_or_default().replace('`', "");
    if let Some(title) = title.filter(|title| !has_title && !first_line.contains(title)) {
        let mark = if format == PageFormat::Markdown { "# " } else { "" };
        text = format!("{mark}{title}\n\n{text}").trim_end().to_owned();
    }
    let truncated = !complete || !fitted;
    if truncated {
        notes.push("truncated: the rest of the page is too tangled to convert; format=html shows its source".into());
    }
    FetchedPage::default().url(url).content(text).notes(notes).truncated(truncated)
}

/// Text with its character references, such as `&amp;`, resolved.
pub(super) fn unescape(text: &str) -> String {
    tree::parse(&text.replace('<', "&lt;")).0.text()
}

/// `text` with each stretch of white space as one space.
pub(super) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn base_url(document: &Element, url: &str) -> Option<Url> {
    let url = Url::parse(url).ok()?;
    let named = document.named("base").into_iter().find_map(|base| base.attribute("href"));
    let mut base =
        named.filter(|href| href.len() <= MAX_BASE_BYTES).and_then(|href| url.join(href).ok()).unwrap_or(url);
    base.set_fragment(None);
    Some(base)
}

/// Where a `<meta http-equiv="refresh">` would send a browser.
fn refresh_target(document: &Element, base: Option<&Url>) -> Option<Url> {
    let is_refresh =
        |meta: &Element| meta.attribute("http-equiv").is_some_and(|kind| kind.eq_ignore_ascii_case("refresh"));
    let (_, target) = document.find(&is_refresh).first()?.attribute("content")?.split_once('=')?;
    base?.join(target.trim().trim_matches(['\'', '"'])).ok().filter(|url| url.as_str().len() <= MAX_BASE_BYTES)
}

/// Where the page says that it goes on. The link is usually in navigation, which is dropped.
fn next_page(document: &Element, base: Option<&Url>) -> Option<Url> {
    let is_next = |link: &Element| link.attribute("rel").is_some_and(|rel| rel.split(' ').any(|kind| kind == "next"));
    let href = document.find(&is_next).first()?.attribute("href").filter(|href| !href.starts_with('#'))?;
    base?.join(href).ok().filter(|url| url.scheme().starts_with("http") && url.as_str().len() <= MAX_BASE_BYTES)
}

fn is_block(name: &str) -> bool {
    matches!(name, "p" | "div" | "section" | "article" | "main" | "header" | "footer" | "aside" | "nav" | "address")
        || matches!(name, "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "hgroup" | "pre" | "blockquote" | "center" | "br")
        || matches!(name, "ul" | "ol" | "li" | "dl" | "dt" | "dd" | "figure" | "figcaption" | "details" | "summary")
        || matches!(
            name,
            "table" | "caption" | "tr" | "td" | "th" | "form" | "fieldset" | "legend" | "dialog" | "textarea"
        )
}
