//! Callbacks on the runner, and a loop of the user's own with a run's log.

use std::fs;

use rlburn_agents::{Agent, DqnAgent, EpsilonGreedyConfig, Mode};
use rlburn_algos::{AdamConfig, Algorithm, DqnConfig, OffPolicyConfig};
use rlburn_core::{Result, Seed};
use rlburn_models::{ModelConfig, device};
use rlburn_replay::{ReplayConfig, Returns};
use rlburn_runners::{Flow, RunConfig, RunFolder};
use rlburn_samplers::{Sampler, SamplerConfig};

use crate::setup::{Setup, trained_weights};

#[test]
fn a_callback_sees_the_agent_after_each_batch_and_stops_a_run_that_can_go_on() {
    let first = Setup::new(400).cartpole().agent().weights().tensors;
    let mut has_asked = false;
    let mut runner = Setup::new(400).cartpole().on_batch(move |agent, progress| {
        assert_eq!(agent.weights().tensors != first, progress.updates > 0);
        Ok(Flow::stop_if(progress.updates > 0 && !std::mem::replace(&mut has_asked, true)))
    });
    // The first update is due 4 steps after the warm-up.
    let outcome = runner.train().unwrap();
    assert_eq!((outcome.steps, outcome.was_stopped), (104, true));
    assert_eq!(trained_weights(runner), trained_weights(Setup::new(400).cartpole()));
}

/// Trains to step 400 with a checkpoint at each row, unless it is abandoned at step `last`.
fn own_loop(folder: RunFolder, last: u64) -> Result<()> {
    let seed = Seed::new(0);
    let mut sampler = SamplerConfig::default().horizon(4).init(|_| rlburn_envs::make("cartpole"), seed)?;
    let model = ModelConfig::default().hidden_sizes(vec![8]).init_q(sampler.spec(), seed, &device("cpu")?)?;
    let mut agent = DqnAgent::new(model, &EpsilonGreedyConfig::default(), sampler.spec(), seed)?;
    let replay = ReplayConfig::default().size(500).init(sampler.spec(), 1, Returns::default(), seed)?;
    let pace = OffPolicyConfig::default().warmup_steps(40);
    let mut algorithm = pace.init(DqnConfig::default().init()?, AdamConfig::default().init()?, replay)?;

    let mut log = RunConfig::default().steps(400).log_every(100).init_log(folder)?;
    log.start(&mut agent, &mut algorithm, &mut [&mut sampler])?;
    let mut samples = sampler.samples(&agent);
    for steps in (log.progress().steps..last).step_by(4) {
        agent.set_mode(Mode::Sample);
        sampler.collect(&mut agent, steps, &mut samples)?;
        algorithm.optimize(&mut agent, &samples, steps + 4)?;
        log.count(&samples, &agent, &mut algorithm)?;
        if log.is_row_due() && log.write_row(&mut agent, &mut algorithm)?.steps != 300 {
            log.save_checkpoint(&mut agent, &mut algorithm, &[&sampler])?;
        }
    }
    if last == 400 { log.finish(&mut agent, &mut algorithm, &[&sampler]) } else { Ok(()) }
}

#[test]
fn a_loop_of_ones_own_is_logged_and_resumed_as_a_runner_is() {
    let folder = tempfile::tempdir().unwrap();
    let [whole, broken] = ["whole", "broken"].map(|name| folder.path().join(name));
    own_loop(RunFolder::create(&whole).unwrap(), 400).unwrap();
    own_loop(RunFolder::create(&broken).unwrap(), 340).unwrap();
    assert!(!RunFolder::status_of(&broken).unwrap().is_finished());
    own_loop(RunFolder::open(&broken).unwrap(), 400).unwrap();

    let [whole_weights, resumed_weights] = [&whole, &broken].map(|run| fs::read(RunFolder::weights_path(run)).unwrap());
    assert!(whole_weights == resumed_weights && RunFolder::status_of(&broken).unwrap().is_finished());
    // The row of step 300 came after the last checkpoint, so it was taken back and written again.
    let log = fs::read_to_string(RunFolder::progress_path(&broken)).unwrap();
    let place = log.lines().next().unwrap().split(',').position(|name| name == "Diagnostics/CumUpdates").unwrap();
    let updates: Vec<&str> = log.lines().skip(1).map(|row| row.split(',').nth(place).unwrap()).collect();
    assert_eq!(updates, ["15", "40", "65", "90"]);
}
