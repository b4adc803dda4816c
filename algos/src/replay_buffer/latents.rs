//! Replay that keeps what a frozen torso made of each observation, so that an update runs the head alone.

use rlburn_agents::{Agent, DqnAgent};
use rlburn_core::{
    Column, Columns, EnvSpec, Error, Policy, Result, Samples, Seed, StateReader, StateWriter, Stateful, Transition,
    Values,
};
use rlburn_models::{Observation, QNetwork, Upload, values};
use rlburn_replay::{Replay, ReplayConfig, Returns, SampleId};
use serde::Deserialize;

use super::check_is_feed_forward;
use crate::{Minibatch, ReplayBuffer, Sampled};

const LATENT: &str = "latent";

/// A [`Replay`] of latents, for an agent that [stores them](DqnAgent::storing_latent) and whose torso is frozen.
pub struct LatentReplay {
    replay: Replay,
    column: Column,
    spec: EnvSpec,
    envs: usize,
}

impl LatentReplay {
    /// Builds a replay buffer for the latents of `agent`, as [`ReplayConfig::init`] does for observations.
    pub fn new<N: QNetwork>(
        config: &ReplayConfig,
        agent: &DqnAgent<N>,
        envs: usize,
        returns: Returns,
        seed: Seed,
    ) -> Result<Self> {
        Self::around(config.init(agent.spec(), envs, returns, seed)?, agent, envs)
    }

    /// Has an empty `replay` of `envs` environments keep the latents of `agent`.
    #[doc(hidden)]
    pub fn around<N: QNetwork>(replay: Replay, agent: &DqnAgent<N>, envs: usize) -> Result<Self> {
        let column = latent_column(agent)?;
        let replay = replay.keeping_as_observation(column.clone())?;
        Ok(Self { replay, column, spec: agent.spec().clone(), envs })
    }

    /// The replay that holds the latents, as the column `latent`.
    pub fn replay(&self) -> &Replay {
        &self.replay
    }
}

fn latent_column<N: QNetwork>(agent: &DqnAgent<N>) -> Result<Column> {
    let column = agent.columns().into_iter().find(|column| column.name == LATENT);
    let missing = || Error::Invalid("a replay of latents needs `agent.store_latent` and `model.stop_conv_grad`".into());
    column.filter(|_| agent.network().has_frozen_torso()).ok_or_else(missing)
}

impl<N: QNetwork> ReplayBuffer<DqnAgent<N>> for LatentReplay {
    type Minibatch = Minibatch;

    fn check(&self, agent: &DqnAgent<N>) -> Result<()> {
        check_is_feed_forward(agent)?;
        latent_column(agent).map(drop)
    }

    /// No latent has been made yet, so they count as though they did not compress.
    fn bytes_when_full(&self, _: &Samples) -> u64 {
        self.replay.bytes_when_full(Values::new::<f32>(&[]))
    }

    fn bytes_to_come(&self, _: &Samples, steps: u64) -> Option<u64> {
        Some(self.replay.bytes_to_come(Values::new::<f32>(&[]), steps))
    }

    fn append(&mut self, agent: &DqnAgent<N>, samples: &Samples) -> Result<()> {
        // The agent never acted on a truncated episode's last observation.
        self.replay.append_with(samples, |step| {
            let last = agent.observe_with(step.next_observation, step.next_columns)?;
            let latent = agent.online(&last).latent.map(values).unwrap_or_default();
            one_item(&self.column, &latent).map(Some)
        })
    }

    fn can_draw(&self) -> bool {
        self.replay.can_sample()
    }

    fn draw(&mut self, agent: &mut DqnAgent<N>, len: usize, steps: u64, _: bool) -> Result<Sampled<Minibatch>> {
        let is_prioritized = self.replay.is_prioritized();
        let batch = self.replay.sample(len, steps)?;
        Upload::together(agent.device(), |upload| {
            let mut observe = |columns: &Columns| {
                let latents = columns.view().require(LATENT)?.as_slice()?;
                let main = Observation::Latent(upload.tensor(latents, [len, latents.len() / len]));
                main.with_columns(&self.spec, columns.view(), upload)
            };
            let observations = [observe(&batch.columns)?, observe(&batch.next_columns)?];
            let minibatch = Minibatch::around(observations, batch, &self.spec, upload)?;
            Ok(Sampled::new(minibatch).weighted_in(upload, is_prioritized, &batch.weight, &batch.ids))
        })
    }

    fn set_priorities(&mut self, ids: &[SampleId], priorities: &[f32]) -> Result<()> {
        self.replay.set_priorities(ids, priorities)
    }

    fn n_step(&self) -> usize {
        self.replay.returns().n_step
    }
}

fn one_item(column: &Column, latent: &[f32]) -> Result<Columns> {
    let mut item = Columns::new(std::slice::from_ref(column), 1);
    item.arrays_mut()[0].values_mut().write(latent)?;
    Ok(item)
}

/// An environment's last step, which version 1 stored after the replay rather than in it.
#[derive(Deserialize)]
struct WaitingV1 {
    latent: Vec<f32>,
    action: [i64; 1],
    reward: f32,
}

impl LatentReplay {
    fn restore_waiting_v1(&mut self, waiting: Vec<Option<WaitingV1>>) -> Result<()> {
        if waiting.len() != self.envs {
            return Err(Error::State("replay's waiting steps are not those of its environments".into()));
        }
        for (env, step) in waiting.iter().enumerate() {
            let Some(WaitingV1 { latent, action, reward }) = step else { continue };
            self.spec.action.check_members(Values::new(action))?;
            let recorded = one_item(&self.column, latent)?;
            let unkept = Values::new::<u8>(&[]);
            let mut transition = Transition::new(unkept, Values::new(action), *reward, None, unkept);
            transition.recorded = recorded.view();
            self.replay.push(env, transition)?;
        }
        Ok(())
    }
}

impl Stateful for LatentReplay {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("latent_replay", 2)?;
        self.replay.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        let version = state.section("latent_replay", 2)?;
        self.replay.restore(state)?;
        if version == 1 { self.restore_waiting_v1(state.value()?) } else { Ok(()) }
    }
}
