//! Random real commands, file tools and a person's edits, and then everything is undone.

use std::cell::Cell;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::{COMMIT, GIT_STATE, id_in};
use crate::sandbox::rig::Rig;
use crate::support::seeded;

#[derive(Clone, Debug)]
enum Step {
    Call(&'static str, Value),
    /// The person writes to one of their own files, which git ignores.
    Outside(u8, u16),
}

fn any_step() -> impl Strategy<Value = Step> {
    let path = || select(&["a", "b", "d", "d/a", "d/e", "d/e/f", "link", "new", "local.db"][..]);
    let files = select(
        &[
            "rm -rf 1",
            "mv 1 2",
            "cp -r 1 2",
            "sed -i s/x/y/ 1",
            "chmod 700 1",
            "ln -s 1 2",
            "ln 1 2",
            "truncate -s 3 1",
            "echo more >> 1",
            "mkdir -p 1/sub",
            "rm -rf 1; echo file > 1; exit 3",
            "touch -r 1 ref; printf Z | dd of=1 conv=notrunc; touch -r ref 1; rm ref",
        ][..],
    );
    let git = select(
        &[
            "git add -A",
            "git add -A; COMMIT -m next",
            "git reset --hard",
            "git reset --hard HEAD~1",
            "git checkout . && git clean -fd",
            "git checkout side",
            "git branch -D side",
            "git -c user.name=t -c user.email=t@example.com stash -u",
            "git -c user.name=t -c user.email=t@example.com rebase side",
            "git gc -q",
            "git status",
        ][..],
    );
    let line = |line: String| Step::Call("shell", json!({"command": line}));
    prop_oneof![
        6 => (files, path(), path()).prop_map(move |(form, one, two)| line(form.replace('1', one).replace('2', two))),
        4 => git.prop_map(move |form| line(form.replace("COMMIT", COMMIT))),
        1 => path().prop_map(|path| Step::Call("write_file", json!({"path": path, "content": "x by a tool\n"}))),
        1 => path().prop_map(|path| Step::Call("delete_file", json!({"path": path, "recursive": true}))),
        1 => (path(), path()).prop_map(|(from, to)| Step::Call("move_file", json!({"source": from, "destination": to}))),
        2 => (0..2u8, any::<u16>()).prop_map(|(file, words)| Step::Outside(file, words)),
    ]
}

fn undoing_everything(runtime: &'static str, shell: &str, is_watched: bool, cases: u32) {
    let files = [("a", "x\n"), ("b", "xx\r\n"), ("d/a", "x1"), ("d/e/f", "x2"), (".gitignore", "*.db\n*.mine\n")];
    let Some(rig) = Rig::new(runtime, false, &files) else { return };
    rig.shell(&format!(
        "ln -s a link; git init -qb main; git add -A; {COMMIT} -m one; git checkout -qb side; echo side >> a; \
         {COMMIT} -am two; git checkout -q main; echo main >> d/a; {COMMIT} -am three; echo unsaved >> b; \
         echo rows > local.db"
    ));
    if is_watched {
        // A small tree is not watched.
        rig.shell("mkdir many; cd many; seq -f %g.mine 1000 | xargs touch; touch keep; git add keep");
        rig.shell(&format!("{COMMIT} -m many"));
    }
    let server = rig.serve(&[&format!("shell={shell}"), &format!("search_index={is_watched}")]);
    let (server, undone) = (std::cell::RefCell::new(server), Cell::new(0));
    let outcome = seeded(cases).run(&(vec(any_step(), 1..9), any::<bool>()), |(steps, at_once)| {
        let mut server = server.borrow_mut();
        let (mut expected, git, mut ids) = (rig.workspace.snapshot(), rig.shell(GIT_STATE), Vec::new());
        for step in steps {
            match step {
                Step::Call(tool, arguments) => {
                    let result = server.call(tool, arguments);
                    let text = result["content"][0]["text"].as_str().unwrap();
                    prop_assert!(!text.contains("cannot be undone") && !text.contains("undo cannot"), "{text}");
                    ids.extend(text.contains("chg_").then(|| id_in(text)));
                }
                Step::Outside(file, words) => {
                    rig.shell(&format!("echo {words} >> {file}.mine"));
                    let is_theirs = |path: &std::path::PathBuf| path.ends_with(format!("{file}.mine"));
                    let theirs = rig.workspace.snapshot().into_iter().filter(|(path, _)| is_theirs(path));
                    expected.extend(theirs.filter(|(path, _)| !path.iter().any(|name| name == "many")));
                }
            }
        }
        undone.set(undone.get() + ids.len());
        let requests: Vec<Value> = match at_once {
            true => ids.first().map(|id| json!({"since": id})).into_iter().collect(),
            false => ids.iter().rev().map(|id| json!({"id": id})).collect(),
        };
        for request in requests {
            let result = server.call("undo", request);
            // Steps can cancel each other out.
            prop_assert!(result["isError"] != true || result["structuredContent"]["code"] == "no_change", "{result}");
        }
        prop_assert_eq!(rig.workspace.snapshot(), expected);
        prop_assert_eq!(rig.shell(GIT_STATE), git);
        Ok(())
    });
    outcome.unwrap();
    assert!(undone.get() >= cases as usize, "too few steps changed anything");
}

#[test]
fn on_the_host() {
    undoing_everything("auto", "host", false, 30);
}

#[test]
fn on_the_host_with_the_watcher() {
    undoing_everything("auto", "host", true, 15);
}

#[test]
fn in_bubblewrap_with_the_watcher() {
    undoing_everything("bubblewrap", "confined", true, 10);
}

#[test]
fn in_landlock() {
    undoing_everything("landlock", "confined", false, 10);
}

#[test]
fn in_a_container() {
    undoing_everything("docker", "confined", false, 4);
}
