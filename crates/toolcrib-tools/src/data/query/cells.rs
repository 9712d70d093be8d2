//! Comparisons in a filter over a table.
//!
//! jq orders values by their type first, so `"9" > 50` holds and `42 == "42"` does not. The author of a filter has not
//! seen which columns became numbers, so here a comparison goes by what the cells say, or fails if they say no number.

use std::cmp::Ordering;

use jaq_core::Error;
use jaq_json::Val;

use super::builtins::{json, number, text};

pub(super) fn equal(left: &Val, right: &Val) -> bool {
    match (left, right) {
        (Val::Null, Val::TStr(bytes)) | (Val::TStr(bytes), Val::Null) => bytes.is_empty(),
        (value @ Val::Num(_), cell @ Val::TStr(_)) | (cell @ Val::TStr(_), value @ Val::Num(_)) => {
            number(cell.clone()).is_ok_and(|read| read == *value)
        }
        _ => left == right,
    }
}

/// `None` if a cell without a value meets a number: it is neither less nor more.
pub(super) fn order(left: Val, right: Val) -> Result<Option<Ordering>, Error<Val>> {
    if !matches!(left, Val::Num(_)) && !matches!(right, Val::Num(_)) {
        // Columns stay text for the sake of one odd cell, and then their other cells are still numbers.
        let read = |value: &Val| matches!(value, Val::TStr(_)).then(|| number(value.clone()).ok()).flatten();
        let (left, right) = read(&left).zip(read(&right)).unwrap_or((left, right));
        return Ok(Some(left.cmp(&right)));
    }
    let (left, right) = (as_number(left)?, as_number(right)?);
    Ok(left.zip(right).map(|(left, right)| left.cmp(&right)))
}

fn as_number(value: Val) -> Result<Option<Val>, Error<Val>> {
    match &value {
        Val::Null => Ok(None),
        Val::TStr(_) if text(&value).trim().is_empty() => Ok(None),
        Val::TStr(_) if !text(&value).contains(|c: char| c.is_ascii_digit()) => Err(Error::str(format!(
            "{} cannot be compared with a number; (.column | tonumber?) skips such cells",
            json(&value)
        ))),
        Val::TStr(_) => number(value).map(Some),
        _ => Ok(Some(value)),
    }
}
