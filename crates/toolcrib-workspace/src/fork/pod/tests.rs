//! Both ends of a pod fork in one process. A directory stands in for the pod, and a buffer for the connection.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use toolcrib_core::{Config, Session};

use super::Workplace;
use super::archive::{Item, Put, Writer};
use crate::Site;
use crate::fork::tree::{Node, Scan};
use crate::fork::{Direction, Fork, Form, Store};
use crate::store::AnyPath;

struct Ends {
    scratch: tempfile::TempDir,
    fork: Fork,
}

/// A pod, with one process in it.
struct Pod {
    root: PathBuf,
    site: Site,
    workplace: Workplace,
}

fn site_in(directory: &Path) -> Site {
    let mut config = Config::default();
    fs::create_dir_all(directory.join("root")).unwrap();
    config.fs_root = Some(directory.join("root"));
    config.state_dir = Some(directory.join("state"));
    Site::new(config, &Session::default()).unwrap()
}

fn write(root: &Path, files: &[(&str, &str)]) {
    for (path, content) in files {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), content).unwrap();
    }
}

/// Each path, with what is there and a file's bytes.
fn contents(root: &Path) -> BTreeMap<String, (Node, Vec<u8>)> {
    let entries = Scan::of(root, &[]).unwrap().tree.0.into_iter();
    entries
        .map(|(path, it)| (path.to_string_lossy().into(), (it.node.clone(), it.read(&path).unwrap_or_default())))
        .collect()
}

impl Ends {
    fn new(files: &[(&str, &str)]) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        write(&scratch.path().join("root"), files);
        let fork = Store::open(&site_in(scratch.path())).unwrap().create("f", |_| Form::Pod).unwrap().fork;
        Self { scratch, fork }
    }

    fn new_pod(&self) -> Pod {
        let directory = tempfile::tempdir_in(self.scratch.path()).unwrap().keep();
        let site = site_in(&directory);
        let mut archive = Vec::new();
        self.fork.mirror().unwrap().pack(&mut archive, |_, _| {}).unwrap();
        Workplace::new(&site, &directory.join("ledger")).unwrap().unpack(&archive[..]).unwrap();
        Pod::process_in(site)
    }

    /// `None` if the pod is not the fork's.
    fn ask(&self, pod: &mut Pod) -> Option<Vec<u8>> {
        let differences = pod.workplace.compare(self.fork.mirror().unwrap().generation()).unwrap()?;
        let mut archive = Vec::new();
        pod.workplace.pack(differences, &mut archive).unwrap();
        Some(archive)
    }

    fn take(&self, archive: &[u8]) -> toolcrib_core::Result<()> {
        let mut mirror = self.fork.mirror().unwrap();
        mirror.receive(archive).and_then(|()| mirror.finish())
    }

    /// Returns the archive's size.
    fn copy_back(&self, pod: &mut Pod) -> usize {
        let archive = self.ask(pod).unwrap();
        if !archive.is_empty() {
            self.take(&archive).unwrap();
        }
        archive.len()
    }

    fn changed(&self) -> Vec<String> {
        self.fork.compare().unwrap().changed_paths().unwrap()
    }
}

impl Pod {
    fn process_in(site: Site) -> Self {
        let root = site.jail.root_path().unwrap().to_owned();
        Self { workplace: Workplace::new(&site, &root.with_file_name("ledger")).unwrap(), root, site }
    }
}

fn change_at_random(root: &Path, random: &mut fastrand::Rng) {
    let path = |random: &mut fastrand::Rng| -> PathBuf {
        (0..random.usize(1..4)).fold(root.to_owned(), |path, _| path.join(["a", "b", "a.b"][random.usize(..3)]))
    };
    let target = path(random);
    // Many of these fail, as when a file is in the way.
    let _ = match random.u8(..8) {
        0 | 1 => fs::write(&target, random.u32(100..999).to_string()),
        2 => fs::create_dir_all(&target),
        3 => fs::remove_file(&target).or_else(|_| fs::remove_dir_all(&target)),
        4 | 5 => fs::rename(&target, path(random)),
        6 => symlink("nowhere", &target),
        _ => fs::set_permissions(&target, fs::Permissions::from_mode([0o700, 0o755][random.usize(..2)])),
    };
}

#[test]
fn a_new_pod_has_all_that_was_copied_back_from_the_last() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let ends = Ends::new(&[("a/a/b", "1"), ("a/b", "2"), ("b", "3"), ("a.b/a", "")]);
        let mut pod = ends.new_pod();
        for _ in 0..3 {
            let mut processes = [Pod::process_in(pod.site.clone()), pod];
            for _ in 0..12 {
                for _ in 0..random.usize(..5) {
                    change_at_random(&processes[0].root, &mut random);
                }
                let archive = ends.ask(&mut processes[random.usize(..2)]).unwrap();
                // Some are lost on the way.
                if !archive.is_empty() && random.u8(..4) > 0 {
                    ends.take(&archive).unwrap();
                }
            }

            ends.copy_back(&mut processes[0]);
            pod = ends.new_pod();
            assert_eq!(contents(&pod.root), contents(&processes[0].root), "seed {seed}");
            assert!(ends.ask(&mut processes[0]).is_none(), "the old pod is still believed");
        }
    }
}

#[test]
fn secrets_and_rebuildable_directories_stay_and_do_not_count_as_deleted() {
    let ends = Ends::new(&[
        ("app.py", "app"),
        (".env", "MARKER"),
        (".ssh/known_hosts", "MARKER"),
        ("deploy", "-----BEGIN EC PRIVATE KEY-----\nMARKER\n-----END EC PRIVATE KEY-----\n"),
        (".npmrc", "fund=false\n//example.com/:_authToken=MARKER\n"),
        ("node_modules/a/.git/HEAD", "MARKER"),
        (".venv/pyvenv.cfg", "MARKER"),
        (".venv/lib/a.py", "MARKER"),
        (".venv/notes.txt", "notes"),
        ("plain/pyvenv.cfg", "MARKER"),
        ("plain/bin/python", "MARKER"),
    ]);
    let mut pod = ends.new_pod();
    let sent = contents(&pod.root);
    assert_eq!(Vec::from_iter(sent.keys()), [".npmrc", ".venv", ".venv/notes.txt", "app.py", "deploy"]);
    assert!(sent.values().all(|(_, bytes)| !String::from_utf8_lossy(bytes).contains("MARKER")));

    write(&pod.root, &[(".venv/pyvenv.cfg", "the pod's"), (".venv/bin/python", ""), ("node_modules/b.js", "")]);
    write(&pod.root, &[("new/pyvenv.cfg", ""), ("new/bin/python", "")]);
    ends.copy_back(&mut pod);
    assert_eq!(ends.changed(), [""; 0]);
}

#[test]
fn a_cache_mark_among_the_sources_hides_no_work() {
    let ends = Ends::new(&[("src/a.py", "a")]);
    let mut pod = ends.new_pod();
    let mark = "Signature: 8a477f597d28d172789f06886806bc55";
    write(&pod.root, &[("src/CACHEDIR.TAG", mark), ("src/a.py", "b"), ("top", "")]);
    ends.copy_back(&mut pod);
    assert_eq!(ends.changed(), ["src/CACHEDIR.TAG", "src/a.py", "top"]);
}

#[test]
fn a_directory_that_stops_being_rebuildable_is_copied_from_then_on() {
    let ends = Ends::new(&[]);
    let mut pod = ends.new_pod();
    let mark = "Signature: 8a477f597d28d172789f06886806bc55";
    write(&pod.root, &[("new/CACHEDIR.TAG", mark), ("new/a.py", "a"), ("fixture/node_modules/b.js", "b")]);
    ends.copy_back(&mut pod);
    assert_eq!(Vec::from_iter(contents(&ends.fork.directory.join("files/tree")).keys()), ["fixture"]);

    fs::remove_file(pod.root.join("new/CACHEDIR.TAG")).unwrap();
    ends.copy_back(&mut pod);
    assert_eq!(ends.changed(), ["fixture", "new/a.py"]);
    if crate::testing::track(&pod.root, &["fixture"]) {
        ends.copy_back(&mut pod);
        assert!(ends.new_pod().root.join("fixture/node_modules/b.js").exists());
    }
}

#[test]
fn a_file_that_was_sent_without_its_login_never_replaces_the_parents() {
    let ends = Ends::new(&[("old/.npmrc", "fund=false\n\n\n//example.com/:_authToken=MARKER\n")]);
    let mut pod = ends.new_pod();
    let blanked = fs::read_to_string(pod.root.join("old/.npmrc")).unwrap();
    write(&pod.root, &[("old/.npmrc", &blanked.replace("false", "true"))]);
    ends.copy_back(&mut pod);

    fs::rename(ends.fork.root().join("old"), ends.fork.root().join("new")).unwrap();
    for direction in [Direction::Merge, Direction::Update] {
        let exchange = ends.fork.clone().plan(direction).unwrap();
        assert!(exchange.paths.is_empty(), "{:?}", exchange.paths);
        assert!(exchange.left_out.iter().any(|finding| finding.path == "old/.npmrc"));
    }
}

#[test]
fn holes_and_the_old_part_of_the_undo_store_do_not_travel() {
    let ends = Ends::new(&[]);
    let mut pod = ends.new_pod();
    let noise: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(200_000).collect();
    let pack = fs::File::create(pod.site.state.make("journal/objects").unwrap().join("pack-1")).unwrap();
    pack.write_all_at(&noise, 0).unwrap();
    assert!(ends.copy_back(&mut pod) > noise.len());

    pack.write_all_at(b"more", noise.len() as u64).unwrap();
    fs::File::create(pod.root.join("sparse")).unwrap().write_all_at(b"end", 1 << 36).unwrap();
    assert!(ends.copy_back(&mut pod) < 2000);

    let next = ends.new_pod();
    assert_eq!(
        fs::read(next.site.state.path("journal/objects/pack-1").unwrap()).unwrap(),
        [&noise, &b"more"[..]].concat()
    );
    let sparse = next.root.join("sparse").metadata().unwrap();
    assert!(sparse.len() == (1 << 36) + 3 && sparse.blocks() < 1000);
}

#[test]
fn an_archive_that_arrived_before_a_kill_is_taken_in_and_a_torn_one_is_sent_again() {
    let ends = Ends::new(&[("a", "old")]);
    let mut pod = ends.new_pod();
    write(&pod.root, &[("a", "new"), ("b", "new")]);
    let archive = ends.ask(&mut pod).unwrap();
    let pending = ends.fork.directory.join("files/pending");

    fs::write(&pending, &archive[..archive.len() - 1]).unwrap();
    assert_eq!(ends.changed(), [""; 0]);
    fs::write(&pending, ends.ask(&mut pod).unwrap()).unwrap();
    assert_eq!(ends.changed(), ["a", "b"]);
}

#[test]
fn an_archive_writes_nothing_outside_the_mirror() {
    let ends = Ends::new(&[]);
    let decoys = ends.scratch.path().join("decoys");
    write(&decoys, &[("kept", "decoy")]);
    let before = contents(&decoys);

    let link = |path: &str| Item::Put(Put::new(path.as_ref(), Node::Link { target: AnyPath(decoys.clone()) }));
    let file = |path: &str| Item::Put(Put::new(path.as_ref(), Node::File { mode: 0o600, size: 1 }));
    let upwards = format!("files{}{}/kept", "/..".repeat(30), decoys.display());
    for (items, is_accepted) in [
        (vec![file(&upwards)], false),
        (vec![file(decoys.join("kept").to_str().unwrap())], false),
        (vec![link("files/link"), Item::Remove(AnyPath("files/link/kept".into())), file("files/link/kept")], true),
        (vec![link("state/journal")], true),
        (vec![file("files/first"), file("state/is-a-fork")], false),
    ] {
        let mut bytes = Vec::new();
        let mut archive = Writer::new(&mut bytes).unwrap();
        for item in items {
            archive.item(&item).unwrap();
            if matches!(item, Item::Put(Put { node: Node::File { .. }, .. })) {
                archive.content(b"x").unwrap();
            }
        }
        archive.finish("generation").unwrap();
        assert_eq!(ends.take(&bytes).is_ok(), is_accepted);
        assert_eq!(contents(&decoys), before);
    }
    assert!(!ends.fork.state_directory().join("journal").exists());
    assert!(!ends.fork.directory.join("files/tree/first").exists());
}
