//! What an off-policy loss is, and what it gives.

use rlburn_core::settings::Table;
use rlburn_core::{Error, Metrics, Result, Samples};
use rlburn_models::{AnyTensor, Tensor};

use crate::{Minibatch, Optimizers};

/// The part of an off-policy algorithm that is its own: from an agent of type `A` and a minibatch of type `B` to
/// losses. [`OffPolicy`](crate::OffPolicy) does the rest.
pub trait Loss<A, B = Minibatch>: Send {
    /// Runs the agent's networks on the batch. The main optimizer steps its online network down these.
    ///
    /// The agent's `current_update()` gives this update's number, the clock of schedules, and random streams.
    fn losses(&self, agent: &mut A, batch: &B) -> Losses;

    /// The actor update: trains the agent's other networks once the main optimizer has stepped.
    #[doc(alias = "actor_update")]
    fn improve(&self, _agent: &mut A, _batch: &B, _optimizers: &mut Optimizers) -> Result<()> {
        Ok(())
    }

    /// Updates for each [actor update](Self::improve). The targets' period counts only those that have one.
    fn policy_delay(&self) -> u64 {
        1
    }

    /// The names of the parameter groups that it gives to [`Optimizers::step`]. Each needs
    /// [an optimizer](crate::OffPolicy::with_optimizer).
    #[doc(alias = "parameter_groups")]
    fn parts(&self, _agent: &A) -> Vec<&'static str> {
        Vec::new()
    }

    /// What it reads of the agent's columns, through [`Minibatch::column`]. Replay must be
    /// [keeping](rlburn_replay::Replay::keeping) them, which the crate `rlburn` sees to.
    fn columns(&self) -> Vec<&'static str> {
        Vec::new()
    }

    /// Is shown each of the sampler's batches, to log what it will of them.
    fn observe(&self, _samples: &Samples, _metrics: &mut Metrics) -> Result<()> {
        Ok(())
    }

    /// Whether its target is right for sums of several rewards. It is not if it has a term for every step, such as
    /// entropy.
    fn takes_n_step_returns(&self) -> bool {
        true
    }

    /// Refuses an agent that it cannot train.
    fn check(&self, _agent: &A) -> Result<()> {
        Ok(())
    }

    /// Its settings. A run is not resumed with other ones.
    fn settings(&self) -> Table {
        Table::new()
    }

    /// The names of the metrics that it logs, so that the log has their columns from its first row.
    #[doc(alias = "metrics")]
    fn figures(&self) -> Vec<String> {
        Vec::new()
    }

    /// Refuses a CUDA graph, unless `losses` is all of the update, and depends on nothing but the online network and
    /// the `graph_inputs`.
    #[doc(hidden)]
    fn check_graph(&self, _agent: &A) -> Result<()> {
        Err(graph_refusal("another algorithm than DQN or R2D1"))
    }

    /// Every tensor that `losses` reads, but for the online network's parameters.
    #[doc(hidden)]
    fn graph_inputs(&self, _agent: &A, _batch: &B) -> Vec<AnyTensor> {
        Vec::new()
    }
}

/// The error for a part that a CUDA graph could not repeat.
pub(crate) fn graph_refusal(part: &str) -> Error {
    Error::setting("algo.cuda_graph", format!("must be false with {part}"))
}

/// What a loss finds for each of `N` samples.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Losses {
    /// `[N, 1]`, with gradients. Their mean is minimised, under the importance weights.
    pub losses: Tensor<2>,
    /// How wrong the agent was. They are logged as `tdAbsErr`.
    pub errors: Tensor<2>,
    /// `[N, 1]`, for prioritized replay.
    pub priorities: Tensor<2>,
    pub(crate) metrics: Vec<(&'static str, Tensor<2>)>,
    pub(crate) warning: Option<(Tensor<2>, f32, &'static str)>,
}

impl Losses {
    /// Joins each sample's loss and error, both `[N, 1]`. The errors are also the priorities.
    pub fn new(losses: Tensor<2>, errors: Tensor<2>) -> Self {
        Self { losses, priorities: errors.clone(), errors, metrics: Vec::new(), warning: None }
    }

    /// Sets priorities that are not the errors.
    #[must_use]
    pub fn with_priorities(self, priorities: Tensor<2>) -> Self {
        Self { priorities, ..self }
    }

    /// Logs `values` as the metric `name`, which [`Loss::figures`] must list.
    #[must_use]
    #[doc(alias = "with_figure")]
    pub fn with_metric(mut self, name: &'static str, values: Tensor<2>) -> Self {
        self.metrics.push((name, values));
        self
    }

    /// The name of [`with_metric`](Self::with_metric) in release 0.1.0.
    #[doc(hidden)]
    #[must_use]
    pub fn with_figure(self, name: &'static str, values: Tensor<2>) -> Self {
        self.with_metric(name, values)
    }

    /// Has the user told `text`, the first time in a run that one of `values` is above `limit`.
    #[must_use]
    pub(crate) fn warn_above(self, values: Tensor<2>, limit: f32, text: &'static str) -> Self {
        Self { warning: Some((values, limit, text)), ..self }
    }
}

/// `δ²/2` where `|δ| ≤ limit`, and `limit · (|δ| − limit/2)` beyond (Huber 1964). The errors are `min(|δ|, limit)`.
pub fn huber(delta: Tensor<2>, limit: f32) -> Losses {
    // The slope is δ, clipped. With it as a constant, one line gives both branches and their gradient.
    let slope = delta.clone().without_autodiff().clamp(-limit, limit);
    Losses::new((delta - slope.clone() * 0.5) * slope.clone(), slope.abs())
}

/// `δ²`. The errors are `|δ|`.
pub fn squared(delta: Tensor<2>) -> Losses {
    Losses::new(delta.clone().square(), delta.without_autodiff().abs())
}

#[cfg(test)]
mod tests {
    use rlburn_models::{Device, tensor, values};

    use super::*;

    #[test]
    fn huber_is_quadratic_then_linear_in_value_and_gradient() {
        let of = |limit| {
            let delta = tensor(&[-3.0, 0.5, 2.0], [3, 1], &Device::flex().autodiff()).require_grad();
            let Losses { losses, errors, .. } = huber(delta.clone(), limit);
            [losses.clone(), delta.grad(&losses.sum().backward()).unwrap(), errors].map(values)
        };
        assert_eq!(of(1.0), [[2.5, 0.125, 1.5], [-1.0, 0.5, 1.0], [1.0, 0.5, 1.0]]);
        assert_eq!(of(f32::INFINITY), [[4.5, 0.125, 2.0], [-3.0, 0.5, 2.0], [3.0, 0.5, 2.0]]);
    }
}
