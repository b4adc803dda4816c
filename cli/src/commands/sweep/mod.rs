//! `rlburn sweep`

mod claim;
mod grid;
mod local;
mod runs;
mod slurm;

use std::collections::BTreeSet;
use std::path::Path;

use claim::Claim;
use rlburn::Registry;
use rlburn::core::{Error, Result};
use rlburn::runners::{RunFolder, Stop};
use runs::{Run, Standing};
use serde_json::json;

use super::{Answer, within_threads};
use crate::arguments::Sweep;
use crate::say;

pub(super) fn run(arguments: &Sweep, registry: &Registry, program: &Path) -> Result<Answer> {
    let out = &arguments.out;
    if out.is_file() || RunFolder::config_path(out).exists() {
        return Err(Error::Invalid(format!(
            "--out {} is a file or one run: name a folder for the sweep",
            out.display()
        )));
    }
    // A setting may follow from the number of threads.
    let cells = within_threads(Some(arguments.threads()), || grid::read(&arguments.file, registry))?;
    BTreeSet::from_iter(cells.iter().flat_map(|cell| &cell.notes)).into_iter().for_each(|note| say(note));
    let is_looking = arguments.status || arguments.dry_run;
    if arguments.slurm && !is_looking {
        slurm::check_can_submit(arguments)?;
    } else if !arguments.slurm && !arguments.status {
        local::check_can_run(arguments)?;
    }
    // Nothing is made until nothing can be refused.
    let claim = (!is_looking && out.join(claim::LOCK).exists()).then(|| Claim::lock(out)).transpose()?;
    let asked_for = cells.len();
    let mut runs = runs::place(cells, out, registry)?;
    if runs.len() < asked_for {
        say(&format!(
            "{} of the {asked_for} runs repeat the settings of another, and are left out",
            asked_for - runs.len()
        ));
    }
    if arguments.status {
        return Ok(answer(&runs));
    }
    check_settings(&runs, arguments, registry)?;
    if arguments.dry_run {
        let mut answer = answer(&runs);
        if arguments.slurm && !unfinished(&runs).is_empty() {
            let scripts = slurm::scripts(&unfinished(&runs), program, arguments)?;
            answer.text = scripts.join("\n");
            answer.json["script"] = scripts[0].as_str().into();
            answer.json["scripts"] = scripts.into();
        }
        return Ok(answer);
    }

    slurm::check_is_idle(out)?;
    let claim = claim.map_or_else(|| Claim::lock(out), Ok)?;
    runs.iter_mut().try_for_each(Run::create)?;
    let left = unfinished(&runs);
    if left.is_empty() {
        Ok(answer(&runs))
    } else if arguments.slurm {
        let mut answer = answer(&runs);
        let jobs = slurm::submit(&slurm::scripts(&left, program, arguments)?, arguments)?;
        answer.text =
            format!("submitted {} of {} runs as job {}; --status shows them", left.len(), runs.len(), jobs.join(", "));
        answer.json["job"] = jobs[0].as_str().into();
        answer.json["jobs"] = jobs.into();
        Ok(answer)
    } else {
        let stop = Stop::on_signals()?;
        local::run(left, registry, program, arguments, &claim, &stop)?;
        let is_whole = unfinished(&runs).is_empty();
        Ok(Answer { exit_status: if is_whole { 0 } else { stop.exit_status().max(1) }, ..answer(&runs) })
    }
}

fn unfinished(runs: &[Run]) -> Vec<&Run> {
    runs.iter().filter(|run| run.standing() != Standing::Finished).collect()
}

/// Names the runs that will be refused. A sweep goes on without them, unless this is a dry run or there are no others.
fn check_settings(runs: &[Run], arguments: &Sweep, registry: &Registry) -> Result<()> {
    const MAX_NAMED: usize = 10;
    let mut refusals = runs::refusals(runs, registry);
    if arguments.slurm || arguments.devices.iter().any(|device| device != "cpu") {
        // Whether bf16 can be used is for the device that runs it to say.
        refusals.retain(|(_, error)| !matches!(error, Error::Setting { name, .. } if name == "model.precision"));
    }
    let named = refusals.iter().take(MAX_NAMED).map(|(run, error)| format!("\n  {}: {error}", run.folder.display()));
    let problem = format!("{} of the {} runs cannot start:{}", refusals.len(), runs.len(), named.collect::<String>());
    match refusals.len() {
        0 => {}
        refused if arguments.dry_run || refused == runs.len() => return Err(Error::Invalid(problem)),
        _ => say(&format!("warning: {problem}")),
    }
    Ok(())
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
