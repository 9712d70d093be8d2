//! The requests on one connection that wait for a reply, by number.
//!
//! The callers' tasks add and withdraw them, and the connection's thread hands them what arrives. When the connection
//! ends, all of them fail at once and no more can be added, so none can be left waiting for ever.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::sync::mpsc;
use toolcrib_core::report::PossibleEffect;
use toolcrib_core::{Error, Result};

use crate::remote::wire::{Frame, Kind};

pub(super) struct Waiter {
    effect: PossibleEffect,
    /// The request has left, or is leaving.
    is_sent: bool,
    frames: mpsc::UnboundedSender<Result<Frame>>,
}

impl Waiter {
    /// `frames` gets the request's events and questions, and last its reply or the connection's failure.
    pub fn new(effect: PossibleEffect, frames: mpsc::UnboundedSender<Result<Frame>>) -> Self {
        Self { effect, is_sent: false, frames }
    }
}

/// The table is `None` once the connection has ended.
pub(super) struct Waiters(Mutex<Option<HashMap<u64, Waiter>>>);

impl Waiters {
    pub fn starting_with(number: u64, waiter: Waiter) -> Self {
        Self(Mutex::new(Some(HashMap::from([(number, waiter)]))))
    }

    /// Gives the waiter back if the connection has ended.
    pub fn add(&self, number: u64, waiter: Waiter) -> Result<(), Waiter> {
        let mut table = self.0.lock();
        let Some(table) = table.as_mut() else { return Err(waiter) };
        table.insert(number, waiter);
        Ok(())
    }

    /// Says whether the request was still waiting.
    pub fn remove(&self, number: u64) -> bool {
        self.0.lock().as_mut().is_some_and(|table| table.remove(&number).is_some())
    }

    /// Removes a request that has not left yet, and says whether it did.
    pub fn withdraw(&self, number: u64) -> bool {
        let mut table = self.0.lock();
        let Some(table) = table.as_mut() else { return false };
        table.get(&number).is_some_and(|waiter| !waiter.is_sent) && table.remove(&number).is_some()
    }

    /// Notes that a request is leaving. False means that nobody waits for it any more.
    pub fn mark_sent(&self, number: u64) -> bool {
        let mut table = self.0.lock();
        let Some(waiter) = table.as_mut().and_then(|table| table.get_mut(&number)) else { return false };
        waiter.is_sent = true;
        true
    }

    /// Hands `frame` to its request, if that still waits. A reply ends the wait.
    pub fn deliver(&self, frame: Frame) {
        let mut table = self.0.lock();
        let Some(table) = table.as_mut() else { return };
        let number = frame.number;
        let is_reply = frame.kind == Kind::Reply;

        if let Some(waiter) = table.get(&number) {
            let _ = waiter.frames.send(Ok(frame));
        }
        if is_reply {
            table.remove(&number);
        }
    }

    /// Ends the table. Each request fails with the error for what it may have done.
    pub fn fail_all(&self, error: impl Fn(PossibleEffect) -> Error) {
        let table = self.0.lock().take();
        for waiter in table.into_iter().flat_map(HashMap::into_values) {
            let _ = waiter.frames.send(Err(error(waiter.effect)));
        }
    }
}
