//! Running a sweep as a job array of Slurm's.

use std::fs;
use std::path::{self, Path};
use std::process::{Command, Stdio};

use rlburn_core::{Error, Result};

use super::runs::Run;
use crate::arguments::Sweep;

/// Holds the last job's script, its id, and what Slurm said of each task.
const FOLDER: &str = "slurm";

/// How long before its time limit a task is told to save a checkpoint.
const NOTICE_SECONDS: u32 = 120;

/// The script of an array that has a task for each of the `runs`.
pub(super) fn script(runs: &[&Run], program: &Path, arguments: &Sweep) -> Result<String> {
    let [device] = &arguments.devices[..] else {
        return Err(Error::Invalid("with --slurm, give one --device: Slurm chooses the card".into()));
    };
    let quote = |path: &Path| {
        let quoted = path.to_str().and_then(|text| shlex::try_quote(text).ok()).map(String::from);
        quoted.ok_or_else(|| Error::Invalid(format!("{} cannot go into a script: it is not UTF-8", path.display())))
    };
    let folder = |run: &&Run| quote(&path::absolute(&run.folder).map_err(Error::file(&run.folder))?);
    let folders = runs.iter().map(folder).collect::<Result<Vec<_>>>()?.join("\n    ");
    let (last, threads, program, device) =
        (runs.len() - 1, arguments.threads, quote(program)?, quote(device.as_ref())?);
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
            "Slurm still has job {job} of this sweep: wait for it, or `scancel {job}`"
        )));
    }
    Ok(())
}

/// Gives the job's id.
pub(super) fn submit(script: &str, arguments: &Sweep) -> Result<String> {
    let folder = path::absolute(arguments.out.join(FOLDER)).map_err(Error::file(&arguments.out))?;
    let path = folder.join("sweep.sh");
    fs::create_dir_all(&folder).and_then(|()| fs::write(&path, script)).map_err(Error::file(&path))?;
    let logs = format!("--output={}/%A_%a.log", folder.to_string_lossy().replace('%', "%%"));
    let mut sbatch = Command::new("sbatch");
    sbatch.args(["--parsable", &logs]).args(&arguments.sbatch_options).arg(&path).stderr(Stdio::inherit());
    let output = sbatch.output().map_err(|cause| Error::Invalid(format!("--slurm needs Slurm's `sbatch`: {cause}")))?;
    if !output.status.success() {
        return Err(Error::Failed(format!("sbatch did not take the job ({})", output.status)));
    }
    // The cluster's name may follow.
    let job: String = String::from_utf8_lossy(&output.stdout).chars().take_while(char::is_ascii_digit).collect();
    fs::write(folder.join("job"), &job).map_err(Error::file(&folder)).map(|()| job)
}
