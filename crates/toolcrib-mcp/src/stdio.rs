//! The stdio transport, with a bound on each message.
//!
//! rmcp's own bound says only "Invalid request", and says nothing when `id` comes last, as the TypeScript client puts it.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::io::{StdioReader, StdioWriter, stdio_pipes};
use rmcp::{ErrorData, RoleServer};
use serde_json::{Value, json};
use tokio::io::{AsyncBufRead, AsyncRead, BufReader, ReadBuf};
use toolcrib_core::text::human_size;

pub(crate) const MAX_MESSAGE_BYTES: usize = 16 << 20;
const CHUNK_BYTES: usize = 64 << 10;
const MAX_ENVELOPE_BYTES: usize = 4096;
/// The method of the short request that stands in for one that was too long.
const OVERSIZED: &str = "toolcrib/oversized";
/// The same for a line that is not JSON, which rmcp would pass over in silence.
const UNPARSABLE: &str = "toolcrib/unparsable";

pub(crate) struct Stdio(AsyncRwTransport<RoleServer, BoundedLines<StdioReader>, StdioWriter>);

impl Stdio {
    pub fn new() -> Self {
        let (input, output) = stdio_pipes();
        let lines = BoundedLines::new(input, MAX_MESSAGE_BYTES);
        Self(AsyncRwTransport::new(lines, output).with_max_line_length(usize::MAX))
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.0.send(message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            match self.0.receive().await? {
                JsonRpcMessage::Request(request) if request.request.method() == OVERSIZED => {
                    let limit = human_size(MAX_MESSAGE_BYTES as u64);
                    let reason = format!("the message is over {limit}, so nothing was done; send it in smaller parts");
                    let refusal = JsonRpcMessage::error(ErrorData::invalid_request(reason, None), Some(request.id));
                    // This future may be dropped at any await, and the refusal must still go out.
                    tokio::spawn(self.0.send(refusal));
                }
                JsonRpcMessage::Request(request) if request.request.method() == UNPARSABLE => {
                    let params = &json!(request.request)["params"];
                    let reason = format!(
                        "the line is not valid JSON ({}), so nothing was done",
                        params["reason"].as_str().unwrap_or_default()
                    );
                    let id = (params["has_id"] == true).then_some(request.id);
                    tokio::spawn(self.0.send(JsonRpcMessage::error(ErrorData::parse_error(reason, None), id)));
                }
                message => return Some(message),
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.0.close().await
    }
}

/// Passes on whole lines, and in place of one over `max_bytes` its stand-in.
struct BoundedLines<R> {
    input: BufReader<R>,
    max_bytes: usize,
    line: Vec<u8>,
    /// How much of `line` has been passed on, once it is whole.
    passed: Option<usize>,
    oversized: Option<Envelope>,
}

impl<R: AsyncRead + Unpin> BoundedLines<R> {
    fn new(input: R, max_bytes: usize) -> Self {
        let input = BufReader::with_capacity(CHUNK_BYTES, input);
        Self { input, max_bytes, line: Vec::new(), passed: None, oversized: None }
    }

    fn poll_line(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        loop {
            let chunk = ready!(Pin::new(&mut self.input).poll_fill_buf(context))?;
            let end = memchr::memchr(b'\n', chunk);
            let (part, is_whole) =
                (&chunk[..end.map_or(chunk.len(), |end| end + 1)], end.is_some() || chunk.is_empty());
            if self.oversized.is_none() && self.line.len() + end.unwrap_or(part.len()) > self.max_bytes {
                self.oversized.insert(Envelope::default()).feed(&std::mem::take(&mut self.line));
            }
            match &mut self.oversized {
                Some(envelope) => envelope.feed(part),
                None => self.line.extend_from_slice(part),
            }
            let used = part.len();
            Pin::new(&mut self.input).consume(used);
            if is_whole {
                if let Some(envelope) = self.oversized.take() {
                    self.line = envelope.stand_in().into_bytes();
                } else if let Some(stand_in) = in_place_of_unparsable(&self.line) {
                    self.line = stand_in.into_bytes();
                }
                return Poll::Ready(Ok(()));
            }
        }
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for BoundedLines<R> {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if this.passed.is_none() {
            ready!(this.poll_line(context))?;
        }
        let start = this.passed.unwrap_or(0);
        let end = this.line.len().min(start + out.remaining());
        out.put_slice(&this.line[start..end]);
        this.passed = (end < this.line.len()).then_some(end);
        if this.passed.is_none() {
            this.line.clear();
            this.line.shrink_to(CHUNK_BYTES);
        }
        Poll::Ready(Ok(()))
    }
}

fn in_place_of_unparsable(line: &[u8]) -> Option<String> {
    let line =
        Some(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()).filter(|it| !it.is_empty())?;
    let error = serde_json::from_slice::<Value>(line).err()?;
    let mut envelope = Envelope::default();
    envelope.feed(line);
    let id = envelope.request_id().filter(|id| id.is_string() || id.is_i64());
    let params = json!({"reason": error.to_string(), "has_id": id.is_some()});
    Some(format!(
        "{}\n",
        json!({"jsonrpc": "2.0", "id": id.unwrap_or(0.into()), "method": UNPARSABLE, "params": params})
    ))
}

/// The outermost object of a message, with the objects and arrays in it emptied.
#[derive(Default)]
struct Envelope {
    text: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Envelope {
    fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let depth_before = self.depth;
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                b'{' | b'[' if !self.in_string => self.depth += 1,
                b'}' | b']' if !self.in_string => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            if (depth_before <= 1 || self.depth <= 1) && self.text.len() < MAX_ENVELOPE_BYTES {
                self.text.push(byte);
            }
        }
    }

    fn request_id(&self) -> Option<Value> {
        let message: Value = serde_json::from_slice(&self.text).ok()?;
        message.get("method").and(message.get("id")).cloned()
    }

    /// An empty line, unless the message was a request that waits for an answer.
    fn stand_in(&self) -> String {
        match self.request_id() {
            Some(id) => format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": OVERSIZED})),
            None => "\n".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::io::AsyncReadExt;

    use super::*;

    fn bounded(input: &str, max_bytes: usize) -> String {
        let mut output = String::new();
        let mut lines = BoundedLines::new(input.as_bytes(), max_bytes);
        lines.read_to_string(&mut output).now_or_never().expect("no wait").expect("text");
        output
    }

    #[test]
    fn only_a_line_past_the_bound_is_replaced() {
        let params = json!({"id": 1, "text": "\\\"}]".repeat(CHUNK_BYTES), "list": [{"id": 2}]});
        let request = json!({"method": "tools/call", "params": params, "id": "last}"}).to_string();
        let input = format!("1\n{request}\n2");
        assert!(bounded(&input, request.len()) == input);
        let stand_in = json!({"jsonrpc": "2.0", "id": "last}", "method": OVERSIZED});
        assert_eq!(bounded(&input, request.len() - 1), format!("1\n{stand_in}\n2"));
    }

    #[test]
    fn what_is_not_a_request_gets_no_stand_in() {
        for line in [r#"{"method":"m","params":{"id":1}}"#, r#"{"id":1,"result":{}}"#, "not JSON at all"] {
            assert_eq!(bounded(&format!("{line}\n2\n"), 8), "\n2\n");
        }
    }
}
