//! One Adam state and one set of weights, for several threads (Mnih et al. 2016).

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rlburn_core::{Result, StateReader, StateWriter, Stateful};
use rlburn_models::{AnyTensor, Gradients, Tensor};

use crate::{Adam, AdamConfig, Optimizer};

impl AdamConfig {
    /// Checks the settings, and gives a handle on one shared state for each of `workers` threads.
    ///
    /// As in A3C, ε is added before the bias correction: `θ ← θ − rate · √(1 − β₂ᵏ) / (1 − β₁ᵏ) · m / (√v + ε)`.
    pub fn init_shared(&self, workers: usize) -> Result<Vec<SharedAdam>> {
        let shared =
            Arc::new(Mutex::new(Shared { adam: self.init()?.with_uncorrected_epsilon(), parameters: Vec::new() }));
        Ok((0..workers).map(|index| SharedAdam { shared: shared.clone(), saves: index == 0 }).collect())
    }
}

/// One worker's handle on shared weights and their Adam state, from [`AdamConfig::init_shared`].
///
/// A step applies the worker's gradients to the shared weights, under a lock, and leaves the worker with the result.
/// The shared weights start as those of the first worker to step. Only the first handle saves the state.
///
/// Step it from a thread that has a rayon pool to itself. In a common pool, the thread that holds the lock may take up
/// another worker's task while it waits for its kernels, and that task would wait for the lock.
#[derive(Debug)]
pub struct SharedAdam {
    shared: Arc<Mutex<Shared>>,
    saves: bool,
}

#[derive(Debug)]
struct Shared {
    adam: Adam,
    /// Those that it has stepped.
    parameters: Vec<Option<AnyTensor>>,
}

impl SharedAdam {
    /// The steps that all workers together have taken: k.
    pub fn count(&self) -> u64 {
        self.lock().adam.count()
    }

    /// A worker's panic ends the run, so the others may as well go on until then.
    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Optimizer for SharedAdam {
    fn step(&mut self, parameters: &mut [AnyTensor], gradients: &Gradients, steps: u64) -> Result<Tensor<1>> {
        let Shared { adam, parameters: shared } = &mut *self.lock();
        shared.resize(parameters.len(), None);
        for (own, shared) in parameters.iter_mut().zip(shared.iter_mut()) {
            shared.take().into_iter().for_each(|shared| *own = shared);
        }
        let norm = adam.step(parameters, gradients, steps);
        for ((own, shared), gradient) in parameters.iter().zip(shared).zip(gradients) {
            *shared = gradient.as_ref().map(|_| own.clone());
        }
        norm
    }

    fn pull(&self, parameters: &mut [AnyTensor]) {
        for (own, shared) in parameters.iter_mut().zip(&self.lock().parameters) {
            shared.iter().for_each(|shared| *own = shared.clone());
        }
    }

    fn learning_rate(&self, steps: u64) -> Option<f64> {
        self.lock().adam.learning_rate(steps)
    }
}

/// The weights are the agent's to save, once it has [pulled](Optimizer::pull) them.
impl Stateful for SharedAdam {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        if self.saves { self.lock().adam.save(state) } else { Ok(()) }
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        let mut shared = self.lock();
        shared.parameters.clear();
        if self.saves { shared.adam.restore(state) } else { Ok(()) }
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

    /// The gradient is 1 + 0.5 · −4. Without the decay, the weight would fall.
    #[test]
    fn weight_decay_is_added_to_the_gradient() {
        let mut weight = [one(-4.0)];
        config().weight_decay(0.5).init_shared(1).unwrap()[0].step(&mut weight, &vec![Some(one(1.0))], 0).unwrap();
        assert!((weight[0].values()[0] + 3.0).abs() < 1e-5);
    }
}
