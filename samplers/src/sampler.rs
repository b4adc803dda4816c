//! Collecting `[T, B]` batches.

use rlburn_core::settings::within;
use rlburn_core::{
    End, Env, EnvSpec, Error, Inputs, Policy, PolicyOutput, Result, Samples, Seed, StateReader, StateWriter, Stateful,
    VecEnv, settings,
};

use crate::group::Group;
use crate::slot::Rules;
use crate::{MAX_ENVS, preview, separate};

/// The most that the observations of one batch may take.
const MAX_BATCH_BYTES: u64 = 1 << 32;

/// What errors call its environments, and the name of their random streams.
const ROLE: &str = "environment";

/// A source of experience.
pub trait Sampler: Stateful + Send {
    /// What its environments are like.
    fn spec(&self) -> &EnvSpec;

    /// How many environments it has (B).
    fn envs(&self) -> usize;

    /// Room for one batch, with the columns that `policy` records. Its first row may show the present observations.
    fn samples(&self, policy: &dyn Policy) -> Samples;

    /// As `samples`, with a first row of typical observations, by which replay judges how well frames will compress.
    fn preview(&self, policy: &dyn Policy) -> Samples {
        self.samples(policy)
    }

    /// Overwrites `samples` with the next batch. `steps` is how many the run has taken before it.
    fn collect(&mut self, policy: &mut dyn Policy, steps: u64, samples: &mut Samples) -> Result<()>;
}

settings! {
    /// How experience is collected.
    pub struct SamplerConfig {
        /// Environments (B).
        envs: usize = 1,
        /// Steps of each environment in one batch (T).
        horizon: usize = 1,
        /// The most threads that step environments at once. 1 is the serial sampler, and 0 means all threads.
        workers: usize = 0,
        /// Whether one half of the environments steps while the policy serves the other. The samples are the same.
        alternating: bool = false,
        /// Whether an environment whose episode ends stands still until the batch does, so that episodes start with a
        /// batch, as sequence replay likes them to. Its idle rows count as steps.
        wait_reset: bool = false,
        /// At the start each environment takes from 1 to this many random actions, which are neither kept nor counted
        /// as steps. 0 turns that off.
        decorrelation_steps: usize = 100,
        /// The γ of each episode's logged discounted return. Learning does not use it.
        logged_discount: f64 = 0.99,
    }
}

impl SamplerConfig {
    /// Checks the settings, builds environment number `i` with `make_env(i)`, and starts the episodes.
    pub fn init<E: Env + 'static>(
        &self,
        make_env: impl Fn(usize) -> Result<E> + Sync,
        seed: Seed,
    ) -> Result<BatchSampler> {
        self.check()?;
        let mut envs = separate::build(0..self.envs, &make_env, self.workers, ROLE)?;
        let half = if self.alternating { self.envs / 2 } else { self.envs };
        let back = envs.split_off(half);
        let halves = [(0, envs), (half, back)].into_iter().filter(|(_, envs)| !envs.is_empty());
        self.start(halves.map(|(first, envs)| Group::of_envs(envs, first, self.workers, self.rules(), seed)).collect())
    }

    /// As `init`, for the environments of one vector environment, whose number takes the place of `envs`.
    pub fn init_vector(&self, env: impl VecEnv + 'static, seed: Seed) -> Result<BatchSampler> {
        for (name, is_set) in [("sampler.alternating", self.alternating), ("sampler.wait_reset", self.wait_reset)] {
            if is_set {
                return Err(Error::setting(name, "must be false for a vector environment, which steps as one"));
            }
        }
        let config = self.clone().envs(env.envs());
        config.check()?;
        config.start(vec![Group::of_vector(env, self.rules(), seed)?])
    }

    fn check(&self) -> Result<()> {
        within("sampler.envs", self.envs, 1..=MAX_ENVS)?;
        if self.alternating && self.envs == 1 {
            let problem = "needs at least 2 environments, but `sampler.envs` is 1";
            return Err(Error::setting("sampler.alternating", problem));
        }
        within("sampler.horizon", self.horizon, 1..=(1 << 20) / self.envs)?;
        within("sampler.workers", self.workers, 0..=MAX_ENVS)?;
        within("sampler.decorrelation_steps", self.decorrelation_steps, 0..=100_000)?;
        within("sampler.logged_discount", self.logged_discount, 0.0..=1.0)
    }

    fn rules(&self) -> Rules {
        Rules { role: ROLE, discount: self.logged_discount, step_limit: u64::MAX }
    }

    fn start(&self, mut groups: Vec<Group>) -> Result<BatchSampler> {
        let bytes = self.horizon * self.envs * groups[0].spec.observation_bytes();
        if bytes as u64 > MAX_BATCH_BYTES {
            let problem = format!("makes a batch of {bytes} bytes with {} environments", self.envs);
            return Err(Error::setting("sampler.horizon", format!("{problem}, but the limit is {MAX_BATCH_BYTES}")));
        }
        for group in &mut groups {
            group.reset()?;
            if self.decorrelation_steps > 0 {
                group.decorrelate(self.decorrelation_steps)?;
            }
        }
        Ok(BatchSampler { groups, config: self.clone().workers(0), preview: None })
    }
}

/// The serial, parallel or alternating sampler, built by [`SamplerConfig::init`].
///
/// At each step it makes one call to the policy for all environments, or one for each half. An episode that ends is
/// restarted at once, or with the next batch.
pub struct BatchSampler {
    /// Two if they alternate, or else one.
    groups: Vec<Group>,
    /// Its settings, without the workers, which change no result.
    config: SamplerConfig,
    /// Observations from random play.
    preview: Option<Inputs>,
}

impl BatchSampler {
    /// Takes its [preview](Sampler::preview) from `steps` random steps in one more environment, since the first screens
    /// of an episode are often far emptier than the rest. It changes no sample.
    pub fn with_preview(self, env: impl Env + 'static, steps: usize) -> Result<Self> {
        let preview = preview::from_random_play(env, self.spec(), steps)?;
        Ok(Self { preview: Some(preview), ..self })
    }
}

impl Sampler for BatchSampler {
    fn spec(&self) -> &EnvSpec {
        &self.groups[0].spec
    }

    fn envs(&self) -> usize {
        self.config.envs
    }

    fn samples(&self, policy: &dyn Policy) -> Samples {
        let mut samples = Samples::new(self.spec(), &policy.columns(), self.config.horizon, self.config.envs);
        // This cannot fail: every group was checked to have these spaces.
        let _ = self.groups.iter().try_for_each(|group| samples.inputs.copy_from(group.envs.start, &group.inputs));
        samples
    }

    fn preview(&self, policy: &dyn Policy) -> Samples {
        let Some(inputs) = &self.preview else { return self.samples(policy) };
        let mut samples = Samples::new(self.spec(), &policy.columns(), 1, inputs.first.len());
        // This cannot fail: they were made for these spaces.
        let _ = samples.inputs.copy_from(0, inputs);
        samples
    }

    fn collect(&mut self, policy: &mut dyn Policy, steps: u64, samples: &mut Samples) -> Result<()> {
        if (samples.envs(), samples.steps()) != (self.config.envs, self.config.horizon * self.config.envs) {
            return Err(Error::Invalid("these samples have another shape than the sampler's batches".into()));
        }
        samples.clear();
        self.groups.iter_mut().for_each(Group::wake);
        let mut batch = Filling { policy, steps, samples, wait_reset: self.config.wait_reset };
        match &mut self.groups[..] {
            [front, back] => batch.alternate(front, back, self.config.horizon)?,
            groups => groups.iter_mut().try_for_each(|group| batch.lockstep(group, self.config.horizon))?,
        }
        let next_row = self.config.horizon * self.config.envs;
        self.groups.iter().try_for_each(|group| samples.inputs.copy_from(next_row + group.envs.start, &group.inputs))
    }
}

/// A batch that is being filled.
struct Filling<'a> {
    policy: &'a mut dyn Policy,
    steps: u64,
    samples: &'a mut Samples,
    wait_reset: bool,
}

impl Filling<'_> {
    fn lockstep(&mut self, group: &mut Group, horizon: usize) -> Result<()> {
        for row in 0..horizon {
            self.act(group, row)?;
            group.step().map_err(self.at(row))?;
            self.record(group, row)?;
        }
        Ok(())
    }

    fn alternate(&mut self, front: &mut Group, back: &mut Group, horizon: usize) -> Result<()> {
        self.act(front, 0)?;
        for row in 0..horizon {
            let (acted, stepped) = rayon::join(|| self.act(back, row), || front.step());
            acted.and(stepped.map_err(self.at(row)))?;
            self.record(front, row)?;
            let act_next = || if row + 1 < horizon { self.act(front, row + 1) } else { Ok(()) };
            let (acted, stepped) = rayon::join(act_next, || back.step());
            acted.and(stepped.map_err(self.at(row)))?;
            self.record(back, row)?;
        }
        Ok(())
    }

    /// Puts the run's step on an environment's error.
    fn at(&self, row: usize) -> impl Fn(Error) -> Error {
        move |error| Error::Failed(format!("at step {}, {error}", self.steps + (row * self.samples.envs()) as u64))
    }

    /// Has the policy pick the group's actions.
    fn act(&mut self, group: &mut Group, row: usize) -> Result<()> {
        let samples = &mut *self.samples;
        let envs = group.envs.clone();
        let row_start = row * samples.envs();
        let items = row_start + envs.start..row_start + envs.end;
        samples.inputs.copy_from(items.start, &group.inputs)?;
        let input = group.view(samples.envs(), self.steps + row_start as u64);
        self.policy.step(input, PolicyOutput::new(&mut samples.action, &mut samples.columns, items.clone()))?;
        group.action.values_mut().copy_from(samples.action.items(items))
    }

    /// Notes what the group's actions led to.
    fn record(&mut self, group: &mut Group, row: usize) -> Result<()> {
        let samples = &mut *self.samples;
        for (item, slot) in (row * samples.envs() + group.envs.start..).zip(&mut group.slots) {
            samples.idle[item] = slot.idle || slot.was_resetting;
            if samples.idle[item] {
                (samples.reward[item], samples.end[item]) = (0.0, Some(End::Terminated));
                let arrays = samples.columns.iter_mut().chain([&mut samples.inputs.observation, &mut samples.action]);
                arrays.for_each(|array| array.item_mut(item).into_bytes().fill(0));
                continue;
            }
            slot.idle = self.wait_reset && slot.step.end.is_some();
            (samples.reward[item], samples.end[item]) = (slot.step.reward, slot.step.end);
            samples.episodes.extend(slot.finished);
            samples.metrics.iter_mut().zip(&slot.metrics).for_each(|((_, values), value)| values.extend(*value));
            if slot.step.end == Some(End::Truncated) {
                samples.keep_last_observation(item, slot.last_observation.values())?;
                samples.keep_last_columns(slot.last_columns.view())?;
            }
        }
        Ok(())
    }
}

impl Stateful for BatchSampler {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("sampler", 1)?;
        state.settings(&self.config)?;
        self.groups.iter().try_for_each(|group| group.save(state))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("sampler", 1)?;
        state.settings("sampler", &self.config)?;
        self.groups.iter_mut().try_for_each(|group| group.restore(state))
    }
}
