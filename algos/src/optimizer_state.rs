//! The running averages that an optimizer keeps for each parameter. They follow the parameters from device to device.

use std::fmt::Debug;

use rlburn_core::{Error, Result, StateReader, StateWriter};
use rlburn_kernels::Stepped;
use rlburn_models::{AnyTensor, Gradients};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// An optimizer's tensors for one parameter, each of that parameter's shape.
pub(crate) trait Averages: Sized {
    /// Their layout in a checkpoint. The default stands for a parameter that has had no gradient yet.
    type Stored: Clone + Debug + Default + Serialize + DeserializeOwned;

    /// Copies their values to the host.
    fn stored(&self) -> Self::Stored;

    /// Whether they have the shape and the device of `parameter`.
    fn is_like(&self, parameter: &AnyTensor) -> bool;
}

/// The averages of every parameter, from the first step on.
#[derive(Debug)]
pub(crate) struct OptimizerState<A: Averages> {
    slots: Vec<Slot<A>>,
}

#[derive(Debug)]
enum Slot<A: Averages> {
    /// New and restored averages wait on the host until a step shows the device.
    Waiting(A::Stored),
    Placed(Box<A>),
}

impl<A: Averages> Slot<A> {
    fn stored(&self) -> A::Stored {
        match self {
            Self::Waiting(stored) => stored.clone(),
            Self::Placed(averages) => averages.stored(),
        }
    }
}

impl<A: Averages> OptimizerState<A> {
    pub(crate) fn new() -> Self {
        Self { slots: Vec::new() }
    }

    /// The number of parameters, which is 0 before the first step.
    pub(crate) fn parameters(&self) -> usize {
        self.slots.len()
    }

    /// The averages that are on a device.
    pub(crate) fn placed(&self) -> impl Iterator<Item = &A> {
        self.slots.iter().filter_map(|slot| if let Slot::Placed(averages) = slot { Some(&**averages) } else { None })
    }

    /// Each parameter that has a gradient, with that and its averages. Averages that are not yet on the parameter's
    /// device are first built there by `place`.
    pub(crate) fn beside<'a>(
        &'a mut self,
        parameters: &'a mut [AnyTensor],
        gradients: &'a Gradients,
        place: impl Fn(A::Stored, &AnyTensor) -> Result<A>,
    ) -> Result<Vec<Stepped<'a, A>>> {
        if self.slots.is_empty() {
            self.slots.resize_with(parameters.len(), || Slot::Waiting(A::Stored::default()));
        } else if self.slots.len() != parameters.len() {
            return Err(another_network());
        }
        let mut stepped = Vec::with_capacity(parameters.len());
        for ((weight, gradient), slot) in parameters.iter_mut().zip(gradients).zip(&mut self.slots) {
            let Some(gradient) = gradient else { continue };
            if !matches!(slot, Slot::Placed(averages) if averages.is_like(weight)) {
                *slot = Slot::Placed(Box::new(place(slot.stored(), weight)?));
            }
            if let Slot::Placed(averages) = slot {
                stepped.push(Stepped { weight, gradient, averages: &mut **averages });
            }
        }
        Ok(stepped)
    }

    /// Writes one block for each parameter.
    pub(crate) fn write(&self, state: &mut StateWriter) -> Result<()> {
        self.slots.iter().try_for_each(|slot| state.value(&slot.stored()))
    }

    /// Reads the blocks of this many parameters, and refuses one that is not `is_valid`.
    pub(crate) fn read(
        state: &mut StateReader,
        parameters: usize,
        is_valid: impl Fn(&A::Stored) -> bool,
    ) -> Result<Self> {
        let mut slots = Vec::new();
        for index in 0..parameters {
            let stored = state.value()?;
            if !is_valid(&stored) {
                return Err(Error::State(format!("the optimizer's averages for parameter {index} are damaged")));
            }
            slots.push(Slot::Waiting(stored));
        }
        Ok(Self { slots })
    }
}

/// One stored average, as a tensor with the shape and the device of `parameter`. An empty one starts at zero.
pub(crate) fn tensor_like(parameter: &AnyTensor, stored: &[f32]) -> Result<AnyTensor> {
    let len = parameter.shape().iter().product();
    match stored.len() {
        0 => Ok(parameter.with_values(&vec![0.0; len])),
        found if found == len => Ok(parameter.with_values(stored)),
        _ => Err(another_network()),
    }
}

fn another_network() -> Error {
    Error::Invalid("this optimizer has been stepping a network of another shape".into())
}
