use std::process::Command;

use crate::support::{BINARY, Ran, Workspace, assert_contains, have};

fn with_files(paths: &[&str]) -> Workspace {
    Workspace::with(&paths.iter().map(|path| (*path, "text\n")).collect::<Vec<_>>())
}

#[test]
fn ignore_files_mean_what_they_mean_to_ripgrep() {
    if !have(&["git", "rg"]) {
        return;
    }
    let workspace = with_files(&[
        "a.log",
        "keep.log",
        "top",
        "sub/top",
        "sub/b.log",
        "sub/own",
        "sub/gen/x",
        "private",
        "forced.log",
        "hid",
        "nested/c.log",
        "nested/inner",
        "nested/hid",
    ]);
    workspace.git(&["init", "-q"]);
    workspace.git(&["init", "-q", "nested"]);
    for (path, rules) in [
        (".gitignore", "*.log\n!keep.log\n/top\nsub/gen/\n"),
        ("sub/.gitignore", "!b.log\nown\n"),
        ("nested/.gitignore", "inner\n"),
        (".git/info/exclude", "private\n"),
        (".ignore", "!forced.log\nhid\n"),
    ] {
        workspace.write(path, rules);
    }
    for start in [".", "sub"] {
        let flags = ["--files", "--hidden", "--no-config", "--sort=path", "--glob=!.git"];
        let theirs = Ran::of(Command::new("rg").args(flags).current_dir(workspace.path(start))).ok();
        let ours = workspace.cli(&["call", "glob", "pattern=**", "--root", start]).ok();
        assert_eq!(ours, theirs, "from {start}");
    }
}

#[test]
fn five_thousand_directories_need_few_descriptors() {
    let workspace = Workspace::new();
    (0..5000).for_each(|number| drop(workspace.write(&format!("{}/{number}/f", number % 3), "needle")));
    workspace.write(&format!("{}f", "d/".repeat(400)), "needle");
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -n 256; exec \"$@\"", "sh", BINARY, "call", "grep_files", "pattern=needle", "limit=1"]);
    limited
        .current_dir(&workspace.root)
        .env("XDG_STATE_HOME", workspace.base.join("state"))
        .env("XDG_CONFIG_HOME", &workspace.base);
    let found = Ran::of(&mut limited).ok();
    assert_contains(&found, "5001 matches in 5001 files");
    assert!(!found.contains("could not be read"), "{found}");
}
