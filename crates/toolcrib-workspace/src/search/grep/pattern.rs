use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use toolcrib_core::files::Search;
use toolcrib_core::text::{MAX_PATTERN_BYTES, regex_error, seeks_returns};
use toolcrib_core::{ErrorCode, Result};

const ADVICE: &str = "Escape special characters with \\, or pass literal: true";
const EXCLUDE_ADVICE: &str = "It drops lines; to leave out files, use a `!` glob such as `!*.test.js`";

#[derive(Clone)]
pub struct Pattern {
    pub matcher: RegexMatcher,
    pub exclude: Option<RegexMatcher>,
    /// The pattern speaks of carriage returns, so line ends are left as they are.
    pub seeks_returns: bool,
    /// Whatever it matches in a legacy encoding's text, it matches in the undecoded bytes too.
    pub plain_ascii: bool,
}

impl Pattern {
    pub fn compile(request: &Search) -> Result<Self> {
        let source = &request.pattern;
        let seeks_returns = seeks_returns(source, request.literal);
        // A replacement's own regex ends lines at a lone CR too, and no file that it would change may be missed.
        let crlf = !seeks_returns && request.for_change && request.multiline;
        let build = |source: &str, literal: bool, word: bool, advice: &str| {
            if source.len() > MAX_PATTERN_BYTES {
                return Err(ErrorCode::TooLarge.with("the pattern is over 64 KiB; search for a part of it"));
            }
            let mut builder = RegexMatcherBuilder::new();
            builder.multi_line(true).case_insensitive(request.ignore_case).fixed_strings(literal).word(word);
            builder.size_limit(32 << 20).line_terminator(Some(b'\n'));
            if crlf {
                builder.crlf(true);
            }
            if request.multiline {
                builder.line_terminator(None);
            }
            builder.build(source).map_err(|error| match error.kind() {
                grep_regex::ErrorKind::NotAllowed(_) => ErrorCode::BadRegex
                    .with("the pattern holds a line break; pass multiline: true to match across lines"),
                _ => regex_error(
                    source,
                    &error.to_string(),
                    "Match the simple part, and drop unwanted lines with `exclude`",
                    advice,
                ),
            })
        };
        let exclude = request
            .exclude
            .as_ref()
            .map(|source| build(source, false, false, EXCLUDE_ADVICE).map_err(|error| error.context("exclude")));
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_ |-:=<>,;'\"/#@()".contains(&byte);
        Ok(Self {
            matcher: build(source, request.literal, request.word, ADVICE)?,
            exclude: exclude.transpose()?,
            seeks_returns,
            plain_ascii: !request.word && source.is_ascii() && (request.literal || source.bytes().all(plain)),
        })
    }
}
