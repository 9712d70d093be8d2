//! `toolcrib wrap` for a fork in a pod: the pod's own toolcrib wraps the program, and this end copies its work back.

use std::io::IsTerminal;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::process::Child;
use toolcrib_core::report::RemoteCause;
use toolcrib_core::{Call, Config, ErrorCode, Result, Session};
use toolcrib_pod::Kubectl;
use toolcrib_pod::layout::LAUNCHER;
use toolcrib_workspace::Site;

use super::route::{Link, PodRoute, remote_cause};
use super::settings;
use crate::forks::process::find;

/// A wrapped program makes no calls that a copy could follow.
const COPY_INTERVAL: Duration = Duration::from_secs(1);

/// It notes the process id beside the settings, since `kubectl exec` passes no signal on.
const STARTER: &str = r#"echo $$ > "$1.pid"; cd "$2" && shift 2 && exec "$@""#;
const SIGNALLER: &str = r#"read -r pid < "$1.pid"; kill "-$2" "$pid""#;

/// A program that runs under `toolcrib wrap` in a fork's pod.
pub struct WrappedInPod {
    route: Arc<PodRoute>,
    link: Arc<Link>,
    call: Call,
    kubectl: Child,
}

impl WrappedInPod {
    /// `arguments` are those of `wrap`.
    pub async fn start(
        config: &Config,
        session: &Session,
        cwd: &Path,
        arguments: &[String],
        call: &Call,
    ) -> Result<Self> {
        let (_, fork) = find(config, config.fork.as_deref().unwrap_or_default())?;
        let route = PodRoute::of(&Site::new(config.clone(), session)?, &fork)?;
        let link = route.link(call).await?;

        let file = settings::file_of(&link.id);
        let cwd = cwd.to_string_lossy();
        let mut program = vec!["/bin/sh", "-c", STARTER, "sh", &file, &cwd, LAUNCHER, "--config", &file, "wrap"];
        program.extend(arguments.iter().map(String::as_str));
        let mut exec = Kubectl::exec(link.pod.name(), &program);
        let has_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
        exec.splice(1..1, has_terminal.then_some("--tty"));

        let mut command = link.pod.kubectl()?.command(&exec);
        command.stdin(Stdio::inherit()).stdout(Stdio::inherit()).stderr(Stdio::inherit());
        if !has_terminal {
            // Ctrl-C would end `kubectl`, and leave the program running.
            command.process_group(0);
            if std::io::stdin().is_terminal() {
                command.stdin(Stdio::null());
            }
        }
        let kubectl =
            command.spawn().map_err(|error| ErrorCode::IoError.with(format!("cannot run `kubectl`: {error}")))?;
        Ok(Self { route, link, call: call.clone(), kubectl })
    }

    /// Returns the program's exit code, once all of its work is on this machine. `next_signal` gives those to pass on.
    pub async fn wait(mut self, mut next_signal: impl AsyncFnMut() -> i32) -> Result<Option<i32>> {
        let status = loop {
            tokio::select! {
                status = self.kubectl.wait() => break status,
                signal = next_signal() => self.pass_on(signal).await?,
                // A failure shows in the last copy, which is the one that matters.
                () = tokio::time::sleep(COPY_INTERVAL) => drop(self.link.copy_back(&Call::default()).await),
            }
        };
        self.route.save_work(&self.link, &self.call).await.map_err(|error| match remote_cause(&error) {
            Some(RemoteCause::PodLost { pod, loss }) => ErrorCode::IoError.with(format!(
                "the fork's pod {pod} {loss}, which ended the program. Its work is safe up to about the last second, \
                 and the next command in the fork starts a new pod"
            )),
            _ => error,
        })?;
        Ok(status.ok().and_then(|status| status.code()))
    }

    async fn pass_on(&self, signal: i32) -> Result<()> {
        let file = settings::file_of(&self.link.id);
        let signal = signal.to_string();
        let program = ["/bin/sh", "-c", SIGNALLER, "sh", &file, &signal];
        // A failure means that the program has just ended.
        let _ = self.link.pod.kubectl()?.run(&Kubectl::exec(self.link.pod.name(), &program), None).await;
        Ok(())
    }
}
