use serde_json::{Value, json};

use crate::support::{Ran, Workspace, assert_contains};

#[test]
fn call_prints_results_and_errors_with_their_exit_codes() {
    let workspace = Workspace::with(&[("a.rs", "k=v\n"), ("b.py", "k=v\n"), ("c.md", "k=v\n")]);
    assert_eq!(
        workspace.cli(&["call", "grep_files", "pattern=k=v", "glob=*.rs", "glob=*.py", "mode=files"]).ok(),
        "a.rs\nb.py\n"
    );
    let data = r#""data":{"path":"a.rs","first_line":1,"lines":["k=v"],"total_lines":1}"#;
    assert_eq!(
        workspace.cli(&["call", "read_file", "--args", r#"{"path": "a.rs"}"#, "--json"]).ok(),
        format!("{{\"ok\":true,\"output\":\"1│k=v\",{data}}}\n")
    );
    let stdin = std::fs::File::open(workspace.write("../arguments", r#"{"path": "b.py"}"#)).unwrap();
    assert_eq!(Ran::of(workspace.command(&["call", "read_file", "--args", "-"]).stdin(stdin)).ok(), "1│k=v\n");

    let failed = workspace.cli(&["call", "read_file", "path=missing"]);
    assert!(
        failed.code == Some(1) && failed.stdout.is_empty() && failed.stderr.starts_with("error[not_found]: "),
        "{failed:?}"
    );
    let as_json = workspace.cli(&["call", "read_file", "path=missing", "--json"]);
    let printed: Value = as_json.stdout.parse().unwrap();
    assert_eq!((as_json.code, &printed["ok"], &printed["code"]), (Some(1), &json!(false), &json!("not_found")));
    for usage in [
        &["call", "read_file", "a.rs"][..],
        &["call"],
        &["list", "--set", "nonsense=1"],
        &["list", "--config", "missing"],
    ] {
        assert_eq!(workspace.cli(usage).code, Some(2), "{usage:?}");
    }
}

#[test]
fn a_later_call_reads_an_earlier_ones_cut_output() {
    let workspace = Workspace::with(&[("a", ""), ("b", "")]);
    let cut: Value =
        workspace.cli(&["call", "glob", "pattern=*", "--set", "max_glob_matches=1", "--json"]).ok().parse().unwrap();
    assert_eq!(cut["truncated"], true);
    let text = cut["output"].as_str().unwrap();
    assert_eq!(
        workspace
            .cli(&["call", "read_output", "--args", &text[text.find('{').unwrap()..=text.find('}').unwrap()]])
            .ok(),
        "b\n"
    );
}

#[test]
fn config_hides_the_login_and_the_query_of_a_url() {
    let shown = Workspace::new().cli(&["config", "--set", "searxng_url=http://me:pw@127.0.0.1:1/a@b?key=k"]).ok();
    assert_contains(&shown, "searxng_url = \"http://<hidden>@127.0.0.1:1/a@b?<hidden>\"");
}

#[test]
fn the_catalogue_follows_the_settings() {
    let workspace = Workspace::new();
    let shown = |arguments: &[&str]| workspace.cli(arguments).ok();
    assert!(!shown(&["list"]).contains("edit_file") && !shown(&["prompt"]).contains("edit_file"));
    assert_contains(&shown(&["list", "--all"]), "exec_disabled");
    assert_contains(&shown(&["prompt", "--exec"]), "- edit_file: ");
    for (format, schema) in [
        ("mcp", "/inputSchema"),
        ("openai", "/function/parameters"),
        ("anthropic", "/input_schema"),
        ("gemini", "/parametersJsonSchema"),
    ] {
        let listed: Vec<Value> =
            serde_json::from_str(&shown(&["list", "--format", format, "--tools", "glob, tree", "--disable", "tree"]))
                .unwrap();
        assert_eq!((listed.len(), &listed[0].pointer(schema).unwrap()["required"]), (1, &json!(["pattern"])));
    }
    let described = shown(&["describe", "multi_edit"]);
    for part in ["needs --exec", "old_string", "toolcrib call multi_edit --exec --args"] {
        assert_contains(&described, part);
    }
}

#[test]
fn doctor_tries_a_remote_backend_in_place_of_this_machine() {
    let workspace = Workspace::new();
    let doctor = |command: Value| workspace.cli(&["doctor", "--set", &format!("backend_command={command}")]);
    assert_contains(
        &doctor(json!([crate::support::BINARY, "backend", "--root", workspace.root])).ok(),
        "the far end answers",
    );
    assert_eq!(doctor(json!(["false"])).code, Some(1));
}
