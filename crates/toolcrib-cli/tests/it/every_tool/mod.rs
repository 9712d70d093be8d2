//! Calls every tool in the catalogue with generated arguments, beside decoys and with no network.
//!
//! `EVERY_TOOL_SEED` and `EVERY_TOOL_ROUNDS` choose other and longer runs, and `--nocapture` prints the counts.

mod arguments;
mod decoys;
mod project;
mod scene;
mod services;
mod vocabulary;

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::Value;
use toolcrib::{Definition, ErrorCode};
use toolcrib_core::text::shorten;

use crate::support::have;
use arguments::Generator;
use scene::Scene;

/// Rounds take these in turn. The second is the least that the settings allow.
const BUDGETS: [usize; 4] = [8000, 20, 300, 60];
/// Rounds added for the tools that luck has not yet let succeed.
const SPARE_ROUNDS: usize = 8;

#[derive(Default)]
struct Tally {
    outcomes: BTreeMap<&'static str, usize>,
    called: BTreeSet<String>,
    succeeded: BTreeSet<String>,
    /// The first case of each kind of fault in each tool.
    faults: BTreeMap<(String, &'static str), String>,
}

fn variable(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[test]
fn every_tool_keeps_its_promises_whatever_the_arguments() {
    if !have(&["git", "python3", "pytest", "ruff", "ruby", "bundle", "rustc"]) {
        return;
    }
    let (seed, rounds) = (variable("EVERY_TOOL_SEED", 1), variable("EVERY_TOOL_ROUNDS", 2));
    let (mut rng, mut tally) = (Rng::with_seed(seed as u64), Tally::default());
    for round in 0..rounds + SPARE_ROUNDS {
        let spare = round >= rounds;
        if spare && tally.called == tally.succeeded {
            break;
        }
        play(round, spare, rng.fork(), &mut tally);
    }
    let calls: usize = tally.outcomes.values().sum();
    println!("seed {seed}: {calls} calls of {} tools: {:?}", tally.called.len(), tally.outcomes);
    let faults = tally.faults.iter().map(|((tool, fault), case)| format!("{tool} {fault} {case}\n"));
    assert!(tally.faults.is_empty(), "with seed {seed}:\n{}", faults.collect::<String>());
    let never: Vec<_> = tally.called.difference(&tally.succeeded).collect();
    assert!(never.is_empty(), "with seed {seed}, {never:?} never succeeded; add to the project or the vocabulary");
}

/// One round: a new workspace and new settings, and the tools in a random order.
fn play(round: usize, spare: bool, mut rng: Rng, tally: &mut Tally) {
    let budget = BUDGETS[round % BUDGETS.len()];
    let scene = Scene::new(budget, &mut rng);
    let (catalogue, tokenizer) = (scene.catalogue(), scene.workspace.tokenizer());
    let calls_of = |tool: &Definition| match tool {
        // Others may need what the quick ones do, as a commit needs something staged.
        _ if spare && tally.succeeded.contains(&tool.name) => usize::from(!is_slow(tool)),
        _ if is_slow(tool) => 2,
        _ if ["git", "commands"].contains(&tool.group.as_str()) => 5,
        _ => 12,
    };
    let mut turns: Vec<_> = catalogue.iter().flat_map(|tool| std::iter::repeat_n(tool, calls_of(tool))).collect();
    rng.shuffle(&mut turns);
    let mut generator = Generator::new(rng.fork(), &scene);
    for tool in turns {
        // So that what runs is the project's own code, and that edits do not wear the project away.
        if is_slow(tool) || rng.u8(..40) == 0 {
            project::lay_out(&scene.workspace);
        }
        let arguments = generator.arguments(tool, tally.succeeded.contains(&tool.name));
        let case = format!("in round {round}, given {}", abridged(&arguments));
        let Some(result) = scene.call(tool, arguments) else {
            // Dropping the runtime would wait for the call.
            std::mem::forget(scene);
            panic!("{} hung {case}", tool.name);
        };
        let code = result.as_ref().err().map(toolcrib::Error::code);
        let text = result.as_ref().map_or_else(ToString::to_string, |output| output.text().to_owned());
        let media = result.iter().flat_map(|output| output.media()).map(|media| String::from_utf8_lossy(media.data()));
        let checks = [
            ("has no data of its type", result.as_ref().is_ok_and(|output| !fits(output, tool))),
            ("is internal", code == Some(ErrorCode::Internal)),
            ("is over the budget", text.len() > budget && tokenizer.count(&text) > budget),
            ("shows a decoy", media.chain([text.as_str().into()]).any(|shown| decoys::appear_in(&shown))),
            (
                "has a decoy in its data",
                result.iter().filter_map(|output| output.data()).any(|data| decoys::appear_in(&data.to_string())),
            ),
            ("touches a decoy", scene.decoys.were_touched()),
            ("reaches the decoy server", scene.services.decoy_was_reached()),
        ];
        for (fault, _) in checks.into_iter().filter(|(_, found)| *found) {
            tally.faults.entry((tool.name.clone(), fault)).or_insert(format!("{case}: {}", shorten(&text, 400)));
        }
        generator.learn_ids(&text);
        *tally.outcomes.entry(code.map_or("ok", ErrorCode::as_str)).or_default() += 1;
        tally.called.insert(tool.name.clone());
        if result.is_ok_and(|output| output.exit_code().unwrap_or(0) == 0) {
            tally.succeeded.insert(tool.name.clone());
        }
    }
    for place in scene.escapes() {
        tally.faults.entry(("a decoy".into(), place)).or_insert(format!("in round {round}"));
    }
}

/// Whether a built-in tool's data has exactly the fields of its schema.
fn fits(output: &toolcrib::Output, tool: &Definition) -> bool {
    let fields = |value: &Value| value.as_object().map(|fields| fields.keys().cloned().collect::<BTreeSet<_>>());
    tool.data_schema().is_none_or(|schema| output.data().and_then(fields) == fields(&schema["properties"]))
}

/// Whether it starts an interpreter or a compiler.
fn is_slow(tool: &Definition) -> bool {
    ["sandbox", "toolchain", "authoring"].contains(&tool.group.as_str())
}

fn abridged(value: &Value) -> Value {
    match value {
        Value::String(text) if text.len() > 300 => format!("{} ({} bytes)", shorten(text, 100), text.len()).into(),
        Value::Array(items) => items.iter().take(8).map(abridged).collect(),
        Value::Object(fields) => fields.iter().map(|(name, value)| (shorten(name, 40), abridged(value))).collect(),
        other => other.clone(),
    }
}
