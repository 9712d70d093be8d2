use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::json;
use toolcrib::ErrorCode;
use toolcrib_testing::{Workspace, assert_contains};

#[test]
fn converts_shifts_and_formats() {
    let workspace = Workspace::new();
    let tools = workspace.tools();
    let new_york = "America/New_York";
    for (arguments, expected) in [
        (json!({"time": 0}), "1970-01-01T00:00:00+00:00 Thursday, Unix time 0"),
        (
            json!({"time": "2024-07-01T12:00:00Z", "timezone": "europe/paris"}),
            "2024-07-01T14:00:00+02:00 Monday, Europe/Paris (CEST), Unix time 1719835200",
        ),
        (json!({"time": "2024-01-15 10:00:00 +0530"}), "2024-01-15T10:00:00+05:30"),
        (json!({"time": "Mon, 15 Jan 2024 10:00:00 GMT", "timezone": "UTC-3"}), "2024-01-15T07:00:00-03:00"),
        (json!({"time": "2024-01-15T10:00[Asia/Tokyo]", "timezone": "UTC"}), "2024-01-15T01:00:00+00:00"),
        (json!({"time": "2025-03-08T12:00", "timezone": new_york, "add": "1 day"}), "2025-03-09T12:00:00-04:00"),
        (json!({"time": "2025-03-08T12:00", "timezone": new_york, "add": "24 hours"}), "2025-03-09T13:00:00-04:00"),
        (json!({"time": "2024-01-31", "add": "P1M", "format": "%A %-d %B %Y"}), "Thursday 29 February 2024"),
        (json!({"time": "2024-01-01", "add": "2 weeks and 3 days ago", "format": "%F"}), "2023-12-15"),
        (json!({"time": "-1.5"}), "1969-12-31T23:59:58.5"),
        (json!({"time": 1_700_000_000_123_u64}), "2023-11-14T22:13:20.123"),
        (json!({"time": 1_700_000_000_123_u64}), "milliseconds"),
        (json!({"time": "2025-03-09T02:30", "timezone": new_york}), "clocks skip"),
        (json!({"time": "2025-11-02T01:30", "timezone": new_york}), "twice"),
    ] {
        assert_contains(&tools.ok("date_time", arguments), expected);
    }
}

#[test]
fn the_default_is_now() {
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let workspace = Workspace::new();
    let before = now();
    let told: u64 = workspace.tools().ok("date_time", json!({"format": "%s"})).parse().unwrap();
    assert!((before..=now()).contains(&told));
}

#[test]
fn nothing_ambiguous_is_guessed() {
    let workspace = Workspace::new();
    let tools = workspace.tools();
    for (arguments, expected) in [
        (json!({"time": "01/02/2024"}), "ISO 8601"),
        (json!({"time": "2023-02-29"}), "ISO 8601"),
        (json!({"time": "9".repeat(50)}), "outside"),
        (json!({"timezone": "new york"}), "`America/New_York`"),
        (json!({"timezone": "Europe/Pariss"}), "`Europe/Paris`"),
        (json!({"add": "1M"}), "1 month"),
        (json!({"add": "9000 years"}), "cannot use add"),
        (json!({"format": "YYYY-MM-DD"}), "%Y"),
        (json!({"format": "%Y %"}), "cannot use format"),
    ] {
        assert_contains(&tools.fails(ErrorCode::BadArguments, "date_time", arguments), expected);
    }
}
