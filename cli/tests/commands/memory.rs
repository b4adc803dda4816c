//! What a run will take of the machine's memory.

use crate::shell::Shell;

/// The megabytes that a run says at its start that replay will take.
fn stated_megabytes(shell: &Shell, arguments: &str) -> f64 {
    let said = shell.said(&format!("train {arguments} --set eval.episodes=0 --set algo.warmup_steps=1e9"));
    let estimate = said.split_once("replay will take about ").unwrap().1;
    estimate.split_once(" MB of").unwrap().0.parse().unwrap()
}

#[test]
fn only_the_replay_that_a_run_can_reach_counts() {
    let shell = Shell::new();
    let vast = "cartpole-dqn --set replay.size=1e9";
    // 16 bytes of observation, 8 of action, and 24 beside them.
    assert_eq!(stated_megabytes(&shell, &format!("{vast} --steps 25000")), 1.2);
    let states = "--set model.lstm_size=4096 --set algo.state_interval=1";
    shell.assert_refused(
        &format!("train cartpole-r2d1 --steps 1e9 --set replay.size=1e9 {states}"),
        "`replay.size` takes",
    );
}

#[test]
fn an_update_that_cannot_fit_is_refused() {
    let shell = Shell::new();
    let wide = "--set model.hidden_sizes=65536,1,65536,1,65536,1,65536,1,65536,1,65536,1,65536,1,65536";
    for preset in ["cartpole-dqn", "pendulum-sac-v"] {
        shell.assert_refused(
            &format!("train {preset} {wide} --set algo.batch_size=65536"),
            "the networks and an update",
        );
    }
    shell.assert_refused(
        &format!("train cartpole-a2c {wide} --set sampler.horizon=65536"),
        "the networks and an update",
    );
}

/// Berzerk's first screens are a third of the size of the rest.
#[test]
#[cfg(feature = "atari")]
fn a_compressed_replay_is_judged_within_a_quarter() {
    let shell = Shell::new();
    let flags = "--steps 4000 --set model.channels=1,1,1 --set model.hidden_sizes=1 --set replay.compress=true";
    let stated = stated_megabytes(&shell, &format!("pong --env atari:berzerk {flags} --set replay.prioritized=false"));
    let said = shell.said("bench replay --seconds 0.001 --set env.id=atari:berzerk --set replay.size=16000");
    let taken: f64 = said.split_once(" take ").unwrap().1.split_once(" MB").unwrap().0.parse().unwrap();
    assert!((0.75..1.25).contains(&(4.0 * stated / taken)), "{stated} MB for 4,000 steps, and {taken} for 16,000");
}

#[test]
#[cfg(target_os = "linux")]
fn a_sweep_starts_no_more_runs_than_fit_in_memory() {
    let shell = Shell::new();
    let mut system = sysinfo::System::new().unwrap();
    system.refresh_memory();
    let limit = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    // Each run would take 60% of the memory, at 8 kB of recurrent state for each step.
    let steps = system.available_memory().min(limit) * 6 / 10 / 8192;
    let set =
        format!("run.steps = {steps}\nreplay = {{ size = {steps}, prioritized = false }}\nmodel.lstm_size = 1024");
    shell.write("grid.toml", &format!("base = 'cartpole-r2d1'\nseeds = [0, 1]\n[set]\n{set}\nalgo.state_interval = 1"));

    let sweep = shell.spawn_until("sweep grid.toml --out all --cores 2", "all/seed-0/status.json");
    crate::shell::signal("TERM", &sweep);
    let said = String::from_utf8(sweep.wait_with_output().unwrap().stderr).unwrap();
    assert!(said.contains("so fewer runs go at once") && said.matches("starting on").count() == 1, "{said}");
}
