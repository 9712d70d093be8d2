use serde_json::json;
use toolcrib::ErrorCode;
use toolcrib_testing::{Workspace, assert_contains};

use super::{REVIEW, tools};

fn listed(content: impl AsRef<[u8]>) -> String {
    let workspace = Workspace::new();
    workspace.write(".agents/skills/review/SKILL.md", content);
    tools(&workspace).ok("list_skills", json!({}))
}

#[test]
fn a_bare_colon_loads_with_a_warning() {
    assert_eq!(
        listed("---\nname: review\ndescription: Review: style and tests\nmetadata:\n  owner: me\n---\nBody\n"),
        "review: Review: style and tests\n  warning: `description` holds a bare colon, so it was read as plain text; quote it"
    );
}

#[test]
fn a_file_saved_another_way_gives_the_same_skill() {
    let utf16: Vec<u8> = format!("\u{feff}{REVIEW}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(listed(utf16), "review: Review a change.");
    for text in [
        REVIEW.replace('\n', "\r\n"),
        REVIEW.replace('\n', "\r"),
        REVIEW.replace(' ', "\u{a0}"),
        REVIEW.replace('\n', "  \n"),
        format!("\u{feff}\n\n{REVIEW}"),
        REVIEW.replace("Review a change.", "\"Review a change.\" # why"),
        REVIEW.replace("Review a change.", ">-\n  Review a\n  change."),
        REVIEW.replace("name: review", "name: review\nlicense: MIT\nallowed-tools: [Read]\nmetadata:\n  name: x"),
    ] {
        assert_eq!(listed(&text), "review: Review a change.", "{text:?}");
    }
}

#[test]
fn departures_from_the_format_are_warnings() {
    for (front, start, warning) in [
        ("name: other\ndescription: D", "other: D", "differs from its directory's, `review`"),
        ("name: My Review\ndescription: D", "review: D", "`My Review` is not"),
        ("description: D", "review: D", "no `name`"),
        ("name: review\ndescription: D\nlicence: MIT", "review: D", "unknown key `licence`. Did you mean `license`?"),
        ("name: review\ndescription: [beta] D", "review: [beta] D", "not valid YAML"),
        ("name: review\ndescription: Use when: a\n  or: b", "review: Use when: a or: b", "bare colon"),
        (&format!("name: review\ndescription: {}", "é".repeat(2000)), "review: éé", "cut at 1024"),
    ] {
        let text = listed(format!("---\n{front}\n---\nBody\n"));
        assert!(text.starts_with(start), "{text}");
        assert_contains(&text, warning);
    }
}

#[test]
fn a_skipped_skill_is_listed_with_the_reason_and_spoils_no_other() {
    let workspace = Workspace::with(&[
        (".agents/skills/review/SKILL.md", REVIEW),
        (".agents/skills/bare/SKILL.md", "# Only a body\n"),
        (".agents/skills/open/SKILL.md", "---\nname: open\ndescription: D\n"),
        (".agents/skills/mute/SKILL.md", "---\nname: mute\ndescription:\n---\n"),
        (".agents/skills/huge/SKILL.md", &"x".repeat(2 << 20)),
        (".agents/skills/deep/SKILL.md", &format!("---\nname: deep\nmetadata: {}\n---\n", "[".repeat(50_000))),
    ]);
    let tools = tools(&workspace);
    let text = tools.ok("list_skills", json!({}));
    for part in [
        "review: Review a change.\n",
        "skipped .agents/skills/bare: it does not start with front matter",
        "skipped .agents/skills/open: its front matter has no closing line",
        "skipped .agents/skills/mute: its front matter has no `description`",
        "skipped .agents/skills/deep: its front matter has no `description`",
        "skipped .agents/skills/huge: SKILL.md is over 1 MiB",
    ] {
        assert_contains(&text, part);
    }
    assert_contains(&tools.fails(ErrorCode::BadYaml, "load_skill", json!({"name": "mute"})), "no `description`");
}
