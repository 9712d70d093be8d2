//! The search index across real processes. The host crate's own tests compare it with a scan change by change.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use crate::support::{McpClient, Workspace, eventually};

/// Enough for a search to start the index.
const FILES: usize = 2100;

fn write(workspace: &Workspace, number: usize, word: &str) {
    let mut random = fastrand::Rng::with_seed(number as u64);
    let filler: String = (0..2000).map(|_| random.alphanumeric()).collect();
    workspace.write(&format!("d{}/f{number}", number % 30), format!("{filler}\n{word}_{}_\n", number % 700));
}

/// The files in the index's directory.
fn stored(workspace: &Workspace) -> Vec<PathBuf> {
    let inside = |directory: PathBuf| fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    inside(workspace.base.join("state/toolcrib/roots")).flat_map(|root| inside(root.join("index-2"))).collect()
}

fn has_draft(workspace: &Workspace) -> bool {
    stored(workspace).iter().any(|path| path.ends_with("draft"))
}

fn indexing(workspace: &Workspace) -> McpClient {
    let mut server = workspace.serve(&[]);
    server.ok("glob", json!({"pattern": "none"}));
    server
}

/// The number of files that hold `word`, given that a new process finds the same with the index and without.
fn agree(workspace: &Workspace, word: &str) -> usize {
    let pattern = format!("pattern={word}");
    let [indexed, plain] = ["search_index=true", "search_index=false"]
        .map(|setting| workspace.cli(&["call", "grep_files", "--set", setting, &pattern, "mode=count"]).ok());
    assert_eq!(indexed, plain);
    plain.matches(":1").count()
}

#[test]
fn a_kill_during_a_write_of_the_index_loses_no_match() {
    let workspace = Workspace::new();
    // The first kill leaves no index, and the second leaves one that is out of date.
    for (stores, word) in ["first_word", "second_word"].into_iter().enumerate() {
        (0..FILES).filter(|number| stores == 0 || *number >= 700).for_each(|number| write(&workspace, number, word));
        // A file is only remembered two seconds after its last change.
        std::thread::sleep(Duration::from_millis(2100));
        let server = indexing(&workspace);
        eventually("the write begins", || has_draft(&workspace));
        drop(server);
        assert!(has_draft(&workspace) && stored(&workspace).len() == stores + 1, "the kill came too late");
        let counts = || ["first_word_7_", "second_word_7_"].map(|word| agree(&workspace, word));
        assert_eq!(counts(), [[3, 0], [1, 2]][stores]);

        let _server = indexing(&workspace);
        eventually("the next server finishes it", || !has_draft(&workspace));
        assert_eq!((stored(&workspace).len(), counts()), (1, [[3, 0], [1, 2]][stores]));
    }
}
