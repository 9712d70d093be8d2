//! What is evicted, and what is refused, when the history reaches `max_undo_bytes`.

use serde_json::json;
use toolcrib::ErrorCode::{NotFound, TooLarge};

use super::scene::{EVERY_WAY, ON_THE_HOST, WITH_BROKER, in_each};

const SMALL: &str = "max_undo_bytes=1m";

/// Shell text that makes each of `names` from so many random KiB.
pub fn random_files(names: &str, kibibytes: u32) -> String {
    format!("for name in {names}; do head -c {kibibytes}K /dev/urandom > $name; done")
}

#[test]
fn neither_an_undo_nor_its_dry_run_evicts_its_target() {
    in_each(EVERY_WAY, |scene| {
        scene.you(&format!("{}; cp x ../home", random_files("x", 1100)));
        let mut agent = scene.agent(&[SMALL]);
        let id = agent.run("rm x").id();
        scene.you("echo typed > a");
        agent.call("undo", json!({"id": id, "dry_run": true})).ok();
        agent.call("list_changes", json!({"id": id, "diff": true})).ok();
        agent.undo(&id);
        scene.you("cmp x ../home/x");
        assert_eq!(scene.text("a"), "typed");
    });
}

#[test]
fn a_dry_run_records_nothing() {
    in_each(EVERY_WAY, |scene| {
        let mut agent = scene.agent(&[]);
        let id = agent.run("echo b > b").id();
        scene.you("echo typed > a");
        let stored = || scene.you("cd ../disk/state/toolcrib/roots/*/journal; find . -type f -exec cksum {} + | sort");
        let before = stored();
        assert_eq!(agent.call("undo", json!({"id": id, "dry_run": true})).ok().change, None);
        assert_eq!(stored(), before);
    });
}

#[test]
fn a_persons_edit_evicts_nothing_in_silence() {
    in_each(EVERY_WAY, |scene| {
        scene.you(&random_files("x", 1100));
        let mut agent = scene.agent(&[SMALL]);
        let id = agent.run("rm x").id();
        scene.you("echo typed > a");
        let reply = agent.run("true");
        if reply.text.contains("max_undo_bytes") {
            reply.says(&id);
        } else {
            agent.undo(&id);
            assert!(scene.has("x"));
        }
    });
}

#[test]
fn the_oldest_change_goes_first_and_each_eviction_is_said() {
    in_each(EVERY_WAY, |scene| {
        scene.you(&random_files("x y z w", 400));
        let mut agent = scene.agent(&[SMALL]);
        let [first, second] = ["rm x", "rm y"].map(|line| agent.run(line).id());
        let third = agent.run("rm z").says("max_undo_bytes").says(&first).id();
        agent.try_undo(&first).fails(NotFound);
        agent.call("delete_file", json!({"path": "w"})).ok().says("max_undo_bytes").says(&second);
        agent.undo(&third);
        assert!(scene.has("z"));
    });
}

#[test]
fn the_newest_change_is_kept_however_large() {
    in_each(EVERY_WAY, |scene| {
        scene.you(&random_files("x", 3000));
        scene.agent(&[SMALL]).comes_back("rm x");
    });
}

#[test]
fn ignored_files_are_evicted_before_other_work() {
    in_each(EVERY_WAY, |scene| {
        scene.you(&format!("echo out/ > .gitignore; mkdir out; {}", random_files("older out/r newer", 400)));
        let mut agent = scene.agent(&[SMALL]);
        let older = agent.run("rm older").id();
        let mixed = agent.run("rm out/r a").id();
        agent.run("rm newer").says("ignored").says(&mixed);

        agent.undo(&mixed).says("out/r");
        assert_eq!(scene.text("a"), "1");
        assert!(!scene.has("out/r"));
        agent.undo(&older);
        assert!(scene.has("older"));
    });
}

#[test]
fn a_move_weighs_almost_nothing() {
    in_each(EVERY_WAY, |scene| {
        scene.you(&random_files("x", 1100));
        let before = scene.state();
        let mut agent = scene.agent(&[SMALL]);
        let ids = ["rm a", "mv x y", "mkdir d; mv y d", "mv d e"].map(|line| agent.run(line).id());
        for id in ids.iter().rev() {
            agent.undo(id);
        }
        scene.assert_is(&before, "after the undos");
    });
}

#[test]
fn the_files_of_a_moved_directory_do_not_count_twice() {
    in_each(EVERY_WAY, |scene| {
        scene.you(&format!("mkdir d; cd d; {}", random_files("$(seq 50)", 50)));
        let before = scene.state();
        let mut agent = scene.agent(&[SMALL]);
        for id in ["mv d e", "rm a"].map(|line| agent.run(line).id()) {
            agent.undo(&id);
        }
        scene.assert_is(&before, "after the undos");
    });
}

#[test]
fn without_the_broker_a_command_does_not_start_if_the_workspace_cannot_be_saved() {
    in_each(ON_THE_HOST, |scene| {
        scene.you(&format!("mkdir data; cd data; {}", random_files("1 2 3 4", 500)));
        let limit = "max_undo_bytes=256k";
        scene.agent(&[limit]).attempt("rm a").fails(TooLarge).says("max_undo_bytes").says("undo_skip");
        assert!(scene.has("a"));

        // Each of the settings that it names lets it go on.
        scene.agent(&["max_undo_bytes=1m"]).loses_nothing("rm a").id();
        scene.agent(&[limit, r#"undo_skip=["data/"]"#]).comes_back("rm a");
        assert_eq!(scene.agent(&[limit, "undo_commands=false"]).run("rm a").text, "exit code 0");
    });
}

#[test]
fn with_the_broker_only_the_write_that_cannot_be_saved_fails() {
    in_each(WITH_BROKER, |scene| {
        scene.you(&random_files("1 2 3 4", 500));
        let limit = "max_undo_bytes=256k";
        let mut agent = scene.agent(&[limit]);
        agent.comes_back("rm a; mv 1 one");
        for line in ["rm 1 2 3 4", "truncate -s 0 1 2 3 4"] {
            assert!(!agent.loses_nothing(line).says("refused").says("max_undo_bytes").exited_with_0());
        }
        assert_eq!(scene.agent(&[limit, "undo_commands=false"]).run("rm 1 2 3 4").text, "exit code 0");
    });
}

#[test]
fn a_command_that_makes_more_than_the_limit_can_be_undone() {
    in_each(EVERY_WAY, |scene| {
        let line = format!("rm a; {}", random_files("1 2 3 4", 500));
        scene.agent(&["max_undo_bytes=256k"]).loses_nothing(&line).id();
    });
}
