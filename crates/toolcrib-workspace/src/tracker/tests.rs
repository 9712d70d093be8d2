//! The tracker on real directories.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::budget::Budget;
use super::{Cursor, Tracker};
use crate::stamp::TICK;
use crate::testing::lacks_inotify;

const DIRECTORIES: [&str; 4] = ["top", "top/a", "top/a/deep", "top/a-b"];

struct Tree {
    _scratch: tempfile::TempDir,
    base: PathBuf,
}

impl Tree {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let base = scratch.path().canonicalize().unwrap();
        for directory in DIRECTORIES {
            fs::create_dir(base.join(directory)).unwrap();
            fs::write(base.join(directory).join("file"), "one").unwrap();
        }
        Self { _scratch: scratch, base }
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.base.join(relative)
    }

    /// Goes through the tree as a reader would, and returns the directories that it had to read.
    fn pass(&self, cursor: &Cursor<()>) -> Vec<&'static str> {
        cursor.catch_up();
        let mut read = Vec::new();
        for name in DIRECTORIES {
            let path = self.path(name);
            if cursor.unchanged(&path).is_none() {
                let mut reading = if name == "top" { cursor.begin_top(&path) } else { cursor.begin(&path) };
                reading.watch(File::open(&path).unwrap());
                reading.finish(());
                read.push(name);
            }
        }
        read
    }
}

/// A tracker with a pool of its own, in which one process can have a quarter of `user_limit`.
fn tracker_in_pool(pool: &str, user_limit: usize) -> Tracker {
    let tracker = Tracker::default();
    let pool = format!("toolcrib-test-{pool}-{}", std::process::id());
    tracker.0.lock().budget = Some(Budget::new(pool, user_limit));
    tracker
}

fn is_granted(cursor: &Cursor<()>, directory: &Path) -> bool {
    cursor.begin_top(directory).watch(File::open(directory).unwrap())
}

#[test]
fn each_reader_learns_of_a_change_once_whoever_took_the_event() {
    if lacks_inotify() {
        return;
    }
    let tree = Tree::new();
    let tracker = tracker_in_pool("readers", 6400);
    let [first, second] = [tracker.cursor(), tracker.cursor()];
    first.catch_up();
    assert!(first.events().is_none(), "nothing is opened before the first watch");
    assert_eq!(tree.pass(&first), DIRECTORIES);
    assert_eq!(tree.pass(&second), DIRECTORIES);
    assert!(first.is_all_unchanged());

    fs::write(tree.path("top/a/file"), "two").unwrap();
    assert_eq!(tree.pass(&first), ["top/a"]);
    assert!(tree.pass(&first).is_empty());
    assert!(!second.is_all_unchanged() && second.has_reported_change(&tree.path("top/a")));
    assert_eq!(tree.pass(&second), ["top/a"]);
}

#[test]
fn a_shared_watch_outlives_the_reader_that_made_it() {
    if lacks_inotify() {
        return;
    }
    let tree = Tree::new();
    let tracker = tracker_in_pool("shared", 6400);
    let [first, second, third] = [(); 3].map(|()| tracker.cursor());
    for cursor in [&first, &second, &third] {
        tree.pass(cursor);
    }

    drop(first);
    second.keep_only(&HashSet::new());
    assert!(tree.pass(&third).is_empty());
    fs::write(tree.path("top/a/deep/file"), "two").unwrap();
    assert_eq!(tree.pass(&third), ["top/a/deep"]);
}

#[test]
fn a_replaced_directory_changes_all_beneath_it_and_is_watched_afresh() {
    if lacks_inotify() {
        return;
    }
    let tree = Tree::new();
    let cursor = tracker_in_pool("replaced", 6400).cursor();
    tree.pass(&cursor);

    fs::rename(tree.path("top/a"), tree.path("away")).unwrap();
    fs::create_dir_all(tree.path("top/a/deep")).unwrap();
    assert_eq!(tree.pass(&cursor), ["top", "top/a", "top/a/deep"]);

    fs::write(tree.path("away/deep/file"), "two").unwrap();
    assert!(tree.pass(&cursor).is_empty());
    fs::write(tree.path("top/a/deep/file"), "two").unwrap();
    assert_eq!(tree.pass(&cursor), ["top/a/deep"]);
}

#[test]
fn a_reading_that_was_disturbed_overtaken_or_dropped_is_not_trusted() {
    if lacks_inotify() {
        return;
    }
    let tree = Tree::new();
    let top = tree.path("top");
    let cursor = tracker_in_pool("disturbed", 6400).cursor::<&str>();
    let begin = || {
        let mut reading = cursor.begin_top(&top);
        assert!(reading.watch(File::open(&top).unwrap()));
        reading
    };

    let disturbed = begin();
    fs::write(top.join("file"), "two").unwrap();
    disturbed.finish("disturbed");
    cursor.catch_up();
    assert_eq!(cursor.unchanged(&top), None);

    drop(begin());
    assert_eq!(cursor.unchanged(&top), None);

    let overtaken = begin();
    assert!(overtaken.was_reported("file".as_ref()) && !overtaken.was_reported("a".as_ref()));
    begin().finish("later");
    overtaken.finish("overtaken");
    assert_eq!(cursor.unchanged(&top).as_deref(), Some(&"later"));
}

#[test]
fn a_reader_of_names_sees_the_same_changes_with_watches_and_without() {
    for user_limit in [6400, 0] {
        let tree = Tree::new();
        let cursor = tracker_in_pool("names", user_limit).listing_cursor();
        // A stamp is only kept once the clock has moved on.
        std::thread::sleep(2 * TICK);
        tree.pass(&cursor);

        fs::write(tree.path("top/a/file"), "two").unwrap();
        assert!(tree.pass(&cursor).is_empty());
        fs::write(tree.path("top/a/new"), "").unwrap();
        assert_eq!(tree.pass(&cursor), ["top/a"]);
        cursor.distrust_all();
        assert_eq!(tree.pass(&cursor), DIRECTORIES);
    }
}

#[test]
fn without_watches_a_reader_of_contents_is_told_nothing() {
    let tree = Tree::new();
    let cursor = tracker_in_pool("none", 0).cursor();
    std::thread::sleep(2 * TICK);
    tree.pass(&cursor);
    assert_eq!(tree.pass(&cursor), DIRECTORIES);
}

#[test]
fn all_trackers_together_leave_half_of_the_watches() {
    if lacks_inotify() {
        return;
    }
    let scratch = tempfile::tempdir().unwrap();
    let directories: Vec<PathBuf> = (0..100).map(|number| scratch.path().join(number.to_string())).collect();
    for directory in &directories {
        fs::create_dir(directory).unwrap();
    }
    let granted = |cursor: &Cursor<()>| directories.iter().filter(|directory| is_granted(cursor, directory)).count();

    let [first, second, third] = [(); 3].map(|()| tracker_in_pool("greedy", 128).cursor());
    assert_eq!([&first, &second, &third].map(granted), [32, 32, 0]);
    assert!(is_granted(&first, &directories[0]), "it keeps what it has");
    drop(first);
    assert_eq!(granted(&third), 32);
    assert_eq!(granted(&tracker_in_pool("modest", 128).listing_cursor()), 16);
}
