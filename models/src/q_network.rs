//! Networks that value each discrete action: what they are shown, and what they give.

use rlburn_core::{Error, Result, Seed, Values};
use rlburn_kernels::dense;

use crate::burn::tensor::activation::log_softmax;
use crate::{Activation, Device, Network, Observation, Quantiles, Support, Tensor, Upload, tensor};

/// A network that values each discrete action. Only `forward` has no default.
pub trait QNetwork: Network {
    /// One pass over `N` observations. For a plain network, `q.into()` makes the output.
    fn forward(&self, input: QInput<'_>) -> QOutput;

    /// The returns that it gives probabilities to, if it is categorical.
    fn support(&self) -> Option<Support> {
        None
    }

    /// M, the quantiles that it gives for each action, or 0 if it gives none.
    fn quantiles(&self) -> usize {
        0
    }

    /// S, the floats in its recurrent state, or 0 if it has none.
    fn state_size(&self) -> usize {
        0
    }

    /// The shape of what its torso makes of one observation, if it gives that and takes it back as
    /// [`Observation::Latent`].
    fn latent_shape(&self) -> Option<Vec<usize>> {
        None
    }

    /// Whether training leaves its torso as it is, so that a latent stays true.
    fn has_frozen_torso(&self) -> bool {
        false
    }

    /// Is shown the latents of each batch that it was trained on, for running statistics.
    fn note_latents(&mut self, _latents: Tensor<2>) {}

    /// A network whose head is initialised anew from `seed`, and whose torso has moved by the fraction `perturbation`
    /// towards new weights.
    #[doc(hidden)]
    fn shrunk_and_perturbed(&self, _seed: Seed, _perturbation: f64) -> Result<Self> {
        Err(Error::setting(
            "algo.reset_every",
            "must be 0 with a network of your own; a torso of your own can be reset",
        ))
    }

    /// What may make its passes depend on more than its parameters and inputs, which a CUDA graph would not repeat.
    #[doc(hidden)]
    fn obstacle_to_graphs(&self) -> Option<&'static str> {
        Some("a network of your own")
    }
}

/// What a Q-network is shown. `&observation` converts into one.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct QInput<'a> {
    /// `[N, ...]`. With a history of `B` sequences, these are their `N / B` steps, with time first.
    pub observation: &'a Observation,
    /// What came before. With none, each observation starts an episode.
    pub history: Option<&'a History>,
    /// What noisy layers and implicit quantiles sample from. With none, they use mean weights and evenly spaced levels.
    pub noise: Option<Seed>,
}

impl<'a> QInput<'a> {
    /// Observations that follow a history.
    pub fn after(history: &'a History, observation: &'a Observation) -> Self {
        Self { history: Some(history), ..observation.into() }
    }
}

impl<'a> From<&'a Observation> for QInput<'a> {
    fn from(observation: &'a Observation) -> Self {
        Self { observation, history: None, noise: None }
    }
}

/// What a recurrent network knows of the past, in `B` sequences of `N` observations in all.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct History {
    /// `[N, A + 1]`: the action before each observation, one-hot, and then its reward.
    pub previous: Tensor<2>,
    /// `[B, S]`: the recurrent state before the first step.
    pub state: Tensor<2>,
}

impl History {
    /// From the action, one of `actions`, and the reward before each observation.
    pub fn new(prev_action: Values<'_>, prev_reward: &[f32], actions: usize, state: Tensor<2>) -> Result<Self> {
        let device = state.device();
        Self::upload(prev_action, prev_reward, actions, state, &mut Upload::separately(&device))
    }

    /// As [`new`](Self::new), as a part of a larger upload.
    #[doc(hidden)]
    pub fn upload(
        prev_action: Values<'_>,
        prev_reward: &[f32],
        actions: usize,
        state: Tensor<2>,
        upload: &mut Upload<'_>,
    ) -> Result<Self> {
        let mut previous = vec![0.0; prev_reward.len() * (actions + 1)];
        for (row, (action, reward)) in
            previous.chunks_mut(actions + 1).zip(prev_action.as_slice::<i64>()?.iter().zip(prev_reward))
        {
            (row[Values::new(&[*action]).choice(actions)?], row[actions]) = (1.0, *reward);
        }
        Ok(Self { previous: upload.tensor(&previous, [prev_reward.len(), actions + 1]), state })
    }

    /// The start of `count` episodes: action 0, reward 0, and a state of zeros.
    pub fn start(count: usize, actions: usize, state_size: usize, device: &Device) -> Self {
        let previous: Vec<f32> =
            (0..count * (actions + 1)).map(|index| f32::from(index % (actions + 1) == 0)).collect();
        Self {
            previous: tensor(&previous, [count, actions + 1], device),
            state: Tensor::zeros([count, state_size], device),
        }
    }

    /// A copy of these steps that starts from another recurrent state.
    #[must_use]
    pub fn with_state(&self, state: Tensor<2>) -> Self {
        Self { previous: self.previous.clone(), state }
    }
}

/// What a Q-network gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QOutput {
    /// `[N, A]`
    pub q: Tensor<2>,
    /// `[N, A, atoms]`, if the network is categorical. Q is their mean.
    pub log_probabilities: Option<Tensor<3>>,
    /// The quantiles of the return, if the network gives those. Q is their mean.
    pub quantiles: Option<Quantiles>,
    /// `[B, S]`, after the last step, if the network is recurrent.
    pub state: Option<Tensor<2>>,
    /// `[N, F]`: the torso's output, flattened.
    pub latent: Option<Tensor<2>>,
}

impl From<Tensor<2>> for QOutput {
    fn from(q: Tensor<2>) -> Self {
        Self { q, log_probabilities: None, quantiles: None, state: None, latent: None }
    }
}

/// Q is the mean of the quantiles.
impl From<Quantiles> for QOutput {
    fn from(quantiles: Quantiles) -> Self {
        let [rows, actions, _] = quantiles.values.dims();
        let q = quantiles.values.clone().mean_dim(2).reshape([rows, actions]);
        Self { quantiles: Some(quantiles), ..q.into() }
    }
}

impl Support {
    /// `p = softmax(logits)` and `Q = Σ z p`, for `logits` `[N, A × atoms]`.
    pub fn output(self, logits: Tensor<2>) -> QOutput {
        let ([rows, width], returns) = (logits.dims(), self.returns(&logits.device().without_autodiff()));
        let actions = width / self.atoms;
        let log_probabilities = log_softmax(logits.reshape([rows * actions, self.atoms]), 1);
        let q = dense(log_probabilities.clone().exp(), returns.reshape([self.atoms, 1]), None, Activation::Identity);
        let log_probabilities = Some(log_probabilities.reshape([rows, actions, self.atoms]));
        QOutput { log_probabilities, ..q.reshape([rows, actions]).into() }
    }
}
