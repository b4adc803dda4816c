//! Replay that keeps the option of each step, and also hands out the newest steps.

use rlburn_agents::{ActionSet, Agent, NetworkAgent, Options};
use rlburn_core::{Error, Policy, Result, Samples, Seed, StateReader, StateWriter, Stateful};
use rlburn_models::{FeedForward, Tensor};
use rlburn_replay::{Batch, Replay, ReplayConfig, Returns, SampleId};

use crate::{Minibatch, ReplayBuffer, Sampled};

pub(super) const OPTION: &str = "option";
const RAW_ACTION: &str = "raw_action";

/// `N` transitions, and the option that picked the action of each.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[doc(hidden)]
pub struct OptionSteps {
    /// A continuous action is as it was sampled, before any clamping.
    pub transitions: Minibatch,
    /// `[N, 1]`: indices.
    pub option: Tensor<2>,
}

impl OptionSteps {
    fn new<N: FeedForward>(batch: &Batch, agent: &NetworkAgent<Options<N>>) -> Result<Self> {
        check_indices(batch, OPTION, agent.networks().count())?;
        if let ActionSet::Discrete(count) = agent.actions() {
            check_indices(batch, RAW_ACTION, count)?;
        }
        let mut transitions = Minibatch::for_agent(batch, agent)?;
        let (Some(option), Some(action)) = (transitions.column(OPTION), transitions.column(RAW_ACTION)) else {
            return Err(Error::Invalid("this batch is not from a replay of options".into()));
        };
        transitions.action = action;
        Ok(Self { transitions, option })
    }

    /// Picks the value of each step's option: from `[N, P]` to `[N, 1]`.
    pub(super) fn of_option(&self, values: Tensor<2>) -> Tensor<2> {
        values.gather(1, self.option.clone().int())
    }

    /// Picks the policy of each step's option: from `[N, P, parameters]` to `[N, parameters]`.
    pub(super) fn policy_of_option(&self, policies: Tensor<3>) -> Tensor<2> {
        crate::dqn::row_of(policies, self.option.clone().int())
    }
}

/// Replay does not know which columns are indices, so it cannot refuse a checkpoint in which they are out of range.
fn check_indices(batch: &Batch, column: &str, count: usize) -> Result<()> {
    let indices = batch.columns.view().require(column)?.as_slice::<f32>()?;
    match indices.iter().all(|index| (0.0..count as f32).contains(index)) {
        true => Ok(()),
        false => Err(Error::State("replay has an option or an action that the agent has not".into())),
    }
}

/// What an update of Option-Critic learns from.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[doc(hidden)]
pub struct OptionBatch {
    /// Sampled from replay.
    pub replayed: OptionSteps,
    /// The steps since the last update, if there are any. The warm-up's are left out.
    pub newest: Option<OptionSteps>,
}

/// A [`Replay`] that keeps an agent's columns `option` and `raw_action`.
pub struct OptionReplay {
    replay: Replay,

    /// The steps of each environment since the last minibatch. It is empty until the first.
    unseen: Vec<usize>,
    envs: usize,
}

impl OptionReplay {
    /// Builds a replay buffer for this agent's options, as [`ReplayConfig::init`] does for plain transitions.
    pub fn new<N: FeedForward>(
        config: &ReplayConfig,
        agent: &NetworkAgent<Options<N>>,
        envs: usize,
        returns: Returns,
        seed: Seed,
    ) -> Result<Self> {
        let mut kept = agent.columns();
        kept.retain(|column| [OPTION, RAW_ACTION].contains(&column.name));
        let replay = config.init(agent.spec(), envs, returns, seed)?.keeping_as_action(kept)?;
        Ok(Self { replay, unseen: Vec::new(), envs })
    }
}

impl<N: FeedForward> ReplayBuffer<NetworkAgent<Options<N>>> for OptionReplay {
    type Minibatch = OptionBatch;

    fn bytes_when_full(&self, samples: &Samples) -> u64 {
        self.replay.bytes_when_full(samples.inputs.observation.items(0..samples.envs()))
    }

    fn bytes_to_come(&self, samples: &Samples, steps: u64) -> Option<u64> {
        Some(self.replay.bytes_to_come(samples.inputs.observation.items(0..samples.envs()), steps))
    }

    fn append(&mut self, _: &NetworkAgent<Options<N>>, samples: &Samples) -> Result<()> {
        self.replay.append(samples)?;
        for item in (0..samples.steps()).filter(|&item| !samples.idle[item]) {
            if let Some(unseen) = self.unseen.get_mut(item % samples.envs()) {
                *unseen += 1;
            }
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
    ) -> Result<Sampled<OptionBatch>> {
        let unseen = std::mem::replace(&mut self.unseen, vec![0; self.envs]);
        let newest = || OptionSteps::new(self.replay.latest(&unseen)?, agent);
        let newest = unseen.iter().any(|&steps| steps > 0).then(newest).transpose()?;
        let is_prioritized = self.replay.is_prioritized();
        let batch = self.replay.sample(len, steps)?;
        if are_first {
            agent.calibrate(batch.observation.values());
        }
        let minibatch = OptionBatch { replayed: OptionSteps::new(batch, agent)?, newest };
        Ok(Sampled::new(minibatch).weighted_if(is_prioritized, &batch.weight, &batch.ids, agent.device()))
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
