//! A move between two mounts of one disk, which share a device number and yet allow no rename.

use std::process::Command;

use toolcrib_testing::{Ran, Workspace, skip};

#[test]
fn a_move_into_a_bind_mount_is_a_copy_and_a_removal_that_can_be_undone() {
    let unshare = ["--map-root-user", "--mount"];
    if !Command::new("unshare").args(unshare).arg("true").status().is_ok_and(|status| status.success()) {
        return skip("unshare cannot make a mount namespace here");
    }
    let workspace =
        Workspace::with(&[("a.txt", "a"), ("d/e/b.txt", "b"), ("vol/.keep", ""), ("../other/a.txt", "old")]);
    let call = |tool: &str, arguments: &[&str]| {
        let plain = workspace.command(&[&["call", tool, "--exec"], arguments].concat());
        let mut mounted = Command::new("unshare");
        mounted.args(unshare).args(["sh", "-ec", r#"mount --bind ../other vol; exec "$0" "$@""#]);
        mounted.arg(plain.get_program()).args(plain.get_args()).current_dir(&workspace.root);
        mounted.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
        Ran::of(&mut mounted).ok()
    };

    call("move_file", &["source=d", "destination=vol/new/d"]);
    call("move_file", &["source=a.txt", "destination=vol/a.txt", "overwrite=true"]);
    assert_eq!([workspace.text("../other/a.txt"), workspace.text("../other/new/d/e/b.txt")], ["a", "b"]);
    assert!(!workspace.path("a.txt").exists() && !workspace.path("d").exists());

    call("undo", &["since=chg_1"]);
    assert_eq!(["a.txt", "d/e/b.txt", "../other/a.txt"].map(|path| workspace.text(path)), ["a", "b", "old"]);
    assert!(!workspace.path("../other/new").exists());
}
