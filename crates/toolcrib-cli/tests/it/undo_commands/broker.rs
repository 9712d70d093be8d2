//! The broker as part of a whole command. What it makes of each system call is tested beside it, in `toolcrib-exec`.

use super::scene::{WITH_BROKER, in_each};
use crate::support::{Pid, Signal, eventually};

fn arguments_of(pid: &str) -> String {
    std::fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default()
}

fn process_with_argument(argument: &str) -> Option<String> {
    let mut pids =
        std::fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().into_string().ok());
    pids.find(|pid| arguments_of(pid).split('\0').any(|word| word == argument))
}

fn supervisor_above(mut pid: String) -> Pid {
    while !arguments_of(&pid).contains("__toolcrib-supervisor") {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        pid = status.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap().trim().to_owned();
    }
    Pid::parse(&pid).unwrap()
}

#[test]
fn a_killed_broker_loses_nothing_and_no_daemon_outlives_it() {
    const DAEMON: &str = r#"python3 -c 'import os, time; os.fork() and os._exit(0); os.setsid()
open("b", "w"); time.sleep(600)' "$PWD/daemon""#;

    in_each(WITH_BROKER, |scene| {
        let before = scene.state();
        let daemon = || process_with_argument(scene.root.join("daemon").to_str().unwrap());
        let mut agent = scene.agent(&[]);

        let process = agent.start(&format!("rm a; {DAEMON}; touch c; sleep 600"));
        eventually("the daemon runs", || scene.has("b") && scene.has("c"));
        supervisor_above(daemon().unwrap()).signal(Signal::Kill);
        agent.wait(&process);
        eventually("the daemon is gone", || daemon().is_none());

        agent.call("undo", serde_json::json!({"since": "chg_1"})).ok();
        scene.assert_is(&before, "after the undo");
    });
}

#[test]
fn a_command_inherits_none_of_the_brokers_descriptors() {
    in_each(WITH_BROKER, |scene| {
        let line = r#"python3 -c 'import os; print([n for n in range(999) if os.path.exists(f"/dev/fd/{n}")])'"#;
        scene.agent(&[]).run(line).says("[0, 1, 2]");
    });
}

#[test]
fn writes_through_the_sandboxs_own_proc_and_dev_come_back() {
    in_each(WITH_BROKER, |scene| {
        let mut agent = scene.agent(&[]);
        agent.comes_back("echo 2 3< a > /dev/fd/3");
        agent.comes_back("echo 2 < a > /dev/stdin");
        agent.comes_back("echo 2 > /proc/self/cwd/a");
        agent.comes_back(r#"ln -sf "$PWD/a" "${TMPDIR:-/tmp}/link"; echo 2 > "${TMPDIR:-/tmp}/link""#);
    });
}
