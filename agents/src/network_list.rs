//! An agent's networks as one list, whatever their types: how every agent moves, saves and loads them.

use rlburn_core::settings::Table;
use rlburn_core::{EnvSpec, Error, Result, StateReader, StateWriter, Values};
use rlburn_models::{Device, Network, Normalizer, StateDict, Weights, WeightsFile};

/// The name of a network whose keys have no prefix in a file, which may then be another program's.
pub(crate) const UNNAMED: &str = "";

const NORMALIZER: &str = "normalizer";

/// The setting that a file of weights has if its agent normalises observations.
const NORMALIZES: &str = "normalize_observations";

/// The networks that [`Networks::parts`](crate::Networks::parts) lists.
#[derive(Default)]
#[doc(alias = "Parts")]
pub struct NetworkList<'a> {
    /// Each network, with a name if it acts.
    networks: Vec<(Option<&'static str>, &'a mut dyn AnyNetwork)>,
}

impl<'a> NetworkList<'a> {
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

    /// Adds the statistics of the agent's observations, if it keeps any.
    pub(crate) fn with_normalizer(self, normalizer: &'a mut Option<Normalizer>) -> Self {
        match normalizer {
            Some(normalizer) => self.acting(NORMALIZER, normalizer),
            None => self,
        }
    }

    fn all(self) -> impl Iterator<Item = &'a mut dyn AnyNetwork> {
        self.networks.into_iter().map(|(_, network)| network)
    }

    fn those_that_act(self) -> impl Iterator<Item = (&'static str, &'a mut dyn AnyNetwork)> {
        self.networks.into_iter().filter_map(|(name, network)| Some((name?, network)))
    }

    pub(crate) fn device(self) -> Result<Device> {
        let device = self.all().find_map(|network| network.device());
        device.map(Device::without_autodiff).ok_or_else(|| Error::Invalid("the network has no parameters".into()))
    }

    pub(crate) fn move_to(self, device: &Device) {
        self.all().for_each(|network| network.move_to(device));
    }

    pub(crate) fn calibrate(self, observations: Values<'_>) {
        self.all().for_each(|network| network.calibrate(observations));
    }

    pub(crate) fn save(self, state: &mut StateWriter) -> Result<()> {
        self.all().try_for_each(|network| network.save_state(state))
    }

    pub(crate) fn restore(self, state: &mut StateReader) -> Result<()> {
        self.all().try_for_each(|network| network.restore_state(state))
    }

    /// The tensors of all, in order. Several may have one key.
    pub(crate) fn tensors(self) -> StateDict {
        let mut tensors = StateDict::default();
        tensors.entries.extend(self.all().flat_map(|network| network.export().entries));
        tensors
    }

    /// The networks that act, as the weights of an agent of this `kind` and with these `settings`.
    pub(crate) fn weights(self, kind: &str, mut settings: Table, spec: &EnvSpec) -> Weights {
        let mut model = None;
        let mut tensors = StateDict::default();
        for (name, network) in self.those_that_act() {
            model.get_or_insert_with(|| network.settings());
            let own = if name == UNNAMED { network.export() } else { StateDict::join([(name, network.export())]) };
            tensors.entries.extend(own.entries);
            if name == NORMALIZER {
                settings.insert(NORMALIZES.into(), true.into());
                settings.extend(network.settings());
            }
        }
        Weights::new(kind, [settings, model.unwrap_or_default()], tensors, spec)
    }

    /// Loads those that act. An unnamed one takes what the others leave.
    pub(crate) fn load_all(self, file: &WeightsFile) -> Result<()> {
        let mut rest = file.clone();
        let mut unnamed = None;
        for (name, network) in self.those_that_act() {
            if name == UNNAMED {
                unnamed = Some(network);
                continue;
            }
            let prefix = format!("{name}.");
            network.import(file, &prefix).map_err(|error| file.refusal(format!("in `{name}`, {error}")))?;
            rest = rest.without(&prefix);
        }
        match (unnamed, rest.network().entries.first()) {
            (Some(network), _) => network.load_all(&rest),
            (None, Some(entry)) => {
                Err(file.refusal(format!("the weights have `{}`, but the agent has not", entry.key)))
            }
            (None, None) => Ok(()),
        }
    }

    /// Loads into all that have convolutions. If none has, the first says so.
    pub(crate) fn load_conv(self, file: &WeightsFile, prefix: Option<&str>) -> Result<()> {
        let wanted = self.all().enumerate().filter_map(|(index, own)| (own.sees_images() || index == 0).then_some(own));
        wanted.into_iter().try_for_each(|network| network.load_conv(file, prefix))
    }
}

/// What an agent does to each of its networks.
trait AnyNetwork {
    fn settings(&self) -> Table;
    fn device(&self) -> Option<Device>;
    fn move_to(&mut self, device: &Device);
    fn calibrate(&mut self, observations: Values<'_>);
    fn export(&self) -> StateDict;
    fn import(&mut self, file: &WeightsFile, prefix: &str) -> Result<()>;
    fn load_all(&mut self, file: &WeightsFile) -> Result<()>;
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

    fn load_all(&mut self, file: &WeightsFile) -> Result<()> {
        file.load_all(self)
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
