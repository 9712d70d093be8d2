//! macOS has none of these parts: its sandbox is a program, `sandbox-exec`. So each function of `linux/` fails here.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use super::filter::Filter;
use super::records::{Answer, Landlock, Namespaces, Notification};

fn unsupported<T>() -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "this needs Linux on x86-64 or AArch64"))
}

pub fn create_namespaces() -> io::Result<()> {
    unsupported()
}

pub fn enter_namespaces(_: &Namespaces) -> io::Result<()> {
    unsupported()
}

pub fn fork_into_namespace() -> io::Result<()> {
    unsupported()
}

pub fn drop_capabilities() -> io::Result<()> {
    unsupported()
}

pub fn overlay(_lower: &Path, _upper: &Path, _work: &Path, _at: &Path) -> io::Result<()> {
    unsupported()
}

pub fn clear_opaque_mark(_directory: &Path) -> io::Result<()> {
    unsupported()
}

pub fn unmount(_at: &Path) -> io::Result<()> {
    unsupported()
}

pub mod layers {
    use std::fs::File;
    use std::io;
    use std::os::fd::OwnedFd;
    use std::path::Path;

    use super::unsupported;

    pub fn unshare_mounts() -> io::Result<()> {
        unsupported()
    }

    pub fn join_mounts_of(_pid: u32) -> io::Result<()> {
        unsupported()
    }

    pub fn give_up_mounting() -> io::Result<()> {
        unsupported()
    }

    pub fn mount(_lower: &[File], _upper: &File, _work: &File, _at: &Path) -> io::Result<()> {
        unsupported()
    }

    pub fn bind(_source: &File, _at: &Path) -> io::Result<()> {
        unsupported()
    }

    pub fn make_whiteout(_path: &Path) -> io::Result<()> {
        unsupported()
    }

    pub fn is_opaque(_directory: &OwnedFd) -> bool {
        false
    }

    pub fn process_that_sees(_directory: &Path, _at: &Path) -> Option<u32> {
        None
    }
}

pub fn landlock_version() -> i64 {
    0
}

pub fn enforce_landlock(_: &Landlock) -> io::Result<()> {
    unsupported()
}

/// A process can't be kept to some processors here, and runs on all.
pub fn keep_to_processors(_count: usize) -> io::Result<()> {
    Ok(())
}

pub fn install_filter(_: &Filter) -> io::Result<Option<OwnedFd>> {
    unsupported()
}

pub fn can_listen() -> bool {
    false
}

/// None is ever made, since no filter can be installed.
pub struct Listener(OwnedFd);

impl Listener {
    pub(crate) fn new(descriptor: OwnedFd) -> Self {
        Self(descriptor)
    }

    pub fn prepare_thread() {}

    pub fn receive(&self) -> Option<Notification> {
        None
    }

    pub fn is_waiting(&self, _: &Notification) -> bool {
        false
    }

    pub fn answer(&self, _: &Notification, _: Answer) {}
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub mod inspect {
    use super::{AsFd, OwnedFd, Path, io, unsupported};
    use crate::sandbox::records::Follow;

    pub fn read_memory(_thread_id: u32, _address: u64, _buffer: &mut [u8]) -> io::Result<()> {
        unsupported()
    }

    pub fn copy_descriptor(_pid: u32, _number: i32) -> io::Result<OwnedFd> {
        unsupported()
    }

    pub fn open_handle(_directory: impl AsFd, _: &Path, _: Follow) -> io::Result<OwnedFd> {
        unsupported()
    }

    pub fn open_handle_without_links(_root: impl AsFd, _: &Path, _: Follow) -> io::Result<OwnedFd> {
        unsupported()
    }

    pub fn is_in_proc(_handle: impl AsFd) -> io::Result<bool> {
        unsupported()
    }
}

pub mod on_behalf {
    use std::ffi::OsStr;
    use std::fs::File;
    use std::path::PathBuf;

    use super::{AsFd, BorrowedFd, OwnedFd, io, unsupported};
    use crate::sandbox::records::AttributeChange;

    macro_rules! unsupported {
        ($(fn $name:ident($($argument:ty),*) -> $result:ty;)*) => {$(
            pub fn $name($(_: $argument),*) -> io::Result<$result> {
                unsupported()
            }
        )*};
    }

    unsupported! {
        fn open(impl AsFd, &OsStr, u32, u32) -> OwnedFd;
        fn reopen(impl AsFd, u32, u32) -> OwnedFd;
        fn create_node(impl AsFd, &OsStr, u32) -> ();
        fn link(impl AsFd, impl AsFd, &OsStr) -> ();
        fn rename((BorrowedFd, &OsStr), (BorrowedFd, &OsStr), u32) -> ();
        fn change_attribute(BorrowedFd, &AttributeChange) -> ();
        fn file_in_memory(&str, &[u8]) -> File;
        fn stat_with_size(impl AsFd, u64) -> Vec<u8>;
        fn write_memory(u32, u64, &[u8], impl FnOnce() -> io::Result<()>) -> ();
        fn make_blocking(impl AsFd) -> ();
        fn terminal_of(impl AsFd) -> PathBuf;
        fn socket(u32, u32, u32) -> OwnedFd;
        fn keep_to_loopback(impl AsFd) -> ();
        fn connect(impl AsFd, &[u8]) -> ();
        fn bind(impl AsFd, &[u8]) -> ();
        fn connect_to_file(impl AsFd, impl AsFd) -> ();
    }

    pub fn has_had_writer(_reader: impl AsFd) -> bool {
        false
    }

    pub fn with_umask<T>(_umask: u32, act: impl FnOnce() -> T) -> T {
        act()
    }

    pub struct Unprivileged;

    impl Unprivileged {
        pub fn begin() -> io::Result<Self> {
            unsupported()
        }

        pub fn except_for<T>(&self, act: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
            act()
        }
    }
}
