//! Running a command, and printing its result.

mod bench;
mod check;
mod eval;
mod ope;
mod predict;
mod report;
mod resume;
mod sweep;
mod train;

use std::io::{ErrorKind, Write, stdout};

use rlburn_core::{Error, Ranks, Result};
use rlburn_models::{Device, Simd};
use serde_json::{Value, json};

use crate::arguments::{Arguments, Command, Common};
use crate::launcher::{self, Place};
use crate::{presets, say};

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
pub(crate) fn run(arguments: &Arguments, place: &Place) -> Result<u8> {
    let ranks = &place.ranks;
    // Runs `work` with the device and within the threads that were asked for.
    let compute = |common: &Common, work: &(dyn Fn(&Device) -> Result<Answer> + Sync)| {
        let device = rlburn_models::device(&place.device(&common.device))?;
        if let Some(warning) = launcher::lack_of_cores(common.threads, &common.device, ranks) {
            say(&warning);
        }
        within_threads(common.threads, || work(&device))
    };
    let answer = match &arguments.command {
        Command::Train(train) => compute(&train.common, &|device| train::run(train, device, ranks)),
        Command::Resume(resume) => compute(&resume.common, &|device| resume::run(resume, device, ranks)),
        Command::Eval(eval) => compute(&eval.common, &|device| eval::run(eval, device)),
        // Its result can be larger than memory, so it prints that as it goes.
        Command::Predict(predict) => {
            let device = rlburn_models::device(&place.device(&predict.common.device))?;
            return within_threads(predict.common.threads, || {
                predict::run(predict, arguments.json, &device).map(|()| 0)
            });
        }
        Command::Ope(ope) => compute(&ope.common, &|device| ope::run(ope, device)),
        Command::Bench(bench) => compute(&bench.common, &|device| bench::run(bench, device, ranks)),
        Command::Check(check) => compute(&check.common, &|device| check::run(check, device)),
        Command::Report(report) => report::run(report),
        Command::Sweep(sweep) => sweep::run(sweep),
        Command::Presets { name: Some(name) } => print_preset(name),
        Command::Presets { name: None } => Ok(list_presets()),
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

/// Such as `cpu (avx2), 2 threads`.
fn describe_machine(common: &Common, ranks: &Ranks) -> String {
    let threads = rayon::current_num_threads();
    let each = if ranks.count() > 1 { format!("{} ranks of ", ranks.count()) } else { String::new() };
    format!("{} ({}), {each}{threads} thread{}", common.device, Simd::current(), if threads == 1 { "" } else { "s" })
}

fn print_preset(name: &str) -> Result<Answer> {
    let (name, toml) = presets::find("preset", &presets::all(), name)?;
    Ok(Answer::new(toml.trim_end().into(), json!({ "name": name, "toml": toml })))
}

fn list_presets() -> Answer {
    let summary = |toml: &'static str| toml.lines().next().unwrap_or_default().trim_start_matches("# ");
    let lines: Vec<String> = presets::all().iter().map(|(name, toml)| format!("{name:<23}{}", summary(toml))).collect();
    let presets: Vec<Value> =
        presets::all().iter().map(|(name, toml)| json!({ "name": name, "summary": summary(toml) })).collect();
    Answer::new(lines.join("\n"), json!({ "presets": presets }))
}
