//! What becomes of the files that a snippet wrote: they are saved, shown or named.

use toolcrib_core::files::Changes;
use toolcrib_core::process::{LeftFiles, ScratchFile};
use toolcrib_core::text::first_few;
use toolcrib_core::{Config, Output, Result, blocking};

use crate::files::read_media_file::picture;

const MAX_NAMED: usize = 10;

pub(super) async fn bring_back(
    mut output: Output,
    left: LeftFiles,
    (save_was_given, succeeded): (bool, bool),
    changes: &Changes,
    config: &Config,
) -> Result<Output> {
    let LeftFiles { saved, pictures, unsaved, unsaved_count, .. } = left;
    let names: Vec<String> = saved.iter().map(|file| file.path.clone()).collect();
    if save_was_given {
        output = output.note(match &names[..] {
            _ if !succeeded => "nothing was saved, since the code failed".to_owned(),
            [] => "`save` matches no file that it wrote".to_owned(),
            names => format!("saved {}", first_few(names, MAX_NAMED, names.len())),
        });
    }
    for ScratchFile { path, content, .. } in saved.into_iter().filter(|_| succeeded) {
        changes.write(&path, changes.load_if_present(&path).await?.as_ref(), content.0);
    }
    let room = config.max_sent_media_bytes.map_or(usize::MAX, |size| size.bytes() as usize / pictures.len().max(1));
    for ScratchFile { path, content, .. } in pictures {
        let mime_type = infer::get(&content).map_or("", |kind| kind.mime_type());
        output = match blocking(move || picture(&path, content.0, mime_type, room)).await {
            Ok(shown) => shown.media().iter().cloned().fold(output.note(shown.text()), Output::with_media),
            Err(error) => output.note(error.message()),
        };
    }
    let hint = |_| format!("it left {}, which only `save` would keep", first_few(&unsaved, MAX_NAMED, unsaved_count));
    Ok(output.notes(unsaved.first().map(hint)))
}
