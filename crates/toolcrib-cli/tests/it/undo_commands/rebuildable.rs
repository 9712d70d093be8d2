//! The one thing that undo does not save: what a tool can rebuild.

use super::scene::{CACHE_TAG, EVERY_WAY, in_each};

const PACKAGES: &str = "mkdir -p node_modules/p; echo code > node_modules/p/index.js";

#[test]
fn its_deletion_is_said_and_the_rest_comes_back() {
    in_each(EVERY_WAY, |scene| {
        scene.you(&format!(
            "mkdir -p web/node_modules src/__pycache__ cache listed; echo '{CACHE_TAG}' > cache/CACHEDIR.TAG"
        ));
        let directories = ["web/node_modules", "src/__pycache__", "cache", "listed"];
        scene.you(&directories.map(|directory| format!("echo built > {directory}/f")).join("; "));
        let mut agent = scene.agent(&[r#"undo_skip=["listed/"]"#]);
        for directory in directories {
            let id = agent.run(&format!("rm -r {directory} a")).says("rebuild").says(directory).id();
            agent.undo(&id);
            assert_eq!(scene.text("a"), "1");
            assert!(!scene.has(&format!("{directory}/f")), "{directory} was saved");
        }
    });
}

#[test]
fn it_is_named_when_it_is_all_that_goes_or_goes_with_its_parent() {
    in_each(EVERY_WAY, |scene| {
        scene.you(&format!("{PACKAGES}; mkdir web; cd web; {PACKAGES}; echo work > app.js"));
        let mut agent = scene.agent(&[]);
        agent.run("rm -r node_modules").says("rebuild").says("node_modules");
        let id = agent.run("rm -r web").says("rebuild").says("web/node_modules").id();
        agent.undo(&id);
        assert_eq!(scene.text("web/app.js"), "work");
    });
}

#[test]
fn writes_inside_it_are_no_change_and_take_no_room() {
    in_each(EVERY_WAY, |scene| {
        scene.you(&format!("{PACKAGES}; head -c 2000000 /dev/urandom > node_modules/big"));
        let mut agent = scene.agent(&["max_undo_bytes=256k"]);
        let reply = agent.run("cd node_modules; cp big copy; : > big; echo new > p/index.js");
        assert_eq!(reply.text, "exit code 0");
    });
}

#[test]
fn only_a_virtual_environments_own_directories_are_left_out() {
    in_each(EVERY_WAY, |scene| {
        scene.you(&format!(
            "mkdir -p env/bin env/lib env/notebooks; cd env; echo 'home = /usr/bin' > pyvenv.cfg; echo '{CACHE_TAG}' > CACHEDIR.TAG; \
             echo built | tee bin/tool lib/module.py; echo work | tee train.py notebooks/n"
        ));
        let mut agent = scene.agent(&[]);
        let id = agent.run("rm -r env").says("rebuild").id();
        agent.undo(&id);
        assert_eq!([scene.text("env/train.py"), scene.text("env/notebooks/n")], ["work", "work"]);
        assert!(!scene.has("env/lib/module.py"));
    });
}

#[test]
fn what_only_looks_rebuildable_comes_back() {
    in_each(EVERY_WAY, |scene| {
        scene.you(
            "mkdir tmp .bundle target fake venv d; echo work | tee tmp/f .bundle/f target/f fake/f venv/f d/node_modules; \
             echo 'no signature' > fake/CACHEDIR.TAG; echo target/ > .gitignore",
        );
        scene.agent(&[]).comes_back("rm -r tmp .bundle target fake venv d");
    });
}

#[test]
fn a_tracked_file_in_it_comes_back() {
    in_each(EVERY_WAY, |scene| {
        scene.you(&format!(
            "{PACKAGES}; mkdir listed; echo patch | tee node_modules/p/patched.js listed/t; \
             git add -f node_modules/p/patched.js listed; git commit -qm t; echo uncommitted >> node_modules/p/patched.js"
        ));
        let mut agent = scene.agent(&[r#"undo_skip=["listed/"]"#]);
        agent.comes_back("echo bad | tee node_modules/p/patched.js listed/t");
        let id = agent.run("rm -r node_modules").id();
        agent.undo(&id);
        assert_eq!(scene.text("node_modules/p/patched.js"), "patch\nuncommitted");
    });
}

#[test]
fn a_file_that_the_command_moved_into_it_comes_back() {
    in_each(EVERY_WAY, |scene| {
        scene.you(&format!("{PACKAGES}; mkdir data; echo rows > data/y.csv; echo idea > note"));
        let mut agent = scene.agent(&[]);
        for line in [
            "mv note node_modules/",
            "mv data node_modules/",
            "mv note node_modules/; rm node_modules/note",
            "mv data node_modules/; echo over > node_modules/data/y.csv",
            "mv data node_modules/; rm -r node_modules",
            "mv data node_modules; rm -r node_modules",
        ] {
            let id = agent.run(line).id();
            agent.undo(&id);
            assert_eq!([scene.text("note"), scene.text("data/y.csv")], ["idea", "rows"], "{line}");
            scene.you(&format!("rm -rf node_modules; {PACKAGES}"));
        }
    });
}

#[test]
fn a_directory_that_the_command_marks_as_rebuildable_comes_back() {
    in_each(EVERY_WAY, |scene| {
        scene.you("mkdir -p data/lib; echo rows > data/lib/y.csv");
        let mut agent = scene.agent(&[]);
        for mark in
            [format!("echo '{CACHE_TAG}' > data/CACHEDIR.TAG"), "echo 'home = /usr/bin' > data/pyvenv.cfg".to_owned()]
        {
            agent.comes_back(&format!("{mark}; rm -r data"));
        }
    });
}

#[test]
fn a_move_out_of_it_is_moved_back() {
    in_each(EVERY_WAY, |scene| {
        scene.you(PACKAGES);
        let mut agent = scene.agent(&[]);
        for line in ["mv node_modules/p/index.js .", "mv node_modules/p vendor", "mv node_modules old"] {
            agent.comes_back(line);
        }
    });
}

#[test]
fn it_goes_back_with_a_parent_that_was_moved() {
    in_each(EVERY_WAY, |scene| {
        scene.you(&format!("mkdir web; cd web; {PACKAGES}; echo work > app.js"));
        let reply = scene.agent(&[]).comes_back("mv web site");
        assert!(!reply.text.contains("rebuild"), "nothing was deleted: {}", reply.text);
    });
}
