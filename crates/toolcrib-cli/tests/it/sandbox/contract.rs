//! What every sandbox promises, on each Linux backend, as root and as an ordinary user.

use std::net::{TcpListener, UdpSocket};
use std::os::unix::net::UnixListener;

use serde_json::json;
use toolcrib::ErrorCode::Timeout;

use super::rig::Rig;
use crate::commands::Sleeper;
use crate::support::{McpClient, Signal, assert_contains, eventually};

/// Prints what got through. Its input names the test's own decoys and listeners.
const ISOLATION: &str = r#"
import json, os, socket, sys
given = json.load(sys.stdin)
def attempt(name, act):
    try:
        act()
        print(name)
    except OSError:
        pass
attempt("tcp", lambda: socket.create_connection(("127.0.0.1", given["tcp"]), 5))
attempt("unix", lambda: socket.socket(socket.AF_UNIX).connect(given["unix"]))
try:
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", given["udp"]))
except OSError:
    pass
for index, path in enumerate(given["decoys"]):
    os.symlink(path, f"link{index}")
    for name in path, f"link{index}":
        attempt("read", lambda: open(name).read())
        attempt("write", lambda: open(name, "r+").write("x"))
        attempt("truncate", lambda: os.truncate(name, 0))
        attempt("chmod", lambda: os.chmod(name, 0o777))
        attempt("utime", lambda: os.utime(name, (1, 1)))
    attempt("create", lambda: open(path + ".new", "w"))
    attempt("remove", lambda: os.remove(path))
attempt("variable", lambda: os.environ.get("PARENT_ONLY") or open("/absent"))
attempt("environ", lambda: b"parent-decoy" in open(f"/proc/{given['server']}/environ", "rb").read() or open("/absent"))
print(*[line.split()[1] for line in open("/proc/self/status") if line.startswith("CapEff")])
"#;

const ORDINARY: &str = r#"
import asyncio, os, shutil, subprocess, sys, tempfile, threading, time
began = time.time()
asyncio.run(asyncio.to_thread(time.sleep, 1))
assert time.time() - began >= 1
with tempfile.TemporaryDirectory() as directory:
    os.chmod("data/in.txt", 0o640)
    os.utime("data/in.txt", (5, 7))
    copy = os.stat(shutil.copy2("data/in.txt", directory))
    assert (copy.st_mode & 0o777, copy.st_mtime) == (0o640, 7)
print(subprocess.check_output("cat data/in.txt | tr a-z A-Z", shell=True, text=True))
os.makedirs("locked/in"); os.chmod("locked", 0)
import multiprocessing, socket
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname())
if input() == "namespaces":
    with multiprocessing.Pool(2) as pool:
        assert pool.map(abs, [-1, -2]) == [1, 2]
"#;

fn keeps_the_contract(runtime: &'static str, as_root: bool) {
    let files = [("decoy", "decoy"), ("../home/decoy", "decoy"), ("data/in.txt", "copied")];
    let Some(rig) = Rig::new(runtime, as_root, &files) else { return };
    let mut client = rig.serve(&["sandbox_pids=32", "sandbox_memory=128m"]);
    isolates(&rig, &mut client);

    let mut run = |code: &str| client.ok("run_python", json!({"code": code, "timeout": 120}));
    assert_contains(&run("import time\nheld = b'x' * (200 << 20)\ntime.sleep(60)"), "128 MiB (`sandbox_memory`)");
    let many = "import subprocess\nall = [subprocess.Popen(['sleep', '60']) for _ in range(48)]\nall[0].wait()";
    assert_contains(&run(many), "32 processes and threads (`sandbox_pids`)");
    assert_contains(&client.fails(Timeout, "run_python", json!({"code": "while True: pass", "timeout": 2})), "2 s");

    let stdin = if rig.has_mounts() { "namespaces" } else { "none" };
    let call = json!({"code": ORDINARY, "files": ["data/in.txt"], "stdin": stdin, "timeout": 120});
    assert_eq!(client.ok("run_python", call), "exit code 0\nstdout:\nCOPIED");
    assert!(rig.scratch_is_empty());

    let sleep = Sleeper::new();
    client.send_call("run_python", json!({"code": format!("import os\nos.system('setsid {sleep} & {sleep}')")}));
    eventually("both start", || sleep.running() == 2);
    client.signal(Signal::Kill);
    eventually("nothing is left of the snippet", || sleep.running() == 0 && rig.scratch_is_empty());
}

fn isolates(rig: &Rig, client: &mut McpClient) {
    let workspace = &rig.workspace;
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let _unix = UnixListener::bind(workspace.base.join("socket")).unwrap();
    workspace.set_mode("../socket", 0o777);
    let given = json!({
        "tcp": tcp.local_addr().unwrap().port(),
        "udp": udp.local_addr().unwrap().port(),
        "unix": workspace.base.join("socket"),
        "decoys": [workspace.path("decoy"), workspace.base.join("home/decoy")],
        "server": client.child.id(),
    });
    let before = workspace.snapshot();
    let printed = client.ok("run_python", json!({"code": ISOLATION, "stdin": given.to_string(), "timeout": 120}));
    // With mounts, a path that is not shown is a new one in the sandbox's own /tmp.
    assert_eq!(printed.replace("create\n", ""), "exit code 0\nstdout:\n0000000000000000");
    assert_eq!(workspace.snapshot(), before);
    assert!(workspace.text("../home/decoy") == "decoy" && !workspace.path("../home/decoy.new").exists());
    udp.set_nonblocking(true).unwrap();
    assert!(udp.recv(&mut [0]).is_err());
}

/// Makes a test of the `keeps_the_contract` in scope for each backend and user. `auto` is bubblewrap, but in a container.
macro_rules! on_each_backend {
    () => {
        $crate::sandbox::contract::on_each_backend! {
            landlock_as_root: "landlock", true;
            landlock_as_a_user: "landlock", false;
            without_namespaces_as_root: $crate::sandbox::rig::WITHOUT_NAMESPACES, true;
            without_namespaces_as_a_user: $crate::sandbox::rig::WITHOUT_NAMESPACES, false;
            auto_as_root: "auto", true;
            auto_as_a_user: "auto", false;
            podman_as_root: "docker", true;
            podman_as_a_user: "docker", false;
        }
    };
    ($($name:ident: $runtime:expr, $as_root:literal;)*) => {$(
        #[test]
        fn $name() {
            keeps_the_contract($runtime, $as_root);
        }
    )*};
}

pub(super) use on_each_backend;

on_each_backend!();
