//! The overlay's steps, carried out on a model of a file system that refuses what a real one would.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::{Overlay, Step};
use crate::store::{Rights, State};

#[derive(Clone, Debug, Default, PartialEq)]
struct Model(BTreeMap<PathBuf, State>);

impl Model {
    fn at(&self, path: &Path) -> State {
        self.0.get(path).cloned().unwrap_or(State::Absent)
    }

    fn has_parent(&self, path: &Path) -> bool {
        path.parent().is_some_and(|parent| parent == "/" || self.at(parent).is_directory())
    }

    /// Carries the step out, unless a file system would refuse it.
    fn try_step(&mut self, step: &Step) -> bool {
        match step {
            Step::Set { path, before, after } => {
                let changes_kind = before.kind() != after.kind();
                let has_children = self.0.keys().any(|other| other.parent() == Some(&path.0));
                if self.at(&path.0) != *before
                    || !self.has_parent(&path.0)
                    || (changes_kind && (has_children || !(before.is_absent() || after.is_absent())))
                {
                    return false;
                }
                self.0.insert(path.0.clone(), after.clone());
                self.0.retain(|_, state| !state.is_absent());
            }
            Step::Rename { from, to, moved, .. } => {
                let is_there = !moved.is_absent() && self.at(&from.0) == *moved;
                if !is_there || !self.at(&to.0).is_absent() || !self.has_parent(&to.0) || to.0.starts_with(&from.0) {
                    return false;
                }
                let renamed = |path: PathBuf| match path.strip_prefix(&from.0) {
                    Ok(within) => to.0.iter().chain(within).collect(),
                    Err(_) => path,
                };
                self.0 = std::mem::take(&mut self.0).into_iter().map(|(path, state)| (renamed(path), state)).collect();
            }
        }
        true
    }

    fn random_step(&self, rng: &mut Rng) -> Step {
        let mut path = || -> PathBuf {
            (0..rng.usize(1..4)).map(|_| ["/a", "/b", "/c"][rng.usize(..3)]).collect::<String>().into()
        };
        let [one, other] = [path(), path()];
        let rights = Rights { mode: [0o700, 0o755][rng.usize(..2)], umasked: false, owner: None };
        match rng.u8(..7) {
            0 => Step::set(&one, self.at(&one), State::Absent),
            1 => Step::set(&one, self.at(&one), State::File { hash: rng.u8(..3).to_string(), size: 1, rights }),
            2 | 3 => Step::set(&one, self.at(&one), State::Directory { rights }),
            _ => Step::rename(&one, &other, self.at(&one)),
        }
    }
}

#[test]
fn the_net_steps_of_any_history_can_be_carried_out_and_give_the_same_tree() {
    let mut parked = 0;
    for seed in 0..600 {
        let mut rng = Rng::with_seed(seed);
        let mut start = Model::default();
        for _ in 0..60 {
            start.try_step(&start.random_step(&mut rng));
        }

        let mut end = start.clone();
        let mut overlay = Overlay::default();
        for _ in 0..rng.usize(1..120) {
            let step = end.random_step(&mut rng);
            if end.try_step(&step) {
                overlay.follow(&step);
            }
        }

        let mut replayed = start.clone();
        for step in overlay.net_steps() {
            assert!(replayed.try_step(&step), "seed {seed}: {step:?} cannot be done in {replayed:#?}");
            parked += usize::from(crate::history::is_parking_place(step.path()));
        }
        assert_eq!(replayed, end, "seed {seed}");
    }
    assert!(parked > 20, "only {parked} moves had to wait, so that was hardly tested");
}

#[test]
fn a_file_that_is_written_beside_another_and_renamed_over_it_is_one_step() {
    let file = |hash: &str| State::File { hash: hash.to_owned(), size: 1, rights: Rights::requested(0o644) };
    let [temporary, target] = ["/t", "/a"].map(Path::new);
    let mut overlay = Overlay::default();
    overlay.follow(&Step::set(temporary, State::Absent, file("new")));
    overlay.follow(&Step::set(target, file("old"), State::Absent));
    overlay.follow(&Step::rename(temporary, target, file("new")));
    assert_eq!(overlay.net_steps(), [Step::set(target, file("old"), file("new"))]);
}
