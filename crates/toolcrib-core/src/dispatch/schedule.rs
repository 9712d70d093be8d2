//! Keeps the order of calls that conflict, and lets the rest overlap.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

use crate::Ports;
use crate::files::FileBackend;
use crate::tool::{Needs, Reach};

/// What a call touches, with its paths resolved so that every name of a file is one key.
#[derive(Clone)]
pub(super) struct Claim {
    reach: Reach,
    writes: bool,
}

impl Claim {
    pub const NOTHING: Self = Self { reach: Reach::Nothing, writes: false };

    pub async fn resolve(needs: &Needs, ports: &Ports) -> Self {
        let reach = match (&needs.reach, ports.get::<dyn FileBackend>()) {
            (Reach::Paths(paths), Ok(files)) => {
                let keys = |paths: Vec<String>| Reach::Paths(paths.iter().map(|path| key(path)).collect());
                files.resolve(paths.clone()).await.map_or(Reach::Workspace, keys)
            }
            (reach, _) => reach.clone(),
        };
        Self { reach, writes: needs.access.writes_workspace() }
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        let contains = |outer: &str, inner: &str| std::path::Path::new(inner).starts_with(outer);
        match (&self.reach, &other.reach) {
            (Reach::Session, Reach::Session) => true,
            (Reach::Nothing | Reach::Session, _) | (_, Reach::Nothing | Reach::Session) => false,
            _ if !self.writes && !other.writes => false,
            (Reach::Paths(ours), Reach::Paths(theirs)) => {
                ours.iter().any(|a| theirs.iter().any(|b| contains(a, b) || contains(b, a)))
            }
            _ => true,
        }
    }
}

/// On macOS, names that differ only in case or Unicode form are one file. So case is dropped, and a name that is not
/// ASCII stands for its whole directory. Elsewhere this only puts a few more calls in order.
fn key(path: &str) -> String {
    path.split_inclusive('/').take_while(|name| name.is_ascii()).map(str::to_ascii_lowercase).collect()
}

/// A place in line. Dropping it lets the calls behind it go.
pub(super) struct Turn {
    earlier: Vec<watch::Receiver<()>>,
    _held: watch::Sender<()>,
}

impl Turn {
    pub async fn wait(&mut self) {
        for mut earlier in self.earlier.drain(..) {
            // Nothing is ever sent: this returns when the earlier turn is dropped.
            let _ = earlier.changed().await;
        }
    }
}

#[derive(Default)]
struct Line(Vec<(Claim, watch::Receiver<()>)>);

impl Line {
    fn join(&mut self, claim: Claim) -> Turn {
        let earlier =
            self.0.iter().filter(|(other, _)| other.conflicts_with(&claim)).map(|(_, done)| done.clone()).collect();
        let (held, done) = watch::channel(());
        self.0.push((claim, done));
        Turn { earlier, _held: held }
    }
}

/// The turns of a batch's calls.
pub(super) fn order(claims: Vec<Claim>) -> Vec<Turn> {
    let mut line = Line::default();
    claims.into_iter().map(|claim| line.join(claim)).collect()
}

/// Lines up separate calls on the same paths in their order of arrival. Commands and bulk changes never enter, so
/// nothing waits behind them; the backend's commit check is what keeps their edits from being lost.
#[derive(Default)]
pub(super) struct Scheduler {
    /// Fair, so that resolving paths does not shuffle arrivals.
    door: tokio::sync::Mutex<()>,
    line: Mutex<Line>,
}

impl Scheduler {
    pub async fn enter(&self, needs: &Needs, ports: &Ports) -> Option<Turn> {
        let door = self.door.lock().await;
        if !needs.access.writes_workspace() && !self.line().0.iter().any(|(claim, _)| claim.writes) {
            return None;
        }
        let claim = Claim::resolve(needs, ports).await;
        let mut turn = self.line().join(claim);
        drop(door);
        turn.wait().await;
        Some(turn)
    }

    fn line(&self) -> MutexGuard<'_, Line> {
        let mut line = self.line.lock().unwrap_or_else(PoisonError::into_inner);
        line.0.retain(|(_, done)| done.has_changed().is_ok());
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_one_file_may_have_conflict() {
        let claim = |path| Claim { reach: Reach::Paths(vec![key(path)]), writes: true };
        let conflict = |a, b| claim(a).conflicts_with(&claim(b));
        assert!(conflict("/w/README", "/w/readme") && conflict("/w/Src", "/w/src/a"));
        assert!(conflict("/w/caf\u{e9}/a", "/w/CAFE\u{301}/a") && conflict("/w/ma\u{df}", "/w/mass"));
        assert!(!conflict("/w/a", "/w/ab") && !conflict("/w/a/\u{e9}", "/w/b/\u{e9}"));
    }
}
