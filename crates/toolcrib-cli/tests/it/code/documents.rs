use std::io::{Cursor, Write};

use flate2::{Compression, write::ZlibEncoder};
use serde_json::json;
use toolcrib::ErrorCode;
use toolcrib_testing::documents::{DOCX, pdf, stream};
use zip::write::SimpleFileOptions;

use crate::support::{Workspace, assert_contains};

/// Deflate data for `mebibytes` of spaces: one flushed block, repeated.
fn deflated_spaces(mebibytes: usize) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::best());
    let mut flushed = || {
        encoder.write_all(&vec![b' '; 1 << 20]).unwrap();
        encoder.flush().unwrap();
        encoder.get_ref().clone()
    };
    let (one, two) = (flushed(), flushed());
    [&one[..], &two[one.len()..].repeat(mebibytes - 1), b"\x03\x00"].concat()
}

#[test]
fn bombs_are_refused_and_the_next_call_works() {
    let workspace = Workspace::new();
    workspace.write("report.docx", DOCX);
    let deflated = deflated_spaces(3000);
    workspace.write("bomb.pdf", pdf(&[stream("/Filter/FlateDecode", &deflated)]));
    for (name, stated_size) in [("bomb.docx", 3000_u32 << 20), ("liar.docx", 100)] {
        // Stored as it is, then relabelled in both headers as deflated.
        let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
        let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        writer.start_file("word/document.xml", stored).unwrap();
        writer.write_all(&deflated[2..]).unwrap();
        let mut bytes = writer.finish().unwrap().into_inner();
        let directory = bytes.windows(4).rposition(|magic| magic == b"PK\x01\x02").unwrap();
        for method in [8, directory + 10] {
            bytes[method] = 8;
            bytes[method + 14..method + 18].copy_from_slice(&stated_size.to_le_bytes());
        }
        workspace.write(name, bytes);
    }
    let mut server = workspace.serve(&[]);
    assert_contains(&server.fails(ErrorCode::TooLarge, "read_file", json!({"path": "bomb.docx"})), "256 MiB");
    let code = server.call("read_file", json!({"path": "liar.docx"}))["_meta"]["toolcrib/code"].take();
    assert!(code == "too_large" || code == "bad_document", "{code}");
    server.fails(ErrorCode::TooLarge, "read_file", json!({"path": "bomb.pdf"}));
    assert_contains(&server.ok("read_file", json!({"path": "report.docx"})), "Stock report");
}
