use serde_json::json;
use toolcrib::ErrorCode::*;
use toolcrib_testing::{Ran, Workspace, assert_contains};

fn numbered(count: usize) -> String {
    (1..=count).map(|number| format!("line {number}\n")).collect()
}

fn utf16le(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn windows_and_tails_keep_their_line_numbers() {
    let workspace = Workspace::with(&[("f", &numbered(5)), ("empty", ""), ("bare", "a\n\nb")]);
    let tools = workspace.tools();
    assert_eq!(tools.ok("read_file", json!({"path": "f", "start_line": 2, "end_line": 3})), "2│line 2\n3│line 3");
    assert_eq!(tools.ok("read_file", json!({"file_path": "f", "offset": 4, "limit": "1"})), "4│line 4");
    assert_eq!(tools.ok("read_file", json!({"path": "f", "start_line": 5, "end_line": 99})), "5│line 5");
    assert_eq!(tools.ok("read_file", json!({"path": "f", "tail": 2})), "4│line 4\n5│line 5");
    assert_eq!(tools.ok("read_file", json!({"path": "bare", "tail": 9})), "1│a\n2│\n3│b");
    assert_eq!(tools.ok("read_file", json!({"path": "empty"})), "The file is empty.");
    assert_contains(&tools.fails(BadArguments, "read_file", json!({"path": "f", "start_line": 6})), "only 5 lines");
    tools.fails(BadArguments, "read_file", json!({"path": "f", "start_line": 3, "end_line": 2}));
    tools.fails(BadArguments, "read_file", json!({"path": "f", "start_line": 3, "tail": 2}));
}

#[test]
fn a_cut_gives_the_call_that_goes_on() {
    let workspace = Workspace::with(&[("f", &numbered(10))]);
    let output =
        workspace.tools_with(json!({"max_lines": 2})).call("read_file", json!({"path": "f", "end_line": 8})).unwrap();
    assert!(output.truncated());
    let marker = r#"[truncated: lines 3-8 not shown. Next: read_file {"path":"f","start_line":3,"end_line":8}]"#;
    assert_eq!(output.text(), format!("1│line 1\n2│line 2\n{marker}"));
    let by_bytes = workspace.tools_with(json!({"max_read_bytes": 15})).ok("read_file", json!({"path": "f"}));
    assert_contains(&by_bytes, "lines 3-10 not shown");
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = "Les réglages généraux du café\nmodifiés à l'été\n";
    let workspace = Workspace::new();
    let tools = workspace.tools();
    let saved = [
        text.replace('\n', "\r\n").into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        format!("\u{feff}{text}").into_bytes(),
        utf16le(&format!("\u{feff}{text}")),
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        encoding_rs::WINDOWS_1252.encode(text).0.into_owned(),
    ];
    for bytes in saved {
        workspace.write("f", &bytes);
        let read = tools.ok("read_file", json!({"path": "f"}));
        assert!(read.starts_with("1│Les réglages généraux du café\n2│modifiés à l'été"), "{read}");
        assert_eq!(tools.ok("grep_files", json!({"pattern": "^modifiés.*té$"})), "f\n2:modifiés à l'été");
    }
    assert_contains(&tools.ok("read_file", json!({"path": "f"})), "windows-1252 (a guess)");
    assert_contains(&tools.ok("read_file", json!({"path": "f", "encoding": "koi8-r"})), "rИglages");
    tools.fails(BadEncoding, "read_file", json!({"path": "f", "encoding": "klingon"}));

    workspace.write("f", utf16le(text));
    assert_contains(&tools.fails(BinaryFile, "read_file", json!({"path": "f"})), "UTF-16 without a BOM");
    assert_contains(&tools.ok("read_file", json!({"path": "f", "encoding": "utf-16le"})), "2│modifiés à l'été");

    workspace.write("f", b"\xFF\xFEh\x00i\x00");
    assert_eq!(tools.ok("read_file", json!({"path": "f"})), "1│hi");
    assert_eq!(tools.ok("grep_files", json!({"pattern": "hi"})), "f\n1:hi");
}

#[test]
fn wide_characters_survive_every_buffer_edge() {
    // Lines of an odd length put a character across each power of two.
    let text: String = (1..=70_000).map(|number| format!("{number:06}語🦀é語\n")).collect();
    let workspace = Workspace::with(&[("utf8", &text)]);
    workspace.write("utf16", utf16le(&format!("\u{feff}{text}")));
    let tools = workspace.tools_with(json!({"max_lines": 100_000, "max_read_bytes": "8m", "max_output_tokens": 0}));
    let expected: Vec<String> = (1..).zip(text.lines()).map(|(number, line)| format!("{number}│{line}")).collect();
    for path in ["utf8", "utf16"] {
        assert!(tools.ok("read_file", json!({"path": path})) == expected.join("\n"), "{path}");
        assert_eq!(tools.ok("read_file", json!({"path": path, "tail": 2})), expected[69_998..].join("\n"));
        assert_eq!(
            tools.ok("read_file", json!({"path": path, "start_line": 60_001, "end_line": 60_001})),
            expected[60_000]
        );
        assert_eq!(
            tools.ok("grep_files", json!({"path": path, "pattern": "語🦀é語$", "mode": "count"})),
            format!("{path}:70000")
        );
    }
}

#[test]
fn a_legacy_encoding_is_found_deep_in_a_big_file() {
    let workspace = Workspace::new();
    workspace.write("log", [numbered(150_000).as_bytes(), b"un caf\xE9 tr\xE8s serr\xE9\n"].concat());
    let tools = workspace.tools();
    assert_contains(&tools.ok("read_file", json!({"path": "log", "tail": 1})), "150001│un café très serré");
    assert_eq!(tools.ok("grep_files", json!({"pattern": "café"})), "log\n150001:un café très serré");
}

#[test]
fn a_long_line_is_cut_and_can_be_read_whole() {
    let line = format!("{}the end", "é".repeat(5000));
    let workspace = Workspace::with(&[("f", &format!("{line}\nshort\n"))]);
    let tools = workspace.tools();
    let read = tools.ok("read_file", json!({"path": "f"}));
    assert_contains(&read, &format!("1│{}… [+5.9 KiB]\n2│short", "é".repeat(2000)));
    let id = &read[read.find("out_").unwrap()..][..14];
    assert_eq!(tools.ok("read_output", json!({"id": id})), format!("1│{line}\n"));
    assert_contains(&tools.ok("read_output", json!({"id": id, "pattern": "the end"})), "11:");
    assert_contains(&tools.fails(NotFound, "read_output", json!({"id": "out_0000"})), "expired");
    tools.fails(NotFound, "read_output", json!({"id": "../journal/format"}));
}

#[test]
fn what_is_not_a_text_file_says_what_it_is() {
    let workspace = Workspace::with(&[("src/main.rs", "")]);
    workspace.write("image", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR");
    Ran::of(std::process::Command::new("mkfifo").arg(workspace.path("pipe"))).ok();
    let tools = workspace.tools();
    assert_contains(&tools.fails(BinaryFile, "read_file", json!({"path": "image"})), "image/png");
    assert_contains(&tools.fails(BadPath, "read_file", json!({"path": "pipe"})), "FIFO");
    assert_contains(&tools.fails(BadPath, "read_file", json!({"path": "src"})), "list_directory");
    assert_contains(&tools.fails(NotFound, "read_file", json!({"path": "src/mian.rs"})), "Did you mean src/main.rs?");
    assert_contains(&tools.fails(NotFound, "read_file", json!({"path": "scr/main.rs"})), "Did you mean src/main.rs?");
    tools.fails(BadPath, "read_file", json!({"path": "a\0b"}));
    tools.fails(BadPath, "write_file", json!({"path": "pipe", "content": "x"}));
    let missed = tools.ok("grep_files", json!({"pattern": "IHDR"}));
    assert_eq!(missed, "No matches.\n[binary files and documents, such as image, were not searched]");
}

#[test]
fn a_read_falls_back_to_a_single_look_alike() {
    let workspace = Workspace::with(&[("cafe\u{301} 9.41\u{202f}AM.txt", "found")]);
    let tools = workspace.tools();
    let read = tools.ok("read_file", json!({"path": "café 9.41 AM.txt"}));
    assert_contains(&read, "1│found");
    assert_contains(&read, "look-alike");
    tools.fails(NotFound, "edit_file", json!({"path": "café 9.41 AM.txt", "old_string": "found", "new_string": "x"}));
    workspace.write("café 9.41\u{a0}AM.txt", "another");
    tools.fails(NotFound, "read_file", json!({"path": "café 9.41 AM.txt"}));
}
