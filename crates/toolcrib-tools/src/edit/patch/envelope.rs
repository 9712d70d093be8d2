//! The `*** Begin Patch` format that OpenAI's models write.

use toolcrib_core::Result;

use super::{FilePatch, Hunk, Naming, Side, is_blank, malformed, not_a_hunk_line};

pub(super) fn parse(lines: &[&str]) -> Result<Vec<FilePatch>> {
    let mut files: Vec<FilePatch> = Vec::new();
    let (mut begun, mut open) = (false, false);
    let lines = &dedented(lines);
    let last_end = lines.iter().rposition(|line| line.trim() == "*** End Patch");
    for (index, line) in lines.iter().enumerate() {
        // Markers may be indented, except where a space in front makes a line the context of a hunk.
        let in_update = open && files.last().is_some_and(|file| file.old.is_some() && file.new.is_some());
        let is_context = in_update && line.starts_with(' ') && Some(index) != last_end;
        let line = Some(line.trim_start()).filter(|line| line.starts_with("*** ") && !is_context).unwrap_or(line);
        let named = |directive: &str| line.strip_prefix(directive).map(|path| path.trim().to_owned());
        if let Some(path) = named("*** Add File:") {
            files.push(FilePatch { new: Some(path), ..FilePatch::default() });
        } else if let Some(path) = named("*** Delete File:") {
            files.push(FilePatch { old: Some(path), ..FilePatch::default() });
        } else if let Some(path) = named("*** Update File:") {
            files.push(FilePatch { old: Some(path.clone()), new: Some(path), ..FilePatch::default() });
        } else {
            match (line.trim_end(), files.last_mut().filter(|_| open)) {
                ("*** Begin Patch", _) => (begun, open) = (true, false),
                ("*** End Patch", _) => (begun, open) = (false, false),
                (line, None) if line.starts_with("*** Environment ID:") => {}
                (_, Some(file)) => {
                    let ends_the_file = || {
                        lines[index..]
                            .iter()
                            .find(|line| !is_blank(line))
                            .is_none_or(|next| next.trim_start().starts_with("*** "))
                    };
                    if !(is_blank(line) && ends_the_file()) {
                        body_line(file, index, line)?;
                    }
                }
                (_, None) if begun && !line.trim().is_empty() => {
                    return Err(malformed(index, "comes before any `*** Update File: PATH`"));
                }
                _ => {}
            }
            continue;
        }
        open = true;
    }
    if begun {
        return Err(malformed(
            lines.len() - 1,
            "is its last, but is not `*** End Patch`. If it was cut short, send it again",
        ));
    }
    files.iter_mut().for_each(|file| file.hunks.retain(|hunk| !hunk.lines.is_empty()));
    Ok(files)
}

/// The lines without the margin of a patch that is indented as a whole.
fn dedented<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let begin = lines.iter().find_map(|line| line.trim_end().strip_suffix("*** Begin Patch"));
    let is_shared = |margin: &&str| lines.iter().all(|line| line.starts_with(margin) || line.trim().is_empty());
    let margin = begin.filter(|margin| margin.trim().is_empty()).filter(is_shared).unwrap_or_default();
    lines.iter().map(|line| line.strip_prefix(margin).unwrap_or("")).collect()
}

fn body_line(file: &mut FilePatch, index: usize, line: &str) -> Result<()> {
    if let Some(path) = line.strip_prefix("*** Move to:") {
        (file.new, file.naming) = (Some(path.trim().to_owned()), Naming::Rename);
        return Ok(());
    }
    let header = line.strip_prefix("@@");
    // Empty lines before a header, or after the end of the file, are no context.
    if let Some(hunk) = file.hunks.last_mut() {
        if header.is_some() && hunk.lines.iter().all(|(side, line)| *side == Side::Both && is_blank(line)) {
            hunk.lines.clear();
        } else if hunk.at_end && line.trim().is_empty() {
            return Ok(());
        }
    }
    // Several headers in a row narrow down one place.
    if file.hunks.last().is_none_or(|hunk| header.is_some() && !hunk.lines.is_empty()) {
        file.hunks.push(Hunk::default());
    }
    let Some(hunk) = file.hunks.last_mut() else { return Ok(()) };
    match header {
        Some(header) => _ = super::unified::read_header(hunk, header),
        None if line.trim_end() == "*** End of File" => hunk.at_end = true,
        None if file.old.is_none() && is_blank(line) => hunk.lines.push((Side::New, line.to_owned())),
        None if file.old.is_none() && !line.starts_with(['+', '\\']) => {
            return Err(malformed(index, "is in a new file, so it must start with `+`"));
        }
        None if !hunk.push(line) => return Err(not_a_hunk_line(index, line)),
        None => {}
    }
    Ok(())
}
