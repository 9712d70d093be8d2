//! `Toolbox::fork`, and subagents in forks.

use serde_json::json;
use toolcrib::{ErrorCode, ForkReport, ToolCall};

use super::{Form, Project};
use crate::support::assert_contains;
use crate::support::models::Provider;

#[tokio::test]
async fn a_program_forks_works_merges_and_drops() {
    let project = Project::new(Form::Overlay, &[("a", "one\n")]);
    let closed = project.builder().build().unwrap();
    assert_eq!(closed.fork("one").await.unwrap_err().code(), ErrorCode::ExecDisabled);

    let parent = project.builder().exec(true).set("shell", "confined").set("tools", json!(["coding"])).build().unwrap();
    let fork = parent.fork("one").await.unwrap();
    let ran = fork.call("shell", json!({"command": "echo two > a; pwd"})).await.unwrap();
    assert_contains(ran.text(), project.root.to_str().unwrap());
    assert_eq!(project.text("a"), "one\n");
    assert_contains(fork.diff().await.unwrap().text(), "-one\n+two");
    assert_eq!(fork.drop(false).await.unwrap_err().code(), ErrorCode::Conflict);
    assert_eq!(fork.fork("inner").await.unwrap_err().code(), ErrorCode::Unavailable);

    parent.call("write_file", json!({"path": "b", "content": "parent\n"})).await.unwrap();
    fork.update().await.unwrap();
    assert_contains(fork.call("read_file", json!({"path": "b"})).await.unwrap().text(), "parent");

    let merged = fork.merge().await.unwrap();
    assert_eq!((merged.change(), merged.data_as::<ForkReport>().unwrap().paths), (Some("chg_2"), vec!["a".to_owned()]));
    assert_eq!(project.text("a"), "two\n");
    fork.drop(false).await.unwrap();
    assert_eq!(project.ok("fork list"), "No forks yet.\n");
}

#[tokio::test]
async fn tasks_write_in_forks_of_their_own_and_their_parent_chooses() {
    let project = Project::new(Form::Overlay, &[]);
    project.fork("persons");
    let provider = Provider::OpenAi;
    let server = provider.serve(move |heard| match heard.results.is_empty() {
        true => provider.calls("write_file", json!({"path": "a", "content": heard.prompt})),
        false => provider.says("done"),
    });
    let tools = project.builder().exec(true).set("model", provider.model(&server)).build().unwrap();

    let tasks = ["x", "y"].map(|name| ToolCall::new("task", json!({"prompt": name, "fork": name})));
    for answer in tools.call_batch(tasks).await {
        assert_contains(answer.unwrap().text(), "has 1 changed file: a");
    }
    assert!(!project.path("a").exists());

    let ask = |action: &str, name: &str, force: bool| {
        tools.call("forks", json!({"action": action, "name": name, "force": force}))
    };
    assert_contains(ask("diff", "y", false).await.unwrap().text(), "+y");
    ask("merge", "x", false).await.unwrap();
    assert_eq!(ask("merge", "y", false).await.unwrap_err().code(), ErrorCode::Conflict);
    ask("drop", "y", true).await.unwrap();
    assert_eq!(project.text("a"), "x");

    assert_eq!(ask("drop", "persons", true).await.unwrap_err().code(), ErrorCode::NotFound);
    let trespass = tools.call("task", json!({"prompt": "z", "fork": "persons"})).await;
    assert_eq!(trespass.unwrap_err().code(), ErrorCode::AlreadyExists);
}

#[test]
fn a_client_that_is_set_up_for_a_fork_can_start_it_from_anywhere() {
    let project = Project::new(Form::Overlay, &[("a", "a\n")]);
    project.fork("f");
    assert_contains(&project.ok("setup claude-code --fork f"), &format!("--root {} --fork f", project.root.display()));
}
