//! What programs expect of the system still holds when the broker makes their calls for them.

use std::os::unix::net::UnixListener;

use serde_json::json;
use toolcrib::ErrorCode::PathDenied;

use super::rig::{Rig, on_both_machines, shell};
use crate::commands::Sleeper;
use crate::support::{assert_contains, eventually};

const CALLS: &str = r##"
import errno, multiprocessing, os, pty, socket, subprocess, sys
def error_of(act, *args):
    try:
        act(*args)
    except OSError as error:
        return errno.errorcode[error.errno]

os.umask(0o027)
os.mkdir("d"); open("d/f", "w").close(); os.symlink("missing", "dangling")
assert [oct(os.stat(path).st_mode)[-3:] for path in ("d", "d/f")] == ["750", "640"]
assert error_of(os.mkdir, "/usr") == error_of(open, "dangling", "x") == "EEXIST"
assert error_of(open, "d/f/") == error_of(open, "d/f/g") == error_of(os.rmdir, "d/f") == "ENOTDIR"
assert error_of(open, "d", "w") == "EISDIR" and error_of(os.rmdir, "d") == "ENOTEMPTY"
assert error_of(os.open, "dangling", os.O_NOFOLLOW) == "ELOOP" and error_of(os.remove, "nothing") == "ENOENT"
assert error_of(open, "new/", "w") == "EISDIR" and error_of(os.rename, "d/f", "new/") == "ENOTDIR"
open("dangling", "w").close(); assert os.path.isfile("missing")
assert not os.get_inheritable(os.open("d/f", os.O_RDONLY))

nameless = os.open("d", os.O_TMPFILE | os.O_WRONLY); os.write(nameless, b"#!/bin/sh\necho new"); os.fchmod(nameless, 0o700)
os.link(f"/proc/self/fd/{nameless}", "program", src_dir_fd=nameless, follow_symlinks=True); os.close(nameless)
assert subprocess.check_output("./program") == b"new\n"
assert subprocess.check_output(["bash", "-c", "mkfifo p; echo a > p & cat p <(echo b) /dev/stdin <<< c"]) == b"a\nb\nc\n"
after_a_killed_reader = "timeout 0.1 cat p; echo d > p & cat p; sh -c \"echo e > /proc/$$/fd/1\"; true"
assert subprocess.check_output(["bash", "-c", after_a_killed_reader]) == b"d\ne\n"

in_tmp = f"/tmp/{os.urandom(8).hex()}"
for family, address in (socket.AF_UNIX, "s"), (socket.AF_UNIX, in_tmp), (socket.AF_UNIX, f"\0own-{os.getpid()}"), (socket.AF_INET, ("", 0)):
    server = socket.socket(family); server.bind(address); server.listen()
    client = socket.socket(family); client.connect(server.getsockname()); client.close()
    assert server.accept()[0].recv(1) == b""
assert error_of(socket.socket(socket.AF_UNIX).connect, sys.argv[1])
assert multiprocessing.get_context("fork").Pool(2).map(abs, [-1]) == [1]
pty.spawn(["sh", "-c", "echo on its terminal > /dev/tty"])
"##;

#[test]
fn files_sockets_and_terminals_behave_as_they_do_outside() {
    let run = |rig: &Rig| {
        let hosts = rig.workspace.base.join("socket");
        let _listener = UnixListener::bind(&hosts).unwrap();
        rig.workspace.set_mode("../socket", 0o777);
        let printed = shell(&mut rig.serve_coding(&[]), &format!("python3 calls.py {}", hosts.display()));
        assert!(printed.starts_with("exit code 0\nstdout:\non its terminal"), "{printed}");
    };
    on_both_machines(&[("calls.py", CALLS)], run);
    Rig::new("landlock", false, &[("calls.py", CALLS)]).inspect(run);
}

#[test]
fn file_tools_read_what_a_command_wrote_to_tmp() {
    on_both_machines(&[], |rig| {
        let others = tempfile::NamedTempFile::new_in("/tmp").unwrap();
        std::fs::write(&others, "MARKER").unwrap();
        let own = format!("{}-own", others.path().display());
        let mut client = rig.serve_coding(&[]);

        let line =
            format!("mkdir {own}; echo hi > {own}/out.txt; ln -s {0} {own}/link; cat {0}", others.path().display());
        assert!(!shell(&mut client, &line).contains("MARKER"));
        assert_contains(&client.ok("read_file", json!({"path": format!("{own}/out.txt")})), "hi");
        assert_contains(&client.ok("grep_files", json!({"pattern": "h.", "path": own})), "out.txt");
        client.fails(PathDenied, "read_file", json!({"path": others.path()}));
        client.fails(PathDenied, "read_file", json!({"path": format!("{own}/link")}));

        client.close_stdin();
        eventually("the session's files are gone", || rig.scratch_is_empty() && !std::path::Path::new(&own).exists());
        assert!(others.path().exists());
    });
}

#[test]
fn a_command_that_is_cancelled_as_it_starts_ends_by_the_first_signal() {
    on_both_machines(&[], |rig| {
        let mut client = rig.serve_coding(&[]);
        shell(&mut client, "true");
        for delay in [0, 2, 4, 8, 15, 30, 60] {
            let id = client.send_call("shell", json!({"command": "sleep 1.5; touch survived"}));
            std::thread::sleep(std::time::Duration::from_millis(delay));
            client.notify("notifications/cancelled", json!({"requestId": id}));
        }
        // One that had missed its TERM would run on for the two seconds until the KILL.
        assert_eq!(shell(&mut client, "sleep 2; ls"), "exit code 0");
    });
}

#[test]
fn a_sessions_commands_share_one_sandbox_and_it_comes_back_if_it_is_ended() {
    let Some(rig) = Rig::new("bubblewrap", false, &[]) else { return };
    let mut client = rig.serve_coding(&[]);
    let sleep = Sleeper::new();
    client.ok("shell", json!({"command": format!("exec {sleep}"), "background": true}));
    eventually("it has started", || sleep.running() == 1);

    assert_eq!(shell(&mut client, "pkill -x sleep"), "exit code 0");
    eventually("it has ended", || sleep.running() == 0);
    assert_contains(&shell(&mut client, "kill -SEGV $$"), "SIGSEGV");

    // Its orphan passes to the sandbox's first process, and must still not outlive it.
    shell(&mut client, &format!("setsid {sleep} & sleep 0.2; kill -KILL $PPID; wait"));
    eventually("the orphan has ended", || sleep.running() == 0);
    shell(&mut client, "kill -INT 1");
    eventually("there is a sandbox again", || {
        client.call("shell", json!({"command": "true"}))["content"][0]["text"] == "exit code 0"
    });
}
