//! `rlburn train`

use std::path::Path;

use rlburn::core::{Ranks, Summary};
use rlburn::internal::{Destination, Settings, Trained, usual_folder};
use rlburn::runners::{Console, Outcome, Stop};
use rlburn::{Experiment, Result};
use serde_json::json;

use super::{Answer, Context};
use crate::arguments::Train;

pub(super) fn run(arguments: &Train, context: &Context<'_>) -> Result<Answer> {
    let mut base = context.registry.read_settings(&arguments.recipe, None)?;
    if arguments.load_conv.is_some() || arguments.load_all.is_some() {
        base.remove(|name| name.starts_with("load."));
    }
    let mut flags = Settings::default();
    flags.set_flag("run.steps", arguments.steps, "--steps");
    flags.set_flag("run.seed", arguments.seed, "--seed");
    arguments.housekeeping.apply(&mut flags);
    flags.set_flag("load.conv", arguments.load_conv.as_deref(), "--load-conv");
    flags.set_flag("load.prefix", arguments.conv_prefix.as_deref(), "--conv-prefix");
    flags.set_flag("load.all", arguments.load_all.as_deref(), "--load-all");
    let changes = arguments.common.after(flags)?;
    let experiment =
        Experiment::from_arguments(context.registry, Some(base), arguments.env.as_deref(), changes, &context.machine);

    let default = usual_folder(&arguments.recipe);
    let destination = arguments.out.as_deref().map_or(Destination::Numbered(&default), Destination::Exactly);
    let stop = Stop::on_signals()?;
    let Trained { folder, outcome } = experiment.with_stop(&stop).with_logger(Console::new()).train_in(destination)?;
    answer(outcome, &folder, &stop, context)
}

/// Says what the run in `folder` did.
pub(super) fn answer(outcome: Outcome, folder: &Path, stop: &Stop, context: &Context<'_>) -> Result<Answer> {
    let ranks = &context.machine.ranks;
    let Outcome { steps, updates, seconds, evaluation, resumed_at, was_stopped, .. } = outcome;
    let path = folder.display().to_string();
    let done = format!("{steps} steps and {updates} updates in {seconds:.1} s");
    let text = match was_stopped {
        true => format!("stopped after {done}; to go on: {}", resume_command(&context.program, &path, ranks)),
        false => format!("trained for {done}; the run is in {path}"),
    };
    let score = Summary::of(evaluation.iter().map(|episode| episode.score)).mean;
    let json = json!({
        "steps": steps, "updates": updates, "seconds": seconds, "resumed_at": resumed_at, "stopped": was_stopped,
        "score_mean": score, "folder": path,
    });
    // The signal may have reached only another rank.
    let signalled = ranks.gather(stop.exit_status())?.into_iter().max().filter(|_| was_stopped);
    Ok(Answer { exit_status: signalled.unwrap_or(0), ..Answer::new(text, json) })
}

/// A line that a shell takes as it stands.
fn resume_command(program: &Path, folder: &str, ranks: &Ranks) -> String {
    let launcher = if ranks.count() > 1 { format!("mpirun -n {} ", ranks.count()) } else { String::new() };
    let folder = if folder.starts_with('-') { format!("./{folder}") } else { folder.into() };
    // Only a zero byte cannot be quoted, and no argument has one.
    launcher + &shlex::try_join([&*program.to_string_lossy(), "resume", &folder]).unwrap_or_default()
}
