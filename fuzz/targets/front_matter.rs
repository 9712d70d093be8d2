//! Front matter. The input is a `SKILL.md`, and also the description and the body of one that is well formed.
#![no_main]

use toolcrib_host::fuzzing::parse_manifest;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let unix = text.replace("\r\n", "\n").replace('\r', "\n");
    if let Ok((skill, body)) = parse_manifest(text, "Directory") {
        let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        assert!(
            skill.name == "Directory" || ((1..=64).contains(&skill.name.len()) && skill.name.bytes().all(is_plain))
        );
        assert!((1..=1025).contains(&skill.description.chars().count()) && !skill.description.contains(['\n', '\r']));
        assert!(
            skill.warnings.len() <= 32
                && skill.warnings.iter().all(|warning| warning.to_string().chars().count() < 300)
        );
        assert!(unix.trim_end().ends_with(&body));
        let (windows, same_body) =
            parse_manifest(&format!("\u{feff}{}", unix.replace('\n', "\r\n")), "Directory").unwrap();
        assert_eq!((format!("{windows:?}"), same_body), (format!("{skill:?}"), body));
    }

    let start = &unix[..unix.floor_char_boundary(100)];
    let words = start.split_whitespace().collect::<Vec<_>>().join(" ");
    if words.is_empty() || words.contains(|c: char| c.is_control() || c == '\u{feff}') {
        return;
    }
    let description = match text.len() % 3 {
        0 => serde_json::json!(words).to_string(),
        1 => format!("'{}'", words.replace('\'', "''")),
        _ => format!(">\n  {words}"),
    };
    let (skill, body) = parse_manifest(&format!("---\nname: a\ndescription: {description}\n---\n{unix}"), "a").unwrap();
    assert_eq!((skill.description, skill.warnings), (words, Vec::new()));
    assert_eq!(body, unix.trim_start_matches('\n').trim_end());
});
