use serde_json::json;
use toolcrib::ErrorCode;
use toolcrib_testing::{Tools, Workspace, assert_contains};

use super::{REVIEW, tools};

#[test]
fn resources_are_jailed_to_their_skill() {
    let workspace = Workspace::with(&[
        (".agents/skills/review/SKILL.md", REVIEW),
        (".agents/skills/review/ok.md", "fine"),
        (".agents/skills/review/.env", "DECOY"),
        (".agents/skills/review/private.md", "DECOY"),
        (".agents/skills/other/note.md", "DECOY"),
        ("in-root.txt", "DECOY"),
    ]);
    let decoy = workspace.write("../decoy.txt", "DECOY");
    workspace.link(".agents/skills/review/out.md", &decoy);
    workspace.link(".agents/skills/review/alias.md", "private.md");
    workspace.link(".agents/skills/review/same.md", "ok.md");
    let denied = [".env", "/.agents/skills/review/private.md"];
    let tools = workspace.tools_with(json!({"skill_dirs": [workspace.path(".agents/skills")], "deny_paths": denied}));
    assert_eq!(tools.ok("read_skill_resource", json!({"name": "review", "path": "same.md"})), "fine");
    let paths = ["../other/note.md", "../../../in-root.txt", decoy.to_str().unwrap(), "out.md"];
    for path in paths.into_iter().chain([".env", "private.md", "alias.md"]) {
        tools.fails(ErrorCode::PathDenied, "read_skill_resource", json!({"name": "review", "path": path}));
    }
    tools.fails(ErrorCode::NotFound, "read_skill_resource", json!({"name": "..", "path": "skills/other/note.md"}));
}

#[test]
fn a_link_in_the_workspace_brings_in_nothing_from_outside() {
    let workspace = Workspace::with(&[
        ("../outside/review/SKILL.md", REVIEW),
        ("../outside/review/secret.txt", "DECOY"),
        (".agents/skills/linked-file/other.md", ""),
    ]);
    workspace.link(".agents/skills/review", workspace.base.join("outside/review"));
    workspace.link(".agents/skills/linked-file/SKILL.md", workspace.base.join("outside/review/SKILL.md"));
    workspace.link("all", workspace.base.join("outside"));
    for tools in [tools(&workspace), workspace.tools_with(json!({"skill_dirs": [workspace.path("all")]}))] {
        assert_contains(&tools.ok("list_skills", json!({})), "No skill can be loaded.");
        tools.fails(ErrorCode::PathDenied, "read_skill_resource", json!({"name": "review", "path": "secret.txt"}));
    }
}

#[test]
fn a_skill_grants_nothing() {
    let granting = REVIEW.replace("name: review", "name: review\nallowed-tools: write_file bash");
    let workspace = Workspace::with(&[(".agents/skills/review/SKILL.md", &granting)]);
    let tools = Tools::new(workspace.builder().set("skill_dirs", json!([workspace.path(".agents/skills")])));
    assert_contains(&tools.ok("load_skill", json!({"name": "review"})), "Read the diff.");
    tools.fails(ErrorCode::ExecDisabled, "write_file", json!({"path": "x", "content": ""}));
}
