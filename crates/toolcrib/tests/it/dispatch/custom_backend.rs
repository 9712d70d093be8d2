//! A file backend that is given to the builder: a person is asked on its behalf, and it gets no undo that it would misread.

use std::sync::{Arc, Mutex};

use serde_json::json;
use toolcrib::files::*;
use toolcrib::{Approval, ErrorCode, Result, async_trait};
use toolcrib_testing::{Tools, Workspace, assert_contains};

/// The local backend, outside any call, so that it asks nobody itself.
struct Custom {
    local: Arc<dyn FileBackend>,
    heeds_undo_options: bool,
}

#[async_trait]
impl FileBackend for Custom {
    async fn resolve(&self, paths: Vec<String>) -> Result<Vec<String>> {
        self.local.resolve(paths).await
    }
    async fn read_lines(&self, request: ReadLines) -> Result<Lines> {
        self.local.read_lines(request).await
    }
    async fn read_bytes(&self, request: ReadBytes) -> Result<FileBytes> {
        self.local.read_bytes(request).await
    }
    async fn walk(&self, request: Walk) -> Result<Listing> {
        self.local.walk(request).await
    }
    async fn search(&self, request: Search) -> Result<Found> {
        self.local.search(request).await
    }
    async fn commit(&self, change: ChangeSet) -> Result<Committed> {
        self.local.commit(change).await
    }
    async fn undo(&self, request: Undo) -> Result<Undone> {
        let request = if self.heeds_undo_options { request } else { Undo::default().id(request.id) };
        self.local.undo(request).await
    }
    fn heeds_undo_options(&self) -> bool {
        self.heeds_undo_options
    }
}

/// Someone who gives one answer to every question, and keeps what they were shown.
#[derive(Default)]
struct Person {
    refuses: bool,
    shown: Vec<String>,
}

fn tools(workspace: &Workspace, heeds_undo_options: bool) -> (Tools, Arc<Mutex<Person>>) {
    let person = Arc::new(Mutex::new(Person::default()));
    let asked = person.clone();
    let builder = workspace.builder().exec(true).set("ask", ["exec"]).approver(move |question| {
        let mut person = asked.lock().unwrap();
        person.shown.push(question.action);
        std::future::ready(if person.refuses { Approval::No(String::new()) } else { Approval::Once })
    });
    (Tools::new(builder.file_backend(Custom { local: workspace.backend(), heeds_undo_options })), person)
}

#[test]
fn a_change_waits_for_a_person_who_sees_its_diff() {
    let workspace = Workspace::with(&[("a.txt", "one\n")]);
    let (tools, person) = tools(&workspace, false);
    let edit = json!({"path": "a.txt", "old_string": "one", "new_string": "two"});

    person.lock().unwrap().refuses = true;
    tools.fails(ErrorCode::Refused, "edit_file", edit.clone());
    tools.fails(ErrorCode::Refused, "delete_file", json!({"path": "a.txt"}));
    tools.fails(ErrorCode::Refused, "write_file", json!({"path": "b.txt", "content": "new\n"}));
    assert_eq!(workspace.text("a.txt"), "one\n");
    assert!(!workspace.root.join("b.txt").exists());
    let expected = [
        "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-one\n+two\n",
        "remove a.txt\n",
        "--- /dev/null\n+++ b/b.txt\n@@ -0,0 +1 @@\n+new\n",
    ];
    assert_eq!(person.lock().unwrap().shown, expected);

    person.lock().unwrap().refuses = false;
    tools.ok("edit_file", edit);
    assert_eq!(workspace.text("a.txt"), "two\n");
}

#[test]
fn nobody_is_asked_about_a_dry_run_or_a_change_that_would_be_refused() {
    let workspace = Workspace::with(&[("a.txt", "one\n"), (".env", "KEY=1\n")]);
    let (tools, person) = tools(&workspace, false);
    tools.ok("edit_file", json!({"path": "a.txt", "old_string": "one", "new_string": "two", "dry_run": true}));
    tools.fails(ErrorCode::PathDenied, "delete_file", json!({"path": ".env"}));
    assert!(person.lock().unwrap().shown.is_empty());
}

#[test]
fn a_backend_that_reads_only_the_id_gets_no_other_undo() {
    let workspace = Workspace::with(&[("a.txt", "one\n"), ("b.txt", "one\n")]);
    let (tools, person) = tools(&workspace, false);
    tools.ok("replace_in_files", json!({"glob": "*.txt", "pattern": "one", "replacement": "two"}));

    for request in [json!({"dry_run": true}), json!({"path": "a.txt"}), json!({"since": "chg_1"})] {
        assert_contains(&tools.fails(ErrorCode::Unavailable, "undo", request), "drop `since`, `path` and `dry_run`");
    }
    person.lock().unwrap().refuses = true;
    tools.fails(ErrorCode::Refused, "undo", json!({"id": "chg_1"}));
    assert_eq!([workspace.text("a.txt"), workspace.text("b.txt")], ["two\n", "two\n"]);

    person.lock().unwrap().refuses = false;
    tools.ok("undo", json!({"id": "chg_1"}));
    assert_eq!([workspace.text("a.txt"), workspace.text("b.txt")], ["one\n", "one\n"]);
}

#[test]
fn a_backend_that_heeds_the_options_gets_them() {
    let workspace = Workspace::with(&[("a.txt", "one\n"), ("b.txt", "one\n")]);
    let (tools, person) = tools(&workspace, true);
    tools.ok("replace_in_files", json!({"glob": "*.txt", "pattern": "one", "replacement": "two"}));

    assert_contains(&tools.ok("undo", json!({"id": "chg_1", "dry_run": true})), "+one");
    tools.ok("undo", json!({"id": "chg_1", "path": "a.txt"}));
    assert_eq!([workspace.text("a.txt"), workspace.text("b.txt")], ["one\n", "two\n"]);
    assert_contains(person.lock().unwrap().shown.last().unwrap(), "-two\n+one\n");
}
