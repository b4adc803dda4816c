//! `rlburn sweep`

mod grid;
mod local;
mod runs;
mod slurm;

use std::fs::{self, File};
use std::path::Path;

use rlburn_core::{Error, Result};
use rlburn_runners::{RunFolder, Stop};
use runs::{Run, Standing};
use serde_json::json;

use super::{Answer, within_threads};
use crate::arguments::Sweep;
use crate::say;

pub(super) fn run(arguments: &Sweep) -> Result<Answer> {
    let out = &arguments.out;
    if out.is_file() || RunFolder::config_path(out).exists() {
        return Err(Error::Invalid(format!(
            "--out {} is a file or one run: name a folder for the sweep",
            out.display()
        )));
    }
    // A setting may follow from the number of threads.
    let cells = within_threads(Some(arguments.threads), || grid::read(&arguments.file))?;
    let is_looking = arguments.status || arguments.dry_run;
    if !is_looking && !arguments.slurm {
        arguments.devices.iter().try_for_each(|name| rlburn_models::device(name).map(drop))?;
    }
    let (_lock, asked_for) = ((!is_looking).then(|| lock(out)).transpose()?, cells.len());
    let mut runs = runs::place(cells, out)?;
    if runs.len() < asked_for {
        say(&format!(
            "{} of the {asked_for} runs repeat the settings of another, and are left out",
            asked_for - runs.len()
        ));
    }
    if !is_looking {
        slurm::check_is_idle(out)?;
        runs.iter_mut().try_for_each(Run::create)?;
    }

    let program = std::env::current_exe().map_err(Error::file("this program".as_ref()))?;
    let left: Vec<&Run> = runs.iter().filter(|run| run.standing() != Standing::Finished).collect();
    if arguments.status || left.is_empty() || arguments.dry_run && !arguments.slurm {
        Ok(answer(&runs))
    } else if arguments.slurm {
        let (script, mut answer) = (slurm::script(&left, &program, arguments)?, answer(&runs));
        if arguments.dry_run {
            (answer.json["script"], answer.text) = (script.as_str().into(), script);
        } else {
            let job = slurm::submit(&script, arguments)?;
            answer.text = format!("submitted {} of {} runs as job {job}; --status shows them", left.len(), runs.len());
            answer.json["job"] = job.into();
        }
        Ok(answer)
    } else {
        let stop = Stop::on_signals()?;
        local::run(left, &program, arguments, &stop)?;
        let is_whole = runs.iter().all(|run| run.standing() == Standing::Finished);
        Ok(Answer { exit_status: if is_whole { 0 } else { stop.exit_status().max(1) }, ..answer(&runs) })
    }
}

/// The system lets go of it when the process ends.
fn lock(out: &Path) -> Result<File> {
    let lock =
        fs::create_dir_all(out).and_then(|()| File::create(out.join(".sweep.lock"))).map_err(Error::file(out))?;
    let in_use = |_| Error::Invalid(format!("{} is in use: another sweep is running there", out.display()));
    lock.try_lock().map_err(in_use).map(|()| lock)
}

fn answer(runs: &[Run]) -> Answer {
    let (mut lines, mut json) =
        (Vec::new(), json!({ "new": 0, "running": 0, "unfinished": 0, "failed": 0, "finished": 0 }));
    let mut listed = Vec::new();
    for run in runs {
        let (standing, folder) = (run.standing(), run.folder.display().to_string());
        let (state, steps) = (standing.word(), RunFolder::status_of(&run.folder).map_or(0, |status| status.steps));
        let error = if let Standing::Failed(reason) = standing { Some(reason) } else { None };
        lines.push(format!(
            "{state:<10} {steps:>10}  {folder}{}",
            error.as_ref().map_or("".into(), |own| format!(": {own}"))
        ));
        listed.push(json!({ "folder": folder, "state": state, "steps": steps, "error": error }));
        json[state] = (json[state].as_u64().unwrap_or(0) + 1).into();
    }
    let counts = json.as_object().into_iter().flatten().filter(|(_, count)| **count != 0);
    lines.push(Vec::from_iter(counts.map(|(state, count)| format!("{count} {state}"))).join(", "));
    json["runs"] = listed.into();
    Answer::new(lines.join("\n"), json)
}
