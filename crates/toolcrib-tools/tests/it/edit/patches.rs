use serde_json::json;
use toolcrib::ErrorCode::*;
use toolcrib_testing::{Workspace, assert_contains};

const TWICE: &str = "def a():\n    x = 1\n    return x\n\n\n\n\n\n\n\n\n\ndef b():\n    x = 1\n    return x\n";

#[track_caller]
pub(super) fn patched(before: &str, patch: &str) -> String {
    let workspace = Workspace::with(&[("f", before)]);
    workspace.tools().ok("apply_patch", json!({"patch": patch}));
    workspace.text("f")
}

#[test]
fn hunks_are_found_by_context_however_the_patch_is_dressed() {
    for patch in [
        "--- a/f\n+++ b/f\n@@ -40,9 +40,2 @@\n a\n-b\n+B\n\n c\n",
        "--- f\n+++ f\n@@\n-b\n+B",
        "--- f.orig\t2024-01-01 10:00:00\n+++ f\t2024-01-02 10:00:00\n@@ -2 +2 @@\n-b\n+B\n\n\n",
        "--- old/f\n+++ new/f\n@@ ... @@\n-b\n+B\n",
        "Here it is:\n```diff\n--- a/f\n+++ b/f\n@@ -1,1 +1,1 @@\n a\n-b\n+B\n```\n- a remark\n",
        "\u{feff}--- a/f\r\n+++ b/f\r\n@@ -1,2 +1,2 @@\r\n a\r\n-b\r\n+B\r\n",
        "From 1 Mon\nSubject: x\n\n- why\n---\n f | 2 +-\n\ndiff --git a/f b/f\nindex 1..2 100644\n--- a/f\n+++ b/f\n@@ -2 +2 @@\n-b\n+B\n-- \n2.47\n",
        "*** Begin Patch\n--- a/f\n+++ b/f\n@@\n-b\n+B\n*** End Patch\n",
        "--- a/f\n+++ b/f\n@@\n-b\n+B\n\nThat should do it.\n",
        "*** Begin Patch\n*** Update File: f\n@@\n a\n-b\n+B\n\n*** End Patch",
    ] {
        assert_eq!(patched("a\nb\n\nc\n", patch), "a\nB\n\nc\n", "{patch}");
        assert_eq!(patched("a\r\nb\r\n\r\nc", patch), "a\r\nB\r\n\r\nc", "{patch}");
    }
    assert_eq!(patched("-- a\nb\n", "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n--- a\n+++ A\n b\n"), "++ A\nb\n");
    assert_eq!(patched("a\nb", "--- a/f\n+++ b/f\n@@\n b\n+c\n"), "a\nb\nc");
    assert_eq!(patched("a\nb", "--- a/f\n+++ b/f\n@@\n a\n-b\n"), "a");
}

#[test]
fn a_header_must_tell_repeated_places_apart() {
    let second = TWICE.replace("b():\n    x = 1", "b():\n    x = 2");
    let hunk = "-    x = 1\n+    x = 2\n     return x\n";
    for header in ["@@ -14,2 +14,2 @@", "@@ -15,2 +15,2 @@", "@@ -8,2 +8,2 @@ def b():"] {
        assert_eq!(patched(TWICE, &format!("--- a/f\n+++ b/f\n{header}\n{hunk}")), second, "{header}");
    }
    assert_eq!(
        patched(TWICE, &format!("*** Begin Patch\n*** Update File: f\n@@ def b():\n{hunk}*** End Patch\n")),
        second
    );
    assert_eq!(
        patched(TWICE, &format!("*** Begin Patch\n*** Update File: f\n{hunk}*** End of File\n*** End Patch\n")),
        second
    );
    let workspace = Workspace::with(&[("f", TWICE)]);
    for header in ["@@", "@@ -8,2 +8,2 @@"] {
        let patch = format!("--- a/f\n+++ b/f\n{header}\n{hunk}");
        assert_contains(
            &workspace.tools().fails(PatchFailed, "apply_patch", json!({"patch": patch})),
            "at lines 2, 14",
        );
    }
}

#[test]
fn the_envelope_adds_moves_and_deletes() {
    let workspace = Workspace::with(&[("old/run.sh", "echo 1\n"), ("gone", "x\n")]);
    workspace.set_mode("old/run.sh", 0o750);
    let patch = "*** Begin Patch\n*** Add File: docs/new.md\n+# New\n+\n+text\n*** Update File: old/run.sh\n*** Move to: bin/run.sh\n\
                 @@\n-echo 1\n+echo 2\n*** Delete File: gone\n*** End Patch\n";
    let summary = workspace.tools().ok("apply_patch", json!({"patch": patch}));
    assert_eq!(
        summary,
        "Patched 3 files\nA docs/new.md (+3)\nR old/run.sh -> bin/run.sh (+1 -1)\nD gone\n[change chg_1]"
    );
    assert_eq!(
        (workspace.text("docs/new.md"), workspace.text("bin/run.sh")),
        ("# New\n\ntext\n".into(), "echo 2\n".into())
    );
    assert_eq!(workspace.mode("bin/run.sh"), 0o750);
    assert!(!workspace.path("gone").exists() && !workspace.path("old").exists());
}

#[test]
fn a_patch_that_fails_anywhere_changes_nothing() {
    let workspace = Workspace::with(&[("a", "1\n"), ("b", "1\n2\n"), ("locked", "1\n")]);
    workspace.set_mode("locked", 0o444);
    let (before, tools) = (workspace.snapshot(), workspace.tools());
    for (code, second) in [
        (PatchFailed, "--- a/b\n+++ b/b\n@@\n-9\n+2\n"),
        (PatchFailed, "--- a/b\n+++ b/b\n@@\n-1\n+x\nlost its space\n-2\n+y\n"),
        (PatchFailed, "--- a/b\n+++ b/b\n@@\n-1\n+x\n@@\n-1\n+y\n"),
        (PatchFailed, "--- a/b\n+++ /dev/null\n@@ -1 +0,0 @@\n-1\n"),
        (PatchFailed, "diff --git a/b b/b\nindex 1..2 100644\nBinary files a/b and b/b differ\n"),
        (NotFound, "--- a/missing\n+++ b/missing\n@@\n-1\n+2\n"),
        (PathDenied, "--- a/locked\n+++ b/locked\n@@\n-1\n+2\n"),
        (BadPath, "--- /dev/null\n+++ b/b/inside\n@@ -0,0 +1 @@\n+new\n"),
        (AlreadyExists, "--- /dev/null\n+++ b/b\n@@ -0,0 +1 @@\n+new\n"),
        (AlreadyExists, "diff --git a/b b/locked\nrename from b\nrename to locked\n"),
    ] {
        tools.fails(code, "apply_patch", json!({"patch": format!("--- a/a\n+++ b/a\n@@\n-1\n+2\n{second}")}));
        assert_eq!(workspace.snapshot(), before, "{second}");
    }
    for malformed in ["", "@@\n-1\n+2\n", "*** Begin Patch\n*** Update File: a\n-1\n"] {
        tools.fails(PatchFailed, "apply_patch", json!({"patch": malformed}));
    }
    tools.ok("apply_patch", json!({"patch": "--- a/a\n+++ b/a\n@@\n-1\n+2\n", "dry_run": true}));
    assert_eq!(workspace.snapshot(), before);
}

#[test]
fn one_file_may_appear_twice_under_two_names() {
    assert_eq!(patched("1\n", "--- f\n+++ f\n@@\n-1\n+2\n--- ./f\n+++ ./f\n@@\n-2\n+3\n"), "3\n");
}

#[test]
fn no_line_of_a_patch_is_dropped_in_silence() {
    let workspace = Workspace::with(&[("f", "a\n```\nb\nFrom here\nc\n")]);
    let (before, tools) = (workspace.snapshot(), workspace.tools());
    for (patch, line) in [
        ("--- /dev/null\n+++ b/new\n@@ -0,0 +1,3 @@\n+a\nb\nc\n", "line 5"),
        ("--- /dev/null\n+++ b/new\n@@\n+a\n\nb\n", "line 6"),
        ("--- a/f\n+++ b/f\n@@\n-a\n+A\nlost its plus\n", "line 6"),
        ("--- a/f\n+++ b/f\n@@\n-a\n+A\n```\n-b\n+B\n", "line 6"),
        ("--- a/f\n+++ b/f\n@@ -3 +3 @@\n-b\n+B\nFrom here\n-c\n+C\n", "line 6"),
    ] {
        assert_contains(&tools.fails(PatchFailed, "apply_patch", json!({"patch": patch})), line);
        assert_eq!(workspace.snapshot(), before);
    }
    tools.ok("apply_patch", json!({"patch": "--- /dev/null\n+++ b/new\n@@ -0,0 +1,3 @@\n+a\n\n+c\n"}));
    assert_eq!(workspace.text("new"), "a\n\nc\n");
}

#[test]
fn a_hunk_never_lands_before_the_function_that_it_names() {
    let patch = "*** Begin Patch\n*** Update File: f\n@@ def b():\n-    x = 1\n+    x = 2\n*** End Patch\n";
    let workspace = Workspace::with(&[("f", "def a():\n    x = 1\ndef b():\n    x = 3\n")]);
    assert_contains(&workspace.tools().fails(PatchFailed, "apply_patch", json!({"patch": patch})), "after line 3");
    assert_eq!(
        patched("def a():\n    x = 1\ndef b():\n    x = 1 \n", patch),
        "def a():\n    x = 1\ndef b():\n    x = 2\n"
    );
}

#[test]
fn a_chain_of_renames_never_passes_through_an_existing_file() {
    let workspace = Workspace::with(&[("a", "A"), ("b", "B")]);
    let (before, tools) = (workspace.snapshot(), workspace.tools());
    let rename = |from: &str, to: &str| format!("diff --git a/{from} b/{to}\nrename from {from}\nrename to {to}\n");
    for last in ["a", "c"] {
        tools.fails(AlreadyExists, "apply_patch", json!({"patch": rename("a", "b") + &rename("b", last)}));
        assert_eq!(workspace.snapshot(), before);
    }
    tools.ok("apply_patch", json!({"patch": rename("b", "c") + &rename("a", "b")}));
    assert_eq!((workspace.text("b"), workspace.text("c")), ("A".into(), "B".into()));
}

#[test]
fn only_directories_that_a_patch_empties_go() {
    let workspace = Workspace::with(&[("d/x/1", ""), ("d/y/1", ""), ("e/x/1", ""), ("e/kept", ""), ("f/1", "")]);
    let deletions = ["d/x/1", "e/x/1", "d/y/1", "f/1"].map(|path| format!("*** Delete File: {path}\n")).concat();
    workspace.tools().ok("apply_patch", json!({"patch": deletions + "*** Add File: f/2\n+x\n"}));
    let left: Vec<String> = workspace.snapshot().keys().map(|path| path.display().to_string()).collect();
    assert_eq!(left, ["e", "e/kept", "f", "f/2"]);
}

#[test]
fn a_file_dated_to_the_epoch_in_any_zone_is_deleted() {
    let workspace = Workspace::with(&[("f", "x\n")]);
    let patch = "--- a/f\t2024-01-15 10:00:00.000000000 -0500\n+++ b/f\t1969-12-31 19:00:00.000000000 -0500\n@@ -1 +0,0 @@\n-x\n";
    workspace.tools().ok("apply_patch", json!({"patch": patch}));
    assert!(workspace.snapshot().is_empty());
}

#[test]
fn a_renamed_file_keeps_its_owner() {
    use std::os::unix::fs::MetadataExt;
    let workspace = Workspace::with(&[("a", "x\n")]);
    // Only root can give a file away. Whoever owns it must still own it afterwards.
    let _ = std::os::unix::fs::chown(workspace.path("a"), Some(1234), Some(5678));
    let owner = |path: &str| workspace.path(path).metadata().map(|file| (file.uid(), file.gid())).unwrap();
    let before = owner("a");
    workspace.tools().ok("apply_patch", json!({"patch": "diff --git a/a b/b\nrename from a\nrename to b\n"}));
    assert_eq!(owner("b"), before);
}

#[test]
fn a_long_hunk_finds_its_place_among_any_number_of_equal_lines() {
    let (before, context) = ("  x\n".repeat(150_000), " x\n".repeat(20_000));
    let patch = format!("*** Begin Patch\n*** Update File: f\n@@\n{context}+y\n*** End of File\n*** End Patch");
    assert!(patched(&before, &patch) == format!("{before}  y\n"));
    let workspace = Workspace::with(&[("f", &before)]);
    let anywhere = json!({"patch": patch.replace("*** End of File\n", "")});
    assert_contains(&workspace.tools().fails(PatchFailed, "apply_patch", anywhere), "fits in 130001 places");
}
