//! Round trips, and what happens when the connection cannot be made or is lost.

use serde_json::{Value, json};
use toolcrib::ErrorCode::{BadArguments, IoError, NotFound};

use super::{Ends, through_sh};
use crate::commands::Sleeper;
use crate::support::{BINARY, Pid, Ran, Signal, assert_contains, eventually, have};

/// Writes down each line before the far end gets it.
const RECORDED: &str =
    r#"while IFS= read -r line; do printf '%s\n' "$line" >> "$0/sent"; printf '%s\n' "$line"; done | "$@""#;
const WITH_PID: &str = r#"echo $$ > "$0/pid"; exec "$@""#;

fn sleeps() -> Value {
    json!({"allowed_commands": ["sh"], "command_timeout": 300})
}

fn signal_far_end(ends: &Ends, signal: Signal) {
    Pid::parse(&ends.far.text("../pid")).unwrap().signal(signal);
}

#[test]
fn a_grep_is_one_round_trip_and_an_edit_is_three() {
    if !have(&["git"]) {
        return;
    }
    let ends = Ends::new(&[("../sent", "")]);
    (0..200).for_each(|n| drop(ends.far.write(&format!("d{}/f{n}.txt", n % 10), format!("needle {n}\n"))));
    let init = "git init -q && git config user.name Tester && git config user.email tester@example.com";
    Ran::of(std::process::Command::new("sh").args(["-c", init]).current_dir(&ends.far.root)).ok();
    let tools = ends.tools(ends.scripted(RECORDED, json!({})), json!({}));
    tools.ok("calculator", json!({"expression": "1+1"}));
    assert_eq!(ends.far.text("../sent"), "", "nothing has needed the far end yet");

    let requests = || ends.far.text("../sent").lines().filter(|line| line.starts_with("call ")).count();
    for (tool, arguments, expected, trips) in [
        ("grep_files", json!({"pattern": "needle"}), "needle 199", 1),
        ("glob", json!({"pattern": "*.txt"}), "d9/f199.txt", 1),
        ("read_file", json!({"path": "d1/f1.txt"}), "needle 1", 1),
        ("edit_file", json!({"path": "d1/f1.txt", "old_string": "1", "new_string": "one"}), "chg_1", 3),
        ("write_file", json!({"path": "new.txt", "content": "x"}), "chg_2", 3),
        ("replace_in_files", json!({"glob": "d2/*", "pattern": "needle", "replacement": "pin"}), "chg_3", 2),
        ("undo", json!({}), "chg_3", 1),
        ("git_add", json!({"paths": ["."]}), "f1.txt", 1),
        ("git_commit", json!({"message": "Everything"}), "Everything", 1),
    ] {
        let before = requests();
        assert_contains(&tools.ok(tool, arguments), expected);
        assert_eq!(requests() - before, trips, "{tool}");
    }
}

#[test]
fn a_change_whose_reply_is_lost_may_have_happened() {
    let ends = Ends::new(&[]);
    let cut = r#""$@" | { sed -u '/{"Ok":{"id":"chg_1"/Q'; kill $$; }"#;
    let tools = ends.tools(ends.scripted(cut, json!({})), json!({}));
    let error = tools.fails(IoError, "write_file", json!({"path": "a.txt", "content": "x"}));
    assert_contains(&error, "may or may not have happened, but not in part: look at the files");
    assert_contains(&tools.ok("list_changes", json!({})), "a.txt");
}

#[test]
fn a_read_that_is_lost_changed_nothing() {
    let ends = Ends::new(&[("a.txt", "fatal")]);
    let tools = ends.tools(ends.scripted(r#""$@" | { sed -u /fatal/Q; kill $$; }"#, json!({})), json!({}));
    assert_contains(&tools.fails(IoError, "read_file", json!({"path": "a.txt"})), "Nothing was changed");
}

/// With a process in the background and a command running, the far end gets `signal`.
fn loses_the_connection(signal: Signal, reason: &str) {
    let (ends, sleep) = (Ends::new(&[]), Sleeper::new());
    let mut client = ends.serve(ends.scripted(WITH_PID, sleeps()), sleeps());
    client.ok("process_start", through_sh(&sleep));
    let running = client.send_call("bash", through_sh(&sleep));
    eventually("both start", || sleep.running() == 2);
    signal_far_end(&ends, signal);
    let error = client.result(running)["content"][0]["text"].to_string();
    assert_contains(&error, reason);
    assert_contains(&error, "may have run");
    eventually("both end", || sleep.running() == 0);
    assert_contains(&client.fails(NotFound, "process_output", json!({"id": "proc_1"})), "was lost earlier");
    client.ok("write_file", json!({"path": "again.txt", "content": "x"}));
    assert!(ends.far.path("again.txt").exists());
}

#[test]
fn a_far_end_that_dies_takes_its_processes_and_is_started_again() {
    loses_the_connection(Signal::Kill, "ended with exit code 137");
}

#[test]
fn a_far_end_that_falls_silent_is_given_up() {
    loses_the_connection(Signal::Stop, "was silent for 30 s");
}

#[test]
fn a_far_end_gives_up_a_silent_near_end_but_not_an_idle_one() {
    let (ends, kept, ended) = (Ends::new(&[]), Sleeper::new(), Sleeper::new());
    let mut idle = ends.serve(ends.direct(sleeps()), sleeps());
    idle.ok("process_start", through_sh(&kept));
    let mut silent = ends.serve(ends.direct(sleeps()), sleeps());
    silent.ok("process_start", through_sh(&ended));
    eventually("both start", || kept.running() + ended.running() == 2);
    silent.signal(Signal::Stop);
    eventually("the silent end's process ends", || ended.running() == 0);
    assert_contains(&idle.ok("process_list", json!({})), "proc_1: running");
}

#[test]
fn dropping_the_toolbox_ends_the_far_processes() {
    let (ends, sleep) = (Ends::new(&[]), Sleeper::new());
    let tools = ends.tools(ends.direct(sleeps()), sleeps());
    tools.ok("process_start", through_sh(&sleep));
    eventually("it starts", || sleep.running() == 1);
    drop(tools);
    eventually("it ends", || sleep.running() == 0);
}

#[test]
fn a_connection_that_cannot_be_made_says_why() {
    let ends = Ends::new(&[]);
    let version = env!("CARGO_PKG_VERSION");
    for (script, expected) in [
        (r#""$@" | sed -u 's/far end .*/far end 0.0.0/'"#, format!("is toolcrib 0.0.0 and this end is {version}")),
        (r#""$@" | sed -u '1s/+.*/+other/'"#, format!("is toolcrib {version}+other and this end is {version}+")),
        (r#""$@" < /dev/null"#, "docker and kubectl need -i".to_owned()),
        (r#""$@" --root "$0/absent""#, "`fs_root` must be a directory".to_owned()),
        ("echo 'Permission denied (publickey).' >&2; exit 255", "exit code 255: Permission denied".to_owned()),
        ("cat", "as a terminal does".to_owned()),
        ("yes", "without the greeting".to_owned()),
    ] {
        let tools = ends.tools(ends.scripted(script, json!({})), json!({}));
        let error = tools.fails(IoError, "create_directory", json!({"path": "new"}));
        assert_contains(&error, &expected);
        assert_contains(&error, "Nothing was sent");
    }
    assert!(ends.far.snapshot().is_empty());
    let tools = ends.tools(json!(["no-such-transport", "box"]), json!({}));
    assert_contains(&tools.fails(IoError, "tree", json!({})), "`no-such-transport` is not installed");
    let one_line = ends.near.builder().set("backend_command", "no-such-transport box toolcrib backend").build();
    assert_eq!(one_line.unwrap_err().code(), BadArguments);
}

#[test]
fn a_request_names_the_agent_that_made_it() {
    let ends = Ends::new(&[("../sent", "")]);
    let mut client = ends.serve(ends.scripted(RECORDED, json!({})), json!({}));
    client.call("create_directory", json!({"path": "new"}));
    let sent = ends.far.text("../sent");
    assert_contains(sent.lines().find(|line| line.contains(r#""commit":"#)).unwrap(), r#""agent":"test""#);
}

#[test]
fn the_far_end_refuses_another_version_too() {
    let ends = Ends::new(&[]);
    let greeting = std::fs::File::open(ends.far.write("../greeting", "toolcrib near end 0.0.0\n")).unwrap();
    let ran = Ran::of(ends.far.command(&["backend"]).stdin(greeting));
    assert_eq!(ran.code, Some(2));
    assert_contains(&ran.stderr, "the near end is toolcrib 0.0.0");
}

#[test]
fn a_chatty_login_and_a_shared_configuration_file_do_no_harm() {
    let ends = Ends::new(&[("a.txt", "far")]);
    let also_remote = json!({"backend_command": [BINARY, "--version"]});
    let command = ends.scripted(r#"echo Welcome; printf 'no newline'; exec "$@""#, also_remote);
    assert_eq!(ends.tools(command, json!({})).ok("read_file", json!({"path": "a.txt"})), "1│far");
}

#[test]
fn the_far_end_leaves_no_scratch_directory() {
    let ends = Ends::new(&[]);
    let scratch = ends.far.base.join("scratch");
    std::fs::create_dir(&scratch).unwrap();
    let command = ends.scripted(r#"TMPDIR="$0/scratch" exec "$@""#, json!({"shell": "confined"}));
    let mut server = ends.serve(command, json!({"shell": "confined"}));
    server.ok("shell", json!({"command": "cd \"$TMPDIR\" && seq 3000 | xargs touch"}));
    let left = || std::fs::read_dir(&scratch).unwrap().count();
    assert_eq!(left(), 1);
    server.close_stdin();
    eventually("the sandbox's files are removed", || left() == 0);
}
