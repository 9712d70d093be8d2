//! The keepers of one session. Each is started when it is first needed, and all end with the session.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use toolcrib_core::{Result, Session};

use super::Keeper;
use super::ports::Purpose;
use crate::policy::Kind;
use crate::supervisor::GRACE;

/// A session's keepers, by their kind and by whether they were asked for namespaces.
#[derive(Default)]
pub struct Keepers {
    running: Mutex<HashMap<(Kind, bool), Arc<Keeper>>>,
    /// The lasting listeners that the newest settings allow.
    allowed: Mutex<HashMap<Kind, HashSet<Purpose>>>,
    starting: tokio::sync::Mutex<()>,
    closes_with_session: std::sync::OnceLock<()>,
}

impl Keepers {
    /// They end when the session closes.
    pub fn of(session: &Session) -> Arc<Self> {
        let keepers = session.state::<Self>();
        keepers.closes_with_session.get_or_init(|| {
            let keepers = keepers.clone();
            session.on_close(async move { keepers.close().await });
        });
        keepers
    }

    /// The one whose commands share a loopback, if it has been started.
    pub fn running(&self, kind: Kind) -> Option<Arc<Keeper>> {
        self.running.lock().get(&(kind, true)).cloned()
    }

    /// Closes the listeners that the settings no longer allow.
    pub fn allow_only(&self, kind: Kind, purposes: HashSet<Purpose>) {
        self.allowed.lock().insert(kind, purposes);
        self.close_forbidden(kind);
    }

    /// A call that began before a reload may have opened one again.
    pub fn close_forbidden(&self, kind: Kind) {
        if let Some((keeper, allowed)) = self.running(kind).zip(self.allowed.lock().get(&kind)) {
            keeper.ports.close_unless(|purpose| matches!(purpose, Purpose::Fetch(_)) || allowed.contains(&purpose));
        }
    }

    /// `key` is the kind, and whether it is asked for namespaces. A keeper that has died is replaced.
    pub async fn get_or_start(
        &self,
        key: (Kind, bool),
        start: impl Future<Output = Result<Arc<Keeper>>>,
    ) -> Result<Arc<Keeper>> {
        let _one_at_a_time = self.starting.lock().await;
        if let Some(keeper) = self.running.lock().get(&key).filter(|keeper| keeper.is_alive()) {
            return Ok(keeper.clone());
        }

        let keeper = start.await?;
        self.running.lock().insert(key, keeper.clone());
        Ok(keeper)
    }

    async fn close(&self) {
        let keepers = std::mem::take(&mut *self.running.lock());
        for keeper in keepers.into_values() {
            keeper.ports.close_all();
            let _ = keeper.control.lock().shutdown(std::net::Shutdown::Both);

            let ended = async {
                while keeper.is_alive() {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                }
            };
            let _ = tokio::time::timeout(GRACE * 2, ended).await;
        }
    }
}
