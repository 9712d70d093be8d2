//! What the sandbox's proxy has refused one program.
//!
//! The program sees only a failed connection, and seldom prints why. So the proxy notes each refusal here, and the next
//! result about that program reports them.

use std::sync::Arc;

use parking_lot::Mutex;
use toolcrib_core::report::CommandNote;
use toolcrib_core::{Call, Error};

/// A command that tries more hosts than this has only the first ones named.
const MAX_REFUSALS: usize = 5;

/// The refusals that have not been reported yet. Clones share them.
#[derive(Clone, Default)]
pub struct Refusals(Arc<Mutex<Vec<Error>>>);

impl Refusals {
    pub fn add(&self, refusal: &Error) {
        let mut refusals = self.0.lock();
        if refusals.len() < MAX_REFUSALS && !refusals.contains(refusal) {
            refusals.push(refusal.clone());
        }
    }

    pub(crate) fn report(&self, call: &Call) {
        let refusals = std::mem::take(&mut *self.0.lock());
        for refusal in refusals {
            call.note(CommandNote::ProxyRefused(Box::new(refusal)));
        }
    }
}
