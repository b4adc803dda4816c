//! `rlburn train`

use std::path::Path;

use rlburn_core::{Ranks, Result, Summary};
use rlburn_models::Device;
use rlburn_runners::{Logger, Outcome, RunFolder, Stop};
use serde_json::json;

use super::{Answer, describe_machine};
use crate::arguments::{Common, Train};
use crate::recipe::Recipe;
use crate::run::Run;
use crate::start::Start;
use crate::{environment, presets, say};

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(super) fn run(arguments: &Train, device: &Device, ranks: &Ranks) -> Result<Answer> {
    let mut settings = presets::read(&arguments.recipe, None)?;
    let mut notes = environment::switch(&mut settings, arguments.env.as_deref())?;
    settings.set_flag("run.steps", arguments.steps, "--steps");
    settings.set_flag("run.seed", arguments.seed, "--seed");
    arguments.housekeeping.apply(&mut settings);
    if arguments.load_conv.is_some() || arguments.load_all.is_some() {
        settings.remove(|name| name.starts_with("load."));
    }
    settings.set_flag("load.conv", arguments.load_conv.as_deref(), "--load-conv");
    settings.set_flag("load.prefix", arguments.conv_prefix.as_deref(), "--conv-prefix");
    settings.set_flag("load.all", arguments.load_all.as_deref(), "--load-all");
    settings.assign(&arguments.common.assignments)?;
    let start = Start::read(&mut settings)?;
    let recipe = Recipe::from(settings)?;
    recipe.check_alike(ranks, arguments.out.as_deref())?;

    // Starting games takes seconds, so the settings are saved first: a run that is killed meanwhile can be resumed.
    let (stop, stem) = (Stop::on_signals()?, arguments.recipe.file_stem().unwrap_or_default());
    let path = arguments.out.clone().unwrap_or_else(|| Path::new("runs").join(stem));
    let create = || if arguments.out.is_some() { RunFolder::create(path) } else { RunFolder::create_numbered(path) };
    let mut folder = RunFolder::shared(ranks, create)?;
    folder.save_config(&recipe.resolved.to_string())?;
    // Every part checks its settings as it is built.
    let runner = match recipe.runner(start.as_ref(), device, ranks) {
        Ok(runner) => runner,
        Err(refusal) => return folder.discard().and(Err(refusal)),
    };
    notes.extend(start.into_iter().flat_map(|start| start.notes));
    drive(runner, folder, &stop, &notes, &arguments.common, ranks)
}

/// Trains in a folder whose settings have been saved.
pub(super) fn drive(
    runner: Box<dyn Run>,
    mut folder: RunFolder,
    stop: &Stop,
    notes: &[String],
    common: &Common,
    ranks: &Ranks,
) -> Result<Answer> {
    let path = folder.path().display().to_string();
    let machine = describe_machine(common, ranks);
    let opening = format!("training on {}, on {machine}, in {path}, with rlburn {VERSION}", runner.spec().id);
    for note in [&opening].into_iter().chain(notes).filter(|_| ranks.is_first()) {
        say(note);
        folder.note(note)?;
    }
    let Outcome { steps, updates, seconds, evaluation, resumed_at, was_stopped, .. } = runner.train(folder, stop)?;
    let done = format!("{steps} steps and {updates} updates in {seconds:.1} s");
    let text = match was_stopped {
        true => format!("stopped after {done}; to go on: {}", resume_command(&path, ranks)),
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
fn resume_command(folder: &str, ranks: &Ranks) -> String {
    let launcher = if ranks.count() > 1 { format!("mpirun -n {} ", ranks.count()) } else { String::new() };
    let program = std::env::args_os().next().unwrap_or_default();
    let folder = if folder.starts_with('-') { format!("./{folder}") } else { folder.into() };
    // Only a zero byte cannot be quoted, and no argument has one.
    launcher + &shlex::try_join([&*program.to_string_lossy(), "resume", &folder]).unwrap_or_default()
}
