//! Running a sweep as a job array of Slurm's.

use std::fs;
use std::path::{self, Path};
use std::process::{Command, Stdio};

use rlburn::core::{Error, Result};

use super::runs::Run;
use crate::arguments::Sweep;

/// Holds the scripts and the ids of the last jobs, and what Slurm said of each task.
const FOLDER: &str = "slurm";

/// How long before its time limit a task is told to save a checkpoint.
const NOTICE_SECONDS: u32 = 120;

/// The most tasks in one array. Slurm's `MaxArraySize` is 1,001 by default.
const MAX_TASKS: usize = 1000;

/// Refuses what `submit` could not do.
pub(super) fn check_can_submit(arguments: &Sweep) -> Result<()> {
    device(arguments)?;
    let folders = std::env::var_os("PATH").unwrap_or_default();
    match std::env::split_paths(&folders).any(|folder| folder.join("sbatch").is_file()) {
        true => Ok(()),
        false => Err(Error::Invalid("--slurm needs Slurm's `sbatch`, which is not on the path".into())),
    }
}

fn device(arguments: &Sweep) -> Result<&str> {
    match &arguments.devices[..] {
        [device] => Ok(device),
        _ => Err(Error::Invalid("with --slurm, give one --device: Slurm chooses the card".into())),
    }
}

/// The scripts of as many arrays as it takes to have a task for each of the `runs`.
pub(super) fn scripts(runs: &[&Run], program: &Path, arguments: &Sweep) -> Result<Vec<String>> {
    runs.chunks(MAX_TASKS).map(|part| script(part, program, arguments)).collect()
}

fn script(runs: &[&Run], program: &Path, arguments: &Sweep) -> Result<String> {
    let quote = |path: &Path| {
        let quoted = path.to_str().and_then(|text| shlex::try_quote(text).ok()).map(String::from);
        quoted.ok_or_else(|| Error::Invalid(format!("{} cannot go into a script: it is not UTF-8", path.display())))
    };
    let folder = |run: &&Run| quote(&path::absolute(&run.folder).map_err(Error::file(&run.folder))?);
    let folders = runs.iter().map(folder).collect::<Result<Vec<_>>>()?.join("\n    ");
    let (last, threads, program, device) =
        (runs.len() - 1, arguments.threads(), quote(program)?, quote(device(arguments)?.as_ref())?);
    Ok(format!(
        "#!/bin/bash\n\
         #SBATCH --job-name=rlburn --array=0-{last} --ntasks=1 --cpus-per-task={threads}\n\
         #SBATCH --requeue --open-mode=append --signal=B:USR1@{NOTICE_SECONDS}\n\n\
         resume=({program} resume --device {device} --threads {threads})\n\
         runs=(\n    {folders}\n)\n{}",
        include_str!("task.sh")
    ))
}

/// Refuses to go on while Slurm has tasks of this sweep.
pub(super) fn check_is_idle(out: &Path) -> Result<()> {
    let Ok(job) = fs::read_to_string(out.join(FOLDER).join("job")) else { return Ok(()) };
    // It fails for a job that it has forgotten.
    let tasks = Command::new("squeue").arg("--noheader").arg(format!("--jobs={job}")).output();
    if tasks.is_ok_and(|tasks| !tasks.stdout.is_empty()) {
        return Err(Error::Invalid(format!(
            "Slurm still has job {job} of this sweep: wait for it, or `scancel {}`",
            job.replace(',', " ")
        )));
    }
    Ok(())
}

/// Gives the id of each script's job.
pub(super) fn submit(scripts: &[String], arguments: &Sweep) -> Result<Vec<String>> {
    let folder = path::absolute(arguments.out.join(FOLDER)).map_err(Error::file(&arguments.out))?;
    let mut jobs = Vec::new();
    for (part, script) in (1..).zip(scripts) {
        let path = folder.join(if part == 1 { "sweep.sh".into() } else { format!("sweep-{part}.sh") });
        fs::create_dir_all(&folder).and_then(|()| fs::write(&path, script)).map_err(Error::file(&path))?;
        jobs.push(sbatch(&path, &folder, arguments)?);
        // At once, so that these are known even if Slurm refuses the next.
        fs::write(folder.join("job"), jobs.join(",")).map_err(Error::file(&folder))?;
    }
    Ok(jobs)
}

fn sbatch(script: &Path, folder: &Path, arguments: &Sweep) -> Result<String> {
    let logs = format!("--output={}/%A_%a.log", folder.to_string_lossy().replace('%', "%%"));
    let mut sbatch = Command::new("sbatch");
    sbatch.args(["--parsable", &logs]).args(&arguments.sbatch_options).arg(script).stderr(Stdio::inherit());
    let output = sbatch.output().map_err(|cause| Error::Invalid(format!("--slurm needs Slurm's `sbatch`: {cause}")))?;
    if !output.status.success() {
        return Err(Error::Failed(format!("sbatch did not take the job ({})", output.status)));
    }
    // The cluster's name may follow.
    Ok(String::from_utf8_lossy(&output.stdout).chars().take_while(char::is_ascii_digit).collect())
}
