//! A hook that refuses a call, and an audit callback that sees them all.

use serde_json::json;
use toolcrib::Toolbox;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (workspace, state) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let toolbox = Toolbox::builder()
        .root(&workspace)
        .set("state_dir", state.path().to_string_lossy())
        .exec(true)
        .hook(|call| async move {
            match call.tool.as_str() {
                "delete_file" => Err("nothing is deleted here; move it to archive/ instead".to_owned()),
                _ => Ok(()),
            }
        })
        .audit(|record| println!("audit: {} {}", record.tool, record.outcome))
        .build()?;

    toolbox.call("write_file", json!({"path": "draft.md", "content": "# Draft\n"})).await?;
    if let Err(refusal) = toolbox.call("delete_file", json!({"path": "draft.md"})).await {
        println!("{refusal}");
    }
    Ok(())
}
