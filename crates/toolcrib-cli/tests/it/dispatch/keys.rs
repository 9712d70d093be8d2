//! No cut, stored output or printed setting shows a key or a part of one.

use serde_json::json;

use crate::support::Workspace;

const KEY: &str = "QZXJ1QZXJ2QZXJ3QZXJ4QZXJ5QZXJ6";

fn assert_hidden(text: &str, case: &str) {
    assert!(!text.contains("QZXJ"), "{case}: {text}");
}

#[test]
fn a_key_is_hidden_wherever_a_cut_falls() {
    let workspace = Workspace::new();
    let settings =
        json!({"brave_api_key": KEY, "max_line_length": 100, "max_output_tokens": 60, "allowed_commands": ["cat"]});
    let tools = workspace.tools_with(settings);
    for offset in (60..260).step_by(7) {
        workspace.write("f", format!("find {}{KEY} {}\n", "a ".repeat(offset / 2), "b ".repeat(200)));
        let calls = [
            ("read_file", json!({"path": "f"})),
            ("grep_files", json!({"pattern": "find"})),
            ("bash", json!({"command": "cat f f"})),
        ];
        for (tool, arguments) in calls {
            let output = tools.call(tool, arguments).unwrap();
            assert_hidden(&format!("{} {}", output.text(), output.data().unwrap()), &format!("{tool} at {offset}"));
        }
    }
    let mut places = vec![workspace.base.join("state")];
    while let Some(path) = places.pop() {
        match path.read_dir() {
            Ok(entries) => places.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => assert_hidden(&String::from_utf8_lossy(&std::fs::read(&path).unwrap()), "stored"),
        }
    }
}

#[test]
fn config_prints_no_password_in_any_url() {
    let workspace = Workspace::new();
    let printed = workspace.cli(&["config"]).ok();
    let names = printed.lines().filter_map(|line| line.trim_start_matches("# ").split(' ').next());
    let urls: Vec<&str> = names.filter(|name| name.ends_with("_url") || *name == "http_proxy").collect();
    assert!(urls.len() > 5, "{printed}");
    for name in urls {
        assert_hidden(&workspace.cli(&["config", "--set", &format!("{name}=http://me:QZXJ@127.0.0.1:1")]).ok(), name);
    }
}
