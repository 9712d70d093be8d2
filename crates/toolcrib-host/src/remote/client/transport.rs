//! Runs the operator's `backend_command`, and exchanges greetings with the server at its other end.
//!
//! To the local process backend the command is one more service that the operator named, like a mounted MCP server. So
//! it runs under the supervisor, and ends with this process. A failure here is a plain reason, with the end of the
//! command's stderr, which the connection puts into its error.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use toolcrib_core::config::McpServer;
use toolcrib_core::process::{Connection, Service, Services, clean};
use toolcrib_core::text::{human_size, shorten};
use toolcrib_core::{Config, ErrorCode, Ports, Result, Session};
use toolcrib_exec::{Environment, helper, transport_variables};
use toolcrib_workspace::Site;

use crate::local::NO_PROXY;
use crate::remote::wire::{CLIENT_GREETING, LineSplitter, SERVER_GREETING, VERSION};

const SERVICE_NAME: &str = "backend_command";
const GREETING_TIMEOUT: Duration = Duration::from_secs(60);
/// How much a login script may print before the greeting.
const MAX_NOISE_BYTES: usize = 1 << 20;
const KEPT_STDERR_BYTES: usize = 2048;

/// How to start the command.
#[derive(Clone)]
pub(super) struct Transport {
    config: Arc<Config>,
    program: String,
    args: Vec<String>,
    /// What the command reads before the greeting.
    preamble: Arc<str>,
}

impl Transport {
    pub fn new(site: &Site, command: &[String], preamble: &str) -> Result<Self> {
        // A whole command line in one string is a likely mistake, and would otherwise be "not installed".
        let is_a_line = |program: &str, args: &[String]| args.is_empty() && program.contains(" backend");
        match command.split_first() {
            Some((program, args)) if !program.trim().is_empty() && !is_a_line(program, args) => Ok(Self {
                config: site.config.clone(),
                program: program.clone(),
                args: args.into(),
                preamble: preamble.into(),
            }),
            _ => Err(ErrorCode::BadArguments.with(
                r#"setting `backend_command` must be a list of words, such as ["ssh", "box", "toolcrib", "backend"]"#,
            )),
        }
    }

    /// Starts the command and exchanges greetings. An error is the reason why not.
    pub async fn connect(&self) -> Result<(Arc<Connection>, Incoming), String> {
        let connection = Arc::new(self.start().await.map_err(|error| error.message().to_owned())?);
        let mut incoming = Incoming {
            connection: connection.clone(),
            program: self.program.clone(),
            splitter: LineSplitter::default(),
            unread: VecDeque::new(),
            stderr: Vec::new(),
        };

        // If it has ended already, its stderr says more than this error would.
        let _ = connection.send(format!("{}{CLIENT_GREETING}{VERSION}\n", self.preamble).into_bytes()).await;
        match tokio::time::timeout(GREETING_TIMEOUT, incoming.greeting()).await {
            Ok(greeted) => greeted.map(|()| (connection, incoming)),
            Err(_) => Err(incoming.failure(&format!("gave no greeting in {} s", GREETING_TIMEOUT.as_secs()))),
        }
    }

    async fn start(&self) -> Result<Connection> {
        let mut config = (*self.config).clone();
        // `[env]` is for the server's commands, so its PATH says nothing of this machine.
        config.env.clear();
        let site = Site::new(config.clone(), &Session::default())?;

        // The server may share this machine's root through a mount, so a program found there could be the model's.
        let surroundings = Environment::new(&site);
        let on_path = || surroundings.trusted_program(&self.program).map(|path| path.to_string_lossy().into_owned());
        let mut command = McpServer::default();
        command.command = Some((!self.program.contains('/')).then(on_path).flatten().unwrap_or(self.program.clone()));
        command.args = self.args.clone();
        command.env = transport_variables(&self.config).collect();

        config.worker_program = helper::program(&site);
        config.env_passthrough.clear();
        config.mcp_servers = [(SERVICE_NAME.to_owned(), command)].into();

        let mut ports = Ports::default();
        toolcrib_exec::install(&Site::new(config, &Session::default())?, NO_PROXY, &mut ports)?;
        Services::new(&ports).open(Service::Mounted(SERVICE_NAME.to_owned())).await
    }
}

/// What the command prints.
pub(super) struct Incoming {
    connection: Arc<Connection>,
    program: String,
    splitter: LineSplitter,
    /// Lines that have arrived and not been handed on.
    unread: VecDeque<Vec<u8>>,
    stderr: Vec<u8>,
}

impl Incoming {
    /// Waits for any bytes, and returns the lines that they complete, or how the command ended. It may be cancelled.
    pub async fn lines(&mut self) -> Result<Vec<Vec<u8>>, String> {
        if !self.unread.is_empty() {
            return Ok(std::mem::take(&mut self.unread).into());
        }
        loop {
            let received = self.connection.receive(3600.0).await.map_err(|error| error.message().to_owned())?;
            self.stderr.extend_from_slice(&received.stderr);
            self.stderr.drain(..self.stderr.len().saturating_sub(KEPT_STDERR_BYTES));

            if !received.stdout.is_empty() {
                return self.splitter.push(&received.stdout).ok_or_else(|| self.failure("sent an endless line"));
            }
            if let Some(exit) = received.exit {
                return Err(self.failure(&format!("ended with exit code {}", exit.code)));
            }
        }
    }

    /// Waits for the server's greeting, and skips whatever a login script prints before it.
    async fn greeting(&mut self) -> Result<(), String> {
        let mut noise = 0;
        while noise < MAX_NOISE_BYTES {
            self.unread = self.lines().await?.into();
            while let Some(line) = self.unread.pop_front() {
                let text = String::from_utf8_lossy(&line);
                let version = text.split_once(SERVER_GREETING).map(|(_, version)| version);
                if text.contains(CLIENT_GREETING) || version.is_some_and(|version| version.ends_with('\r')) {
                    return Err(self.failure("echoes or alters what it is sent, as a terminal does; drop its -t"));
                }

                match version {
                    Some(VERSION) => return Ok(()),
                    Some(other) => {
                        return Err(format!(
                            "the far end is toolcrib {} and this end is {VERSION}; install the same build on both",
                            shorten(other, 60)
                        ));
                    }
                    None => noise += line.len() + 1,
                }
            }
        }

        let limit = human_size(MAX_NOISE_BYTES as u64);
        Err(self.failure(&format!("printed {limit} without the greeting of `toolcrib backend`")))
    }

    /// Why the connection failed: `what` the command did, and the last lines of its stderr.
    pub fn failure(&self, what: &str) -> String {
        let stderr = clean(&self.stderr);
        let lines: Vec<&str> = stderr.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        match lines[lines.len().saturating_sub(4)..].join(" / ") {
            said if said.is_empty() => format!("`{}` {what}", self.program),
            said => format!("`{}` {what}: {}", self.program, said.trim_end_matches('.')),
        }
    }
}
