//! Copies a file or a tree as one change.

use std::sync::Arc;

use toolcrib_core::files::{Changes, FileBytes, Kind, Operation, ReadBytes, Remove, Write};
use toolcrib_core::{Config, ErrorCode, Result, Tool, arguments};

use super::bytes::{check_size, missing};
use super::entries::{entries, everything_in, look};

arguments! {
    /// Copy a file or a directory. A file or a link at the destination is replaced; links within are copied as links.
    pub struct Copy for "write_file" {
        required {
            source: String,
            /// The full new path.
            destination: String,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run).paths(|args| vec![args.source.clone(), args.destination.clone()]).into()
}

async fn run(args: Copy, (changes, config): (Changes, Arc<Config>)) -> Result<String> {
    let (files, Copy { source, destination }) = (changes.files(), &args);
    let (from, to) = (look(files, source).await?, look(files, destination).await?);
    match from.kind {
        None => return Err(missing(source)),
        Some(Kind::Directory) if to.kind.is_some() => {
            return Err(ErrorCode::AlreadyExists.with(format!("{destination} exists; give a new path")));
        }
        Some(Kind::Directory) if std::path::Path::new(&to.path).starts_with(&from.path) => {
            return Err(ErrorCode::BadArguments.with(format!("{destination} is inside {source}; copy it elsewhere")));
        }
        Some(Kind::Directory) => copy_tree(&changes, &config, &args).await?,
        Some(_) => {
            let file = files.read(source).await?;
            let itself = files.read_bytes(ReadBytes::default().path(destination).length(0u64).link_itself(true)).await;
            if itself.is_ok_and(|there| there.is_link) {
                changes.stage(Operation::Remove(Remove::default().path(destination)));
            }
            write(&changes, destination, file);
        }
    }
    Ok(format!("Copied {source} to {destination}"))
}

async fn copy_tree(changes: &Changes, config: &Config, Copy { source, destination }: &Copy) -> Result<()> {
    let listing = changes.files().walk(entries(everything_in(source), true)).await?;
    if let Some(reason) = listing.skipped.first_unreadable {
        return Err(ErrorCode::IoError.with(format!("nothing was copied: {reason}")));
    }
    if listing.total > listing.entries.len() {
        return Err(ErrorCode::TooLarge.with(format!("{source} holds {} entries; copy it in parts", listing.total)));
    }
    let sizes = listing.entries.iter().filter(|entry| entry.kind == Kind::File).map(|entry| entry.size);
    check_size(source, sizes.sum(), config)?;
    changes.stage(Operation::MakeDirectory(destination.clone()));
    for entry in listing.entries {
        let below = entry.path.strip_prefix(&listing.path).unwrap_or(&entry.path).trim_start_matches('/');
        let path = format!("{destination}/{below}");
        match (entry.kind, entry.link_target) {
            (Kind::Directory, _) => changes.stage(Operation::MakeDirectory(path)),
            (Kind::Link, Some(target)) => {
                changes.stage(Operation::Write(Write::default().path(path).content(target.into_bytes()).as_link(true)));
            }
            _ => write(changes, &path, changes.files().read(&entry.path).await?),
        }
    }
    Ok(())
}

fn write(changes: &Changes, path: &str, file: FileBytes) {
    changes.stage(Operation::Write(Write::default().path(path).new_mode(file.mode & 0o777).content(file.bytes)));
}
