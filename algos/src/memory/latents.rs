//! Replay that keeps what a frozen torso made of each observation, so that an update runs the head alone.

use rlburn_agents::{Agent, DqnAgent};
use rlburn_core::{
    End, EnvSpec, Error, Policy, Result, Samples, Seed, Space, StateReader, StateWriter, Stateful, Transition, Values,
};
use rlburn_models::{Observation, QNetwork, values};
use rlburn_replay::{Replay, ReplayConfig, Returns, SampleId};
use serde::{Deserialize, Serialize};

use super::check_is_feed_forward;
use crate::{Draw, Memory, Minibatch};

/// A [`Replay`] of latents, for an agent that [stores them](DqnAgent::storing_latent) and whose torso is frozen.
pub struct LatentReplay {
    replay: Replay,
    /// With latents as its observations.
    spec: EnvSpec,
    /// Each environment's last step, until the agent has seen what followed it.
    waiting: Vec<Option<WaitingV1>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct WaitingV1 {
    latent: Vec<f32>,
    action: [i64; 1],
    reward: f32,
}

impl LatentReplay {
    /// As [`ReplayConfig::init`], for the latents of `agent`.
    pub fn new<N: QNetwork>(
        config: &ReplayConfig,
        agent: &DqnAgent<N>,
        envs: usize,
        returns: Returns,
        seed: Seed,
    ) -> Result<Self> {
        let mut spec = agent.spec().clone();
        spec.observation = latent_space(agent)?;
        let replay = config.init(&spec, envs, returns, seed)?;
        Ok(Self { replay, spec, waiting: vec![None; envs] })
    }

    /// The replay that holds the latents.
    pub fn replay(&self) -> &Replay {
        &self.replay
    }
}

fn latent_space<N: QNetwork>(agent: &DqnAgent<N>) -> Result<Space> {
    match agent.columns().iter().find(|column| column.name == "latent") {
        Some(column) if agent.network().has_frozen_torso() => {
            Ok(Space::symmetric(&vec![f32::INFINITY; column.shape.iter().product()]))
        }
        _ => Err(Error::Invalid("a replay of latents needs `agent.store_latent` and `model.stop_conv_grad`".into())),
    }
}

impl<N: QNetwork> Memory<DqnAgent<N>> for LatentReplay {
    type Minibatch = Minibatch;

    fn check(&self, agent: &DqnAgent<N>) -> Result<()> {
        check_is_feed_forward(agent)?;
        latent_space(agent).map(drop)
    }

    /// No latent has been made yet, so they count as though they did not compress.
    fn bytes_when_full(&self, _: &Samples) -> u64 {
        self.replay.bytes_when_full(Values::new::<f32>(&[]))
    }

    fn bytes_to_come(&self, _: &Samples, steps: u64) -> Option<u64> {
        Some(self.replay.bytes_to_come(Values::new::<f32>(&[]), steps))
    }

    fn append(&mut self, agent: &DqnAgent<N>, samples: &Samples) -> Result<()> {
        let column = samples.column("latent").filter(|_| samples.envs() == self.waiting.len());
        let latents =
            column.ok_or_else(|| Error::Invalid("these samples are not those of this replay's agent".into()))?;
        for item in (0..samples.steps()).filter(|&item| !samples.idle[item]) {
            let (env, mut step) = (item % samples.envs(), samples.transition(item));
            step.observation = latents.item(item);
            // An episode that started afresh without ending has lost what followed its last step.
            if let Some(last) = self.waiting[env].take().filter(|_| !samples.inputs.first[item]) {
                let (observation, action) = (Values::new(&last.latent), Values::new(&last.action));
                self.replay.push(env, Transition::new(observation, action, last.reward, None, step.observation))?;
            }
            match step.end {
                None => {
                    let (latent, action) = (step.observation.as_slice()?.to_vec(), [step.action.as_slice()?[0]]);
                    self.waiting[env] = Some(WaitingV1 { latent, action, reward: step.reward });
                }
                Some(End::Terminated) => {
                    step.next_observation = step.observation;
                    self.replay.push(env, step)?;
                }
                // The agent never acted on a truncated episode's last observation.
                Some(End::Truncated) => {
                    let last =
                        agent.online(&agent.observe(step.next_observation)?).latent.map(values).unwrap_or_default();
                    step.next_observation = Values::new(&last);
                    self.replay.push(env, step)?;
                }
            }
        }
        Ok(())
    }

    fn can_draw(&self) -> bool {
        self.replay.can_sample()
    }

    fn draw(&mut self, agent: &mut DqnAgent<N>, len: usize, steps: u64, _: bool) -> Result<Draw<Minibatch>> {
        let (is_prioritized, batch) = (self.replay.is_prioritized(), self.replay.sample(len, steps)?);
        let mut minibatch = Minibatch::new(batch, &self.spec, agent.device())?;
        for observation in [&mut minibatch.observation, &mut minibatch.next_observation] {
            *observation = Observation::Latent(observation.vectors());
        }
        let draw = Draw::new(minibatch);
        Ok(draw.weighted_if(is_prioritized, &batch.weight, &batch.ids, agent.device()))
    }

    fn set_priorities(&mut self, ids: &[SampleId], priorities: &[f32]) -> Result<()> {
        self.replay.set_priorities(ids, priorities)
    }

    fn n_step(&self) -> usize {
        self.replay.returns().n_step
    }
}

impl Stateful for LatentReplay {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("latent_replay", 1)?;
        self.replay.save(state)?;
        state.value(&self.waiting)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("latent_replay", 1)?;
        self.replay.restore(state)?;
        let waiting: Vec<Option<WaitingV1>> = state.value()?;
        let is_an_action = |step: &WaitingV1| match self.spec.action {
            Space::Discrete { count } => Values::new(&step.action).choice(count).is_ok(),
            _ => false,
        };
        if waiting.len() != self.waiting.len() || !waiting.iter().flatten().all(is_an_action) {
            return Err(Error::State("replay's waiting steps are not those of its environments".into()));
        }
        self.waiting = waiting;
        Ok(())
    }
}
