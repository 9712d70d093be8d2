//! Forks of format 1 keep opening. `format1/` is what that format's first release wrote, and must never be edited.
//!
//! Its project had `a` and `b` at first, and `b` had changed when the fork was made. The fork then added `merged`, which
//! was merged, and changed `a`.

use super::{Form, Project};
use crate::support::assert_contains;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/forks/format1");

fn with_fixture() -> Project {
    let project = Project::new(Form::Overlay, &[("a", "a\n"), ("b", "b, later\n"), ("merged", "merged\n")]);
    project.install_fixture(FIXTURE);
    project
}

#[test]
fn a_fork_of_format_1_is_entered_and_merged() {
    let project = with_fixture();
    assert_contains(&project.ok("fork list"), "1 file changed: a");
    assert_eq!(project.in_fork("old", "cat a b merged"), "a\nwork\nb, later\nmerged\n");
    project.ok("fork merge old");
    assert_eq!(project.text("a"), "a\nwork\n");
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let project = with_fixture();
    std::fs::write(project.store().join("format"), "2\n").unwrap();
    let look = || project.in_parent(&format!("find . '{}' -printf '%p %s %T@\\n' | sort", project.store().display()));
    let before = look();
    for line in
        ["fork list", "fork new x", "fork merge old", "fork update old", "fork drop old --force", "undo --fork old"]
    {
        let ran = project.run(line);
        assert!(ran.code != Some(0) && ran.stderr.contains("upgrade toolcrib"), "{ran:?}");
    }
    assert_eq!(look(), before);
}

#[test]
fn a_merge_that_was_made_just_before_a_kill_is_not_made_again() {
    let project = with_fixture();
    project.ok("fork merge old");
    // Until the merge's last step, its record says only that it has begun.
    let record = project.store().join("named/old/fork.json");
    let mut json: serde_json::Value = serde_json::from_slice(&std::fs::read(&record).unwrap()).unwrap();
    json["syncs"][1]["outcome"] = serde_json::json!({"begun": 1});
    std::fs::write(&record, json.to_string()).unwrap();

    project.write("a", "a\nreworked\n");
    assert_contains(&project.ok("fork merge old"), "no changes to merge");
}

#[test]
fn a_damaged_fork_hides_no_other_and_costs_none_its_base() {
    let project = with_fixture();
    let record = project.store().join("named/old/fork.json");
    let whole = std::fs::read(&record).unwrap();
    std::fs::write(&record, &whole[..20]).unwrap();
    project.fork("new");
    let listed = project.run("fork list");
    assert!(listed.code == Some(1) && listed.stdout.contains("no changes") && listed.stdout.contains("fork.json"));
    project.ok("fork drop new");
    assert_contains(&project.fails("fork drop old"), "--force");

    std::fs::write(&record, whole).unwrap();
    assert_eq!(project.in_fork("old", "cat b"), "b, later\n");
}
