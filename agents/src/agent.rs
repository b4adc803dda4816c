//! What runners and algorithms need of an agent.

use rlburn_core::{ColumnsRef, EnvSpec, Error, Policy, PolicyInput, Ranks, Result, Samples, Seed, Stateful, Values};
use rlburn_models::{Device, Learnable, Network, Normalizer, Observation, StateDict, Upload, Weights, WeightsFile};

/// What an agent is being used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Collecting experience, with scheduled exploration.
    Sample,
    /// Being updated. What it remembers of the sampler's episodes is kept for the next `Sample`.
    Train,
    /// Being scored. It uses other random streams, so that evaluating changes nothing about training.
    Eval,
    /// Being scored as a baseline: an ε-greedy agent then plays at random.
    EvalUntrained,
}

impl Mode {
    pub(crate) fn is_evaluation(self) -> bool {
        matches!(self, Self::Eval | Self::EvalUntrained)
    }

    /// The mode to act on `input` in.
    pub(crate) fn for_input(self, input: &PolicyInput<'_>) -> Self {
        if input.is_evaluation && !self.is_evaluation() { Self::Eval } else { self }
    }
}

/// A policy that has networks.
pub trait Agent: Policy + Stateful + Sized + 'static {
    /// The environments that it is made for.
    fn spec(&self) -> &EnvSpec;

    /// Where its networks are.
    fn device(&self) -> &Device;

    /// Moves its networks.
    fn to_device(&mut self, device: &Device);

    /// Says what the next calls are for. A new agent is in `Sample`.
    fn set_mode(&mut self, mode: Mode);

    /// A copy for another thread to act with, whose random streams come from `seed`.
    fn acting_copy(&self, seed: Seed) -> Self;

    /// Takes the latest weights of the agent that this is a copy of.
    fn refresh(&mut self, original: &Self);

    /// Has each network [calibrate](Network::calibrate) itself. An algorithm calls it once, when learning starts.
    fn calibrate(&mut self, _observations: Values<'_>) {}

    /// Copies observations and their `columns` to its device, in the form that its networks are to be given.
    fn observe_with(&self, observations: Values<'_>, columns: ColumnsRef<'_>) -> Result<Observation> {
        Observation::of(self.spec(), observations, columns, self.device())
    }

    /// As [`observe_with`](Self::observe_with), as a part of a larger upload if that takes no computing.
    #[doc(hidden)]
    fn observe_in(&self, _: &mut Upload<'_>, observations: Values<'_>, columns: ColumnsRef<'_>) -> Result<Observation> {
        self.observe_with(observations, columns)
    }

    /// The running statistics of its observations, if it normalises them.
    #[doc(hidden)]
    fn normalizer_mut(&mut self) -> Option<&mut Normalizer> {
        None
    }

    /// If it normalises its observations, adds those of a batch on each of the `ranks` to its statistics. An algorithm
    /// calls it once for each batch.
    fn update_normalizer(&mut self, samples: &Samples, ranks: &Ranks) -> Result<()> {
        if self.normalizer_mut().is_none() {
            return Ok(());
        }
        let values = ranks.gather(Normalizer::observed_values(self.spec(), samples)?)?.concat();
        self.normalizer_mut().into_iter().for_each(|normalizer| normalizer.note_values(&values));
        Ok(())
    }

    /// Is told that `number` updates have been made, and that the next is due at this step. An algorithm calls it
    /// before each.
    fn begin_update(&mut self, _number: u64, _steps: u64) {}

    /// All that acting needs, for a file.
    fn weights(&self) -> Weights;

    /// The tensors of all its networks, with those that only learning needs.
    #[doc(hidden)]
    fn all_tensors(&self) -> StateDict {
        self.weights().tensors
    }

    /// Takes such weights from a file. Targets become copies of their networks. After an error, nothing has changed.
    fn load_all(&mut self, file: &WeightsFile) -> Result<()> {
        Err(file.refusal("this agent does not load weights"))
    }

    /// Takes the convolutions, as [`WeightsFile::load_conv`] finds them, into each network that has any, and leaves the
    /// rest as it is. Targets become copies of their networks. After an error, nothing has changed.
    fn load_conv(&mut self, file: &WeightsFile, _prefix: Option<&str>) -> Result<()> {
        Err(file.refusal("this agent does not load convolutions"))
    }
}

/// An agent with an online network, which is trained, and a target that follows it.
pub trait OffPolicyAgent: Agent {
    /// The type of the online network.
    type Network: Network;

    /// The online network.
    fn online_mut(&mut self) -> &mut Learnable<Self::Network>;

    /// `θ̄ ← τθ + (1 − τ)θ̄`: a `tau` of 1 copies the online network, and 0 changes nothing.
    fn update_target(&mut self, tau: f64);

    /// Is called after each update of the online network, to sample new noise and to keep running statistics.
    fn finish_update(&mut self) {}

    /// Initialises the online network's head anew, and moves its torso by the fraction `perturbation` towards new
    /// weights. The target becomes a copy.
    #[doc(hidden)]
    fn reset(&mut self, _perturbation: f64) -> Result<()> {
        Err(Error::setting("algo.reset_every", "must be 0 for this algorithm: it is for `dqn`, `r2d1` and `ceer`"))
    }
}
