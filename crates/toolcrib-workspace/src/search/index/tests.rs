//! Indexed and plain searches must agree, whatever happens to the tree between them.

use std::fs;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use toolcrib_core::Config;
use toolcrib_core::files::{Search, Selection, Walk, Yield};
use toolcrib_sys::fs as sys;
use toolcrib_sys::map::WritableMap;

use super::build::{self, Extent};
use super::{Filter, Query, Sieve, Verdict, save};
use crate::cancellation::Cancellation;
use crate::jail::Jail;
use crate::search::Tree;
use crate::search::grep;
use crate::search::listing;
use crate::testing::lacks_inotify;

const WORDS: &[&str] = &[
    "alpha_one",
    "ALPHA_ONE",
    "beta_two",
    "gamma(3)",
    "Kelvins",
    "\u{212a}elvin\u{17f}",
    "café_crème",
    "CAFÉ_CRÈME",
    "日本語の説明",
];
const PATTERNS: &[&str] = &[
    "alpha_one",
    r"gamma\(3\)",
    "kelvins",
    "café_crème",
    "日本語の説明",
    "beta_two|alpha_one",
    "beta_two|.",
    "(beta_two)?alpha",
    "(?:beta_two )+gamma",
    r"^alpha_\w+$",
    r"alpha_one\nbeta_two",
    r"(?-u)BETA_[t]wo",
];

/// Two views of one directory: with an index that the test refreshes itself, and with none.
struct Pair {
    _scratch: tempfile::TempDir,
    root: PathBuf,
    indexed: Tree,
    plain: Tree,
}

impl Pair {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("repository/root");
        fs::create_dir_all(&root).unwrap();
        fs::create_dir_all(root.join("../.git/info")).unwrap();
        let mut config = Config::default();
        (config.fs_root, config.search_index) = (Some(root.clone()), false);
        let tree = || tree_of(config.clone(), None);
        let (indexed, plain) = (tree(), tree());
        indexed.index.0.start_watching();
        Self { _scratch: scratch, root, indexed, plain }
    }

    fn refresh(&self) {
        build::refresh(&self.indexed.index.0, Extent::Changed).unwrap();
    }

    fn store(&self) -> PathBuf {
        self.root.join("../../state/index/store")
    }

    /// As a new process, which has only what is on disk.
    fn restart(&mut self, is_watched: bool) {
        self.indexed = tree_of((*self.plain.config).clone(), Some(self.store()));
        if is_watched {
            self.indexed.index.0.start_watching();
        }
    }

    fn save(&self) {
        std::thread::sleep(build::SETTLING);
        save::update(&self.indexed.index.0).unwrap();
    }

    fn is_saved(&self, path: &str) -> bool {
        let stat = sys::stat_link(&self.root.join(path));
        stat.ok().zip(self.indexed.index.saved()).is_some_and(|(stat, saved)| saved.place(&stat).is_some())
    }

    fn filter(&self, path: &str) -> Option<Filter> {
        let path = self.root.join(path);
        let listed = self.indexed.index.listed(path.parent()?)?;
        listed.entries.all.iter().find(|entry| Some(&*entry.name) == path.file_name())?.filter.clone()
    }

    /// The number of files that match, given that both views agree on all of the result.
    #[track_caller]
    fn agree(&self, request: Search) -> usize {
        let (request, cancellation) = (request.limit(1000), Cancellation::default());
        let walk = Walk::default().selection(request.selection.clone()).include_directories(true).limit(100_000);
        let [indexed, plain] = [&self.indexed, &self.plain].map(|tree| {
            let found = grep::run(tree, &request, &cancellation);
            (
                found.as_ref().map_or(0, |found| found.total_files),
                format!("{found:?} {:?}", listing::list(tree, &walk, &cancellation)),
            )
        });
        assert_eq!(indexed, plain, "{request:?}");
        plain.0
    }
}

fn content(random: &mut Rng) -> Vec<u8> {
    let piece = |_| [WORDS[random.usize(..WORDS.len())], [" ", "\n"][random.usize(..2)]].concat();
    let text: String = (0..3).map(piece).collect();
    match random.usize(..10) {
        0 => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        1 => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        2 => text.chars().filter_map(|character| u8::try_from(character).ok()).collect(),
        3 => text.replace('\n', "\r\n").into(),
        4 => text.replace('\n', "\r").into(),
        5 => format!("\0\0\0{text}").into(),
        _ => text.into(),
    }
}

/// One change of the kinds that editors, shells and git make. Many fail on the tree as it stands, which is fine.
fn change(root: &Path, random: &mut Rng) -> std::io::Result<()> {
    let mut pick = |names: &[&str]| names[random.usize(..names.len())].to_owned();
    let [directory, other] = [(); 2].map(|()| root.join(pick(&["", "a", "b", "a/c", "b/c", "a/c/d", "tmp"])));
    let [file, twin] = [&directory, &other].map(|directory| directory.join(pick(&["x.txt", "y.txt", "z.log", ".env"])));
    let rules = pick(&["", "*.log", "c/", "x.txt\n!a/x.txt"]);
    let rule_file = pick(&[".gitignore", ".ignore", "a/.gitignore", "../.gitignore", "../.git/info/exclude"]);
    match random.usize(..20) {
        0..=8 => fs::create_dir_all(&directory).and_then(|()| fs::write(file, content(random))),
        9 | 10 => {
            fs::write(root.join("../saved"), content(random)).and_then(|()| fs::rename(root.join("../saved"), file))
        }
        11 => fs::remove_file(file),
        12 => fs::rename(file, twin),
        13 | 14 if directory != root => fs::rename(directory, other),
        15 if directory != root => fs::remove_dir_all(directory),
        16 if directory == root && other == root => fs::hard_link(file, twin),
        _ => fs::write(root.join(rule_file), rules),
    }
}

#[test]
fn indexed_and_plain_results_are_always_equal() {
    if lacks_inotify() {
        return;
    }
    let (mut with_matches, mut with_filters) = (0, 0);
    for seed in 0..6 {
        let (pair, mut random) = (Pair::new(), Rng::with_seed(seed));
        for _ in 0..150 {
            let _ = change(&pair.root, &mut random);
            let pattern = PATTERNS[random.usize(..PATTERNS.len())];
            let selection = Selection::default().path(["", "", "", "a"][random.usize(..4)]);
            let request = Search::default().selection(selection).pattern(pattern).multiline(pattern.contains(r"\n"));
            let wanted = [Yield::Lines, Yield::Contents][random.usize(..2)];
            with_matches += usize::from(pair.agree(request.ignore_case(random.bool()).wanted(wanted)) > 0);
            with_filters += usize::from(["x.txt", "a/y.txt", "b/x.txt"].iter().any(|path| pair.filter(path).is_some()));
            if random.bool() {
                pair.refresh();
            }
        }
    }
    assert!(with_matches > 200 && with_filters > 200, "the test hardly used the index: {with_matches}, {with_filters}");
}

#[test]
fn results_stay_equal_across_restarts_and_damage() {
    let (mut with_matches, mut with_filters) = (0, 0);
    for seed in 0..4 {
        let (mut pair, mut random) = (Pair::new(), Rng::with_seed(seed));
        pair.restart(false);
        for _ in 0..150 {
            let _ = change(&pair.root, &mut random);
            match random.usize(..8) {
                0 | 1 => pair.save(),
                2 => drop(build::refresh(&pair.indexed.index.0, [Extent::Changed, Extent::All][random.usize(..2)])),
                3 => pair.restart(random.bool()),
                4 => {
                    let mut bytes = fs::read(pair.store()).unwrap_or(vec![0]);
                    let (from, to) = (random.usize(..=bytes.len()), random.usize(..=bytes.len()));
                    match random.usize(..4) {
                        0 => bytes.truncate(from),
                        1 => bytes[from.min(to)..to].fill(0),
                        _ => bytes[from..].iter_mut().take(9).for_each(|byte| *byte &= random.u8(..)),
                    }
                    let _ = fs::remove_file(pair.store());
                    let _ = fs::write(pair.store(), &bytes);
                    pair.restart(random.bool());
                }
                _ => {}
            }
            let request = Search::default().pattern(PATTERNS[random.usize(..6)]).ignore_case(random.bool());
            with_matches += usize::from(pair.agree(request) > 0);
            with_filters += usize::from(["x.txt", "a/y.txt", "b/x.txt"].iter().any(|path| pair.is_saved(path)));
        }
    }
    assert!(with_matches > 150 && with_filters > 100, "the test hardly used the store: {with_matches}, {with_filters}");
}

#[test]
fn a_tracked_file_is_searched_whatever_hides_it_and_only_while_it_is_tracked() {
    let mut pair = Pair::new();
    let tracked = ["api.gen", "out/deep/kept", "tmp/kept", "node_modules/patched/kept"];
    for path in tracked.iter().chain(&["plain", "other.gen", "out/other", "out/deep/other", "tmp/other"]) {
        fs::create_dir_all(pair.root.join(path).parent().unwrap()).unwrap();
        fs::write(pair.root.join(path), "a_rare_identifier").unwrap();
    }
    fs::write(pair.root.join(".gitignore"), "*.gen\nout/\n").unwrap();
    if !crate::testing::track(&pair.root, &tracked) {
        return;
    }
    let search = |pattern: &str| Search::default().pattern(pattern).limit(9);

    let found = grep::run(&pair.plain, &search("a_rare_identifier"), &Cancellation::default()).unwrap();
    let paths: Vec<&str> = found.files.iter().map(|file| file.path.as_str()).collect();
    assert_eq!(paths, ["api.gen", "node_modules/patched/kept", "out/deep/kept", "plain", "tmp/kept"]);
    assert_eq!((found.skipped.ignored, found.skipped.first_ignored_dir.as_deref()), (4, Some("tmp")));

    for is_watched in [false, true] {
        crate::testing::track(&pair.root, &tracked);
        pair.restart(is_watched);
        pair.save();
        build::refresh(&pair.indexed.index.0, Extent::Changed);
        assert_eq!(["a_rare_identifier", "absent_everywhere"].map(|pattern| pair.agree(search(pattern))), [5, 0]);

        // No event in the tree says that these files are no longer tracked.
        fs::remove_file(pair.root.join(".git/index")).unwrap();
        assert_eq!(["a_rare_identifier", "absent_everywhere"].map(|pattern| pair.agree(search(pattern))), [1, 0]);
    }
}

#[test]
fn a_damaged_store_is_written_again() {
    let mut pair = Pair::new();
    fs::write(pair.root.join("f"), "some words and a_rare_identifier").unwrap();
    pair.restart(false);
    pair.save();
    let sound = fs::read(pair.store()).unwrap();
    fs::remove_file(pair.store()).unwrap();
    fs::write(pair.store(), [&sound[..64], &[0; 8], &sound[72..]].concat()).unwrap();
    pair.restart(false);
    assert_eq!(pair.agree(Search::default().pattern("a_rare_identifier")), 1);
    pair.save();
    assert_eq!(fs::read(pair.store()).unwrap(), sound);
}

#[test]
fn every_column_of_every_block_answers_for_its_own_file() {
    if lacks_inotify() {
        return;
    }
    let (mut pair, mut random) = (Pair::new(), Rng::with_seed(3));
    for number in 0..1500 {
        let filler: String = (0..[10, 10, 300, 3000][number % 4]).map(|_| random.alphanumeric()).collect();
        let text = if number % 97 == 96 { "\0\0\0\0".into() } else { format!("{filler} word_{}_", number % 50) };
        fs::write(pair.root.join(number.to_string()), text).unwrap();
    }
    pair.restart(false);
    pair.save();
    for is_watched in [false, true] {
        pair.restart(is_watched);
        build::refresh(&pair.indexed.index.0, Extent::Changed);
        let found = (0..25).map(|word| Search::default().pattern(format!("word_{word}_|word_{}_", word + 25)));
        assert_eq!(found.map(|request| pair.agree(request)).sum::<usize>(), 1485);
    }
    let listed = pair.indexed.index.listed(&pair.root).unwrap();
    let mut sieve = Sieve::default();
    let query = Query::of(&Search::default().pattern("absent_everywhere")).unwrap();
    assert_eq!(listed.entries.places.len(), 1500);
    let verdicts: Vec<Verdict> = (0..1500).map(|at| listed.entries.verdict(at, &query, &mut sieve)).collect();
    let count = |wanted| verdicts.iter().filter(|verdict| **verdict == wanted).count();
    assert_eq!([Verdict::NoMatch, Verdict::Binary].map(count), [1485, 15]);
}

#[test]
fn a_process_never_uses_the_store_of_one_that_may_read_more() {
    let pair = Pair::new();
    fs::write(pair.root.join("secret"), "a_rare_identifier").unwrap();
    std::thread::sleep(build::SETTLING);
    let saves_the_secret = |denied: &[&str]| {
        let mut config = (*pair.plain.config).clone();
        (config.search_index, config.state_dir) = (true, Some(pair.root.join("../../state")));
        config.deny_paths.extend(denied.iter().map(|name| name.to_string()));
        let site = crate::Site::new(config, &Default::default()).unwrap();
        let index = site.workspace.index(&site.jail, &site.config, &site.state);
        save::update(&index.0).unwrap();
        index.saved().unwrap().place(&sys::stat_link(&pair.root.join("secret")).unwrap()).is_some()
    };
    assert_eq!([&[][..], &["secret"], &[]].map(saves_the_secret), [true, false, true]);
}

#[test]
fn changes_during_a_build_are_never_lost() {
    if lacks_inotify() {
        return;
    }
    let (pair, mut random) = (Pair::new(), Rng::with_seed(7));
    for _ in 0..60 {
        std::thread::scope(|scope| {
            scope.spawn(|| pair.refresh());
            (0..5).for_each(|_| drop(change(&pair.root, &mut random)));
        });
        pair.agree(Search::default().pattern("alpha_one"));
    }
}

#[test]
fn a_change_always_scans_and_a_denied_file_has_no_filter() {
    if lacks_inotify() {
        return;
    }
    let pair = Pair::new();
    let (file, outside) = (pair.root.join("f"), pair.root.join("../link"));
    fs::write(&file, "nothing yet").unwrap();
    fs::write(pair.root.join(".env"), "a secret").unwrap();
    pair.refresh();
    let request = Search::default().pattern("a_new_identifier").limit(9);
    assert!(!Query::of(&request).unwrap().admits(&pair.filter("f").unwrap()));
    assert!(pair.filter(".env").is_none());

    // The kernel does not report a write through a link made outside the tree, so this shows who trusts the index.
    fs::hard_link(&file, &outside).unwrap();
    fs::write(&outside, "a_new_identifier").unwrap();
    let matches = |request: &Search| grep::run(&pair.indexed, request, &Cancellation::default()).unwrap().total_files;
    assert_eq!(matches(&request.clone().for_change(true)), 1);
    pair.indexed.index.0.cursor().unwrap().distrust_all();
    pair.refresh();
    assert!(pair.filter("f").is_none(), "a file with several links is always scanned");
    assert_eq!(matches(&request), 1);
}

#[test]
fn an_overflowing_event_queue_means_scanning() {
    if lacks_inotify() {
        return;
    }
    let pair = Pair::new();
    fs::create_dir(pair.root.join("quiet")).unwrap();
    fs::write(pair.root.join("quiet/f"), "nothing yet").unwrap();
    pair.refresh();
    let capacity: usize = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap().trim().parse().unwrap();
    (0..capacity).for_each(|round| drop(fs::File::create(pair.root.join(format!("noise{}", round % 2))).unwrap()));
    fs::write(pair.root.join("quiet/f"), "a_new_identifier").unwrap();
    assert_eq!(pair.agree(Search::default().pattern("a_new_identifier")), 1);
}

fn tree_of(config: Config, store: Option<PathBuf>) -> Tree {
    let (jail, config) = (Arc::new(Jail::new(&config).unwrap()), Arc::new(config));
    Tree { index: Arc::new(super::Index::new(&jail, &config, &Arc::default(), store)), jail, config }
}

#[test]
fn only_a_large_tree_starts_the_index_which_then_checks_itself() {
    if lacks_inotify() {
        return;
    }
    let pair = Pair::new();
    let mut config = (*pair.plain.config).clone();
    config.search_index = true;
    let tree = tree_of(config, None);
    let search = || grep::run(&tree, &Search::default().pattern("x"), &Cancellation::default()).unwrap();
    search();
    assert_eq!(Arc::strong_count(&tree.index.0), 1, "no thread should hold the index");
    (0..2000).for_each(|number| fs::write(pair.root.join(number.to_string()), "text").unwrap());
    search();
    assert!(wait_until(&|| tree.index.listed(&pair.root).is_some()));

    // No event reports this write. The thread must find it by itself, shortly before its trust would run out.
    fs::hard_link(pair.root.join("7"), pair.root.join("../link")).unwrap();
    fs::write(pair.root.join("../link"), "a_new_identifier").unwrap();
    let half_a_minute = Duration::from_secs(30);
    tree.index.0.cursor().unwrap().renew_trust(Duration::from_secs(300) - half_a_minute);
    tree.index.0.wake();
    assert!(wait_until(&|| tree.index.0.cursor().unwrap().trust_left() > half_a_minute));
    let found = grep::run(&tree, &Search::default().pattern("a_new_identifier").limit(9), &Cancellation::default());
    assert_eq!(found.unwrap().total_files, 1);

    let shared = Arc::downgrade(&tree.index.0);
    drop(tree);
    assert!(wait_until(&|| shared.strong_count() == 0), "the thread outlived its toolbox");
}

fn wait_until(holds: &dyn Fn() -> bool) -> bool {
    (0..12_000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        holds()
    })
}

#[test]
fn a_running_server_outlives_damage_to_its_store_and_writes_it_again() {
    if lacks_inotify() {
        return;
    }
    let mut pair = Pair::new();
    (0..2000).for_each(|number| fs::write(pair.root.join(number.to_string()), format!("word_{number}_")).unwrap());
    std::thread::sleep(build::SETTLING);
    let mut config = (*pair.plain.config).clone();
    config.search_index = true;
    pair.indexed = tree_of(config, Some(pair.store()));
    let is_in_use = || pair.indexed.index.listed(&pair.root).is_some_and(|it| it.entries.places.len() == 2000);
    let search = || assert_eq!(pair.agree(Search::default().pattern("word_77_")), 1);
    search();
    for is_cut in [false, true] {
        assert!(wait_until(&is_in_use));
        // With the thread at rest, only the search can find the damage.
        std::thread::sleep(Duration::from_millis(1500));
        let file = fs::File::options().write(true).open(pair.store()).unwrap();
        if is_cut { file.set_len(0) } else { file.write_all_at(&[0; 2000], 64) }.unwrap();
        search();
        assert!(wait_until(&|| file.metadata().unwrap().nlink() == 0), "it was not replaced");
    }
}

#[test]
fn a_reported_write_that_left_the_times_alone_is_never_lost() {
    if lacks_inotify() {
        return;
    }
    let mut pair = Pair::new();
    fs::write(pair.root.join("f"), [b'.'; 100]).unwrap();
    let file = fs::File::options().read(true).write(true).open(pair.root.join("f")).unwrap();
    let mut map = WritableMap::new(&file).unwrap();
    // Only the first write to a page changes the times.
    map[0] = b'x';
    pair.restart(true);
    pair.save();
    pair.refresh();
    map[..16].copy_from_slice(b"a_new_identifier");
    drop((map, file));
    let finds_it = |pair: &Pair| assert_eq!(pair.agree(Search::default().pattern("a_new_identifier")), 1);
    for _ in 0..3 {
        finds_it(&pair);
        pair.refresh();
        finds_it(&pair);
        pair.indexed.index.0.cursor().unwrap().distrust_all();
    }
    pair.save();
    pair.restart(false);
    finds_it(&pair);
}
