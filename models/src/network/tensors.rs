//! From a network's parameters to named tensors, and back.

use rlburn_core::{Error, Result};

use super::Network;
use crate::layout::{self, Slot};
use crate::{AnyTensor, Entry, StateDict, parameters};

fn slots<N: Network>(network: &N, key: impl Fn(&N, &str) -> String) -> Vec<Slot> {
    layout::slots(network).into_iter().map(|slot| Slot { key: key(network, &slot.key), ..slot }).collect()
}

impl StateDict {
    /// The network's parameters, exactly. [`Network::export`] gives what other programs should be handed.
    pub fn of(network: &impl Network) -> Self {
        let entry = |slot: Slot| {
            let ours = slot.tensor.values();
            let values = slot.order(&slot.axes).into_iter().map(|index| ours[index]).collect();
            Entry { shape: slot.shape(&slot.axes), key: slot.key, values }
        };
        Self { entries: slots(network, Network::key).into_iter().map(entry).collect() }
    }

    /// Sets the network's parameters. If any tensor is missing, left over or of another shape, nothing changes.
    pub fn load_into(&self, network: &mut impl Network) -> Result<()> {
        self.load_by(network, Network::key)
    }

    /// As `load_into`, with other keys than the network's own.
    pub(crate) fn load_by<N: Network>(&self, network: &mut N, key: impl Fn(&N, &str) -> String) -> Result<()> {
        let slots = slots(network, key);
        let tensors = slots.iter().map(|slot| self.tensor_for(slot)).collect::<Result<Vec<_>>>()?;
        if let Some(extra) = self.entries.iter().find(|entry| slots.iter().all(|slot| slot.key != entry.key)) {
            return Err(Error::Invalid(format!(
                "the weights have `{}` {:?}, but the network has not",
                extra.key, extra.shape
            )));
        }
        parameters::replace(network, tensors);
        Ok(())
    }

    /// Tensors of `network` that 0.1.0 stored, in today's layouts. It permuted those of any struct that was named like
    /// one of our layers.
    pub(crate) fn upgraded(mut self, network: &impl Network) -> Self {
        for slot in slots(network, Network::key).iter().filter(|slot| slot.axes != slot.axes_by_name) {
            let order = slot.order(&slot.axes_by_name);
            let is_its = |entry: &&mut Entry| {
                entry.key == slot.key
                    && entry.shape == slot.shape(&slot.axes_by_name)
                    && entry.values.len() == order.len()
            };
            if let Some(entry) = self.entries.iter_mut().find(is_its) {
                let stored = entry.values.clone();
                order.iter().zip(stored).for_each(|(&index, value)| entry.values[index] = value);
                entry.shape = slot.tensor.shape();
            }
        }
        self
    }

    fn tensor_for(&self, slot: &Slot) -> Result<AnyTensor> {
        let (key, shape) = (&slot.key, slot.shape(&slot.axes));
        let entry = self.get(key).ok_or_else(|| Error::Invalid(format!("the weights lack `{key}` {shape:?}")))?;
        if entry.shape != shape || entry.values.len() != shape.iter().product::<usize>() {
            return Err(Error::Invalid(format!(
                "`{key}` is {:?} in the weights, but {shape:?} in the network",
                entry.shape
            )));
        }
        if !entry.values.iter().all(|value| value.is_finite()) {
            return Err(Error::Invalid(format!("`{key}` has a weight that is not finite")));
        }
        let mut ours = vec![0.0; entry.values.len()];
        slot.order(&slot.axes).into_iter().zip(&entry.values).for_each(|(index, value)| ours[index] = *value);
        Ok(AnyTensor::from_values(&ours, &slot.tensor.shape(), &slot.device))
    }
}
