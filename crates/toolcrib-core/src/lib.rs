//! Tool definitions, configuration, ports and the dispatcher of toolcrib.
//!
//! Nothing here touches the operating system. Depend on the `toolcrib` crate: only what its manual shows is stable.

pub mod audit;
pub mod authoring;
pub mod call;
pub mod config;
mod data;
pub mod dispatch;
mod error;
pub mod files;
pub mod git;
pub mod http;
mod output;
pub mod outputs;
mod ports;
pub mod process;
mod record;
pub mod report;
mod session;
pub mod skills;
pub mod text;
pub mod tool;
pub mod worker;

pub use call::Call;
pub use config::Config;
pub use data::Text;
pub use error::{Error, ErrorCode, Result};
pub use output::{Heading, Media, Output, Pages};
pub use ports::{Ports, Tokenizer, blocking, cancellable};
pub use record::{Bytes, IntoField};
pub use session::{Session, Todo, TodoStatus};
pub use tool::{Access, Arguments, Handle, Scope, Tool, ToolBuilder};
