//! Git as an allowlisted command.

use serde_json::json;

use crate::support::{McpClient, Repo, assert_contains, have};

/// A sandbox hides the user's configuration.
fn with_identity(files: &[(&str, &str)]) -> Repo {
    let repo = Repo::with(files);
    repo.append(".git/config", crate::support::IDENTITY);
    repo.write("a", "2\n");
    repo
}

#[test]
fn a_commit_with_no_message_fails_rather_than_wait_for_an_editor() {
    if !have(&["git"]) {
        return;
    }
    let repo = with_identity(&[("a", "1\n")]);
    let mut client =
        McpClient::start(repo.command(&["serve", "--exec", "--allow-command", "git"]).env("EDITOR", "vim"));
    let result = client.ok("bash", json!({"command": "git commit --all", "timeout": 200}));
    assert_contains(&result, "exit code 1");
    assert_contains(&result, "empty commit message");
}

#[test]
fn a_confined_commit_leaves_a_tracked_denied_file_as_it_is() {
    if !have(&["git"]) {
        return;
    }
    let repo = with_identity(&[("a", "1\n"), (".env.test", "KEY=1\n")]);
    let mut client = repo.serve(&["--exec", "--allow-command", "git", "--set", "confine_commands=true"]);
    assert_contains(&client.ok("bash", json!({"command": "git commit -am x", "timeout": 200})), "exit code 0");
    assert_eq!(repo.git(&["show", "--name-only", "--format=%s"]), "x\n\na\n");
}
