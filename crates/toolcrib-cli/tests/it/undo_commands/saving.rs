//! Everything in the workspace comes back: ignored, denied, large, sparse and unreadable files too.

use serde_json::json;

use super::scene::{EVERY_WAY, ON_THE_HOST, WITH_BROKER, Way, in_each};

const IGNORED: &str = "echo out/ > .gitignore; mkdir -p out/deep/er; echo result > out/r; echo deep > out/deep/er/s";
const SECRET: &str = "decoy-secret-4711";

#[test]
fn a_move_to_or_from_an_ignored_directory_is_moved_back() {
    in_each(EVERY_WAY, |scene| {
        scene.you(IGNORED);
        let mut agent = scene.agent(&[]);
        for line in ["mv out/r r", "mv a out/a", "mv out/r a", "mv a out/r", "mv out shown", "mv out/deep ."] {
            agent.comes_back(line);
        }
    });
}

#[test]
fn a_tracked_file_in_an_ignored_directory_is_covered() {
    in_each(EVERY_WAY, |scene| {
        scene.you(&format!("{IGNORED}; git add -f out/r; git commit -qm r; echo uncommitted >> out/r"));
        scene.agent(&[]).comes_back("echo bad > out/r").says("out/r");
    });
}

#[test]
fn ignored_data_comes_back_at_any_depth() {
    in_each(EVERY_WAY, |scene| {
        scene.you(IGNORED);
        let mut agent = scene.agent(&[]);
        for line in ["rm out/r", "git clean -fdx -e .gitignore", "echo bad > out/deep/er/s", "echo new > out/new"] {
            agent.comes_back(line);
        }
    });
}

#[test]
fn an_ignore_file_that_ignores_everything_hides_nothing() {
    in_each(EVERY_WAY, |scene| {
        scene.you("mkdir src; echo t > src/t; git add src; git commit -qm t; echo '*' > .gitignore");
        scene.agent(&[]).comes_back("rm a src/t").says("src/t");
    });
}

#[test]
fn a_directory_that_has_just_become_ignored_comes_back() {
    in_each(EVERY_WAY, |scene| {
        scene.you("mkdir d e; echo x > d/x; echo y > e/y");
        let mut agent = scene.agent(&[]);
        agent.run("echo d/ > .gitignore");
        agent.comes_back("rm -r d");
        agent.comes_back("echo e/ >> .gitignore; rm -r e");
    });
}

#[test]
fn a_file_over_256_mib_comes_back() {
    in_each(&[Way::Host, Way::Bubblewrap], |scene| {
        scene.you("yes | head -c 257M > big");
        let before = scene.state();
        let mut agent = scene.agent(&[]);
        for line in ["mv big big2", "rm big"] {
            let id = agent.run(line).id();
            agent.undo(&id);
            scene.assert_is(&before, line);
        }
    });
}

#[test]
fn the_limit_on_edited_files_is_no_limit_for_undo() {
    in_each(EVERY_WAY, |scene| {
        scene.you("head -c 700000 /dev/urandom > big");
        let mut agent = scene.agent(&["max_file_bytes=4k"]);
        for line in ["echo more >> big", "printf Z 1<> big", ": > big", "mv a big", "cp big a", "cp big new"] {
            agent.comes_back(line);
        }
    });
}

#[test]
fn a_file_that_a_command_makes_huge_comes_back() {
    in_each(EVERY_WAY, |scene| {
        let mut agent = scene.agent(&[]);
        let id = agent.run("truncate -s 257M a").id();
        agent.undo(&id);
        assert_eq!(scene.text("a"), "1");
    });
}

#[test]
fn a_denied_file_comes_back_and_its_bytes_are_never_shown() {
    in_each(ON_THE_HOST, |scene| {
        scene.you(&format!("mkdir .ssh app; echo {SECRET} | tee .env .ssh/key app/.env.local"));
        let mut agent = scene.agent(&[]);
        for line in ["rm .env", "echo more >> .env", ": > .ssh/key", "rm -r .ssh app", "mv app old", "mv a .env"] {
            let before = scene.state();
            let reply = agent.run(&format!("{line}; echo shown > note"));
            let id = reply.id();
            let diffs = [
                agent.call("list_changes", json!({"id": id, "diff": true})).ok().says("+shown").text,
                agent.call("undo", json!({"id": id, "dry_run": true})).ok().says("-shown").text,
                scene.cli(&["changes", &id]).ok(),
                scene.cli(&["undo", &id, "--dry-run"]).ok(),
                agent.call("list_changes", json!({"since": "chg_1", "diff": true})).ok().text,
            ];
            let undone = agent.undo(&id);
            let of_the_undo = agent.call("list_changes", json!({"id": undone.id(), "diff": true})).ok();
            for text in diffs.iter().chain([&reply.text, &undone.text, &of_the_undo.text]) {
                assert!(!text.contains(SECRET), "after `{line}`: {text}");
            }
            scene.assert_is(&before, line);
        }
    });
}

#[test]
fn a_denied_file_that_was_renamed_is_moved_back() {
    in_each(ON_THE_HOST, |scene| {
        scene.you(&format!("echo {SECRET} > .env; chmod 600 .env"));
        let mut agent = scene.agent(&[]);
        agent.comes_back("mv .env env.bak");
        agent.comes_back("mv a .env.production");
    });
}

#[test]
fn a_confined_command_cannot_lose_a_denied_file() {
    in_each(WITH_BROKER, |scene| {
        scene.you(&format!("mkdir app; echo {SECRET} | tee .env app/.env; echo code > app/main"));
        let mut agent = scene.agent(&[]);
        for line in ["rm .env", "echo more >> .env", "mv .env env.bak", "rm -r app", "mv app old", "mv a .env"] {
            assert!(!agent.loses_nothing(line).text.contains(SECRET));
        }
    });
}

#[test]
fn neither_the_file_tools_nor_a_confined_command_can_read_what_undo_has_saved() {
    in_each(WITH_BROKER, |scene| {
        let mut agent = scene.agent(&[]);
        agent.run("echo 2 > a");
        let format = scene.you("realpath ../disk/state/toolcrib/roots/*/journal/format");
        assert!(!agent.attempt(&format!("cat {format}")).exited_with_0());
        agent.call("read_file", json!({"path": format})).fails(toolcrib::ErrorCode::PathDenied);
    });
}

#[test]
fn what_a_command_closes_to_its_owner_comes_back() {
    in_each(EVERY_WAY, |scene| {
        scene.you("echo f > f; mkdir -p d/e; echo x > d/e/x");
        let mut agent = scene.agent(&[]);
        for line in [
            "rm a; chmod 000 f",
            "rm a; chmod 000 d",
            "echo more >> a; chmod 000 a",
            "rm d/e/x; chmod 000 d/e d",
            "echo y > d/e/y; chmod -R a-w d",
            "mkdir -p new/sub; echo z > new/sub/z; chmod 000 new/sub/z new/sub new",
        ] {
            agent.comes_back(line);
        }
    });
}

#[test]
fn what_was_closed_to_its_owner_beforehand_comes_back() {
    in_each(EVERY_WAY, |scene| {
        scene.you("echo f > f; echo w > w; mkdir d; echo x > d/x; chmod 000 f d; chmod 200 w");
        let mut agent = scene.agent(&[]);
        for line in ["rm -f f", "echo over > w", "chmod 700 d; rm -r d", "chmod 600 f; echo over > f"] {
            agent.comes_back(line);
        }
        assert_eq!(scene.you("chmod 700 d f w; cat f w d/x"), "f\nw\nx");
    });
}

#[test]
fn holes_stay_holes() {
    in_each(EVERY_WAY, |scene| {
        scene.you("truncate -s 100M img; echo middle >> img; truncate -s 200M img");
        let before = scene.files();
        let mut agent = scene.agent(&[]);
        for line in ["rm img", "echo over > img"] {
            let id = agent.run(line).id();
            agent.undo(&id);
            let kibibytes: u64 = scene.you("du -k img | cut -f1").parse().unwrap();
            assert!(kibibytes < 2048, "after `{line}` it takes {kibibytes} KiB");
        }
        assert_eq!(scene.files(), before);
    });
}

#[test]
fn holes_count_against_no_limit() {
    in_each(EVERY_WAY, |scene| {
        scene.you("seq -f %g.img 17 | xargs truncate -s 250M");
        let mut agent = scene.agent(&["max_undo_bytes=1m"]);
        assert_eq!(agent.run("true").text, "exit code 0");
        let id = agent.run("rm *.img").id();
        agent.undo(&id);
        assert_eq!(scene.you("find . -name '*.img' -size 256000k | wc -l").trim(), "17");
    });
}

#[test]
fn links_empty_directories_and_odd_names_come_back() {
    in_each(EVERY_WAY, |scene| {
        scene.you(
            r#"mkdir -p d/empty; ln -s ../a d/link; ln -s gone d/dangling; echo n > "d/$(printf 'new\nline\351')""#,
        );
        let mut agent = scene.agent(&[]);
        for line in ["rm -r d", "rm -r d; echo file > d", "rm a; mkdir a; echo x > a/x", "ln -sf b d/link", "mv d/* ."]
        {
            agent.comes_back(line);
        }
    });
}

#[test]
fn a_named_pipe_does_not_stand_in_the_way() {
    in_each(EVERY_WAY, |scene| {
        scene.you("mkfifo old");
        let mut agent = scene.agent(&[]);
        let id = agent.run("mkfifo new; cat old > b & echo through > old; wait; rm a").id();
        agent.undo(&id);
        assert_eq!(scene.text("a"), "1");
        assert!(!scene.has("b"));
    });
}
