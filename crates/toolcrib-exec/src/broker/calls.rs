//! Which system calls are stopped, and what each of them is about to do.
//!
//! Linux has several calls for each operation (`unlink`, `unlinkat`, `rmdir`). [`decode`] turns them all into one
//! [`Operation`], so nothing else in the broker knows a call's arguments.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use toolcrib_sys::Errno;
use toolcrib_sys::sandbox::abi::{
    AF_UNIX, AT_EMPTY_PATH, AT_FDCWD, AT_REMOVEDIR, AT_SYMLINK_FOLLOW, AT_SYMLINK_NOFOLLOW, O_CREAT, O_DIRECTORY,
    O_EXCL, O_NOFOLLOW, O_PATH, O_RDWR, O_TRUNC, O_WRONLY, PR_SET_DUMPABLE, PR_SET_SECCOMP,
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

/// These change nothing that undo records.
const OTHER_ATTRIBUTE_CALLS: &[Call] = &[Call::Fremovexattr, Call::Lremovexattr, Call::Removexattr, Call::Utimensat];

/// The flags with which `open` can change something.
const WRITING: u32 = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC;

/// The longest value of an extended attribute.
const MAX_ATTRIBUTE_BYTES: u64 = 64 << 10;

/// The length of a `sockaddr_un`: two bytes for the family, then the path.
const UNIX_ADDRESS_BYTES: usize = 110;

/// Stops every call that can destroy a file's bytes or make a name. Opening a file for reading is not stopped.
pub fn stop_writes(filter: &mut Filter) {
    filter.add_if(Call::Openat, Argument::at(2).has_any(WRITING), Action::Notify);
    filter.add_if(Call::Open, Argument::at(1).has_any(WRITING), Action::Notify);
    for calls in [NAME_CALLS, MODE_AND_OWNER_CALLS, EXTENDED_ATTRIBUTE_CALLS] {
        filter.add(calls, Action::Notify);
    }

    // These keep their flags, or all their work, where a filter can't see it. Programs fall back to older calls.
    filter.add(&[Call::Openat2, Call::IoUringSetup], Action::Fail(Errno::NOSYS));
    // This opens a file with no path.
    filter.add(&[Call::OpenByHandleAt], Action::Fail(Errno::PERM));
}

/// Stops what a guard must see besides the writes. An open that gives only a handle goes on.
///
/// So does one that can give only a directory, unless the guard `checks_listing`: in a project, names are no secret.
pub fn stop_all_but_writes(filter: &mut Filter, checks_listing: bool) {
    let harmless = if checks_listing { O_PATH } else { O_PATH | O_DIRECTORY };
    for (call, flags) in [(Call::Openat, 2), (Call::Open, 1)] {
        filter.add_if(call, Argument::at(flags).masked(harmless).is_one_of(&[0]), Action::Notify);
    }
    filter.add(OTHER_ATTRIBUTE_CALLS, Action::Notify);
}

/// Where there can be no guard, Landlocked code changes no attribute, since Landlock would let it change any file's.
pub fn deny_attribute_changes(filter: &mut Filter) {
    filter.add(MODE_AND_OWNER_CALLS, Action::Fail(Errno::PERM));
    filter.add(EXTENDED_ATTRIBUTE_CALLS, Action::Fail(Errno::OPNOTSUPP));
    filter.add(OTHER_ATTRIBUTE_CALLS, Action::Fail(Errno::PERM));
}

/// Stops the calls that install a further filter, which is the last thing that bubblewrap does before the program.
///
/// `openat2` is stopped too, since bubblewrap itself needs it. It is refused only afterwards, by [`decode`].
pub fn stop_for_bubblewrap(filter: &mut Filter) {
    filter.add_if(Call::Prctl, Argument::at(0).is_one_of(&[PR_SET_SECCOMP]), Action::Notify);
    filter.add(&[Call::Seccomp, Call::Openat2], Action::Notify);
}

pub fn stop_execs(filter: &mut Filter) {
    filter.add(&[Call::Execve, Call::Execveat], Action::Notify);
}

/// The address of the list of arguments, if the call starts a program.
pub fn arguments_of_exec(notification: &Notification) -> Option<u64> {
    match notification.call {
        Call::Execve => Some(notification.arguments[1]),
        Call::Execveat => Some(notification.arguments[2]),
        _ => None,
    }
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

impl Target {
    pub fn from_working_directory(path: &Path, follow: Follow) -> Self {
        Self { directory: AT_FDCWD as i32, path: path.to_owned(), follow }
    }
}

pub enum Operation {
    Open { file: Target, flags: u32, mode: u32 },
    Truncate { file: Target, length: u64 },
    Create(Target, Node),
    Link { from: Target, to: Target },
    Remove { entry: Target, is_directory: bool },
    Rename { from: Target, to: Target, flags: u32 },
    ChangeAttribute(Target, AttributeChange),
}

/// What can be made without opening it.
pub enum Node {
    Directory {
        mode: u32,
    },
    /// The mode includes the kind.
    Special {
        mode: u32,
    },
    Link(PathBuf),
    Socket,
}

impl Operation {
    pub fn only_reads(&self) -> bool {
        matches!(self, Self::Open { flags, .. } if flags & WRITING == 0)
    }
}

/// Reads a call's arguments from its thread's memory. `None` if it opens no file, and makes no name.
pub fn decode(notification: &Notification, caller: &Caller) -> io::Result<Option<Operation>> {
    use Operation::{ChangeAttribute, Create, Link, Remove, Rename, Truncate};

    let [a, b, c, d, e, _] = notification.arguments;
    let cwd = u64::from(AT_FDCWD);
    let no_follow = u64::from(AT_SYMLINK_NOFOLLOW);
    let entry = |directory, path| directory_entry(caller, directory, path);
    let file = |directory, path, flags: u64| existing_file(caller, directory, path, flags as u32);
    let mode = |mode: u64| AttributeChange::Mode(mode as u32);
    let owner = |user: u64, group: u64| AttributeChange::Owner { user: user as u32, group: group as u32 };
    let set = || extended_attribute(caller, b, Some((c, d)), e as u32);
    let unset = || extended_attribute(caller, b, None, 0);

    Ok(Some(match notification.call {
        Call::Open => return open(caller, cwd, a, b as u32, c as u32),
        Call::Openat => return open(caller, a, b, c as u32, d as u32),
        Call::Creat => return open(caller, cwd, a, O_WRONLY | O_CREAT | O_TRUNC, b as u32),
        Call::Truncate => Truncate { file: file(cwd, a, 0)?, length: b },

        Call::Mkdir => Create(entry(cwd, a)?, Node::Directory { mode: b as u32 }),
        Call::Mkdirat => Create(entry(a, b)?, Node::Directory { mode: c as u32 }),
        Call::Mknod => Create(entry(cwd, a)?, Node::Special { mode: b as u32 }),
        Call::Mknodat => Create(entry(a, b)?, Node::Special { mode: c as u32 }),
        Call::Symlink => Create(entry(cwd, b)?, Node::Link(caller.read_path(a)?)),
        Call::Symlinkat => Create(entry(b, c)?, Node::Link(caller.read_path(a)?)),
        Call::Bind => return Ok(socket_file(caller, b, c as u32)?.map(|entry| Create(entry, Node::Socket))),

        Call::Link => Link { from: file(cwd, a, no_follow)?, to: entry(cwd, b)? },
        Call::Linkat => {
            // Unlike the other calls, this one follows a link only when it is asked to.
            let flags = if e as u32 & AT_SYMLINK_FOLLOW == 0 { e | no_follow } else { e };
            Link { from: file(a, b, flags)?, to: entry(c, d)? }
        }

        Call::Unlink => Remove { entry: entry(cwd, a)?, is_directory: false },
        Call::Rmdir => Remove { entry: entry(cwd, a)?, is_directory: true },
        Call::Unlinkat => Remove { entry: entry(a, b)?, is_directory: c as u32 & AT_REMOVEDIR != 0 },

        Call::Rename => Rename { from: entry(cwd, a)?, to: entry(cwd, b)?, flags: 0 },
        Call::Renameat => Rename { from: entry(a, b)?, to: entry(c, d)?, flags: 0 },
        Call::Renameat2 => Rename { from: entry(a, b)?, to: entry(c, d)?, flags: e as u32 },

        Call::Chmod => ChangeAttribute(file(cwd, a, 0)?, mode(b)),
        Call::Fchmod => ChangeAttribute(open_file(a), mode(b)),
        Call::Fchmodat => ChangeAttribute(file(a, b, 0)?, mode(c)),
        Call::Chown => ChangeAttribute(file(cwd, a, 0)?, owner(b, c)),
        Call::Lchown => ChangeAttribute(file(cwd, a, no_follow)?, owner(b, c)),
        Call::Fchown => ChangeAttribute(open_file(a), owner(b, c)),
        Call::Fchownat => ChangeAttribute(file(a, b, e)?, owner(c, d)),
        Call::Utimensat if b == 0 => ChangeAttribute(open_file(a), times(caller, c)?),
        Call::Utimensat => ChangeAttribute(file(a, b, d)?, times(caller, c)?),

        Call::Setxattr => ChangeAttribute(file(cwd, a, 0)?, set()?),
        Call::Lsetxattr => ChangeAttribute(file(cwd, a, no_follow)?, set()?),
        Call::Fsetxattr => ChangeAttribute(open_file(a), set()?),
        Call::Removexattr => ChangeAttribute(file(cwd, a, 0)?, unset()?),
        Call::Lremovexattr => ChangeAttribute(file(cwd, a, no_follow)?, unset()?),
        Call::Fremovexattr => ChangeAttribute(open_file(a), unset()?),

        // A call that is stopped but not understood must not pass.
        _ => return Err(Errno::NOSYS.into()),
    }))
}

fn open(caller: &Caller, directory: u64, path: u64, flags: u32, mode: u32) -> io::Result<Option<Operation>> {
    let has = |wanted: u32| flags & wanted == wanted;

    // This makes the kernel ignore the other flags.
    if has(O_PATH) {
        return Ok(None);
    }
    let follows = !has(O_NOFOLLOW) && !has(O_CREAT | O_EXCL);
    let file = existing_file(caller, directory, path, if follows { 0 } else { AT_SYMLINK_NOFOLLOW })?;
    Ok(Some(Operation::Open { file, flags, mode }))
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
    Ok(Some(Target::from_working_directory(OsStr::from_bytes(path).as_ref(), Follow::No)))
}

/// `value` is an address and a length.
fn extended_attribute(
    caller: &Caller,
    name: u64,
    value: Option<(u64, u64)>,
    flags: u32,
) -> io::Result<AttributeChange> {
    let read = |(address, length): (u64, u64)| {
        if length > MAX_ATTRIBUTE_BYTES {
            return Err(Errno::TOOBIG.into());
        }
        let mut bytes = vec![0; length as usize];
        caller.read(address, &mut bytes).map(|()| bytes)
    };
    Ok(AttributeChange::Extended { name: caller.read_path(name)?.into(), value: value.map(read).transpose()?, flags })
}

fn times(caller: &Caller, address: u64) -> io::Result<AttributeChange> {
    if address == 0 {
        return Ok(AttributeChange::Times(None));
    }
    let mut numbers = [[0; 8]; 4];
    caller.read(address, numbers.as_flattened_mut())?;
    Ok(AttributeChange::Times(Some(numbers.map(i64::from_ne_bytes))))
}
