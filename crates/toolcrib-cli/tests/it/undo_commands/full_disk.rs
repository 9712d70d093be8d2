//! A full disk refuses a write rather than lose it, and never blocks an undo. The disk is an 8 MiB tmpfs.

use super::room::random_files;
use super::scene::{Agent, EVERY_WAY, Scene, in_each};

const FILL: &str = "cat /dev/zero >> ../disk/fill 2>&- || true";

fn with_state_on_a_small_disk(case: impl Fn(&mut Scene)) {
    in_each(EVERY_WAY, |scene| {
        if scene.use_small_disk() {
            case(scene);
        }
    });
}

fn move_the_root_there_too(scene: &mut Scene) {
    scene.you("mkdir ../disk/root");
    scene.root = scene.base().join("disk/root");
    scene.make_repository();
}

#[test]
fn what_does_not_fit_is_refused() {
    with_state_on_a_small_disk(|scene| {
        scene.you(&random_files("big", 16 * 1024));
        let mut agent = scene.agent(&[]);
        let removal = agent.loses_nothing("rm a");
        assert_eq!(removal.change.is_some(), scene.has_broker(), "{}", removal.text);
        for line in ["rm big", ": > big", "mv a big"] {
            assert!(!agent.loses_nothing(line).says("full").says("state_dir").exited_with_0(), "{line}");
        }
    });
}

#[test]
fn nothing_is_lost_while_the_disk_is_full_and_commands_go_on_once_there_is_room() {
    with_state_on_a_small_disk(|scene| {
        let mut agent = scene.agent(&[]);
        agent.run("true");
        scene.you(&format!("{}; {FILL}", random_files("new", 100)));
        let before = scene.state();
        let reply = agent.attempt("rm new a");
        scene.you("rm ../disk/fill");
        if scene.state() != before {
            scene.cli(&["undo"]).ok();
        }
        scene.assert_is(&before, &reply.text);
        agent.comes_back("rm new a");
    });
}

#[test]
fn a_full_state_disk_does_not_block_an_undo() {
    with_state_on_a_small_disk(|scene| {
        let before = scene.state();
        let mut agent = scene.agent(&[]);
        let ids = ["rm a", &random_files("made", 300)].map(|line| agent.run(line).id());
        for id in ids {
            scene.you(FILL);
            agent.undo(&id);
        }
        scene.assert_is(&before, "after the undos");
    });
}

#[test]
fn a_command_that_fills_the_disk_is_undone_from_the_command_line() {
    with_state_on_a_small_disk(|scene| {
        move_the_root_there_too(scene);
        let before = scene.state();
        for source in ["/dev/zero", "/dev/urandom"] {
            scene.agent(&[]).attempt(&format!("rm a; cat {source} > fill")).says("No space");
            scene.cli(&["undo"]).ok();
            scene.assert_is(&before, source);
        }
    });
}

#[test]
fn a_move_needs_no_room() {
    with_state_on_a_small_disk(|scene| {
        if scene.has_broker() {
            scene.you(&format!("mkdir d; {}", random_files("d/big", 16 * 1024)));
        } else {
            // The sweep has to save the file once.
            scene.you(&format!("mkdir d; {}", random_files("d/big", 5 * 1024)));
        }
        let mut agent = scene.agent(&[]);
        agent.comes_back("mv d e");
        agent.comes_back("mv d/big big");
    });
}

#[test]
fn an_undo_that_the_disk_has_no_room_for_changes_nothing() {
    refuses_the_undo_of(|agent| agent.run(&format!("rm a old; {}", random_files("made", 1200))).id());
}

/// The history has no copy of a large file that a tool wrote, and no room to make one.
#[test]
fn nor_does_one_that_cannot_save_what_it_removes() {
    let text: String = std::iter::repeat_with(fastrand::alphanumeric).take(1200 << 10).collect();
    let patch = format!(
        "*** Begin Patch\n*** Delete File: a\n*** Delete File: old\n*** Add File: made\n+{text}\n*** End Patch\n"
    );
    refuses_the_undo_of(|agent| agent.call("apply_patch", serde_json::json!({"patch": patch})).ok().id());
}

/// `change` removes `old` and makes a larger file, `made`, and gives its id.
fn refuses_the_undo_of(change: impl Fn(&mut Agent) -> String) {
    with_state_on_a_small_disk(|scene| {
        move_the_root_there_too(scene);
        scene.you(&random_files("old", 900));
        let before = scene.state();
        let mut agent = scene.agent(&[]);
        let id = change(&mut agent);

        // Removing `made` would make room, but for a reader that holds it open.
        let reader = scene.you_start("import os, sys; made = open('made'); os.write(1, b'\\n'); sys.stdin.read()");
        scene.you("cat /dev/zero >> ../fill 2>&- || true");
        let changed = scene.state();
        agent.try_undo(&id).fails(toolcrib::ErrorCode::IoError).says("nothing was changed").says("full");
        scene.assert_is(&changed, "after the refusal");

        drop(reader);
        agent.undo(&id);
        scene.assert_is(&before, "after the undo");
    });
}
