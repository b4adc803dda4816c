//! A network that is being trained.

use std::ops::Deref;

use rlburn_core::Seed;

use crate::burn::module::{Module, ModuleVisitor, Param};
use crate::{AnyTensor, Tensor, burn, burn_layers, parameters};

/// The gradient of each parameter, in the order of the network's fields. One that is frozen or unused has none.
pub type Gradients = Vec<Option<AnyTensor>>;

/// A network whose passes build no graph, unless they go through [`tracked`](Self::tracked).
///
/// Each update tracks fresh leaves, so no two graphs share a node, and threads never meet in burn's bookkeeping.
#[derive(Debug)]
pub struct Learnable<N> {
    network: N,
    /// Shares the network's memory.
    tracked: Option<N>,
    has_been_updated: bool,
    warnings: Vec<String>,
}

impl<N: Module> Learnable<N> {
    /// Takes charge of `network`.
    pub fn new(network: N) -> Self {
        let warnings = Vec::from_iter(burn_layers::unseeded_randomness(&network));
        Self { network: network.valid(), tracked: None, has_been_updated: false, warnings }
    }

    /// As `new`, and initialises any of burn's own layers from `seed`, unless they have been used already.
    pub fn seeded(network: N, seed: Seed) -> Self {
        burn_layers::initialise(&network, seed);
        Self::new(network)
    }

    /// What the user should be told of the network, once.
    #[doc(hidden)]
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    /// The network, for passes whose gradients are wanted.
    pub fn tracked(&mut self) -> &N {
        self.tracked.get_or_insert_with(|| self.network.clone().train())
    }

    /// The gradients of `loss`, through the passes that were tracked since the last call. The network takes the running
    /// statistics that those passes left, as in batch normalisation.
    pub fn backward(&mut self, loss: &Tensor<1>) -> Gradients {
        struct Collect {
            all: burn::tensor::Gradients,
            in_order: Gradients,
            has_buffers: bool,
        }
        impl ModuleVisitor for Collect {
            fn visit_float<const D: usize>(&mut self, parameter: &Param<Tensor<D>>) {
                self.in_order.push(parameter.grad_remove(&mut self.all).map(AnyTensor::new));
                self.has_buffers |= !parameter.is_require_grad();
            }
        }
        let (Some(tracked), true) = (self.tracked.take(), loss.is_tracked()) else { return Vec::new() };
        let mut found = Collect { all: loss.backward(), in_order: Vec::new(), has_buffers: false };
        tracked.visit(&mut found);
        if found.has_buffers {
            self.network = tracked.valid();
            if !self.has_been_updated {
                self.warnings.extend(burn_layers::stuck_statistics(&self.network));
            }
        }
        self.has_been_updated = true;
        found.in_order
    }

    /// Drops the passes that were tracked, whose gradients are not wanted after all.
    #[doc(hidden)]
    pub fn forget_passes(&mut self) {
        self.tracked = None;
    }

    /// Lends the parameters, in the order of the gradients, to be changed in place.
    pub fn change_parameters<R>(&mut self, change: impl FnOnce(&mut [AnyTensor]) -> R) -> R {
        parameters::change(self.network_mut(), change)
    }

    /// The network, to be changed.
    pub fn network_mut(&mut self) -> &mut N {
        self.tracked = None;
        &mut self.network
    }
}

/// The copy shares the network's memory until one of them is changed, and has no passes tracked.
impl<N: Clone> Clone for Learnable<N> {
    fn clone(&self) -> Self {
        Self { network: self.network.clone(), tracked: None, warnings: self.warnings.clone(), ..*self }
    }
}

impl<N> Deref for Learnable<N> {
    type Target = N;

    fn deref(&self) -> &N {
        &self.network
    }
}
