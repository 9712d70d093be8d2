use std::sync::Arc;

use toolcrib_core::{Config, Result, Session};

use crate::jail::Jail;
use crate::state;
use crate::workspace::Workspace;

/// What every backend on this machine is built from: one snapshot of the settings, laid over the lasting workspace.
#[derive(Clone)]
pub struct Site {
    pub config: Arc<Config>,
    pub session: Session,
    pub jail: Arc<Jail>,
    pub state: state::StateDir,
    pub workspace: Arc<Workspace>,
}

impl Site {
    pub fn new(config: Config, session: &Session) -> Result<Self> {
        let jail = Arc::new(Jail::new(&config)?);
        let state = state::StateDir::new(&config, jail.root_path().ok());
        let workspace = Workspace::of(session, &jail, &state);
        Ok(Self { workspace, config: Arc::new(config), session: session.clone(), jail, state })
    }
}
