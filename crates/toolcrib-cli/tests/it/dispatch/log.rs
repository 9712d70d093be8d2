//! What `TOOLCRIB_LOG` tells the operator.

use crate::support::{Ran, Workspace, assert_contains};

#[test]
fn the_log_says_why_a_sandbox_was_passed_over() {
    let workspace = Workspace::new();
    workspace.write("../bin/bwrap", "#!/bin/sh\necho 'no namespaces here' >&2; exit 1\n");
    workspace.set_mode("../bin/bwrap", 0o755);
    let path = format!("env.PATH={}/bin:/usr/bin:/bin", workspace.base.display());
    let mut command =
        workspace.command(&["call", "shell", "command=true", "--exec", "--set", "shell=confined", "--set", &path]);
    assert_eq!(Ran::of(command.env_remove("TOOLCRIB_LOG")).stderr, "");
    let log = Ran::of(command.env("TOOLCRIB_LOG", "info")).stderr;
    assert_contains(&log, r#"this sandbox does not work sandbox="bubblewrap" reason="no namespaces here""#);
    assert_contains(&log, r#"chose a sandbox sandbox="landlock""#);
}

#[test]
fn the_hosts_level_holds_for_the_crates_beneath_it() {
    let workspace = Workspace::new();
    let mut command = workspace.command(&["call", "shell", "command=true", "--exec", "--set", "shell=host"]);
    let log = Ran::of(command.env("TOOLCRIB_LOG", "toolcrib_host=debug,warn")).stderr;
    assert_contains(&log, "DEBUG toolcrib_exec");
    assert!(!log.contains("outcome"), "the dispatcher is still at `warn`: {log}");

    let log = Ran::of(command.env("TOOLCRIB_LOG", "toolcrib_host=debug,toolcrib_exec=warn")).stderr;
    assert!(!log.contains("DEBUG toolcrib_exec"), "{log}");
}
