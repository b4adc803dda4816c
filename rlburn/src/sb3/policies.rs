//! From each of Stable-Baselines3's policies to the agent of ours that acts alike.

use std::fmt;

use rlburn_agents::{ActorCritic, Networks, SacNetworks, Td3Networks};
use rlburn_core::Space;
use rlburn_core::settings::Table;
use rlburn_models::{Activation, Entry, ModelConfig, StateDict};
use serde_json::Value;

use super::Problem;
use super::archive::Archive;
use super::layers::{Extractor, Layer, Network};
use super::spaces::{MASKABLE, Spaces};

const HEAD: &str = "head.";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Policy {
    Dqn,
    ActorCritic,
    Sac,
    Td3,
}

/// The modules that define each, in any version.
const MODULES: [(&str, Policy); 8] = [
    ("stable_baselines3.dqn.policies", Policy::Dqn),
    ("stable_baselines3.common.policies", Policy::ActorCritic),
    ("stable_baselines3.ppo.policies", Policy::ActorCritic),
    ("stable_baselines3.a2c.policies", Policy::ActorCritic),
    (MASKABLE, Policy::ActorCritic),
    ("stable_baselines3.sac.policies", Policy::Sac),
    ("sb3_contrib.tqc.policies", Policy::Sac),
    ("stable_baselines3.td3.policies", Policy::Td3),
];

const EXTRACTORS: [&str; 3] = ["FlattenExtractor", "NatureCNN", "CombinedExtractor"];

/// What a file of weights has of an agent.
pub(super) struct Agent {
    pub(super) kind: &'static str,
    pub(super) settings: Table,
    pub(super) model: ModelConfig,
    pub(super) tensors: StateDict,
    /// What to tell the user.
    pub(super) notes: Vec<String>,
}

impl fmt::Display for Policy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Dqn => "a policy of DQN's",
            Self::ActorCritic => "a policy of PPO's or A2C's",
            Self::Sac => "a policy of SAC's or TQC's",
            Self::Td3 => "a policy of TD3's or DDPG's",
        })
    }
}

impl Policy {
    /// Refuses one that has code of its user's.
    pub(super) fn of(archive: &Archive) -> Result<Self, Problem> {
        if let Some(class) = class_name(&archive.data["policy_kwargs"]["features_extractor_class"]) {
            let name = class.strip_prefix("stable_baselines3.").and_then(|rest| rest.rsplit('.').next());
            if !name.is_some_and(|name| EXTRACTORS.contains(&name)) {
                return Err(format!(
                    "its features extractor is `{class}`, whose code is not in the archive and is never run"
                ));
            }
        }
        let module = archive.data["policy_class"]["__module__"].as_str().unwrap_or_default();
        MODULES.iter().find(|(own, _)| *own == module).map(|(_, policy)| *policy).ok_or_else(|| {
            let class =
                archive.unpickled("policy_class").ok().and_then(|class| class.text().map(|name| format!("`{name}`")));
            let class = class.unwrap_or(format!("a class of the module `{module}`"));
            format!("its policy is {class}, but only those of DQN, PPO, A2C, SAC, TQC, TD3 and DDPG are supported")
        })
    }

    pub(super) fn convert(self, archive: &Archive, spaces: &Spaces) -> Result<Agent, Problem> {
        let model = self.functions(&archive.data["policy_kwargs"])?;
        match self {
            Self::Dqn => dqn(archive, spaces, model),
            Self::ActorCritic => actor_critic(archive, spaces, model),
            Self::Sac => sac(archive, spaces, model),
            Self::Td3 => td3(archive, spaces, model),
        }
    }

    /// A model with the activation and the scale of pixels that these `policy_kwargs` give.
    fn functions(self, arguments: &Value) -> Result<ModelConfig, Problem> {
        let usual = if self == Self::ActorCritic { Activation::Tanh } else { Activation::Relu };
        let activation = match class_name(&arguments["activation_fn"]) {
            None => usual,
            Some("torch.nn.modules.activation.ReLU") => Activation::Relu,
            Some("torch.nn.modules.activation.Tanh") => Activation::Tanh,
            Some("torch.nn.modules.activation.ELU") => Activation::Elu,
            Some("torch.nn.modules.activation.GELU") => Activation::Gelu,
            Some("torch.nn.modules.linear.Identity") => Activation::Identity,
            Some(other) => return Err(format!("its activation is `{other}`, but must be ReLU, Tanh, ELU or GELU")),
        };
        let pixel_divisor = if arguments["normalize_images"] == false { 1.0 } else { 255.0 };
        Ok(ModelConfig::default().activation(activation).pixel_divisor(pixel_divisor))
    }
}

/// `a.B` of the text `<class 'a.B'>`. Any other text stays whole.
fn class_name(attribute: &Value) -> Option<&str> {
    let text = attribute.as_str()?;
    Some(text.strip_prefix("<class '").and_then(|rest| rest.strip_suffix("'>")).unwrap_or(text))
}

impl Agent {
    fn new(kind: &'static str, model: ModelConfig, tensors: StateDict) -> Self {
        Self { kind, settings: Table::new(), model, tensors, notes: Vec::new() }
    }

    fn with(mut self, setting: &str, value: impl Into<Value>) -> Self {
        self.settings.insert(setting.into(), value.into());
        self
    }

    fn with_tensor(mut self, key: &str, shape: &[usize], values: Vec<f32>) -> Self {
        self.tensors.entries.push(Entry { key: key.into(), shape: shape.into(), values });
        self
    }
}

fn dqn(archive: &Archive, spaces: &Spaces, model: ModelConfig) -> Result<Agent, Problem> {
    let extractor = Extractor::find(&archive.policy, &["q_net.features_extractor"], spaces)?;
    let head = if extractor.sees_images() { HEAD } else { "" };
    let network = Network::new(extractor, Layer::sequence(&archive.policy, "q_net.q_net", 2)?, spaces)?;
    Ok(Agent::new("dqn", network.shape(model), network.tensors(head)).with("eval_epsilon", 0.0))
}

/// The settings of an `actor` and a `critic`.
fn shape_of_both(model: ModelConfig, actor: &Network, critic: &Network) -> ModelConfig {
    actor.shape(model).critic_hidden_sizes(Some(critic.hidden_sizes()).filter(|sizes| *sizes != actor.hidden_sizes()))
}

fn actor_critic(archive: &Archive, spaces: &Spaces, model: ModelConfig) -> Result<Agent, Problem> {
    let tensors = &archive.policy;
    if archive.data["policy_kwargs"]["squash_output"] == true {
        return Err("its policy has `squash_output`, which is not supported".into());
    }
    let extractor = |own| Extractor::find(tensors, &[own, "features_extractor"], spaces);
    let hidden = |name: &str| Layer::sequence(tensors, &format!("mlp_extractor.{name}"), 2);
    let actor_extractor = extractor("pi_features_extractor")?;
    let critic_extractor = extractor("vf_features_extractor")?;
    // Before version 1.8, the first layers could be shared.
    let shared = hidden("shared_net")?;
    let actor_layers = hidden("policy_net")?;
    let critic_layers = hidden("value_net")?;
    let mut action = Layer::linear(tensors, "action_net")?;
    let value = Layer::linear(tensors, "value_net")?;
    let log_std = scale_to_bounds(&mut action, tensors.get("log_std"), &spaces.spec.action)?;

    let is_one_network = actor_layers.is_empty() && critic_layers.is_empty() && actor_extractor == critic_extractor;
    let mut agent = if is_one_network {
        let network = Network::new(actor_extractor, [shared, vec![action.beside(value)]].concat(), spaces)?;
        Agent::new(<ActorCritic>::KIND, network.shape(model), StateDict::join([("networks.0", network.tensors(HEAD))]))
    } else {
        let actor = Network::new(actor_extractor, [shared.clone(), actor_layers, vec![action]].concat(), spaces)?;
        let critic = Network::new(critic_extractor, [shared, critic_layers, vec![value]].concat(), spaces)?;
        let model = shape_of_both(model, &actor, &critic);
        let tensors = StateDict::join([("networks.0", actor.tensors(HEAD)), ("networks.1", critic.tensors(HEAD))]);
        Agent::new(<ActorCritic>::KIND, model, tensors)
    };
    if let Some(log_std) = log_std {
        agent = agent.with_tensor("networks.log_std", &[1, log_std.len()], log_std);
    }
    if archive.data["use_sde"] == true {
        agent.notes.push("its state-dependent exploration is left out, so only its greedy actions are the same".into());
    }
    Ok(agent.with("shared_network", is_one_network).with("greedy_evaluation", true))
}

/// Has the `means` of a continuous policy run from −1 to 1 between the bounds, as ours do. Gives each `ln σ` on that
/// scale.
fn scale_to_bounds(means: &mut Layer, log_std: Option<&Entry>, actions: &Space) -> Result<Option<Vec<f32>>, Problem> {
    let Space::Continuous { low, high } = actions else { return Ok(None) };
    if means.outputs() != low.len() {
        return Err(format!("`action_net` has {} outputs, but its actions are {actions}", means.outputs()));
    }
    // With state-dependent exploration it is a matrix, and says nothing of one σ.
    let log_std = log_std.filter(|log_std| log_std.shape == [low.len()]);
    let inputs = means.inputs();
    let mut scaled = Vec::new();
    for (index, row) in means.weight.values.chunks_mut(inputs).enumerate() {
        let centre = low[index].midpoint(high[index]);
        let half_width = (high[index] - low[index]) / 2.0;
        row.iter_mut().for_each(|weight| *weight /= half_width);
        means.bias.values[index] = (means.bias.values[index] - centre) / half_width;
        scaled.push(log_std.map_or(0.0, |log_std| log_std.values[index] - half_width.ln()));
    }
    Ok(Some(scaled))
}

fn sac(archive: &Archive, spaces: &Spaces, model: ModelConfig) -> Result<Agent, Problem> {
    let tensors = &archive.policy;
    if archive.data["use_sde"] == true {
        return Err("its actor has state-dependent exploration (`use_sde`), which is not supported".into());
    }
    let mut layers = Layer::sequence(tensors, "actor.latent_pi", 2)?;
    layers.push(Layer::linear(tensors, "actor.mu")?.beside(Layer::linear(tensors, "actor.log_std")?));
    let (agent, quantiles) = with_critics(<SacNetworks>::KIND, tensors, layers, spaces, model)?;
    let variables = archive.variables.clone()?;
    let variable = |name| variables.get(name)?.values.first().copied();
    let log_alpha = variable("log_ent_coef").or(variable("ent_coef_tensor").map(|alpha| alpha.max(1e-30).ln()));
    let agent = agent.with_tensor("temperature.log_alpha", &[1], vec![log_alpha.ok_or("it has no temperature")?]);
    Ok(agent.with("quantiles", quantiles).with("greedy_evaluation", true))
}

fn td3(archive: &Archive, spaces: &Spaces, model: ModelConfig) -> Result<Agent, Problem> {
    let layers = Layer::sequence(&archive.policy, "actor.mu", 2)?;
    with_critics(<Td3Networks>::KIND, &archive.policy, layers, spaces, model).map(|(agent, _)| agent)
}

/// The agent of an actor that has these dense `layers`, and the outputs of each of its critics.
fn with_critics(
    kind: &'static str,
    tensors: &StateDict,
    layers: Vec<Layer>,
    spaces: &Spaces,
    model: ModelConfig,
) -> Result<(Agent, usize), Problem> {
    const OF_ACTOR: &str = "actor.features_extractor";
    let actor = Network::new(Extractor::find(tensors, &[OF_ACTOR], spaces)?, layers, spaces)?;
    let extractor = Extractor::find(tensors, &["critic.features_extractor", OF_ACTOR], spaces)?;
    let mut critics = Vec::new();
    for index in 0.. {
        // Before version 0.8 they had the second name.
        let [layers, old_layers] = [format!("critic.qf{index}"), format!("critic.q{}_net", index + 1)]
            .map(|name| Layer::sequence(tensors, &name, 2));
        let layers = [layers?, old_layers?].concat();
        if layers.is_empty() && index > 0 {
            break;
        }
        critics.push(Network::new(extractor.clone(), layers, spaces)?);
    }

    let count = critics.len();
    let outputs = critics[0].outputs();
    let model = shape_of_both(model, &actor, &critics[0]);
    let critics = StateDict::join(critics.into_iter().map(|critic| critic.tensors(HEAD)).enumerate());
    let tensors = StateDict::join([("actor", actor.tensors(HEAD)), ("critics", critics)]);
    Ok((Agent::new(kind, model, tensors).with("critics", count), outputs))
}
