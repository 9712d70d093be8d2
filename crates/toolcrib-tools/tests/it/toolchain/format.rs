use serde_json::json;
use toolcrib::ErrorCode::{NoChange, PathDenied};
use toolcrib_testing::{Workspace, assert_contains, assert_starts_with, have};

#[test]
fn only_what_the_session_changed_is_formatted_and_undo_takes_it_back() {
    if !have(&["ruff", "rustfmt", "gofmt", "rubocop"]) {
        return;
    }
    let manifest = ("crate/Cargo.toml", "[package]\nname = 'a'\nedition = '2021'\n");
    let workspace = Workspace::with(&[("old.py", "x=1\n"), manifest, ("crate/src/old.rs", "fn  f(){}\n")]);
    let other = workspace.tools();
    other.ok("write_file", json!({"path": "earlier.py", "content": "x=1\n"}));
    let tools = workspace.tools_with(json!({"shell": "host"}));
    tools.fails(NoChange, "format", json!({}));
    let files = [
        ("-a.py", "x=1\n", "x = 1\n"),
        ("crate/src/lib.rs", "mod old;\nasync  fn f(){}\n", "mod old;\nasync fn f() {}\n"),
        ("a.go", "package  a\n", "package a\n"),
        ("a.rb", "x=\"1\"\n", "x = \"1\"\n"),
        ("fine.py", "x = 1\n", "x = 1\n"),
        ("a.js", "x=1\n", "x=1\n"),
        ("notes.txt", "x=1\n", "x=1\n"),
    ];
    for (path, content, _) in files {
        tools.ok("write_file", json!({"path": path, "content": content}));
    }
    tools.ok("shell", json!({"command": "echo y=2 > made.py"}));
    let result = tools.ok("format", json!({}));
    assert_starts_with(&result, "Changed 5 of 6 files (gofmt, rubocop, ruff, rustfmt)");
    assert_contains(&result, "[Prettier is not set up for a.js");
    files.iter().for_each(|(path, _, formatted)| assert_eq!(workspace.text(path), *formatted, "{path}"));
    let others = ["old.py", "earlier.py", "crate/src/old.rs", "made.py"].map(|path| workspace.text(path));
    assert_eq!(others, ["x=1\n", "x=1\n", "fn  f(){}\n", "y = 2\n"]);

    let change = tools.call("format", json!({"path": "old.py"})).unwrap();
    assert_eq!(workspace.text("old.py"), "x = 1\n");
    tools.ok("undo", json!({"id": change.change().unwrap()}));
    assert_eq!(workspace.text("old.py"), "x=1\n");
}

#[test]
fn the_projects_settings_choose_black_and_prettier() {
    if !have(&["black", "prettier"]) {
        return;
    }
    let workspace = Workspace::with(&[
        ("api/pyproject.toml", "[tool.black]\nskip-string-normalization = true\n"),
        ("api/a.py", "x='1'\n"),
        ("web/package.json", "{}\n"),
        ("web/.prettierrc", "semi: false\n"),
        ("web/[id].ts", "let  x=1;\n"),
        ("web/secret.json", "{ }\n"),
    ]);
    workspace.write("../decoy.py", "x=1\n");
    let tools = workspace.tools_with(json!({"deny_paths": ["secret.json"]}));
    assert_starts_with(&tools.ok("format", json!({"path": "."})), "Changed 2 of 3 files (black, prettier)");
    let texts = ["api/a.py", "web/[id].ts", "web/secret.json"].map(|path| workspace.text(path));
    assert_eq!(texts, ["x = '1'\n", "let x = 1\n", "{ }\n"]);
    tools.fails(PathDenied, "format", json!({"path": "../decoy.py"}));

    workspace.write("api/a.py", "def (\n");
    let broken = tools.call("format", json!({"path": "api"})).unwrap();
    assert_starts_with(
        broken.text(),
        "FAILED to format in full. Changed 0 of 1 file (black)\nblack in api, exit code 123:\n",
    );
    assert_eq!(broken.exit_code(), Some(123));
}
