use std::io::IsTerminal;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::process::ExitCode;
use std::time::Duration;

use tokio::signal::unix::SignalKind;
use toolcrib::{ErrorCode, HttpOptions, Result, Settings, Toolbox};

use crate::signals::Signals;

#[derive(clap::Args)]
#[command(next_help_heading = "HTTP")]
pub struct Arguments {
    /// Serve streamable HTTP at /mcp on HOST:PORT, or on PORT of 127.0.0.1. Clients send the token in TOOLCRIB_TOKEN
    #[arg(long, value_name = "ADDR", value_parser = address)]
    pub http: Option<SocketAddr>,
    /// Ask for no token, so that any local program may call (loopback addresses only)
    #[arg(long, requires = "http")]
    no_auth: bool,
    /// A name by which clients reach the server, besides localhost and its own address (repeats)
    #[arg(long, requires = "http", value_name = "NAME")]
    server_name: Vec<String>,
    /// A web origin whose pages may call, such as https://app.example.com (repeats)
    #[arg(long, requires = "http", value_name = "ORIGIN")]
    allow_origin: Vec<String>,
    /// The largest request body [default: 16777216]
    #[arg(long, requires = "http", value_name = "BYTES")]
    max_body_bytes: Option<usize>,
    /// How many calls run at once; the others wait [default: 64]
    #[arg(long, requires = "http", value_name = "N")]
    max_calls: Option<u16>,
    /// How many connections are open at once; the others wait [default: 512]
    #[arg(long, requires = "http", value_name = "N")]
    max_connections: Option<u16>,
    /// How long SIGTERM and SIGINT wait for running calls [default: 20]
    #[arg(long, requires = "http", value_name = "SECONDS")]
    shutdown_grace: Option<u32>,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.trim_start_matches(':').parse::<u16>() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let found = text.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| "give a port or HOST:PORT, such as 8080, 127.0.0.1:8080 or [::1]:8080".to_owned())
}

impl Arguments {
    fn options(self) -> Result<HttpOptions> {
        let mut options = match std::env::var_os("TOOLCRIB_TOKEN").filter(|token| !token.is_empty()) {
            _ if self.no_auth => HttpOptions::without_auth(),
            Some(token) => HttpOptions::with_token(token.to_string_lossy()),
            None => {
                return Err(ErrorCode::BadArguments.with(
                    "HTTP needs a token: export TOOLCRIB_TOKEN=$(openssl rand -hex 32), \
                     or pass --no-auth for a loopback address",
                ));
            }
        };
        options = self.server_name.into_iter().fold(options, HttpOptions::allow_host);
        options = self.allow_origin.into_iter().fold(options, HttpOptions::allow_origin);
        options = self.max_body_bytes.into_iter().fold(options, HttpOptions::max_body_bytes);
        options = self.max_calls.into_iter().fold(options, HttpOptions::max_calls);
        options = self.max_connections.into_iter().fold(options, HttpOptions::max_connections);
        let grace = self.shutdown_grace.map(|seconds| Duration::from_secs(seconds.into()));
        Ok(grace.into_iter().fold(options, HttpOptions::shutdown_grace))
    }
}

pub async fn run(toolbox: Toolbox, settings: Settings, arguments: Arguments) -> Result<ExitCode> {
    let mut hangup = Signals::watch(&[SignalKind::hangup()])?;
    let mut serving = std::pin::pin!(async {
        match arguments.http {
            Some(address) => http(&toolbox, address, arguments.options()?).await,
            None => stdio(&toolbox).await,
        }
    });
    loop {
        tokio::select! {
            ended = &mut serving => return ended,
            _ = hangup.next() => reload(toolbox.clone(), settings.clone()).await,
        }
    }
}

fn stop_signals() -> Result<Signals> {
    Signals::watch(&[SignalKind::terminate(), SignalKind::interrupt()])
}

async fn stdio(toolbox: &Toolbox) -> Result<ExitCode> {
    let mut signals = stop_signals()?;
    if std::io::stdin().is_terminal() {
        crate::warn(
            "waiting for an MCP client on stdin; Ctrl-C stops. `toolcrib setup --help` shows how to connect one",
        );
    }
    tokio::select! {
        ended = toolbox.serve_stdio() => Ok(ended.map_err(crate::warn).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)),
        _ = signals.next() => Ok(ExitCode::SUCCESS),
    }
}

async fn http(toolbox: &Toolbox, address: SocketAddr, options: HttpOptions) -> Result<ExitCode> {
    let mut stop = stop_signals()?;
    let server = toolbox.bind_http(address, options).await?;
    crate::warn(format_args!("listening on http://{}/mcp", server.address()));
    let stopping = tokio::sync::Notify::new();
    let signals = async {
        stop.next().await;
        crate::warn("stopping once the running calls end; a second signal stops at once");
        stopping.notify_one();
        stop.next().await;
    };
    tokio::select! {
        () = server.serve(stopping.notified()) => {}
        () = signals => {}
    }
    Ok(ExitCode::SUCCESS)
}

async fn reload(toolbox: Toolbox, settings: Settings) {
    let reloading = tokio::task::spawn_blocking(move || match toolbox.reload(&settings) {
        Ok(()) => {
            crate::report_warnings(&toolbox);
            crate::warn("reloaded the settings");
        }
        Err(error) => crate::warn(format_args!("kept the old settings: {error}")),
    });
    let _ = reloading.await;
}
