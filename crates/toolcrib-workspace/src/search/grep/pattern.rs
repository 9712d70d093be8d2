//! Compiles a search's patterns, and works out which shortcuts they allow.

use std::borrow::Cow;

use grep_regex::{ErrorKind, RegexMatcher, RegexMatcherBuilder};
use toolcrib_core::Result;
use toolcrib_core::files::Search;
use toolcrib_core::report::{FileCause, PatternRole};
use toolcrib_core::text::accents::in_any_form;
use toolcrib_core::text::{MAX_PATTERN_BYTES, seeks_returns, shorten};

const MAX_COMPILED_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub struct Pattern {
    pub matcher: RegexMatcher,
    /// Matching lines that also match this are dropped.
    pub exclude: Option<RegexMatcher>,
    /// The pattern speaks of carriage returns, so line ends are left as they are.
    pub seeks_returns: bool,
    /// Whatever it matches in a legacy encoding's text, it matches in the undecoded bytes too.
    pub is_plain_ascii: bool,
    /// It names characters outside ASCII, so a wrong guess at a file's encoding can hide a match.
    pub leaves_ascii: bool,
}

/// The request, with patterns that match accents however they are stored.
pub fn with_all_accent_forms(request: &Search) -> Cow<'_, Search> {
    let needs_it = |pattern: &String| !pattern.is_ascii() && pattern.len() <= MAX_PATTERN_BYTES;
    let mut request = Cow::Borrowed(request);
    if needs_it(&request.pattern) {
        let regex = if request.literal { regex_syntax::escape(&request.pattern) } else { request.pattern.clone() };
        request.to_mut().pattern = in_any_form(&regex);
        request.to_mut().literal = false;
    }
    if let Some(exclude) = request.exclude.clone().filter(needs_it) {
        request.to_mut().exclude = Some(in_any_form(&exclude));
    }
    request
}

impl Pattern {
    pub fn compile(request: &Search) -> Result<Self> {
        let source = &request.pattern;
        let seeks_returns = seeks_returns(source, request.literal);

        let mut builder = RegexMatcherBuilder::new();
        builder.multi_line(true).case_insensitive(request.ignore_case);
        builder.size_limit(MAX_COMPILED_BYTES).line_terminator(Some(b'\n'));
        if request.multiline {
            // A replacement's own regex ends lines at a lone CR too, and no file that it would change may be missed.
            if request.for_change && !seeks_returns {
                builder.crlf(true);
            }
            builder.line_terminator(None);
        }

        let matcher =
            build(builder.clone().fixed_strings(request.literal).word(request.word), source, PatternRole::Match)?;
        let exclude = request.exclude.as_ref().map(|exclude| build(&builder, exclude, PatternRole::Exclude));
        let exclude = exclude.transpose().map_err(|error| error.context("exclude"))?;

        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_ |-:=<>,;'\"/#@()".contains(&byte);
        let is_plain_ascii = !request.word && source.is_ascii() && (request.literal || source.bytes().all(is_plain));
        let has_codes = !request.literal && [r"\x", r"\u", r"\U", r"\p"].iter().any(|escape| source.contains(escape));
        Ok(Self { matcher, exclude, seeks_returns, is_plain_ascii, leaves_ascii: has_codes || !source.is_ascii() })
    }
}

fn build(builder: &RegexMatcherBuilder, source: &str, role: PatternRole) -> Result<RegexMatcher> {
    if source.len() > MAX_PATTERN_BYTES {
        return Err(FileCause::PatternTooLarge { max_bytes: MAX_PATTERN_BYTES }.into());
    }
    builder.build(source).map_err(|error| {
        if matches!(error.kind(), ErrorKind::NotAllowed(_)) {
            return FileCause::LineBreakInPattern.into();
        }

        // The library gives only a text, which draws the pattern and ends with the reason.
        let complaint = error.to_string();
        let reason = complaint.lines().last().unwrap_or_default().trim_start_matches("error: ").trim_end_matches('.');
        let uses_look_around = reason.contains("look-around");
        FileCause::BadRegex { pattern: shorten(source, 100).into(), reason: reason.into(), role, uses_look_around }
            .into()
    })
}
