use std::io::Read;

use serde_json::json;
use toolcrib::ErrorCode::{Ambiguous, BadRegex, IoError, NotFound, Timeout, TooManyProcesses};

use super::{Sleeper, unconfined};
use crate::support::{Workspace, assert_contains, eventually, have};

const SERVER: &str = r#"
import socket, subprocess, sys
subprocess.Popen(["sh", "-c", sys.argv[1] + " & wait"], start_new_session=True)
server = socket.create_server(("127.0.0.1", 0))
print("listening on", server.getsockname()[1], "now")
while True:
    with server.accept()[0] as client:
        client.sendall(b"hello")
    print("served", file=sys.stderr)
"#;

#[test]
fn a_dev_server_is_awaited_polled_and_killed_with_its_grandchildren() {
    if !have(&["python3"]) {
        return;
    }
    let (workspace, sleep) = (Workspace::with(&[("server.py", SERVER)]), Sleeper::new());
    let mut client = workspace.serve(&["--exec", "--allow-command", "python3"]);
    let start = json!({"command": "python3 server.py", "args": [sleep.to_string()], "name": "web"});
    assert_contains(&client.ok("process_start", start), "proc_1");
    let ready = client.ok("process_output", json!({"id": "proc_1", "until": r"on \d+ now"}));
    let port: u16 = ready.split(' ').find_map(|word| word.parse().ok()).unwrap();
    let mut reply = String::new();
    std::net::TcpStream::connect(("127.0.0.1", port)).unwrap().read_to_string(&mut reply).unwrap();
    assert_eq!(reply, "hello");
    let served = client.ok("process_output", json!({"id": "proc_1", "until": "served\n"}));
    assert!(served.ends_with("stderr:\nserved") && !served.contains("listening"), "{served}");
    assert_eq!(client.ok("process_output", json!({"id": "web"})), "proc_1: running, no new output");
    assert_contains(&client.ok("process_output", json!({"id": "web", "until": "x", "wait": 0.1})), "did not match");
    assert_contains(&client.ok("process_list", json!({})), "proc_1 (web): running, pid ");

    eventually("the grandchild starts", || sleep.running() == 1);
    assert_contains(&client.ok("process_kill", json!({"id": "proc_1"})), "exit code 143");
    assert_eq!(sleep.running(), 0);
    client.fails(NotFound, "process_output", json!({"id": "proc_1"}));
}

#[test]
fn a_repl_is_driven_through_a_terminal() {
    if !have(&["python3"]) {
        return;
    }
    let workspace = Workspace::new();
    let tools = unconfined(&workspace);
    let answer = |text: &str| tools.ok("process_input", json!({"id": "proc_1", "text": text}));
    tools.ok("process_start", json!({"command": "python3 -q", "pty": true}));
    tools.ok("process_output", json!({"id": "proc_1", "until": ">>> "}));
    assert_eq!(answer("6 * 7\n"), "proc_1: running\nstdout:\n6 * 7\n42\n>>> ");
    assert_contains(&answer("import time; print(1 + 1); time.sleep(200)\n"), "\n2");
    assert_contains(&answer("\u{3}"), "KeyboardInterrupt");

    // Python would exit by SIGINT if the interrupted statement were its last. Ctrl-D counts only at the prompt.
    assert_contains(&answer("pass\n"), "pass\n>>> ");
    tools.ok("process_input", json!({"id": "proc_1", "text": "", "close": true}));
    assert_contains(&tools.ok("process_output", json!({"id": "proc_1", "until_exit": true})), "exit code 0");
}

#[test]
fn input_reaches_a_process_until_it_is_closed() {
    let workspace = Workspace::new();
    let tools = workspace.tools_with(json!({"allowed_commands": ["sort", "sleep"], "command_timeout": 1}));
    tools.ok("process_start", json!({"command": "sort"}));
    let mut sorted = tools.ok("process_input", json!({"id": "proc_1", "text": "b\na\n", "close": true}));
    sorted += &tools.ok("process_output", json!({"id": "proc_1", "until_exit": true}));
    assert_contains(&sorted, "stdout:\na\nb");
    tools.fails(IoError, "process_input", json!({"id": "proc_1", "text": "c"}));
    tools.fails(BadRegex, "process_output", json!({"id": "proc_1", "until": "("}));
    tools.ok("process_start", json!({"command": "sleep 200"}));
    tools.fails(Timeout, "process_input", json!({"id": "proc_2", "text": "x".repeat(2_000_000)}));
}

#[test]
fn unread_output_is_bounded() {
    let workspace = Workspace::new();
    let tools = workspace.tools_with(json!({"allowed_commands": ["seq"], "max_output_tokens": 0}));
    tools.ok("process_start", json!({"command": "seq 300000"}));
    let printed = tools.ok("process_output", json!({"id": "proc_1", "until": "never"}));
    assert!(printed.starts_with("proc_1: exit code 0\nstdout:\n[truncated: 1.6 MiB") && printed.contains("\n300000\n"));
    assert!((256 << 10..257 << 10).contains(&printed.len()));
}

#[test]
fn processes_are_capped_and_outlast_a_reload() {
    let workspace = Workspace::new();
    let tools = workspace.tools_with(json!({"allowed_commands": ["sh"], "max_processes": 1, "process_memory": "64m"}));
    let start = json!({"command": "sh -c 'ulimit -d; cat'"});
    tools.ok("process_start", start.clone());
    assert_contains(&tools.ok("process_output", json!({"id": "proc_1", "wait": 60})), "65536");
    assert_contains(&tools.fails(TooManyProcesses, "process_start", start), "proc_1");
    tools.toolbox.reload(&workspace.settings()).unwrap();
    assert_contains(&tools.ok("process_kill", json!({"id": "proc_1"})), "exit code 143");
}

#[test]
fn a_name_that_is_used_again_means_the_process_that_is_running() {
    let workspace = Workspace::new();
    let tools = unconfined(&workspace);
    let start = |command: &str| tools.ok("process_start", json!({"command": command, "name": "web"}));
    start("sh -c 'exit 1'");
    assert_contains(&tools.ok("process_output", json!({"id": "web", "wait": 200})), "proc_1: exit code 1");
    start("cat");
    assert_contains(&tools.ok("process_output", json!({"id": "web"})), "proc_2: running");
    start("cat");
    assert_contains(&tools.fails(Ambiguous, "process_kill", json!({"id": "web"})), "proc_2, proc_3");
}
