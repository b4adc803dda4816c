//! Q-networks of continuous actions, and their targets.

use rlburn_core::settings::within;
use rlburn_core::{Result, Seed};
use rlburn_models::{FeedForward, Learnable, Observation, PlainModel, Role, Tensor, soft_update};

use crate::NetworkList;

const MAX_CRITICS: usize = 64;

/// Several networks that are each shown an observation and an action, and a target that follows each.
///
/// Every method gives what all of them say, side by side: `[N, critics × outputs]`.
#[derive(Clone, Debug)]
pub struct Critics<N = PlainModel> {
    online: Learnable<Vec<N>>,
    targets: Vec<N>,
}

impl<N: FeedForward> Critics<N> {
    /// `count` networks in this `role`, whose extra inputs are an action.
    pub(crate) fn new(build: impl Fn(Role, Seed) -> Result<N>, count: usize, role: Role, seed: Seed) -> Result<Self> {
        within("agent.critics", count, 1..=MAX_CRITICS)?;
        let seed = seed.derive("critics");
        let networks = (0..count).map(|index| build(role, seed.nth(index))).collect::<Result<Vec<N>>>()?;
        let online = Learnable::seeded(networks, seed);
        Ok(Self { targets: Vec::clone(&online), online })
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.targets.len()
    }

    /// `Qᵢ(s, a)`. Gradients flow to the action, and not to the critics.
    pub fn values(&self, observation: &Observation, action: Tensor<2>) -> Tensor<2> {
        side_by_side(&self.online, observation, action)
    }

    /// As [`values`](Self::values), for the first critic alone.
    pub fn first_value(&self, observation: &Observation, action: Tensor<2>) -> Tensor<2> {
        self.online[0].forward(observation, Some(action))
    }

    /// `Qᵢ(s, a)`, with gradients for the critics.
    pub fn tracked_values(&mut self, observation: &Observation, action: Tensor<2>) -> Tensor<2> {
        side_by_side(self.online.tracked(), observation, action)
    }

    /// `Q̄ᵢ(s, a)`, by the target networks.
    pub fn target_values(&self, observation: &Observation, action: Tensor<2>) -> Tensor<2> {
        side_by_side(&self.targets, observation, action)
    }

    pub(crate) fn online_mut(&mut self) -> &mut Learnable<Vec<N>> {
        &mut self.online
    }

    pub(crate) fn update_targets(&mut self, tau: f64) {
        soft_update(&mut self.targets, &self.online, tau);
    }

    /// Acting needs no critic, but a file of weights has them, so that training can go on from it.
    pub(crate) fn add_to<'a>(&'a mut self, list: NetworkList<'a>) -> NetworkList<'a> {
        list.acting("critics", self.online.network_mut()).learning(&mut self.targets)
    }
}

fn side_by_side<N: FeedForward>(critics: &[N], observation: &Observation, action: Tensor<2>) -> Tensor<2> {
    Tensor::cat(critics.iter().map(|critic| critic.forward(observation, Some(action.clone()))).collect(), 1)
}
