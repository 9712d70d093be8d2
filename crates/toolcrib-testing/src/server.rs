//! A small HTTP/1.1 server on loopback that records what it is asked, and can misbehave.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub target: String,
    headers: Vec<(String, String)>,
    pub body: String,
}

impl Request {
    pub fn read(stream: &mut impl Read) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let mut head = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first = head.next()?;
        let (method, rest) = first.split_once(' ')?;
        let header =
            |line: String| line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().into()));
        let (target, headers) = (rest.split(' ').next()?.into(), head.filter_map(header).collect());
        let mut request = Self { method: method.into(), target, headers, body: String::new() };
        let length = request.header("content-length").map_or(0, |length| length.parse().unwrap());
        reader.take(length).read_to_string(&mut request.body).ok()?;
        Some(request)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(given, _)| given == name).map(|(_, value)| value.as_str())
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// The query's `name=value` pairs, decoded.
    pub fn parameters(&self) -> Vec<String> {
        let decode = |pair: &str| {
            let pair = pair.replace('+', " ");
            let mut parts = pair.split('%');
            let mut bytes = parts.next().unwrap().as_bytes().to_vec();
            for part in parts {
                bytes.push(u8::from_str_radix(&part[..2], 16).unwrap());
                bytes.extend(part[2..].bytes());
            }
            String::from_utf8(bytes).unwrap()
        };
        self.target.split_once('?').unwrap().1.split('&').map(decode).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    Whole,
    Chunked,
    /// The body again and again, a little at a time.
    Drip,
    /// Half of the promised length.
    CutHalfway,
    /// Chunks, without the last.
    CutChunks,
    /// No reply at all.
    Silence,
}

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: Vec<String>,
    body: Vec<u8>,
    delivery: Delivery,
}

impl Reply {
    pub fn of(kind: &str, body: impl AsRef<[u8]>) -> Self {
        let headers = Vec::from_iter((!kind.is_empty()).then(|| format!("Content-Type: {kind}")));
        Self { status: 200, headers, body: body.as_ref().to_vec(), delivery: Delivery::Whole }
    }

    pub fn text(body: impl AsRef<[u8]>) -> Self {
        Self::of("text/plain", body)
    }

    pub fn html(body: impl AsRef<[u8]>) -> Self {
        Self::of("text/html", body)
    }

    pub fn json(body: Value) -> Self {
        Self::of("application/json", body.to_string())
    }

    pub fn redirect(status: u16, location: &str) -> Self {
        Self::text("").status(status).header("Location", location)
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push(format!("{name}: {value}"));
        self
    }

    pub fn delivered(self, delivery: Delivery) -> Self {
        Self { delivery, ..self }
    }

    fn send(self, stream: &mut (impl Read + Write)) -> io::Result<()> {
        let Self { status, mut headers, body, delivery } = self;
        if delivery == Delivery::Silence {
            return stream.read(&mut [0]).map(drop);
        }
        headers.push(match delivery {
            Delivery::Whole | Delivery::CutHalfway => format!("Content-Length: {}", body.len()),
            _ => "Transfer-Encoding: chunked".into(),
        });
        stream.write_all(
            format!("HTTP/1.1 {status} X\r\nConnection: close\r\n{}\r\n\r\n", headers.join("\r\n")).as_bytes(),
        )?;
        let chunk = |part: &[u8]| [format!("{:x}\r\n", part.len()).as_bytes(), part, b"\r\n"].concat();
        let chunks = || body.chunks(7.max(body.len() / 50)).flat_map(chunk).collect::<Vec<_>>();
        match delivery {
            Delivery::CutHalfway => stream.write_all(&body[..body.len() / 2])?,
            Delivery::CutChunks => stream.write_all(&chunks())?,
            Delivery::Chunked => stream.write_all(&[chunks(), chunk(b"")].concat())?,
            Delivery::Drip => loop {
                stream.write_all(&chunk(&body))?;
                std::thread::sleep(Duration::from_millis(20));
            },
            _ => stream.write_all(&body)?,
        }
        stream.flush()
    }
}

#[derive(Default)]
struct Log {
    connections: AtomicUsize,
    requests: Mutex<Vec<Request>>,
    stopped: AtomicBool,
}

pub struct Server {
    pub address: SocketAddr,
    log: Arc<Log>,
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::on(TcpListener::bind("127.0.0.1:0").unwrap(), None, answer)
    }

    pub fn always(reply: Reply) -> Self {
        Self::start(move |_| reply.clone())
    }

    /// Gives each of `replies` in turn, and the last from then on.
    pub fn in_turn(replies: Vec<Reply>) -> Self {
        let turn = AtomicUsize::new(0);
        Self::start(move |_| replies[turn.fetch_add(1, Ordering::SeqCst).min(replies.len() - 1)].clone())
    }

    pub fn on(
        listener: TcpListener,
        tls: Option<Arc<rustls::ServerConfig>>,
        answer: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let log = Arc::new(Log::default());
        let server = Self { address: listener.local_addr().unwrap(), log: log.clone() };
        let answer = Arc::new(answer);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten().take_while(|_| !log.stopped.load(Ordering::SeqCst)) {
                log.connections.fetch_add(1, Ordering::SeqCst);
                let (log, answer, tls) = (log.clone(), answer.clone(), tls.clone());
                std::thread::spawn(move || match tls.map(|tls| rustls::ServerConnection::new(tls).unwrap()) {
                    Some(mut tls) => serve(&mut rustls::Stream::new(&mut tls, &mut stream), &log, &*answer),
                    None => serve(&mut stream, &log, &*answer),
                });
            }
        });
        server
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn connections(&self) -> usize {
        self.log.connections.load(Ordering::SeqCst)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.log.requests.lock().unwrap().clone()
    }

    pub fn last(&self) -> Request {
        self.requests().pop().expect("the server saw no request")
    }
}

fn serve(stream: &mut (impl Read + Write), log: &Log, answer: &impl Fn(&Request) -> Reply) {
    if let Some(request) = Request::read(stream) {
        log.requests.lock().unwrap().push(request.clone());
        // Clients hang up on purpose.
        let _ = answer(&request).send(stream);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.log.stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn brotli(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = brotli::CompressorWriter::new(Vec::new(), 4096, 1, 22);
    encoder.write_all(bytes).unwrap();
    encoder.into_inner()
}
