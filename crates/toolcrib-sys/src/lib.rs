//! Safe wrappers for the system calls that toolcrib needs on Linux and macOS.

pub mod birth;
pub mod fs;
pub mod memory;
pub mod platform;

pub use rustix::io::Errno;
