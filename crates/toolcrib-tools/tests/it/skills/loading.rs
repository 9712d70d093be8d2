use serde_json::json;
use toolcrib::ErrorCode;
use toolcrib_testing::{Workspace, assert_contains};

use super::{REVIEW, tools};

#[test]
fn a_skill_gives_its_body_and_its_files() {
    let workspace = Workspace::with(&[
        (".agents/skills/review/SKILL.md", REVIEW),
        (".agents/skills/review/references/list.md", "1. Tests\n"),
        (".agents/skills/review/scripts/run.py", "print(1)\n"),
        (".agents/skills/review/scripts/__pycache__/run.pyc", "x"),
        (".agents/skills/review/.DS_Store", "x"),
    ]);
    workspace.write(".agents/skills/review/logo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0");
    let tools = tools(&workspace);
    assert_eq!(
        tools.ok("load_skill", json!({"name": "review"})),
        "# Review\nRead the diff.\n\nFiles in .agents/skills/review, for read_skill_resource:\nlogo.png\nreferences/list.md\nscripts/run.py"
    );
    let resource = |path: &str| json!({"name": "review", "path": path});
    assert_eq!(tools.ok("read_skill_resource", resource("references/list.md")), "1. Tests\n");
    tools.fails(ErrorCode::BinaryFile, "read_skill_resource", resource("logo.png"));
    assert_contains(&tools.fails(ErrorCode::NotFound, "read_skill_resource", resource("zzz")), "load_skill");
    assert_contains(&tools.fails(ErrorCode::NotFound, "load_skill", json!({"name": "reveiw"})), "`review`");
}
