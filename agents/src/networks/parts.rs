//! An agent's networks as one list, whatever their types.

use rlburn_core::settings::Table;
use rlburn_core::{Error, Result, StateReader, StateWriter, Values};
use rlburn_models::{Device, Network, StateDict, WeightsFile};

/// The networks that [`Networks::parts`](crate::Networks::parts) lists.
#[derive(Default)]
pub struct Parts<'a> {
    /// With a name if it acts.
    networks: Vec<(Option<&'static str>, &'a mut dyn AnyNetwork)>,
}

impl<'a> Parts<'a> {
    /// Adds one that acting needs. In a file of weights, its keys start with `name`.
    #[must_use]
    pub fn acting(mut self, name: &'static str, network: &'a mut impl Network) -> Self {
        self.networks.push((Some(name), network));
        self
    }

    /// Adds one that only learning needs.
    #[must_use]
    pub fn learning(mut self, network: &'a mut impl Network) -> Self {
        self.networks.push((None, network));
        self
    }

    pub(super) fn all(self) -> impl Iterator<Item = &'a mut dyn AnyNetwork> {
        self.networks.into_iter().map(|(_, network)| network)
    }

    pub(super) fn those_that_act(self) -> impl Iterator<Item = (&'static str, &'a mut dyn AnyNetwork)> {
        self.networks.into_iter().filter_map(|(name, network)| Some((name?, network)))
    }

    pub(super) fn device(self) -> Result<Device> {
        let device = self.all().find_map(|network| network.device());
        device.map(Device::without_autodiff).ok_or_else(|| Error::Invalid("the networks have no parameters".into()))
    }

    /// Loads those that act.
    pub(super) fn import(self, file: &WeightsFile) -> Result<()> {
        let tensors = file.network();
        let mut left_over: Vec<&str> = tensors.entries.iter().map(|entry| entry.key.as_str()).collect();
        for (name, network) in self.those_that_act() {
            let prefix = format!("{name}.");
            network.import(file, &prefix).map_err(|error| Error::Invalid(format!("in `{name}`, {error}")))?;
            left_over.retain(|key| !key.starts_with(&prefix));
        }
        left_over
            .first()
            .map_or(Ok(()), |key| Err(Error::Invalid(format!("the weights have `{key}`, but the agent has not"))))
    }

    /// Loads into all that have convolutions. If none has, the first says so.
    pub(super) fn load_conv(self, file: &WeightsFile, prefix: Option<&str>) -> Result<()> {
        let wanted = self.all().enumerate().filter_map(|(index, own)| (own.sees_images() || index == 0).then_some(own));
        wanted.into_iter().try_for_each(|network| network.load_conv(file, prefix))
    }
}

/// What an agent does to each of its networks.
pub(super) trait AnyNetwork {
    fn settings(&self) -> Table;
    fn device(&self) -> Option<Device>;
    fn move_to(&mut self, device: &Device);
    fn calibrate(&mut self, observations: Values<'_>);
    fn export(&self) -> StateDict;
    fn import(&mut self, file: &WeightsFile, prefix: &str) -> Result<()>;
    fn sees_images(&mut self) -> bool;
    fn load_conv(&mut self, file: &WeightsFile, prefix: Option<&str>) -> Result<()>;
    fn save_state(&self, state: &mut StateWriter) -> Result<()>;
    fn restore_state(&mut self, state: &mut StateReader) -> Result<()>;
}

impl<N: Network> AnyNetwork for N {
    fn settings(&self) -> Table {
        Network::settings(self)
    }

    fn device(&self) -> Option<Device> {
        self.devices().pop()
    }

    fn move_to(&mut self, device: &Device) {
        *self = self.clone().fork(device);
    }

    fn calibrate(&mut self, observations: Values<'_>) {
        Network::calibrate(self, observations);
    }

    fn export(&self) -> StateDict {
        Network::export(self)
    }

    fn import(&mut self, file: &WeightsFile, prefix: &str) -> Result<()> {
        Network::import(self, &file.tensors_for(prefix, self))
    }

    fn sees_images(&mut self) -> bool {
        !self.convolutions_mut().is_empty()
    }

    fn load_conv(&mut self, file: &WeightsFile, prefix: Option<&str>) -> Result<()> {
        file.load_conv(prefix, self)
    }

    fn save_state(&self, state: &mut StateWriter) -> Result<()> {
        Network::save_state(self, state)
    }

    fn restore_state(&mut self, state: &mut StateReader) -> Result<()> {
        Network::restore_state(self, state)
    }
}
