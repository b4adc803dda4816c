//! Running a sweep as processes on this machine.

use std::collections::VecDeque;
use std::fs::File;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use rlburn::Registry;
use rlburn::core::{Error, Result};
use rlburn::runners::{RunFolder, Stop};
use sysinfo::{Pid, ProcessesToUpdate, Signal, System};

use super::claim::Claim;
use super::runs::{OUTPUT, Run, Standing};
use crate::arguments::Sweep;
use crate::{launcher, say};

/// Room for one run at a time.
struct Slot<'a> {
    device: &'a str,
    job: Option<Job<'a>>,
}

struct Job<'a> {
    run: &'a Run,
    /// Its process, unless that outlived an earlier sweep.
    child: Option<Child>,
    /// The memory that it will take.
    bytes: u64,
}

/// The runs that wait, and the memory that they share with those that run.
struct Queue<'a> {
    registry: &'a Registry,
    runs: VecDeque<&'a Run>,
    /// The memory of the first run that waits, once that has been worked out.
    next_bytes: Option<u64>,
    /// The most that has been seen free. A run takes its memory slowly, so what is free at one moment says little.
    budget: Option<u64>,
    has_said_that_runs_wait: bool,
}

impl<'a> Queue<'a> {
    /// The next run and its memory, if that fits beside the `jobs`. A run by itself is always tried.
    fn next(&mut self, jobs: &[&Job<'_>]) -> Option<(&'a Run, u64)> {
        let run = *self.runs.front()?;
        let bytes = *self.next_bytes.get_or_insert_with(|| {
            let estimate = run.memory(self.registry);
            self.budget = self.budget.max(estimate.and_then(|estimate| estimate.free));
            // One that is refused may fit once the others have ended.
            if estimate.is_none() && !jobs.is_empty() {
                say(&format!("{} cannot start now, so it is tried alone", run.folder.display()));
            }
            estimate.map_or(u64::MAX, |estimate| estimate.replay + estimate.networks)
        });
        let together = jobs.iter().map(|job| job.bytes).fold(bytes, u64::saturating_add);
        if jobs.is_empty() || self.budget.is_none_or(|budget| together <= budget) {
            self.next_bytes = None;
            return self.runs.pop_front().map(|run| (run, bytes));
        }
        if together < u64::MAX && !std::mem::replace(&mut self.has_said_that_runs_wait, true) {
            let [bytes, budget] = [bytes, self.budget.unwrap_or(0)].map(|bytes| bytes as f64 / 1e9);
            let need = format!("{} needs {bytes:.1} GB of the {budget:.1} GB of free memory", run.folder.display());
            say(&format!("{need}, so fewer runs go at once than the cores allow: {} now", jobs.len()));
        }
        None
    }
}

/// Refuses devices and cores that no run could start on.
pub(super) fn check_can_run(arguments: &Sweep) -> Result<()> {
    // A dry run may be on a machine that has no GPU.
    let mut devices = arguments.devices.iter().filter(|name| !(arguments.dry_run && launcher::is_gpu(name)));
    devices.try_for_each(|name| rlburn::models::device(name).map(drop))?;
    slots(arguments).map(drop)
}

/// Gives each of the `runs` one try, or as many as come before a `stop`.
pub(super) fn run(
    mut runs: Vec<&Run>,
    registry: &Registry,
    program: &Path,
    arguments: &Sweep,
    claim: &Claim,
    stop: &Stop,
) -> Result<()> {
    let mut slots = slots(arguments)?;
    say(&format!("{} to run, up to {} at a time", runs.len(), slots.len()));
    // Those that are running already take their slots first.
    runs.sort_by_cached_key(|run| !RunFolder::is_in_use(&run.folder));
    let mut queue =
        Queue { registry, runs: runs.into(), next_bytes: None, budget: None, has_said_that_runs_wait: false };
    let mut is_stopping = false;
    loop {
        claim.check()?;
        if stop.is_requested() && !std::mem::replace(&mut is_stopping, true) {
            say("stopping, once each run has saved a checkpoint");
            slots.iter().filter_map(|slot| slot.job.as_ref()?.child.as_ref()).for_each(terminate);
            queue.runs.clear();
        }
        for index in 0..slots.len() {
            if slots[index].job.is_none() {
                let jobs = Vec::from_iter(slots.iter().filter_map(|slot| slot.job.as_ref()));
                slots[index].job = queue.next(&jobs).map(|(run, bytes)| Job { run, child: None, bytes });
            }
            let Slot { device, job: Some(job) } = &mut slots[index] else { continue };
            let is_over = match &mut job.child {
                Some(child) => {
                    child.try_wait().map_err(Error::file(program))?.map(|status| report(job.run, status)).is_some()
                }
                None => match job.run.standing() {
                    _ if is_stopping => true,
                    Standing::Finished => true,
                    Standing::Running => false,
                    _ => {
                        claim.check()?;
                        job.child = Some(start(job.run, program, device, arguments.threads())?);
                        false
                    }
                },
            };
            slots[index].job.take_if(|_| is_over);
        }
        if queue.runs.is_empty() && slots.iter().all(|slot| slot.job.is_none()) {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Says how a run's process ended.
fn report(run: &Run, status: ExitStatus) {
    say(&match run.standing() {
        Standing::Failed(reason) => format!("failed: {}: {reason}", run.folder.display()),
        Standing::Finished => format!("finished: {}", run.folder.display()),
        _ => format!("unfinished ({status}): {}", run.folder.display()),
    });
}

/// As many as the cores allow, which take the devices in turns. A GPU gives no more than `--runs-per-gpu`.
fn slots(arguments: &Sweep) -> Result<Vec<Slot<'_>>> {
    let cores =
        arguments.cores.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from);
    let (threads, max_per_gpu) = (usize::from(arguments.threads()), usize::from(arguments.runs_per_gpu));
    if threads > cores {
        return Err(Error::Invalid(format!("a run of {threads} threads does not fit in {cores} cores: raise --cores")));
    }
    let round = |round| arguments.devices.iter().filter(move |device| round < max_per_gpu || !launcher::is_gpu(device));
    Ok((0..cores).flat_map(round).take(cores / threads).map(|device| Slot { device, job: None }).collect())
}

fn start(run: &Run, program: &Path, device: &str, threads: u16) -> Result<Child> {
    let path = run.folder.join(OUTPUT);
    let output = File::options().create(true).append(true).open(&path).map_err(Error::file(&path))?;
    let mut command = Command::new(program);
    command.args(["resume", "--device", device, "--threads", &threads.to_string(), "--"]).arg(&run.folder);
    command.stdin(Stdio::null()).stdout(output.try_clone().map_err(Error::file(&path))?).stderr(output);
    for variable in launcher::COUNTS {
        command.env_remove(variable);
    }
    say(&format!("starting on {device}: {}", run.folder.display()));
    command.spawn().map_err(Error::file(program))
}

/// Sends SIGTERM, which has a run save a checkpoint and stop.
fn terminate(child: &Child) {
    let (pid, Ok(mut system)) = (Pid::from_u32(child.id()), System::new()) else { return };
    system.refresh_processes(ProcessesToUpdate::Some(&[pid]), false);
    system.process(pid).map(|process| process.kill_with(Signal::Term));
}
