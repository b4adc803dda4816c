//! Adam (Kingma and Ba 2015), as PyTorch has it, after clipping by one norm over all gradients.

use rlburn_core::settings::{positive, within};
use rlburn_core::{Error, Result, Schedule, StateReader, StateWriter, Stateful, settings};
use rlburn_kernels::{AdamStep, Moments, global_norm};
use rlburn_models::{AnyTensor, Gradients, Tensor};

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
    }
}

impl AdamConfig {
    /// Checks the settings.
    pub fn init(&self) -> Result<Adam> {
        self.learning_rate.check("optimizer.learning_rate", 10.0)?;
        self.betas.iter().try_for_each(|&beta| within("optimizer.betas", beta, 0.0..1.0))?;
        within("optimizer.epsilon", self.epsilon, 1e-12..=10.0)?;
        positive("optimizer.max_gradient_norm", self.max_gradient_norm, f64::INFINITY)?;
        Ok(Adam { config: self.clone(), count: 0, moments: Vec::new(), restored: Vec::new() })
    }
}

/// The Adam optimizer, built by [`AdamConfig::init`]. Its averages live on the device of the parameters.
#[derive(Debug)]
pub struct Adam {
    config: AdamConfig,
    count: u64,
    /// For each parameter, from the first step on.
    moments: Vec<Moments>,
    /// Restored moments, which wait here until a step shows the device.
    restored: Vec<[Vec<f32>; 2]>,
}

impl Adam {
    fn prepare(&mut self, parameters: &[AnyTensor]) -> Result<()> {
        let fits = |own: &Moments, parameter: &AnyTensor| own.first.is_like(parameter);
        if self.moments.len() == parameters.len()
            && self.moments.iter().zip(parameters).all(|(own, other)| fits(own, other))
        {
            return Ok(());
        }
        let known = self.averages().collect::<Vec<_>>();
        let lens = parameters.iter().map(|parameter| [parameter.shape().iter().product::<usize>(); 2]);
        if known.is_empty() {
            self.moments = parameters.iter().map(Moments::zeros_like).collect();
        } else if known.iter().map(|pair| pair.each_ref().map(Vec::len)).eq(lens) {
            let place = |([first, second], like): (&[Vec<f32>; 2], &AnyTensor)| Moments {
                first: like.with_values(first),
                second: like.with_values(second),
            };
            self.moments = known.iter().zip(parameters).map(place).collect();
        } else {
            return Err(Error::Invalid("this optimizer has been stepping a network of another shape".into()));
        }
        self.restored.clear();
        Ok(())
    }

    fn averages(&self) -> impl Iterator<Item = [Vec<f32>; 2]> {
        let placed = self.moments.iter().map(|moments| [moments.first.values(), moments.second.values()]);
        placed.chain(self.restored.iter().cloned())
    }
}

impl Optimizer for Adam {
    fn step(&mut self, parameters: &mut [AnyTensor], gradients: &Gradients, steps: u64) -> Result<Tensor<1>> {
        if gradients.len() != parameters.len() || gradients.iter().all(Option::is_none) {
            return Err(Error::Invalid("the loss has no gradient for the network that is being trained".into()));
        }
        let norm = global_norm(gradients.iter().flatten());
        self.prepare(parameters)?;
        self.count += 1;
        let AdamConfig { ref learning_rate, betas, epsilon, max_gradient_norm } = self.config;
        let step = AdamStep::new(learning_rate.at(steps), betas, epsilon, self.count)
            .clipped(norm.clone(), max_gradient_norm as f32);
        for ((parameter, gradient), moments) in parameters.iter_mut().zip(gradients).zip(&mut self.moments) {
            if let Some(gradient) = gradient {
                step.apply(parameter, gradient, moments);
            }
        }
        Ok(norm)
    }
}

impl Stateful for Adam {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("adam", 1)?;
        state.settings(&self.config)?;
        state.value(&(self.count, self.moments.len() + self.restored.len()))?;
        self.averages().try_for_each(|pair| state.value(&pair))
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("adam", 1)?;
        state.settings("optimizer", &self.config)?;
        let (count, parameters): (u64, usize) = state.value()?;
        (self.count, self.moments) = (count, Vec::new());
        self.restored = (0..parameters).map(|_| state.value()).collect::<Result<_>>()?;
        Ok(())
    }
}
