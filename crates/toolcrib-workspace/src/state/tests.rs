use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use toolcrib_core::{Config, ErrorCode};

use super::{StateDir, leftovers, note_root};

/// Projects and a state directory. Each call stands for a new process.
struct Machine {
    _scratch: tempfile::TempDir,
    home: PathBuf,
    config: Config,
}

impl Machine {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let base = scratch.path().canonicalize().unwrap();
        // Deep enough that a search for a moved project stays in the scratch directory.
        let home = base.join("users/home");
        fs::create_dir_all(&home).unwrap();
        let mut config = Config::default();
        config.state_dir = Some(base.join("state"));
        Self { _scratch: scratch, home, config }
    }

    fn state(&self, project: &str) -> StateDir {
        StateDir::new(&self.config, Some(&self.home.join(project)))
    }

    fn create(&self, project: &str) {
        fs::create_dir_all(self.home.join(project)).unwrap();
    }

    fn work_in(&self, project: &str, history: &str) {
        self.create(project);
        fs::write(self.state(project).make("journal").unwrap().join("format"), history).unwrap();
    }

    /// State as formats 1 and 2 left it, with no identity.
    fn old_release_worked_in(&self, project: &str, history: &str) {
        self.create(project);
        let journal = self.state(project).location("journal").unwrap();
        fs::create_dir_all(&journal).unwrap();
        fs::write(journal.join("format"), history).unwrap();
        note_root(&journal, &self.home.join(project));
    }

    fn history(&self, project: &str) -> Option<String> {
        fs::read_to_string(self.state(project).path("journal/format").unwrap()).ok()
    }

    fn rename(&self, from: &str, to: &str) {
        fs::create_dir_all(self.home.join(to).parent().unwrap()).unwrap();
        fs::rename(self.home.join(from), self.home.join(to)).unwrap();
    }

    /// Puts a new directory at `to` and removes `from`, as a move to another file system does.
    fn move_by_copying(&self, from: &str, to: &str) {
        self.create(to);
        fs::remove_dir(self.home.join(from)).unwrap();
    }

    fn prunable(&self) -> Vec<String> {
        let found = leftovers(&self.config, |_| true).unwrap();
        found.iter().map(|leftover| leftover.root.strip_prefix(&self.home).unwrap().display().to_string()).collect()
    }
}

#[test]
fn reading_makes_nothing() {
    let machine = Machine::new();
    machine.create("a");
    assert_eq!(machine.history("a"), None);
    assert!(!machine.config.state_dir.as_ref().unwrap().exists());
}

#[test]
fn the_history_follows_each_rename_however_far() {
    let machine = Machine::new();
    machine.work_in("a", "of a");
    for (from, to) in [("a", "b"), ("b", ".hidden/deep/c"), (".hidden/deep/c", "a")] {
        machine.rename(from, to);
        assert_eq!(machine.history(to).as_deref(), Some("of a"));
        assert_eq!(machine.history(from), None);
    }
}

#[test]
fn a_new_project_at_the_old_path_leaves_the_history_to_the_renamed_one() {
    for newcomer_is_first in [true, false] {
        let machine = Machine::new();
        machine.work_in("a", "of the original");
        machine.rename("a", "old/a");
        machine.create("a");
        if !newcomer_is_first {
            assert!(machine.history("old/a").is_some());
        }

        assert_eq!(machine.history("a"), None);
        machine.work_in("a", "of the newcomer");
        assert!(machine.prunable().is_empty());
        assert_eq!(machine.history("old/a").as_deref(), Some("of the original"));
        assert_eq!(machine.history("a").as_deref(), Some("of the newcomer"));
    }
}

#[test]
fn projects_that_swap_names_keep_their_own_histories() {
    let machine = Machine::new();
    machine.work_in("a", "first");
    machine.work_in("b", "second");
    for (from, to) in [("a", "c"), ("b", "a"), ("c", "b")] {
        machine.rename(from, to);
    }
    assert_eq!(machine.history("a").as_deref(), Some("second"));
    assert_eq!(machine.history("b").as_deref(), Some("first"));
}

#[test]
fn a_project_that_is_restored_at_its_path_keeps_its_history() {
    let machine = Machine::new();
    machine.work_in("a", "of a");
    machine.move_by_copying("a", "restored");
    machine.rename("restored", "a");
    assert_eq!(machine.history("a").as_deref(), Some("of a"));

    machine.state("a").make("journal").unwrap();
    machine.rename("a", "b");
    assert_eq!(machine.history("b").as_deref(), Some("of a"));
}

#[test]
fn a_later_directory_with_the_same_inode_gets_nothing() {
    let machine = Machine::new();
    machine.work_in("a", "of a");
    machine.move_by_copying("a", "b");

    // Whether a file system reuses an inode is up to it, so the records are given the newcomer's number.
    let identities = machine.config.state_dir.as_ref().unwrap().join("identities");
    let pointer = identities.read_dir().unwrap().next().unwrap().unwrap().path();
    let reused = format!("{:x}-1", machine.home.join("b").metadata().unwrap().ino());
    fs::rename(pointer, identities.join(&reused)).unwrap();
    fs::write(machine.state("a").location("identity").unwrap(), reused + "\n").unwrap();

    assert_eq!(machine.history("b"), None);
    assert_eq!(machine.prunable(), ["a"]);
}

#[test]
fn many_at_once_all_find_a_moved_history() {
    let machine = Machine::new();
    machine.work_in("0", "kept");
    for round in 1..30 {
        let name = round.to_string();
        machine.rename(&(round - 1).to_string(), &name);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| assert_eq!(machine.history(&name).as_deref(), Some("kept")));
            }
        });
    }
}

#[test]
fn a_crash_between_the_rename_and_its_records_loses_nothing() {
    let machine = Machine::new();
    machine.work_in("a", "of a");
    machine.rename("a", "b");
    fs::rename(machine.state("a").location("").unwrap(), machine.state("b").location("").unwrap()).unwrap();

    assert!(machine.prunable().is_empty());
    assert!(machine.history("b").is_some());
    machine.rename("b", "c");
    assert_eq!(machine.history("c").as_deref(), Some("of a"));
}

#[test]
fn a_running_server_writes_to_the_history_that_was_fetched_away_and_back() {
    let machine = Machine::new();
    machine.work_in("a", "of a");
    let server = machine.state("a");
    assert!(server.has_history());
    machine.rename("a", "b");
    assert!(machine.history("b").is_some());
    machine.rename("b", "a");
    assert!(server.make("journal").unwrap().join("format").exists());
}

#[test]
fn an_older_history_follows_a_rename_once_it_has_been_read() {
    let machine = Machine::new();
    machine.old_release_worked_in("a", "of a");
    assert!(machine.history("a").is_some());
    machine.rename("a", "b");
    assert_eq!(machine.history("b").as_deref(), Some("of a"));
}

#[test]
fn what_cannot_be_recognised_is_adopted_on_a_persons_word() {
    let machine = Machine::new();
    machine.work_in("a", "of a");
    machine.old_release_worked_in("b", "of b");
    machine.create("a2");
    let adopt = |new: &str, old: &str| machine.state(new).adopt(&machine.home.join(old)).map_err(|error| error.code());
    assert_eq!(adopt("a2", "a"), Err(ErrorCode::Conflict));
    assert_eq!(adopt("a2", "never"), Err(ErrorCode::NotFound));

    machine.move_by_copying("a", "a2");
    machine.rename("b", "b2");
    for (new, old) in [("a2", "a"), ("b2", "b")] {
        assert_eq!(machine.history(new), None);
        machine.state(new).make("outputs").unwrap();
        assert_eq!(adopt(new, old), Ok(()));
        assert_eq!(machine.history(new), Some(format!("of {old}")));
    }
    assert_eq!(machine.prunable(), ["a2", "b2"], "what they had made before is left over");

    for leftover in leftovers(&machine.config, |_| true).unwrap() {
        leftover.remove().unwrap();
    }
    machine.rename("a2", "a3");
    assert_eq!(machine.history("a3").as_deref(), Some("of a"));
}

#[test]
fn prune_offers_only_what_is_not_found_under_another_name() {
    let machine = Machine::new();
    for project in ["kept", "renamed", "moved", "code/inner", "deleted"] {
        machine.work_in(project, project);
    }
    machine.rename("renamed", "new-name");
    machine.rename("moved", "archive/2020/moved");
    machine.rename("code", "source");
    fs::remove_dir(machine.home.join("deleted")).unwrap();
    assert_eq!(machine.prunable(), ["deleted"]);

    leftovers(&machine.config, |_| true).unwrap()[0].remove().unwrap();
    for part in ["roots", "identities"] {
        assert_eq!(machine.config.state_dir.as_ref().unwrap().join(part).read_dir().unwrap().count(), 4, "{part}");
    }
}

#[test]
fn damaged_records_are_written_again() {
    let machine = Machine::new();
    machine.work_in("a", "of a");
    let record = machine.state("a").location("identity").unwrap();
    let whole = fs::read(&record).unwrap();
    for length in 0..whole.len() {
        fs::write(&record, &whole[..length]).unwrap();
        assert!(machine.history("a").is_some());
        assert_eq!(fs::read(&record).unwrap(), whole);
    }
}
