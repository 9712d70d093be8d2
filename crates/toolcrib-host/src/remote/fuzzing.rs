//! The protocol, without a connection and without acting on what is said.

use serde::Serialize;
use serde::de::DeserializeOwned;
use toolcrib_core::{Config, Result, authoring, call, files, git, process, skills};

use super::request::Request;
use super::restrictions::Restrictions;
use super::wire::{Frame, Kind, LineSplitter};

/// The lines that `pieces` complete.
pub fn lines<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> Option<Vec<Vec<u8>>> {
    let mut splitter = LineSplitter::default();
    Some(pieces.map(|piece| splitter.push(piece)).collect::<Option<Vec<_>>>()?.concat())
}

/// `line`, read into its real type and written again. A reply's number stands in for the call that it answers.
pub fn rewritten(line: &[u8]) -> Option<Result<Vec<u8>>> {
    fn via<T: Serialize + DeserializeOwned>(frame: &Frame) -> Result<Vec<u8>> {
        frame.kind.line(frame.number, &frame.body::<T>()?)
    }
    let replies = [
        via::<Result<files::Lines>>,
        via::<Result<files::FileBytes>>,
        via::<Result<files::Listing>>,
        via::<Result<files::Found>>,
        via::<Result<files::Committed>>,
        via::<Result<process::Finished>>,
        via::<Result<process::Polled>>,
        via::<Result<git::Diff>>,
        via::<Result<skills::LoadedSkill>>,
        via::<Result<authoring::Version>>,
    ];
    let frame = Frame::parse(line.to_vec())?;
    Some(match frame.kind {
        Kind::Restrictions => via::<Restrictions>(&frame),
        Kind::Call => via::<Request>(&frame),
        Kind::Reply => replies[frame.number as usize % replies.len()](&frame),
        Kind::Warning | Kind::Question => via::<String>(&frame),
        Kind::Event => via::<call::Event>(&frame),
        Kind::Answer => via::<Result<()>>(&frame),
        Kind::Forget | Kind::Cancel | Kind::Beat => Ok(frame.kind.bare(frame.number)),
    })
}

/// What is left of `server` under the restrictions in `line`, if it holds any.
pub fn narrowed(line: &[u8], server: &Config) -> Option<Config> {
    let frame = Frame::parse(line.to_vec()).filter(|frame| frame.kind == Kind::Restrictions)?;
    Restrictions::read(&frame).ok()?.narrow(server.clone()).ok()
}
