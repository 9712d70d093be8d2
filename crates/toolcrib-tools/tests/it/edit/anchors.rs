//! A hunk is never applied against the text after its `@@`, and patches come in as OpenAI's models write them.

use serde_json::json;
use toolcrib::ErrorCode::PatchFailed;
use toolcrib_testing::{Workspace, assert_contains};

use super::patches::patched;

const CLASSES: &str = "class A:\n    def run(self):\n        x = 1\n\nclass B:\n    def stop(self):\n        y = 1\n\n    \
                       def run(self):\n        x = 1\n        y = 1\n";

fn update(body: &str) -> String {
    format!("*** Begin Patch\n*** Update File: f\n{body}*** End Patch\n")
}

#[track_caller]
fn refused(before: &str, patch: &str) -> String {
    let workspace = Workspace::with(&[("f", before)]);
    let message = workspace.tools().fails(PatchFailed, "apply_patch", json!({"patch": patch}));
    assert_eq!(workspace.text("f"), before);
    message
}

#[test]
fn a_hunk_does_not_land_in_another_function() {
    let (file, hunk) = ("def a():\n    x = 0\n\ndef b():\n    x = 1\n", "-    x = 1\n+    x = 2\n");
    for header in ["@@ def c():", "@@ -9 +9 @@ def c():", "@@ def a():\n@@ def c():"] {
        assert_contains(
            &refused(file, &update(&format!("{header}\n{hunk}"))),
            "has `@@ def c():`, but the file has no",
        );
    }
    assert_contains(&refused(file, &update(&format!("@@ def a():\n{hunk}"))), "in the part after line 1");
    let earlier = "--- a/f\n+++ b/f\n@@ -2 +2 @@ def b():\n-    x = 0\n+    x = 2\n";
    assert_contains(&refused(file, earlier), "in the part after line 4");
    // Git names the function before the one that a hunk shows.
    assert_eq!(patched(file, &update(&format!("@@ def a():\n def b():\n{hunk}"))), file.replace('1', "2"));

    let workspace = Workspace::with(&[("f", file)]);
    let renamed = json!({"patch": format!("--- a/f\n+++ b/f\n@@ -5 +5 @@ def old():\n{hunk}")});
    assert_contains(&workspace.tools().ok("apply_patch", renamed), "the text after its `@@` is not in the file");
}

#[test]
fn an_anchor_that_occurs_twice_still_counts() {
    let (x, y) = ("-        x = 1\n+        x = 2\n", "-        y = 1\n+        y = 2\n");
    let last_y = CLASSES.replace("x = 1\n        y = 1", "x = 1\n        y = 2");
    assert_eq!(patched(CLASSES, &update(&format!("@@ def run(self):\n{y}"))), last_y);
    assert_contains(&refused(CLASSES, &update(&format!("@@ def run(self):\n{x}"))), "fits in 2 places");
    let second_x = CLASSES.replace("x = 1\n        y", "x = 2\n        y");
    assert_eq!(patched(CLASSES, &update(&format!("@@ class B\n@@ def run\n{x}"))), second_x);
    assert_contains(&refused(CLASSES, &update(&format!("@@ class A\n@@ def run\n{y}"))), "fits nowhere");
}

#[test]
fn blank_lines_and_indented_markers_are_accepted() {
    let body = "@@\n-a\n+A\n@@\n-c\n+C\n";
    for patch in [
        update("@@\n-a\n+A\n\n@@\n-c\n+C\n\n"),
        update("\n@@\n-a\n+A\n\n\n@@\n-c\n+C\n \n"),
        update("@@\n-a\n+A\n@@\n-c\n-\n+C\n+\n"),
        update("@@\n-c\n+C\n*** End of File\n\n@@\n-a\n+A\n"),
        format!("  *** Begin Patch\n  *** Update File: f\n{body}  *** End Patch  \n"),
        format!("<<'EOF'\n{}EOF\n", update(body)),
        update(body).lines().map(|line| format!("    {line}\n")).collect(),
        "--- a/f\n+++ b/f\n@@ -x,y +x,y @@\n-a\n+A\n\n@@\n-c\n+C\n".to_owned(),
    ] {
        assert_eq!(patched("a\nb\nc\n", &patch), "A\nb\nC\n", "{patch}");
    }
    let quoting = "*** Update File: g\na\n";
    assert_eq!(patched(quoting, &update(" *** Update File: g\n-a\n+A\n")), "*** Update File: g\nA\n");
    assert_eq!(patched("# it’s 1–2\na\n", &update("@@\n # it's 1-2\n-a\n+A\n")), "# it’s 1–2\nA\n");
}
