//! A repository's hooks are its own code, so they run in the sandbox or not at all.
//!
//! Git itself runs outside the sandbox, and is never allowed to start one. A small script starts them in the sandbox
//! instead, before and after `git commit`, with the arguments and variables that git would give them.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use toolcrib_core::config::GitHooks;
use toolcrib_core::process::Finished;
use toolcrib_core::report::{GitCause, GitNote};
use toolcrib_core::{Call, Result};

use super::decode;
use super::repository::Repository;

const COMMIT_HOOKS: [&str; 4] = ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];
const HOOKS_BEFORE_COMMIT: &[&str] = COMMIT_HOOKS.split_at(3).0;
const HOOKS_AFTER_COMMIT: &[&str] = COMMIT_HOOKS.split_at(3).1;

/// Runs one hook as git would, with all that it prints on stderr.
const RUN_HOOK: &str = r#"GIT_INDEX_FILE=$(git rev-parse --git-path index) || exit; export GIT_INDEX_FILE GIT_EDITOR=:
hook() {
    name=$1; shift; file=$(git rev-parse --path-format=absolute --git-path "hooks/$name") || exit
    [ -x "$file" ] || [ "${expected#* $name }" = "$expected" ] || { echo "the sandbox does not show $file" >&2; exit 1; }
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
    pub fn skipped_hooks(&self, hooks: &[&str]) -> Option<GitNote> {
        let hooks: Vec<String> = self.present(hooks).into_iter().map(str::to_owned).collect();
        (!hooks.is_empty()).then_some(GitNote::HooksSkipped { hooks })
    }

    pub fn has_runnable_hooks(&self) -> bool {
        self.runner.config.git_hooks == GitHooks::Confined && !self.present(&COMMIT_HOOKS).is_empty()
    }

    async fn run_hooks(&self, script: &str, stdin: &str, call: &Call) -> Result<Finished> {
        // A hook that the sandbox hides must stop the commit, and not be taken for one that does not exist.
        let script = format!("expected=' {} '\n{RUN_HOOK}{script}", self.present(&COMMIT_HOOKS).join(" "));
        self.runner.sandbox.run_script(&script, stdin.into(), &self.top, call, self.capture.clone()).await
    }

    /// Returns the message as the hooks leave it, if any ran and none objects.
    pub async fn run_hooks_before_commit(&self, message: &str, call: &Call) -> Result<Option<String>> {
        if !self.runs_hooks || self.present(HOOKS_BEFORE_COMMIT).is_empty() {
            return Ok(None);
        }
        let finished = self.run_hooks(BEFORE_COMMIT, &format!("{}\n", message.trim_end()), call).await?;
        call.check()?;

        if let Some(output) = output_if_failed(&finished) {
            return Err(GitCause::HookRefused { output }.into());
        }
        Ok(Some(String::from_utf8_lossy(&finished.stdout.into_bytes()).into_owned()))
    }

    /// Returns what to say of the commit's hooks.
    pub async fn run_hook_after_commit(&self, call: &Call) -> Option<GitNote> {
        if !self.runs_hooks {
            return self.skipped_hooks(&COMMIT_HOOKS);
        }
        if self.present(HOOKS_AFTER_COMMIT).is_empty() {
            return None;
        }

        let output = match self.run_hooks("hook post-commit", "", call).await {
            Ok(finished) => output_if_failed(&finished)?,
            Err(error) => error.message().to_owned(),
        };
        Some(GitNote::PostCommitHookFailed { output })
    }
}

/// What a hook printed, and what is known of why it ended. `None` if it succeeded.
fn output_if_failed(finished: &Finished) -> Option<String> {
    if finished.exit.code == 0 {
        return None;
    }
    let mut lines = vec![finished.stderr.text().trim().to_owned()];
    lines.extend(finished.timed_out.map(|seconds| format!("it was stopped after {seconds} s")));
    lines.extend(finished.exit.notes.iter().map(ToString::to_string));
    Some(lines.join("\n"))
}
