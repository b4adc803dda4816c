//! Running a sweep as processes on this machine.

use std::fs::File;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rlburn_core::{Error, Result};
use rlburn_runners::{RunFolder, Stop};
use sysinfo::{Pid, ProcessesToUpdate, Signal, System};

use super::runs::{OUTPUT, Run, Standing};
use crate::arguments::Sweep;
use crate::{launcher, say};

/// Room for one run at a time.
struct Slot<'a> {
    device: &'a str,
    /// The run, and its process unless that outlived an earlier sweep.
    busy: Option<(&'a Run, Option<Child>)>,
}

/// Gives each of the `runs` one try, or as many as come before a `stop`.
pub(super) fn run(mut runs: Vec<&Run>, program: &Path, arguments: &Sweep, stop: &Stop) -> Result<()> {
    let mut slots = slots(arguments)?;
    say(&format!("{} to run, {} at a time", runs.len(), slots.len()));
    // Those that are running already take their slots first.
    runs.sort_by_cached_key(|run| !RunFolder::is_in_use(&run.folder));
    let (mut waiting, mut has_passed_on_stop) = (runs.into_iter(), false);
    loop {
        if stop.is_requested() && !std::mem::replace(&mut has_passed_on_stop, true) {
            say("stopping, once each run has saved a checkpoint");
            slots.iter().filter_map(|slot| slot.busy.as_ref()?.1.as_ref()).for_each(terminate);
        }
        for Slot { device, busy } in &mut slots {
            let next = match busy {
                Some((run, Some(child))) => match child.try_wait().map_err(Error::file(program))? {
                    None => continue,
                    Some(status) => {
                        say(&match run.standing() {
                            Standing::Failed(reason) => format!("failed: {}: {reason}", run.folder.display()),
                            Standing::Finished => format!("finished: {}", run.folder.display()),
                            _ => format!("unfinished ({status}): {}", run.folder.display()),
                        });
                        waiting.next()
                    }
                },
                Some((run, None)) => Some(*run),
                None => waiting.next(),
            };
            *busy = match next.filter(|_| !has_passed_on_stop).map(|run| (run, run.standing())) {
                Some((run, Standing::Running)) => Some((run, None)),
                None | Some((_, Standing::Finished)) => None,
                Some((run, _)) => Some((run, Some(start(run, program, device, arguments.threads)?))),
            };
        }
        if slots.iter().all(|slot| slot.busy.is_none()) && (has_passed_on_stop || waiting.len() == 0) {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// As many as the cores allow, which take the devices in turns. A GPU gives no more than `--runs-per-gpu`.
fn slots(arguments: &Sweep) -> Result<Vec<Slot<'_>>> {
    let cores =
        arguments.cores.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from);
    let (threads, most) = (usize::from(arguments.threads), usize::from(arguments.runs_per_gpu));
    if threads > cores {
        return Err(Error::Invalid(format!("a run of {threads} threads does not fit in {cores} cores: raise --cores")));
    }
    let turn =
        |turn| arguments.devices.iter().filter(move |device| turn < most || !device.to_lowercase().contains("cuda"));
    Ok((0..cores).flat_map(turn).take(cores / threads).map(|device| Slot { device, busy: None }).collect())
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
