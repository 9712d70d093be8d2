//! The classifier on real directories and real repositories.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::{Config, Result};

use super::Class::{self, Git, Ignored, Protected, Rebuildable, Secret, Work};
use super::{Classifier, Settings};

const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n# a cache\n";

struct Project {
    _scratch: tempfile::TempDir,
    root: PathBuf,
}

impl Project {
    /// The root has a rebuildable name, which must count for nothing.
    fn new(files: &[(&str, &str)]) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let project =
            Self { root: scratch.path().canonicalize().unwrap().join("node_modules/root"), _scratch: scratch };
        fs::create_dir_all(&project.root).unwrap();
        for (path, content) in files {
            project.write(path, content);
        }
        project
    }

    fn write(&self, path: &str, content: &str) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Has a repository in `directory` track these paths. False means that there is no git.
    fn track(&self, directory: &str, paths: &[&str]) -> bool {
        crate::testing::track(&self.root.join(directory), paths)
    }

    fn classifier_with(&self, undo_skip: &[&str]) -> Result<Arc<Classifier>> {
        let mut config = Config::default();
        config.state_dir = Some(self.root.join("state"));
        config.undo_skip = undo_skip.iter().map(|pattern| pattern.to_string()).collect();
        Classifier::new(Settings::new(&config, [self.root.as_path()]))
    }

    fn classifier(&self) -> Arc<Classifier> {
        self.classifier_with(&[]).unwrap()
    }

    /// A path that ends in `/` is a directory.
    #[track_caller]
    fn assert_classes(&self, classifier: &Arc<Classifier>, expected: &[(&str, Class)]) {
        let mut lookup = classifier.lookup();
        for (path, class) in expected {
            let absolute = self.root.join(path.trim_end_matches('/'));
            assert_eq!(lookup.class_of(&absolute, path.ends_with('/')), *class, "{path}");
        }
    }
}

#[test]
fn secrets_and_own_files_and_gits_are_known_by_name_wherever_they_lie() {
    let project = Project::new(&[]);
    let expected = [
        ("src/main.rs", Work),
        ("tmp/notes", Work),
        (".ENV", Secret),
        (".env.example", Work),
        ("node_modules/a/.env", Secret),
        ("home/.ssh/config", Secret),
        ("State/journal/1", Protected),
        ("statement", Work),
        (".git/", Git),
        ("sub/.git", Git),
        ("sub/.GIT/refs/heads/node_modules/x", Git),
        (".github/workflows/ci.yml", Work),
    ];
    project.assert_classes(&project.classifier(), &expected);
}

#[test]
fn only_what_a_tool_can_make_again_is_rebuildable() {
    let project = Project::new(&[
        ("pyvenv.cfg", ""),
        ("CACHEDIR.TAG", TAG),
        (".venv/pyvenv.cfg", ""),
        (".venv/CACHEDIR.TAG", TAG),
        (".venv/lib/x.py", ""),
        (".venv/notes/x", ""),
        ("target/CACHEDIR.TAG", TAG),
        ("forged/CACHEDIR.TAG", "not the signature, though it is long enough to be one"),
        ("lib/x.py", ""),
    ]);
    let classifier = project.classifier();
    let expected = [
        ("a/node_modules/b/c.js", Rebuildable),
        ("a/node_modules", Work),
        ("a/__pycache__/", Rebuildable),
        (".venv/", Work),
        (".venv/pyvenv.cfg", Work),
        (".venv/notes/x", Work),
        (".venv/lib/x.py", Rebuildable),
        ("target/debug/x", Rebuildable),
        ("forged/x", Work),
        ("lib/x.py", Work),
    ];
    project.assert_classes(&classifier, &expected);

    let entries = [(".venv", false), (".venv/lib", true), (".venv/notes", false), ("target", true), ("lib", false)];
    for (directory, is_rebuildable) in entries {
        let path = project.root.join(directory);
        let parent = File::open(path.parent().unwrap()).unwrap();
        assert_eq!(classifier.is_rebuildable_entry(&parent, &path), is_rebuildable, "{directory}");
    }
    let nested = project.root.join(".venv/lib/a/__pycache__/b.pyc");
    assert_eq!(classifier.lookup().rebuildable_top(&nested, false), Some(project.root.join(".venv/lib")));
}

#[test]
fn a_lookup_goes_by_the_marks_that_it_first_saw() {
    let project = Project::new(&[(".venv/pyvenv.cfg", ""), ("src/a", "")]);
    let mut lookup = project.classifier().lookup();
    let mut top = |path: &str| lookup.rebuildable_top(&project.root.join(path), false);
    assert_eq!([top(".venv/pyvenv.cfg"), top("src/CACHEDIR.TAG")], [None, None]);

    fs::remove_file(project.root.join(".venv/pyvenv.cfg")).unwrap();
    project.write("src/CACHEDIR.TAG", TAG);
    assert_eq!([top(".venv/bin/python"), top("src/a")], [Some(project.root.join(".venv/bin")), None]);
}

#[test]
fn a_tracked_file_is_never_ignored_or_rebuildable() {
    let project = Project::new(&[
        (".gitignore", "out/\n*.log\n"),
        (".ignore", "hidden.txt\n"),
        ("out/deep/kept", ""),
        ("kept.log", ""),
        ("node_modules/patched/index.js", ""),
        ("node_modules/clone/own.js", ""),
    ]);
    if !project.track("node_modules/clone", &["own.js"]) {
        return;
    }
    project.track("", &["out/deep/kept", "kept.log", "node_modules/patched/index.js"]);

    let classifier = project.classifier();
    let expected = [
        ("out/deep/kept", Work),
        ("out/deep/", Work),
        ("out/deep/other", Ignored),
        ("out/other/", Ignored),
        ("kept.log", Work),
        ("other.log", Ignored),
        ("hidden.txt", Work),
        ("node_modules/patched/index.js", Work),
        ("node_modules/patched/other.js", Rebuildable),
        ("node_modules/clone/own.js", Work),
        ("node_modules/clone/.git/HEAD", Git),
    ];
    project.assert_classes(&classifier, &expected);

    let mut lookup = classifier.lookup();
    assert_eq!(lookup.rebuildable_top(&project.root.join("node_modules/patched/index.js"), false), None);
    assert!(lookup.holds_tracked(&project.root.join("node_modules")));
    assert!(!lookup.holds_tracked(&project.root.join("node_modules/patch")));

    project.write("other.log", "");
    project.track("", &["other.log"]);
    project.assert_classes(&classifier, &[("other.log", Work)]);
}

#[test]
fn undo_skip_adds_to_the_table_and_takes_from_it() {
    let project = Project::new(&[]);
    let classifier = project.classifier_with(&["build", "/web/dist/", "!/vendored/node_modules"]).unwrap();
    let expected = [
        ("a/build/x", Rebuildable),
        ("a/build", Work),
        ("web/dist/x", Rebuildable),
        ("a/web/dist/x", Work),
        ("vendored/node_modules/x", Work),
        ("node_modules/x", Rebuildable),
    ];
    project.assert_classes(&classifier, &expected);

    let sent = serde_json::to_string(classifier.settings()).unwrap();
    project.assert_classes(&Classifier::new(serde_json::from_str(&sent).unwrap()).unwrap(), &expected);
}

#[test]
fn a_mistake_in_undo_skip_is_reported_at_once() {
    let project = Project::new(&[]);
    let absolute = project.root.join("build");
    for pattern in ["a{b", "", "/", "# build", "../build", "./build", "~/build", absolute.to_str().unwrap()] {
        let error = project.classifier_with(&[pattern]).err().expect(pattern);
        assert!(error.message().starts_with("setting `undo_skip` is invalid: "), "{error}");
    }
}

#[test]
fn a_path_is_beneath_another_only_by_whole_names() {
    let rest =
        |top: &str, path: &'static str| super::names::relative_to(top.as_ref(), path.as_ref()).and_then(Path::to_str);
    assert_eq!([rest("/a", "/a"), rest("/a", "/a/b/c"), rest("/", "/a")], [Some(""), Some("b/c"), Some("a")]);
    assert_eq!([rest("/a", "/ab"), rest("/a/b", "/a")], [None, None]);
}
