//! `rlburn eval`

use std::io::BufWriter;
use std::sync::{Mutex, PoisonError};

use rlburn::core::{Env, Episode, Summary};
use rlburn::internal::{EvaluationPlan, Settings};
use rlburn::replay::DatasetWriter;
use rlburn::runners::Console;
use rlburn::samplers::{Evaluation, Move};
use rlburn::{Error, Experiment, Result};
use serde_json::{Map, json};

use super::{Answer, Context};
use crate::arguments::Eval;
use crate::files::Output;
use crate::progress::Progress;
use crate::say;
use crate::video::VideoRecorder;

pub(super) fn run(arguments: &Eval, context: &Context<'_>) -> Result<Answer> {
    if arguments.video.is_some() && arguments.video == arguments.record {
        return Err(Error::Invalid("--video and --record need a file each".into()));
    }
    let record_file =
        arguments.record.as_ref().map(|path| Output::checked("--record", path, &["json", "jsonl"])).transpose()?;
    let video_file = arguments.video.as_ref().map(|path| Output::checked("--video", path, &["gif"])).transpose()?;
    let mut flags = Settings::default();
    flags.set_flag("eval.episodes", arguments.episodes, "--episodes");
    flags.set_flag("agent.eval_epsilon", arguments.epsilon, "--epsilon");
    flags.set("run.seed", arguments.seed, "--seed");
    let changes = arguments.common.after(flags)?;
    let seed = changes.peek::<u64>("run.seed")?.unwrap_or(0);
    let experiment =
        Experiment::from_arguments(context.registry, None, arguments.env.as_deref(), changes, &context.machine);
    let experiment = experiment.with_logger(Console::new());
    let mut plan = match &arguments.weights.path {
        folder if folder.is_dir() => experiment.plan_evaluation_of_run(folder, &arguments.weights.file()?),
        _ => experiment.plan_evaluation(&arguments.weights.file()?),
    }?;

    let episodes = plan.config.episodes;
    let epsilon = plan.epsilon;
    let spec = plan.spec().clone();
    let rules: Vec<String> = spec.settings.iter().map(|(key, value)| format!("{key} = {value}")).collect();
    say(&format!("playing {episodes} episodes with ε = {epsilon} and seed {seed}, by the weights of {}", plan.weights));
    say(&format!("in {}: {}", spec.id, rules.join(", ")));

    let evaluate = |plan: &mut EvaluationPlan, recorder: Option<&VideoRecorder>| match &record_file {
        Some(file) => record(plan, recorder, file),
        None => play(plan, recorder, |_| Ok(())),
    };
    let Evaluation { episodes: played, truncated, metrics, .. } = match &video_file {
        Some(file) => record_video(&mut plan, file, evaluate),
        None => evaluate(&mut plan, None),
    }?;
    let scores: Vec<f64> = played.iter().map(|episode| episode.score).collect();
    let lengths: Vec<u64> = played.iter().map(|episode| episode.length).collect();
    let Summary { mean, std, min, max, .. } = Summary::of(scores.iter().copied());
    let cut_off = if truncated > 0 { format!("; a step limit cut off {truncated} of them") } else { String::new() };
    let means: String = metrics.iter().map(|(name, mean)| format!("\nmean {name} {mean:.4}")).collect();
    let metrics: Map<_, _> = metrics.iter().map(|(name, mean)| (name.to_string(), json!(mean))).collect();
    Ok(Answer::new(
        format!("mean score {mean:.2} ± {std:.2} over {episodes} episodes ({min:.2} to {max:.2}){cut_off}{means}"),
        json!({
            "episodes": episodes, "score_mean": mean, "score_std": std, "scores": scores,
            "lengths": lengths, "truncated": truncated, "metrics": metrics,
            "env": spec.id, "env_settings": spec.settings, "epsilon": epsilon, "seed": seed,
        }),
    ))
}

/// Plays the episodes, and shows `watcher` every step. Any `recorder` records the first.
fn play(
    plan: &mut EvaluationPlan,
    recorder: Option<&VideoRecorder>,
    mut watcher: impl FnMut(Move<'_>) -> Result<()>,
) -> Result<Evaluation> {
    let filmed = Mutex::new(recorder.map(|recorder| plan.make_env().map(|env| recorder.wrap(env))).transpose()?);
    let film_first = |index: usize, env: Box<dyn Env>| {
        filmed.lock().unwrap_or_else(PoisonError::into_inner).take_if(|_| index == 0).unwrap_or(env)
    };
    let mut evaluator = plan.evaluator(&film_first)?;
    let count = plan.config.episodes;
    let mut progress = Progress::new(count as u64);
    let mut steps = 0;
    let mut ended = 0;
    evaluator.watch(&mut plan.agent, 0, |step| {
        steps += 1;
        ended += u64::from(step.transition.end.is_some());
        progress.show(ended, || format!("{ended}/{count} episodes | {steps} steps"));
        watcher(step)
    })?;
    Ok(evaluator.latest().clone())
}

/// Plays the episodes, and writes their steps to `output`.
fn record(plan: &mut EvaluationPlan, recorder: Option<&VideoRecorder>, output: &Output<'_>) -> Result<Evaluation> {
    let played = output.write(|file| {
        let mut writer = DatasetWriter::new(BufWriter::new(file), plan.spec(), plan.seed);
        let played = play(plan, recorder, |step| writer.push(step.game, step.transition, step.probability))?;
        writer.finish().map(|_| played)
    })?;
    let steps: u64 = played.episodes.iter().map(|episode| episode.length).sum();
    say(&format!("recorded {steps} steps in {}", output.path.display()));
    Ok(played)
}

/// Has `evaluate` play the episodes, and writes a video of the first to `output`.
fn record_video(
    plan: &mut EvaluationPlan,
    output: &Output<'_>,
    evaluate: impl FnOnce(&mut EvaluationPlan, Option<&VideoRecorder>) -> Result<Evaluation>,
) -> Result<Evaluation> {
    let played = output.write(|file| {
        let recorder = VideoRecorder::new(file, plan.make_env()?)?;
        let played = evaluate(plan, Some(&recorder))?;
        recorder.finish().map(|()| played)
    })?;
    let Episode { length, score, .. } = played.episodes[0];
    say(&format!("recorded a video of the first episode ({length} steps, score {score}) in {}", output.path.display()));
    Ok(played)
}
