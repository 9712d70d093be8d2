//! No path leads outside the roots.

use crate::support::{Ran, Workspace, assert_contains};

#[test]
fn the_home_directory_is_a_root_only_when_named() {
    let workspace = Workspace::with(&[("f", "x")]);
    let read = ["call", "read_file", "path=f"];
    for ran in [
        Ran::of(workspace.command(&read).env("HOME", &workspace.root)),
        Ran::of(workspace.command(&read).current_dir("/")),
    ] {
        assert_eq!(ran.code, Some(1));
        assert_contains(&ran.stderr, "--root");
    }
    let mut named = workspace.command(&read);
    named.arg("--root").arg(&workspace.root).env("HOME", &workspace.root).current_dir("/");
    assert_eq!(Ran::of(&mut named).ok(), "1│x\n");
}
