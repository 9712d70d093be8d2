//! A repository's hooks are its own code, so they run in the sandbox or not at all.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use toolcrib_core::config::GitHooks;
use toolcrib_core::process::Finished;
use toolcrib_core::{Call, ErrorCode, Result};

use super::decode;
use super::repository::{Repository, limited_to};

const COMMIT_HOOKS: [&str; 4] = ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];

/// Runs one hook as git would, with all that it prints on stderr.
const RUN_HOOK: &str = r#"GIT_INDEX_FILE=$(git rev-parse --git-path index) || exit; export GIT_INDEX_FILE GIT_EDITOR=:
hook() {
    name=$1; shift; file=$(git rev-parse --path-format=absolute --git-path "hooks/$name") || exit
    [ ! -x "$file" ] || "$file" "$@" >&2 </dev/null || { code=$?; echo "($name exited with code $code)" >&2; exit $code; }
}
"#;

/// Takes the message on stdin, and prints it as the hooks leave it.
const BEFORE_COMMIT: &str = r#"message=$(git rev-parse --git-path COMMIT_EDITMSG) && cat > "$message" || exit
hook pre-commit; hook prepare-commit-msg "$message" message; hook commit-msg "$message"; cat "$message""#;

impl Repository {
    fn hooks_directory(&self) -> PathBuf {
        self.config.get("core.hookspath").map_or(self.common_dir.join("hooks"), |named| {
            let in_home = decode::path(named).strip_prefix("~").ok().zip(std::env::home_dir());
            in_home.map_or_else(|| self.top.join(decode::path(named)), |(rest, home)| home.join(rest))
        })
    }

    /// Those of `hooks` that plain git would run.
    fn present<'a>(&self, hooks: &[&'a str]) -> Vec<&'a str> {
        let directory = self.hooks_directory();
        let runnable = |hook: &&str| directory.join(hook).metadata().is_ok_and(|m| m.permissions().mode() & 0o111 != 0);
        hooks.iter().copied().filter(runnable).collect()
    }

    /// A note on those of `hooks` that plain git would have run.
    pub fn skipped_hooks(&self, hooks: &[&str]) -> Option<String> {
        let present = self.present(hooks);
        (!present.is_empty()).then(|| format!("hooks were skipped: {}", present.join(", ")))
    }

    /// The sandbox shows only the workspace, and none of the user's own git settings that name a directory of hooks.
    fn runs_hooks(&self) -> bool {
        let named = self.config.0.iter().rfind(|setting| setting.key == "core.hookspath");
        let is_seen = named.is_none_or(|named| named.from_repository && self.hooks_directory().starts_with(&self.top));
        self.runner.config.git_hooks == GitHooks::Confined && self.scope == *"" && is_seen
    }

    async fn run_hooks(&self, script: &str, stdin: &str, call: &Call) -> Result<Finished> {
        self.runner.sandbox.run_script(&format!("{RUN_HOOK}{script}"), stdin.into(), &self.top, call, None).await
    }

    /// Returns the message as the hooks leave it, if any ran and none objects.
    pub async fn run_hooks_before_commit(&self, message: &str, call: &Call) -> Result<Option<String>> {
        if !self.runs_hooks() || self.present(&COMMIT_HOOKS[..3]).is_empty() {
            return Ok(None);
        }
        let finished = self.run_hooks(BEFORE_COMMIT, &format!("{}\n", message.trim_end()), call).await?;
        call.check()?;
        match complaint(&finished) {
            Some(said) => Err(ErrorCode::GitFailed.with(format!(
                "a hook stopped the commit. Fix what it reports, stage that, and commit again:\n{said}"
            ))),
            None => Ok(Some(String::from_utf8_lossy(&finished.stdout.into_bytes()).into_owned())),
        }
    }

    /// A hook may have emptied the index, or staged a denied file's mask.
    pub async fn check_what_hooks_staged(&self, before: &[&Path]) -> Result<()> {
        let (_, entries) = self.entries(&["--untracked-files=no", "--no-renames"], limited_to(Path::new(""))).await?;
        let mut staged = entries.iter().filter(|entry| entry.staged.is_some()).map(|entry| &*entry.name).peekable();
        let problem = match staged.peek().is_none() && !before.is_empty() {
            true => Some("left nothing staged".to_owned()),
            false => (staged.find(|name| self.is_denied(name) && !before.contains(name)))
                .map(|name| format!("staged {}, which is on the deny list", self.shown(name))),
        };
        problem.map_or(Ok(()), |problem| {
            Err(ErrorCode::GitFailed.with(format!("a hook {problem}, so nothing was committed")))
        })
    }

    /// Returns what to say of the commit's hooks.
    pub async fn run_hook_after_commit(&self, call: &Call) -> Option<String> {
        if !self.runs_hooks() {
            return self.skipped_hooks(&COMMIT_HOOKS);
        }
        self.present(&COMMIT_HOOKS[3..]).first()?;
        let finished = self.run_hooks("hook post-commit", "", call).await;
        let said = finished.map_or_else(|error| Some(error.message().to_owned()), |finished| complaint(&finished))?;
        Some(format!("the commit stands, but its last hook failed: {said}"))
    }
}

fn complaint(finished: &Finished) -> Option<String> {
    let late = finished.timed_out.map(|seconds| format!("it was stopped after {seconds} s"));
    let said = [finished.stderr.text().trim().to_owned()]
        .into_iter()
        .chain(late)
        .chain(finished.exit.notes.iter().map(ToString::to_string));
    (finished.exit.code != 0).then(|| said.collect::<Vec<_>>().join("\n"))
}
