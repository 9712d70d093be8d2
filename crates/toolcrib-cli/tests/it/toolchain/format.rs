use crate::support::{Ran, assert_starts_with, have};

#[test]
fn on_the_command_line_it_takes_what_earlier_calls_changed_since_the_last_commit() {
    if !have(&["ruff", "git"]) {
        return;
    }
    let repo = crate::support::Repo::with(&[("old.py", "x=1\n")]);
    let call =
        |words: &[&str]| Ran::of(repo.command(&[&["call", "--exec"], words].concat()).envs(repo.environment())).ok();
    call(&["write_file", "path=done.py", "content=x=1"]);
    call(&["git_commit", "message=Done", "all=true"]);
    call(&["write_file", "path=new.py", "content=x=1"]);
    assert_starts_with(&call(&["format"]), "Changed 1 of 1 file (ruff)");
    assert_eq!(["done.py", "new.py"].map(|path| repo.text(path)), ["x=1", "x = 1\n"]);
}
