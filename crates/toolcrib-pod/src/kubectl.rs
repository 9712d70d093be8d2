//! The user's own `kubectl`, which already has their login, contexts and plugins.

use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use toolcrib_core::process::clean;
use toolcrib_core::text::shorten;
use toolcrib_core::{Config, Error, ErrorCode, Result, Session};
use toolcrib_exec::{Environment, transport_variables};
use toolcrib_workspace::Site;

use crate::layout::CONTAINER;

const TIMEOUT: Duration = Duration::from_secs(30);

/// Where a fork's pods go. It is settled when the fork is made, so a later `kubectl config use-context` moves nothing.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cluster {
    /// `None` inside a cluster, where `kubectl` needs no configuration.
    pub context: Option<String>,
    pub server: Option<String>,
    pub namespace: Option<String>,
}

#[derive(Clone)]
pub struct Kubectl {
    program: String,
    config: Arc<Config>,
    pub cluster: Cluster,
}

impl Kubectl {
    pub fn new(site: &Site, cluster: Cluster) -> Result<Self> {
        let program = own_program(site, "kubectl")?.ok_or_else(|| {
            ErrorCode::Unavailable.with(
                "a fork in a pod needs `kubectl`, and there is none on the PATH. Install it, and check that \
                 `kubectl get pods` works",
            )
        })?;
        Ok(Self { program, config: site.config.clone(), cluster })
    }

    /// In the context that the settings name, or else the current one.
    pub async fn for_new_fork(site: &Site) -> Result<Self> {
        let mut kubectl = Self::new(site, Cluster { context: site.config.pod.context.clone(), ..Cluster::default() })?;
        match kubectl.configured().await {
            Ok(cluster) => kubectl.cluster = cluster,
            Err(_) if kubectl.cluster.context.is_none() && std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() => {}
            Err(reason) => {
                return Err(ErrorCode::Unavailable.with(format!(
                    "`kubectl` has no context to use: {reason}. `kubectl config get-contexts` lists them, and \
                     --context or the setting `pod.context` names one"
                )));
            }
        }
        Ok(kubectl)
    }

    async fn configured(&self) -> Result<Cluster, String> {
        let view = self.json(&["config", "view", "--minify", "--output=json"], None).await?;
        let text = |pointer: &str| view.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        Ok(Cluster {
            context: text("/contexts/0/name"),
            server: text("/clusters/0/cluster/server"),
            namespace: text("/contexts/0/context/namespace").or_else(|| Some("default".to_owned())),
        })
    }

    /// Many clusters call their context `default`. In the wrong one the fork's pod would seem to be gone, and the project
    /// would be sent where the user never meant it to go.
    pub async fn check_same_cluster(&self) -> Result<(), String> {
        let (Some(context), Some(server)) = (&self.cluster.context, &self.cluster.server) else { return Ok(()) };
        match self.configured().await?.server {
            Some(now) if now == *server => Ok(()),
            now => Err(format!(
                "the context `{context}` led to {server} when the fork was made, and now leads to {}; check KUBECONFIG",
                now.as_deref().unwrap_or("no server")
            )),
        }
    }

    /// The whole command line.
    pub fn words(&self, arguments: &[&str]) -> Vec<String> {
        let mut words = vec![self.program.clone()];
        words.extend(self.cluster.context.iter().map(|context| format!("--context={context}")));
        words.extend(self.cluster.namespace.iter().map(|namespace| format!("--namespace={namespace}")));
        words.extend(arguments.iter().map(|argument| (*argument).to_owned()));
        words
    }

    /// The arguments that run a program in a pod, with this process's stdin.
    pub fn exec<'a>(pod: &'a str, program: &[&'a str]) -> Vec<&'a str> {
        [&["exec", "--stdin", pod, "--container", CONTAINER, "--"], program].concat()
    }

    /// Its three streams are pipes.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.words(arguments)[1..]).kill_on_drop(true).env_clear();
        command.envs(transport_variables(&self.config).map(|(name, value)| (name, value.expose().to_owned())));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// What it prints, or why it failed.
    pub async fn run(&self, arguments: &[&str], input: Option<&Value>) -> Result<Vec<u8>, String> {
        let running = async {
            let mut child = self.command(arguments).spawn()?;
            if let Some((mut stdin, input)) = child.stdin.take().zip(input) {
                // If it has ended already, its stderr says why.
                let _ = stdin.write_all(input.to_string().as_bytes()).await;
            }
            child.wait_with_output().await
        };
        let output = tokio::time::timeout(TIMEOUT, running).await;
        let output = output.map_err(|_| format!("the cluster did not answer in {} s", TIMEOUT.as_secs()))?;
        let output = output.map_err(|error: io::Error| format!("cannot run {}: {error}", self.program))?;
        if output.status.success() { Ok(output.stdout) } else { Err(complaint(&output.stderr)) }
    }

    /// As [`Kubectl::run`]. No output is `null`.
    pub async fn json(&self, arguments: &[&str], input: Option<&Value>) -> Result<Value, String> {
        match self.run(arguments, input).await?.trim_ascii() {
            [] => Ok(Value::Null),
            json => serde_json::from_slice(json).map_err(|error| format!("`kubectl` printed no JSON: {error}")),
        }
    }

    /// Fails unless the user may delete pods, or a failed start would leave one behind. The other rights show when used.
    pub async fn check_access(&self) -> Result<()> {
        let answer = self.run(&["auth", "can-i", "delete", "pods"], None).await;
        // A plain no comes without a word on stderr.
        answer
            .map(drop)
            .map_err(|reason| self.no_access(if reason.is_empty() { "deleting them is forbidden" } else { &reason }))
    }

    pub fn no_access(&self, reason: &str) -> Error {
        let advice = if reason.contains("forbidden") {
            "A fork needs the rights to create, get, delete and exec into pods"
        } else {
            "Check that `kubectl get pods` works"
        };
        ErrorCode::Unavailable.with(format!(
            "cannot use pods {}: {reason}. {advice}. The settings `pod.context` and `pod.namespace` choose another place",
            self.place()
        ))
    }

    /// As in "in the namespace `dev` of `staging`".
    pub fn place(&self) -> String {
        match &self.cluster {
            Cluster { context: Some(context), namespace: Some(namespace), .. } => {
                format!("in the namespace `{namespace}` of `{context}`")
            }
            Cluster { namespace: Some(namespace), .. } => format!("in the namespace `{namespace}`"),
            _ => "in this cluster".to_owned(),
        }
    }
}

/// A program of this machine's that no tool can have written.
pub fn own_program(site: &Site, name: &str) -> Result<Option<String>> {
    // `[env]` is for the pod's commands, so its PATH says nothing of this machine.
    let mut config = (*site.config).clone();
    config.env.clear();
    let program = Environment::new(&Site::new(config, &Session::default())?).trusted_program(name);
    Ok(program.map(|path| path.to_string_lossy().into_owned()))
}

/// The end of what `kubectl` said, without the log lines in which it repeats each try.
pub fn complaint(stderr: &[u8]) -> String {
    let stderr = clean(stderr);
    let is_log =
        |line: &str| line.starts_with(['E', 'W', 'I']) && line[1..].starts_with(|it: char| it.is_ascii_digit());
    let lines: Vec<&str> = stderr.lines().map(str::trim).filter(|line| !line.is_empty() && !is_log(line)).collect();
    let said = lines[lines.len().saturating_sub(4)..].join(" / ");
    shorten(said.trim_start_matches("error: ").trim_end_matches(['.', '?']), 800).into_owned()
}
