//! HTTPS, through the real binary, with a certificate authority made for the test.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use toolcrib_testing::server::{Reply, Request, Server, gzip};

use crate::support::{Ran, Workspace, assert_contains};

/// A server with a certificate for `name`, and the certificate of its authority.
#[allow(deprecated, reason = "ring is the provider that the product uses")]
fn secure_server(name: &str) -> (Server, String) {
    let mut authority = CertificateParams::new(Vec::<String>::new()).unwrap();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, format!("authority {}", fastrand::u64(..)));
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())
        .unwrap();
    let server =
        Server::on(TcpListener::bind("127.0.0.1:0").unwrap(), Some(Arc::new(config)), |request| match request.path() {
            "/" => Reply::redirect(301, "/page"),
            _ => Reply::html(gzip(b"<h1>Secure</h1>")).header("Content-Encoding", "gzip"),
        });
    (server, authority.pem())
}

/// Fetches `url` on a system whose certificate store holds only `store`.
fn fetch(url: &str, store: &str) -> Ran {
    let (workspace, url) = (Workspace::new(), format!("url={url}"));
    let settings = ["--set", "allow_private_hosts=127.0.0.1", "--set", "http_timeout=60"];
    let mut command = workspace.command(&["call", "web_fetch", &url]);
    Ran::of(command.args(settings).env("SSL_CERT_FILE", workspace.write("ca.pem", store)).env_remove("SSL_CERT_DIR"))
}

#[test]
fn only_a_certificate_from_the_store_and_for_the_host_is_trusted() {
    let ((server, authority), (misnamed, other_authority)) = (secure_server("127.0.0.1"), secure_server("other.test"));
    let url = format!("https://{}/", server.address);
    assert_eq!(fetch(&url, &authority).ok().trim(), format!("# Secure\n[from {url}page]"));
    let untrusted = fetch(&url, &other_authority).stderr;
    assert_contains(&untrusted, "error[fetch_failed]");
    assert_contains(&untrusted, "not in the system's store");
    assert_contains(&fetch(&format!("https://{}/", misnamed.address), &other_authority).stderr, "not valid for name");
    assert_eq!((server.requests().len(), misnamed.requests().len()), (2, 0));
}

#[test]
fn plain_http_needs_no_certificates() {
    let (secure, authority) = secure_server("127.0.0.1");
    let upgraded = format!("https://{}/page", secure.address);
    let plain = Server::in_turn(vec![Reply::text("plain"), Reply::redirect(308, &upgraded)]);
    assert_eq!(fetch(&plain.url("/"), "").ok().trim(), "plain");
    assert_contains(&fetch(&plain.url("/"), "").stderr, "install ca-certificates");
    assert_contains(&fetch(&plain.url("/"), &authority).ok(), "# Secure");
}

#[test]
fn https_is_tunnelled_through_the_proxy_and_still_verified() {
    let (secure, _) = secure_server("docs.test");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let settings = serde_json::json!({"http_proxy": listener.local_addr().unwrap().to_string(), "http_timeout": 60});
    let (upstream, (report, asked)) = (secure.address, std::sync::mpsc::channel());
    std::thread::spawn(move || {
        let mut client = listener.accept().unwrap().0;
        report.send(Request::read(&mut client).unwrap()).unwrap();
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        let server = TcpStream::connect(upstream).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| std::io::copy(&mut &client, &mut &server));
            scope.spawn(|| std::io::copy(&mut &server, &mut &client));
        });
    });
    let call = toolcrib_testing::web::resolving(settings, |_| Vec::new());
    let error = call("web_fetch", serde_json::json!({"url": "https://docs.test/page"})).unwrap_err();
    assert_contains(error.message(), "through http_proxy: invalid peer certificate: UnknownIssuer");
    let asked = asked.try_recv().unwrap();
    assert_eq!((asked.method.as_str(), asked.target.as_str()), ("CONNECT", "docs.test:443"));
}
