//! Bubblewrap, which builds a new root from mounts in namespaces of its own.
//!
//! The policy becomes the arguments of `bwrap`. The supervisor adds the system call filter and enforces the caps.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::Result;
use toolcrib_core::config::SandboxRuntime;
use toolcrib_sys::platform::IS_MACOS;

use super::{Backend, CAPS_ARE_POLLED, Candidate, Features, Found, Promises, Search, Translation};
use super::{ONLY_WHAT_EXISTS, covers_in_tmp, sandbox_user};
use crate::broker;
use crate::command::{Command, Lockdown};
use crate::policy::{Access, Mount, Network};

const SETSID: &str = "/usr/bin/setsid";

pub const CANDIDATE: Candidate = Candidate {
    runtime: SandboxRuntime::Bubblewrap,
    suits_this_system: !IS_MACOS,
    fix: "install the bubblewrap package, and allow it unprivileged user namespaces",
    find: |search| Box::pin(find(search)),
};

struct Bubblewrap {
    program: PathBuf,
    has_guard: bool,
}

async fn find(search: Search<'_>) -> Found {
    let program = search.environment.trusted_program("bwrap").ok_or("bwrap is not installed")?;
    Ok(Arc::new(Bubblewrap { has_guard: broker::can_stop_calls_of(&program), program }))
}

impl Backend for Bubblewrap {
    fn features(&self) -> Features {
        Features {
            is_container: false,
            has_own_tmp: true,
            has_own_processes: true,
            can_mask: true,
            has_guard: self.has_guard,
            joins_namespaces: true,
        }
    }

    fn translate(&self, command: &mut Command, translation: &Translation) -> Result<()> {
        let Translation { policy, config, .. } = translation;
        let mut args = Arguments::default();
        args.add("--unshare-all --unshare-user --cap-drop ALL", &[]);
        if translation.stays_open {
            // No guard watches this process. As the first one it takes no signal from a command, and with a capability
            // that they lack, harmless as it is, they cannot trace it.
            args.add("--as-pid-1 --cap-add CAP_WAKE_ALARM", &[]);
        }
        // With this, the sandbox also ends when the program does.
        if !command.keeps_children {
            args.add("--die-with-parent", &[]);
        }
        // The supervisor has already joined the keeper's private network, if there is one.
        if policy.network == Network::Host || command.supervision.entry.is_some() {
            args.add("--share-net", &[]);
        }
        if policy.caps.is_some() {
            let owner = sandbox_user(config)?;
            args.add(&format!("--uid {} --gid {}", owner.user, owner.group), &[]);
        }

        args.add_files(translation)?;
        args.add("--chdir", &[&std::mem::replace(&mut command.cwd, "/".into())]);
        args.add("--", &[]);
        // The terminal becomes the controlling one only inside, so that Ctrl-C reaches the program and not bubblewrap.
        if command.terminal && Path::new(SETSID).exists() {
            args.add(&format!("{SETSID} --ctty --wait"), &[]);
        }

        command.wrap_in(&self.program, args.0);
        command.supervision.lockdown = Lockdown::Bubblewrap;
        Ok(())
    }

    fn allows_broker(&self) -> bool {
        broker::is_available(&self.program)
    }

    fn promises(&self, _has_namespaces: bool) -> Promises {
        let mut shortfalls = vec![CAPS_ARE_POLLED];
        if !self.has_guard {
            shortfalls.push(ONLY_WHAT_EXISTS);
        }
        if toolcrib_sys::user::is_root() {
            shortfalls.push("run as root, a snippet owns the shared device files such as /dev/null");
        }
        let enforces = "files, network, other processes, memory, processes, processors, secrets, hooks and settings";
        Promises { enforces, shortfalls }
    }
}

#[derive(Default)]
struct Arguments(Vec<OsString>);

impl Arguments {
    /// Adds `words`, split at their spaces, and then `paths` as they are.
    fn add(&mut self, words: &str, paths: &[&Path]) {
        self.0.extend(words.split(' ').map(OsString::from));
        self.0.extend(paths.iter().map(OsString::from));
    }

    fn add_files(&mut self, Translation { policy, mounts, scratch, tmp, config, .. }: &Translation) -> Result<()> {
        // On disk, since what is in a tmpfs would be memory that no cap counts.
        self.add("--bind", &[tmp, "/tmp".as_ref()]);
        let mut empty_directories = covers_in_tmp(mounts);
        for cover in &empty_directories {
            self.add("--tmpfs", &[cover]);
        }

        for Mount { path, access } in *mounts {
            match access {
                Access::Read => match path.read_link() {
                    Ok(target) if path.parent() == Some("/".as_ref()) => self.add("--symlink", &[&target, path]),
                    _ => self.add("--ro-bind-try", &[path, path]),
                },
                Access::Write => self.add("--bind", &[path, path]),
                Access::Hidden if path.is_dir() => {
                    self.add("--tmpfs", &[path]);
                    empty_directories.push(path.clone());
                }
                Access::Hidden => self.add("--ro-bind", &[&scratch.mask_for(path)?, path]),
            }
        }
        self.add("--proc /proc --dev /dev --bind", &[&scratch.make("shm")?, "/dev/shm".as_ref()]);
        self.0.extend(config.sandbox_bwrap_extra.iter().map(OsString::from));

        // Each tmpfs had to be writable until now, for the mount points in it to be made.
        for directory in &empty_directories {
            self.add("--remount-ro", &[directory]);
        }
        self.add("--remount-ro /dev", &[]);
        if !policy.files.is_in_writable("/".as_ref()) {
            self.add("--remount-ro /", &[]);
        }
        Ok(())
    }
}
