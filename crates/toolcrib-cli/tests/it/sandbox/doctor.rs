use super::rig::{Rig, WITHOUT_NAMESPACES};
use crate::support::{Ran, Workspace, assert_contains, have};

#[test]
fn says_what_works_what_falls_short_and_what_is_broken() {
    if !have(&["bwrap", "python3"]) {
        return;
    }
    let workspace = Workspace::new();
    let no_client = format!("--set=docker_program={}/absent", workspace.base.display());
    let report = workspace.cli(&["doctor", &no_client]).ok();
    for part in ["bubblewrap is in use", "falls short: the names and sizes of files", "ok   run_python", "--exec"] {
        assert_contains(&report, part);
    }
    let broken =
        workspace.cli(&["doctor", &no_client, "--set=sandbox_runtime=docker", "--allow-command=not-installed"]);
    assert_eq!(broken.code, Some(1));
    assert_contains(&broken.stdout, "FAIL sandbox");
    assert_contains(&broken.stdout, "FAIL command      `not-installed` is not installed");
}

#[test]
fn without_user_namespaces_every_guard_holds_and_it_says_so() {
    let Some(rig) = Rig::new(WITHOUT_NAMESPACES, false, &[]) else { return };
    let flags = ["--profile=coding", "--set=docker_program=/absent", "--allow-host=localhost:1"];
    let report = Ran::of(rig.toolcrib().arg("doctor").args(flags)).ok();
    assert_contains(&report, "landlock is in use");
    assert_contains(&report, "secrets, hooks and settings");
}

/// A process can have only one listener for its system calls, as on WSL2.
const WITH_A_LISTENER: &str = "import ctypes, os, platform, struct, sys
libc = ctypes.CDLL(None)
allow = ctypes.create_string_buffer(struct.pack('HBBI', 6, 0, 0, 0x7fff0000))
libc.prctl(38, 1, 0, 0, 0)
listener = libc.syscall({'x86_64': 317, 'aarch64': 277}[platform.machine()], 1, 8, struct.pack('HP', 1, ctypes.addressof(allow)))
assert listener > 0
sys.exit(os.spawnv(os.P_WAIT, sys.argv[1], sys.argv[1:]))";

#[test]
fn where_a_guard_cannot_be_had_commands_are_refused_with_the_fix() {
    let Some(rig) = Rig::new("bubblewrap", false, &[(".env", "MARKER")]) else { return };
    let run = |arguments: &[&str]| {
        let mut command = rig.command("python3");
        command.args(["-c", WITH_A_LISTENER]).arg(rig.workspace.base.join("toolcrib")).args(arguments);
        Ran::of(command.args(["--profile=coding", "--set=docker_program=/absent"]))
    };

    let report = run(&["doctor"]);
    assert_eq!(report.code, Some(1));
    assert_contains(&report.stdout, "FAIL sandbox");

    let call = ["call", "shell", "command=touch ran; cat .env"];
    let refused = run(&call);
    assert_contains(&(refused.stdout + &refused.stderr), "Set `sandbox_runtime` to bubblewrap to use it all the same");
    assert_eq!(run(&[&call[..], &["--set=sandbox_runtime=landlock"]].concat()).code, Some(1));
    assert!(!rig.workspace.path("ran").exists());

    let named = run(&[&call[..], &["--set=sandbox_runtime=bubblewrap"]].concat()).ok();
    assert!(!named.contains("MARKER") && rig.workspace.path("ran").exists(), "{named}");
}
