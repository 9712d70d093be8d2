//! Every version must open the state that each format wrote. See `stored_state/README.md`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;
use toolcrib::ErrorCode::{Conflict, NoChange, NotFound, Unavailable};

use crate::support::{Ran, Workspace, assert_contains, have};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/stored_state");

/// The files as they were at one of the fixture's moments.
fn workspace_at(moment: &str) -> Workspace {
    let workspace = Workspace::new();
    let json = std::fs::read(format!("{FIXTURE}/workspace/{moment}.json")).unwrap();
    let bytes = |text: &str| OsString::from_vec(text.chars().map(|byte| u8::try_from(byte).unwrap()).collect());
    for (path, [kind, mode, content]) in serde_json::from_slice::<BTreeMap<String, [String; 3]>>(&json).unwrap() {
        let (path, content) = (workspace.root.join(bytes(&path)), bytes(&content));
        match kind.as_str() {
            "link" => std::os::unix::fs::symlink(content, &path).unwrap(),
            "directory" => std::fs::create_dir(&path).unwrap(),
            _ => std::fs::write(&path, content.as_bytes()).unwrap(),
        }
        if kind != "link" {
            std::fs::set_permissions(path, PermissionsExt::from_mode(u32::from_str_radix(&mode, 8).unwrap())).unwrap();
        }
    }
    workspace
}

fn files_beneath(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in directory.read_dir().unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        match entry.file_type().unwrap().is_dir() {
            true => {
                files.extend(files_beneath(&entry.path()).into_iter().map(|(path, bytes)| (name.join(path), bytes)))
            }
            false => files.extend([(name, std::fs::read(entry.path()).unwrap())]),
        }
    }
    files
}

/// The interrupted workspace, and its part of the state directory.
fn installed() -> (Workspace, PathBuf) {
    install(workspace_at("interrupted"), "state")
}

fn install(workspace: Workspace, fixture: &str) -> (Workspace, PathBuf) {
    // Where a root's state is found is part of the format.
    let hash = blake3::hash(workspace.root.as_os_str().as_bytes()).to_hex();
    let state = workspace.base.join(format!("state/toolcrib/roots/root-{}", &hash[..16]));
    for (path, bytes) in files_beneath(&Path::new(FIXTURE).join(fixture)) {
        workspace.write(state.join(path).to_str().unwrap(), bytes);
    }
    (workspace, state)
}

#[test]
fn the_journal_lists_recovers_and_undoes_to_exact_bytes() {
    let (workspace, _) = installed();
    let listed = workspace.cli(&["call", "list_changes"]).ok();
    let without_time = |line: &str| {
        let (id, rest) = line.split_once(' ').unwrap();
        format!("{id} {}", rest.split_once(' ').unwrap().1)
    };
    let expected = [
        "pending apply_patch: new/made.txt, src/b.txt, src/c.txt (interrupted",
        "chg_7 undo of chg_6: src/c.txt",
        "chg_6 write_file: src/c.txt (undone)",
        "chg_5 move_file: replaced.bin, large.bin",
        "chg_4 move_file: docs, manual",
        "chg_3 delete_file: old/private, old/link, old/caf\u{fffd}",
        "chg_2 apply_patch: lone/only.txt, README.md, run.sh, new/made.txt, new/link",
        "chg_1 replace_in_files: src/a.txt, src/b.txt, src/c.txt (interrupted and taken back, except for a conflict in src/a.txt)",
    ];
    assert_eq!(listed.lines().count(), expected.len(), "{listed}");
    listed.lines().zip(expected).for_each(|(line, expected)| assert_contains(&without_time(line), expected));

    let tools = workspace.tools();
    assert_contains(&tools.toolbox.warnings().join("\n"), "interrupted apply_patch was taken back");
    assert_eq!(workspace.snapshot(), workspace_at("recovered").snapshot());

    tools.fails(NoChange, "undo", json!({"id": "chg_6"}));
    assert_contains(&tools.ok("undo", json!({"id": "chg_7"})), "change chg_8");
    assert_eq!(workspace.text("src/c.txt"), "undone\n");
    for number in (2..=6).rev() {
        assert_contains(&tools.ok("undo", json!({})), &format!("Undid chg_{number}"));
    }
    tools.fails(NotFound, "undo", json!({}));
    assert_contains(&tools.fails(Conflict, "undo", json!({"id": "chg_1"})), "src/a.txt has changed since");
    assert_eq!(workspace.snapshot(), workspace_at("original").snapshot());
    let owner = |path| workspace.path(path).metadata().unwrap().uid();
    assert_eq!(owner("README.md"), owner("."), "undoing an edit must leave a file with its present owner");
}

#[test]
fn format_1_migrates_at_the_first_command_and_keeps_its_history() {
    let (workspace, state) = installed();
    let tools = workspace.tools_with(json!({"shell": "host"}));
    assert_contains(&tools.ok("shell", json!({"command": "rm -r *"})), "undo id=chg_8");
    assert_eq!(std::fs::read_to_string(state.join("journal/format")).unwrap(), "toolcrib-journal 3\n");
    tools.ok("undo", json!({"since": "chg_2"}));
    assert_eq!(workspace.snapshot(), workspace_at("original").snapshot());
}

#[test]
fn format_2_gives_back_what_its_records_and_its_baseline_hold() {
    let (workspace, _) = install(Workspace::new(), "format2");
    assert_eq!(workspace.cli(&["checkpoint"]).ok(), "chg_6\n");
    assert_contains(&workspace.cli(&["changes"]).ok(), "outside: note (undone)");
    for id in ["chg_6", "chg_5", "chg_2"] {
        workspace.cli(&["undo", id]).ok();
    }
    assert_eq!([workspace.text("kept"), workspace.text("note")], ["only in the baseline\n", "one"]);
    assert!(workspace.text("d/link") == "a line\n".repeat(100_000)[..600_000]);
    assert_eq!(workspace.mode("d/run.sh"), 0o750);
}

/// The lines that take the original workspace of format 3's fixture to where its journal left it.
const FORMAT_3_CHANGES: &str = "printf one > note; rm -r d out/r; mv moved there; chmod 600 note; echo two > tracked; \
    git add tracked; git branch -D old; git branch new; rm swept holes captured";

fn in_shell(workspace: &Workspace, script: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(&workspace.root);
    Ran::of(shell.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1")).ok()
}

/// Git's values, and each entry's kind, mode and checksum.
fn described(workspace: &Workspace) -> String {
    let entries = "find . -name .git -prune -o";
    let modes = format!("{entries} -exec ls -ld {{}} + | awk '{{print substr($1, 1, 10), $9, $11}}'");
    in_shell(
        workspace,
        &format!("git for-each-ref; git ls-files -s; {modes} | sort; {entries} -type f -exec cksum {{}} + | sort"),
    )
}

/// The workspace and the state of format 3's fixture, and the workspace as it was [`described`] at first.
fn format_3() -> (Workspace, PathBuf, String) {
    let workspace = Workspace::new();
    in_shell(&workspace, include_str!("stored_state/format3/original.sh"));
    let original = described(&workspace);
    in_shell(&workspace, FORMAT_3_CHANGES);

    let (workspace, state) = install(workspace, "format3");
    (workspace, state, original)
}

#[test]
fn format_3_gives_back_its_records_its_git_values_and_an_unfinished_capture() {
    if !have(&["git"]) {
        return;
    }
    let (workspace, _, original) = format_3();
    let listed = workspace.cli(&["changes"]).ok();
    assert_contains(&listed, "`rm swept holes; exit 3`, exit 3");
    assert_contains(&listed, "shell: captured [`rm captured; sleep 30`");
    assert_contains(&listed, "delete_file: kept (undone)");
    assert_contains(&workspace.cli(&["changes", "chg_3"]).ok(), "refs/heads/old");

    workspace.cli(&["undo", "--since", "chg_1"]).ok();
    assert_eq!(described(&workspace), original);
}

#[test]
fn the_format_after_3_is_refused_and_left_untouched() {
    if !have(&["git"]) {
        return;
    }
    for file in ["journal/format", "journal/00000004"] {
        let (workspace, state, _) = format_3();
        workspace.cli(&["call", "list_changes", "--exec"]).ok();
        let stored = std::fs::read(state.join(file)).unwrap();
        let later = [b"toolcrib-journal 4", stored.strip_prefix(b"toolcrib-journal 3").unwrap()].concat();
        std::fs::write(state.join(file), &later).unwrap();
        let stored_before = files_beneath(&state);
        let files_before = workspace.snapshot();

        let tools = workspace.tools_with(json!({"shell": "host"}));
        assert_contains(&tools.fails(Unavailable, "undo", json!({"id": "chg_4"})), "upgrade toolcrib");
        if file == "journal/format" {
            tools.fails(Unavailable, "shell", json!({"command": "rm kept"}));
            assert!(files_beneath(&state) == stored_before);
        }
        assert_eq!(workspace.snapshot(), files_before, "{file}");
        assert!(std::fs::read(state.join(file)).unwrap() == later, "{file}");
    }
}

#[test]
fn the_published_tools_run_on_their_data() {
    if !have(&["python3"]) {
        return;
    }
    let (workspace, _) = installed();
    let tools = workspace.tools_with(json!({"authored_tools": true}));
    let listed = tools.ok("tool_versions", json!({}));
    let messages: Vec<&str> = listed.lines().map(|line| line.split_once("): ").unwrap().1).collect();
    assert_eq!(messages, ["Roll back to version 1, undoing version 2 (Say kept)", "Say kept", "Add notes"]);
    assert_eq!(tools.ok("notes__read", json!({"title": "plan"})), "Ship it.");
    let note = json!({"title": "next", "text": "More."});
    assert_eq!(tools.ok("notes__write", note.clone()), "Saved next.");
    assert_contains(&tools.ok("tool_rollback", json!({"version": 2})), "Published version 4");
    assert_eq!(tools.ok("notes__write", note), "Kept next.");
}

#[test]
fn each_format_from_a_later_release_is_refused_and_left_untouched() {
    let journal = ("toolcrib-journal 1", "toolcrib-journal 999");
    let authored = ("{\"format\":1", "{\"format\":999");
    let change = ("write_file", json!({"path": "f", "content": ""}));
    let read_note = ("notes__read", json!({"title": "plan"}));
    let cases = [
        ("journal/format", journal, vec![change.clone(), ("undo", json!({})), ("list_changes", json!({}))]),
        ("journal/pending", journal, vec![change, ("undo", json!({}))]),
        ("journal/00000005", journal, vec![("undo", json!({})), ("undo", json!({"id": "chg_5"}))]),
        ("authored-versions/000003.jsonl", authored, vec![read_note.clone(), ("tool_rollback", json!({"version": 1}))]),
        ("authored-home.json", authored, vec![read_note]),
    ];
    for (file, (known, later), calls) in cases {
        let (workspace, state) = installed();
        // Unless the later format stands in its way, the start recovers, which is not what is looked for here.
        if !["journal/format", "journal/pending"].contains(&file) {
            workspace.tools();
        }
        // A later release has recorded whose state this is, which the fixture's did not.
        workspace.cli(&["call", "list_changes"]).ok();
        let stored = std::fs::read(state.join(file)).unwrap();
        std::fs::write(state.join(file), [later.as_bytes(), stored.strip_prefix(known.as_bytes()).unwrap()].concat())
            .unwrap();
        let before = (files_beneath(&state), workspace.snapshot());
        let tools = workspace.tools_with(json!({"authored_tools": true}));
        for (tool, arguments) in calls {
            assert_contains(&tools.fails(Unavailable, tool, arguments), "upgrade toolcrib");
        }
        assert!((files_beneath(&state), workspace.snapshot()) == before, "{file}");
    }
}
