use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Instant, SystemTime};

use serde_json::Value;

use super::{AuditCallback, Dispatcher, Runtime};
use crate::ErrorCode;
use crate::audit::{AuditLog, AuditRecord};
use crate::config::Keys;
use crate::text::shorten;

const MAX_RECORDED_CHARS: usize = 1000;
const MAX_RECORDED_ITEMS: usize = 100;

/// Writes a call's audit records.
pub(super) struct Recorder(Mutex<Option<Open>>);

struct Open {
    record: AuditRecord,
    began: Instant,
    announced: bool,
    log: Option<Arc<dyn AuditLog>>,
    callbacks: Vec<AuditCallback>,
}

impl Recorder {
    pub fn start(dispatcher: &Dispatcher, runtime: &Runtime, call: u64, tool: &str, arguments: &Value) -> Self {
        let parsed: Option<Value> = arguments.as_str().and_then(|text| serde_json::from_str(text).ok());
        let arguments = parsed.as_ref().unwrap_or(arguments);
        let unsafe_requested = crate::tool::asks_for_unsafe(arguments);
        let callbacks = dispatcher.shared.observers.audit.clone();
        let log =
            runtime.ports.get::<dyn AuditLog>().ok().filter(|_| unsafe_requested || runtime.config.audit_log.is_some());
        if log.is_none() && callbacks.is_empty() {
            return Self(Mutex::default());
        }
        let record = AuditRecord {
            time_ms: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64),
            session: dispatcher.session.id().to_owned(),
            call,
            caller: dispatcher.caller.name.as_deref().map(|name| shorten(name, 64).into_owned()),
            tool: shorten(tool, 64).into_owned(),
            arguments: abridged(arguments, &runtime.config.keys()),
            outcome: ErrorCode::Cancelled.as_str(),
            duration_ms: 0,
            unsafe_requested,
            change: None,
            approval: None,
        };
        Self(Mutex::new(Some(Open { record, began: Instant::now(), announced: false, log, callbacks })))
    }

    /// Records that the call is about to run, in case this process does not live to record its end.
    pub fn announce(&self) {
        if let Some(open) = self.open().as_mut().filter(|open| !open.announced) {
            open.announced = true;
            open.write(&AuditRecord { outcome: "started", ..open.record.clone() });
        }
    }

    pub fn set_approval(&self, approval: &'static str) {
        self.open().iter_mut().for_each(|open| open.record.approval = Some(approval));
    }

    /// Writes the last record, once.
    pub fn finish(&self, outcome: &'static str, change: Option<String>) {
        let Some(open) = self.open().take() else { return };
        let duration_ms = open.began.elapsed().as_millis() as u64;
        open.write(&AuditRecord { outcome, change, duration_ms, ..open.record.clone() });
    }

    fn open(&self) -> MutexGuard<'_, Option<Open>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Open {
    fn write(&self, record: &AuditRecord) {
        self.log.iter().for_each(|log| log.record(record));
        self.callbacks.iter().for_each(|callback| callback(record));
    }
}

fn abridged(value: &Value, keys: &Keys) -> Value {
    let clean = |text: &str| shorten(&keys.hide(text.to_owned()), MAX_RECORDED_CHARS).into_owned();
    match value {
        Value::String(text) => clean(text).into(),
        Value::Array(items) => items.iter().take(MAX_RECORDED_ITEMS).map(|item| abridged(item, keys)).collect(),
        Value::Object(fields) => {
            fields.iter().take(MAX_RECORDED_ITEMS).map(|(name, field)| (clean(name), abridged(field, keys))).collect()
        }
        scalar => scalar.clone(),
    }
}
