use serde_json::json;
use toolcrib::ErrorCode::BadArguments;

use crate::support::{McpClient, Repo, assert_contains, have};

#[test]
fn a_commit_is_the_users_and_never_opens_an_editor() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[("a", "1\n")]);
    repo.git(&["config", "user.email", "work@example.com"]);
    repo.script(".git/hooks/pre-commit", "exit 1");
    repo.write("a", "2\n");
    let mut command = repo.command(&["serve", "--exec", "--set=git_hooks=off"]);
    command.envs(repo.environment()).env("EDITOR", "vim").env("GIT_AUTHOR_NAME", "Author").env("GIT_DIR", "/absent");
    let mut client = McpClient::start(command.env_remove("GIT_AUTHOR_EMAIL").env_remove("GIT_COMMITTER_NAME"));
    client.ok("git_add", json!({"paths": ["a"]}));
    assert_contains(&client.fails(BadArguments, "git_commit", json!({"message": " \n"})), "`message` is empty");
    let message = "--amend $(x) é\n\n# kept\n";
    let committed = client.ok("git_commit", json!({"message": message}));
    assert_contains(&committed, "1 file changed, +1 -1:\n  modified a +1 -1\n[hooks were skipped: pre-commit]");
    let recorded = repo.git(&["log", "-1", "--format=%an %ae %cn %B"]);
    assert_eq!(recorded, format!("Author work@example.com Tester {message}\n"));
    assert_eq!(repo.git(&["reflog", "main"]).lines().count(), 2);
}
