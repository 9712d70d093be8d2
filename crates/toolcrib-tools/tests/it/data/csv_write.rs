//! `csv_write`.

use proptest::prelude::*;
use serde_json::{Value, json};
use toolcrib::ErrorCode;
use toolcrib_testing::{Tools, Workspace, assert_contains, seeded};

#[test]
fn lists_and_objects_are_written_with_the_right_quotes() {
    let workspace = Workspace::new();
    let tools = workspace.tools();
    let rows = json!([["007", "a,b"], [1.5, "say \"hi\"\nthere"], [null]]);
    let report = tools.ok("csv_write", json!({"path": "out/a.csv", "headers": ["n", "text"], "rows": rows}));
    assert_contains(&report, "Wrote 3 rows");
    assert_eq!(workspace.text("out/a.csv"), "n,text\n007,\"a,b\"\n1.5,\"say \"\"hi\"\"\nthere\"\n,\n");
    tools.ok("csv_write", json!({"path": "b.tsv", "rows": r#"[{"z": 1}, {"a": true, "z": "x,y"}]"#}));
    assert_eq!(workspace.text("b.tsv"), "z\ta\n1\t\nx,y\ttrue\n");
}

#[test]
fn formulas_become_text_and_numbers_stay() {
    let workspace = Workspace::new();
    let row = json!(["=1+1", "+A1", "-1+2", " @x", -5, "-1,5", "+1e3", "-"]);
    assert_contains(&workspace.tools().ok("csv_write", json!({"path": "a.csv", "rows": [row]})), "4 cells that a");
    assert_eq!(workspace.text("a.csv"), "'=1+1,'+A1,'-1+2,' @x,-5,\"-1,5\",+1e3,-\n");
}

#[test]
fn an_append_is_in_the_files_own_dialect_and_can_be_undone() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let workspace = Workspace::new();
    let tools = workspace.tools();
    for (old, added) in [
        (b"a;b\r\n1;2".to_vec(), "\r\né;x,y\r\n".into()),
        (b"\"a\",\"b\"\n".to_vec(), "\"é\",\"x,y\"\n".into()),
        (b"Title\n\nb|c|a\ncaf\xE9|cr\xE8me|3\n".to_vec(), b"x,y||\xE9\n".to_vec()),
        (utf16("\u{feff}a\tb\r\n"), utf16("é\tx,y\r\n")),
        (Vec::new(), "b,a\n\"x,y\",é\n".into()),
    ] {
        workspace.write("a.csv", &old);
        tools.ok("csv_write", json!({"path": "a.csv", "append": true, "rows": [{"b": "x,y", "a": "é"}]}));
        assert_eq!(workspace.bytes("a.csv"), [old.clone(), added].concat(), "{}", old.escape_ascii());
        tools.ok("undo", json!({}));
        assert_eq!(workspace.bytes("a.csv"), old);
    }
}

#[test]
fn what_would_lose_data_is_refused() {
    let workspace = Workspace::with(&[("a.csv", "a,b\n"), ("open.csv", "a,b\n1,\"2\n")]);
    let (tools, before) = (workspace.tools(), workspace.snapshot());
    for arguments in [
        json!({"path": "a.csv", "append": true, "rows": [{"c": 1}]}),
        json!({"path": "a.csv", "append": true, "rows": [[1, 2, 3]]}),
        json!({"path": "a.csv", "headers": ["a"], "rows": [{"b": 1}]}),
        json!({"path": "a.csv", "rows": [[1.234_567_890_123_456_7e22]]}),
        json!({"path": "a.csv", "rows": ["a", "b"]}),
        json!({"path": "a.xlsx", "rows": [[1]]}),
    ] {
        tools.fails(ErrorCode::BadArguments, "csv_write", arguments);
    }
    tools.fails(ErrorCode::BadCsv, "csv_write", json!({"path": "open.csv", "append": true, "rows": [[1, 2]]}));
    Tools::new(workspace.builder()).fails(
        ErrorCode::ExecDisabled,
        "csv_write",
        json!({"path": "a.csv", "rows": [[1]]}),
    );
    assert_eq!(workspace.snapshot(), before);
}

#[test]
fn what_is_written_is_read_back() {
    let workspace = Workspace::new();
    let tools = workspace.tools();
    let rows = prop::collection::vec(("[aé,;|\"' \t\r\n]{0,5}x", "[aé,;|\"' \t\r\n]{0,5}"), 1..6);
    let outcome = seeded(100).run(&(rows, prop::sample::select(vec!["t.csv", "t.tsv"])), |(rows, path)| {
        let rows: Vec<Value> = rows.iter().map(|(a, b)| json!({"a": a, "b": b})).collect();
        tools.ok("csv_write", json!({"path": path, "rows": rows}));
        let answer = tools.ok("csv_read", json!({"path": path, "query": "."}));
        // Remarks may follow.
        prop_assert_eq!(answer.lines().next().unwrap(), json!(rows).to_string());
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn wayward_keys_get_a_short_refusal() {
    let workspace = Workspace::new();
    let tools = workspace.tools();
    let rows: Vec<Value> = (0..1001).map(|key| json!({key.to_string(): 1})).collect();
    assert_contains(
        &tools.fails(ErrorCode::TooLarge, "csv_write", json!({"path": "a.csv", "rows": rows})),
        "same keys",
    );
    let unlisted = json!({"path": "a.csv", "headers": ["a"], "rows": [{"x".repeat(2000): 1}]});
    assert!(tools.fails(ErrorCode::BadArguments, "csv_write", unlisted).len() < 200);
}

#[test]
fn a_number_sent_as_json_keeps_its_last_digit() {
    let workspace = Workspace::new();
    workspace.tools().ok("csv_write", json!({"path": "a.csv", "rows": "[[449.49106478873813]]"}));
    assert_eq!(workspace.text("a.csv"), "449.49106478873813\n");
}
