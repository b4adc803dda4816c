//! The target of Munchausen DQN (Vieillard et al. 2020).

use rlburn_models::{Categorical, Tensor};

use super::DqnConfig;
use super::target::{NextAction, Target};
use crate::Minibatch;

/// `R + α max(τ ln π(a | s), floor) + discount · Σ π(a′ | s′) (Z̄(s′, a′) − τ ln π(a′ | s′))`
///
/// π is the softmax of `q / τ` at s, and of `next_q / τ` at s′. Both are `[N, A]`.
pub(super) fn target<'a>(config: &DqnConfig, q: Tensor<2>, next_q: Tensor<2>, batch: &'a Minibatch) -> Target<'a> {
    let temperature = config.munchausen_temperature as f32;
    let policy = Categorical::new(q / temperature);
    let next_policy = Categorical::new(next_q / temperature);

    let scaled_log_policy = policy.log_probability(batch.action.clone()) * temperature;
    let bonus = scaled_log_policy.clamp_min(config.munchausen_floor) * config.munchausen_alpha;
    Target {
        reward: batch.target(next_policy.entropy() * temperature) + bonus,
        next_action: NextAction::Soft(next_policy.log_probabilities().exp()),
        batch,
    }
}
