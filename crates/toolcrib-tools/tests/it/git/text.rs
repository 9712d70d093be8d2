//! Git's tools see the same text as the file tools do.

use serde_json::json;
use toolcrib_testing::{Repo, assert_contains, have};

#[test]
fn git_grep_finds_what_grep_files_finds() {
    if !have(&["git"]) {
        return;
    }
    let text = "un café très serré\n";
    let notebook = json!({"cells": [{"cell_type": "code", "source": text}]}).to_string();
    let repo = Repo::with(&[
        ("crlf", &text.replace('\n', "\r\n")),
        ("bom", &format!("\u{feff}{text}")),
        ("cr", &format!("first\r{}", text.replace('\n', "\r"))),
        ("decomposed", &text.replace('é', "e\u{301}")),
        ("n.ipynb", &notebook),
        (".gitattributes", "bom binary\n"),
        ("image", "\0\0\0un café"),
    ]);
    repo.write("utf16", format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    repo.write("windows", encoding_rs::WINDOWS_1252.encode(text).0);
    repo.link("link", "crlf");
    repo.commit("More");

    let tools = repo.tools();
    let pattern = r"^un café \w+ serré$";
    let expected = tools.ok("grep_files", json!({"pattern": pattern})).replace("\n\n", "\n") + "\n";
    assert_eq!(expected.matches(":un caf").count(), 7, "{expected}");
    for revision in [None, Some("HEAD")] {
        assert_eq!(tools.ok("git_grep", json!({"pattern": pattern, "ref": revision})), expected);
        let missed = tools.ok("git_grep", json!({"pattern": "£", "ref": revision}));
        assert_contains(&missed, "such as image, were not searched");
        assert_contains(&missed, "windows (read as windows-1252)");
    }
}

#[test]
fn tracked_files_are_searched_whatever_would_hide_them() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[("main.py", "needle"), (".gitignore", "*.gen.py\n")]);
    for path in ["src/tmp/t.py", "api.gen.py"] {
        repo.write(path, "needle");
    }
    repo.git(&["add", "-Af"]);
    let found = repo.tools().ok("grep_files", json!({"pattern": "needle", "mode": "files"}));
    assert_eq!(found, "api.gen.py\nmain.py\nsrc/tmp/t.py");
}

#[test]
fn a_diff_names_a_change_that_cannot_be_seen() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[("a.txt", "a\nb\n"), ("dos.txt", "a\r\nb\r\n")]);
    let tools = repo.tools();
    let diff = |path: &str, content: &[u8]| {
        repo.write(path, content);
        tools.ok("git_diff", json!({"path": path}))
    };
    assert_contains(&diff("a.txt", b"a\r\nb\r\n"), "[line ends went from LF to CRLF]");
    assert_contains(&diff("dos.txt", b"a\nB\n"), "[line ends went from CRLF to LF]");
    assert_contains(&diff("a.txt", b"\xEF\xBB\xBFa\nb\n"), "[a byte order mark was added]");
    assert_contains(&diff("a.txt", b"un caf\xE9 tr\xE8s serr\xE9\n"), "a.txt: not UTF-8: read as windows-1252");
    assert!(!diff("dos.txt", b"a\r\nB\r\n").contains('['));

    tools.ok("write_file", json!({"path": "dos.txt", "content": "a\nB\n", "line_ending": "lf"}));
    assert_contains(&tools.ok("list_changes", json!({"diff": true})), "dos.txt: line ends went from CRLF to LF");
}
