//! `toolcrib serve --http` on loopback, and a bare client that can send any header.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Pid, Signal, Workspace, eventually};

pub const TOKEN: &str = "a-token-for-tests";
const STATELESS: &str = "2026-07-28";

pub struct Served {
    child: Child,
    pub endpoint: Endpoint,
}

impl Served {
    pub fn start(workspace: &Workspace, flags: &[&str]) -> Self {
        let mut command = workspace.command(&["serve", "--http", "127.0.0.1:0"]);
        // With the newline that a token read from a file has.
        command.args(flags).env("TOOLCRIB_TOKEN", format!("{TOKEN}\n")).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let url = lines.find_map(|line| line.strip_prefix("listening on http://").map(str::to_owned)).unwrap();
        std::thread::spawn(move || lines.count());
        Self { child, endpoint: Endpoint { address: url.trim_end_matches("/mcp").to_owned(), session: None } }
    }

    pub fn signal(&self, signal: Signal) {
        Pid::of(&self.child).signal(signal);
    }

    pub fn exits_cleanly(&mut self) {
        eventually("the server exits", || self.child.try_wait().unwrap().is_some());
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Speaks the stateless revision, or with a session the earlier one.
#[derive(Clone)]
pub struct Endpoint {
    pub address: String,
    session: Option<String>,
}

impl Endpoint {
    pub fn with_session(&self) -> Self {
        let hello =
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "0"}});
        let hello = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello});
        let session = self.send("POST /mcp", &[], &hello.to_string()).finish().header("mcp-session-id");
        let endpoint = Self { address: self.address.clone(), session: Some(session.unwrap()) };
        let done = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        assert_eq!(endpoint.send("POST /mcp", &[], &done.to_string()).finish().status, 202);
        endpoint
    }

    /// Sends a request whose `headers` replace the usual ones; an empty value drops one.
    pub fn send(&self, request: &str, headers: &[(&str, &str)], body: &str) -> Pending {
        let (bearer, length) = (format!("Bearer {TOKEN}"), body.len().to_string());
        let usual = [
            ("Host", self.address.as_str()),
            ("Authorization", &bearer),
            ("Accept", "application/json, text/event-stream"),
            ("Content-Type", "application/json"),
            ("Content-Length", &length),
            ("Mcp-Session-Id", self.session.as_deref().unwrap_or_default()),
            ("Connection", "close"),
        ];
        let kept = usual.iter().filter(|(name, _)| headers.iter().all(|(given, _)| given != name));
        let lines = kept.chain(headers).filter(|(_, value)| !value.is_empty());
        let head =
            lines.fold(format!("{request} HTTP/1.1\r\n"), |head, (name, value)| format!("{head}{name}: {value}\r\n"));
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        stream.write_all(format!("{head}\r\n{body}").as_bytes()).unwrap();
        Pending { stream, received: Vec::new() }
    }

    pub fn request(&self, method: &str, mut params: Value, headers: &[(&str, &str)]) -> Pending {
        let name = params["name"].as_str().unwrap_or_default().to_owned();
        let mut headers = headers.to_vec();
        if self.session.is_none() {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": STATELESS,
                "io.modelcontextprotocol/clientCapabilities": {},
            });
            headers.extend([("MCP-Protocol-Version", STATELESS), ("Mcp-Method", method), ("Mcp-Name", &name)]);
        }
        let message = json!({"jsonrpc": "2.0", "id": fastrand::u32(1..), "method": method, "params": params});
        self.send("POST /mcp", &headers, &message.to_string())
    }

    pub fn call(&self, tool: &str, arguments: Value) -> Pending {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}), &[])
    }
}

pub struct Pending {
    stream: TcpStream,
    received: Vec<u8>,
}

impl Pending {
    /// Reads a stream until `text` has come.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        while !String::from_utf8_lossy(&self.received).contains(text) {
            let mut piece = [0; 4096];
            let count = self.stream.read(&mut piece).unwrap();
            assert!(count > 0, "no {text:?} in {}", String::from_utf8_lossy(&self.received));
            self.received.extend(&piece[..count]);
        }
    }

    pub fn finish(mut self) -> Reply {
        self.stream.read_to_end(&mut self.received).unwrap();
        let text = String::from_utf8(self.received).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Reply { status: head[9..12].parse().unwrap(), head: head.to_owned(), body: body.to_owned() }
    }

    /// The text of a call's result, an error's too.
    #[track_caller]
    pub fn text(self) -> String {
        let reply = self.finish();
        // Each event is one chunk, so the chunks' framing falls on lines of its own.
        let data = reply.body.lines().rev().find_map(|line| line.strip_prefix("data: {")).unwrap_or_default();
        let message: Value = serde_json::from_str(&format!("{{{data}")).unwrap_or_default();
        message["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{reply:#?}")).to_owned()
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    head: String,
    pub body: String,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<String> {
        self.head.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(": ")?.to_owned()))
    }
}
