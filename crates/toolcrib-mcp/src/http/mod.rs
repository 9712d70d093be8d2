//! MCP over streamable HTTP: the listener, its connections and the shutdown.

mod gate;
mod options;
mod routes;
mod sessions;
mod stalls;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use toolcrib_core::dispatch::Dispatcher;
use toolcrib_core::{ErrorCode, Result};

pub use options::HttpOptions;

use crate::server::Server;
use crate::shutdown::{Phase, Phases};
use gate::Gate;
use routes::Routes;
use stalls::TimedWrites;

/// How long a connection may wait between requests, or leave a reply unread.
/// It exceeds the minute for which load balancers reuse one.
const IDLE_CONNECTION: Duration = Duration::from_secs(75);
/// How long cancelled calls get to tell their clients.
const LAST_WORDS: Duration = Duration::from_secs(2);
/// The pause after a failed accept, which most often means that descriptors have run out for now.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// A bound MCP server. It answers once [`HttpServer::serve`] is awaited.
pub struct HttpServer {
    listener: TcpListener,
    address: SocketAddr,
    routes: Arc<Routes>,
    phases: Phases,
    options: HttpOptions,
}

/// Checks the options, and only then listens.
pub async fn bind_http(dispatcher: Dispatcher, address: SocketAddr, options: HttpOptions) -> Result<HttpServer> {
    let gate = Gate::new(&options, address.ip())?;
    if options.max_calls == 0 || options.max_connections == 0 || options.max_body_bytes == 0 {
        return Err(ErrorCode::BadArguments.with("the limits on calls, connections and the body must be at least 1"));
    }
    let failed =
        |error| ErrorCode::IoError.with(format!("cannot listen on {address}: {error}; choose another address or port"));
    let listener = TcpListener::bind(address).await.map_err(failed)?;
    let address = listener.local_addr().map_err(failed)?;
    let phases = Phases::default();
    let server = Server::new(dispatcher.clone(), options.max_calls.into(), phases.clone());
    let routes = Arc::new(Routes::new(gate, dispatcher, server, phases.clone(), options.max_body_bytes));
    Ok(HttpServer { listener, address, routes, phases, options })
}

impl HttpServer {
    /// The address in use, with the real port if port 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves `/mcp` and `/health` until `shutdown` resolves. It then takes no more requests, lets running calls finish
    /// within the grace, and cancels the rest. Dropping the future cancels them at once.
    pub async fn serve(self, shutdown: impl Future<Output = ()>) {
        let Self { listener, routes, phases, options, .. } = self;
        let _sessions = EndSessions(routes.clone());
        let mut connections = JoinSet::new();
        let mut shutdown = pin!(shutdown);
        loop {
            let has_room = connections.len() < usize::from(options.max_connections);
            tokio::select! {
                () = &mut shutdown => break,
                Some(_) = connections.join_next() => {}
                accepted = listener.accept(), if has_room => match accepted {
                    Ok((stream, _)) => drop(connections.spawn(converse(stream, routes.clone(), phases.clone()))),
                    Err(_) => sleep(ACCEPT_PAUSE).await,
                },
            }
        }
        drop(listener);
        for (phase, patience) in [(Phase::Draining, options.grace), (Phase::Stopping, LAST_WORDS)] {
            phases.enter(phase);
            let _ = timeout(patience, async { while connections.join_next().await.is_some() {} }).await;
        }
    }
}

impl std::fmt::Debug for HttpServer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HttpServer").field("address", &self.address).finish_non_exhaustive()
    }
}

/// Sessions run in tasks of their own, which would outlive the server.
struct EndSessions(Arc<Routes>);

impl Drop for EndSessions {
    fn drop(&mut self) {
        self.0.end_sessions();
    }
}

async fn converse(stream: TcpStream, routes: Arc<Routes>, phases: Phases) {
    let Ok(local) = stream.local_addr() else { return };
    // A reply is several small writes, and Nagle's algorithm would hold the last for tens of milliseconds.
    let _ = stream.set_nodelay(true);
    let service = service_fn(move |request| {
        let routes = routes.clone();
        async move { Ok::<_, Infallible>(routes.answer(request, local.ip()).await) }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(IDLE_CONNECTION);
    let stream = TimedWrites::new(stream, IDLE_CONNECTION);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        _ = connection.as_mut() => return,
        () = phases.reached(Phase::Draining) => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}
