//! What can be said of forks in pods without a cluster. `trials/pods.py` has the rest.
//!
//! `format1_pod/` is what format 1's first release wrote, and must never be edited. Its project had `a`, `b` and `.env`.
//! In the pod, one command changed `a`, deleted `b` and added `c`.

use super::{Form, Project};
use crate::support::{Ran, assert_contains};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/forks/format1_pod");

/// No `kubectl` can be found, and so no cluster is reached.
fn without_kubectl(project: &Project, line: &str) -> Ran {
    Ran::of(project.command(&line.split(' ').collect::<Vec<_>>()).env("PATH", "/nowhere"))
}

#[test]
fn without_kubectl_no_fork_is_made() {
    let project = Project::new(Form::Overlay, &[("a", "a\n")]);
    let ran = without_kubectl(&project, "fork new far --pod image");
    assert_eq!(ran.code, Some(1));
    assert_contains(&ran.stderr, "needs `kubectl`");
    assert_contains(&project.ok("fork list"), "No forks");
    assert_contains(&project.run("fork new near --namespace team").stderr, "add --pod IMAGE");
}

#[test]
fn a_pod_fork_of_format_1_is_merged_without_its_cluster() {
    let project = Project::new(Form::Overlay, &[("a", "a\n"), ("b", "b\n"), (".env", "TOKEN=made-up\n")]);
    project.install_fixture(FIXTURE);
    assert_contains(&project.ok("fork list"), "3 files changed: a, b, c; it was last in the pod toolcrib-old-");
    assert_contains(&without_kubectl(&project, "call read_file --fork old path=a").stderr, "needs `kubectl`");

    without_kubectl(&project, "fork merge old").ok();
    assert_eq!(project.in_parent("ls -A; cat a c"), ".env\na\nc\na\nwork\nc\n");
    assert_eq!(without_kubectl(&project, "fork drop old").code, Some(1));
    assert_contains(&without_kubectl(&project, "fork drop old --force").ok(), "kubectl delete pod toolcrib-old-");
}
