//! Each algorithm must find values that can be worked out on paper.

use rand::RngExt;
use rlburn_agents::{Agent, Mode};
use rlburn_core::{Env, Inputs, Schedule, Step, Summary, Values};
use rlburn_envs::TimeLimit;
use rlburn_models::{device, values};
use rlburn_replay::NewPriority;
use rlburn_runners::RunFolder;

use crate::cells::Cells;
use crate::setup::{Change, DqnRunner, Setup, small_model, trained_weights};

pub(crate) fn assert_learns(mut runner: DqnRunner, cells: &Cells, expected: &[[f32; 2]], tolerance: f32) {
    runner.train().unwrap();
    let (mut agent, mut observation) = (runner.into_agent(), cells.spec().observation.zeros(1));
    agent.set_mode(Mode::Eval);
    for (cell, expected) in expected.iter().enumerate() {
        cells.show(cell, observation.item_mut(0)).unwrap();
        let q = values(agent.online(&agent.observe(observation.values()).unwrap()).q);
        let is_near = q.iter().zip(expected).all(|(q, expected)| (q - expected).abs() < tolerance);
        assert!(is_near, "in cell {cell}, on {:?}, Q is {q:?} and not {expected:?}", agent.device());
    }
}

/// Random play, with γ = 0.5, and a network for the corridor's images.
pub(crate) fn at_random(steps: u64) -> Setup {
    let mut setup = Setup { epsilon: Schedule::constant(1.0), ..Setup::new(steps) };
    setup.model = small_model();
    setup.returns.discount = 0.5;
    setup
}

/// Only the first cell is worth leaving.
pub(crate) const CORRIDOR_VALUES: [[f32; 2]; 3] = [[0.3, 0.25], [0.3, 0.5], [0.3, 1.0]];

fn endless() -> Cells {
    Cells::new(1, |_, _, _| (0, Step::new(1.0)))
}

/// Were the limit a termination, Q would be about 3.6.
#[test]
fn a_time_limit_is_bootstrapped_through() {
    for (n_step, asynchronous) in [(1, false), (3, false), (3, true)] {
        let mut setup = Setup::new(4000);
        setup.run.asynchronous = asynchronous;
        setup.returns = setup.returns.discount(0.9).n_step(n_step);
        assert_learns(setup.runner(|_| TimeLimit::new(endless(), 5)), &endless(), &[[10.0; 2]], 0.05);
    }
}

#[test]
fn every_variant_finds_the_optimal_values_from_random_play() {
    let variants: [(bool, Change); 7] = [
        (false, |_| {}),
        (false, |setup| (setup.loss.double, setup.model.dueling, setup.pace.target_tau) = (true, true, 0.2)),
        (true, |setup| (setup.loss.double, setup.model.centre) = (true, true)),
        (true, |setup| setup.model.normalize_conv_out = true),
        (false, |setup| setup.replay.prioritized = true),
        (false, |setup| setup.model.noisy = true),
        (false, |setup| {
            setup.model =
                setup.model.clone().dueling(true).noisy(true).categorical(true).atoms(21).v_min(-0.5).v_max(1.5);
            setup.replay = setup.replay.clone().prioritized(true).new_priority(NewPriority::Largest);
            setup.loss.double = true;
        }),
    ];
    for name in ["cpu", "ndarray"].into_iter().filter(|name| device(name).is_ok()) {
        for (as_image, change) in variants {
            let (mut setup, corridor) = (Setup { device: name, ..at_random(4000) }, || Cells::corridor(as_image));
            change(&mut setup);
            assert_learns(setup.runner(|_| Ok(corridor())), &corridor(), &CORRIDOR_VALUES, 0.02);
        }
    }
}

#[test]
fn a_head_learns_from_the_latents_of_a_frozen_torso() {
    let mut setup = Setup { store_latent: true, ..at_random(8000) };
    (setup.model.stop_conv_grad, setup.model.normalize_conv_out) = (true, true);
    // In one environment, a limit truncates each walk at the third cell, whose latent the agent has then not recorded.
    let runner = || setup.runner(|index| TimeLimit::new(Cells::corridor(true), 2 + index as u64));
    assert_learns(runner(), &Cells::corridor(true), &CORRIDOR_VALUES, 0.02);
    assert!(trained_weights(runner()).under("conv.") == runner().agent().weights().tensors.under("conv."));
}

/// One time in four, a step pays 1.
pub(crate) fn lottery() -> Cells {
    Cells::new(1, |_, _, rng| (0, Step::new(f32::from(rng.random_bool(0.25))).terminated_if(true)))
}

/// Wins would be sampled three times as eagerly as losses, and without the weights Q would be 0.37.
#[test]
fn importance_weights_undo_the_bias_of_priorities() {
    let mut setup = at_random(8000);
    setup.replay =
        setup.replay.size(8000).prioritized(true).priority_exponent(1.0).importance_exponent(Schedule::constant(1.0));
    setup.adam.learning_rate = Schedule::linear((0, 3e-3), (8000, 0.0));
    assert_learns(setup.runner(|_| Ok(lottery())), &lottery(), &[[0.25; 2]], 0.04);
}

#[test]
fn a_categorical_network_learns_the_whole_distribution_and_warns_of_a_narrow_support() {
    let mut setup = at_random(8000);
    (setup.replay.size, setup.adam.learning_rate) = (8000, Schedule::linear((0, 1e-2), (8000, 0.0)));
    for (v_max, expected, warns) in
        [(1.0, [0.75, 0.0, 0.25], false), (0.8, [0.75, 0.0, 0.25], true), (4.0, [0.875, 0.125, 0.0], false)]
    {
        setup.model = setup.model.categorical(true).atoms(3).v_min(0.0).v_max(v_max);
        let folder = tempfile::tempdir().unwrap();
        let mut runner = setup.runner(|_| Ok(lottery())).with_folder(RunFolder::create(folder.path()).unwrap());
        runner.train().unwrap();
        let p = runner.into_agent().choose(Inputs::new(&lottery().spec(), 1).view(0)).unwrap().p.unwrap();
        assert!(p.iter().zip(expected.repeat(2)).all(|(p, expected)| (p - expected).abs() < 0.04), "{p:?}");
        let log = std::fs::read_to_string(folder.path().join("debug.log")).unwrap();
        assert_eq!(log.matches("outside the categorical support").count(), usize::from(warns));
    }
}

/// The second cell shown is a cue, 1 or 2. Two blank cells later, the action that matches it pays 3.
fn recall() -> Cells {
    Cells::new(4, |cell, action, rng| match cell {
        0 => (rng.random_range(1..=2), Step::new(0.0)),
        1 | 2 => (8 * cell + 3, Step::new(0.0)),
        11 | 19 => (cell + 4, Step::new(0.0)),
        _ => (0, Step::new(if action == usize::from(cell == 23) { 3.0 } else { 0.0 }).terminated_if(true)),
    })
}

/// R2D1's values are rescaled: h(3) = 1.003.
#[test]
fn r2d1_remembers_a_cue_that_dqn_can_only_guess() {
    let score = |runner: &mut DqnRunner| {
        Summary::of(runner.train().unwrap().evaluation.iter().map(|episode| episode.score)).mean
    };
    let mut setup = at_random(8000);
    (setup.episodes, setup.returns.discount, setup.returns.n_step) = (100, 0.9, 2);
    assert!(score(&mut setup.runner(|_| Ok(recall()))) < 2.1);

    setup.model = setup.model.recurrent(true).fc_size(16).lstm_size(16);
    (setup.replay.prioritized, setup.pace.replay_ratio, setup.sampler.wait_reset) = (true, 48.0, true);
    let mut runner = setup.runner(|_| Ok(recall()));
    assert_eq!(score(&mut runner), 3.0);

    let (mut agent, mut inputs, mut q) = (runner.into_agent(), Inputs::new(&recall().spec(), 1), Vec::new());
    for shown in [0i64, 2, 3, 3] {
        inputs.observation.values_mut().copy_from(Values::new(&[shown])).unwrap();
        q = agent.choose(inputs.view(0)).unwrap().q;
        inputs.first[0] = false;
    }
    assert!(q[0].abs() < 0.05 && (q[1] - 1.003).abs() < 0.05, "{q:?}");
}

/// h(10) = √11 − 1 + 0.01.
#[test]
fn r2d1_bootstraps_through_a_time_limit() {
    let mut setup = Setup::new(6000);
    setup.model = setup.model.recurrent(true).fc_size(8).lstm_size(8);
    (setup.returns, setup.pace.replay_ratio) = (setup.returns.discount(0.9).n_step(3), 48.0);
    assert_learns(setup.runner(|_| TimeLimit::new(endless(), 5)), &endless(), &[[2.3266; 2]], 0.03);
}

#[test]
fn a_run_that_diverges_stops_and_names_the_step() {
    let error =
        Setup::new(1000).runner(|_| Ok(Cells::new(1, |_, _, _| (0, Step::new(3e38))))).train().unwrap_err().to_string();
    assert!(error.contains("not finite") && error.contains("step 104"), "{error}");
}
