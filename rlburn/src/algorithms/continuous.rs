//! The algorithms that learn continuous actions from replay. Their defaults are Stable-Baselines3's.

use rlburn_agents::{NetworkAgent, SacNetworks, SacNetworksConfig, Td3Networks, Td3NetworksConfig};
use rlburn_algos::Loss;
use rlburn_core::Result;

use super::Compose;
use super::off_policy::SharedDefaults;
use crate::settings::Settings;
use crate::torsos::Torsos;
use crate::{PartSettings, agent_kinds};

pub(crate) type Soft = NetworkAgent<SacNetworks>;
pub(crate) type Deterministic = NetworkAgent<Td3Networks>;

/// The loss `L` on SAC's networks, whose defaults are `networks`.
pub(super) fn soft<L: Loss<Soft> + PartSettings + Clone>(
    networks: SacNetworksConfig,
) -> impl Fn(&mut Settings, &Torsos) -> Result<Compose> {
    move |settings, torsos| {
        let shared = SharedDefaults::of_sb3(3e-4).take(settings, &[])?.with_groups(settings, &["actor", "alpha"])?;
        let build = agent_kinds::sac(settings, torsos, shared.agent_of_size([256, 256]), networks.clone())?;
        let loss = settings.take("algo", L::default())?;
        Ok(shared.compose(build, move || Ok(loss.clone())))
    }
}

/// The loss `L` on TD3's networks, whose defaults are `networks`.
pub(super) fn deterministic<L: Loss<Deterministic> + PartSettings + Clone>(
    networks: Td3NetworksConfig,
) -> impl Fn(&mut Settings, &Torsos) -> Result<Compose> {
    move |settings, torsos| {
        let shared = SharedDefaults::of_sb3(1e-3).take(settings, &[])?.with_groups(settings, &["actor"])?;
        let build = agent_kinds::td3(settings, torsos, shared.agent_of_size([400, 300]), networks.clone())?;
        let loss = settings.take("algo", L::default())?;
        Ok(shared.compose(build, move || Ok(loss.clone())))
    }
}
