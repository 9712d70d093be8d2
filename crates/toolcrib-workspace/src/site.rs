//! What the backends on this machine are built from.

use std::sync::Arc;

use toolcrib_core::{Config, Result, Session};

use crate::jail::Jail;
use crate::journal::Journal;
use crate::state::StateDir;
use crate::workspace::Workspace;

/// One version of the settings, laid over the lasting workspace.
#[derive(Clone)]
pub struct Site {
    pub config: Arc<Config>,
    pub session: Session,
    pub jail: Arc<Jail>,
    pub state: StateDir,
    pub workspace: Arc<Workspace>,
}

impl Site {
    pub fn new(config: Config, session: &Session) -> Result<Self> {
        let mut jail = Jail::new(&config)?;
        jail.session_tmp = session.state();
        let jail = Arc::new(jail);
        let state = StateDir::new(&config, jail.root_path().ok());
        let workspace = Workspace::of(session, &jail, &state);
        Ok(Self { workspace, config: Arc::new(config), session: session.clone(), jail, state })
    }

    pub fn journal(&self) -> Journal {
        Journal {
            jail: self.jail.clone(),
            config: self.config.clone(),
            state: self.state.clone(),
            session: self.session.clone(),
            shared: self.workspace.journal.clone(),
        }
    }
}
