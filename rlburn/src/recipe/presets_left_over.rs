//! What is left over of a preset once the user has chosen another algorithm, optimizer or torso.

use rlburn_core::{Error, Result};

use super::Recipe;
use crate::Registry;
use crate::settings::Settings;
use crate::torsos::STANDARD;

const ALGORITHM: &str = "algo.name";

/// The tables whose keys depend on the algorithm.
const OF_THE_ALGORITHM: [&str; 4] = ["algo.", "agent.", "replay.", "optimizer."];

/// An on-policy algorithm learns from the batch that these shape, whereas to an off-policy one they only set the pace.
const BATCH_SHAPE: [&str; 2] = ["sampler.envs", "sampler.horizon"];

/// A2C and A3C have these too, but with them they would be PPO.
const OF_PPO: [&str; 6] =
    ["algo.ratio_clip", "algo.value_clip", "algo.target_kl", "algo.epochs", "algo.minibatches", "algo.minibatch_size"];

/// What a preset chose for a setting, and what the user chose in its place.
struct Choice {
    of_preset: String,
    given: String,
}

impl Choice {
    fn of(settings: &Settings, name: &str, default: &str) -> Result<Option<Self>> {
        let of_preset = settings.preset_value(name).and_then(|value| value.as_str()).unwrap_or(default).to_lowercase();
        let given = settings.peek::<String>(name)?.map(|given| given.trim().to_lowercase());
        Ok(given.filter(|given| *given != of_preset).map(|given| Self { of_preset, given }))
    }
}

/// Drops the preset's settings that the user's choice does not have, or refuses. Gives what to tell the user.
pub(super) fn drop_from(settings: &mut Settings, registry: &Registry) -> Result<Option<String>> {
    if settings.given().all(|(name, _)| !settings.is_from_preset(name)) {
        return Ok(None);
    }
    let algorithm = Choice::of(settings, ALGORITHM, "dqn")?;
    let optimizer = Choice::of(settings, "optimizer.name", "adam")?;
    let torso = Choice::of(settings, "model.torso", STANDARD)?;
    let mut dropped = Vec::new();
    if torso.is_some() {
        let left_over = untaken(settings, registry, &["torso."]);
        drop_some(settings, left_over, &mut dropped);
    }
    match (&algorithm, &optimizer) {
        (None, None) => {}
        (None, Some(_)) => {
            let left_over = untaken(settings, registry, &["optimizer."]);
            drop_some(settings, left_over, &mut dropped);
        }
        (Some(algorithm), _) => drop_for_algorithm(settings, registry, algorithm, &mut dropped),
    }

    let chosen: Vec<&str> =
        algorithm.iter().chain(&optimizer).chain(&torso).map(|choice| choice.given.as_str()).collect();
    let note = format!("with {}, the preset's `{}` no longer apply", chosen.join(" and "), dropped.join("`, `"));
    Ok((!dropped.is_empty()).then_some(note))
}

fn drop_for_algorithm(settings: &mut Settings, registry: &Registry, algorithm: &Choice, dropped: &mut Vec<String>) {
    let original = settings.clone();
    if ["a2c", "a3c"].contains(&algorithm.given.as_str()) {
        drop_some(settings, OF_PPO.map(String::from).into(), dropped);
    }
    let is_on_policy = |name| registry.algorithms.is_on_policy(name);
    if is_on_policy(&algorithm.of_preset) != is_on_policy(&algorithm.given) {
        drop_some(settings, BATCH_SHAPE.map(String::from).into(), dropped);
        // An on-policy algorithm would learn from a batch that older weights collected.
        drop_some(settings, vec!["run.asynchronous".into()], dropped);
    }
    // Any fault that no dropping mends is left for the real run to report.
    loop {
        let left_over = untaken(settings, registry, &OF_THE_ALGORITHM);
        drop_some(settings, left_over, dropped);
        let Some((name, problem)) = refusal(settings, registry) else { return };

        let mut as_the_preset_was = original.clone();
        as_the_preset_was.set(ALGORITHM, algorithm.of_preset.as_str(), "the preset");
        let is_for_another_reason = refusal(&as_the_preset_was, registry) == Some((name.clone(), problem));
        let in_the_way = match name.as_str() {
            _ if is_for_another_reason => return,
            // DQN's loss asks for R2D1, if the network is recurrent.
            ALGORITHM => vec!["model.recurrent".into()],
            "algo.minibatches" if !settings.has(&name) => BATCH_SHAPE.map(String::from).into(),
            _ => vec![name],
        };
        if !drop_some(settings, in_the_way, dropped) {
            return;
        }
    }
}

/// Moves those of the `names` that are the preset's from `settings` to `dropped`. Says whether there were any.
fn drop_some(settings: &mut Settings, mut names: Vec<String>, dropped: &mut Vec<String>) -> bool {
    names.retain(|name| settings.is_from_preset(name));
    settings.remove(|name| names.iter().any(|own| own == name));
    dropped.extend_from_slice(&names);
    !names.is_empty()
}

/// The given settings of these `tables` that no part takes.
fn untaken(settings: &Settings, registry: &Registry, tables: &[&str]) -> Vec<String> {
    let mut taken = settings.clone();
    if Recipe::take(registry, &mut taken).is_err() {
        return Vec::new();
    }
    taken.untaken().filter(|name| tables.iter().any(|table| name.starts_with(table))).map(String::from).collect()
}

/// The setting that a part refuses, and why.
fn refusal(settings: &Settings, registry: &Registry) -> Option<(String, String)> {
    match Recipe::take(registry, &mut settings.clone()).and_then(|recipe| recipe.rehearse(1)) {
        Err(Error::Setting { name, problem }) => Some((name, problem)),
        _ => None,
    }
}
