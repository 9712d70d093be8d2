//! The contract holds where toolcrib itself runs in a container with Podman's default settings.

use std::path::Path;

use super::rig::Rig;
use crate::support::{BINARY, Ran, assert_contains};

#[test]
fn the_contract_holds_inside_podman() {
    let Some(rig) = Rig::new("docker", true, &[]) else { return };
    let tests = std::env::current_exe().unwrap();
    let shown = [Path::new("/usr"), Path::new("/etc/alternatives"), Path::new(BINARY), &tests];

    // The limits and the network are those that any machine can give. The capabilities and the filter are the defaults.
    let mut podman = rig.command(rig.workspace.base.join("podman/podman"));
    podman.args("run --rm --network none --ulimit nofile=1024:1024 --ulimit nproc=4096:4096 --env CI=true".split(' '));
    podman.args(shown.map(|path| format!("--volume={0}:{0}:ro", path.display())));
    podman.arg("localhost/frame").arg(tests).arg("::auto_as_");

    assert_contains(&Ran::of(&mut podman).ok(), "4 passed");
}
