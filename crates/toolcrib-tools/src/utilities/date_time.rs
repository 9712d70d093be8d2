use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::fmt::temporal::{DateTimeParser, Pieces};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{Span, Timestamp, ZonedDateTime};
use serde_json::json;
use toolcrib_core::text::{did_you_mean, shorten};
use toolcrib_core::{Error, ErrorCode, Output, Result, Tool, arguments};

arguments! {
    /// The current date and time, or convert, shift or format a given one.
    pub struct DateTime for "date_time" {
        optional {
            /// ISO 8601 or Unix seconds (default now)
            time: Option<String>,
            /// IANA name or `local` (default UTC)
            timezone: Option<String>,
            /// strftime
            format: Option<String>,
            /// Such as `3 days` or `-1h 30m`
            add: Option<String>,
        }
    }
}

pub(super) fn tool() -> Tool {
    let example = json!({"time": "2025-03-08T17:00:00Z", "timezone": "America/New_York", "add": "1 day"});
    Tool::typed(run).alias("tz", "timezone").example(example).into()
}

async fn run(args: DateTime, (): ()) -> Result<Output> {
    // Zone rules may come from the system's database.
    toolcrib_core::blocking(move || answer(&args)).await
}

fn answer(args: &DateTime) -> Result<Output> {
    let mut notes = Vec::new();
    let zone = args.timezone.as_deref().map(|name| find_zone(name.trim())).transpose()?;
    let mut time = read_time(args.time.as_deref().unwrap_or("now").trim(), zone.as_ref(), &mut notes)?;
    if let Some(zone) = zone {
        time = time.timestamp().to_zoned_datetime(zone);
    }
    if let Some(span) = &args.add {
        time = time.checked_add(read_span(span)?).map_err(|error| bad("add", span, error))?;
    }
    let text = match &args.format {
        Some(format) => strftime(&time, format)?,
        None => {
            let zone = match time.time_zone().iana_name() {
                Some(name) if name != "UTC" => format!(", {name} (%Z)"),
                _ => String::new(),
            };
            strftime(&time, &format!("%Y-%m-%dT%H:%M:%S%.f%:z %A{zone}, Unix time %s"))?
        }
    };
    Ok(Output::new(text).notes(notes))
}

fn bad(argument: &str, value: &str, reason: impl std::fmt::Display) -> Error {
    let reason = reason.to_string();
    ErrorCode::BadArguments.with(format!("cannot use {argument} `{}`: {}", shorten(value, 60), shorten(&reason, 400)))
}

fn find_zone(name: &str) -> Result<TimeZone> {
    let upper = name.to_ascii_uppercase();
    match upper.as_str() {
        "LOCAL" => return Ok(TimeZone::system()),
        "Z" => return Ok(TimeZone::UTC),
        _ => {}
    }
    // `UTC+2` is two hours ahead, as people mean it, and not behind, as POSIX has it.
    let offset = upper.trim_start_matches("UTC").trim_start_matches("GMT");
    if let Some((sign @ ("+" | "-"), rest)) = offset.split_at_checked(1) {
        let pad = if rest.split(':').next().is_some_and(|hours| hours.len() == 1) { "0" } else { "" };
        let parsed = DateTimeParser::new().parse_time_zone(format!("{sign}{pad}{rest}"));
        return parsed.map_err(|_| bad("timezone", name, "write an offset as +05:30"));
    }
    TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        let names: Vec<String> = jiff::tz::db().available().map(|known| known.as_str().to_owned()).collect();
        let city = format!("/{}", upper.rsplit('/').next().unwrap_or_default().replace(' ', "_"));
        let hint = match names.iter().find(|known| known.to_ascii_uppercase().ends_with(&city)) {
            Some(known) => format!(" Did you mean `{known}`?"),
            None if name.contains('/') => did_you_mean(name, names.iter().map(String::as_str)),
            None => String::new(),
        };
        bad("timezone", name, format!("give an IANA name such as America/Los_Angeles, or an offset.{hint}"))
    })
}

/// A time that names no offset or zone of its own is on the clock of `zone`.
fn read_time(text: &str, zone: Option<&TimeZone>, notes: &mut Vec<String>) -> Result<ZonedDateTime> {
    let failed = |error: jiff::Error| bad("time", text, error);
    if text.eq_ignore_ascii_case("now") || text.eq_ignore_ascii_case("today") {
        let now = Timestamp::from_second(Timestamp::now().as_second()).map_err(failed)?;
        return Ok(now.to_zoned_datetime(TimeZone::UTC));
    }
    if let Some(nanoseconds) = unix_nanoseconds(text, notes) {
        let range = Timestamp::MIN.as_nanosecond()..=Timestamp::MAX.as_nanosecond();
        if !range.contains(&nanoseconds) {
            return Err(bad("time", text, "it is outside the years -9999 to 9999"));
        }
        return Ok(Timestamp::from_nanosecond(nanoseconds).map_err(failed)?.to_zoned_datetime(TimeZone::UTC));
    }
    let iso = text.strip_suffix(" UTC").map_or_else(|| text.to_owned(), |clock| format!("{clock}Z"));
    // `2025-03-08 17:00:00 +0100`, as git prints it.
    let iso = iso.replace(" +", "+").replace(" -", "-");
    let pieces = match Pieces::parse(&iso) {
        Ok(pieces) => pieces,
        Err(error) => {
            let expected = format!("give Unix seconds or ISO 8601, such as 2025-03-08T17:00:00Z ({error})");
            return jiff::fmt::rfc2822::parse(text).map_err(|_| bad("time", text, expected));
        }
    };
    let clock = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    let own_zone = pieces.to_time_zone().map_err(failed)?;
    match (pieces.to_numeric_offset(), own_zone) {
        (Some(_), Some(_)) => iso.parse().map_err(failed),
        (Some(offset), None) => offset.to_time_zone().to_zoned_datetime(clock).map_err(failed),
        (None, own_zone) => {
            let zone = own_zone.or(zone.cloned()).unwrap_or(TimeZone::UTC);
            let remark = match zone.to_ambiguous_timestamp(clock).offset() {
                AmbiguousOffset::Gap { .. } => Some("the clocks skip that time, so it was moved forward by the gap"),
                AmbiguousOffset::Fold { .. } => {
                    Some("the clocks show that time twice; this is the first. Give an offset to choose")
                }
                _ => None,
            };
            notes.extend(remark.map(str::to_owned));
            zone.to_zoned_datetime(clock).map_err(failed)
        }
    }
}

/// A count of seconds, or of a finer unit when it has too many digits to be seconds.
fn unix_nanoseconds(text: &str, notes: &mut Vec<String>) -> Option<i128> {
    let number = text.strip_prefix('@').unwrap_or(text);
    let (sign, digits) = number.strip_prefix('-').map_or((1, number), |digits| (-1, digits));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if whole.is_empty() || !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let (places, remark) = match whole.len() {
        4 | 8 => (9, Some("read as Unix seconds; write a date as YYYY-MM-DD")),
        0..=11 => (9, None),
        12..=14 => (6, Some("read as Unix milliseconds")),
        15..=17 => (3, Some("read as Unix microseconds")),
        _ => (0, Some("read as Unix nanoseconds")),
    };
    notes.extend(remark.map(str::to_owned));
    Some(sign * format!("{whole}{fraction:0<places$.places$}").parse().unwrap_or(i128::MAX))
}

fn read_span(text: &str) -> Result<Span> {
    let lower = text.trim().to_ascii_lowercase();
    let plain = lower.strip_prefix("in ").unwrap_or(&lower).replace(", and ", " ").replace(" and ", " ");
    // A capital M is months to some and minutes to others.
    let capital_m = !lower.contains('p') && text.split(|c: char| !c.is_ascii_alphabetic()).any(|unit| unit == "M");
    plain.parse().ok().filter(|_| !capital_m).ok_or_else(|| {
        let expected =
            "give whole units, largest first, with one sign for all: `1 month 2 days`, `-90 minutes`, `P1DT2H`";
        bad("add", text, expected)
    })
}

fn strftime(time: &ZonedDateTime, format: &str) -> Result<String> {
    if !format.contains('%') {
        return Err(bad("format", format, "it has no strftime field; write it like `%Y-%m-%d %H:%M`"));
    }
    let config = Config::new().custom(PosixCustom::new());
    BrokenDownTime::from(time).to_string_with_config(&config, format).map_err(|error| bad("format", format, error))
}
