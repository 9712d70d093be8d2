//! The files of a fork that runs in a pod. Starting the pod and talking to it is the host crate's job.
//!
//! This machine keeps the fork's base, as for any fork, and a *mirror* of all that the pod has changed since. So the
//! fork can be compared and merged without the cluster, and a new pod can be filled from the two.
//!
//! ```text
//! this machine                                    the pod
//!   base + mirror     ── one archive, at first ──>  the project, at its own path
//!   mirror            <── one after each change ──  what differs from the generation that the mirror has
//! ```
//!
//! Each archive ends with a new *generation*, which is a random name for the state of the files after it. The mirror
//! names its generation when it asks for more. So an archive that was lost on the way is made again, and several
//! processes can take turns at asking.
//!
//! | Module | Where it runs | Job |
//! | --- | --- | --- |
//! | `archive`, `unpack` | Both | The format in which files travel, and writing them out |
//! | `selection` | Both | Says which files travel |
//! | `mirror` | This machine | Keeps what came back, and packs the whole fork for a new pod |
//! | `ledger`, `workplace` | The pod | Remember what each generation held, and find what has changed since |

mod archive;
mod ledger;
mod mirror;
mod selection;
mod unpack;
mod workplace;

#[cfg(test)]
mod tests;

#[cfg(fuzzing)]
pub use archive::paths_in_archive;
pub use mirror::Mirror;
pub(super) use selection::Selection;
pub use workplace::Workplace;
