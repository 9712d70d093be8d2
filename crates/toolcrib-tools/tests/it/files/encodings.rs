//! No encoding, accent or line end hides text from a search, or garbles what a command prints.

use serde_json::json;
use toolcrib::ErrorCode::*;
use toolcrib_testing::{Workspace, assert_contains};

const COMPOSED: &str = "caf\u{e9}";
const DECOMPOSED: &str = "cafe\u{301}";

#[test]
fn a_commands_output_is_decoded_and_the_guess_is_named() {
    let workspace = Workspace::new();
    let tools = workspace.tools_with(json!({"shell": "host"}));
    for (encoding, text) in
        [(encoding_rs::SHIFT_JIS, "ファイルが見つかりません"), (encoding_rs::GBK, "错误：找不到文件")]
    {
        workspace.write("a", encoding.encode(text).0);
        let result = tools.ok("shell", json!({"command": "echo é; cat a"}));
        assert_contains(&result, &format!("é\n{text}"));
        assert_contains(&result, &format!("{} (a guess)", encoding.name()));
    }

    workspace.write("a", "\u{feff}build failed\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    assert_contains(&tools.ok("shell", json!({"command": "echo log:; cat a; echo end"})), "log:\nbuild failed\nend");
}

#[test]
fn a_guess_that_may_hide_a_match_is_named_even_beside_other_matches() {
    let padding = "padding\n".repeat(40_000);
    let cases: [(&[&[u8]], &str); 4] = [
        (&[b"Price: \xA35\n"], "f (read as windows-1250)"),
        (&[padding.as_bytes(), b"Price: \xA35\n"], "f (read as windows-1250)"),
        (&[b"\xC2\xA3 and a stray \xFF\n"], "f (read as "),
        (&["é".as_bytes(), padding.as_bytes(), b"Price: \xA35\n"], "f (not all valid UTF-8)"),
    ];
    for (parts, note) in cases {
        let workspace = Workspace::with(&[("other", "£6\n")]);
        workspace.write("f", parts.concat());
        let tools = workspace.tools();
        let found = tools.ok("grep_files", json!({"pattern": "£"}));
        assert!(found.contains(note) || found.starts_with("f\n"), "{found}");
        assert_contains(&found, "other\n1:£6");
        assert_eq!(tools.ok("grep_files", json!({"pattern": "absent"})), "No matches.");

        let replaced = tools.ok("replace_in_files", json!({"glob": "*", "pattern": "£6", "replacement": "6"}));
        assert_contains(&replaced, note);
    }
}

#[test]
fn a_match_in_one_of_a_files_two_encodings_does_not_vouch_for_the_other() {
    let workspace = Workspace::new();
    workspace.write("f", b"un caf\xC3\xA9 noir\nun caf\xE9 cr\xE8me\n");
    let found = workspace.tools().ok("grep_files", json!({"pattern": "café"}));
    assert_contains(&found, "may hide a match in f (");
}

#[test]
fn a_file_of_two_encodings_never_gets_more_of_the_wrong_one() {
    let workspace = Workspace::new();
    let tools = workspace.tools();
    workspace.write("f", b"caf\xC3\xA9\nx\ntr\xE8s\n");
    tools.fails(BadEncoding, "edit_file", json!({"path": "f", "old_string": "x", "new_string": "é"}));
    tools.ok("edit_file", json!({"path": "f", "old_string": "x", "new_string": "y"}));
    tools.ok("write_file", json!({"path": "f", "content": "café\ntrès\n"}));
    assert_eq!(workspace.text("f"), "café\ntrès\n");
}

#[test]
fn accents_match_however_they_are_stored() {
    let workspace =
        Workspace::with(&[("a.txt", DECOMPOSED), ("b.txt", COMPOSED), ("c.txt", "cafe\ncafe\u{301}\u{323}")]);
    let tools = workspace.tools();
    let files = |mut arguments: serde_json::Value| {
        arguments["mode"] = "files".into();
        arguments["glob"] = "[ab].txt".into();
        tools.ok("grep_files", arguments)
    };
    for pattern in [COMPOSED, DECOMPOSED] {
        assert_eq!(files(json!({"pattern": pattern, "literal": true, "word": true})), "a.txt\nb.txt");
        assert_eq!(
            files(json!({"pattern": format!("^{}$", pattern.to_uppercase()), "ignore_case": true})),
            "a.txt\nb.txt"
        );
        assert_eq!(files(json!({"pattern": "caf", "exclude": pattern})), "No matches.");
    }
    assert_eq!(files(json!({"pattern": "caf[èé]$"})), "a.txt\nb.txt");
    assert_eq!(files(json!({"pattern": r"caf\x{e9}"})), "b.txt");

    tools.ok("replace_in_files", json!({"glob": "*.txt", "pattern": COMPOSED, "replacement": "tea"}));
    assert_eq!(
        ["a.txt", "b.txt", "c.txt"].map(|name| workspace.text(name)),
        ["tea", "tea", "cafe\ncafe\u{301}\u{323}"]
    );
}

#[test]
fn a_glob_finds_a_name_however_its_accents_are_stored() {
    let path = format!("{DECOMPOSED}/re\u{301}sume\u{301}.txt");
    let workspace = Workspace::with(&[(&path, "")]);
    let tools = workspace.tools();
    for pattern in ["résumé*".to_owned(), format!("{COMPOSED}/*.txt"), path.clone()] {
        assert_eq!(tools.ok("glob", json!({"pattern": pattern})), path);
    }
}

#[test]
fn a_large_file_with_bare_returns_has_lines() {
    let workspace = Workspace::with(&[("f", &format!("{}needle\r", "padding\r".repeat(40_000)))]);
    assert_eq!(workspace.tools().ok("grep_files", json!({"pattern": "^needle$"})), "f\n40001:needle");
}

#[test]
fn a_notebooks_outputs_are_searched_whole_under_the_numbers_that_a_read_shows() {
    let rows: Vec<String> = (1..=100).map(|number| format!("row {number}\n")).collect();
    let outputs = json!([
        {"text": rows},
        {"ename": "KeyError", "evalue": "'k'", "traceback": ["in lookup()", "\u{1b}[31mKeyError\u{1b}[0m: 'k'"]},
        {"data": {"text/plain": "<Markdown object>", "text/markdown": "**total**"}},
        {"text": format!("{}far", "x".repeat(300))},
    ]);
    let cells =
        json!([{"cell_type": "code", "source": "run()", "outputs": outputs}, {"cell_type": "code", "source": "last"}]);
    let workspace = Workspace::with(&[("n.ipynb", &json!({"cells": cells}).to_string())]);
    let tools = workspace.tools();
    let grep = |pattern: &str| tools.ok("grep_files", json!({"pattern": pattern}));

    let read = tools.ok("read_file", json!({"path": "n.ipynb"}));
    for line in ["8│#> … 90 more lines", "13│#> row 100", "14│#> KeyError", "15│#> [text/markdown]", "18│last"]
    {
        assert_contains(&read, line);
    }
    assert_eq!(grep("row 50"), "n.ipynb\n8:#> row 50");
    assert_eq!(
        grep("row (5|6|95|96|100)$"),
        "n.ipynb\n7:#> row 5\n8:#> row 6\n8:#> row 95\n9:#> row 96\n13:#> row 100"
    );
    assert_eq!(grep("lookup|total|last"), "n.ipynb\n14:#> in lookup()\n15:#> **total**\n18:last");
    assert_contains(&grep("far"), "16:…");
    assert_eq!(tools.ok("grep_files", json!({"pattern": "row 5[01]", "offset": 1})), "n.ipynb\n8:#> row 51");
}
