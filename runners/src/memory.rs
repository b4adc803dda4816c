//! Whether the machine has room for a run.

use rlburn_core::{Error, Ranks, Result};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// Refuses a replay of `needed` bytes for each of this machine's `ranks`, if it or this process's cgroup lacks them.
pub(crate) fn check_replay_fits(needed: u64, ranks: &Ranks) -> Result<()> {
    let machines = ranks.gather(System::host_name().ok())?;
    let needed = needed.saturating_mul(machines.iter().filter(|name| **name == machines[ranks.rank()]).count() as u64);
    match available() {
        Some((available, owner)) if needed > available => {
            let [needed, available] = [needed, available].map(|bytes| bytes as f64 / 1e9);
            let figures =
                format!("takes {needed:.2} GB of memory once replay is full, but {owner} has {available:.2} GB free");
            Err(Error::setting("replay.size", format!("{figures}: lower it or, for images, set `replay.compress`")))
        }
        _ => Ok(()),
    }
}

/// The free bytes, and whose they are, on a system that says.
fn available() -> Option<(u64, &'static str)> {
    let (mut system, own) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, ProcessRefreshKind::nothing());
    // A cgroup's own figure for free memory counts cached files as used.
    let cgroup = system.process(own).and_then(|process| process.cgroup_limits());
    let cgroup = cgroup.map(|limits| (limits.total_memory.saturating_sub(limits.rss), "this process's cgroup"));
    let machine = Some((system.available_memory(), "this machine")).filter(|(bytes, _)| *bytes > 0);
    machine.into_iter().chain(cgroup).min()
}
