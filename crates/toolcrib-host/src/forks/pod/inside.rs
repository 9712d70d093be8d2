//! The two helpers that run in a pod: one unpacks the project, and one serves each connection.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc};
use toolcrib_core::config::Settings;
use toolcrib_core::{Bytes, Call, Error, ErrorCode, Ports, Result, Session, blocking};
use toolcrib_pod::Pieces;
use toolcrib_pod::layout::TOP;
use toolcrib_workspace::Site;
use toolcrib_workspace::fork::pod::Workplace;

use super::settings::{drop_missing_paths, file_of, state_directory};
use crate::forks::process::serve_on_stdio;
use crate::remote::request::{CopyBack, Piece};
use crate::remote::wire::VERSION;

/// Other calls' changes wait while this much is packed, so that none is copied by halves. They do not wait for more.
const MAX_BYTES_UNDER_LOCK: u64 = 4 << 20;

fn open(settings: &Settings, session: &Session) -> Result<(Site, Workplace)> {
    let site = Site::new(crate::settings::load(settings)?, session)?;
    let workplace = Workplace::new(&site, &Path::new(TOP).join("ledger"))?;
    Ok((site, workplace))
}

fn io_failure(error: io::Error) -> Error {
    ErrorCode::IoError.with(format!("cannot start in the pod: {error}"))
}

/// Reads the archive from stdin. It prints a line before, and another once all is written.
pub fn unpack(root: &Path) -> Result<()> {
    writeln!(io::stdout(), "{VERSION}").map_err(io_failure)?;
    let settings = Settings::new().root(root).set("state_dir", state_directory());
    open(&settings, &Session::default())?.1.unpack(io::stdin().lock())?;
    writeln!(io::stdout(), "unpacked").map_err(io_failure)
}

/// Reads the settings from the first line of stdin, and then serves as a remote backend.
pub fn serve(connection: &str) -> Result<()> {
    let file = file_of(connection);
    let save_settings = || -> io::Result<()> {
        let mut line = String::new();
        io::stdin().read_line(&mut line)?;
        let mut keys: Value = serde_json::from_str(&line)?;
        drop_missing_paths(&mut keys);
        std::fs::write(&file, json!(keys).to_string())
    };
    save_settings().map_err(io_failure)?;

    let settings = Settings::new().file(&file);
    let session = Session::default();
    let outcome = open(&settings, &session).and_then(|(site, workplace)| {
        let packer = Packer { site, workplace: Arc::new(Mutex::new(workplace)), packing: Mutex::default() };
        let mut ports = Ports::default();
        ports.set::<dyn CopyBack>(Arc::new(packer));
        serve_on_stdio(session, ports, settings)
    });
    let _ = std::fs::remove_file(file);
    outcome
}

struct Packer {
    site: Site,
    workplace: Arc<Mutex<Workplace>>,
    packing: Mutex<Option<Packing>>,
}

/// An archive that is being made. Dropping it stops that.
struct Packing {
    pieces: mpsc::Receiver<Vec<u8>>,
    last_piece: BoxFuture<'static, Result<Piece>>,
}

#[async_trait]
impl CopyBack for Packer {
    async fn piece(&self, since: Option<String>) -> Result<Piece> {
        let mut slot = self.packing.lock().await;
        let earlier = slot.take();
        let mut packing = match since {
            Some(generation) => {
                drop(earlier);
                self.begin(generation).await?
            }
            None => earlier.ok_or_else(|| ErrorCode::IoError.with("the connection was lost during the copy"))?,
        };

        let Some(bytes) = packing.pieces.recv().await else { return packing.last_piece.await };
        *slot = Some(packing);
        Ok(Piece::More(Bytes(bytes)))
    }
}

impl Packer {
    async fn begin(&self, generation: String) -> Result<Packing> {
        let mut workplace = self.workplace.clone().lock_owned().await;
        let no_changes = self.site.journal().exclude_changes(&Call::default()).await?;
        let (mut output, pieces) = Pieces::channel();

        let task = tokio::spawn(blocking(move || {
            let Some(differences) = workplace.compare(&generation)? else { return Ok(Piece::WrongPod) };
            let _no_changes = (differences.bytes() <= MAX_BYTES_UNDER_LOCK).then_some(no_changes);
            let unreadable = workplace.pack(differences, &mut output)?;
            Ok(Piece::Last { bytes: Bytes(output.into_rest()), unreadable })
        }));
        let last_piece =
            task.map(|ended| ended.unwrap_or_else(|error| Err(ErrorCode::Internal.with(error.to_string()))));
        Ok(Packing { pieces, last_piece: last_piece.boxed() })
    }
}
