//! Which system calls are stopped, and what each of them is about to do.
//!
//! Linux has several calls for each operation (`unlink`, `unlinkat`, `rmdir`). [`decode`] turns them all into one
//! [`Operation`], so nothing else in the broker knows a call's arguments.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use toolcrib_sys::Errno;
use toolcrib_sys::sandbox::abi::{
    AF_UNIX, AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_FOLLOW, AT_SYMLINK_NOFOLLOW, O_APPEND, O_CREAT, O_EXCL, O_NOFOLLOW,
    O_PATH, O_RDWR, O_TMPFILE, O_TRUNC, O_WRONLY, PR_SET_DUMPABLE, PR_SET_SECCOMP, RENAME_EXCHANGE,
};
use toolcrib_sys::sandbox::{Action, Argument, AttributeChange, Call, Filter, Follow, Notification};

use super::caller::Caller;

/// The calls that make, move or remove a name, or cut a file short.
const NAME_CALLS: &[Call] = &[
    Call::Bind,
    Call::Creat,
    Call::Link,
    Call::Linkat,
    Call::Mkdir,
    Call::Mkdirat,
    Call::Mknod,
    Call::Mknodat,
    Call::Rename,
    Call::Renameat,
    Call::Renameat2,
    Call::Rmdir,
    Call::Symlink,
    Call::Symlinkat,
    Call::Truncate,
    Call::Unlink,
    Call::Unlinkat,
];

const MODE_AND_OWNER_CALLS: &[Call] =
    &[Call::Chmod, Call::Chown, Call::Fchmod, Call::Fchmodat, Call::Fchown, Call::Fchownat, Call::Lchown];

/// Setting an access control list also sets the mode, and `cp -p` does it that way.
const EXTENDED_ATTRIBUTE_CALLS: &[Call] = &[Call::Fsetxattr, Call::Lsetxattr, Call::Setxattr];

/// The length of a `sockaddr_un`: two bytes for the family, then the path.
const UNIX_ADDRESS_BYTES: usize = 110;

/// Stops every call that can destroy a file's bytes or make a name. Opening a file for reading is not stopped.
pub fn stop_writes(filter: &mut Filter) {
    let writing = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC;
    filter.add_if(Call::Openat, Argument::at(2).has_any(writing), Action::Notify);
    filter.add_if(Call::Open, Argument::at(1).has_any(writing), Action::Notify);
    for calls in [NAME_CALLS, MODE_AND_OWNER_CALLS, EXTENDED_ATTRIBUTE_CALLS] {
        filter.add(calls, Action::Notify);
    }

    // These keep their flags, or all their work, where a filter can't see it. Programs fall back to older calls.
    filter.add(&[Call::Openat2, Call::IoUringSetup], Action::Fail(Errno::NOSYS));
    // This opens a file with no path.
    filter.add(&[Call::OpenByHandleAt], Action::Fail(Errno::PERM));
}

/// Stops the calls that change a file's mode, owner or times.
pub fn stop_attribute_changes(filter: &mut Filter) {
    filter.add(MODE_AND_OWNER_CALLS, Action::Notify);
    filter.add(&[Call::Utimensat], Action::Notify);
}

/// Stops the calls that install a further filter, which is the last thing that bubblewrap does before the program.
///
/// `openat2` is stopped too, since bubblewrap itself needs it. It is refused only afterwards, by [`decode`].
pub fn stop_for_bubblewrap(filter: &mut Filter) {
    filter.add_if(Call::Prctl, Argument::at(0).is_one_of(&[PR_SET_SECCOMP]), Action::Notify);
    filter.add(&[Call::Seccomp, Call::Openat2], Action::Notify);
}

pub fn installs_filter(call: Call) -> bool {
    matches!(call, Call::Prctl | Call::Seccomp)
}

/// Refuses to make a process non-dumpable. The broker could not read such a process's paths, so all its writes would
/// fail, while the programs that ask for this (`ssh-agent`, `gpg-agent`) carry on without it.
pub fn keep_callers_readable(filter: &mut Filter) {
    let refusal = Action::Fail(Errno::PERM);
    let tests = [Argument::at(0).is_one_of(&[PR_SET_DUMPABLE]), Argument::at(1).is_one_of(&[0])];
    filter.add_if_all(Call::Prctl, &tests, refusal);
}

/// Whether a thread that sleeps in `call` may be in the middle of a write that was stopped.
pub fn is_a_write(call: Call) -> bool {
    let lists = [&[Call::Open, Call::Openat], NAME_CALLS, MODE_AND_OWNER_CALLS, EXTENDED_ATTRIBUTE_CALLS];
    lists.iter().any(|calls| calls.contains(&call))
}

/// A file as a call names it.
pub struct Target {
    /// The caller's descriptor that a relative path starts from, or `AT_FDCWD`.
    pub directory: i32,
    /// If it is empty, the target is the file that `directory` has open.
    pub path: PathBuf,
    pub follow: Follow,
}

pub enum Operation {
    Write { file: Target, only_appends: bool },
    Create(Target),
    Link { from: Target, to: Target },
    Remove(Target),
    Rename { from: Target, to: Target, exchange: bool },
    ChangeAttribute(Target, AttributeChange),
    SetExtendedAttribute(Target),
}

/// Reads a call's arguments from its thread's memory. `None` if it touches no file that has, or gets, a name.
pub fn decode(notification: &Notification, caller: &Caller) -> io::Result<Option<Operation>> {
    use Operation::{ChangeAttribute, Create, Link, Remove, Rename, SetExtendedAttribute, Write};

    let [a, b, c, d, e, _] = notification.arguments;
    let cwd = u64::from(AT_FDCWD);
    let no_follow = u64::from(AT_SYMLINK_NOFOLLOW);
    let entry = |directory, path| directory_entry(caller, directory, path);
    let file = |directory, path, flags: u64| existing_file(caller, directory, path, flags as u32);
    let mode = |mode: u64| AttributeChange::Mode(mode as u32);
    let owner = |user: u64, group: u64| AttributeChange::Owner { user: user as u32, group: group as u32 };

    Ok(Some(match notification.call {
        Call::Open => return open(caller, cwd, a, b as u32),
        Call::Openat => return open(caller, a, b, c as u32),
        Call::Creat | Call::Truncate => Write { file: file(cwd, a, 0)?, only_appends: false },

        Call::Mkdir | Call::Mknod => Create(entry(cwd, a)?),
        Call::Mkdirat | Call::Mknodat => Create(entry(a, b)?),
        Call::Symlink => Create(entry(cwd, b)?),
        Call::Symlinkat => Create(entry(b, c)?),
        Call::Bind => return Ok(socket_file(caller, b, c as u32)?.map(Create)),

        Call::Link => Link { from: file(cwd, a, no_follow)?, to: entry(cwd, b)? },
        Call::Linkat => {
            // Unlike the other calls, this one follows a link only when it is asked to.
            let flags = if e as u32 & AT_SYMLINK_FOLLOW == 0 { e | no_follow } else { e };
            Link { from: file(a, b, flags)?, to: entry(c, d)? }
        }

        Call::Unlink | Call::Rmdir => Remove(entry(cwd, a)?),
        Call::Unlinkat => Remove(entry(a, b)?),

        Call::Rename => Rename { from: entry(cwd, a)?, to: entry(cwd, b)?, exchange: false },
        Call::Renameat => Rename { from: entry(a, b)?, to: entry(c, d)?, exchange: false },
        Call::Renameat2 => Rename { from: entry(a, b)?, to: entry(c, d)?, exchange: e as u32 & RENAME_EXCHANGE != 0 },

        Call::Chmod => ChangeAttribute(file(cwd, a, 0)?, mode(b)),
        Call::Fchmod => ChangeAttribute(open_file(a), mode(b)),
        Call::Fchmodat => ChangeAttribute(file(a, b, 0)?, mode(c)),
        Call::Chown => ChangeAttribute(file(cwd, a, 0)?, owner(b, c)),
        Call::Lchown => ChangeAttribute(file(cwd, a, no_follow)?, owner(b, c)),
        Call::Fchown => ChangeAttribute(open_file(a), owner(b, c)),
        Call::Fchownat => ChangeAttribute(file(a, b, e)?, owner(c, d)),
        Call::Utimensat if b == 0 => ChangeAttribute(open_file(a), times(caller, c)?),
        Call::Utimensat => ChangeAttribute(file(a, b, d)?, times(caller, c)?),

        Call::Setxattr => SetExtendedAttribute(file(cwd, a, 0)?),
        Call::Lsetxattr => SetExtendedAttribute(file(cwd, a, no_follow)?),
        Call::Fsetxattr => SetExtendedAttribute(open_file(a)),

        // A call that is stopped but not understood must not pass.
        _ => return Err(Errno::NOSYS.into()),
    }))
}

fn open(caller: &Caller, directory: u64, path: u64, flags: u32) -> io::Result<Option<Operation>> {
    let has = |wanted: u32| flags & wanted == wanted;

    // The first makes the kernel ignore the other flags. The second makes a file that has no name until it is linked.
    if has(O_PATH) || has(O_TMPFILE) {
        return Ok(None);
    }
    if has(O_CREAT | O_EXCL) {
        return Ok(Some(Operation::Create(directory_entry(caller, directory, path)?)));
    }

    let file = existing_file(caller, directory, path, if has(O_NOFOLLOW) { AT_SYMLINK_NOFOLLOW } else { 0 })?;
    Ok(Some(Operation::Write { file, only_appends: has(O_APPEND) && !has(O_TRUNC) }))
}

/// A name that a call adds or removes. A link there is never followed.
fn directory_entry(caller: &Caller, directory: u64, address: u64) -> io::Result<Target> {
    let path = caller.read_path(address)?;
    if path.as_os_str().is_empty() {
        return Err(Errno::NOENT.into());
    }
    Ok(Target { directory: directory as i32, path, follow: Follow::No })
}

/// The file that a call looks up, as its `AT_` flags say.
fn existing_file(caller: &Caller, directory: u64, address: u64, flags: u32) -> io::Result<Target> {
    let path = caller.read_path(address)?;
    if path.as_os_str().is_empty() && flags & AT_EMPTY_PATH == 0 {
        return Err(Errno::NOENT.into());
    }

    // A closing slash asks for the directory that a link leads to, whatever the flags say.
    let follows = flags & AT_SYMLINK_NOFOLLOW == 0 || path.as_os_str().as_bytes().ends_with(b"/");
    Ok(Target { directory: directory as i32, path, follow: if follows { Follow::Yes } else { Follow::No } })
}

fn open_file(descriptor: u64) -> Target {
    Target { directory: descriptor as i32, path: PathBuf::new(), follow: Follow::No }
}

/// The name that binding a socket to this address makes. Only a Unix socket has one, and not an abstract one.
fn socket_file(caller: &Caller, address: u64, length: u32) -> io::Result<Option<Target>> {
    let mut bytes = vec![0; UNIX_ADDRESS_BYTES.min(length as usize)];
    caller.read(address, &mut bytes)?;

    let Some((family, path)) = bytes.split_first_chunk() else { return Ok(None) };
    let path = &path[..memchr::memchr(0, path).unwrap_or(path.len())];
    if u32::from(u16::from_ne_bytes(*family)) != AF_UNIX || path.is_empty() {
        return Ok(None);
    }
    Ok(Some(Target { directory: AT_FDCWD as i32, path: OsStr::from_bytes(path).into(), follow: Follow::No }))
}

fn times(caller: &Caller, address: u64) -> io::Result<AttributeChange> {
    if address == 0 {
        return Ok(AttributeChange::Times(None));
    }
    let mut numbers = [[0; 8]; 4];
    caller.read(address, numbers.as_flattened_mut())?;
    Ok(AttributeChange::Times(Some(numbers.map(i64::from_ne_bytes))))
}
