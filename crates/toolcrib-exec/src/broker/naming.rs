//! Names a command by the arguments that it is started with.
//!
//! An agent gives each command to a new shell, and some put lines of their own round it. The name is what the model wrote:
//!
//! ```text
//! rm "my notes"                                                  rm 'my notes'
//! bash -lc 'rm a'                                                rm a
//! bash -c "source SNAPSHOT && eval 'rm a' && pwd -P >| FILE"     rm a
//! ```

use toolcrib_core::process::words::{self, Token};

const SHELLS: [&str; 6] = ["bash", "dash", "fish", "ksh", "sh", "zsh"];

/// What Claude Code puts after a command, and what Gemini CLI puts before and after one.
const CLAUDE_CODE_END: &str = "&& pwd -P >| ";
const GEMINI_START: &str = "trap 'jobs -p > \"$_bgpids_file\"' EXIT\n";
const GEMINI_END: &str = "\n)\n__code=$?";

pub fn command_line(arguments: &[String]) -> String {
    match shell_script(arguments) {
        Some(script) => in_claude_code(script).or_else(|| in_gemini(script)).unwrap_or_else(|| script.to_owned()),
        None => words::join(arguments),
    }
}

/// The script, if the arguments are those of `SHELL -c SCRIPT`.
pub fn shell_script(arguments: &[String]) -> Option<&str> {
    let (program, rest) = arguments.split_first()?;
    if !SHELLS.contains(&file_name(program)) {
        return None;
    }

    let mut takes_script = false;
    let mut rest = rest.iter();
    while let Some(argument) = rest.next() {
        match argument.strip_prefix(['-', '+']) {
            Some(long) if long.starts_with('-') => {}
            Some(letters) => {
                takes_script |= letters.contains('c');
                // These take a value, as in `-eo pipefail`.
                if letters.ends_with(['o', 'O']) {
                    rest.next();
                }
            }
            None => return takes_script.then_some(argument),
        }
    }
    None
}

/// Whether a script does nothing but start `program`, as the one that `npx` runs does.
pub fn only_starts(script: &str, program: &str) -> bool {
    words::split(script).is_ok_and(|words| words.first().is_some_and(|first| file_name(first) == program))
}

fn file_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

fn in_claude_code(script: &str) -> Option<String> {
    let (before_the_end, _) = script.rsplit_once(CLAUDE_CODE_END)?;
    words::tokens(before_the_end).0.windows(3).rev().find_map(|tokens| match tokens {
        [Token::Syntax('&'), Token::Word(eval), Token::Word(command)] if eval == "eval" => Some(command.clone()),
        _ => None,
    })
}

fn in_gemini(script: &str) -> Option<String> {
    let (_, rest) = script.split_once(GEMINI_START)?;
    Some(rest.rsplit_once(GEMINI_END)?.0.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_named_as_the_model_wrote_it() {
        let claude_code =
            r#"source /s.sh || true && { 'eval' 'x'; } && eval 'echo '"'"'a'"'"' > $B' < /dev/null && pwd -P >| /t"#;
        let gemini = format!("shopt -u dotglob; _bgpids_file=/t\n(\n  {GEMINI_START}(a)\nb{GEMINI_END}\nexit $__code");
        for (arguments, name) in [
            (&["rm", "my notes"][..], "rm 'my notes'"),
            (&["/bin/bash", "-c", "-l", "rm a"], "rm a"),
            (&["bash", "--norc", "-eo", "pipefail", "-lc", "a | b", "name"], "a | b"),
            (&["sh", "script.sh", "-c", "x"], "sh script.sh -c x"),
            (&["python3", "-c", "pass"], "python3 -c pass"),
            (&["sh", "-c", "true && eval 'rm a'; rm b"], "true && eval 'rm a'; rm b"),
            (&["bash", "-c", claude_code], "echo 'a' > $B"),
            (&["bash", "-c", &gemini], "(a)\nb"),
            (&[], ""),
        ] {
            assert_eq!(command_line(&arguments.iter().map(|word| (*word).to_owned()).collect::<Vec<_>>()), name);
        }
    }
}
