//! Replay that keeps the option of each step, and also hands out the newest steps.

use rlburn_agents::{ActionSet, Agent, NetworkAgent, Options};
use rlburn_core::{EnvSpec, Error, Result, Samples, Seed, Space, StateReader, StateWriter, Stateful, Values};
use rlburn_models::{FeedForward, Tensor};
use rlburn_replay::{Batch, Replay, ReplayConfig, Returns, SampleId};

use crate::{Draw, Memory, Minibatch};

/// `N` transitions, and the option that picked the action of each.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OptionSteps {
    /// A continuous action is as it was drawn, before any clamping.
    pub transitions: Minibatch,
    /// `[N, 1]`: indices.
    pub option: Tensor<2>,
}

impl OptionSteps {
    /// `spec` is that of the replay.
    fn new<N: FeedForward>(batch: &Batch, spec: &EnvSpec, agent: &NetworkAgent<Options<N>>) -> Result<Self> {
        check_choices(batch.action.values().as_slice()?, agent)?;
        let both = Minibatch::new(batch, spec, agent.device())?;
        let (option, action) =
            (both.action.clone().narrow(1, 0, 1), both.action.clone().narrow(1, 1, spec.action.elements() - 1));
        Ok(Self { transitions: Minibatch { action, ..both }, option })
    }

    /// From `[N, P]` to `[N, 1]`.
    pub(super) fn of_option(&self, values: Tensor<2>) -> Tensor<2> {
        values.gather(1, self.option.clone().int())
    }

    /// From `[N, P, parameters]` to `[N, parameters]`.
    pub(super) fn policy_of_option(&self, policies: Tensor<3>) -> Tensor<2> {
        crate::dqn::row_of(policies, self.option.clone().int())
    }
}

/// Replay keeps indices as floats, so it cannot refuse a checkpoint in which they are out of range.
fn check_choices<N: FeedForward>(choices: &[f32], agent: &NetworkAgent<Options<N>>) -> Result<()> {
    let is_below = |index: f32, count: usize| (0.0..count as f32).contains(&index);
    let is_known = |choice: &[f32]| match agent.actions() {
        ActionSet::Discrete(count) if !is_below(choice[1], count) => false,
        _ => is_below(choice[0], agent.networks().count()),
    };
    match choices.chunks(1 + agent.actions().width()).all(is_known) {
        true => Ok(()),
        false => Err(Error::State("replay has an option or an action that the agent has not".into())),
    }
}

/// What an update of Option-Critic learns from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OptionBatch {
    /// Drawn from replay.
    pub replayed: OptionSteps,
    /// The steps since the last update, if there are any. The warm-up's are left out.
    pub newest: Option<OptionSteps>,
}

/// A [`Replay`] whose actions are an agent's column `choice`: the option, and then the action.
pub struct OptionReplay {
    replay: Replay,
    /// With those as its actions.
    spec: EnvSpec,
    /// The steps of each environment since the last draw. It is empty until the first.
    unseen: Vec<usize>,
    envs: usize,
}

impl OptionReplay {
    /// As [`ReplayConfig::init`], for this agent.
    pub fn new<N: FeedForward>(
        config: &ReplayConfig,
        agent: &NetworkAgent<Options<N>>,
        envs: usize,
        returns: Returns,
        seed: Seed,
    ) -> Result<Self> {
        let mut spec = agent.spec().clone();
        spec.action = Space::symmetric(&vec![f32::INFINITY; 1 + agent.actions().width()]);
        Ok(Self { replay: config.init(&spec, envs, returns, seed)?, spec, unseen: Vec::new(), envs })
    }
}

impl<N: FeedForward> Memory<NetworkAgent<Options<N>>> for OptionReplay {
    type Minibatch = OptionBatch;

    fn bytes_when_full(&self, samples: &Samples) -> u64 {
        self.replay.bytes_when_full(samples.inputs.observation.items(0..samples.envs()))
    }

    fn bytes_to_come(&self, samples: &Samples, steps: u64) -> Option<u64> {
        Some(self.replay.bytes_to_come(samples.inputs.observation.items(0..samples.envs()), steps))
    }

    fn append(&mut self, _: &NetworkAgent<Options<N>>, samples: &Samples) -> Result<()> {
        let choices = samples.floats("choice")?.chunks(self.spec.action.elements());
        for (item, choice) in choices.enumerate().filter(|&(item, _)| !samples.idle[item]) {
            let mut step = samples.transition(item);
            step.action = Values::new(choice);
            self.replay.push(item % samples.envs(), step)?;
            self.unseen.get_mut(item % samples.envs()).into_iter().for_each(|unseen| *unseen += 1);
        }
        Ok(())
    }

    fn can_draw(&self) -> bool {
        self.replay.can_sample()
    }

    fn draw(
        &mut self,
        agent: &mut NetworkAgent<Options<N>>,
        len: usize,
        steps: u64,
        are_first: bool,
    ) -> Result<Draw<OptionBatch>> {
        let unseen = std::mem::replace(&mut self.unseen, vec![0; self.envs]);
        let newest = || OptionSteps::new(self.replay.latest(&unseen)?, &self.spec, agent);
        let newest = unseen.iter().any(|&steps| steps > 0).then(newest).transpose()?;
        let (is_prioritized, batch) = (self.replay.is_prioritized(), self.replay.sample(len, steps)?);
        if are_first {
            agent.calibrate(batch.observation.values());
        }
        let minibatch = OptionBatch { replayed: OptionSteps::new(batch, &self.spec, agent)?, newest };
        Ok(Draw::new(minibatch).weighted_if(is_prioritized, &batch.weight, &batch.ids, agent.device()))
    }

    fn set_priorities(&mut self, ids: &[SampleId], priorities: &[f32]) -> Result<()> {
        self.replay.set_priorities(ids, priorities)
    }

    fn n_step(&self) -> usize {
        self.replay.returns().n_step
    }
}

impl Stateful for OptionReplay {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("option_replay", 1)?;
        state.value(&self.unseen)?;
        self.replay.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("option_replay", 1)?;
        self.unseen = state.value()?;
        self.replay.restore(state)
    }
}
