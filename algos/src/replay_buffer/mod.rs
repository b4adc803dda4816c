//! Replay as an off-policy algorithm sees it: samples in, minibatches on the agent's device out.

mod latents;
pub(crate) mod transitions;

pub use latents::LatentReplay;
use rlburn_core::{Error, Policy, Result, Samples, Stateful};
use rlburn_models::{Device, Tensor, Upload};
use rlburn_replay::SampleId;
pub use transitions::Minibatch;

/// A replay buffer: where [`OffPolicy`](crate::OffPolicy) keeps the experience of an agent of type `A`.
#[doc(alias = "Memory")]
pub trait ReplayBuffer<A>: Stateful + Send {
    /// What a loss is given.
    type Minibatch;

    /// Refuses an agent whose experience it cannot keep.
    fn check(&self, _agent: &A) -> Result<()> {
        Ok(())
    }

    /// The bytes that it will take when full, for [`Algorithm::bytes_when_full`](crate::Algorithm::bytes_when_full).
    fn bytes_when_full(&self, _samples: &Samples) -> u64 {
        0
    }

    /// The bytes that `steps` more steps will add, for [`Algorithm::bytes_to_come`](crate::Algorithm::bytes_to_come).
    fn bytes_to_come(&self, _samples: &Samples, _steps: u64) -> Option<u64> {
        None
    }

    /// Adds a sampler's batch.
    fn append(&mut self, agent: &A, samples: &Samples) -> Result<()>;

    /// The columns of the agent's that its minibatches have.
    fn columns(&self) -> Vec<&'static str> {
        Vec::new()
    }

    /// Whether there is anything to sample.
    #[doc(alias = "can_sample")]
    fn can_draw(&self) -> bool;

    /// Samples a minibatch of `len` items after `steps` steps. If they `are_first`, the agent calibrates itself on
    /// them. Observations reach the device through [`Agent::observe_with`](rlburn_agents::Agent::observe_with).
    #[doc(alias = "sample")]
    fn draw(&mut self, agent: &mut A, len: usize, steps: u64, are_first: bool) -> Result<Sampled<Self::Minibatch>>;

    /// Sets the priorities of items that were sampled with importance weights.
    fn set_priorities(&mut self, ids: &[SampleId], priorities: &[f32]) -> Result<()>;

    /// The most rewards that are summed in one return.
    fn n_step(&self) -> usize {
        1
    }

    /// The environment steps in one sample, for the replay ratio.
    fn steps_per_sample(&self) -> usize {
        1
    }
}

/// Refuses a recurrent agent, which single steps would train from zero states.
pub(crate) fn check_is_feed_forward(agent: &impl Policy) -> Result<()> {
    if agent.remembers().is_some() && agent.columns().iter().any(|column| column.name == "state") {
        let problem = "must be false for an algorithm that learns from single steps; R2D1 learns from sequences";
        return Err(Error::setting("model.recurrent", problem));
    }
    Ok(())
}

/// A minibatch, and what it takes to correct for how it was sampled.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[doc(alias = "Draw")]
pub struct Sampled<B> {
    /// What the loss is given.
    pub minibatch: B,
    /// If the items were sampled by priority, the importance weight of each, `[N, 1]`, and which they are.
    pub weights: Option<(Tensor<2>, Vec<SampleId>)>,
}

impl<B> Sampled<B> {
    /// A minibatch that was sampled uniformly.
    pub fn new(minibatch: B) -> Self {
        Self { minibatch, weights: None }
    }

    /// Adds the importance weights and the ids, if the minibatch was sampled by priority.
    #[must_use]
    pub fn weighted_if(self, by_priority: bool, weights: &[f32], ids: &[SampleId], device: &Device) -> Self {
        self.weighted_in(&mut Upload::separately(device), by_priority, weights, ids)
    }

    /// As [`weighted_if`](Self::weighted_if), as a part of a larger upload.
    pub(crate) fn weighted_in(self, upload: &mut Upload, by_priority: bool, weights: &[f32], ids: &[SampleId]) -> Self {
        Self { weights: by_priority.then(|| (upload.tensor(weights, [weights.len(), 1]), ids.to_vec())), ..self }
    }

    pub(crate) fn importance_weights(&self) -> Option<&Tensor<2>> {
        self.weights.as_ref().map(|(weights, _)| weights)
    }
}
