use crate::support::{Workspace, assert_contains, have};

#[test]
fn says_what_works_what_falls_short_and_what_is_broken() {
    if !have(&["bwrap", "python3"]) {
        return;
    }
    let workspace = Workspace::new();
    let no_client = format!("--set=docker_program={}/absent", workspace.base.display());
    let report = workspace.cli(&["doctor", &no_client]).ok();
    for part in ["bubblewrap is in use", "falls short: there is no /tmp or /dev/shm", "ok   run_python", "--exec"] {
        assert_contains(&report, part);
    }
    let broken =
        workspace.cli(&["doctor", &no_client, "--set=sandbox_runtime=docker", "--allow-command=not-installed"]);
    assert_eq!(broken.code, Some(1));
    assert_contains(&broken.stdout, "FAIL sandbox");
    assert_contains(&broken.stdout, "FAIL command      `not-installed` is not installed");
}

#[test]
fn without_user_namespaces_no_host_is_allowed_and_it_says_so() {
    if !have(&["unshare", "curl"]) {
        return;
    }
    let (workspace, listener) = (Workspace::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let host = listener.local_addr().unwrap().to_string();
    // The limit is that of the test's own namespace.
    let run = |arguments: &[&str]| {
        let mut command = std::process::Command::new("unshare");
        command.args([
            "--map-root-user",
            "sh",
            "-c",
            r#"echo 0 > /proc/sys/user/max_user_namespaces && exec "$@""#,
            "sh",
        ]);
        command.arg(crate::support::BINARY).args(arguments).current_dir(&workspace.root);
        command.args(["--profile=coding", "--set=docker_program=/absent", "--allow-host", &host]);
        command.envs(workspace.command(&[]).get_envs().filter_map(|(name, value)| Some((name, value?))));
        crate::support::Ran::of(&mut command)
    };
    let report = run(&["doctor"]);
    assert_eq!(report.code, Some(1));
    assert_contains(&report.stdout, "falls short: confined commands can read denied files");
    assert_contains(&report.stdout, "`hosts` and `publish` cannot be enforced here, so nothing is allowed");
    assert_contains(&run(&["call", "shell", &format!("command=curl -m 5 {host}")]).stdout, "no host is allowed");
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}
