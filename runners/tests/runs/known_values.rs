//! DQN must find Q-values that can be worked out on paper.

use rlburn_agents::Agent;
use rlburn_core::{Env, EnvSpec, Result, Rng, Schedule, Space, Stateful, Step, Values, ValuesMut};
use rlburn_envs::TimeLimit;
use rlburn_models::{device, values};

use crate::setup::{DqnRunner, Setup};

/// Cells 0, 1, …, shown as an index or as a lit pixel. `rule` gives the next cell and the step.
struct Cells {
    count: usize,
    as_image: bool,
    cell: usize,
    rule: fn(usize, usize) -> (usize, Step),
}

impl Cells {
    fn show(&self, cell: usize, observation: ValuesMut<'_>) -> Result<()> {
        if self.as_image {
            observation.write(&Vec::from_iter((0..4 * self.count).map(|pixel| if pixel == cell { 200u8 } else { 60 })))
        } else {
            observation.write(&[cell as i64])
        }
    }
}

impl Stateful for Cells {}

impl Env for Cells {
    fn spec(&self) -> EnvSpec {
        let image = Space::Image { frames: 1, channels: 1, height: 4, width: self.count };
        let observation = if self.as_image { image } else { Space::Discrete { count: self.count } };
        EnvSpec::new("cells", observation, Space::Discrete { count: 2 })
    }

    fn reset(&mut self, _: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.cell = 0;
        self.show(0, observation)
    }

    fn step(&mut self, action: Values<'_>, _: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        let (cell, step) = (self.rule)(self.cell, action.choice(2)?);
        self.cell = cell;
        self.show(cell, observation).map(|()| step)
    }
}

fn assert_learns(mut runner: DqnRunner, cells: &Cells, expected: &[[f32; 2]], tolerance: f32) {
    runner.train().unwrap();
    let (agent, mut observation) = (runner.agent(), cells.spec().observation.zeros(1));
    for (cell, expected) in expected.iter().enumerate() {
        cells.show(cell, observation.item_mut(0)).unwrap();
        let q = values(agent.online(&agent.observe(observation.values()).unwrap()));
        let is_near = q.iter().zip(expected).all(|(q, expected)| (q - expected).abs() < tolerance);
        assert!(is_near, "in cell {cell}, on {:?}, Q is {q:?} and not {expected:?}", agent.device());
    }
}

/// Were the limit a termination, Q would be about 3.6.
#[test]
fn a_time_limit_is_bootstrapped_through() {
    let endless = || Cells { count: 1, as_image: false, cell: 0, rule: |_, _| (0, Step::new(1.0)) };
    for (n_step, asynchronous) in [(1, false), (3, false), (3, true)] {
        let mut setup = Setup::new(4000);
        setup.run.asynchronous = asynchronous;
        setup.returns = setup.returns.discount(0.9).n_step(n_step);
        assert_learns(setup.runner(|_| TimeLimit::new(endless(), 5)), &endless(), &[[10.0; 2]], 0.05);
    }
}

/// Action 0 leaves with 0.3. Action 1 walks on, and leaves the third cell with 1. With γ = 0.5, only the first cell is
/// worth leaving.
fn corridor(as_image: bool) -> Cells {
    let rule = |cell, action| match (cell, action) {
        (_, 0) => (0, Step::new(0.3).terminated_if(true)),
        (2, _) => (0, Step::new(1.0).terminated_if(true)),
        _ => (cell + 1, Step::new(0.0)),
    };
    Cells { count: 3, as_image, cell: 0, rule }
}

#[test]
fn every_variant_finds_the_optimal_values_from_random_play() {
    for name in ["cpu", "ndarray"].into_iter().filter(|name| device(name).is_ok()) {
        for (as_image, double, dueling, tau) in
            [(false, false, false, 1.0), (false, true, true, 0.2), (true, true, false, 1.0)]
        {
            let mut setup = Setup { device: name, epsilon: Schedule::constant(1.0), ..Setup::new(3000) };
            let model =
                setup.model.channels(vec![8, 8]).kernel_sizes(vec![2, 2]).strides(vec![1, 1]).paddings(vec![0, 1]);
            setup.model = model.dueling(dueling).centre(true);
            (setup.loss.double, setup.pace.target_tau, setup.returns.discount) = (double, tau, 0.5);
            let expected = [[0.3, 0.25], [0.3, 0.5], [0.3, 1.0]];
            assert_learns(setup.runner(|_| Ok(corridor(as_image))), &corridor(as_image), &expected, 0.01);
        }
    }
}

#[test]
fn a_run_that_diverges_stops_and_names_the_step() {
    let huge = |_| Ok(Cells { count: 1, as_image: false, cell: 0, rule: |_, _| (0, Step::new(3e38)) });
    let error = Setup::new(1000).runner(huge).train().unwrap_err().to_string();
    assert!(error.contains("not finite") && error.contains("step 104"), "{error}");
}
