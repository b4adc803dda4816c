//! Running a command, and printing its result.

mod bench;
mod check;
mod eval;
mod export;
mod ope;
mod predict;
mod report;
mod resume;
mod sweep;
mod train;

use std::io::{ErrorKind, Write, stdout};
use std::path::{Path, PathBuf};

use rlburn::internal::Machine;
use rlburn::models::WeightsFile;
use rlburn::{Error, Registry, Result};
use serde_json::{Value, json};

use crate::arguments::{Arguments, Command, Common};
use crate::launcher::{self, Place};
use crate::say;

/// What a command that computes works with.
struct Context<'a> {
    registry: &'a Registry,
    machine: Machine,
    /// What a user types to run this program.
    program: PathBuf,
}

/// A command's result, for people and for programs.
struct Answer {
    text: String,
    json: Value,
    exit_status: u8,
}

impl Answer {
    fn new(text: String, json: Value) -> Self {
        Self { text, json, exit_status: 0 }
    }
}

/// Gives the exit status.
pub(crate) fn run(arguments: &Arguments, registry: &Registry, place: &Place) -> Result<u8> {
    let ranks = &place.ranks;
    let context = |common: &Common| {
        let machine = Machine::new(&place.device(&common.device), ranks.clone());
        machine.map(|machine| Context { registry, machine, program: arguments.typed_name() })
    };
    // Runs `work` with the device and within the threads that were asked for.
    let compute = |common: &Common, work: &(dyn Fn(&Context<'_>) -> Result<Answer> + Sync)| {
        let context = context(common)?;
        if let Some(warning) = launcher::lack_of_cores(common.threads, &common.device, ranks) {
            say(&warning);
        }
        within_threads(common.threads, || work(&context))
    };
    let answer = match &arguments.command {
        Command::Train(train) => compute(&train.common, &|context| train::run(train, context)),
        Command::Resume(resume) => compute(&resume.common, &|context| resume::run(resume, context)),
        Command::Eval(eval) => compute(&eval.common, &|context| eval::run(eval, context)),
        // Its result can be larger than memory, so it prints that as it goes.
        Command::Predict(predict) => {
            let context = context(&predict.common)?;
            return within_threads(predict.common.threads, || {
                predict::run(predict, arguments.json, &context).map(|()| 0)
            });
        }
        Command::Export(export) => compute(&export.common, &|context| export::run(export, context)),
        Command::Ope(ope) => compute(&ope.common, &|context| ope::run(ope, context)),
        Command::Bench(bench) => {
            compute(&bench.common, &|context| bench::run(&bench.workload, bench.seconds, &bench.common, context))
        }
        Command::Check(check) => compute(&check.common, &|context| check::run(check, context)),
        Command::Report(report) => report::run(report, registry),
        Command::Sweep(sweep) => sweep::run(sweep, registry, &arguments.program()?),
        Command::Presets { name: Some(name) } => print_preset(registry, name),
        Command::Presets { name: None } => Ok(list_presets(registry)),
    }?;
    if !ranks.is_first() {
        return Ok(answer.exit_status);
    }
    match writeln!(stdout(), "{}", if arguments.json { answer.json.to_string() } else { answer.text }) {
        // After a hangup there is no terminal to print on.
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe && answer.exit_status == 0 => {
            Err(Error::Failed(format!("cannot print the result: {cause}")))
        }
        _ => Ok(answer.exit_status),
    }
}

fn within_threads<T: Send>(threads: Option<u16>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, usize::from)).build();
    pool.map_err(|cause| Error::Failed(format!("cannot start the threads: {cause}")))?.install(work)
}

/// Reads a file of weights, or the latest weights of a run's folder, and warns if it is damaged.
fn read_weights(path: &Path) -> Result<WeightsFile> {
    let (file, damage) = rlburn::internal::read_weights(path)?;
    damage.iter().for_each(|warning| say(warning));
    Ok(file)
}

fn print_preset(registry: &Registry, name: &str) -> Result<Answer> {
    let (name, toml) = registry.find_preset(name)?;
    Ok(Answer::new(toml.trim_end().into(), json!({ "name": name, "toml": toml })))
}

fn list_presets(registry: &Registry) -> Answer {
    let summary = |toml: &'static str| toml.lines().next().unwrap_or_default().trim_start_matches("# ");
    let all = registry.presets();
    let lines: Vec<String> = all.iter().map(|(name, toml)| format!("{name:<23}{}", summary(toml))).collect();
    let presets: Vec<Value> =
        all.iter().map(|(name, toml)| json!({ "name": name, "summary": summary(toml) })).collect();
    Answer::new(lines.join("\n"), json!({ "presets": presets }))
}
