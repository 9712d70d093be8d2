//! What the parsers make of files that git did not write.

use std::os::unix::ffi::OsStrExt;

use super::{Scratch, ref_formats};
use crate::git::files::files_beneath;
use crate::git::fuzzing::{FILE_MARK, undo_git_values};
use crate::git::{Disk, Files};

#[test]
fn no_damaged_byte_causes_a_panic_or_an_edit_outside() {
    for format in ref_formats() {
        let scratch = Scratch::repository(format);
        let git_dir = scratch.top.join(".git");
        let mut input = Vec::new();
        for (when, script) in [
            (b'<', "echo x > b; git stash -q; git gc -q; git update-index --split-index --index-version 4"),
            (b'>', "git tag -d v1; git stash drop -q; git rm -q a; git checkout -q --detach; git branch -qD side"),
        ] {
            scratch.run(script);
            for file in files_beneath(&Disk, &git_dir).unwrap() {
                let name = file.strip_prefix(&git_dir).unwrap().as_os_str().as_bytes();
                input.extend([FILE_MARK, &[when], name, b"\n", &Disk.read(&file).unwrap().unwrap()].concat());
            }
        }
        assert!(undo_git_values(&input) >= 3);

        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut damaged = input.clone();
            for _ in 0..4 {
                damaged[random.usize(..input.len())] = random.choice([0, 1, 0x7f, 0x80, 0xff, b'/', b'.']).unwrap();
            }
            undo_git_values(&damaged);
        }
    }
}

#[test]
fn a_packed_ref_cannot_name_a_file_outside_the_refs() {
    for format in ref_formats().into_iter().take(1) {
        let scratch = Scratch::repository(format);
        for name in ["refs/../hooks/pre-commit", "config", "/tmp/x"] {
            scratch.run(&format!("echo $(cat .git/refs/heads/main) {name} > .git/packed-refs"));
            assert_eq!(scratch.record("rm .git/packed-refs").lines(), ["packed-refs: deleted"]);
        }
    }
}
