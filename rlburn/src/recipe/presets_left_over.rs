//! What is left over of a preset once the user has chosen another algorithm or optimizer.

use rlburn_core::{Error, Result};

use super::Recipe;
use crate::Registry;
use crate::settings::Settings;

/// The settings that decide which others there are, and the default of each.
const CHOICES: [(&str, &str); 2] = [("algo.name", "dqn"), ("optimizer.name", "adam")];

/// An on-policy algorithm learns from the batch that these shape, whereas to an off-policy one they only set the pace.
const BATCH_SHAPE: [&str; 2] = ["sampler.envs", "sampler.horizon"];

/// Drops the preset's settings that the user's choice does not have, or refuses. Gives what to tell the user.
pub(super) fn drop_from(settings: &mut Settings, registry: &Registry) -> Result<Option<String>> {
    let mut chosen = Vec::new();
    for (name, default) in CHOICES {
        let of_preset = settings.preset_value(name).and_then(|value| value.as_str()).unwrap_or(default);
        chosen.extend(settings.peek::<String>(name)?.filter(|given| !given.trim().eq_ignore_ascii_case(of_preset)));
    }
    if chosen.is_empty() {
        return Ok(None);
    }

    let mut dropped = Vec::new();
    loop {
        let mut left_over = find(settings, registry);
        if dropped.is_empty() && !left_over.is_empty() && changes_family(settings, registry)? {
            left_over.extend(BATCH_SHAPE.into_iter().filter(|name| settings.is_from_preset(name)).map(String::from));
        }
        if left_over.is_empty() {
            break;
        }
        settings.remove(|name| left_over.iter().any(|own| own == name));
        dropped.extend(left_over);
    }
    let note = format!("with {}, the preset's `{}` no longer apply", chosen.join(" and "), dropped.join("`, `"));
    Ok((!dropped.is_empty()).then_some(note))
}

/// Some of the preset's settings that are in the way. Any other fault is left for the real run to report.
fn find(settings: &Settings, registry: &Registry) -> Vec<String> {
    let mut taken = settings.clone();
    let outcome = Recipe::take(registry, &mut taken).and_then(|recipe| {
        let unknown: Vec<String> =
            taken.untaken().filter(|name| settings.is_from_preset(name)).map(String::from).collect();
        if unknown.is_empty() { recipe.rehearse(1).map(|_| unknown) } else { Ok(unknown) }
    });
    let refused = match outcome {
        Ok(unknown) => return unknown,
        // DQN's loss asks for R2D1, if the network is recurrent.
        Err(Error::Setting { name, .. }) if name == "algo.name" => vec!["model.recurrent".into()],
        Err(Error::Setting { name, .. }) if name == "algo.minibatches" => BATCH_SHAPE.map(String::from).into(),
        // These say what a part needs. Whether the machine has the memory or the instructions is no matter of choice.
        Err(Error::Setting { name, .. }) if !["replay.size", "model.precision"].contains(&name.as_str()) => vec![name],
        Err(_) => Vec::new(),
    };
    refused.into_iter().filter(|name| settings.is_from_preset(name)).collect()
}

/// Whether one of the preset's algorithm and the user's is on-policy, and the other is not.
fn changes_family(settings: &Settings, registry: &Registry) -> Result<bool> {
    let of_preset = settings.preset_value("algo.name").and_then(|value| value.as_str()).unwrap_or("dqn");
    let given = settings.peek::<String>("algo.name")?.unwrap_or("dqn".into());
    Ok(registry.algorithms.is_on_policy(of_preset) != registry.algorithms.is_on_policy(&given))
}
