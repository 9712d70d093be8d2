//! Finds a page's main content. It errs towards keeping: a stray menu costs tokens, a lost table costs the answer.

use std::collections::HashSet;

use super::tree::{Element, Node};

/// Parts of a class or an id that mark a box as furniture, if it is mostly links.
const FURNITURE_WORDS: &str = "nav navbar navigation menu sidebar breadcrumb breadcrumbs footer header masthead topbar \
    toolbar pagination pager share sharing social related recommended promo";

/// Whole classes or ids that mark a box as furniture, if it holds no heading.
const FURNITURE_NAMES: &str = "navheader navfooter footer site-footer page-footer cookie-banner cookie-notice \
    cookie-consent cookiebanner consent-banner onetrust-consent-sdk advertisement ad-container adsbygoogle newsletter-signup";

/// Classes of permalinks, edit links and other controls within content.
const CONTROL_CLASSES: &str = "headerlink hash-link mw-editsection hideme katex-html skip-link skip-to-content";

const LINE_NUMBER_CLASSES: &str = "linenos lineno gutter rouge-gutter line-number lnt ln";

/// Parts of a class or an id that mark what readers have added to a page.
const DISCUSSION_WORDS: &str = "comment comments commentlist replies answers reviews discussion";

/// Parts of a class or an id that mark one post or product, whose header and footer are its own.
const ITEM_WORDS: &str = "post comment message entry card product review answer reply story item";

/// A longer menu is of countries or the like, not of a product's sizes.
const MAX_OPTIONS: usize = 20;

/// This much text outside the content is ordinary, however short the content is.
const STRAY_TEXT: usize = 300;

fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry.eq_ignore_ascii_case(word))
}

/// Whether part of the element's class or id is in `list`. Those of the body describe the whole page.
fn is_called(element: &Element, list: &str) -> bool {
    let mut words = element.classes().chain(element.attribute("id")).flat_map(|name| name.split(['-', '_']));
    !matches!(element.name(), "html" | "body") && words.any(|word| listed(list, word))
}

/// Drops what is never worth reading.
pub(super) fn drop_machinery(document: &mut Element) {
    spell_out_icons(document);
    document.prune(&|parent, element| match element.name() {
        "head" | "title" | "style" | "template" | "svg" | "canvas" | "noembed" | "noframes" => true,
        "datalist" | "annotation-xml" | "rp" => true,
        "script" => !element.is_tex(),
        "iframe" => element.attribute("title").is_none_or(|title| title.trim().is_empty()),
        "select" => !(1..=MAX_OPTIONS).contains(&element.named("option").len()),
        "button" => !is_label(parent, element),
        "a" if element.tally.text <= 4 && matches!(element.text().trim(), "¶" | "§" | "#" | "🔗" | "\u{200b}") => {
            true
        }
        _ if element.classes().any(|class| listed(LINE_NUMBER_CLASSES, class)) => {
            element.text().bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_whitespace())
        }
        _ => !element.tally.has_heading && element.classes().any(|class| listed(CONTROL_CLASSES, class)),
    });
}

/// Whether a button says something: a question that unfolds, a column that sorts, or "Out of stock".
fn is_label(parent: &Element, button: &Element) -> bool {
    let in_heading = parent.heading_level().is_some() || matches!(parent.name(), "th" | "dt");
    (in_heading && parent.tally.text == button.tally.text)
        || ["aria-controls", "disabled"].iter().any(|name| button.attribute(name).is_some())
}

/// Gives a cell that holds only an icon, such as a tick, the icon's label as its text.
fn spell_out_icons(element: &mut Element) {
    for child in &mut element.children {
        let Node::Element(child) = child else { continue };
        match icon_label(child) {
            Some(label) => child.children = vec![Node::Text(label.into())],
            None => spell_out_icons(child),
        }
    }
    element.recount();
}

fn icon_label(cell: &Element) -> Option<String> {
    if cell.name() != "td" {
        return None;
    }
    let found = cell.find(&|one| matches!(one.name(), "svg" | "a" | "img") || one.attribute("aria-label").is_some());
    let [icon] = found[..] else { return None };
    let unseen_text = if icon.name() == "svg" { icon.tally.text } else { 0 };
    if matches!(icon.name(), "a" | "img") || cell.tally.text > unseen_text {
        return None;
    }
    icon.attribute("aria-label").map(str::to_owned).or_else(|| icon.named("title").first().map(|title| title.text()))
}

/// Prunes `document` and returns the parts of its main content, or `None` if that would lose most of what it says.
pub(super) fn extract<'a>(document: &'a mut Element, notes: &mut Vec<String>) -> Option<Vec<&'a Element>> {
    let page_text = document.tally.text;
    let controls = document.find(&|element| element.attribute("aria-controls").is_some());
    let panels: HashSet<String> =
        controls.into_iter().filter_map(|control| control.attribute("aria-controls")).map(str::to_owned).collect();
    let unfolds = |element: &Element| {
        element.tally.prose() > element.tally.link_text && element.attribute("id").is_some_and(|id| panels.contains(id))
    };
    settle_hiding(document, &unfolds, false);
    let hidden = document.prune(&|_, element| element.look.is_hidden);

    let marked = main_element(document).is_some();
    let furniture = document.prune(&|parent, element| is_furniture(parent, element)) + drop_margins(document);
    let parts = content_parts(document);
    let kept: usize = parts.iter().map(|part| part.tally.text).sum();
    let is_mostly_hidden = hidden > kept * 2 && hidden >= STRAY_TEXT;
    if (kept == 0 && page_text > 0) || is_mostly_hidden || (!marked && furniture > kept * 4 + STRAY_TEXT) {
        return None;
    }
    if hidden > STRAY_TEXT.max(kept / 4) {
        notes.push("text that the page hides was left out; format=html shows it".into());
    }
    Some(parts)
}

/// The main element or the dominant article, with the headline and the replies that stand outside it.
fn content_parts(document: &Element) -> Vec<&Element> {
    let dominates = |article: &&Element| {
        article.tally.text * 2 > document.tally.text && document.tally.prose() <= article.tally.prose() + STRAY_TEXT
    };
    let Some(core) = main_element(document).or_else(|| document.named("article").into_iter().find(dominates)) else {
        return vec![document];
    };
    let is_headline = |element: &Element| {
        !core.tally.has_title && element.elements().any(|one| one.name() == "h1") && !element.named("p").is_empty()
    };
    document.find(&|element| {
        std::ptr::eq(element, core)
            || (element.name() == "article" && !is_main(core))
            || is_called(element, DISCUSSION_WORDS)
            || is_headline(element)
            || is_streamed(element)
    })
}

/// React sends the late parts of a page hidden, and a script moves them into place.
fn is_streamed(element: &Element) -> bool {
    element.attribute("id").is_some_and(|id| id.starts_with("S:"))
}

fn is_item(element: &Element) -> bool {
    matches!(element.name(), "article" | "li") || is_called(element, ITEM_WORDS)
}

fn is_main(element: &Element) -> bool {
    element.name() == "main" || element.role() == "main"
}

/// The element that the page calls its main one, unless most of the prose is elsewhere.
fn main_element(document: &Element) -> Option<&Element> {
    let largest = document.find(&is_main).into_iter().max_by_key(|element| element.tally.text);
    largest.filter(|main| main.tally.text > 0 && main.tally.text * 3 + STRAY_TEXT > document.tally.prose())
}

/// Has the looks beneath `element` say what is hidden by any means. What a reader can open or unfold is not.
pub(super) fn settle_hiding(element: &mut Element, unfolds: &dyn Fn(&Element) -> bool, is_unfolded: bool) {
    for child in &mut element.children {
        let Node::Element(child) = child else { continue };
        let is_reachable = can_be_seen(child) || unfolds(child) || (is_unfolded && child.look.is_invisible);
        child.look.is_hidden = is_hidden(child) && !is_reachable;
        child.look.is_faint &= !is_reachable && !is_unfolded;
        settle_hiding(child, unfolds, is_reachable || is_unfolded);
    }
}

fn is_hidden(element: &Element) -> bool {
    let marked = element.attribute("hidden").is_some_and(|value| value != "until-found")
        || element.attribute("aria-hidden") == Some("true");
    let is_closed_dialog = element.name() == "dialog" && element.attribute("open").is_none();
    element.look.is_hidden || marked || is_closed_dialog
}

/// Whether a reader gets to see this even if it is hidden at first.
fn can_be_seen(element: &Element) -> bool {
    // A reader can open the other tabs, which often hold the same example in other languages.
    let is_tab = element.role() == "tabpanel";
    // A wiki hides a formula's source and shows a picture of it.
    let is_formula = || element.elements().any(|one| one.name() == "math" && one.tally.text == element.tally.text);
    is_tab || is_formula() || is_streamed(element)
}

fn is_furniture(parent: &Element, element: &Element) -> bool {
    let tally = element.tally;
    if element.name() == "nav" || listed("navigation search dialog alertdialog menubar contentinfo", element.role()) {
        return !tally.has_code_block && element.find(&is_main).is_empty();
    }
    let is_box = matches!(element.name(), "div" | "ul" | "ol" | "table" | "aside" | "header" | "footer");
    if !is_box || tally.has_code_block || tally.has_title || is_main(element) {
        return false;
    }
    // A heading that links to itself does not make a menu.
    let heading_text =
        || element.find(&|inner| inner.heading_level().is_some()).iter().map(|one| one.tally.link_text).sum::<usize>();
    let is_menu = tally.link_text * 2 > tally.text
        && is_called(element, FURNITURE_WORDS)
        && (tally.link_text - heading_text()) * 2 > tally.text;
    let marks = |name: &str| listed(FURNITURE_NAMES, name) && !(name == "footer" && is_item(parent));
    let is_named = !tally.has_heading && element.classes().chain(element.attribute("id")).any(marks);
    (is_menu || is_named) && element.find(&is_main).is_empty()
}

/// Drops the headers, footers and asides of the page. Those of a post or a section are part of it.
fn drop_margins(element: &mut Element) -> usize {
    let mut dropped = 0;
    element.children.retain_mut(|child| {
        let Node::Element(child) = child else { return true };
        let is_margin =
            matches!(child.name(), "header" | "footer" | "aside") || listed("banner complementary", child.role());
        let goes =
            is_margin && !child.tally.has_title && !child.tally.has_code_block && child.find(&is_main).is_empty();
        if goes {
            dropped += child.tally.prose();
        } else if !is_main(child) && !is_item(child) && !matches!(child.name(), "section" | "blockquote" | "figure") {
            dropped += drop_margins(child);
        }
        !goes
    });
    element.recount();
    dropped
}
