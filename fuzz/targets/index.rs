//! The index's query planner. The input is a byte of flags, a pattern, a form feed and a file's text.
#![no_main]

use regex_syntax::hir::{Class, Hir, HirKind};
use toolcrib_core::files::Search;
use toolcrib_core::text::Encoding;
use toolcrib_core::text::accents::in_any_form;
use toolcrib_workspace::fuzzing::{index_admits, pattern_matches};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((flags, (pattern, text))) =
        input.bytes().next().zip(input.get(1..).and_then(|rest| rest.split_once('\x0c')))
    else {
        return;
    };
    let [literal, ignore_case, word, multiline] = [1, 2, 4, 8].map(|bit| flags & bit != 0);
    let search =
        Search::default().pattern(pattern).literal(literal).ignore_case(ignore_case).word(word).multiline(multiline);
    check(&search, text.as_bytes());
    check(&search.clone().pattern(in_any_form(pattern)), text.as_bytes());

    // A text seldom matches by chance, so one is also made to fit the pattern.
    let source = if literal { regex_syntax::escape(pattern) } else { pattern.to_owned() };
    if let Ok(parsed) =
        regex_syntax::ParserBuilder::new().case_insensitive(ignore_case).utf8(false).build().parse(&source)
    {
        let mut fitting = Vec::new();
        write_match(&parsed, &mut text.bytes().map(usize::from).chain([0]).cycle(), &mut fitting);
        check(&search, &fitting);
        check(&search, String::from_utf8_lossy(&fitting).replace('\n', "\r\n").as_bytes());
    }
});

/// The index never rules out a file in which the search would find something.
fn check(search: &Search, file: &[u8]) {
    if let Some(encoding) = Encoding::detect(file).filter(|_| !file.is_empty() && !index_admits(search, file)) {
        let text = encoding.decode(&file[encoding.bom().len()..]);
        let as_searches_see_it = [text.replace("\r\n", "\n"), text.replace('\r', "\n"), text.into_owned()];
        assert_ne!(pattern_matches(search, &as_searches_see_it), Ok(true), "{search:?} in {as_searches_see_it:?}");
    }
}

fn write_match(pattern: &Hir, choices: &mut impl Iterator<Item = usize>, text: &mut Vec<u8>) {
    let choice = choices.next().unwrap();
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => text.extend(&literal.0),
        HirKind::Class(Class::Unicode(class)) => {
            let ends = class.ranges().iter().flat_map(|range| [range.start(), range.end()]);
            text.extend(ends.cycle().nth(choice).map(String::from).unwrap_or_default().bytes());
        }
        HirKind::Class(Class::Bytes(class)) => {
            text.extend(class.ranges().iter().flat_map(|range| [range.start(), range.end()]).cycle().nth(choice));
        }
        HirKind::Capture(group) => write_match(&group.sub, choices, text),
        HirKind::Concat(parts) => parts.iter().for_each(|part| write_match(part, choices, text)),
        HirKind::Alternation(branches) => write_match(&branches[choice % branches.len()], choices, text),
        HirKind::Repetition(repeated) => {
            for _ in 0..repeated.min.saturating_add(choice as u32 % 3).min(repeated.max.unwrap_or(u32::MAX)) {
                let before = text.len();
                write_match(&repeated.sub, choices, text);
                if text.len() == before || text.len() > 1000 {
                    break;
                }
            }
        }
    }
}
