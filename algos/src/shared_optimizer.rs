//! One optimizer and one set of weights, for several threads (Mnih et al. 2016).

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rlburn_core::{Ranks, Result, StateReader, StateWriter, Stateful};
use rlburn_models::{AnyTensor, Gradients, Tensor};

use crate::Optimizer;

/// One worker's handle on an optimizer and on weights that several threads share, as A3C's do.
///
/// A step applies the worker's gradients to the shared weights, under a lock, and leaves the worker with the result.
/// The shared weights start as those of the first worker to step. Only the first handle saves the optimizer's state.
///
/// Step it from a thread that has a rayon pool to itself. In a common pool, the thread that holds the lock may take up
/// another worker's task while it waits for its kernels, and that task would wait for the lock.
pub struct SharedOptimizer {
    shared: Arc<Shared<dyn Optimizer>>,
    saves: bool,
}

/// What all handles refer to.
#[derive(Debug)]
pub(crate) struct Shared<O: ?Sized>(Mutex<Contents<O>>);

#[derive(Debug)]
pub(crate) struct Contents<O: ?Sized> {
    /// The latest value of each parameter that has been stepped.
    parameters: Vec<Option<AnyTensor>>,
    pub(crate) optimizer: O,
}

impl<O> Shared<O> {
    pub(crate) fn new(optimizer: O) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Contents { parameters: Vec::new(), optimizer })))
    }
}

impl<O: ?Sized> Shared<O> {
    /// Ignores poisoning: a worker's panic ends the run, so the others may as well go on until then.
    pub(crate) fn lock(&self) -> MutexGuard<'_, Contents<O>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl SharedOptimizer {
    /// A handle on `optimizer` for each of `workers` threads.
    pub fn for_workers(optimizer: impl Optimizer + 'static, workers: usize) -> Vec<Self> {
        Self::handles(Shared::new(optimizer), workers)
    }

    pub(crate) fn handles(shared: Arc<Shared<dyn Optimizer>>, workers: usize) -> Vec<Self> {
        (0..workers).map(|index| Self { shared: shared.clone(), saves: index == 0 }).collect()
    }
}

impl fmt::Debug for SharedOptimizer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SharedOptimizer").field("saves", &self.saves).finish_non_exhaustive()
    }
}

impl Optimizer for SharedOptimizer {
    fn step(&mut self, parameters: &mut [AnyTensor], gradients: &Gradients, steps: u64) -> Result<Tensor<1>> {
        let Contents { parameters: shared, optimizer } = &mut *self.shared.lock();
        shared.resize(parameters.len(), None);
        for (own, shared) in parameters.iter_mut().zip(shared.iter_mut()) {
            if let Some(latest) = shared.take() {
                *own = latest;
            }
        }
        let norm = optimizer.step(parameters, gradients, steps);
        for ((own, shared), gradient) in parameters.iter().zip(shared).zip(gradients) {
            *shared = gradient.as_ref().map(|_| own.clone());
        }
        norm
    }

    fn pull(&self, parameters: &mut [AnyTensor]) {
        for (own, shared) in parameters.iter_mut().zip(&self.shared.lock().parameters) {
            if let Some(latest) = shared {
                *own = latest.clone();
            }
        }
    }

    /// The shared weights start again too, as those of the next worker to step.
    fn reset(&mut self) {
        let mut shared = self.shared.lock();
        shared.parameters.clear();
        shared.optimizer.reset();
    }

    fn learning_rate(&self, steps: u64) -> Option<f64> {
        self.shared.lock().optimizer.learning_rate(steps)
    }

    fn ranks(&self) -> Ranks {
        self.shared.lock().optimizer.ranks()
    }
}

/// The weights are the agent's to save, once it has [pulled](Optimizer::pull) them.
impl Stateful for SharedOptimizer {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        if self.saves { self.shared.lock().optimizer.save(state) } else { Ok(()) }
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        let mut shared = self.shared.lock();
        shared.parameters.clear();
        if self.saves { shared.optimizer.restore(state) } else { Ok(()) }
    }
}
