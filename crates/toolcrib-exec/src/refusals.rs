//! What the sandbox's proxy and its guard have refused one program.
//!
//! The program sees only a failed call, and seldom prints why. So each refusal is noted here, and the next result about
//! that program reports them.

use std::sync::Arc;

use parking_lot::Mutex;
use toolcrib_core::report::CommandNote;
use toolcrib_core::{Call, Error};

/// A command that meets more refusals than this has only the first ones named.
pub const MAX_REFUSALS: usize = 5;

/// The refusals that have not been reported yet. Clones share them.
#[derive(Clone, Default)]
pub struct Refusals(Arc<Mutex<Vec<CommandNote>>>);

impl Refusals {
    /// Notes a refusal of the proxy.
    pub fn add(&self, refusal: &Error) {
        self.note(CommandNote::ProxyRefused(Box::new(refusal.clone())));
    }

    pub(crate) fn note(&self, note: CommandNote) {
        let mut refusals = self.0.lock();
        if refusals.len() < MAX_REFUSALS && !refusals.contains(&note) {
            refusals.push(note);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    pub(crate) fn report(&self, call: &Call) {
        let refusals = std::mem::take(&mut *self.0.lock());
        for refusal in refusals {
            call.note(refusal);
        }
    }
}
