//! What a person does at a terminal, done through the coding profile alone.

use serde_json::json;
use toolcrib::ErrorCode::Timeout;

use super::{Machine, User, succeeds};
use crate::support::{BINARY, McpClient, Ran, assert_contains, assert_starts_with};

/// Types a line into the first process, and returns the answer, which must hold `expected`.
#[track_caller]
fn answer(agent: &mut McpClient, line: &str, expected: &str) -> String {
    let answered = agent.ok("process_input", json!({"id": "proc_1", "text": format!("{line}\n")}));
    assert_contains(&answered, expected);
    answered
}

#[test]
fn a_bug_is_found_with_pdb() {
    let code = "def mean(items):\n    count = len(items) - 1\n    return sum(items) / count\n\nprint(mean([4]))\n";
    for machine in Machine::ALL {
        let Some(user) = User::new(&[], &[("mean.py", code)]) else { return };
        let mut agent = user.serve_on(machine, &[]);

        let started = agent.ok("shell", json!({"command": "python3 -m pdb mean.py", "pty": true}));
        assert_starts_with(&started, "proc_1: running");
        assert_contains(&started, "(Pdb) \n[it seems to wait for input; answer with process_input]");
        answer(&mut agent, "continue", "ZeroDivisionError");
        answer(&mut agent, "p count, items", "\n(0, [4])\n(Pdb) ");
        agent.ok("process_kill", json!({"id": "proc_1"}));

        agent.ok("edit_file", json!({"path": "mean.py", "old_string": " - 1", "new_string": ""}));
        assert_contains(&succeeds(&mut agent, "python3 mean.py"), "4.0");
    }
}

#[test]
fn a_scaffolders_questions_are_answered() {
    let Some(user) = User::new(&["npm"], &[]) else { return };
    let mut agent = user.serve(&[]);
    let mut asked = agent.ok("shell", json!({"command": "npm init --no-update-notifier", "pty": true}));
    assert_contains(&asked, "package name:");

    answer(&mut agent, "shop", "version:");
    answer(&mut agent, "2.0.0", "description:");
    // The other questions differ between versions of npm.
    for _ in 0..12 {
        asked = answer(&mut agent, "", "proc_1: ");
        if asked.contains("Is this OK?") {
            break;
        }
    }
    assert_contains(&asked, "Is this OK?");
    asked = answer(&mut agent, "yes", "proc_1: ");
    asked += &agent.ok("process_output", json!({"id": "proc_1", "until_exit": true}));
    assert_contains(&asked, "proc_1: exit code 0");

    let made: serde_json::Value = serde_json::from_str(&user.0.text("package.json")).unwrap();
    assert_eq!([&made["name"], &made["version"]], ["shop", "2.0.0"]);
    agent.ok("undo", json!({}));
    assert!(!user.0.path("package.json").exists());
}

#[test]
fn a_menu_gets_the_keys_that_a_person_would_press() {
    let menu = "import os, tty\ntty.setraw(0)\nprint('> one\\r\\n  two\\r')\nkeys = b''\n\
                while len(keys) < 4: keys += os.read(0, 1)\nprint(keys)\n";
    let Some(user) = User::new(&[], &[("menu.py", menu)]) else { return };
    let mut agent = user.serve(&[]);
    assert_contains(&agent.ok("shell", json!({"command": "python3 menu.py", "pty": true})), "  two\n[it seems to wait");
    answer(&mut agent, "\u{1b}[B", r"b'\x1b[B\r'");
}

#[test]
fn a_conflicted_rebase_is_finished() {
    let Some(user) = User::new(&[], &[("f", "base\n")]) else { return };
    user.types(
        "git init -qb main; git add f; git commit -qm Base; git branch topic; echo main > f; git commit -qam Main; \
         git checkout -q topic; echo topic > f; git commit -qam 'Keep this message'",
    );
    let mut agent = user.serve(&[]);
    assert_contains(&agent.ok("shell", json!({"command": "git rebase main"})), "CONFLICT");
    agent.ok("write_file", json!({"path": "f", "content": "both\n"}));
    succeeds(&mut agent, "git add f; git rebase --continue");
    assert_eq!(user.types("git log --format=%s; git status -sb"), "Keep this message\nMain\nBase\n## topic\n");

    for line in ["git commit --amend", "git revert -e HEAD", "git checkout -q main; git merge --no-ff -e topic"] {
        succeeds(&mut agent, line);
    }
}

#[test]
fn a_build_that_outlasts_the_default_time_is_awaited_in_two_calls() {
    for machine in Machine::ALL {
        let Some(user) = User::new(&[], &[]) else { return };
        let mut agent = user.serve_on(machine, &["--set=command_timeout=2"]);

        // Half of a character is out when the call returns, and the input is still unread.
        let build = r"printf 'compiling\n\303'; until test -e go; do sleep 0.1; done; printf '\251\n'
                      for step in 1 2 3; do echo $step; sleep 0.1; done; wc -c | tee built";
        let first = agent.ok("shell", json!({"command": build, "stdin": "x".repeat(300_000)}));
        assert_starts_with(&first, "proc_1: running\nstdout:\ncompiling\n[");
        assert_contains(&first, "goes on in the background; wait for it with process_output and `until_exit`");

        user.0.write("go", "");
        let second = agent.ok("process_output", json!({"id": "proc_1", "until_exit": true}));
        assert_starts_with(&second, "proc_1: exit code 0\nstdout:\né\n1\n2\n3\n300000\n");
        assert_contains(&second, "changed built; undo id=");
    }
}

#[test]
fn a_timeout_that_the_call_named_ends_the_command_even_at_a_prompt() {
    let Some(user) = User::new(&[], &[]) else { return };
    let mut agent = user.serve(&[]);
    let stopped =
        agent.fails(Timeout, "shell", json!({"command": "(echo 'port in use'; sleep 20) | tail -5", "timeout": 1}));
    assert_contains(&stopped, "[`tail` holds its input back until the end");

    let asking = agent.ok("shell", json!({"command": "read -p 'Name: '", "pty": true, "timeout": 4}));
    assert_starts_with(&asking, "proc_1: running");
    let ended = agent.ok("process_output", json!({"id": "proc_1", "until_exit": true}));
    assert_contains(&ended, "stopped at the `timeout` that its call named");
}

#[test]
fn a_command_is_ended_at_the_default_time_if_it_could_not_be_read_or_has_no_room() {
    let Some(user) = User::new(&[], &[]) else { return };
    let slow = json!({"command": "sleep 200"});
    let alone = ["call", "shell", "command=sleep 200", "--profile=coding", "--set=command_timeout=0.2"];
    assert_contains(&Ran::of(user.command(BINARY).args(alone)).stderr, "stopped at the time limit");
    user.serve(&["--set=command_timeout=0.2", "--disable=process_output"]).fails(Timeout, "shell", slow.clone());

    let mut agent = user.serve(&["--set=command_timeout=0.2", "--set=max_processes=1"]);
    assert_starts_with(&agent.ok("shell", slow.clone()), "proc_1: running");
    assert_contains(&agent.fails(Timeout, "shell", slow), "`max_processes` is 1");
}

#[test]
fn input_arrives_by_a_pipe_or_a_terminal() {
    let Some(user) = User::new(&[], &[]) else { return };
    let mut agent = user.serve(&[]);
    assert_eq!(agent.ok("shell", json!({"command": "sort", "stdin": "b\na\n"})), "exit code 0\nstdout:\na\nb");

    let line = "read name < /dev/tty; test -t 1 && echo \"hello $name\"";
    let typed = agent.ok("shell", json!({"command": line, "stdin": "you\n", "pty": true}));
    assert_eq!(typed, "exit code 0\nstdout:\nyou\nhello you");

    agent.ok("shell", json!({"command": "python3 -qi", "background": true}));
    agent.ok("process_output", json!({"id": "proc_1", "until": ">>> "}));
    answer(&mut agent, "import time; time.sleep(1.5); print(6 * 7)", "stdout:\n42");
}

#[test]
fn a_background_command_that_dies_at_once_says_so() {
    let Some(user) = User::new(&[], &[]) else { return };
    let started = user.serve(&[]).ok("shell", json!({"command": "no-such-server", "background": true}));
    assert_starts_with(&started, "proc_1 ended at once: exit code 127");
    assert_contains(&started, "no-such-server: command not found");
}

#[test]
fn what_a_background_launcher_starts_lives_on() {
    for machine in Machine::ALL {
        let Some(user) = User::new(&[], &[]) else { return };
        let mut agent = user.serve_on(machine, &[]);
        let line = "(until test -e go; do sleep 0.1; done; echo up | tee ready; sleep 200) & echo started";
        assert_starts_with(&agent.ok("shell", json!({"command": line, "background": true})), "Started proc_1.");

        user.0.write("go", "");
        let read = agent.ok("process_output", json!({"id": "proc_1", "until": "up"}));
        assert_eq!(read, "proc_1: running\nstdout:\nstarted\nup\n[it exited with code 0, and what it started runs on]");
        assert_contains(&agent.ok("process_kill", json!({"id": "proc_1"})), "ready");
    }
}

#[test]
fn a_line_does_not_find_itself_among_the_processes() {
    let Some(user) = User::new(&["pgrep"], &[]) else { return };
    let name = format!("no_such_server_{}", fastrand::u64(..));
    let line = format!("pgrep -f {name} > /dev/null && echo running || echo stopped; env | grep {name}; true");
    let mut agents = Vec::from(Machine::ALL.map(|machine| user.serve_on(machine, &[])));
    agents.push(user.serve(&["--set=shell=host"]));
    for mut agent in agents {
        assert_eq!(succeeds(&mut agent, &line), "exit code 0\nstdout:\nstopped");
    }
}

#[test]
fn output_is_shown_whole_or_says_what_was_guessed() {
    let Some(user) = User::new(&[], &[]) else { return };
    let mut agent = user.serve(&[]);
    assert_eq!(succeeds(&mut agent, r"printf 'id,qty\r1,5\r2,7\r'"), "exit code 0\nstdout:\nid,qty\n1,5\n2,7");
    assert_contains(
        &succeeds(&mut agent, r"printf 'le caf\351 est tr\350s bon'"),
        "très bon\n[not UTF-8: read as windows-1252",
    );
}

#[test]
fn a_line_that_the_terminal_cuts_and_a_timeout_that_does_not_apply_are_pointed_out() {
    let Some(user) = User::new(&[], &[]) else { return };
    let mut agent = user.serve(&[]);
    let long_line = "x".repeat(5000) + "\n";
    let typed = agent.ok("shell", json!({"command": "read line", "pty": true, "stdin": long_line}));
    assert_contains(&typed, "only the first 4,095 bytes of a line");
    assert_eq!(agent.ok("shell", json!({"command": "wc -c", "stdin": long_line})), "exit code 0\nstdout:\n5001");

    let started = agent.ok("shell", json!({"command": "sleep 200", "background": true, "timeout": 5}));
    assert_contains(&started, "`timeout` does not end a background process");
}
