//! A bare undo has one meaning, with any number of sessions and writable roots.

use serde_json::json;
use toolcrib::ErrorCode::NotFound;

use super::scene::{EVERY_WAY, WITH_BROKER, Way, in_each};
use crate::support::{assert_contains, eventually};

#[test]
fn a_bare_undo_takes_the_newest_change_in_the_tool_and_on_the_command_line() {
    in_each(EVERY_WAY, |scene| {
        let mut agent = scene.agent(&[]);
        agent.call("write_file", json!({"path": "b", "content": "b"})).ok();
        let removal = agent.run("rm a").id();
        scene.you("echo typed > mine");
        agent.call("undo", json!({})).ok().says(&removal).says("this session");
        assert_eq!(scene.you("ls"), "a\nb\nmine");

        // The command line too passes over a running session's change, and names it.
        let removal = agent.run("rm a").id();
        scene.you("echo more >> mine");
        assert_contains(&scene.cli(&["undo"]).stderr, &removal);
        assert_eq!(scene.you("ls"), "b\nmine");

        drop(agent);
        assert_contains(&scene.cli(&["undo"]).ok(), &removal);
        assert_eq!(scene.you("ls"), "a\nb\nmine");
        scene.cli(&["undo"]).ok();
        assert_eq!(scene.you("ls"), "a\nmine");
    });
}

#[test]
fn the_id_of_a_command_that_changed_nothing_undoes_nothing() {
    in_each(EVERY_WAY, |scene| {
        let mut agent = scene.agent(&[]);
        agent.call("write_file", json!({"path": "b", "content": "b"})).ok();
        assert_eq!(agent.run("true").change, None);
        // This is what the packages send for `None`, `null` and `undefined`.
        assert_eq!(agent.undo("none").change, None);
        assert!(scene.has("b"));
    });
}

#[test]
fn the_person_sees_each_commands_line_exit_code_and_agent_from_anywhere() {
    in_each(EVERY_WAY, |scene| {
        scene.you("mkdir sub");
        scene.agent(&[]).attempt("rm a; exit $((1 + 2))");
        scene.you("mv ../root ../renamed");
        std::fs::create_dir(scene.base().join("root")).unwrap();
        scene.root = scene.base().join("renamed/sub");
        let listed = scene.cli(&["changes"]).ok();
        for part in ["chg_1", "rm a; exit $((1 + 2))", "exit 3", "by test"] {
            assert_contains(&listed, part);
        }
        scene.cli(&["undo"]).ok();
        assert_eq!(scene.text("../a"), "1");
    });
}

#[test]
fn another_running_sessions_changes_are_left_and_named() {
    in_each(EVERY_WAY, |scene| {
        let [mut one, mut other] = [scene.agent(&[]), scene.agent(&[])];
        let first = one.run("rm a").id();
        let by_command = other.run("touch theirs").id();
        one.run("touch b");
        let by_tool = other.call("write_file", json!({"path": "written", "content": ""})).id();
        one.call("undo", json!({"since": first})).ok().says(&by_command).says(&by_tool);
        assert_eq!(scene.you("ls"), "a\ntheirs\nwritten");

        one.call("undo", json!({})).fails(NotFound).says("running session");
        one.undo(&by_command);
        assert_eq!(scene.you("ls"), "a\nwritten");
    });
}

#[test]
fn another_sessions_background_process_is_left_alone() {
    in_each(WITH_BROKER, |scene| {
        let [mut one, mut other] = [scene.agent(&[]), scene.agent(&[])];
        let first = one.run("rm a").id();
        other.start("touch theirs; exec sleep 200");
        eventually("the process has written", || scene.has("theirs"));
        one.call("undo", json!({"since": first})).ok();
        assert_eq!(scene.you("ls"), "a\ntheirs");
    });
}

#[test]
fn an_ended_sessions_change_is_undone_with_its_author_and_time() {
    in_each(EVERY_WAY, |scene| {
        scene.agent(&[]).run("rm a");
        let time = scene.cli(&["call", "list_changes"]).ok().split(' ').nth(1).unwrap().to_owned();
        scene.agent(&[]).call("undo", json!({})).ok().says("test").says("ended session").says(&time);
        assert_eq!(scene.text("a"), "1");
    });
}

#[test]
fn a_command_is_recorded_when_its_server_is_killed() {
    in_each(EVERY_WAY, |scene| {
        let mut agent = scene.agent(&[]);
        agent.send(&format!("rm a; echo b > b; {}", scene.pause("killed")));
        scene.wait_for_pause("killed");
        drop(agent);
        let mut agent = scene.agent(&[]);
        eventually("the command is listed", || agent.call("list_changes", json!({})).text.contains("shell: a, b"));
        agent.call("undo", json!({})).ok();
        assert_eq!(scene.text("a"), "1");
        assert!(!scene.has("b"));
    });
}

fn covers_another_directory(ways: &[Way], setting: &str) {
    in_each(ways, |scene| {
        scene.you("mkdir ../shared; echo f > ../shared/f; echo g > ../shared/g");
        let mut agent = scene.agent(&[&format!("{setting}={}", json!([scene.base().join("shared")]))]);
        for line in ["echo over > ../shared/f", "mv ../shared/f .; mv a ../shared", "rm ../shared/*; mkdir ../shared/d"]
        {
            let id = agent.run(line).says("shared/f").id();
            agent.undo(&id);
            assert_eq!(scene.you("ls . ../shared; cat a ../shared/*"), ".:\na\n\n../shared:\nf\ng\n1\nf\ng", "{line}");
        }
    });
}

#[test]
fn a_directory_that_write_paths_grants_is_covered() {
    covers_another_directory(WITH_BROKER, "grants.commands.write_paths");
}

#[test]
fn an_extra_writable_root_is_covered() {
    covers_another_directory(EVERY_WAY, "extra_write_roots");
}

#[test]
fn a_bare_undo_goes_on_past_a_change_whose_files_are_back() {
    in_each(EVERY_WAY, |scene| {
        let mut agent = scene.agent(&[]);
        agent.run("echo new > b");
        agent.run("echo 2 > a");
        let edit = agent.run("echo 3 > a").id();
        agent.call("undo", json!({"path": "a"})).ok();

        agent.call("undo", json!({})).ok().says(&format!("passed over {edit}"));
        assert_eq!(scene.text("a"), "1");
        agent.call("undo", json!({})).ok();
        assert_eq!(scene.you("ls"), "a");
    });
}

#[test]
fn undoing_a_clone_leaves_nothing_of_it() {
    in_each(EVERY_WAY, |scene| {
        let mut agent = scene.agent(&[]);
        agent.run("mkdir vendor; git clone -q . vendor/copy");
        agent.call("undo", json!({})).ok();
        assert_eq!(scene.you("ls"), "a");
    });
}
