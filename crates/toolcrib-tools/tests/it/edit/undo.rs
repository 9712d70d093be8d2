use serde_json::json;
use toolcrib::ErrorCode::*;
use toolcrib_testing::{Workspace, assert_contains};

#[test]
fn undo_walks_back_and_can_itself_be_undone() {
    let workspace = Workspace::with(&[("f", "0")]);
    let tools = workspace.tools();
    assert_eq!(tools.ok("list_changes", json!({})), "No changes yet.");
    for content in ["1", "2"] {
        tools.ok("write_file", json!({"path": "f", "content": content}));
    }
    assert_eq!(tools.ok("undo", json!({})), "Undid chg_2 (write_file): f [by this session]\n[change chg_3]");
    tools.fails(NoChange, "undo", json!({"id": "chg_2"}));
    let listed = tools.ok("list_changes", json!({"limit": 2}));
    let without_time: Vec<String> = listed.lines().map(|line| format!("{}{}", &line[..6], &line[27..])).collect();
    assert_eq!(without_time, ["chg_3 undo of chg_2: f", "chg_2 write_file: f (undone)"]);
    tools.ok("undo", json!({"id": 3}));
    assert_eq!(workspace.text("f"), "2");
    tools.ok("undo", json!({}));
    tools.ok("undo", json!({}));
    assert_eq!(workspace.text("f"), "0");
    tools.fails(NotFound, "undo", json!({}));
    tools.fails(NotFound, "undo", json!({"id": "chg_99"}));
}

#[test]
fn undo_never_overwrites_later_work() {
    let workspace = Workspace::with(&[("a", "x"), ("b", "x")]);
    let tools = workspace.tools();
    tools.ok("replace_in_files", json!({"glob": "*", "pattern": "x", "replacement": "y"}));
    workspace.write("a", "a person's edit");
    let edited = workspace.snapshot();
    assert_contains(&tools.fails(Conflict, "undo", json!({})), "a has changed since");
    assert_eq!(workspace.snapshot(), edited);

    tools.ok("write_file", json!({"path": "new/ours", "content": ""}));
    workspace.write("new/theirs", "kept");
    assert_contains(&tools.ok("undo", json!({})), "new stays");
    assert!(workspace.path("new/theirs").exists() && !workspace.path("new/ours").exists());
}

#[test]
fn the_journal_stays_within_its_limit() {
    let workspace = Workspace::with(&[("big", &"x".repeat(70_000))]);
    let tools = workspace.tools_with(json!({"max_undo_bytes": "64k"}));
    assert_contains(&tools.fails(TooLarge, "delete_file", json!({"path": "big"})), "max_undo_bytes");
    for round in 0..10 {
        tools.ok("write_file", json!({"path": "f", "content": round.to_string().repeat(9_000)}));
    }
    let evicting = tools.ok("write_file", json!({"path": "f", "content": "x".repeat(9_000)}));
    assert_contains(&evicting, "max_undo_bytes");
    assert_eq!(tools.ok("list_changes", json!({})).lines().count(), 3);
    assert_contains(&tools.fails(NotFound, "undo", json!({"id": "chg_1"})), "too old");
    tools.ok("undo", json!({}));
    assert!(workspace.text("f").starts_with('9') && workspace.path("big").exists());
}

#[test]
fn a_newer_journal_is_refused_untouched() {
    let workspace = Workspace::new();
    let tools = workspace.tools();
    tools.ok("write_file", json!({"path": "f", "content": "1"}));
    let journal = workspace.journal();
    assert_eq!(std::fs::read_to_string(journal.join("format")).unwrap(), "toolcrib-journal 3\n");
    std::fs::write(journal.join("format"), "toolcrib-journal 4\n").unwrap();
    std::fs::write(journal.join("pending"), "something new").unwrap();
    for (tool, arguments) in
        [("write_file", json!({"path": "f", "content": "2"})), ("undo", json!({})), ("list_changes", json!({}))]
    {
        assert_contains(&tools.fails(Unavailable, tool, arguments), "upgrade toolcrib");
    }
    assert!(journal.join("pending").exists() && workspace.text("f") == "1");
}

#[test]
fn a_damaged_record_restores_nothing() {
    let workspace = Workspace::with(&[("f", "the original")]);
    let tools = workspace.tools();
    tools.ok("write_file", json!({"path": "f", "content": "new"}));
    let record = workspace.journal().join("00000001");
    let whole = std::fs::read_to_string(&record).unwrap();
    for damaged in [whole.replace("the original", "the 0riginal"), whole[..whole.len() - 9].to_owned()] {
        std::fs::write(&record, damaged).unwrap();
        assert_contains(&tools.fails(IoError, "undo", json!({})), "damaged");
        assert_eq!((workspace.text("f"), workspace.snapshot().len()), ("new".into(), 1));
    }
    std::fs::write(workspace.journal().join("tally"), "nonsense").unwrap();
    assert_contains(&tools.ok("write_file", json!({"path": "f", "content": "newer"})), "chg_2");
}
