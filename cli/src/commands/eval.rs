//! `rlburn eval`

use std::io::BufWriter;
use std::path::Path;

use rlburn_core::{Episode, Error, Policy, Result, Seed, Summary};
use rlburn_models::Device;
use rlburn_replay::DatasetWriter;
use rlburn_samplers::Evaluator;
use serde_json::json;

use super::Answer;
use crate::arguments::Eval;
use crate::environment::{self, Environment};
use crate::implied::{Implied, read_chosen_weights};
use crate::settings::Settings;
use crate::video::Camera;
use crate::{agents, files, say};

pub(super) fn run(arguments: &Eval, device: &Device) -> Result<Answer> {
    let file = read_chosen_weights(&arguments.weights)?;
    let (own, origin, mut settings) = (file.own().cloned(), file.path().display().to_string(), Settings::default());
    match &own {
        Some(own) => {
            settings.set("env.id", own.env.id.as_str(), &origin);
            own.env.settings.iter().for_each(|(key, value)| settings.suggest(&format!("env.{key}"), value, &origin));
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
    let assumptions = implied.suggest(&file, &mut settings, |name, _| own.is_none() || !name.starts_with("env."))?;
    let environment = Environment::take(&mut settings)?;
    let (build, eval) = (agents::for_file(file, &mut settings)?, environment.take_evaluation(&mut settings)?);
    let resolved = settings.finish()?;

    let (seed, spec) = (Seed::new(arguments.seed as u64), &environment.spec);
    let mut player = build(spec, seed, device)?;
    assumptions.iter().for_each(|line| say(line));

    let (episodes, epsilon) = (eval.episodes, resolved["agent"]["eval_epsilon"].as_float().unwrap_or(0.0));
    let rules: Vec<String> = spec.settings.iter().map(|(key, value)| format!("{key} = {value}")).collect();
    let weights = own.as_ref().map_or(origin, |own| format!("step {}", own.steps));
    say(&format!(
        "playing {episodes} whole games with ε = {epsilon} and seed {}, by the weights of {weights}",
        arguments.seed
    ));
    say(&format!("in {}: {}", spec.id, rules.join(", ")));
    let mut play = |camera: Option<&Camera>| {
        let mut evaluator = environment.evaluator(&eval, seed, camera)?;
        match &arguments.record {
            Some(path) => record(&mut evaluator, &mut *player, path, seed),
            None => evaluator.evaluate(&mut *player, 0),
        }
    };
    let games = match &arguments.video {
        Some(path) if arguments.record.as_ref() == Some(path) => {
            Err(Error::Invalid("--video and --record need a file each".into()))
        }
        Some(path) => film(&environment, path, play),
        None => play(None),
    }?;
    let scores: Vec<f64> = games.iter().map(|game| game.score).collect();
    let Summary { mean, std, min, max, .. } = Summary::of(scores.iter().copied());
    Ok(Answer::new(
        format!("mean score {mean:.2} ± {std:.2} over {episodes} games ({min:.2} to {max:.2})"),
        json!({
            "episodes": episodes, "score_mean": mean, "score_std": std, "scores": scores,
            "env": spec.id, "env_settings": spec.settings, "epsilon": epsilon, "seed": arguments.seed,
        }),
    ))
}

/// Plays the games, and writes their steps to `path`.
fn record(evaluator: &mut Evaluator, player: &mut dyn Policy, path: &Path, seed: Seed) -> Result<Vec<Episode>> {
    let games = files::write("--record", path, &["json", "jsonl"], |file| {
        let mut writer = DatasetWriter::new(BufWriter::new(file), evaluator.spec(), seed);
        let games = evaluator.watch(player, 0, |step| writer.push(step.game, step.transition, step.probability))?;
        writer.finish().map(|_| games)
    })?;
    say(&format!("recorded {} steps in {}", games.iter().map(|game| game.length).sum::<u64>(), path.display()));
    Ok(games)
}

/// Has `play` play the games, and writes a video of the first to `path`.
fn film(
    environment: &Environment,
    path: &Path,
    play: impl FnOnce(Option<&Camera>) -> Result<Vec<Episode>>,
) -> Result<Vec<Episode>> {
    let games = files::write("--video", path, &["gif"], |file| {
        let camera = Camera::new(file, environment.make()?)?;
        let games = play(Some(&camera))?;
        camera.finish().map(|()| games)
    })?;
    say(&format!("filmed the first game ({} steps, score {}) in {}", games[0].length, games[0].score, path.display()));
    Ok(games)
}
