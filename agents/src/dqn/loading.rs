//! Starting a DQN agent from saved weights. After an error, nothing has changed.

use rlburn_core::Result;
use rlburn_models::{QModel, QNetwork, WeightsFile};

use crate::{DqnAgent, OffPolicyAgent};

impl<N: QNetwork> DqnAgent<N> {
    /// Takes the whole online network from a file of ours or of rlpyt's. The target becomes a copy of it.
    pub fn load_all(&mut self, file: &WeightsFile) -> Result<()> {
        file.own().map_or(Ok(()), |own| own.check_fits(&self.spec)).map_err(|error| file.refusal(error))?;
        file.load_all(self.online.network_mut())?;
        self.update_target(1.0);
        Ok(())
    }
}

impl DqnAgent<QModel> {
    /// Takes the convolutions, as [`WeightsFile::load_conv`] finds them, and leaves the head as it is. The target becomes
    /// a copy of the online network.
    pub fn load_conv(&mut self, file: &WeightsFile, prefix: Option<&str>) -> Result<()> {
        file.load_conv(prefix, self.online.network_mut().conv_mut()?)?;
        self.update_target(1.0);
        Ok(())
    }
}
