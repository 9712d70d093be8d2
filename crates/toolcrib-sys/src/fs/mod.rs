//! Files, reached through directory handles.
//!
//! Most functions take an open directory and one name in it, and none of those follows a link. A caller that starts
//! from a handle on its root therefore stays beneath that root, whatever other programs rename meanwhile.
//!
//! ```text
//! let source = open_directory(&root, Path::new("src"))?;      // fails if `src` is a link
//! let (file, stat) = open_file(&source, OsStr::new("lib.rs"))?;
//! ```

mod change;
mod content;
mod open;
mod stat;

pub use change::*;
pub use content::*;
pub use open::*;
pub use stat::*;
