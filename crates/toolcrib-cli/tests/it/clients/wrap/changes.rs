use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use super::{Machine, history};
use crate::support::{Pid, Ran, Signal, Workspace, assert_contains};

#[test]
fn one_undo_takes_back_a_scripts_second_command_alone_and_a_secret_stays_unread() {
    for machine in Machine::all() {
        let workspace = Workspace::with(&[("a", "one\n"), (".env", "TOKEN=hush\n"), ("../home/notes", "hush")]);
        let ran = machine.run(&workspace, "sed -i s/one/two/ a\ncat .env ../home/notes || true\nrm a");
        assert!(!format!("{ran:?}").contains("hush"), "{ran:?}");
        assert_contains(&ran.stderr, "sh made 2 changes");
        assert_eq!(history(&workspace), ["wrap: a [`sed -i s/one/two/ a`, by sh]", "wrap: a [`rm a`, by sh]"]);

        workspace.cli(&["undo"]).ok();
        assert_eq!(workspace.text("a"), "two\n");
    }
}

#[test]
fn its_own_writes_are_changes_between_the_commands_and_the_summary_takes_all_back() {
    for machine in Machine::all() {
        let workspace = Workspace::with(&[("a", "1\n"), ("old/b", "b\n")]);
        let before = workspace.snapshot();
        let script = "echo 2 > a\nsh -c 'mv old new; echo 3 > a'\necho 4 > a\necho 5 > c\nsort a c > sorted\nrm -r new";
        let ran = machine.run(&workspace, script);

        let changes = history(&workspace);
        let names: Vec<&str> = changes.iter().map(|change| change.split_once(" [").unwrap().1).collect();
        let expected =
            ["by sh]", "`mv old new; echo 3 > a`, by sh]", "by sh]", "`sort a c`, by sh]", "`rm -r new`, by sh]"];
        assert_eq!(names, expected, "{changes:#?}");
        assert_contains(&changes[3], "wrap: sorted [");
        assert_contains(&workspace.cli(&["changes", "chg_2"]).ok(), "-2\n+3\n");

        let (_, command) = ran.stderr.trim().rsplit_once("To take it all back: toolcrib ").unwrap();
        workspace.cli(&command.split(' ').collect::<Vec<_>>()).ok();
        assert_eq!(workspace.snapshot(), before);
    }
}

#[test]
fn commands_that_overlap_each_keep_their_own_writes() {
    for machine in Machine::all() {
        let workspace = Workspace::with(&[]);
        // The two take turns, so each writes both before and after the other has.
        let first = "touch a1; until [ -e b1 ]; do sleep 0.01; done; touch a2";
        let second = "until [ -e a1 ]; do sleep 0.01; done; touch b1; until [ -e a2 ]; do sleep 0.01; done; touch b2";
        machine.run(&workspace, &format!("sh -c '{first}' &\nsh -c '{second}'\nwait"));

        let mut paths: Vec<String> =
            history(&workspace).iter().map(|it| it.split(" [").next().unwrap().into()).collect();
        paths.sort();
        assert_eq!(paths, ["wrap: a1, a2", "wrap: b1, b2"]);
    }
}

#[test]
fn commands_that_write_one_file_in_turns_are_all_taken_back() {
    for machine in Machine::all() {
        let workspace = Workspace::with(&[("f", "0\n")]);
        let wait_for = |text: &str| format!("until grep -q {text} f; do sleep 0.01; done");
        let first = format!("echo 1 > f; {}; echo 3 > f", wait_for("2"));
        let second = format!("{}; echo 2 > f; {}; rm f", wait_for("1"), wait_for("3"));
        machine.run(&workspace, &format!("sh -c '{first}' &\nsh -c '{second}'\nwait"));

        workspace.cli(&["undo", "--since", "chg_1"]).ok();
        assert_eq!(workspace.text("f"), "0\n");
    }
}

#[test]
fn undo_works_during_the_run_for_the_person_and_not_for_another_agent() {
    for machine in Machine::all() {
        let workspace = Workspace::with(&[("a", "old")]);
        let script = "touch kept; rm a; echo ready; read line; echo own > b; echo ready; read line; cat a; exit 7";
        let mut command = machine.wrap(&workspace, &["--", "sh", "-c", script]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut said = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);

        assert_eq!(said.next().unwrap(), "ready");
        assert_contains(&workspace.cli(&["call", "undo", "--exec"]).stderr, "running");
        assert_contains(&workspace.cli(&["undo"]).ok(), "(wrap): a [`rm a`");
        writeln!(child.stdin.as_mut().unwrap()).unwrap();

        assert_eq!(said.next().unwrap(), "ready");
        assert_contains(&workspace.cli(&["undo"]).ok(), "(wrap): b [by sh");
        writeln!(child.stdin.as_mut().unwrap()).unwrap();

        assert_eq!(said.next().unwrap(), "old");
        assert_eq!(child.wait().unwrap().code(), Some(7));
        assert!(workspace.path("kept").exists() && !workspace.path("b").exists());
    }
}

#[test]
fn signals_are_passed_on_and_a_killed_wrap_loses_nothing() {
    for (machine, (signal, code)) in Machine::all().into_iter().flat_map(|machine| {
        [(Signal::Terminate, Some(42)), (Signal::Interrupt, Some(130)), (Signal::Kill, None)]
            .map(|case| (machine, case))
    }) {
        let workspace = Workspace::with(&[("a", "old")]);
        let script = "trap 'exit 42' TERM; rm a; echo ready; while :; do sleep 0.05; done";
        let mut command = machine.wrap(&workspace, &["--", "sh", "-c", script]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut said = BufReader::new(child.stdout.take().unwrap()).lines();
        assert_eq!(said.next().unwrap().unwrap(), "ready");

        Pid::of(&child).signal(signal);
        assert_eq!(child.wait().unwrap().code(), code, "{machine:?} {signal:?}");
        assert!(said.next().is_none(), "the pipe closes when nothing of the program is left");
        workspace.cli(&["undo"]).ok();
        assert_eq!(workspace.text("a"), "old");
    }
}

#[test]
fn what_a_command_leaves_running_is_background_work() {
    for machine in Machine::all() {
        let workspace = Workspace::with(&[]);
        let later = "(until [ -e go ]; do sleep 0.01; done; touch late) &";
        machine
            .run(&workspace, &format!("setsid -w sh -c '{later}'\ntouch go\nuntil [ -e late ]; do sleep 0.01; done"));
        let expected = format!("wrap: late [`setsid -w sh -c '{later}'`, in the background, by sh]");
        assert_eq!(history(&workspace), ["wrap: go [`touch go`, by sh]", &expected]);
    }
}

#[test]
fn without_a_broker_the_run_is_one_change() {
    for machine in Machine::all().into_iter().take(1) {
        let workspace = Workspace::with(&[("a", "old"), (".env", "TOKEN=hush\n")]);
        let mut command = machine.wrap(&workspace, &["--", "sh", "-c", "rm a; touch b; cat .env"]);
        let ran = Ran::of(command.env("TOOLCRIB_TEST_AS_MACOS", "1"));
        assert!(!ran.stdout.contains("hush"));
        assert_eq!(history(&workspace), ["wrap: a, b [`sh -c 'rm a; touch b; cat .env'`, exit 0, by sh]"], "{ran:?}");
        workspace.cli(&["undo"]).ok();
        assert_eq!(workspace.text("a"), "old");
    }
}

#[test]
fn it_starts_where_the_user_stands_and_says_why_it_cannot() {
    for machine in Machine::all() {
        let workspace = Workspace::with(&[("sub/tool", "#!/bin/sh\npwd\n"), ("plain", "")]);
        workspace.set_mode("sub/tool", 0o755);
        let root = workspace.root.to_str().unwrap();
        let ran = Ran::of(machine.wrap(&workspace, &["--root", root, "./tool"]).current_dir(workspace.path("sub")));
        assert_eq!((ran.stdout, ran.stderr), (format!("{root}/sub\n"), "toolcrib: tool changed nothing\n".into()));

        workspace.write("../outside", "#!/bin/sh\npwd\n");
        workspace.set_mode("../outside", 0o755);
        for (directory, program) in [(&workspace.root, "../outside"), (&workspace.base, "./outside")] {
            let ran = Ran::of(machine.wrap(&workspace, &["--root", root, program]).current_dir(directory));
            assert_eq!(ran.ok(), format!("{root}\n"));
        }

        for (arguments, code, complaint) in [
            (&["absent"][..], 127, "not installed"),
            (&["./plain"], 126, "not executable"),
            (&["--profile=review", "true"], 2, "leave out --profile"),
        ] {
            let ran = Ran::of(&mut machine.wrap(&workspace, arguments));
            assert_eq!(ran.code, Some(code), "{ran:?}");
            assert_contains(&ran.stderr, complaint);
        }
    }
}

#[test]
fn the_suggested_undo_names_its_root_inside_another_project() {
    for machine in Machine::all() {
        let workspace = Workspace::with(&[("inner/a", "")]);
        machine.run(&workspace, "touch outer");

        let inner = workspace.path("inner");
        let ran = Ran::of(machine.wrap(&workspace, &["--", "touch", "b"]).current_dir(&inner));
        assert_contains(&ran.stderr, &format!("toolcrib undo --since chg_1 --root {}", inner.display()));
        assert_contains(&Ran::of(workspace.command(&["changes"]).current_dir(&inner)).stderr, "has a history too");
    }
}
