//! The three-way merge of one text file, which keeps its encoding and its line ends.
//!
//! `similar` finds the regions that each side changed. As in git, changes to neighbouring lines are a conflict too.
//! Only UTF-16 is decoded. Any other encoding is merged byte for byte, so a wrong guess at it can do no harm.

use similar::{MergeResolution, TextMerge};

use super::Encoding;

/// The two versions that came from one ancestor, or their names in conflict markers.
#[derive(Clone, Copy)]
pub struct Sides<T> {
    pub ours: T,
    pub theirs: T,
}

pub struct Merged {
    /// With markers round each conflict.
    pub bytes: Vec<u8>,
    pub has_conflicts: bool,
}

/// `None` if a version is binary, or if the two sides are in different encodings.
pub fn merge(ancestor: &[u8], sides: Sides<&[u8]>, labels: Sides<&str>) -> Option<Merged> {
    let encoding = Encoding::detect(sides.ours)?;
    let utf16 = encoding.is_utf16().then_some(encoding);
    let is_like_ours = |bytes: &[u8]| Encoding::detect(bytes).is_some_and(|it| it.is_utf16().then_some(it) == utf16);
    if !is_like_ours(sides.theirs) || !(ancestor.is_empty() || is_like_ours(ancestor)) {
        return None;
    }
    let is_utf8 = |bytes: &[u8]| str::from_utf8(bytes).is_ok();
    if is_utf8(sides.ours) != is_utf8(sides.theirs) && !sides.ours.is_ascii() && !sides.theirs.is_ascii() {
        return None;
    }

    let Some(utf16) = utf16 else {
        let text = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect::<String>();
        let (merged, has_conflicts) = merge_lines(&text(ancestor), &text(sides.ours), &text(sides.theirs), labels);
        return Some(Merged { bytes: merged.chars().map(|byte| byte as u8).collect(), has_conflicts });
    };
    let text = |bytes: &[u8]| {
        let body = bytes.strip_prefix(utf16.bom()).unwrap_or(bytes);
        Some(utf16.decode(body).into_owned()).filter(|text| utf16.encode(text).is_ok_and(|again| again == body))
    };
    let (merged, has_conflicts) = merge_lines(&text(ancestor)?, &text(sides.ours)?, &text(sides.theirs)?, labels);
    Some(Merged { bytes: [utf16.bom(), &utf16.encode(&merged).ok()?].concat(), has_conflicts })
}

/// The merged text, and whether it has conflicts.
fn merge_lines(ancestor: &str, ours: &str, theirs: &str, labels: Sides<&str>) -> (String, bool) {
    let merge = TextMerge::from_lines(ancestor, ours, theirs);
    let end = if ours.contains("\r\n") { "\r\n" } else { "\n" };
    let ended = |text: &str| if text.is_empty() || text.ends_with(['\n', '\r']) { "" } else { end };

    let mut merged = String::new();
    let mut has_conflicts = false;
    let is_change = |region: &similar::MergeRegion| region.resolution() != MergeResolution::Unchanged;
    for run in merge.regions().chunk_by(|one, next| is_change(one) == is_change(next)) {
        let before: String = run.iter().flat_map(|it| it.base_range()).filter_map(|at| merge.base_line(at)).collect();
        let ours: String = run.iter().flat_map(|it| it.ours_range()).filter_map(|at| merge.ours_line(at)).collect();
        let theirs: String =
            run.iter().flat_map(|it| it.theirs_range()).filter_map(|at| merge.theirs_line(at)).collect();

        if ours == before {
            merged += &theirs;
        } else if theirs == before || theirs == ours {
            merged += &ours;
        } else {
            has_conflicts = true;
            merged += &format!("<<<<<<< {}{end}{ours}{}", labels.ours, ended(&ours));
            merged += &format!("======={end}{theirs}{}>>>>>>> {}{end}", ended(&theirs), labels.theirs);
        }
    }
    (merged, has_conflicts)
}
