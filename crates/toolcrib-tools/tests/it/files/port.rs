//! The file port's requests and replies are plain data: a trip through JSON changes no result.

use std::sync::Arc;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use toolcrib::files::*;
use toolcrib::{Result, async_trait};
use toolcrib_testing::{Tools, Workspace};

struct ThroughJson(Arc<dyn FileBackend>);

fn trip<T: Serialize + DeserializeOwned>(value: T) -> T {
    serde_json::from_slice(&serde_json::to_vec(&value).unwrap()).unwrap()
}

#[async_trait]
impl FileBackend for ThroughJson {
    async fn resolve(&self, paths: Vec<String>) -> Result<Vec<String>> {
        trip(self.0.resolve(trip(paths)).await)
    }
    async fn read_lines(&self, request: ReadLines) -> Result<Lines> {
        trip(self.0.read_lines(trip(request)).await)
    }
    async fn read_bytes(&self, request: ReadBytes) -> Result<FileBytes> {
        trip(self.0.read_bytes(trip(request)).await)
    }
    async fn walk(&self, request: Walk) -> Result<Listing> {
        trip(self.0.walk(trip(request)).await)
    }
    async fn search(&self, request: Search) -> Result<Found> {
        trip(self.0.search(trip(request)).await)
    }
    async fn commit(&self, change: ChangeSet) -> Result<Committed> {
        trip(self.0.commit(trip(change)).await)
    }
    async fn spool(&self, id: Option<u64>, bytes: Bytes) -> Result<u64> {
        trip(self.0.spool(id, trip(bytes)).await)
    }
    fn release(&self, id: u64) {
        self.0.release(id);
    }
    async fn changes(&self, limit: usize) -> Result<Vec<Change>> {
        trip(self.0.changes(limit).await)
    }
    async fn undo(&self, request: Undo) -> Result<Undone> {
        trip(self.0.undo(trip(request)).await)
    }
}

#[test]
fn a_backend_behind_json_gives_the_same_results() {
    let transcript = |through_json: bool| {
        let workspace = Workspace::with(&[("src/a.txt", "one\r\ntwo\r\n"), (".env", "secret")]);
        workspace.write("latin", b"one caf\xE9 cr\xE8me\n");
        let mut builder = workspace.builder().exec(true);
        if through_json {
            let (local, _) = toolcrib_host::local_runtime(&workspace.settings(), &Default::default()).unwrap();
            builder = builder.file_backend(ThroughJson(local.ports.get().unwrap()));
        }
        let tools = Tools::new(builder);
        let calls = [
            ("tree", json!({})),
            ("list_directory", json!({})),
            ("grep_files", json!({"pattern": "one", "after": 1})),
            ("read_file", json!({"path": "latin"})),
            ("read_file", json!({"path": ".env"})),
            ("replace_in_files", json!({"glob": "*", "pattern": "one", "replacement": "1"})),
            ("move_file", json!({"source": "src", "destination": "lib/src"})),
            ("create_directory", json!({"path": "new"})),
            ("delete_file", json!({"path": "lib", "recursive": true})),
            ("undo", json!({})),
        ];
        let results = calls.map(|(tool, arguments)| tools.call(tool, arguments).map(|output| output.text().to_owned()));
        assert_eq!(results.iter().filter(|result| result.is_err()).count(), 1, "{results:#?}");
        (results, workspace.snapshot())
    };
    assert_eq!(transcript(true), transcript(false));
}
