//! Command splitting. The input is a command line, and, cut at each NUL, a list of words.
#![no_main]

use toolcrib_core::ErrorCode;
use toolcrib_core::process::words::{join, simple_commands, split};
use toolcrib_exec::fuzzing::command_line;

libfuzzer_sys::fuzz_target!(|line: &str| {
    let words: Vec<String> = line.split('\0').map(str::to_owned).collect();
    let quoted = join(&words);
    assert_eq!(split(&quoted).as_ref(), Ok(&words));
    assert_eq!(shlex::split(&quoted).as_ref(), Some(&words), "a shell reads {quoted:?} differently");
    for syntax in ["; rm x", "&& rm x", "| rm x", "\nrm x", "$(rm x)", "`rm x`"] {
        let longer = format!("{quoted} {syntax}");
        assert_eq!(split(&longer).unwrap_err().code(), ErrorCode::CommandDenied);
        assert_eq!(simple_commands(&longer).last().unwrap(), &["rm", "x"]);
    }

    // A wrapped agent's command is named as the model wrote it, whatever it holds.
    let in_claude_code = format!("true && eval {} < /dev/null && pwd -P >| /tmp/cwd", join(&[line.to_owned()]));
    assert_eq!(command_line(&["bash".to_owned(), "-c".to_owned(), in_claude_code]), line);
    command_line(&words);

    let commands = simple_commands(line);
    let Ok(words) = split(line) else { return };
    assert!(commands.len() <= 1 && commands.iter().all(|command| words.ends_with(command)));
    if !line.contains(['\'', '"', '\\', '#']) {
        assert!(!line.contains(['|', '&', ';', '<', '>', '(', ')', '`']) && !line.trim().contains('\n'));
    }
    // shlex takes a CR for a letter, makes an empty word of a lone continuation, and refuses a final backslash.
    let comparable = !line.contains('\r') && !line.match_indices("\\\n").any(|(at, _)| starts_word(line, at));
    if let Some(theirs) = shlex::split(line).filter(|_| comparable) {
        assert_eq!(words, theirs);
    }
});

fn starts_word(line: &str, at: usize) -> bool {
    at == 0 || line[..at].ends_with([' ', '\t', '\n'])
}
