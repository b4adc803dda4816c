//! `rlburn eval`

use rlburn_core::{Error, Result, Seed, Summary};
use rlburn_models::Device;
use rlburn_runners::RunFolder;
use serde_json::json;

use super::Report;
use crate::arguments::Eval;
use crate::environment::{self, Environment};
use crate::implied::{Implied, read_weights};
use crate::settings::Settings;
use crate::{agents, say};

pub(super) fn run(arguments: &Eval, device: &Device) -> Result<Report> {
    let file = match &arguments.weights {
        folder if arguments.best && folder.is_dir() => read_weights(&RunFolder::best_weights_path(folder)),
        _ if arguments.best => Err(Error::Invalid("--best needs a run's folder".into())),
        path => read_weights(path),
    }?;
    let (own, origin, mut settings) = (file.own().cloned(), file.path().display().to_string(), Settings::default());
    match &own {
        Some(own) => {
            settings.set("env.id", own.env.id.as_str(), &origin);
            for (table, values) in [("env", &own.env.settings), ("agent", &own.agent)] {
                values.iter().for_each(|(key, value)| settings.suggest(&format!("{table}.{key}"), value, &origin));
            }
        }
        None if arguments.env.is_some() => {}
        None => {
            return Err(file.refusal("it does not say what it plays: name that with --env, as in `--env atari:pong`"));
        }
    }
    environment::switch(&mut settings, arguments.env.as_deref())?;
    settings.set_flag("eval.episodes", arguments.episodes, "--episodes");
    settings.set_flag("agent.eval_epsilon", arguments.epsilon, "--epsilon");
    settings.assign(&arguments.common.assignments)?;
    let implied = Implied::by(&file, &settings, None)?;
    implied.check_plays(&file)?;
    let assumptions = implied.suggest(&file, &mut settings, |name, _| own.is_none() || name.starts_with("model."))?;
    let environment = Environment::take(&mut settings)?;
    let (build, eval) = (agents::for_file(file, &mut settings)?, environment.take_evaluation(&mut settings)?);
    let resolved = settings.finish()?;

    let (seed, spec) = (Seed::new(arguments.seed as u64), &environment.spec);
    let (mut player, mut evaluator) = (build(spec, seed, device)?, environment.evaluator(&eval, seed)?);
    assumptions.iter().for_each(|line| say(line));

    let (episodes, epsilon) = (eval.episodes, resolved["agent"]["eval_epsilon"].as_float().unwrap_or(0.0));
    let rules: Vec<String> = spec.settings.iter().map(|(key, value)| format!("{key} = {value}")).collect();
    let weights = own.as_ref().map_or(origin, |own| format!("step {}", own.steps));
    say(&format!(
        "playing {episodes} whole games with ε = {epsilon} and seed {}, by the weights of {weights}",
        arguments.seed
    ));
    say(&format!("in {}: {}", spec.id, rules.join(", ")));
    let scores: Vec<f64> = evaluator.evaluate(&mut *player, 0)?.iter().map(|episode| episode.score).collect();
    let Summary { mean, std, min, max, .. } = Summary::of(scores.iter().copied());
    Ok(Report::new(
        format!("mean score {mean:.2} ± {std:.2} over {episodes} games ({min} to {max})"),
        json!({
            "episodes": episodes, "score_mean": mean, "score_std": std, "scores": scores,
            "env": spec.id, "env_settings": spec.settings, "epsilon": epsilon, "seed": arguments.seed,
        }),
    ))
}
