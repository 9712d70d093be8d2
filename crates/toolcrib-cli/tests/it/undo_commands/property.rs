//! Random real commands, file tools, background processes and a person's work, and then everything is undone.

use std::path::PathBuf;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use serde_json::{Value, json};

use super::scene::{Agent, Reply, Scene, State, Way};
use crate::support::seeded;

/// Tracked, untracked and missing paths, an ignored file and directory, a tracked file in that directory, a denied file
/// and a large one.
const PATHS: &[&str] =
    &["a", "b", "d", "d/a", "d/e", "d/e/f", "link", "new", "local.db", "out", "out/r", "out/tracked", ".env", "big.db"];

const SETUP: &str = "printf '*.db\\n*.mine\\nout/\\n.env\\n' > .gitignore; mkdir -p d/e out; ln -s a link
    printf 'xx\\r\\n' > b; printf x1 > d/a; printf x2 > d/e/f; echo x3 > out/tracked; git add -A; git add -f out/tracked
    git commit -qm all; git checkout -qb side; echo side >> a; git commit -qam two; git checkout -q main
    echo main >> d/a; git commit -qam three; echo unsaved | tee -a b out/tracked; echo rows > local.db; echo x4 > out/r
    echo KEY=decoy > .env; seq 100000 > big.db";

/// `{1}` and `{2}` stand for paths.
const FILE_COMMANDS: &[&str] = &[
    "rm -rf {1}",
    "mv {1} {2}",
    "mv {1} swapped; mv {2} {1}; mv swapped {2}",
    "cp -r {1} {2}",
    "sed -i s/x/y/ {1}",
    "chmod 700 {1}",
    "ln -s {1} {2}",
    "ln {1} {2}",
    "truncate -s 3 {1}",
    "echo more >> {1}",
    "mkdir -p {1}/sub",
    "rm -rf {1}; echo file > {1}; exit 3",
    "touch -r {1} ref; printf Z | dd of={1} conv=notrunc; touch -r ref {1}; rm ref",
    "python3 -Sc \"import mmap; file = open('{1}', 'r+b'); mmap.mmap(file.fileno(), 0)[0] ^= 1\"",
];

const GIT_COMMANDS: &[&str] = &[
    "git add -A",
    "git add -A; git commit -qm next",
    "git reset --hard",
    "git reset --hard HEAD~1",
    "git checkout . && git clean -fd",
    "git clean -fdx -e '*.mine' -e .signals",
    "git checkout side",
    "git branch -D side",
    "git stash -u",
    "git rebase side",
    "git gc -q",
    "git pack-refs --all",
    "git update-index --split-index",
    "git status",
];

/// What a person does to git's storage, which changes no value.
const HOUSEKEEPING: &[&str] = &[
    "git pack-refs --all",
    "git gc -q",
    "git update-index --split-index",
    "git update-index --no-split-index --index-version 4",
];

#[derive(Clone, Debug)]
enum Step {
    Command(String),
    Background(String),
    Tool(&'static str, Value),
    /// The person adds to a file of their own, which git ignores.
    PersonWrites(u16),
    /// The same, in the middle of a command.
    PersonWritesDuring(String, u16),
    Housekeeping(&'static str),
}

fn any_step() -> impl Strategy<Value = Step> {
    let path = || select(PATHS);
    let line = || {
        (select(FILE_COMMANDS), path(), path())
            .prop_map(|(form, one, two)| form.replace("{1}", one).replace("{2}", two))
    };
    prop_oneof![
        8 => line().prop_map(Step::Command),
        5 => select(GIT_COMMANDS).prop_map(|line| Step::Command(line.to_owned())),
        2 => line().prop_map(Step::Background),
        1 => path().prop_map(|path| Step::Tool("write_file", json!({"path": path, "content": "x by a tool\n"}))),
        1 => path().prop_map(|path| Step::Tool("delete_file", json!({"path": path, "recursive": true}))),
        1 => (path(), path()).prop_map(|(from, to)| Step::Tool("move_file", json!({"source": from, "destination": to}))),
        2 => any::<u16>().prop_map(Step::PersonWrites),
        2 => (line(), any::<u16>()).prop_map(|(line, words)| Step::PersonWritesDuring(line, words)),
        2 => select(HOUSEKEEPING).prop_map(Step::Housekeeping),
    ]
}

/// Takes one step, and adds to `expected` what an undo must leave of it.
fn take(step: &Step, scene: &Scene, agent: &mut Agent, expected: &mut State) -> Option<Reply> {
    let mut keep = |name: &str| {
        let path = PathBuf::from(name);
        expected.files.insert(path.clone(), scene.files()[&path].clone());
    };
    match step {
        Step::Command(line) => Some(agent.attempt(line).ok()),
        Step::Tool(tool, arguments) => Some(agent.call(tool, arguments.clone())),
        Step::Background(line) => {
            let process = agent.start(line);
            Some(agent.wait(&process))
        }
        Step::PersonWrites(words) => {
            scene.you(&format!("echo {words} >> between.mine"));
            keep("between.mine");
            None
        }
        Step::PersonWritesDuring(line, words) => {
            let write = || drop(scene.you(&format!("echo {words} >> during.mine")));
            let reply = agent.run_around(&format!("({line})"), write, "true");
            // The sweep cannot tell who wrote, so there the write is undone with the command.
            if scene.has_broker() {
                keep("during.mine");
            }
            Some(reply)
        }
        Step::Housekeeping(line) => {
            scene.you(&format!("{line} || true"));
            None
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Variant {
    Plain,
    /// So many files that the tree is watched.
    Watched,
    Reftable,
}

fn undoing_everything(way: Way, variant: Variant, cases: u32) {
    let Some(scene) = Scene::new(way) else { return };
    if variant == Variant::Reftable && !scene.remake_repository("--ref-format=reftable") {
        return;
    }
    scene.you(SETUP);
    if variant == Variant::Watched {
        scene.you(
            "mkdir many; cd many; seq -f %g.mine 1000 | xargs touch; touch keep; git add keep; git commit -qm many",
        );
    }
    let mut agent = scene.agent(&["max_file_bytes=64k", &format!("search_index={}", variant == Variant::Watched)]);

    // The cases share one scene, which a failure leaves changed. So a failure is not shrunk: it ends the test.
    let mut runner = seeded(cases);
    let mut changes = 0;
    for number in 0..cases {
        let (steps, at_once) = (vec(any_step(), 1..9), any::<bool>()).new_tree(&mut runner).unwrap().current();
        println!("-- case {number}, at_once={at_once}");
        changes += run_case(&scene, &mut agent, &steps, at_once);
    }
    assert!(changes >= cases as usize, "too few steps changed anything");
}

/// Takes the steps and undoes them, with one `since` or one by one. Gives the number of changes.
fn run_case(scene: &Scene, agent: &mut Agent, steps: &[Step], at_once: bool) -> usize {
    let mut expected = scene.state();
    let mut ids = Vec::new();
    for step in steps {
        println!("{step:?}");
        if let Some(reply) = take(step, scene, agent, &mut expected) {
            println!("    {:?}", reply.text);
            assert!(!reply.text.contains("undo could not") && !reply.text.contains("not in the undo history"));
            ids.extend(reply.change);
        }
    }

    // Without the broker a background process's writes may be the person's, so `since` leaves them.
    let since_covers_all = scene.has_broker() || !steps.iter().any(|step| matches!(step, Step::Background(_)));
    let requests: Vec<Value> = if at_once && since_covers_all {
        ids.first().map(|id| json!({"since": id})).into_iter().collect()
    } else {
        ids.iter().rev().map(|id| json!({"id": id})).collect()
    };
    for request in requests {
        let reply = agent.call("undo", request.clone());
        // Steps can cancel each other out.
        assert!(matches!(reply.error.as_deref(), None | Some("no_change")), "{request}: {}", reply.text);
    }
    scene.assert_is(&expected, "after undoing everything");
    ids.len()
}

#[test]
fn on_the_host() {
    undoing_everything(Way::Host, Variant::Plain, 30);
}

#[test]
fn on_the_host_with_the_watcher() {
    undoing_everything(Way::Host, Variant::Watched, 15);
}

#[test]
fn on_the_host_with_reftables() {
    undoing_everything(Way::Host, Variant::Reftable, 10);
}

#[test]
fn in_bubblewrap() {
    undoing_everything(Way::Bubblewrap, Variant::Plain, 30);
}

#[test]
fn in_bubblewrap_with_the_watcher() {
    undoing_everything(Way::Bubblewrap, Variant::Watched, 10);
}

#[test]
fn in_landlock() {
    undoing_everything(Way::Landlock, Variant::Plain, 10);
}

#[test]
fn in_landlock_with_reftables() {
    undoing_everything(Way::Landlock, Variant::Reftable, 10);
}

#[test]
fn in_a_container() {
    undoing_everything(Way::Container, Variant::Plain, 4);
}
