//! These play the broker: they ask a real recorder, and then make the call. The same calls also run between two sweeps.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use toolcrib_core::call::Event;
use toolcrib_core::files::Undo;
use toolcrib_core::{Call, Config, ErrorCode, Session};
use toolcrib_sys::Errno;

use super::{Intent, Processes, Recorder};
use crate::gate::Gate;
use crate::recording::{Method, Subject};
use crate::{Journal, Recording, Site};

/// A command of one thread, with these files open.
#[derive(Default)]
struct OneThread(HashSet<(u64, u64)>);

impl Processes for OneThread {
    fn has_returned(&self, _: u32) -> bool {
        true
    }

    fn files_open_for_writing(&self) -> Option<HashSet<(u64, u64)>> {
        Some(self.0.clone())
    }
}

struct Project {
    root: PathBuf,
    journal: Journal,
    runtime: tokio::runtime::Runtime,
    _directory: tempfile::TempDir,
}

struct Command<'a> {
    project: &'a Project,
    recording: Recording,
    recorder: Option<Recorder>,
    processes: OneThread,
}

impl Project {
    fn with(files: &[(&str, &str)], settings: impl FnOnce(&mut Config)) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path().canonicalize().unwrap().join("project");
        fs::create_dir(&root).unwrap();
        for (path, text) in files {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), text).unwrap();
        }

        let mut config = Config::default();
        config.fs_root = Some(root.clone());
        config.state_dir = Some(directory.path().join("state"));
        config.enable_exec_tools = true;
        settings(&mut config);
        let journal = Site::new(config, &Session::default()).unwrap().journal();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        Self { root, journal, runtime, _directory: directory }
    }

    fn start(&self, method: Method) -> Command<'_> {
        let subject = Subject { command: None, method, in_background: false };
        let recording = self.runtime.block_on(self.journal.begin_recording(&Call::default(), subject)).unwrap();
        let recorder = recording.capture_plan().map(|plan| Recorder::open(&plan).unwrap());
        Command { project: self, recording, recorder, processes: OneThread::default() }
    }

    fn undo(&self, request: Undo) -> toolcrib_core::Result<()> {
        self.journal.undo(&request, &Gate::default()).map(drop)
    }

    fn text(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.root.join(path)).ok()
    }

    /// Each path with its mode and its content.
    fn tree(&self) -> BTreeMap<PathBuf, String> {
        let mut tree = BTreeMap::new();
        let mut directories = vec![self.root.clone()];
        while let Some(directory) = directories.pop() {
            for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
                let metadata = path.symlink_metadata().unwrap();
                let content = if metadata.is_dir() {
                    directories.push(path.clone());
                    String::new()
                } else if metadata.is_symlink() {
                    fs::read_link(&path).unwrap().display().to_string()
                } else {
                    fs::read_to_string(&path).unwrap()
                };
                tree.insert(
                    path.strip_prefix(&self.root).unwrap().to_owned(),
                    format!("{:o} {content}", metadata.mode()),
                );
            }
        }
        tree
    }
}

impl Command<'_> {
    fn ask(&mut self, intent: Intent) -> std::io::Result<()> {
        self.recorder.as_mut().map_or(Ok(()), |recorder| recorder.before(1, intent, &self.processes))
    }

    fn open(&mut self, path: &str, append: bool) -> std::io::Result<fs::File> {
        let path = self.project.root.join(path);
        self.ask(Intent::Write { path: &path, only_appends: append })?;
        fs::File::options().create(true).write(true).append(append).truncate(!append).open(path)
    }

    fn write(&mut self, path: &str, text: &str) -> std::io::Result<()> {
        self.open(path, false)?.write_all(text.as_bytes())
    }

    fn remove(&mut self, path: &str) -> std::io::Result<()> {
        let path = self.project.root.join(path);
        self.ask(Intent::Remove(&path))?;
        fs::remove_file(&path).or_else(|_| fs::remove_dir(&path))
    }

    fn rename(&mut self, from: &str, to: &str) -> std::io::Result<()> {
        let [from, to] = [from, to].map(|path| self.project.root.join(path));
        self.ask(Intent::Rename { from: &from, to: &to, exchange: false })?;
        fs::rename(from, to)
    }

    /// Lets the recorder note what the command has left in its files.
    fn pause(&mut self) {
        let Some(recorder) = &mut self.recorder else { return };
        while let Some(wait) = recorder.next_look() {
            std::thread::sleep(wait);
            recorder.serve(&self.processes);
        }
    }

    /// Returns the notes of the result, one on each line.
    fn end(self) -> String {
        drop(self.recorder);
        let notes = Arc::new(Mutex::new(String::new()));
        let heard = notes.clone();
        let listener = move |event: &Event| {
            if let Event::Note(note) = event {
                *heard.lock() += &format!("{note}\n");
            }
        };
        self.project.runtime.block_on(self.recording.finish(&Call::new(None, Arc::new(listener)), Some(0)));
        notes.lock().clone()
    }

    /// One call of any kind, on short paths so that calls often meet. Many fail, as a command's may.
    fn make_any_call(&mut self, random: &mut fastrand::Rng) -> String {
        let mut any_path = || {
            let names: Vec<&str> = (0..random.usize(1..=3)).map(|_| ["a", "b", "d", "e"][random.usize(..4)]).collect();
            names.join("/")
        };
        let (path, other) = (any_path(), any_path());
        let [absolute, other_absolute] = [&path, &other].map(|path| self.project.root.join(path));
        let text = format!("text {}", random.u8(..4));

        let kind = random.u8(..14);
        let outcome = match kind {
            0 | 1 => self.write(&path, &text),
            2 => self.open(&path, true).and_then(|mut file| file.write_all(text.as_bytes())),
            3 | 4 => self.remove(&path),
            5..=8 => self.rename(&path, &other),
            9 => self.ask(Intent::Create(&absolute)).and_then(|()| fs::create_dir(&absolute)),
            10 => self.ask(Intent::Create(&absolute)).and_then(|()| std::os::unix::fs::symlink("nowhere/x", &absolute)),
            11 if absolute.symlink_metadata().is_ok_and(|it| it.nlink() == 1 || it.is_dir()) => {
                let mode = fs::Permissions::from_mode([0o700, 0o755][random.usize(..2)]);
                self.ask(Intent::ChangeMode(&absolute)).and_then(|()| fs::set_permissions(&absolute, mode))
            }
            12 => {
                let intent = Intent::Link { from: &absolute, to: &other_absolute };
                self.ask(intent).and_then(|()| fs::hard_link(&absolute, &other_absolute))
            }
            _ => self.ask(Intent::Rename { from: &absolute, to: &other_absolute, exchange: true }).and_then(|()| {
                let root = toolcrib_sys::fs::open_directory_by_path(&self.project.root)?;
                toolcrib_sys::fs::exchange(root, path.as_ref(), other.as_ref())
            }),
        };
        if outcome.is_ok() { format!("call {kind} on {path} and {other}\n") } else { String::new() }
    }
}

#[test]
fn any_calls_are_undone_and_redone_exactly() {
    for seed in 0..45 {
        let method = if seed % 3 == 0 { Method::Sweep { confined: false } } else { Method::Broker };
        let files =
            [("a", "one"), ("b", "two"), ("d/a", "three"), ("d/d/b", "four"), ("e/e/a", "five"), ("e/b", "six")];
        let project = Project::with(&files, |_| {});
        let first = project.tree();

        let mut random = fastrand::Rng::with_seed(seed);
        let mut calls = format!("seed {seed}\n");
        for _ in 0..random.u8(1..=3) {
            let mut command = project.start(method);
            for _ in 0..60 {
                calls += &command.make_any_call(&mut random);
            }
            calls += &command.end();
        }
        let last = project.tree();
        if last == first {
            continue;
        }

        project.undo(Undo::default().since("chg_1".to_owned())).unwrap_or_else(|error| panic!("{calls}{error}"));
        assert_eq!(project.tree(), first, "{calls}");
        let undo = project.journal.changes(1, &Call::default()).unwrap().remove(0).id;
        project.undo(Undo::default().id(undo)).unwrap_or_else(|error| panic!("{calls}{error}"));
        assert_eq!(project.tree(), last, "{calls}");
    }
}

#[test]
fn moves_across_the_edge_of_a_rebuildable_directory_are_undone() {
    for method in [Method::Broker, Method::Sweep { confined: false }] {
        let files = [("data/x", "work"), ("a", "old"), ("node_modules/p/y", "built"), ("node_modules/q/z", "also")];
        let project = Project::with(&files, |_| {});
        let first = project.tree();

        let mut command = project.start(method);
        command.rename("data", "node_modules/data").unwrap();
        command.rename("node_modules/p/y", "a").unwrap();
        command.rename("node_modules/q", "q").unwrap();
        command.end();
        project.undo(Undo::default()).unwrap();
        assert_eq!(project.tree(), first, "{method:?}");

        let mut command = project.start(method);
        command.rename("data/x", "node_modules/x").unwrap();
        for path in ["x", "p/y", "p", "q/z", "q", ""] {
            command.remove(format!("node_modules/{path}").trim_end_matches('/')).unwrap();
        }
        assert!(command.end().contains("deleted node_modules, which"), "{method:?}");
        project.undo(Undo::default()).unwrap();
        assert_eq!(project.text("data/x").as_deref(), Some("work"));
    }
}

#[test]
fn a_new_cache_is_no_change() {
    let project = Project::with(&[], |_| {});
    let mut command = project.start(Method::Broker);
    for directory in ["cache", "__pycache__"] {
        let path = project.root.join(directory);
        command.ask(Intent::Create(&path)).and_then(|()| fs::create_dir(&path)).unwrap();
        command.write(&format!("{directory}/x"), "built").unwrap();
    }
    command.write("cache/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55").unwrap();
    assert_eq!(command.end(), "");
}

#[test]
fn what_a_person_saves_after_the_command_stays_theirs() {
    let project = Project::with(&[("kept", "old"), ("again", "old"), ("plain", "old")], |_| {});
    let mut command = project.start(Method::Broker);
    for path in ["kept", "again", "plain", "new"] {
        command.write(path, "the command's").unwrap();
    }
    command.pause();
    for path in ["kept", "again", "new"] {
        fs::write(project.root.join(path), "the person's").unwrap();
    }
    command.remove("again").unwrap();
    assert!(command.end().contains("someone else saved kept"));

    project.undo(Undo::default()).unwrap();
    let texts = ["kept", "again", "new", "plain"].map(|path| project.text(path).unwrap());
    assert_eq!(texts, ["the person's", "the person's", "the person's", "old"]);
    project
        .undo(Undo::default().id("chg_2".to_owned()).path("kept".to_owned()))
        .unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(project.text("kept").as_deref(), Some("old"));
}

#[test]
fn no_version_is_lost_when_a_person_and_a_command_write_in_turns() {
    let project = Project::with(&[("twice", "old"), ("edited", "old"), ("aside", "old"), ("b", "old")], |_| {});
    let mut command = project.start(Method::Broker);
    for path in ["twice", "edited"] {
        command.write("temporary", "the command's").and_then(|()| command.rename("temporary", path)).unwrap();
    }
    command.rename("aside", "aside.bak").and_then(|()| command.remove("b")).unwrap();
    command.pause();
    for path in ["twice", "edited", "aside"] {
        fs::write(project.root.join(path), "the person's").unwrap();
    }
    command.write("temporary", "again").and_then(|()| command.rename("temporary", "twice")).unwrap();
    command.rename("aside.bak", "aside").unwrap();
    assert!(command.end().contains("someone else saved aside, twice"));

    let texts = || ["twice", "edited", "aside", "b"].map(|path| project.text(path).unwrap());
    project.undo(Undo::default()).unwrap();
    assert_eq!(texts(), ["the person's", "the person's", "old", "old"]);
    for (id, path) in [("chg_1", "twice"), ("chg_2", "edited"), ("chg_1", "aside")] {
        project.undo(Undo::default().id(id.to_owned()).path(path.to_owned())).unwrap();
    }
    assert_eq!(texts(), ["old", "old", "the person's", "old"]);
}

#[test]
fn a_save_after_a_background_process_has_ended_is_not_its_work() {
    let project = Project::with(&[("notes", "old"), ("b", "old")], |_| {});
    let mut command = project.start(Method::Broker);
    command.write("notes", "the process's").and_then(|()| command.remove("b")).unwrap();
    drop(command.recording);
    drop(command.recorder);

    fs::write(project.root.join("notes"), "the person's").unwrap();
    project.undo(Undo::default()).unwrap();
    assert_eq!(["notes", "b"].map(|path| project.text(path).unwrap()), ["the person's", "old"]);
}

#[test]
fn a_write_past_the_limit_is_refused_and_the_rest_comes_back() {
    let large = "x".repeat(3 << 20);
    let project = Project::with(&[("one", &large), ("two", &large)], |config| {
        config.max_undo_bytes = serde_json::from_str("1048576").unwrap()
    });
    let mut command = project.start(Method::Broker);
    command.remove("one").unwrap();
    assert_eq!(Errno::from_io_error(&command.remove("two").unwrap_err()), Some(Errno::DQUOT));
    command.rename("two", "moved").unwrap();
    assert!(command.end().contains("with two, the files come to over 4 MiB"));

    project.undo(Undo::default()).unwrap();
    assert!(project.text("one") == Some(large.clone()) && project.text("two") == Some(large));
}

#[test]
fn a_running_process_is_cut_and_keeps_its_open_file() {
    let project = Project::with(&[("a", "old"), ("log", "first\n")], |_| {});
    let mut command = project.start(Method::Broker);
    command.remove("a").unwrap();
    let mut log = command.open("log", true).unwrap();
    log.write_all(b"second\n").unwrap();
    command.processes.0.insert(log.metadata().map(|it| (it.dev(), it.ino())).unwrap());

    // The call ends, and the process goes on.
    let Command { recording, recorder: Some(mut recorder), processes, .. } = command else { unreachable!() };
    std::thread::scope(|scope| {
        let server = scope.spawn(|| {
            project.runtime.block_on(recording.finish(&Call::default(), Some(0)));
            project.undo(Undo::default())
        });
        while !server.is_finished() {
            recorder.serve(&processes);
            std::thread::yield_now();
        }
        server.join().unwrap().unwrap();
    });
    assert_eq!([project.text("a").unwrap(), project.text("log").unwrap()], ["old", "first\nsecond\n"]);

    drop((recorder, log));
    let changes = project.journal.changes(1, &Call::default()).unwrap();
    assert!(changes[0].in_background && changes[0].paths == ["log"]);
    project.undo(Undo::default()).unwrap();
    assert_eq!(project.text("log").as_deref(), Some("first\n"));
    assert_eq!(project.undo(Undo::default()).unwrap_err().code(), ErrorCode::NotFound);
}
