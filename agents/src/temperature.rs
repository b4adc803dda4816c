//! α: what a unit of entropy is worth, in reward.

use rlburn_core::settings::positive;
use rlburn_core::{Error, Result, Schedule};
use rlburn_models::burn::module::{Module, Param};
use rlburn_models::{Device, Learnable, Network, Tensor, burn, tensor};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const LEARNED: &str = "learned";

/// Where α comes from. As a setting it is `"learned"`, a number or a schedule.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum TemperatureRule {
    /// It starts at 1, and moves so that the policy's entropy approaches a target.
    Learned,
    /// It is fixed, or annealed.
    Scheduled(Schedule),
}

impl Serialize for TemperatureRule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Learned => LEARNED.serialize(serializer),
            Self::Scheduled(schedule) => schedule.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for TemperatureRule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Given {
            Word(String),
            Schedule(Schedule),
        }
        match Given::deserialize(deserializer) {
            Ok(Given::Word(word)) if word.eq_ignore_ascii_case(LEARNED) => Ok(Self::Learned),
            Ok(Given::Schedule(schedule)) => Ok(Self::Scheduled(schedule)),
            _ => Err(D::Error::custom("expected \"learned\", a number, or a list of [step, value] points")),
        }
    }
}

/// `ln α`, as a network of one weight.
#[derive(Module, Debug)]
#[doc(hidden)]
pub struct LogTemperature {
    log_alpha: Param<Tensor<1>>,
}

impl LogTemperature {
    fn new(alpha: f64, device: &Device) -> Self {
        Self { log_alpha: Param::from_tensor(tensor(&[alpha.ln() as f32], [1], device)) }
    }

    /// `ln α`: `[1, 1]`.
    pub fn log_alpha(&self) -> Tensor<2> {
        self.log_alpha.val().unsqueeze()
    }

    /// α: `[1, 1]`.
    pub fn alpha(&self) -> Tensor<2> {
        self.log_alpha.val().exp().unsqueeze()
    }
}

impl Network for LogTemperature {}

/// An agent's α.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Temperature {
    /// Its present value.
    pub value: Learnable<LogTemperature>,
    rule: TemperatureRule,
}

impl Temperature {
    /// Checks the rule.
    pub fn new(rule: &TemperatureRule, device: &Device) -> Result<Self> {
        let first = match rule {
            TemperatureRule::Learned => 1.0,
            TemperatureRule::Scheduled(schedule) => {
                schedule.check("agent.temperature", 1e6)?;
                positive("agent.temperature", schedule.least(), 1e6).map(|()| schedule.at(0))?
            }
        };
        Ok(Self { value: Learnable::new(LogTemperature::new(first, device)), rule: rule.clone() })
    }

    /// Beside `network`.
    pub(crate) fn beside(rule: &TemperatureRule, network: &impl Network) -> Result<Self> {
        let device = network.devices().pop().ok_or_else(|| Error::Invalid("the network has no parameters".into()))?;
        Self::new(rule, &device.without_autodiff())
    }

    /// α, with no gradient: `[1, 1]`.
    pub fn alpha(&self) -> Tensor<2> {
        self.value.alpha()
    }

    /// Whether an optimizer is to move it.
    pub fn is_learned(&self) -> bool {
        self.rule == TemperatureRule::Learned
    }

    /// If it has a schedule, takes the value after `steps` steps.
    pub fn follow_schedule(&mut self, steps: u64) {
        if let TemperatureRule::Scheduled(schedule) = &self.rule {
            *self.value.network_mut() = LogTemperature::new(schedule.at(steps), &self.value.log_alpha.device());
        }
    }
}
