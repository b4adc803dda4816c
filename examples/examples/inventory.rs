//! An observation in two parts, an action mask and a metric: order stock for a shop, over two weeks.
//!
//! DQN and PPO each learn it, and are scored beside the best policy, which dynamic programming finds. Give a seed, or
//! none for 0.

use rlburn::prelude::*;

const CAPACITY: usize = 8;
const DAYS: usize = 14;
/// On each day of the week, from 0 to this many customers come, all counts alike.
const MAX_DEMAND: [usize; 7] = [2, 2, 3, 3, 5, 8, 8];

/// The profit of a day that starts with `stock` and an `order`, which arrives at once, and the stock that it leaves.
fn trade(stock: usize, order: usize, demand: usize) -> (f32, usize) {
    let sold = demand.min(stock + order);
    let left = stock + order - sold;
    let delivery = if order > 0 { 0.25 } else { 0.0 };
    (0.4 * sold as f32 - 0.1 * order as f32 - delivery - 0.05 * left as f32, left)
}

#[derive(Default)]
struct Shop {
    stock: usize,
    day: usize,
    /// Whether a customer found the shelf empty on the last day.
    ran_out: bool,
}

impl Env for Shop {
    fn spec(&self) -> EnvSpec {
        let fullness = Space::Continuous { low: vec![0.0], high: vec![1.0] };
        EnvSpec::new("inventory", fullness, Space::Discrete { count: CAPACITY + 1 })
            .with_part("day", Space::Discrete { count: DAYS + 1 })
            .with_action_mask()
            .with_metric("stockout")
    }

    fn reset(&mut self, _: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        *self = Self::default();
        observation.write(&[0.0f32])
    }

    fn step(&mut self, action: Values<'_>, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        let order = action.choice(CAPACITY + 1)?;
        assert!(self.stock + order <= CAPACITY, "{order} more do not fit beside {}", self.stock);
        let demand = rng.random_range(0..=MAX_DEMAND[self.day % 7]);
        let (profit, left) = trade(self.stock, order, demand);
        self.ran_out = demand > self.stock + order;
        self.stock = left;
        self.day += 1;
        observation.write(&[self.stock as f32 / CAPACITY as f32])?;
        Ok(Step::new(profit).terminated_if(self.day == DAYS))
    }

    /// Is called after each `reset` and `step`, for all that the spec declares.
    fn write_columns(&self, columns: &mut ColumnWriter) -> Result<()> {
        columns.part("day", &[self.day as i64])?;
        columns.action_mask((0..=CAPACITY).map(|order| self.stock + order <= CAPACITY))?;
        columns.metric("stockout", f32::from(self.ran_out))
    }
}

impl Stateful for Shop {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.value(&(self.stock, self.day))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        (self.stock, self.day) = state.value()?;
        Ok(())
    }
}

/// The expected score of the best policy.
fn best_score() -> f32 {
    let mut values = [0.0; CAPACITY + 1];
    for day in (0..DAYS).rev() {
        let demands = 0..=MAX_DEMAND[day % 7];
        let value_of = |stock, order| {
            let outcomes = demands.clone().map(|demand| trade(stock, order, demand));
            outcomes.map(|(profit, left)| profit + values[left]).sum::<f32>() / demands.clone().count() as f32
        };
        values = std::array::from_fn(|stock| {
            (0..=CAPACITY - stock).map(|order| value_of(stock, order)).fold(f32::MIN, f32::max)
        });
    }
    values[0]
}

const DQN: &str = r#"# Double DQN in the shop.
run = { steps = 200_000, log_every = 20_000 }
env = { id = "inventory" }
sampler = { envs = 8, workers = 1 }
model = { hidden_sizes = [64, 64], dueling = true }
agent = { epsilon = [[0, 1.0], [50_000, 0.3]], eval_epsilon = 0 }
replay = { size = 200_000 }
optimizer = { learning_rate = [[0, 2e-3], [200_000, 0]], epsilon = 1e-6 }
eval = { episodes = 20_000, envs = 500, workers = 1 }

[algo]
name = "dqn"
double = true
discount = 1
batch_size = 256
replay_ratio = 16
warmup_steps = 2_000
target_period_updates = 100
huber_delta = inf
"#;

const PPO: &str = r#"# PPO in the shop.
run = { steps = 600_000, log_every = 60_000 }
env = { id = "inventory" }
sampler = { envs = 64, horizon = 56, workers = 1 }
agent = { greedy_evaluation = true }
optimizer = { learning_rate = [[0, 3e-3], [600_000, 0]] }
eval = { episodes = 20_000, envs = 500, workers = 1 }

[algo]
name = "ppo"
discount = 1
lambda = 0.5
ratio_clip = 0.2
normalize_advantages = true
entropy_coefficient = 0.03
"#;

fn main() -> Result<()> {
    let seed = std::env::args().nth(1).map_or(Ok(0), |text| text.parse::<u32>());
    let seed = seed.map_err(|cause| Error::Invalid(format!("the seed is no count: {cause}")))?;
    let registry = Registry::new().with_env("inventory", |_: &()| Ok(Shop::default()));
    let registry = registry.with_preset("inventory-dqn", DQN).with_preset("inventory-ppo", PPO);

    for preset in ["inventory-dqn", "inventory-ppo"] {
        let folder = format!("runs/{preset}-{seed}");
        let experiment = registry.preset(preset)?.set("run.seed", seed)?;
        experiment.train(&folder)?;
        let evaluation = experiment.set("eval.episodes", 100_000)?.set("eval.envs", 500)?.evaluate(&folder)?;
        let (_, stockouts) = evaluation.metrics[0];
        let fraction = evaluation.mean_score() / f64::from(best_score());
        println!("{preset} runs out on {stockouts:.3} of its days, and of the best score it has {fraction:.4}");

        let mut agent = registry.load(&folder)?;
        let order = agent.act_with(&[0.0f32], |columns| Shop::default().write_columns(columns))?;
        println!("on the first day it orders {order:?}");
    }
    Ok(())
}
