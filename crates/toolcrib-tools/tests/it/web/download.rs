//! `download_file`.

use serde_json::json;
use sha2::{Digest, Sha256};
use toolcrib::ErrorCode::{AlreadyExists, BadArguments, FetchFailed, HttpError, PathDenied, Timeout, TooLarge};
use toolcrib_testing::assert_contains;
use toolcrib_testing::server::{Delivery, Reply, Server, gzip};
use toolcrib_testing::web::tools_for;

fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

#[test]
fn a_download_is_exact_and_can_be_undone() {
    let bytes = noise(3_000_001);
    let hash: String = Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect();
    let server = Server::always(Reply::of("application/zip", &bytes).delivered(Delivery::Chunked));
    let (workspace, tools) = tools_for(&server, json!({}));
    workspace.write("old.bin", "old");
    let before = workspace.snapshot();
    let call =
        json!({"url": server.url("/"), "path": "new/a.bin", "sha256": format!("SHA256:{}", hash.to_uppercase())});
    assert_contains(
        &tools.ok("download_file", call),
        &format!("Saved new/a.bin (2.9 MiB, application/zip, sha256 {hash})"),
    );
    tools.ok("download_file", json!({"url": server.url("/"), "path": "old.bin", "overwrite": true}));
    assert!(workspace.bytes("new/a.bin") == bytes && workspace.bytes("old.bin") == bytes);
    tools.ok("undo", json!({}));
    tools.ok("undo", json!({}));
    assert_eq!(workspace.snapshot(), before);
}

#[test]
fn a_failed_download_leaves_nothing() {
    let (small, big) = (noise(150_000), vec![0; 2 << 20]);
    let cases = [
        (Reply::text(&small).delivered(Delivery::CutHalfway), FetchFailed, "broke off"),
        (Reply::text(&small).delivered(Delivery::CutChunks), FetchFailed, "broke off"),
        (Reply::text(&small), FetchFailed, "check the URL and the hash"),
        (Reply::text(&big), TooLarge, "max_download_bytes"),
        (Reply::text(&big).delivered(Delivery::Chunked), TooLarge, "max_download_bytes"),
        (Reply::text(gzip(&big)).header("Content-Encoding", "gzip"), TooLarge, "max_download_bytes"),
        (Reply::text("gone away").status(410), HttpError, "gone away"),
        (Reply::text("drip").delivered(Delivery::Drip), Timeout, "within 0.3 s"),
    ];
    for (reply, code, words) in cases {
        let (server, seconds) = (Server::always(reply), if code == Timeout { 0.3 } else { 60.0 });
        let (workspace, tools) = tools_for(&server, json!({"max_download_bytes": "1m", "http_timeout": seconds}));
        workspace.write("old.bin", "old");
        let before = workspace.snapshot();
        for path in ["new/a.bin", "old.bin"] {
            let call = json!({"url": server.url("/"), "path": path, "overwrite": true, "sha256": "0".repeat(64)});
            assert_contains(&tools.fails(code, "download_file", call), words);
        }
        assert_eq!(workspace.snapshot(), before);
    }
}

#[test]
fn the_destination_is_checked_before_anything_is_asked_for() {
    let server = Server::always(Reply::text("new"));
    let (workspace, tools) = tools_for(&server, json!({}));
    workspace.write("taken", "old");
    let to = |path: &str| json!({"url": server.url("/"), "path": path});
    assert_contains(&tools.fails(AlreadyExists, "download_file", to("taken")), "overwrite");
    for path in ["../decoy", ".env", ".git/hooks/pre-commit"] {
        tools.fails(PathDenied, "download_file", to(path));
    }
    tools.fails(BadArguments, "download_file", json!({"url": server.url("/"), "path": "f", "sha256": "abc"}));
    assert_eq!(server.connections(), 0);
}

#[test]
fn an_archive_stays_packed_and_an_empty_file_is_a_file() {
    let packed = gzip(b"inside");
    let labelled = Reply::text(&packed).header("Content-Encoding", "gzip");
    let server = Server::in_turn(vec![labelled.clone(), labelled, Reply::text("")]);
    let (workspace, tools) = tools_for(&server, json!({}));
    for (path, bytes) in [("a.tar.gz", packed.as_slice()), ("a.txt", b"inside"), ("empty", b"")] {
        tools.ok("download_file", json!({"url": server.url("/"), "path": path}));
        assert_eq!(workspace.bytes(path), bytes, "{path}");
    }
}

#[test]
fn a_steady_download_that_never_ends_is_stopped() {
    let server = Server::always(Reply::text(noise(64 << 10)).delivered(Delivery::Drip));
    let (workspace, tools) = tools_for(&server, json!({"max_command_timeout": 0.2, "command_timeout": 0.2}));
    let message = tools.fails(Timeout, "download_file", json!({"url": server.url("/"), "path": "a.bin"}));
    assert_contains(&message, "max_command_timeout");
    assert!(!workspace.path("a.bin").exists());
}
