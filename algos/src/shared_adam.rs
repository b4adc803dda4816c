//! One Adam state and one set of weights, for several threads (Mnih et al. 2016).

use std::sync::Arc;

use rlburn_core::{Result, StateReader, StateWriter, Stateful};
use rlburn_models::{AnyTensor, Gradients, Tensor};

use crate::shared_optimizer::Shared;
use crate::{Adam, AdamConfig, Optimizer, SharedOptimizer};

impl AdamConfig {
    /// Checks the settings, and gives a handle on one shared state for each of `workers` threads.
    ///
    /// As in A3C, ε is added before the bias correction: `θ ← θ − rate · √(1 − β₂ᵏ) / (1 − β₁ᵏ) · m / (√v + ε)`.
    pub fn init_shared(&self, workers: usize) -> Result<Vec<SharedAdam>> {
        let shared = Shared::new(self.init()?.with_uncorrected_epsilon());
        let handles = SharedOptimizer::handles(shared.clone(), workers);
        Ok(handles.into_iter().map(|handle| SharedAdam { handle, shared: shared.clone() }).collect())
    }
}

/// One worker's handle on shared weights and their Adam state, from [`AdamConfig::init_shared`].
///
/// It is a [`SharedOptimizer`] that also counts its steps. Like that, it must be stepped from a thread that has a rayon
/// pool to itself.
#[derive(Debug)]
pub struct SharedAdam {
    handle: SharedOptimizer,
    /// What `handle` refers to, with the optimizer's type known.
    shared: Arc<Shared<Adam>>,
}

impl SharedAdam {
    /// The steps that all workers together have taken: k.
    pub fn count(&self) -> u64 {
        self.shared.lock().optimizer.count()
    }
}

impl Optimizer for SharedAdam {
    fn step(&mut self, parameters: &mut [AnyTensor], gradients: &Gradients, steps: u64) -> Result<Tensor<1>> {
        self.handle.step(parameters, gradients, steps)
    }

    fn pull(&self, parameters: &mut [AnyTensor]) {
        self.handle.pull(parameters);
    }

    fn reset(&mut self) {
        self.handle.reset();
    }

    fn learning_rate(&self, steps: u64) -> Option<f64> {
        self.handle.learning_rate(steps)
    }
}

/// The weights are the agent's to save, once it has [pulled](Optimizer::pull) them.
impl Stateful for SharedAdam {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        self.handle.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        self.handle.restore(state)
    }
}

#[cfg(test)]
mod tests {
    use rlburn_core::Schedule;
    use rlburn_models::Device;

    use super::*;

    fn one(value: f32) -> AnyTensor {
        AnyTensor::from_values(&[value], &[1], &Device::flex())
    }

    fn config() -> AdamConfig {
        AdamConfig::default().learning_rate(Schedule::constant(1.0)).epsilon(1e-8).max_gradient_norm(f64::INFINITY)
    }

    /// With ε added after the bias correction, the step would be 0.5.
    #[test]
    fn epsilon_is_added_before_the_bias_correction() {
        let mut weight = [one(0.0)];
        config().init_shared(1).unwrap()[0].step(&mut weight, &vec![Some(one(1e-8))], 0).unwrap();
        assert!((weight[0].values()[0] + 0.03065).abs() < 1e-5);
    }

    /// A constant gradient makes each step as long as the learning rate.
    #[test]
    fn no_step_of_any_worker_is_lost() {
        for (workers, steps) in [(2, 1), (6, 300)] {
            let mut handles = config().init_shared(workers).unwrap();
            std::thread::scope(|scope| {
                for handle in &mut handles {
                    let mut own = [one(0.0)];
                    scope.spawn(move || {
                        (0..steps).for_each(|_| drop(handle.step(&mut own, &vec![Some(one(2.0))], 0).unwrap()))
                    });
                }
            });
            let (mut latest, count) = ([one(0.0)], workers * steps);
            handles[1].pull(&mut latest);
            assert_eq!(handles[0].count(), count as u64);
            assert!((latest[0].values()[0] + count as f32).abs() < 0.2, "{:?}", latest[0].values());
        }
    }

    /// With the old moments, the second step would be far shorter.
    #[test]
    fn after_a_reset_it_steps_from_the_new_weights_with_new_moments() {
        let mut adam = config().init_shared(1).unwrap().remove(0);
        adam.step(&mut [one(0.0)], &vec![Some(one(1.0))], 0).unwrap();
        adam.reset();
        let mut weight = [one(5.0)];
        adam.step(&mut weight, &vec![Some(one(-1.0))], 0).unwrap();
        assert!((weight[0].values()[0] - 6.0).abs() < 1e-5);
    }

    /// The gradient is 1 + 0.5 · −4. Without the decay, the weight would fall.
    #[test]
    fn weight_decay_is_added_to_the_gradient() {
        let mut weight = [one(-4.0)];
        config().weight_decay(0.5).init_shared(1).unwrap()[0].step(&mut weight, &vec![Some(one(1.0))], 0).unwrap();
        assert!((weight[0].values()[0] + 3.0).abs() < 1e-5);
    }
}
