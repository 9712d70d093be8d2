//! An undo takes back only what its change did, and not the work of the person or of another command.

use serde_json::json;
use toolcrib::ErrorCode::{Conflict, NotFound};

use super::scene::{EVERY_WAY, WITH_BROKER, in_each};
use crate::support::eventually;

#[test]
fn what_the_person_does_during_a_command_stays() {
    in_each(WITH_BROKER, |scene| {
        scene.you("echo old > old");
        let mut agent = scene.agent(&[]);
        let typing = || drop(scene.you("echo typed > a; echo new > new; rm old"));
        let id = agent.run_around("touch b", typing, "touch c").id();
        agent.undo(&id);
        assert_eq!([scene.text("a"), scene.text("new")], ["typed", "new"]);
        assert!(!scene.has("b") && !scene.has("c") && !scene.has("old"));
    });
}

#[test]
fn a_file_that_the_person_puts_in_the_commands_new_directory_stays() {
    in_each(WITH_BROKER, |scene| {
        let mut agent = scene.agent(&[]);
        let id = agent.run_around("mkdir d; touch d/made", || drop(scene.you("echo mine > d/mine")), "true").id();
        agent.undo(&id);
        assert_eq!(scene.you("ls d"), "mine");
    });
}

#[test]
fn the_persons_save_over_a_file_that_the_command_wrote_stays() {
    in_each(WITH_BROKER, |scene| {
        let mut agent = scene.agent(&[]);
        for save in ["echo typed > a", "echo typed > a.new; mv a.new a"] {
            // The broker learns that the command has closed the file by looking, so the person is given human speed.
            let id =
                agent.run_around("touch b; echo 2 > a", || drop(scene.you(&format!("sleep 1; {save}"))), "true").id();
            agent.undo(&id);
            assert_eq!(scene.text("a"), "typed", "{save}");
            assert!(!scene.has("b"));
        }
    });
}

#[test]
fn the_persons_save_that_the_command_then_overwrites_comes_back() {
    in_each(WITH_BROKER, |scene| {
        let mut agent = scene.agent(&[]);
        let id = agent.run_around("true", || drop(scene.you("echo typed > a")), "echo 2 > a").id();
        agent.undo(&id);
        assert_eq!(scene.text("a"), "typed");
    });
}

#[test]
fn the_persons_later_edit_is_a_conflict_and_nothing_is_undone() {
    in_each(EVERY_WAY, |scene| {
        let mut agent = scene.agent(&[]);
        let id = agent.run("echo 2 > a; touch b").id();
        scene.you("echo typed > a");
        let before = scene.state();
        agent.try_undo(&id).fails(Conflict);
        scene.assert_is(&before, "after the refusal");
    });
}

#[test]
fn a_commit_in_another_worktree_stays() {
    in_each(EVERY_WAY, |scene| {
        scene.you("git worktree add -qb side ../home/linked");
        let there = || scene.you("cd ../home/linked; git rev-parse side; git reflog; git ls-files -s; git status -s");
        let mut agent = scene.agent(&[]);
        let mut committed = String::new();
        let committing = || {
            scene.you("cd ../home/linked; echo side > a; git commit -qam side");
            committed = there();
        };
        let id = agent.run_around("touch b; git branch made", committing, "true").id();
        agent.undo(&id);
        assert_eq!(there(), committed);
        assert_eq!(scene.you("ls; git branch --list made"), "a");
    });
}

#[test]
fn the_persons_commit_during_a_command_stays() {
    in_each(WITH_BROKER, |scene| {
        let mut agent = scene.agent(&[]);
        let id =
            agent.run_around("git branch made", || drop(scene.you("echo 2 > a; git commit -qam mine")), "true").id();
        agent.undo(&id);
        assert_eq!(scene.you("git log -1 --format=%s; git status -s; git branch --list made"), "mine");
    });
}

#[test]
fn commands_that_overlap_each_own_their_writes() {
    in_each(WITH_BROKER, |scene| {
        let [mut one, mut other] = [scene.agent(&[]), scene.agent(&[])];
        let mut inner = String::new();
        let outer = one.run_around("touch b", || inner = other.run("rm a; touch c").id(), "touch d").id();
        one.undo(&outer);
        assert_eq!(scene.you("ls"), "c");
        other.undo(&inner);
        assert_eq!(scene.you("ls"), "a");
    });
}

#[test]
fn a_background_processes_writes_are_its_own_and_since_includes_them() {
    in_each(EVERY_WAY, |scene| {
        scene.you("echo b > b");
        let before = scene.state();
        let mut agent = scene.agent(&[]);
        let first = agent.run("echo 2 > a").id();
        let process = agent.start("rm b");
        let removal = agent.wait(&process).id();
        let undone = agent.call("undo", json!({"since": first})).ok();
        // Without the broker the removal may be the person's, and then it is named.
        if !scene.has_broker() && !scene.has("b") {
            undone.says(&removal);
            agent.undo(&removal);
        }
        scene.assert_is(&before, "after the undo");
    });
}

#[test]
fn a_background_process_that_nobody_asks_about_is_recorded_too() {
    in_each(WITH_BROKER, |scene| {
        let mut agent = scene.agent(&[]);
        agent.start("rm a");
        eventually("the removal is listed", || scene.cli(&["changes"]).ok().contains("shell: a"));
        drop(agent);
        scene.cli(&["undo"]).ok();
        assert_eq!(scene.text("a"), "1");
    });
}

#[test]
fn a_log_that_a_background_process_appends_to_blocks_no_undo() {
    in_each(WITH_BROKER, |scene| {
        scene.you("echo first > log");
        let mut agent = scene.agent(&[]);
        let process = agent.start("while :; do date >> log; sleep .02; done");
        let wait_for_more_lines = || {
            let length = scene.text("log").len();
            eventually("the log grows", || scene.text("log").len() > length);
        };
        for by_id in [true, false] {
            let reply = agent.run_around("rm a", wait_for_more_lines, "true");
            assert!(!reply.text.contains("log"), "{}", reply.text);
            wait_for_more_lines();
            let log = scene.text("log");
            agent.call("undo", if by_id { json!({"id": reply.id()}) } else { json!({}) }).ok();
            assert_eq!(scene.text("a"), "1");
            assert!(scene.text("log").starts_with(&log));
        }

        // The log enters the history when the process ends, as one change.
        assert!(!agent.call("list_changes", json!({})).text.contains(": log"));
        let id = agent.call("process_kill", json!({"id": process})).ok().id();
        agent.undo(&id);
        assert_eq!(scene.text("log"), "first");
    });
}

#[test]
fn a_bare_undo_passes_over_a_background_process_until_it_has_ended() {
    in_each(WITH_BROKER, |scene| {
        let mut agent = scene.agent(&[]);
        agent.run("rm a");
        let process = agent.start(&format!("echo built > out; {}", scene.pause("job")));
        scene.wait_for_pause("job");
        agent.call("undo", json!({})).ok();
        assert_eq!(scene.you("ls a out"), "a\nout");
        agent.call("undo", json!({})).fails(NotFound);

        scene.release("job");
        agent.wait(&process);
        agent.call("undo", json!({})).ok();
        assert!(!scene.has("out"));
    });
}

#[test]
fn what_the_person_saves_while_a_background_process_runs_stays() {
    in_each(WITH_BROKER, |scene| {
        let mut agent = scene.agent(&[]);
        let first = agent.run("touch b").id();
        let process = agent.start(&format!("{}; touch c", scene.pause("job")));
        scene.wait_for_pause("job");
        scene.you("echo typed > a");
        scene.release("job");
        agent.wait(&process);
        agent.call("undo", json!({"since": first})).ok();
        assert_eq!(scene.text("a"), "typed");
        assert!(!scene.has("b") && !scene.has("c"));
    });
}
