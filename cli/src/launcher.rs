//! Being one of several processes that `mpirun` or `srun` started.

use rlburn::core::{Error, Ranks, Result};
#[cfg(feature = "mpi")]
use rlburn::runners::Mpi;
use sysinfo::System;

use crate::say;

/// The variables in which Open MPI, MPICH and Slurm say how many processes they started.
pub(crate) const COUNTS: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

/// The cores that it takes to keep a GPU busy: the environments step on them.
pub(crate) const GPU_THREADS: u16 = 3;

const NOT_JOINED: &str = "For a run of its own in each, add --not-joined";

/// This process's place in a run.
#[derive(Default)]
pub(crate) struct Place {
    pub(crate) ranks: Ranks,
    /// Its number among the ranks of its machine.
    on_machine: usize,
}

impl Place {
    /// `cuda` stands for a card of each rank's own.
    pub(crate) fn device(&self, name: &str) -> String {
        let is_shared_out = self.ranks.count() > 1 && name.trim().eq_ignore_ascii_case("cuda");
        if is_shared_out { format!("cuda:{}", self.on_machine) } else { name.into() }
    }
}

pub(crate) fn is_gpu(device: &str) -> bool {
    device.to_lowercase().contains("cuda")
}

/// A warning, if this process may use fewer cores than its work needs, or far fewer than its share of the machine.
pub(crate) fn lack_of_cores(threads: Option<u16>, device: &str, ranks: &Ranks) -> Option<String> {
    let cores = std::thread::available_parallelism().ok()?.get();
    let cores_per_rank = System::physical_core_count().unwrap_or(0) / ranks.count();
    let problem = match threads {
        Some(threads) if usize::from(threads) > cores => format!("--threads is {threads}"),
        _ if is_gpu(device) && cores < GPU_THREADS.into() => format!("it takes {GPU_THREADS} cores to keep a GPU busy"),
        None if ranks.count() > 1 && cores == 1 && cores_per_rank > 1 => {
            format!("the machine has {cores_per_rank} cores for each rank")
        }
        _ => return None,
    };
    let is_launched = COUNTS.iter().any(|name| std::env::var_os(name).is_some());
    let cure = if is_launched { ": use `mpirun --bind-to none`, or `srun --cpus-per-task`" } else { "" };
    Some(format!(
        "warning: {problem}, but this process may use only {cores} core{}{cure}",
        if cores == 1 { "" } else { "s" }
    ))
}

/// Runs `work`, which gives an exit status. If it `is_joint`, it joins the processes that were started with this one.
pub(crate) fn run(is_joint: bool, work: impl FnOnce(&Place) -> Result<u8>) -> u8 {
    let started = COUNTS.iter().find_map(|name| std::env::var(name).ok()?.parse().ok()).filter(|_| is_joint);
    let status = match started {
        Some(count @ 2..) => run_joined(count, work),
        _ => work(&Place::default()),
    };
    status.unwrap_or_else(|error| fail("error", &error))
}

fn fail(who: &str, error: &Error) -> u8 {
    say(&format!("{who}: {error}"));
    if error.is_mistake() { 2 } else { 1 }
}

#[cfg(feature = "mpi")]
fn run_joined(count: usize, work: impl FnOnce(&Place) -> Result<u8>) -> Result<u8> {
    let mpi = Mpi::start()?;
    let place = Place { ranks: mpi.ranks(), on_machine: mpi.rank_on_machine() };
    if place.ranks.count() != count {
        let advice = "start them with the `mpirun` of the MPI that this was built with, or with `srun --mpi=pmix`";
        return Err(Error::Invalid(format!(
            "{count} processes were started, but MPI does not join them: {advice}. {NOT_JOINED}"
        )));
    }
    match work(&place) {
        Ok(status) => {
            mpi.finish();
            Ok(status)
        }
        Err(error) => mpi.abort(fail(&format!("error in rank {}", place.ranks.rank()), &error)),
    }
}

#[cfg(not(feature = "mpi"))]
fn run_joined(count: usize, _: impl FnOnce(&Place) -> Result<u8>) -> Result<u8> {
    Err(Error::Invalid(format!(
        "{count} processes were started, but ranks need a build with the cargo feature `mpi`. {NOT_JOINED}"
    )))
}
