//! A wrapped program: a confined command that has a person before it, and an agent's state in its home.

use std::io;
use std::path::{Path, PathBuf};

use toolcrib_core::{Call, Result};
use toolcrib_workspace::classifier::protection::AgentData;
use toolcrib_workspace::state::state_error;

use super::Sandbox;
use super::draft::Draft;
use super::reach::Reach;
use super::toolchains::PrivateHome;
use crate::command::{Command, Variables};
use crate::environment::Environment;

/// The variables that tell a command that nobody is watching. A wrapped program gets the user's own in their place.
const UNATTENDED: [&str; 8] =
    ["PAGER", "GIT_PAGER", "EDITOR", "GIT_EDITOR", "GIT_TERMINAL_PROMPT", "TERM", "NO_COLOR", "PYTHONUNBUFFERED"];

/// What a wrapped program gets beyond what every confined command does.
#[derive(Default)]
pub struct Surroundings {
    /// Names a home of its own, so that other confined commands never see its `copies`.
    pub home: Option<&'static str>,
    /// Links to make in that home, each with its target.
    pub links: Vec<(&'static str, PathBuf)>,
    pub copies: Vec<FileCopy>,
    /// Paths that it cannot see, although they lie in one of its directories.
    pub hidden: Vec<PathBuf>,
    pub variables: Variables,
    /// Variables whose value starts with that of another in the sandbox: the name, that other, and the rest.
    pub derived_variables: Vec<(&'static str, &'static str, &'static str)>,
}

/// A file to put in a wrapped program's home. It is kept, with the program's changes, until its original changes.
pub struct FileCopy {
    pub in_home: &'static str,
    pub original: PathBuf,
    pub text: String,
}

impl Sandbox {
    pub async fn confine_wrapped(
        &mut self,
        command: Command,
        surroundings: &Surroundings,
        call: &Call,
    ) -> Result<Command> {
        if let Some(name) = surroundings.home {
            self.home = format!("{name}-home");
        }

        // The user has named these, so they are meant to be read: the program, its script, a file of settings.
        let words = std::iter::once(command.program.as_os_str()).chain(command.args.iter().map(AsRef::as_ref));
        let paths = words.map(|word| Environment::program_path(&command.cwd, word.as_ref()));
        let named_files = paths.filter(|path| path.is_file()).collect();

        let mut draft = self.draft_confined(command, call).await?;
        draft.policy.files.install(Reach::of(&self.config).beyond(named_files));
        self.add_agent_directories(&mut draft);
        draft.policy.files.own.extend(surroundings.hidden.iter().filter_map(|path| path.canonicalize().ok()));

        let home = self.state.make(&self.home)?;
        furnish(&home, surroundings).map_err(|error| state_error(&home, &error))?;

        let command = &mut draft.command;
        command.env.retain(|name, _| !UNATTENDED.iter().any(|unattended| name == unattended));
        command.env.extend(surroundings.variables.clone());
        for (name, start, rest) in &surroundings.derived_variables {
            let mut value = command.variable(start).unwrap_or_default().to_owned();
            value.push(rest);
            command.set_variable(name, value);
        }
        command.env.extend(self.environment.given(self.config.env.iter().chain(&self.config.grants.commands.env)));
        self.finish(draft).await
    }

    fn add_agent_directories(&self, draft: &mut Draft) {
        for directory in &self.config.agent_directories {
            let data = AgentData::new(directory);
            draft.policy.files.install(data.linked_settings().filter_map(|link| link.canonicalize().ok()));

            if draft.is_guarded() {
                draft.policy.files.grant(&[], &[data.top]);
            } else {
                // Without the guard, only what is data through and through can be given, and only if it exists.
                let writable: Vec<PathBuf> = data.existing_data().collect();
                draft.policy.files.grant(&[data.top], &writable);
            }
        }
    }
}

fn furnish(home: &Path, surroundings: &Surroundings) -> io::Result<()> {
    let home = PrivateHome::open(home)?;
    for (place, target) in &surroundings.links {
        home.force_link(place.as_ref(), target)?;
    }
    for FileCopy { in_home, original, text } in &surroundings.copies {
        if let Ok(original) = original.canonicalize() {
            home.renew(in_home.as_ref(), &original, text.as_bytes())?;
        }
    }
    Ok(())
}
