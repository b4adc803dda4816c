//! Several ranks, under the real `mpirun` on this machine.

mod joined;
mod runs;
#[path = "../commands/shell.rs"]
#[allow(dead_code, reason = "the other tests use the rest")]
mod shell;

use std::ffi::OsStr;
use std::process::Command;

/// Starts `ranks` of `program`, which talk through shared memory.
fn mpirun(ranks: usize, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("mpirun");
    command.args("--oversubscribe --bind-to none --mca btl self,vader --mca oob_tcp_if_include lo".split(' '));
    command.envs([("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")]);
    command.args(["--mca", "mpi_yield_when_idle", "1", "-n", &ranks.to_string()]).arg(program);
    command
}
