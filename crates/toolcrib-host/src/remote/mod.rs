//! The remote backend: a workspace on another machine, or in a container.
//!
//! The operator's `backend_command` (ssh, `docker exec` and the like) starts `toolcrib backend` beside the files. That
//! is the [`server`], which the manual and the messages call the *far end*. The toolcrib that the agent talks to is the
//! [`client`], or *near end*. The client's ports send each [`request`] as one line ([`wire`]), and the server answers
//! it from its ordinary local backends.
//!
//! ```text
//! client                                            server
//!   toolcrib near end VERSION                 ──>
//!                                             <──   toolcrib far end VERSION
//!   restrictions 1 {"limits":{…},…}           ──>   builds backends from its own settings, less these
//!   call 2 {"restrictions":1,"call":{…},…}    ──>
//!                                             <──   question 2 "--- a/app.py…"      (only if `ask` names the call)
//!   answer 2 {"Ok":null}                      ──>
//!                                             <──   reply 2 {"Ok":{…}}
//! ```
//!
//! Both ends must consent. The client's settings travel only as [`restrictions`], which can narrow the server's own
//! and never widen them. Both ends must also be built from the same sources, so the protocol is free to change.

pub(crate) mod client;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
pub(crate) mod request;
mod restrictions;
pub(crate) mod server;
pub(crate) mod wire;
