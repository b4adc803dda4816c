//! What must not change a run's result.

use rlburn_agents::Agent;
use rlburn_core::Values;
use rlburn_models::{device, values};
use rlburn_runners::{read_checkpoint, write_checkpoint};

use crate::setup::{Setup, trained_weights};

#[test]
fn one_seed_gives_one_result_whatever_the_workers_and_evaluations() {
    let setup = Setup::new(1000);
    let expected = trained_weights(setup.cartpole());
    let changes: [fn(&mut Setup); 3] = [
        |setup| setup.sampler.workers = 1,
        |setup| setup.sampler.alternating = true,
        |setup| (setup.run.evaluate_at_logs, setup.run.log_every) = (true, 300),
    ];
    for change in changes {
        let mut setup = setup.clone();
        change(&mut setup);
        assert!(trained_weights(setup.cartpole()) == expected);
    }
    assert!(trained_weights(Setup { run: setup.run.clone().seed(1), ..setup }.cartpole()) != expected);
}

/// 1,200 steps after the warm-up, with an update every 7.5 steps, are 160 updates. The last is a multiple of the
/// target's period, which the updates per batch do not divide.
#[test]
fn updates_and_target_copies_do_not_depend_on_the_batch() {
    for (envs, horizon, asynchronous) in [(1, 1, false), (8, 1, false), (8, 25, false), (8, 5, true)] {
        for (period, target_is_fresh) in [(32, true), (33, false)] {
            let mut setup = Setup::new(1400);
            (setup.sampler.envs, setup.sampler.horizon, setup.run.asynchronous) = (envs, horizon, asynchronous);
            setup.pace = setup.pace.warmup_steps(200).batch_size(15).replay_ratio(2.0).target_period_updates(period);
            let mut runner = setup.cartpole();
            assert_eq!(runner.train().unwrap().updates, 160);
            let (agent, state) = (runner.agent(), runner.agent().observe(Values::new(&[0.1f32; 4])).unwrap());
            assert_eq!(values(agent.online(&state).q) == values(agent.target(&state).q), target_is_fresh);
        }
    }
}

#[test]
fn a_restored_run_ends_as_one_that_never_stopped() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("half.ckpt");
    for asynchronous in [false, true] {
        let [half, whole] = [1000, 2000].map(|steps| {
            let mut setup = Setup::new(steps);
            setup.run = setup.run.log_every(500).evaluate_at_logs(true).asynchronous(asynchronous);
            setup.returns.n_step = 3;
            setup
        });
        let (mut stopped, mut resumed, mut unbroken) = (half.cartpole(), whole.cartpole(), whole.cartpole());
        stopped.train().unwrap();
        write_checkpoint(&path, &stopped).unwrap();
        read_checkpoint(&path, &mut resumed).unwrap();
        assert_eq!(resumed.train().unwrap().evaluation, unbroken.train().unwrap().evaluation);
        assert!(resumed.agent().weights() == unbroken.agent().weights());
    }
}

#[test]
fn an_agent_moved_to_another_device_gives_the_same_values() {
    let mut runner = Setup::new(300).cartpole();
    runner.train().unwrap();
    let mut agent = runner.into_agent();
    let mut q_on = |name| {
        agent.to_device(&device(name).ok()?);
        let state = agent.observe(Values::new(&[0.1f32; 4])).unwrap();
        let q = [agent.online(&state).q, agent.target(&state).q];
        assert!(q.iter().all(|q| q.device() == device(name).unwrap()));
        Some(q.map(values))
    };
    let on_cpu = q_on("cpu").unwrap();
    assert!(q_on("ndarray").is_none_or(|q| q == on_cpu));
}
