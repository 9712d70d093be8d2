use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;
use toolcrib_core::files::{Kind, Review, Selection, Walk};
use toolcrib_core::text::{counted, shorten};
use toolcrib_core::{ErrorCode, Output, Result, Tool, arguments};

use super::formatters::Formatter;
use super::project::{Handles, Project, printed};
use super::word;
use crate::commands::report;

const MAX_FILES: usize = 2000;

arguments! {
    /// Format the files changed in this session, or a file or directory.
    pub struct Format for "format" {
        optional {
            path: Option<String>,
            /// Detected by default.
            formatter: Option<Formatter>,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run).example(json!({"path": "src"})).into()
}

/// The files of one project that one formatter gets.
struct Batch {
    project: Project,
    formatter: Formatter,
    paths: Vec<String>,
}

async fn run(args: Format, handles: Handles) -> Result<Output> {
    let mut paths = wanted(&handles, args.path.as_deref()).await?;
    paths.retain(|path| Formatter::for_file(path).iter().any(|able| args.formatter.is_none_or(|named| named == *able)));
    let (batches, unclaimed) = batches(&handles, paths, args.formatter).await?;
    if batches.iter().map(|batch| batch.paths.len()).sum::<usize>() > MAX_FILES {
        return Err(ErrorCode::TooLarge.with(format!("that is over {MAX_FILES} files; give a narrower `path`")));
    }
    let (mut checked, mut changed, mut code) = (0, 0, 0);
    let (mut names, mut complaints, mut missing) = (Vec::new(), String::new(), Vec::new());
    for Batch { project, formatter, paths } in &batches {
        let mut command = formatter.invocation(project).await?;
        let inside = paths.iter().filter_map(|path| Path::new(path).strip_prefix(&project.directory).ok());
        command.args.extend(inside.map(|path| format!("./{}", path.display())));
        let before = contents(project, paths).await?;
        let finished = match project.run(command).await {
            Err(error) if error.code() == ErrorCode::Unavailable => {
                missing.push(error);
                continue;
            }
            Ok(finished) if finished.timed_out.is_some() => return report::render(finished, &project.timeout).await,
            finished => finished?,
        };
        changed +=
            contents(project, paths).await?.iter().zip(&before).filter(|(after, before)| after != before).count();
        checked += paths.len();
        names.extend(Some(word(formatter)).filter(|name| !names.contains(name)));
        if finished.exit.code != 0 {
            code = finished.exit.code;
            let place = if project.directory.is_empty() { String::new() } else { format!(" in {}", project.directory) };
            complaints += &format!(
                "\n{}{place}, {}:\n{}",
                word(formatter),
                report::status(Some(&finished.exit)),
                printed(&finished)
            );
        }
    }
    let unclaimed = unclaimed
        .first()
        .map(|path| format!("Prettier is not set up for {}; `formatter` runs it all the same", shorten(path, 200)));
    if names.is_empty() {
        return missing.pop().map_or_else(|| Ok(Output::new("No file to format.").notes(unclaimed)), Err);
    }
    let verb = if code == 0 { "Changed" } else { "FAILED to format in full. Changed" };
    let output =
        Output::new(format!("{verb} {changed} of {} ({}){complaints}", counted(checked, "file"), names.join(", ")));
    let missing = missing.iter().map(|error| format!("not run: {}", error.message()));
    Ok(output.keep_ends().with_exit_code(code).notes(missing).notes(unclaimed))
}

/// The files at `path`, or else those that the session changed.
async fn wanted((_, files, _): &Handles, path: Option<&str>) -> Result<Vec<String>> {
    let Some(path) = path else {
        let changes = files.review(Review::default().own(true)).await?.changes;
        let mut paths: Vec<String> = changes.into_iter().flat_map(|change| change.paths).collect();
        paths.sort();
        paths.dedup();
        return match paths.is_empty() {
            true => Err(ErrorCode::NoChange.with("this session has changed no file; name what to format in `path`")),
            false => Ok(paths),
        };
    };
    match files.read_range(path, 0, 0).await {
        Err(error) if error.code() == ErrorCode::BadPath => {
            let found =
                files.walk(Walk::default().selection(Selection::default().path(path)).limit(usize::MAX)).await?;
            Ok(found.entries.into_iter().filter(|entry| entry.kind == Kind::File).map(|entry| entry.path).collect())
        }
        file => Ok(vec![file?.path]),
    }
}

/// The batches, and the code that Prettier could format in a project that does not use it.
async fn batches(handles: &Handles, paths: Vec<String>, named: Option<Formatter>) -> Result<(Vec<Batch>, Vec<String>)> {
    let mut alike: BTreeMap<(String, String), Vec<String>> = BTreeMap::new();
    for path in paths {
        // What is gone, or on the deny list, is passed over.
        if let Ok(file) = handles.1.read_range(&path, 0, 0).await {
            let directory = file.path.rsplit_once('/').map_or("", |(directory, _)| directory).to_owned();
            alike
                .entry((directory, Formatter::for_file(&path).first().map(word).unwrap_or_default()))
                .or_default()
                .push(file.path);
        }
    }
    let (mut batches, mut unclaimed) = (Vec::<Batch>::new(), Vec::new());
    for paths in alike.into_values() {
        let project = Project::find(handles.clone(), Some(&paths[0]), None, None).await?;
        let Some(formatter) = named.or(Formatter::chosen(&project, Formatter::for_file(&paths[0])).await?) else {
            unclaimed.extend(paths.into_iter().filter(|path| super::project::Language::of_file(path).is_some()));
            continue;
        };
        match batches.iter_mut().find(|it| it.formatter == formatter && it.project.directory == project.directory) {
            Some(batch) => batch.paths.extend(paths),
            None => batches.push(Batch { project, formatter, paths }),
        }
    }
    Ok((batches, unclaimed))
}

/// A hash of each file.
async fn contents(project: &Project, paths: &[String]) -> Result<Vec<u64>> {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    let mut hashes = Vec::new();
    for path in paths {
        hashes.push(BuildHasherDefault::<DefaultHasher>::new().hash_one(&*project.files.read(path).await?.bytes));
    }
    Ok(hashes)
}
