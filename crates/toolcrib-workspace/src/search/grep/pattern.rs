//! Compiles a search's patterns, and works out which shortcuts they allow.

use grep_regex::{ErrorKind, RegexMatcher, RegexMatcherBuilder};
use toolcrib_core::Result;
use toolcrib_core::files::Search;
use toolcrib_core::report::{FileCause, PatternRole};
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
        Ok(Self { matcher, exclude, seeks_returns, is_plain_ascii })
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
