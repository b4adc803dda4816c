//! `rlburn eval`

use std::io::BufWriter;

use rlburn_core::{End, Episode, Error, Policy, Result, Seed, Summary};
use rlburn_models::Device;
use rlburn_replay::DatasetWriter;
use rlburn_samplers::{Evaluator, Move};
use serde_json::json;

use super::Answer;
use crate::arguments::Eval;
use crate::environment::{self, Environment};
use crate::files::Output;
use crate::implied::{Implied, read_chosen_weights};
use crate::progress::Progress;
use crate::settings::Settings;
use crate::video::Camera;
use crate::{agents, say};

pub(super) fn run(arguments: &Eval, device: &Device) -> Result<Answer> {
    if arguments.video.is_some() && arguments.video == arguments.record {
        return Err(Error::Invalid("--video and --record need a file each".into()));
    }
    let record_file =
        arguments.record.as_ref().map(|path| Output::checked("--record", path, &["json", "jsonl"])).transpose()?;
    let video_file = arguments.video.as_ref().map(|path| Output::checked("--video", path, &["gif"])).transpose()?;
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
    let notes = environment::switch(&mut settings, arguments.env.as_deref())?;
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
    notes.iter().chain(&assumptions).for_each(|line| say(line));

    let (episodes, epsilon) = (eval.episodes, resolved["agent"]["eval_epsilon"].as_float().unwrap_or(0.0));
    let rules: Vec<String> = spec.settings.iter().map(|(key, value)| format!("{key} = {value}")).collect();
    let weights = own.as_ref().map_or(origin, |own| format!("step {}", own.steps));
    say(&format!(
        "playing {episodes} episodes with ε = {epsilon} and seed {}, by the weights of {weights}",
        arguments.seed
    ));
    say(&format!("in {}: {}", spec.id, rules.join(", ")));
    let mut evaluate = |camera: Option<&Camera>| {
        let mut evaluator = environment.evaluator(&eval, seed, camera)?;
        match &record_file {
            Some(file) => record(&mut evaluator, episodes, &mut *player, file, seed),
            None => play(&mut evaluator, episodes, &mut *player, |_| Ok(())),
        }
    };
    let Played { episodes: played, truncated } = match &video_file {
        Some(file) => film(&environment, file, evaluate),
        None => evaluate(None),
    }?;
    let scores: Vec<f64> = played.iter().map(|episode| episode.score).collect();
    let lengths: Vec<u64> = played.iter().map(|episode| episode.length).collect();
    let Summary { mean, std, min, max, .. } = Summary::of(scores.iter().copied());
    let cut_off = if truncated > 0 { format!("; a step limit cut off {truncated} of them") } else { String::new() };
    Ok(Answer::new(
        format!("mean score {mean:.2} ± {std:.2} over {episodes} episodes ({min:.2} to {max:.2}){cut_off}"),
        json!({
            "episodes": episodes, "score_mean": mean, "score_std": std, "scores": scores,
            "lengths": lengths, "truncated": truncated,
            "env": spec.id, "env_settings": spec.settings, "epsilon": epsilon, "seed": arguments.seed,
        }),
    ))
}

struct Played {
    episodes: Vec<Episode>,
    /// How many of them a step limit cut off: the environment's, or the evaluation's.
    truncated: usize,
}

/// Plays the evaluator's `count` episodes, and shows `watcher` every step.
fn play(
    evaluator: &mut Evaluator,
    count: usize,
    player: &mut dyn Policy,
    mut watcher: impl FnMut(Move<'_>) -> Result<()>,
) -> Result<Played> {
    let mut progress = Progress::new(count as u64);
    let (mut steps, mut ended, mut truncated) = (0, 0, 0);
    let episodes = evaluator.watch(player, 0, |step| {
        steps += 1;
        ended += u64::from(step.transition.end.is_some());
        truncated += usize::from(step.transition.end == Some(End::Truncated));
        progress.show(ended, || format!("{ended}/{count} episodes | {steps} steps"));
        watcher(step)
    })?;
    Ok(Played { episodes, truncated })
}

/// Plays the episodes, and writes their steps to `output`.
fn record(
    evaluator: &mut Evaluator,
    count: usize,
    player: &mut dyn Policy,
    output: &Output<'_>,
    seed: Seed,
) -> Result<Played> {
    let played = output.write(|file| {
        let mut writer = DatasetWriter::new(BufWriter::new(file), evaluator.spec(), seed);
        let played = play(evaluator, count, player, |step| writer.push(step.game, step.transition, step.probability))?;
        writer.finish().map(|_| played)
    })?;
    let steps: u64 = played.episodes.iter().map(|episode| episode.length).sum();
    say(&format!("recorded {steps} steps in {}", output.path.display()));
    Ok(played)
}

/// Has `evaluate` play the episodes, and writes a video of the first to `output`.
fn film(
    environment: &Environment,
    output: &Output<'_>,
    evaluate: impl FnOnce(Option<&Camera>) -> Result<Played>,
) -> Result<Played> {
    let played = output.write(|file| {
        let camera = Camera::new(file, environment.make()?)?;
        let played = evaluate(Some(&camera))?;
        camera.finish().map(|()| played)
    })?;
    let Episode { length, score, .. } = played.episodes[0];
    say(&format!("filmed the first episode ({length} steps, score {score}) in {}", output.path.display()));
    Ok(played)
}
