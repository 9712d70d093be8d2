use serde_json::json;
use toolcrib::ErrorCode::*;
use toolcrib_testing::{Workspace, assert_contains};

#[test]
fn matches_come_as_ripgrep_prints_them() {
    let workspace =
        Workspace::with(&[("a.rs", "one\nTwo\nthree\nfour\nfive\nsix\ntwo(x)\n"), ("b.py", "network\r\ntwo\r\n")]);
    let tools = workspace.tools();
    let grep = |arguments| tools.ok("grep_files", arguments);
    assert_eq!(grep(json!({"pattern": "two"})), "a.rs\n7:two(x)\n\nb.py\n1:network\n2:two");
    assert_eq!(
        grep(json!({"pattern": "two", "-i": true, "context": 1, "glob": "*.rs"})),
        "a.rs\n1-one\n2:Two\n3-three\n--\n6-six\n7:two(x)"
    );
    assert_eq!(grep(json!({"pattern": "two", "word": true, "glob": ["!*.rs"]})), "b.py\n2:two");
    assert_eq!(grep(json!({"pattern": "two(", "literal": true})), "a.rs\n7:two(x)");
    assert_eq!(grep(json!({"pattern": "two", "exclude": "^two$|\\(", "before": 1})), "b.py\n1:network");
    assert_eq!(grep(json!({"pattern": "work\\ntwo", "multiline": true})), "b.py\n1:network\n2:two");
    for pattern in [r"\r$", r"\x0d", r"[\x{D}]$", r"\u000D"] {
        assert_eq!(grep(json!({"pattern": pattern, "mode": "count"})), "b.py:2");
    }
    assert_eq!(grep(json!({"pattern": "two", "output_mode": "files_with_matches"})), "a.rs\nb.py");
    assert_eq!(grep(json!({"pattern": "-x", "glob": ""})), "No matches.");
}

#[test]
fn a_bad_pattern_says_how_to_mend_it() {
    let workspace = Workspace::new();
    let tools = workspace.tools();
    for (pattern, advice) in
        [("a(?!b)", "`exclude`"), ("f(", "literal: true"), ("a\\nb", "multiline: true"), ("(a{999}){999}{99}", "limit")]
    {
        assert_contains(&tools.fails(BadRegex, "grep_files", json!({"pattern": pattern})), advice);
    }
    tools.fails(BadRegex, "grep_files", json!({"pattern": "(".repeat(30_000) + &")".repeat(30_000)}));
    tools.fails(TooLarge, "grep_files", json!({"pattern": "a".repeat(100_000)}));
}

#[test]
fn a_cut_gives_the_totals_and_keeps_the_rest() {
    let workspace = Workspace::with(&[("a", "x\nx\n"), ("b", "x\nx\nx\n"), ("c", "x\n")]);
    let tools = workspace.tools();
    let cut = tools.ok("grep_files", json!({"pattern": "x", "head_limit": "3"}));
    assert!(cut.starts_with("a\n1:x\n2:x\n\nb\n1:x\n[truncated: "), "{cut}");
    assert_contains(&cut, "[6 matches in 3 files; most in b (3), a (2), c (1)]");
    let next = &cut[cut.find('{').unwrap()..=cut.find('}').unwrap()];
    assert_eq!(tools.ok("read_output", json!(next)), "2:x\n3:x\n\nc\n1:x");
}

#[test]
fn a_huge_line_shows_a_window_round_the_match() {
    let workspace = Workspace::with(&[("min.js", &format!("{0}needle{0}", "é".repeat(500_000)))]);
    let found = workspace.tools().ok("grep_files", json!({"pattern": "needle"}));
    assert_eq!(found, format!("min.js\n1:…{}needle{}…", "é".repeat(80), "é".repeat(114)));
}

#[test]
fn a_slow_pattern_times_out_and_names_the_file() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: String =
        (0..400_000).map(|index| if index % 2000 == 0 { '\n' } else { random.char('a'..='b') }).collect();
    let workspace = Workspace::with(&[("noise.txt", &noise), ("small.txt", "found")]);
    let tools = workspace.tools_with(json!({"regex_timeout": 0.001}));
    assert_contains(&tools.fails(RegexTimeout, "grep_files", json!({"pattern": "a[ab]{40}[^ab\\s]"})), "noise.txt");
    assert_eq!(tools.ok("grep_files", json!({"pattern": "found", "glob": "!noise*"})), "small.txt\n1:found");
}

#[test]
fn an_escaped_backslash_before_r_is_no_carriage_return() {
    let workspace = Workspace::with(&[("f", "C:\\root\r\n")]);
    assert_eq!(workspace.tools().ok("grep_files", json!({"pattern": r"C:\\root$"})), "f\n1:C:\\root");
}

#[test]
fn a_large_file_matches_as_a_small_one_does() {
    use std::os::unix::ffi::OsStrExt;
    let workspace = Workspace::new();
    let tools = workspace.tools();
    let lines: &[u8] = b"start\rend\r\nfoo\r\nun caf\xE9 cr\xE8me br\xFBl\xE9e\n";
    workspace.write("small", lines);
    workspace.write("large", ["padding\n".repeat(40_000).as_bytes(), lines].concat());
    for pattern in ["start.*end$", "^foo$", "foo\\z", "(?-m)^foo$", "caf\\w", "caf. cr", "café"] {
        let found = tools.ok("grep_files", json!({"pattern": pattern, "mode": "count"}));
        assert_eq!(found, "large:1\nsmall:1", "{pattern}");
    }
    for name in [b"\xE8", b"\xE9"] {
        std::fs::write(workspace.root.join(std::ffi::OsStr::from_bytes(name)), "alike").unwrap();
    }
    assert_eq!(tools.ok("grep_files", json!({"pattern": "alike", "mode": "count"})), "\u{fffd}:1\n\u{fffd}:1");
}

#[test]
fn exclude_taken_for_a_glob_is_explained() {
    let workspace = Workspace::with(&[("tests/a.js", "needle"), ("b.js", "needle // see tests")]);
    let tools = workspace.tools();
    assert_contains(&tools.fails(BadRegex, "grep_files", json!({"pattern": "n", "exclude": "*.test.js"})), "`!` glob");
    let found = tools.ok("grep_files", json!({"pattern": "needle", "exclude": "tests"}));
    assert_contains(&found, "`exclude` drops lines; to leave out tests/a.js, use a `!` glob");
    assert_eq!(tools.ok("grep_files", json!({"pattern": "needle", "exclude": "see"})), "tests/a.js\n1:needle");
}
