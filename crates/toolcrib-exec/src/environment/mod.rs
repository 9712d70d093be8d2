//! The one finder of what surrounds a command: its variables, its programs, and its project's own environment.
//!
//! | Question | Answer |
//! | --- | --- |
//! | Which variables does a child get? | [`Environment::variables`], with no key of toolcrib's among them |
//! | Where is `git`, or `bwrap`? | [`Environment::trusted_program`], which is never one that a tool could have written |
//! | Which virtual environment or `node_modules` does this directory use? | [`Environment::project`] |
//! | Where do cargo, Go and pnpm keep their things? | [`Environment::homes`] |
//!
//! Nothing here runs a program, and nothing is looked at before it is asked for.

mod homes;
mod installation;
mod programs;
mod project;
mod variables;

use std::sync::{Arc, OnceLock};

use toolcrib_core::Config;
use toolcrib_workspace::{Jail, Site};

use crate::command::Variables;

pub(crate) use homes::Homes;
pub(crate) use installation::{base_python, installations_reached_from};
pub(crate) use programs::{avoids, path_directories};
pub use variables::transport_variables;
pub(crate) use variables::{add_java_options, unattended, use_proxy};

/// The surroundings of commands, under one snapshot of the settings.
pub struct Environment {
    config: Arc<Config>,
    jail: Arc<Jail>,
    variables: OnceLock<Variables>,
}

impl Environment {
    pub fn new(site: &Site) -> Self {
        Self { config: site.config.clone(), jail: site.jail.clone(), variables: OnceLock::new() }
    }
}
