//! Globs as other tools spell them: lists such as `*.ts,*.js`, a shell's `@(a|b)`, and Windows separators.
//!
//! These are further readings beside the literal one, so a glob that happens to look like them loses no match.

/// What `given` may mean besides itself: the members of a list, each in this walk's own syntax.
pub fn other_readings(given: &str) -> Vec<String> {
    let members = list_members(given).unwrap_or_else(|| vec![given]);
    members.into_iter().map(respell).filter(|reading| reading != given).collect()
}

/// Splits `*.ts,*.js` and `*.c *.h`, but not `My Files/*.c` or `*,*`.
fn list_members(given: &str) -> Option<Vec<&str>> {
    let split = |separators: &str| {
        let mut depth = 0_usize;
        let members = given.split(|character| {
            depth += usize::from("{([".contains(character));
            depth = depth.saturating_sub(usize::from("})]".contains(character)));
            depth == 0 && separators.contains(character)
        });
        members.map(str::trim).filter(|member| !member.is_empty()).collect::<Vec<_>>()
    };

    let all_hold = |members: &[&str], marks: &[char]| members.len() > 1 && members.iter().all(|it| it.contains(marks));
    let by_space = Some(split(",;| ")).filter(|members| all_hold(members, &['*']));
    by_space.into_iter().chain([split(",;|")]).find(|members| all_hold(members, &['.', '/']))
}

fn respell(glob: &str) -> String {
    // With no `/` anywhere, `src\*.c` is a Windows path, and not an escaped star.
    let is_windows = !glob.contains('/') && !glob.contains(r"\.") && !glob.contains(r"\[") && !glob.contains(r"\ ");
    let mut glob = if is_windows { glob.trim().replace(r"\\", "/").replace('\\', "/") } else { glob.trim().to_owned() };

    if let Some(excluded) = glob.strip_prefix("!(").and_then(|rest| rest.strip_suffix(')')) {
        glob = format!("!{{{}}}", excluded.replace('|', ","));
    }

    // A shell's `@(a|b)` and `+(a|b)`, and a regex's `(a|b)`.
    while let Some(bar) = glob.find('|')
        && let Some((open, close)) = glob[..bar].rfind('(').zip(glob[bar..].find(')').map(|at| bar + at))
        && !glob[..open].ends_with('!')
    {
        let start = glob[..open].strip_suffix(['@', '+']).map_or(open, str::len);
        let choices = format!("{{{}}}", glob[open + 1..close].replace('|', ","));
        glob.replace_range(start..=close, &choices);
    }

    if glob.contains('{') {
        glob = glob.replace(", ", ",");
    }
    glob.replace("/**.", "/**/*.")
}
