//! What a model can do about skills, authored tools, HTTP and the remote backend.

use toolcrib_core::report::{AuthoringCause, HostCause, HostNote, HttpCause, NextStep, RemoteCause, SkillCause};

pub(super) fn after_error(cause: &HostCause) -> Vec<NextStep> {
    let step = match cause {
        HostCause::UndoOptionsUnsupported => NextStep::always("; drop `since`, `path` and `dry_run`"),
        HostCause::Authoring(AuthoringCause::NoSuchVersion { newest: Some(_), .. }) => {
            NextStep::with_tool("tool_versions", "; see tool_versions")
        }
        HostCause::Http(HttpCause::UnsupportedScheme { scheme }) if scheme == "file" => {
            NextStep::with_tool("read_file", "; use read_file for a local file")
        }
        HostCause::Http(HttpCause::LoginInUrl) => {
            NextStep::with_tool("http_request", "; send them in an Authorization header with http_request")
        }
        HostCause::Remote(RemoteCause::UnsafeNotAllowed) => NextStep::always("; call without it"),
        HostCause::Skill(SkillCause::UnknownSkill { .. }) => NextStep::with_tool("list_skills", " See list_skills"),
        HostCause::Skill(SkillCause::NotItsFile { .. }) => {
            NextStep::with_tool("load_skill", "; load_skill lists its files")
        }
        _ => return Vec::new(),
    };
    vec![step]
}

/// These notes need no next step that depends on the model's tools.
pub(super) fn after_note(_: &HostNote) -> Vec<NextStep> {
    Vec::new()
}
