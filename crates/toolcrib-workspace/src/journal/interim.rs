//! The calls that the exec crate makes until it uses [`Recording`](super::Recording).

use toolcrib_core::{Call, Result};

use super::Journal;
use crate::recording::{Method, Subject};

impl Journal {
    pub fn new(site: &crate::Site) -> Self {
        site.journal()
    }

    pub async fn recording<T>(&self, call: &Call, command: impl Future<Output = Result<T>>) -> Result<T> {
        let subject = Subject { command: None, method: Method::Sweep { confined: false }, in_background: false };
        let recording = self.begin_recording(call, subject).await?;
        let outcome = command.await;
        recording.finish(call, None).await;
        outcome
    }

    pub async fn prepare_for_process(&self, call: &Call) -> Result<()> {
        self.recording(call, std::future::ready(Ok(()))).await
    }

    pub async fn report_outside(&self, _: &Call) {}
}
