//! Where a repository is, and what it tracks.

use std::path::Path;

use super::{Scratch, formats, ref_formats};
use crate::git::{Layout, Tracked, means_the_same};

#[test]
fn a_git_directory_outside_the_root_counts_only_if_it_points_back() {
    for format in ref_formats() {
        let scratch = Scratch::repository(format);
        scratch.run(
            "git worktree add -q ../linked side; git clone -q . ../up; git submodule -q add ../up vendor/sub; cd ..
             mkdir forged borrowed; echo 'gitdir: ../repo/.git' > forged/.git; cp linked/.git borrowed/.git
             git init -q shared; echo ../../repo/.git > shared/.git/commondir
             mkdir link; ln -s ../repo/.git link/.git",
        );
        let dot_git = scratch.top.join(".git");
        let above = |name: &str| Layout::above(&scratch.now.join(name)).map(|it| (it.git_dir, it.common_dir));

        assert_eq!(above("repo/d"), Some((dot_git.clone(), dot_git.clone())));
        assert_eq!(above("linked/d"), Some((dot_git.join("worktrees/linked"), dot_git.clone())));
        let submodule = dot_git.join("modules/vendor/sub");
        assert_eq!(above("repo/vendor/sub"), Some((submodule.clone(), submodule)));
        for name in ["forged", "borrowed", "shared", "link"] {
            let top = scratch.now.join(name);
            assert_eq!(Layout::of(&top, &top), None, "{name}");
            assert!(Layout::of(&top, &scratch.now).is_some(), "{name}");
        }
    }
}

#[test]
fn every_form_of_index_gives_the_tracked_files() {
    let forms = [
        "true",
        "git add -N new",
        "git update-index --index-version 4",
        "git update-index --split-index",
        "git config splitIndex.maxPercentChange 100; git update-index --split-index
         git rm -q --cached many/1?? many/7; echo 2 | tee many/3 many/2??; git add new many/3 many/2??",
        "git merge side || true",
    ];
    for (format, form) in formats().into_iter().take(2).flat_map(|format| forms.map(|form| (format, form))) {
        let scratch = Scratch::repository(format);
        scratch.run("mkdir many; (cd many; touch $(seq 300)); touch d-x; git add .; git commit -qm many; touch new");
        scratch.run(form);
        let tracked = Tracked::of(&Layout::above(&scratch.top).unwrap());

        let listed = scratch.run("git ls-files");
        for name in scratch.run("ls -d a b new d d-x d/* many/*").lines() {
            assert_eq!(tracked.contains(Path::new(name)), listed.lines().any(|it| it == name), "{name} after {form}");
        }
        let holds = ["", "d", "many", "a", "man", "e"].map(|name| tracked.holds_any_beneath(Path::new(name)));
        assert_eq!(holds, [true, true, true, false, false, false]);
    }
}

#[test]
fn all_in_a_sparse_directory_counts_as_tracked() {
    for format in formats().into_iter().take(1) {
        let scratch = Scratch::repository(format);
        assert!(scratch.run("git sparse-checkout set --sparse-index; git ls-files --sparse").contains("d/\n"));
        let tracked = Tracked::of(&Layout::above(&scratch.top).unwrap());
        assert!(tracked.contains(Path::new("d/c")) && tracked.holds_any_beneath(Path::new("d/e")));
        assert!(!tracked.contains(Path::new("e/c")));
    }
}

#[test]
fn a_rewritten_file_means_the_same_until_a_value_differs() {
    for format in formats().into_iter().take(2) {
        let scratch = Scratch::repository(format);
        let after = |script: &str, file: &str| {
            scratch.run(script);
            std::fs::read(scratch.top.join(".git").join(file)).unwrap()
        };

        let index = after("true", "index");
        assert!(means_the_same(&index, &after("touch a; git update-index --index-version 4 --refresh", "index")));
        assert!(!means_the_same(&index, &after("git update-index --chmod=+x a", "index")));

        let packed = after("git pack-refs --all", "packed-refs");
        assert!(means_the_same(&packed, &after("git update-ref refs/remotes/o/x HEAD; git gc -q", "packed-refs")));
        assert!(!means_the_same(&packed, &after("git branch -qD side", "packed-refs")));
    }
}
