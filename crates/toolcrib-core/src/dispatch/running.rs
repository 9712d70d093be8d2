//! The calls in flight, so that later calls and a shutdown can wait for the ones that must finish.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::watch;

use super::recorder::Recorder;
use crate::{Call, ErrorCode};

#[derive(Clone, Default)]
pub(super) struct Running(watch::Sender<Calls>);

#[derive(Default)]
struct Calls {
    by_id: HashMap<u64, (Call, Arc<Recorder>)>,
    closed: bool,
}

/// One call's place among them. Dropping it records the call as cancelled, unless its outcome is recorded already.
pub(super) struct Place {
    running: Running,
    call: Call,
    recorder: Arc<Recorder>,
}

impl Running {
    pub fn enter(&self, call: &Call, recorder: &Arc<Recorder>) -> Place {
        self.0.send_modify(|calls| {
            calls.by_id.insert(call.id(), (call.clone(), recorder.clone()));
            if calls.closed {
                call.cancel();
            }
        });
        Place { running: self.clone(), call: call.clone(), recorder: recorder.clone() }
    }

    /// Waits for the calls that were cancelled in the middle of a change.
    pub async fn settled(&self) {
        let _ =
            self.0.subscribe().wait_for(|calls| !calls.by_id.values().any(|(call, _)| call.is_winding_down())).await;
    }

    /// Cancels every call, later ones too, and waits until each has its record.
    pub async fn close(&self) {
        self.0.send_modify(|calls| calls.closed = true);
        let all: Vec<(Call, Arc<Recorder>)> = self.0.borrow().by_id.values().cloned().collect();
        all.iter().for_each(|(call, _)| call.cancel());
        let (finishing, idle): (Vec<_>, Vec<_>) = all.into_iter().partition(|(call, _)| call.is_winding_down());
        // Nobody may be polling these any more, and they can change nothing now.
        idle.iter().for_each(|(call, recorder)| record_cancelled(call, recorder));
        let is_gone = |calls: &Calls| finishing.iter().all(|(call, _)| !calls.by_id.contains_key(&call.id()));
        let _ = self.0.subscribe().wait_for(is_gone).await;
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        record_cancelled(&self.call, &self.recorder);
        self.running.0.send_modify(|calls| drop(calls.by_id.remove(&self.call.id())));
    }
}

fn record_cancelled(call: &Call, recorder: &Recorder) {
    let change = call.done().change.clone();
    recorder.finish(ErrorCode::Cancelled.as_str(), change);
}
