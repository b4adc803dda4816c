//! Further parts, masks and metrics, from single environments and from vector environments.

use rand::RngExt;
use rlburn_core::{
    Array, ColumnWriter, End, Env, EnvSpec, Policy, PolicyInput, PolicyOutput, Result, Rng, Samples, Seed, Space,
    StateReader, StateWriter, Stateful, Step, Values, ValuesMut, VecEnv, VecOutput,
};
use rlburn_samplers::{BatchSampler, EvalConfig, RandomPolicy, Sampler, SamplerConfig};

/// Counts down from a random start. Its part is ten times the count, and only one action is ever legal. An episode that
/// started from an odd count is cut off, and any other terminates.
#[derive(Clone, Default)]
struct Countdown {
    start: i64,
    count: i64,
}

impl Env for Countdown {
    fn spec(&self) -> EnvSpec {
        let spec = EnvSpec::new("countdown", Space::Discrete { count: 6 }, Space::Discrete { count: 3 });
        spec.with_part("tens", Space::symmetric(&[50.0])).with_action_mask().with_metric("start")
    }

    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.start = rng.random_range(1..6);
        self.count = self.start;
        observation.write(&[self.count])
    }

    fn step(&mut self, action: Values<'_>, _: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        assert_eq!(action.choice(3)? as i64, self.count % 3);
        self.count -= 1;
        observation.write(&[self.count])?;
        Ok(Step::new(1.0).terminated_if(self.count == 0 && self.start % 2 == 0).truncated_if(self.count == 0))
    }

    fn write_columns(&self, columns: &mut ColumnWriter) -> Result<()> {
        if self.count == 0 {
            columns.metric("start", self.start as f32)?;
        }
        columns.part("tens", &[10.0 * self.count as f32])?;
        columns.action_mask((0..3).map(|action| action == self.count % 3))
    }
}

impl Stateful for Countdown {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.value(&(self.start, self.count))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.value().map(|saved| (self.start, self.count) = saved)
    }
}

const ENVS: usize = 3;

struct Countdowns {
    envs: [Countdown; ENVS],
    resets_at_once: bool,
}

impl Countdowns {
    fn new(resets_at_once: bool) -> Self {
        Self { envs: Default::default(), resets_at_once }
    }
}

impl VecEnv for Countdowns {
    fn spec(&self) -> EnvSpec {
        self.envs[0].spec()
    }

    fn envs(&self) -> usize {
        ENVS
    }

    fn reset(&mut self, rngs: &mut [Rng], output: &mut VecOutput) -> Result<()> {
        for (index, env) in self.envs.iter_mut().enumerate() {
            env.reset(&mut rngs[index], output.observation.item_mut(index))?;
            env.write_columns(&mut output.columns[index])?;
        }
        Ok(())
    }

    fn step(&mut self, actions: &Array, rngs: &mut [Rng], output: &mut VecOutput) -> Result<()> {
        for (index, (env, rng)) in self.envs.iter_mut().zip(rngs).enumerate() {
            match env.count {
                0 => env.reset(rng, output.observation.item_mut(index))?,
                _ => output.steps[index] = env.step(actions.item(index), rng, output.observation.item_mut(index))?,
            }
            env.write_columns(&mut output.columns[index])?;
            if self.resets_at_once && env.count == 0 {
                let (observation, columns) = output.restart(index);
                env.reset(rng, observation)?;
                env.write_columns(columns)?;
            }
        }
        Ok(())
    }
}

impl Stateful for Countdowns {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        self.envs.iter().try_for_each(|env| env.save(state))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        self.envs.iter_mut().try_for_each(|env| env.restore(state))
    }
}

fn config() -> SamplerConfig {
    SamplerConfig::default().envs(ENVS).horizon(40).decorrelation_steps(0)
}

fn collect(sampler: &mut BatchSampler) -> Samples {
    let mut policy = RandomPolicy::new(sampler.spec(), Seed::new(0));
    let mut samples = sampler.samples(&policy);
    sampler.collect(&mut policy, 0, &mut samples).unwrap();
    samples
}

fn of_single_envs(config: SamplerConfig) -> Samples {
    collect(&mut config.init(|_| Ok(Countdown::default()), Seed::new(1)).unwrap())
}

#[test]
fn columns_go_with_their_observations_and_a_truncation_keeps_its_last() {
    for config in [config().decorrelation_steps(9), config().alternating(true), config().wait_reset(true)] {
        let samples = of_single_envs(config);
        let steps = (0..samples.steps()).filter(|&item| !samples.idle[item]).map(|item| samples.transition(item));
        for step in steps.filter(|step| step.end != Some(End::Terminated)) {
            let count = step.observation.choice(6).unwrap();
            assert_eq!(step.columns.get("tens"), Some(Values::new(&[10.0 * count as f32])));
            assert_eq!(step.next_columns.get("tens"), Some(Values::new(&[10.0 * (count - 1) as f32])));
            assert_eq!(step.next_columns.action_mask(0).unwrap()[(count - 1) % 3], 1);
        }
        let lengths: Vec<f32> = samples.episodes.iter().map(|episode| episode.length as f32).collect();
        assert!(!lengths.is_empty() && samples.metrics == [("start", lengths)]);
    }
}

#[test]
fn a_vector_environment_gives_the_transitions_of_single_ones_however_it_resets() {
    let single = of_single_envs(config());
    let of_vector = |at_once| collect(&mut config().init_vector(Countdowns::new(at_once), Seed::new(1)).unwrap());
    assert_eq!(of_vector(true), single);

    let later = of_vector(false);
    assert!(later.idle.contains(&true));
    for env in 0..ENVS {
        let items = (env..later.steps()).step_by(ENVS);
        for (own, expected) in items.clone().filter(|&item| !later.idle[item]).zip(items) {
            let (mut own_step, expected_step) = (later.transition(own), single.transition(expected));
            if own_step.end == Some(End::Terminated) {
                own_step.next_observation = expected_step.next_observation;
                own_step.next_columns = expected_step.next_columns;
            }
            assert_eq!((own_step, later.inputs.first[own]), (expected_step, single.inputs.first[expected]));
        }
    }
}

#[test]
fn a_vector_environment_is_restored_between_an_end_and_its_reset() {
    let build =
        || config().horizon(1).decorrelation_steps(3).init_vector(Countdowns::new(false), Seed::new(1)).unwrap();
    let mut sampler = build();
    for _ in 0..10 {
        let mut saved = Vec::new();
        sampler.save(&mut StateWriter::new(&mut saved)).unwrap();
        let mut restored = build();
        restored.restore(&mut StateReader::new(&mut &saved[..])).unwrap();
        assert_eq!(collect(&mut restored), collect(&mut sampler));
    }
}

#[test]
fn a_vector_environment_is_evaluated_on_whole_episodes_up_to_the_limit() {
    for at_once in [false, true] {
        let config = EvalConfig::default().episodes(200).step_limit(4);
        let mut evaluator = config.init_vector(Countdowns::new(at_once), Seed::new(1)).unwrap();
        let episodes = evaluator.evaluate(&mut RandomPolicy::new(evaluator.spec(), Seed::new(0)), 0).unwrap();
        // Starts of 1 to 5 give lengths of 1, 2, 3, 4 and 4, and the metric comes only with a count of 0.
        assert!(episodes.iter().all(|episode| (1..=4).contains(&episode.length)));
        assert!((evaluator.latest().mean_score() - 2.8).abs() < 0.25);
        assert!((evaluator.latest().metrics[0].1 - 2.5).abs() < 0.3);
        assert!((100..140).contains(&evaluator.latest().truncated));
    }
}

#[test]
fn a_policy_that_overlooks_the_mask_is_stopped() {
    struct Zero;
    impl Policy for Zero {
        fn step(&mut self, _: PolicyInput<'_>, _: PolicyOutput<'_>) -> Result<()> {
            Ok(())
        }
    }
    let mut sampler = config().init(|_| Ok(Countdown::default()), Seed::new(1)).unwrap();
    let error = sampler.collect(&mut Zero, 0, &mut sampler.samples(&Zero)).unwrap_err().to_string();
    assert!(error.contains("the action [0], which its action mask forbids"), "{error}");
}

/// Changes the spec, and passes `write_columns` on or not.
struct Wrapper(Countdown, fn(EnvSpec) -> EnvSpec);
struct Forgetful(Countdown);

macro_rules! passes_steps_on {
    () => {
        fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
            self.0.reset(rng, observation)
        }

        fn step(&mut self, action: Values<'_>, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
            self.0.step(action, rng, observation)
        }
    };
}

impl Env for Wrapper {
    passes_steps_on!();

    fn spec(&self) -> EnvSpec {
        self.1(self.0.spec())
    }

    fn write_columns(&self, columns: &mut ColumnWriter) -> Result<()> {
        self.0.write_columns(columns)
    }
}

impl Env for Forgetful {
    passes_steps_on!();

    fn spec(&self) -> EnvSpec {
        self.0.spec()
    }
}

impl Stateful for Wrapper {}
impl Stateful for Forgetful {}

#[test]
fn columns_that_are_not_as_declared_are_refused() {
    fn refusal(env: impl Fn(usize) -> Result<Box<dyn Env>> + Sync) -> String {
        config().init(env, Seed::new(0)).map(drop).unwrap_err().to_string()
    }
    assert!(refusal(|_| Ok(Box::new(Forgetful(Countdown::default())))).contains("in each wrapper too"));

    type Change = fn(EnvSpec) -> EnvSpec;
    let changes: [(Change, &str); 5] = [
        (
            |spec| spec.with_part("more", Space::Discrete { count: 2 }),
            "`more` is declared in the spec, but was not written",
        ),
        (|spec| spec.with_part("tens", Space::Discrete { count: 2 }), "declares the part `tens` twice"),
        (|spec| EnvSpec::new("bare", spec.observation, spec.action).with_action_mask(), "the spec does not declare it"),
        (
            |spec| EnvSpec::new("push", spec.observation, Space::symmetric(&[1.0])).with_action_mask(),
            "but its actions are",
        ),
        (
            |mut spec| {
                spec.action = Space::Discrete { count: 4 };
                spec
            },
            "needs 4 entries, but has 3",
        ),
    ];
    for (change, words) in changes {
        let error = refusal(|_| Ok(Box::new(Wrapper(Countdown::default(), change))));
        assert!(error.contains(words), "{error}");
    }
}
