use std::ffi::OsString;
use std::path::{Path, PathBuf};

use toolcrib_core::{Config, Result};

use super::view::{Mount, covers_in_tmp};
use super::{Job, sandbox_user};

const SETSID: &str = "/usr/bin/setsid";

/// The arguments of `bwrap`. The supervisor adds the system call filter, and has already left our session.
pub fn arguments(job: &Job, mounts: &[(PathBuf, Mount)], config: &Config) -> Result<Vec<OsString>> {
    let mut args: Vec<OsString> = Vec::new();
    let mut add = |option: &str, values: &[&Path]| {
        args.extend(option.split(' ').map(OsString::from).chain(values.iter().map(OsString::from)));
    };
    add("--unshare-all --unshare-user --cap-drop ALL", &[]);
    // With this, the sandbox also ends when the program does.
    if !job.keeps_children {
        add("--die-with-parent", &[]);
    }
    // The supervisor has already joined the private network, if there is one.
    if job.network || job.namespaces().is_some() {
        add("--share-net", &[]);
    }
    if job.caps.is_some() {
        let (user, group) = sandbox_user(config)?;
        add(&format!("--uid {user} --gid {group}"), &[]);
    }
    // On disk, since what is in a tmpfs would be memory that no cap counts.
    add("--bind", &[&job.tmp, "/tmp".as_ref()]);
    let in_tmp = covers_in_tmp(mounts);
    in_tmp.iter().for_each(|cover| add("--tmpfs", &[cover]));
    for (path, mount) in mounts {
        match (mount, path.read_link()) {
            (Mount::Read, Ok(target)) if path.parent() == Some("/".as_ref()) => add("--symlink", &[&target, path]),
            (Mount::Read, _) => add("--ro-bind-try", &[path, path]),
            (Mount::Write, _) => add("--bind", &[path, path]),
            (Mount::Hide, _) if path.is_dir() => add("--tmpfs", &[path]),
            (Mount::Hide, _) => add("--ro-bind", &[&job.scratch.mask_for(path)?, path]),
        }
    }
    add("--proc /proc --dev /dev --bind", &[&job.scratch.make("shm")?, "/dev/shm".as_ref()]);
    args.extend(config.sandbox_bwrap_extra.iter().map(OsString::from));
    let covers = mounts.iter().filter(|(path, mount)| *mount == Mount::Hide && path.is_dir()).map(|(path, _)| &**path);
    let root = Some(Path::new("/")).filter(|root| !job.view.write.iter().any(|path| path == root));
    for path in covers.chain(in_tmp.iter().map(PathBuf::as_path)).chain([Path::new("/dev")]).chain(root) {
        args.extend(["--remount-ro".into(), path.into()]);
    }
    args.extend(["--chdir".into(), job.cwd.clone().into(), "--".into()]);
    // The terminal becomes the controlling one only inside, so that Ctrl-C reaches the program and not bubblewrap.
    if job.terminal && Path::new(SETSID).exists() {
        args.extend([SETSID, "--ctty", "--wait"].map(OsString::from));
    }
    args.push(job.program.clone().into());
    args.extend(job.args.iter().cloned());
    Ok(args)
}
