//! Random edits in a parent and its forks, with `git merge-file` as the judge.

use std::collections::BTreeMap;
use std::process::Command;

use fastrand::Rng;

use super::{Form, Project};
use crate::support::{Ran, have};

const PATHS: [&str; 5] = ["a", "b", "d/c", "d/e/f", "g/h"];

type Files = BTreeMap<&'static str, String>;

/// No line is ever written twice, so the same edits give every diff algorithm the same hunks.
fn edited(files: &Files, random: &mut Rng) -> Files {
    let mut files = files.clone();
    for _ in 0..random.usize(1..4) {
        let path = PATHS[random.usize(..PATHS.len())];
        if random.u8(..12) == 0 {
            files.remove(path);
            continue;
        }
        let text = files.entry(path).or_default();
        let mut lines: Vec<String> = text.split_inclusive('\n').map(str::to_owned).collect();
        let start = random.usize(..=lines.len());
        let end = lines.len().min(start + random.usize(..3));
        lines.splice(start..end, (0..random.usize(..3)).map(|_| format!("{:016x}\n", random.u64(..))));
        *text = lines.concat();
    }
    files
}

/// A shell line that turns `old` into `new`.
fn script(old: &Files, new: &Files) -> String {
    let step = |path: &&str| match new.get(path) {
        Some(text) => format!("mkdir -p $(dirname {path}); printf '{}' > {path}; ", text.replace('\n', "\\n")),
        None => format!("rm {path}; "),
    };
    PATHS.iter().filter(|path| old.get(*path) != new.get(*path)).map(step).collect::<String>() + "true"
}

/// The merged files, or the paths that conflict.
fn judged(project: &Project, base: &Files, parent: &Files, fork: &Files) -> Result<Files, Vec<&'static str>> {
    let mut merged = Files::new();
    let mut conflicts = Vec::new();
    for path in PATHS {
        let outcome = match (base.get(path), parent.get(path), fork.get(path)) {
            (old, ours, theirs) if old == ours || ours == theirs => Ok(theirs.cloned()),
            (old, ours, theirs) if old == theirs => Ok(ours.cloned()),
            (old, Some(ours), Some(theirs)) => {
                let versions = [("ours", &**ours), ("old", old.map_or("", |old| old)), ("theirs", theirs)];
                let files = versions.map(|(name, text)| project.write(&format!("../{name}"), text));
                let ran = Ran::of(Command::new("git").args(["merge-file", "-p"]).args(files));
                if ran.code == Some(0) { Ok(Some(ran.stdout)) } else { Err(()) }
            }
            _ => Err(()),
        };
        match outcome {
            Ok(text) => merged.extend(text.map(|text| (path, text))),
            Err(()) => conflicts.push(path),
        }
    }
    if conflicts.is_empty() { Ok(merged) } else { Err(conflicts) }
}

#[test]
fn merges_agree_with_git_and_lose_no_edit() {
    if !have(&["git"]) {
        return;
    }
    let seeds = std::env::var("TOOLCRIB_TEST_SEEDS").map_or(12, |count| count.parse().unwrap());
    let mut clean = 0;
    let mut conflicted = 0;
    for seed in 0..seeds {
        eprintln!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let project = Project::new(if seed % 3 == 2 { Form::Copy } else { Form::Overlay }, &[]);
        let lines = |path: &str| (0..12).map(|number| format!("{path} {number}\n")).collect();
        let mut parent: Files = PATHS[..4].iter().map(|path| (*path, lines(path))).collect();
        project.in_parent(&script(&Files::new(), &parent));

        let mut forks = Vec::new();
        for name in ["x", "y", "z"] {
            project.fork(name);
            let own = edited(&parent, &mut random);
            project.in_fork(name, &script(&parent, &own));
            forks.push((name, parent.clone(), own));
            let next = edited(&parent, &mut random);
            project.in_parent(&script(&parent, &next));
            parent = next;
        }

        for (name, base, own) in forks {
            let before = project.snapshot();
            match judged(&project, &base, &parent, &own) {
                Ok(merged) => {
                    clean += 1;
                    project.ok(&format!("fork merge {name}"));
                    for path in PATHS {
                        assert_eq!(
                            std::fs::read_to_string(project.path(path)).ok().as_ref(),
                            merged.get(path),
                            "{path}"
                        );
                    }
                    project.ok(&format!("fork drop {name}"));
                    parent = merged;
                }
                Err(paths) => {
                    conflicted += 1;
                    let refusal = project.fails(&format!("fork merge {name}"));
                    let named = refusal.lines().filter_map(|line| Some(line.strip_prefix("  ")?.split_once(": ")?.0));
                    assert_eq!(named.collect::<Vec<_>>(), paths);

                    project.ok(&format!("fork update {name}"));
                    assert_eq!(project.snapshot(), before);
                    let all = project.in_fork(name, "find . -type f -exec cat {} +");
                    let is_new = |line: &&str| base.values().all(|text| !text.contains(*line));
                    for line in parent.values().chain(own.values()).flat_map(|text| text.lines()).filter(is_new) {
                        assert!(all.contains(line), "{line} was lost");
                    }
                }
            }
        }
    }
    assert!(clean >= seeds / 2 && conflicted >= seeds / 3, "{clean} clean, {conflicted} with conflicts");
}
