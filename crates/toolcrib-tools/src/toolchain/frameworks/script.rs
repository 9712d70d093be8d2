//! Finds how a `test` script calls Vitest or Jest, so that they can be called alone.

use serde_json::Value;

use crate::toolchain::pattern;

/// Scripts that call each other are followed this far.
const MAX_DEPTH: usize = 3;

#[derive(Debug, PartialEq)]
pub(super) struct Runner {
    pub name: &'static str,
    pub options: Vec<String>,
    pub env: Vec<(String, String)>,
}

/// `None` unless there is exactly one such call, no other runner beside it, and it needs no shell.
pub(super) fn runner_in(scripts: &Value) -> Option<Runner> {
    let mut found = calls(scripts, "test", 0)?;
    found.pop().filter(|_| found.is_empty())
}

fn calls(scripts: &Value, name: &str, depth: usize) -> Option<Vec<Runner>> {
    let mut found = Vec::new();
    for command in scripts[name].as_str()?.split("&&").flat_map(|part| part.split(';')) {
        let mut words = shlex::split(command)?.into_iter().peekable();
        let (mut env, mut is_script) = (Vec::new(), false);
        while let Some(word) = words
            .next_if(|word| pattern!(r"^(\w+=.*|cross-env|env|npx|bunx|npm|pnpm|yarn|bun|run|exec)$").is_match(word))
        {
            is_script |= ["npm", "pnpm", "yarn", "bun"].contains(&word.as_str());
            env.extend(word.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())));
        }
        let needs_shell = command.contains(['$', '`', '|', '<', '>', '&', '*']);
        match words.next().unwrap_or_default().as_str() {
            script if is_script && scripts[script].is_string() => {
                let inner = calls(scripts, script, Some(depth + 1).filter(|depth| *depth <= MAX_DEPTH)?)?;
                if !inner.is_empty() && (words.peek().is_some() || !env.is_empty()) {
                    return None;
                }
                found.extend(inner);
            }
            "cd" | "export" | "mocha" => return None,
            "node" if command.contains("--test") => return None,
            "jest" | "vitest" if needs_shell => return None,
            program @ ("jest" | "vitest") => {
                words.next_if(|word| program == "vitest" && ["run", "watch"].contains(&word.as_str()));
                // A threshold of coverage would fail any run of only some tests.
                let options =
                    words.filter(|word| !pattern!(r"^--(coverage|watch|watchAll|run)(=\w+)?$").is_match(word));
                found.push(Runner {
                    name: if program == "jest" { "jest" } else { "vitest" },
                    options: options.collect(),
                    env,
                });
            }
            _ => {}
        }
    }
    Some(found)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_call_is_found_with_its_options_and_variables_or_not_at_all() {
        let found = |test: &str| {
            let scripts =
                json!({"test": test, "lint": "eslint .", "unit": "jest --coverage -i", "again": "yarn again"});
            runner_in(&scripts).map(|Runner { name, options, env }| format!("{env:?} {name} {}", options.join(" ")))
        };
        assert_eq!(found("npm run lint && pnpm unit").as_deref(), Some("[] jest -i"));
        let expected = r#"[("TZ", "a b")] vitest -c x.ts"#;
        assert_eq!(found("tsc; cross-env TZ='a b' npx vitest run -c x.ts").as_deref(), Some(expected));
        for script in
            ["jest && vitest", "cd web && jest", "jest $ARGS", "yarn again", "A=1 yarn unit", "mocha", "jest '"]
        {
            assert_eq!(found(script), None, "{script}");
        }
    }
}
