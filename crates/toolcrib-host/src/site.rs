use std::sync::Arc;

use toolcrib_core::{Config, Result, Session};

use crate::{files, state};

/// What every backend on this machine is built from: one snapshot of the settings, laid over the lasting workspace.
#[derive(Clone)]
pub(crate) struct Site {
    pub config: Arc<Config>,
    pub session: Session,
    pub jail: Arc<files::Jail>,
    pub state: state::StateDir,
    pub workspace: Arc<files::Workspace>,
}

impl Site {
    pub fn new(config: Config, session: &Session) -> Result<Self> {
        let jail = Arc::new(files::Jail::new(&config)?);
        let state = state::StateDir::new(&config, jail.root_path().ok());
        let workspace = files::Workspace::of(session, &jail, &state);
        Ok(Self { workspace, config: Arc::new(config), session: session.clone(), jail, state })
    }
}
