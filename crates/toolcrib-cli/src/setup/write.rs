//! `setup --write` and `setup --remove`: makes the plan, carries it out, and says what changed.

use std::path::PathBuf;

use toolcrib::{ErrorCode, Result};
use toolcrib_core::Config;
use toolcrib_workspace::state::StateDir;

use super::document::read_text;
use super::hooks::Hooks;
use super::install::{Change, Receipt};
use super::plan::{OwnTools, Part, Plan};
use super::server::{Server, no_root};
use super::status::{HookStatus, Status, other_root};
use super::{STATE_PART, files};
use crate::client::{Client, Home};

/// One client in one project.
pub struct Installation {
    client: Client,
    root: PathBuf,
    home: Home,
    state: StateDir,
}

/// What toolcrib has for the client. With `--hooks` there is no server.
pub struct Offer<'a> {
    pub server: Option<&'a Server>,
    pub hooks: &'a Hooks,
}

impl Installation {
    pub fn new(client: Client, config: &Config) -> Result<Self> {
        if client.project_files().is_empty() {
            return Err(ErrorCode::BadArguments.with(format!(
                "{} has no settings for one project. Without --write or --remove, this prints what to add",
                client.title()
            )));
        }

        let home = Home::find()?;
        let root = config.fs_root.as_ref().and_then(|root| root.canonicalize().ok()).ok_or_else(no_root)?;
        if home.path().canonicalize().is_ok_and(|home| home == root) {
            return Err(no_root().context("settings in your home directory would hold for every project"));
        }
        Ok(Self { client, state: StateDir::new(config, Some(&root)), root, home })
    }

    /// Returns advice for the user.
    pub fn write(&self, offer: &Offer, own_tools: OwnTools) -> Result<Vec<String>> {
        let mut receipt = match Receipt::read(&self.receipt_path()?)? {
            Some(receipt) => receipt,
            // What came with a copied project is toolcrib's too, and `--remove` must not bring it back.
            None => match Status::of(self.client, &self.root, &self.home) {
                Ok(status) if self.is_copied(&status) => self.assume_receipt(offer, &status)?,
                _ => Receipt::default(),
            },
        };
        let parts: &[Part] = if offer.server.is_some() { &[Part::Server, Part::Hooks] } else { &[Part::Hooks] };
        let prepare = |receipt: &mut Receipt| -> Result<_> {
            let mut plan = self.plan(offer, own_tools)?;
            plan.add_trust()?;
            Ok((receipt.revise(&self.root, parts, &plan.edits)?, plan.advice))
        };
        let (mut changes, mut advice) = prepare(&mut receipt).map_err(|error| error.context("nothing was changed"))?;

        // The receipt comes first, so that `--remove` also takes back a write that fails halfway.
        self.state.make(STATE_PART)?;
        receipt.save(&self.receipt_path()?)?;
        let plugin = offer.hooks.opencode_plugin();
        if self.client == Client::Opencode {
            let old = read_text(&self.plugin_path()?)?;
            changes.extend((old.as_ref() != Some(&plugin)).then_some(Change::whole(self.plugin_path()?, old, plugin)));
        }
        self.carry_out(&changes, "is set up in this project already")?;

        advice.extend(self.remarks(offer, own_tools));
        Ok(advice)
    }

    pub fn remove(&self, offer: &Offer) -> Result<()> {
        let mut receipt = match Receipt::read(&self.receipt_path()?)? {
            Some(receipt) => receipt,
            None => self.assume_receipt(offer, &Status::of(self.client, &self.root, &self.home)?)?,
        };
        let keeps_server = offer.server.is_none() && receipt.has(Part::Server);
        let parts: &[Part] = if keeps_server { &[Part::Hooks] } else { &[Part::Server, Part::Hooks, Part::Trust] };
        let changes = receipt.revise(&self.root, parts, &[]).map_err(|error| error.context("nothing was changed"))?;

        // Otherwise a hook that is running would put the files back.
        files::remove(&crate::hook::kept_settings_path(&self.state, self.client)?)?;
        self.carry_out(&changes, "has nothing of toolcrib's in this project")?;
        if self.client == Client::Opencode {
            files::remove(&self.plugin_path()?)?;
        }
        receipt.save(&self.receipt_path()?)
    }

    fn plan(&self, offer: &Offer, own_tools: OwnTools) -> Result<Plan<'_>> {
        let mut plan = Plan::new(self.client, &self.root, &self.home);
        if let Some(server) = offer.server {
            plan.add_server(server, own_tools)?;
        }
        plan.add_hooks(offer.hooks, &self.plugin_path()?)?;
        Ok(plan)
    }

    fn is_copied(&self, status: &Status) -> bool {
        let serves_another = status.server.as_ref().is_some_and(|words| other_root(words, &self.root).is_some());
        status.is_in_project && (serves_another || matches!(status.hooks, HookStatus::Elsewhere(_)))
    }

    /// Stands in for a receipt that is lost. A tool that is off counts as toolcrib's doing only if all of them are off.
    fn assume_receipt(&self, offer: &Offer, status: &Status) -> Result<Receipt> {
        if !status.is_in_project && status.server.is_none() {
            return Ok(Receipt::default());
        }

        let has_switched_off = offer.server.is_some() && status.server.is_some() && status.own_tools.is_empty();
        if has_switched_off && Client::AGENTS.contains(&self.client) {
            crate::warn(format_args!(
                "toolcrib has no record of setting {} up here, so --remove switches all its own tools back on. If you \
                 had switched one off yourself, do that again afterwards.",
                self.client.title()
            ));
        }
        let own_tools = if has_switched_off { OwnTools::SwitchOff } else { OwnTools::Keep };
        Ok(Receipt::assumed(self.plan(offer, own_tools)?.edits))
    }

    fn carry_out(&self, changes: &[Change], if_none: &str) -> Result<()> {
        let mut has_changed_exclude = false;
        for change in changes {
            change.carry_out(&self.root)?;
            let verb = match change.text {
                None => "Removed",
                Some(_) if change.is_new => "Created",
                Some(_) => "Changed",
            };
            crate::print(&format!("{verb} {}", change.file.display()));

            if change.file.is_relative() && (change.is_new || change.is_handed_back) {
                has_changed_exclude |= files::set_ignored(&self.root, &change.file, change.is_new)?;
            }
        }
        for removed in changes.iter().filter(|change| change.text.is_none()) {
            removed.tidy_up(&self.root);
        }

        if has_changed_exclude {
            crate::print("Changed .git/info/exclude");
        }
        if changes.is_empty() {
            crate::print(&format!("No file was changed: {} {if_none}.", self.client.title()));
        }
        Ok(())
    }

    /// What the client will do with its settings as they are now.
    fn remarks(&self, offer: &Offer, own_tools: OwnTools) -> Vec<String> {
        let status = match Status::of(self.client, &self.root, &self.home) {
            Ok(status) => status,
            Err(error) => return vec![format!("warning: {}", error.message())],
        };

        let title = self.client.title();
        let mut remarks = Vec::new();
        if !status.own_tools.is_empty() && offer.server.is_some() {
            let because = if own_tools == OwnTools::Keep { "" } else { ", because of its other settings" };
            let tools = status.own_tools.join(", ");
            remarks.push(format!("These tools of {title} stay on{because}, and go round toolcrib's guards: {tools}."));
        } else if offer.server.is_some() && Client::AGENTS.contains(&self.client) {
            remarks.push(format!("In this project {title} now uses toolcrib's tools in place of its own."));
        }
        if let HookStatus::Skipped(why) = status.hooks {
            remarks.push(format!("{why}."));
        }
        remarks.push(format!("To take it all back: toolcrib setup {} --remove", self.client.name()));
        remarks
    }

    fn receipt_path(&self) -> Result<PathBuf> {
        Ok(self.state.path(STATE_PART)?.join(format!("{}.json", self.client.name())))
    }

    /// In `.opencode` the plugin would have opencode install packages there.
    fn plugin_path(&self) -> Result<PathBuf> {
        Ok(self.state.path(STATE_PART)?.join("toolcrib.js"))
    }
}
