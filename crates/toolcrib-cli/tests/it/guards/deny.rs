//! The deny list, and what file tools never write.

use crate::support::Workspace;

#[test]
fn forbidding_one_more_thing_allows_nothing() {
    let file = "disabled_tools = ['glob']\ndeny_paths = ['private/']";
    let workspace = Workspace::with(&[(".env", "1"), ("private/f", "2"), (".netrc", "3"), ("../config.toml", file)]);
    let call = |flags: &[&str], tool: &str, argument: &str| {
        let ran = workspace.cli(&[&["call", tool, argument, "--json", "--config", "../config.toml"], flags].concat());
        serde_json::from_str::<serde_json::Value>(&ran.stdout).unwrap()["code"].as_str().unwrap_or("ok").to_owned()
    };
    let more = ["--disable", "web", "--set", "deny_paths=['*.pem', '!.netrc']"];
    assert_eq!(call(&more, "glob", "pattern=*"), "tool_disabled");
    assert_eq!(call(&more, "read_file", "path=.env"), "path_denied");
    assert_eq!(call(&more, "read_file", "path=private/f"), "path_denied");
    assert_eq!(call(&more, "read_file", "path=.netrc"), "ok");
    assert_eq!(call(&["--set", "deny_paths=[]"], "read_file", "path=.env"), "ok");
}
