use serde_json::json;
use toolcrib::ErrorCode;

use crate::support::{McpClient, Workspace, assert_contains};

fn skill(name: &str, description: &str) -> String {
    format!("---\nname: {name}\ndescription: {description}\n---\nFrom {description}\n")
}

fn serve(workspace: &Workspace) -> McpClient {
    McpClient::start(workspace.command(&["serve"]).env("HOME", workspace.base.join("home")))
}

#[test]
fn the_usual_directories_are_read_and_the_root_shadows_the_home() {
    let workspace = Workspace::with(&[
        (".agents/skills/a/SKILL.md", &skill("a", "root agents")),
        (".claude/skills/b/SKILL.md", &skill("b", "root claude")),
        (".claude/skills/not-a-skill/README.md", "nothing"),
        ("../home/.agents/skills/c/SKILL.md", &skill("c", "home agents")),
        ("../home/.claude/skills/b/SKILL.md", &skill("b", "home claude")),
        ("../dotfiles/d/SKILL.md", &skill("d", "linked by the user")),
    ]);
    workspace.link("../home/.claude/skills/d", workspace.base.join("dotfiles/d"));
    workspace.link(".claude/skills/a", "../../.agents/skills/a");
    let mut client = serve(&workspace);
    let shadowed = workspace.base.join("home/.claude/skills/b");
    assert_eq!(
        client.ok("list_skills", json!({})),
        format!(
            "a: root agents\nb: root claude\nc: home agents\nd: linked by the user\nskipped {}: shadowed by .claude/skills/b",
            shadowed.display()
        )
    );
    assert_eq!(client.ok("load_skill", json!({"name": "b"})), "From root claude");
    assert_eq!(client.ok("load_skill", json!({"name": "d"})), "From linked by the user");
}

#[test]
fn the_tools_are_offered_only_while_there_is_a_skill() {
    let workspace = Workspace::new();
    let mut client = serve(&workspace);
    assert!(!client.tool_names().contains(&"list_skills".to_owned()));
    assert_contains(&client.fails(ErrorCode::NotFound, "list_skills", json!({})), "skill_dirs");
    workspace.write(".claude/skills/review/SKILL.md", skill("review", "Review a change."));
    assert!(client.tool_names().contains(&"read_skill_resource".to_owned()));
    assert_eq!(client.ok("list_skills", json!({})), "review: Review a change.");
}
