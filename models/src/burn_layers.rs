//! What burn's own layers need beyond ours: they sample from a global generator, and some keep running statistics.

use std::sync::{Mutex, PoisonError};

use rand::RngExt;
use rlburn_core::Seed;

use crate::burn::module::{Flag, Module, ModuleVisitor, Param};
use crate::layout::{Slot, slots};
use crate::{AnyTensor, Tensor};

/// Held from the seeding of burn's generator until the weights have been sampled.
static GENERATOR: Mutex<()> = Mutex::new(());

/// The layers that sample from burn's generator in every training pass, as a visitor is told their types.
const STOCHASTIC: [&str; 3] = ["Struct:Dropout", "Struct:GaussianNoise", "Struct:RRelu"];

/// burn initialises a layer when it is first used. This initialises those of `network` now, from `seed`.
pub(crate) fn initialise(network: &impl Module, seed: Seed) {
    struct Initialise(rlburn_core::Rng);
    impl ModuleVisitor for Initialise {
        fn visit_float<const D: usize>(&mut self, parameter: &Param<Tensor<D>>) {
            if !parameter.is_initialized() {
                let _guard = GENERATOR.lock().unwrap_or_else(PoisonError::into_inner);
                parameter.lazy_device().seed(self.0.random());
                parameter.val();
            }
        }
    }
    network.visit(&mut Initialise(seed.derive("burn").rng()));
}

/// A warning, if `network` has random numbers that no seed of ours decides.
pub(crate) fn unseeded_randomness(network: &impl Module) -> Option<String> {
    #[derive(Default)]
    struct Search {
        path: Vec<String>,
        is_in_stochastic_layer: bool,
        found: Option<String>,
    }
    impl ModuleVisitor for Search {
        fn enter_module(&mut self, name: &str, container_type: &str) {
            self.path.push(name.into());
            self.is_in_stochastic_layer = STOCHASTIC.contains(&container_type);
        }

        fn exit_module(&mut self, _: &str, _: &str) {
            self.path.pop();
        }

        fn visit_flag(&mut self, _: &Param<Flag>) {
            if self.is_in_stochastic_layer {
                let layer = self.path[..self.path.len() - 1].join(".");
                self.found = Some(format!("the layer `{layer}` samples from burn's own generator as it trains"));
            }
        }

        fn visit_float<const D: usize>(&mut self, parameter: &Param<Tensor<D>>) {
            if !parameter.is_initialized() && !is_constant(&AnyTensor::new(parameter.val())) {
                let key = self.path.join(".");
                self.found = Some(format!("`{key}` came from burn's own generator, not from `Learnable::seeded`"));
            }
        }
    }
    let mut search = Search::default();
    network.visit(&mut search);
    search.found.map(|cause| format!("{cause}, so one seed will not give one result"))
}

fn is_constant(tensor: &AnyTensor) -> bool {
    tensor.values().windows(2).all(|pair| pair[0] == pair[1])
}

/// A warning, if `trained` has batch normalisation whose statistics are still the initial ones.
pub(crate) fn stuck_statistics(trained: &impl Module) -> Option<String> {
    let is_initial = |slot: &Slot| slot.tensor.values().iter().all(|variance| *variance == 1.0);
    let Slot { key, .. } =
        slots(trained).into_iter().find(|slot| slot.key.ends_with("running_var") && is_initial(slot))?;
    let cure = "burn updates it only if the layer's input tracks gradients, so give a first layer `input.autodiff()`";
    Some(format!("`{key}` does not follow training: {cure}"))
}
