//! `rlburn eval`

use rlburn_agents::{Agent, Mode};
use rlburn_core::{Error, Result, Seed, Summary};
use rlburn_models::{Device, Weights};
use rlburn_runners::RunFolder;
use serde_json::json;

use super::Report;
use crate::arguments::Eval;
use crate::recipe::Player;
use crate::settings::Settings;
use crate::{environment, say};

pub(super) fn run(arguments: &Eval, device: &Device) -> Result<Report> {
    let path = if arguments.weights.is_dir() {
        RunFolder::weights_path(&arguments.weights)
    } else {
        arguments.weights.clone()
    };
    let (weights, origin) = (Weights::read(&path)?, path.display().to_string());
    if weights.kind != "dqn" {
        return Err(Error::Invalid(format!(
            "{origin} holds a `{}` agent, which this command cannot play",
            weights.kind
        )));
    }
    let mut settings = Settings::default();
    settings.set("env.id", weights.env.id.as_str(), &origin);
    for (table, values) in [("env", &weights.env.settings), ("model", &weights.model), ("agent", &weights.agent)] {
        settings.set_table(table, values, &origin);
    }
    environment::switch(&mut settings, arguments.env.as_deref())?;
    settings.set_flag("eval.episodes", arguments.episodes, "--episodes");
    settings.set_flag("agent.eval_epsilon", arguments.epsilon, "--epsilon");
    settings.assign(&arguments.common.assignments)?;
    let player = Player::take(&mut settings)?;
    settings.finish()?;

    let (seed, spec) = (Seed::new(arguments.seed as u64), player.environment.make()?.spec());
    let mut agent = player.agent(&spec, seed, device)?;
    agent.load(&weights)?;
    agent.set_mode(Mode::Eval);
    let mut evaluator = player.evaluator(seed)?;

    let (episodes, epsilon) = (player.eval.episodes, player.exploration.eval_epsilon);
    let rules: Vec<String> = spec.settings.iter().map(|(key, value)| format!("{key} = {value}")).collect();
    say(&format!(
        "playing {episodes} whole games with ε = {epsilon} and seed {}, by the weights of step {}",
        arguments.seed, weights.steps
    ));
    say(&format!("in {}: {}", spec.id, rules.join(", ")));
    let scores: Vec<f64> = evaluator.evaluate(&mut agent, weights.steps)?.iter().map(|episode| episode.score).collect();
    let Summary { mean, std, min, max, .. } = Summary::of(scores.iter().copied());
    Ok(Report {
        text: format!("mean score {mean:.2} ± {std:.2} over {episodes} games ({min} to {max})"),
        json: json!({
            "episodes": episodes, "score_mean": mean, "score_std": std, "scores": scores,
            "env": spec.id, "env_settings": spec.settings, "epsilon": epsilon, "seed": arguments.seed,
        }),
    })
}
