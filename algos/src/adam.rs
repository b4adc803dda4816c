//! Adam (Kingma and Ba 2015), as PyTorch has it, after clipping by one norm over all gradients.

use rlburn_core::settings::{positive, within};
use rlburn_core::{Error, Result, Schedule, StateReader, StateWriter, Stateful, settings};
use rlburn_kernels::{AdamStep, Moments, global_norm};
use rlburn_models::{AnyTensor, Gradients, Tensor};
use serde::{Deserialize, Serialize};

use crate::Optimizer;

settings! {
    /// How gradients become steps. The defaults are those of rlpyt's DQN.
    pub struct AdamConfig {
        /// The size of a step.
        learning_rate: Schedule = Schedule::constant(2.5e-4),
        /// How slowly the averages of the gradient and of its square change.
        betas: [f64; 2] = [0.9, 0.999],
        /// Added to the root of the average square. rlpyt takes 0.01 over the batch size.
        epsilon: f64 = 0.01 / 32.0,
        /// Gradients are scaled down to this norm, taken over all of them. `inf` turns that off.
        max_gradient_norm: f64 = 10.0,
        /// This share of each weight is added to its gradient, before any clipping.
        weight_decay: f64 = 0.0,
    }
}

impl AdamConfig {
    /// Checks the settings.
    pub fn init(&self) -> Result<Adam> {
        self.learning_rate.check("optimizer.learning_rate", 10.0)?;
        self.betas.iter().try_for_each(|&beta| within("optimizer.betas", beta, 0.0..1.0))?;
        within("optimizer.epsilon", self.epsilon, 1e-12..=10.0)?;
        positive("optimizer.max_gradient_norm", self.max_gradient_norm, f64::INFINITY)?;
        within("optimizer.weight_decay", self.weight_decay, 0.0..=10.0)?;
        Ok(Adam { config: self.clone(), corrects_epsilon: true, count: 0, moments: Vec::new() })
    }
}

/// The Adam optimizer, built by [`AdamConfig::init`]. Its averages live on the device of the parameters.
#[derive(Debug)]
pub struct Adam {
    config: AdamConfig,
    corrects_epsilon: bool,
    count: u64,
    /// For each parameter, from the first step on.
    moments: Vec<Averages>,
}

/// The moments of one parameter.
#[derive(Debug)]
enum Averages {
    /// Restored ones wait here until a step shows the device. They are empty until the parameter has had a gradient.
    Waiting([Vec<f32>; 2]),
    Placed(Box<Moments>),
}

impl Averages {
    fn values(&self) -> [Vec<f32>; 2] {
        match self {
            Self::Waiting(values) => values.clone(),
            Self::Placed(moments) => [moments.first.values(), moments.second.values()],
        }
    }

    /// Moves them to where `parameter` is, if they are elsewhere.
    fn beside(&mut self, parameter: &AnyTensor) -> Result<&mut Moments> {
        if !matches!(self, Self::Placed(moments) if moments.first.is_like(parameter)) {
            let ([first, second], len) = (self.values(), parameter.shape().iter().product::<usize>());
            *self = Self::Placed(Box::new(match [first.len(), second.len()] {
                [0, 0] => Moments::zeros_like(parameter),
                lens if lens == [len; 2] => {
                    Moments { first: parameter.with_values(&first), second: parameter.with_values(&second) }
                }
                _ => return Err(another_network()),
            }));
        }
        if let Self::Placed(moments) = self { Ok(moments) } else { Err(another_network()) }
    }
}

fn another_network() -> Error {
    Error::Invalid("this optimizer has been stepping a network of another shape".into())
}

impl Adam {
    /// Has ε added to `√v` rather than to `√v̂`.
    pub(crate) fn with_uncorrected_epsilon(self) -> Self {
        Self { corrects_epsilon: false, ..self }
    }

    pub(crate) fn count(&self) -> u64 {
        self.count
    }
}

impl Optimizer for Adam {
    fn step(&mut self, parameters: &mut [AnyTensor], gradients: &Gradients, steps: u64) -> Result<Tensor<1>> {
        if gradients.len() != parameters.len() || gradients.iter().all(Option::is_none) {
            return Err(Error::Invalid("the loss has no gradient for the network that is being trained".into()));
        }
        if self.moments.is_empty() {
            self.moments.resize_with(parameters.len(), || Averages::Waiting(Default::default()));
        } else if self.moments.len() != parameters.len() {
            return Err(another_network());
        }
        let AdamConfig { ref learning_rate, betas, mut epsilon, max_gradient_norm, weight_decay } = self.config;
        let decayed = |(gradient, parameter): (&Option<AnyTensor>, &AnyTensor)| {
            Some(gradient.as_ref()?.plus(parameter, weight_decay as f32))
        };
        let decayed = (weight_decay > 0.0).then(|| gradients.iter().zip(&*parameters).map(decayed).collect());
        let gradients = decayed.as_ref().unwrap_or(gradients);

        self.count += 1;
        if !self.corrects_epsilon {
            epsilon /= (1.0 - betas[1].powf(self.count as f64)).sqrt();
        }
        let norm = global_norm(gradients.iter().flatten());
        let step = AdamStep::new(learning_rate.at(steps), betas, epsilon, self.count);
        let step = step.clipped(norm.clone(), max_gradient_norm as f32);
        for ((parameter, gradient), moments) in parameters.iter_mut().zip(gradients).zip(&mut self.moments) {
            if let Some(gradient) = gradient {
                let moments = moments.beside(parameter)?;
                step.apply(parameter, gradient, moments);
            }
        }
        Ok(norm)
    }

    fn learning_rate(&self, steps: u64) -> Option<f64> {
        Some(self.config.learning_rate.at(steps))
    }
}

/// What precedes the moments of each parameter in a checkpoint.
#[derive(Serialize, Deserialize)]
struct AdamV1 {
    count: u64,
    parameters: usize,
}

impl Stateful for Adam {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("adam", 1)?;
        state.settings(&self.config)?;
        state.value(&AdamV1 { count: self.count, parameters: self.moments.len() })?;
        self.moments.iter().try_for_each(|moments| state.value(&moments.values()))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("adam", 1)?;
        state.settings("optimizer", &self.config)?;
        let AdamV1 { count, parameters } = state.value()?;
        self.moments = (0..parameters).map(|_| state.value().map(Averages::Waiting)).collect::<Result<_>>()?;
        self.count = count;
        Ok(())
    }
}
