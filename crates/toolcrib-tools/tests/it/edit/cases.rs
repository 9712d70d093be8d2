//! Byte-exact edits, each through every tool that can express it.

use serde::Deserialize;
use serde_json::{Value, json};
use toolcrib_testing::Workspace;

#[derive(Deserialize)]
struct Case {
    name: String,
    before_hex: String,
    after_hex: String,
    old_string: String,
    new_string: String,
    expect: String,
    mode: Option<String>,
}

fn unhex(hex: &str) -> Vec<u8> {
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

fn check(tool: &str, except: &[&str], expect: fn(&str) -> &str, arguments: impl Fn(&Case) -> Value) {
    let cases: Vec<Case> =
        include_str!("edits.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(cases.len(), 16);
    for case in cases.iter().filter(|case| !except.contains(&case.name.as_str())) {
        let workspace = Workspace::new();
        workspace.write("f", unhex(&case.before_hex));
        let mode = u32::from_str_radix(case.mode.as_deref().unwrap_or("640"), 8).unwrap();
        workspace.set_mode("f", mode);
        let result = workspace.tools().call(tool, arguments(case));
        let outcome = result.as_ref().map_or_else(|error| error.code().as_str(), |_| "ok");
        assert_eq!(outcome, expect(&case.expect), "{}: {result:?}", case.name);
        assert_eq!((workspace.bytes("f"), workspace.mode("f")), (unhex(&case.after_hex), mode), "{}", case.name);
    }
}

#[test]
fn through_edit_file() {
    check(
        "edit_file",
        &[],
        |code| code,
        |case| json!({"path": "f", "old_string": case.old_string, "new_string": case.new_string}),
    );
}

#[test]
fn through_multi_edit() {
    let arguments =
        |case: &Case| json!({"path": "f", "edits": [{"old_string": case.old_string, "new_string": case.new_string}]});
    check("multi_edit", &[], |code| code, arguments);
}

#[test]
fn through_replace_in_files() {
    let about_matching = ["spaces sent for tabs", "two matches", "overlapping matches", "near miss is never applied"];
    let arguments = |case: &Case| json!({"glob": "f", "pattern": case.old_string, "replacement": case.new_string});
    check("replace_in_files", &about_matching, |code| code, arguments);
}

#[test]
fn through_apply_patch() {
    fn as_patch_code(code: &str) -> &str {
        if ["ambiguous", "edit_failed"].contains(&code) { "patch_failed" } else { code }
    }
    check("apply_patch", &["dollar signs are text"], as_patch_code, |case| {
        let signed = |sign: char, text: &str| text.lines().map(|line| format!("{sign}{line}\n")).collect::<String>();
        json!({"patch": format!("--- a/f\n+++ b/f\n@@\n{}{}", signed('-', &case.old_string), signed('+', &case.new_string))})
    });
}
