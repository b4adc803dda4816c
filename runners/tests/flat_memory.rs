//! Nothing may pile up as a run goes on. This test has a process to itself, since it reads that process's size.

#[allow(dead_code)]
#[path = "runs/setup.rs"]
mod setup;

use sysinfo::{ProcessesToUpdate, System};

fn resident_bytes() -> u64 {
    let (mut system, own) = (System::new().unwrap(), sysinfo::get_current_pid().unwrap());
    system.refresh_processes(ProcessesToUpdate::Some(&[own]), false);
    system.process(own).unwrap().memory()
}

/// Keeping one small tensor of each pass, or the metrics of each update, would take more than this allows.
#[test]
fn a_hundred_thousand_acting_passes_and_fifty_thousand_updates_take_no_more_memory() {
    let mut setup = setup::Setup::new(1 << 30);
    setup.replay.prioritized = true;
    let mut runner = setup.cartpole();
    let mut size_after = |batches| {
        (0..batches).for_each(|_| runner.advance().unwrap());
        resident_bytes()
    };
    let (early, late) = (size_after(5_000), size_after(50_000));
    assert!(late < early + 1_000_000, "from {early} to {late} bytes");
}
