//! Finds the CSS declarations that apply to an element: those of the page's `<style>` elements and of its own attribute.
//!
//! `cssparser` splits the text and `dom_query` matches the selectors. Only the properties that [`super::look`] reads are
//! kept, so most rules are dropped at once. Linked style sheets are not fetched.

use std::collections::HashMap;
use std::rc::Rc;

use cssparser::{Delimiter, ParseError, Parser, Token};
use dom_query::{Matcher, NodeRef};

use super::look;

/// Media queries are answered for a desktop's window, in CSS pixels.
const WINDOW_WIDTH: f64 = 1280.0;
const MAX_SELECTOR_BYTES: usize = 256;
/// States that a reader can bring about. What they reveal, such as another tab, counts as visible.
const INTERACTIONS: [&str; 6] = [":checked", ":hover", ":focus-within", ":focus", ":target", ":active"];

#[derive(Clone)]
pub(super) struct Declaration {
    pub property: String,
    /// In lower case, with single spaces and no comments.
    pub value: String,
    pub is_inline: bool,
    is_important: bool,
}

struct Rule {
    matcher: Matcher,
    /// Of two rules, the one with the greater rank wins: outside a layer, then by specificity, then the later.
    rank: (bool, [usize; 3], usize),
    declarations: Rc<[Declaration]>,
}

/// The rules of a document or a shadow tree.
#[derive(Default)]
pub(super) struct Sheet {
    /// By what an element must have to match: `#id`, `.class`, a tag's name, or else the empty text.
    rules: HashMap<String, Vec<Rule>>,
    count: usize,
    /// A rule that could not be followed may show what the others hide.
    pub may_reveal_more: bool,
}

impl Sheet {
    /// Adds a `<style>` element's text, unless its `media` rules that out.
    pub fn add(&mut self, css: &str, media: &str) {
        if media_applies(&media.to_ascii_lowercase()) {
            self.add_rules(&mut Parser::new(css), false);
        }
    }

    fn add_rules(&mut self, parser: &mut Parser, is_layered: bool) {
        while !parser.is_exhausted() {
            let prelude = text_before(parser, Delimiter::CurlyBracketBlock | Delimiter::Semicolon);
            if !matches!(parser.next(), Ok(Token::CurlyBracketBlock)) {
                continue;
            }
            let at_rule = prelude.strip_prefix('@').map(str::to_ascii_lowercase);
            // The parser bounds the depth of blocks, and so of this recursion.
            let _ = parser.parse_nested_block(|block| {
                match at_rule {
                    None => {
                        let (declarations, has_nested_rule) = declarations(block, false);
                        self.may_reveal_more |= has_nested_rule;
                        self.add_rule(&prelude, declarations, is_layered);
                    }
                    Some(rule) if rule.starts_with("layer") => self.add_rules(block, true),
                    Some(rule) if rule.starts_with("supports") && !rule.starts_with("supports not") => {
                        self.add_rules(block, is_layered);
                    }
                    Some(rule) if rule.strip_prefix("media").is_some_and(media_applies) => {
                        self.add_rules(block, is_layered);
                    }
                    Some(rule) if is_undecided(&rule) => {
                        let mut inner = Self::default();
                        inner.add_rules(block, is_layered);
                        let mut declared = inner.rules.values().flatten().flat_map(|rule| rule.declarations.iter());
                        self.may_reveal_more |= inner.may_reveal_more || declared.any(look::unhides);
                    }
                    Some(_) => {}
                }
                Ok::<_, ParseError<()>>(())
            });
        }
    }

    fn add_rule(&mut self, selectors: &str, declarations: Vec<Declaration>, is_layered: bool) {
        if declarations.is_empty() {
            return;
        }
        let revealing: Rc<[Declaration]> = declarations.iter().filter(|it| look::reveals(it)).cloned().collect();
        let all: Rc<[Declaration]> = declarations.into();

        let mut parser = Parser::new(selectors);
        while !parser.is_exhausted() {
            let written = text_before(&mut parser, Delimiter::Comma);
            let _ = parser.next();
            // These search a whole subtree for each element.
            if written.len() > MAX_SELECTOR_BYTES || written.contains(":has") || written.contains(":contains") {
                self.may_reveal_more |= all.iter().any(look::unhides);
                continue;
            }

            // No element is named `_`, so this holds for all.
            let selector =
                INTERACTIONS.iter().fold(written.clone(), |selector, state| selector.replace(state, ":not(_)"));
            let declarations = if selector == written { all.clone() } else { revealing.clone() };
            let Some(matcher) = Matcher::new(&selector).ok().filter(|_| !declarations.is_empty()) else { continue };
            let (key, specificity) = key_and_specificity(&selector);
            self.count += 1;
            let rank = (!is_layered, specificity, self.count);
            self.rules.entry(key).or_default().push(Rule { matcher, rank, declarations });
        }
    }

    /// The declarations for `element`, each winning over those before it. `may_go_on` is asked before each rule is tried.
    pub fn cascade(&self, element: NodeRef, may_go_on: impl Fn() -> bool) -> Vec<Declaration> {
        let mut matching: Vec<&Rule> = Vec::new();
        if !self.rules.is_empty() {
            let mut keys = vec![String::new(), element.node_name().unwrap_or_default().to_string()];
            keys.extend(element.attr("id").map(|id| format!("#{id}")));
            keys.extend(element.attr("class").unwrap_or_default().split_ascii_whitespace().map(|it| format!(".{it}")));
            let candidates = keys.iter().filter_map(|key| self.rules.get(key)).flatten();
            matching.extend(candidates.take_while(|_| may_go_on()).filter(|rule| rule.matcher.match_element(&element)));
            matching.sort_by_key(|rule| rule.rank);
        }

        let mut all: Vec<Declaration> = matching.iter().flat_map(|rule| rule.declarations.iter().cloned()).collect();
        if let Some(style) = element.attr("style") {
            all.extend(declarations(&mut Parser::new(&style), true).0);
        }
        all.sort_by_key(|declaration| declaration.is_important);
        all
    }
}

/// Whether an at-rule's condition depends on more than the window's width.
fn is_undecided(rule: &str) -> bool {
    let asks_for_more = rule.split('(').skip(1).any(|feature| !feature.contains("width"));
    rule.starts_with("container") || rule.starts_with("scope") || (rule.starts_with("media") && asks_for_more)
}

/// The declarations of a block that bear on what text means, and whether it also has a nested rule. Of a repeated
/// declaration, only the last is kept.
fn declarations(parser: &mut Parser, is_inline: bool) -> (Vec<Declaration>, bool) {
    let mut found: Vec<Declaration> = Vec::new();
    let mut has_nested_rule = false;
    while !parser.is_exhausted() {
        let text = text_before(parser, Delimiter::Semicolon | Delimiter::CurlyBracketBlock).to_ascii_lowercase();
        // A block here is a nested rule, which is not followed.
        let is_nested_rule = matches!(parser.next(), Ok(Token::CurlyBracketBlock));
        has_nested_rule |= is_nested_rule;
        let Some((property, value)) = text.split_once(':').filter(|_| !is_nested_rule) else { continue };

        let (value, priority) = value.split_once('!').unwrap_or((value, ""));
        let property = property.trim();
        let is_important = priority.trim() == "important";
        if look::PROPERTIES.contains(&property) && !value.trim().is_empty() {
            found.retain(|earlier| earlier.property != property || earlier.is_important != is_important);
            let value = value.trim().chars().take(100).collect();
            found.push(Declaration { property: property.to_owned(), value, is_inline, is_important });
        }
    }
    (found, has_nested_rule)
}

/// The text up to one of `delimiters` outside any brackets, without comments and with single spaces.
fn text_before(parser: &mut Parser, delimiters: cssparser::Delimiters) -> String {
    let mut text = String::new();
    let _ = parser.parse_until_before(delimiters, |inner| {
        loop {
            let start = inner.position();
            match inner.next_including_whitespace_and_comments() {
                Err(_) => return Ok::<_, ParseError<()>>(()),
                Ok(Token::Comment(_) | Token::CDO | Token::CDC) => continue,
                Ok(Token::Function(_) | Token::ParenthesisBlock | Token::SquareBracketBlock) => {
                    // Entering the block moves past its end, whatever is read of it.
                    let _ = inner.parse_nested_block(|_| Ok::<_, ParseError<()>>(()));
                }
                Ok(_) => {}
            }
            text.push_str(inner.slice_from(start));
        }
    });
    super::one_line(&text)
}

/// What the last part of a selector asks of an element, and the selector's counts of ids, classes and tags.
fn key_and_specificity(selector: &str) -> (String, [usize; 3]) {
    let mut parser = Parser::new(selector);
    let mut key = String::new();
    let mut counts = [0; 3];
    let mut prefix = None;
    while let Ok(token) = parser.next_including_whitespace() {
        match (token, prefix.take()) {
            (Token::Delim('.'), _) => prefix = Some('.'),
            (Token::Colon, _) => prefix = Some(':'),
            (Token::IDHash(id), _) => {
                counts[0] += 1;
                key = format!("#{id}");
            }
            (Token::Ident(class), Some('.')) => {
                counts[1] += 1;
                key = format!(".{class}");
            }
            (Token::Ident(tag), None) => {
                counts[2] += 1;
                key = tag.to_ascii_lowercase();
            }
            (Token::Function(name), _) if name.eq_ignore_ascii_case("where") => {}
            (Token::Ident(_) | Token::Function(_) | Token::SquareBracketBlock, _) => counts[1] += 1,
            _ => key.clear(),
        }
    }
    (key, counts)
}

/// Whether a list of media queries holds on a desktop's screen. A feature other than the width does not.
fn media_applies(queries: &str) -> bool {
    let holds = |condition: &str| {
        let condition = condition.replace(['(', ')', ' '], "");
        let width = |prefixes: &[&str]| look::pixels(prefixes.iter().find_map(|it| condition.strip_prefix(it))?);
        matches!(condition.trim_start_matches("only"), "" | "all" | "screen")
            || width(&["min-width:", "width>=", "width>"]).is_some_and(|least| least <= WINDOW_WIDTH)
            || width(&["max-width:", "width<=", "width<"]).is_some_and(|most| most >= WINDOW_WIDTH)
    };
    queries.split(',').any(|query| match query.trim().strip_prefix("not ") {
        Some(negated) => !negated.split(" and").all(holds),
        None => query.split(" and").all(holds),
    })
}
