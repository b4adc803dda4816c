//! Each kind of head of the DQN family, and Munchausen's target, must find values that can be worked out on paper.

use rlburn_agents::{Agent, Mode};
use rlburn_core::{Schedule, Step, Values};
use rlburn_envs::TimeLimit;
use rlburn_models::values;

use crate::cells::Cells;
use crate::known_values::{CORRIDOR_VALUES, assert_learns, at_random, lottery};
use crate::setup::{Change, Setup, assert_near, falling_adam};

fn categorical(setup: &mut Setup) {
    setup.model = setup.model.clone().categorical(true).atoms(41).v_min(-1.0).v_max(3.0);
}

const QR_DQN: Change = |setup| setup.model.quantiles = 8;
const IQN: Change = |setup| setup.model = setup.model.clone().quantiles(8).implicit_quantiles(true).cosines(8);
const HL_GAUSS: Change = |setup| {
    categorical(setup);
    setup.loss.hl_gauss = true;
};

fn settling(steps: u64) -> Setup {
    Setup { adam: falling_adam(1e-2, steps), ..at_random(steps) }
}

#[test]
fn each_head_finds_the_optimal_values_from_random_play() {
    for head in [QR_DQN, IQN, HL_GAUSS] {
        for is_rainbow_like in [false, true] {
            let mut setup = settling(6000);
            head(&mut setup);
            setup.model = setup.model.dueling(is_rainbow_like).noisy(is_rainbow_like);
            setup.loss.double = is_rainbow_like;
            setup.replay.prioritized = is_rainbow_like;
            let corridor = || Cells::corridor(true);
            assert_learns(setup.runner(|_| Ok(corridor())), &corridor(), &CORRIDOR_VALUES, 0.02);
        }
    }
}

/// A quarter of the returns are 1, and the rest 0. IQN can only come near the step between them.
#[test]
fn quantiles_are_those_of_the_returns() {
    for (head, tolerance) in [(QR_DQN, 0.05), (IQN, 0.25)] {
        let mut setup = settling(12_000);
        head(&mut setup);
        setup.loss.huber_delta = 0.01;
        setup.replay.size = 12_000;
        let mut runner = setup.runner(|_| Ok(lottery()));
        runner.train().unwrap();
        let mut agent = runner.into_agent();
        agent.set_mode(Mode::Eval);
        let quantiles = agent.online(&agent.observe(Values::new(&[0i64])).unwrap()).quantiles.unwrap();
        assert_near(&values(quantiles.values), &[0., 0., 0., 0., 0., 0., 1., 1.].repeat(2), tolerance);
    }
}

/// The rewards are 0.3 and 1 for ever. With `(1 − α) τ` = 0.5, π is the softmax of (0.6, 2), and the soft value is
/// 2.2204. So Q = r + γ · 2.2204 + α τ ln π = (0.6, 2). Without Munchausen's target it would be (1.3, 2).
#[test]
fn munchausens_target_widens_the_gap_between_actions() {
    let bandit = || Cells::new(1, |_, action, _| (0, Step::new([0.3, 1.0][action])));
    for head in [|_| {}, categorical, HL_GAUSS, QR_DQN, IQN] as [Change; 5] {
        let mut setup = settling(6000);
        head(&mut setup);
        setup.loss =
            setup.loss.munchausen(true).munchausen_alpha(0.5).munchausen_temperature(1.0).munchausen_floor(-10.0);
        assert_learns(setup.runner(|_| TimeLimit::new(bandit(), 5)), &bandit(), &[[0.6, 2.0]], 0.03);
    }
}

#[test]
fn a_network_learns_again_after_each_reset() {
    let mut setup = at_random(6000);
    setup.adam.learning_rate = Schedule::linear((3000, 1e-2), (6000, 0.0));
    setup.pace = setup.pace.reset_every(1000).reset_until(Some(3000)).reset_perturbation(0.5);
    let corridor = || Cells::corridor(true);
    assert_learns(setup.runner(|_| Ok(corridor())), &corridor(), &CORRIDOR_VALUES, 0.02);
}
