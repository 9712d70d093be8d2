//! The `skills` group.

mod front_matter;
mod jail;
mod loading;

use serde_json::json;
use toolcrib_testing::{Tools, Workspace};

const REVIEW: &str = "---\nname: review\ndescription: Review a change.\n---\n\n# Review\nRead the diff.\n";

/// Only the root's `.agents/skills`, whatever is in the real home directory.
fn tools(workspace: &Workspace) -> Tools {
    workspace.tools_with(json!({"skill_dirs": [workspace.path(".agents/skills")]}))
}
