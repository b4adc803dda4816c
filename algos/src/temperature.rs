//! Moving a temperature, as its rule says.

use rlburn_agents::{LogTemperature, Temperature};
use rlburn_core::Result;
use rlburn_models::{Observation, Tensor};

use crate::Optimizers;
use crate::equations::temperature_loss;

/// The part that a learned temperature is.
pub(crate) const PART: &str = "alpha";

/// What [`tune`] logs.
pub(crate) const METRICS: [&str; 3] = ["alpha", "log_alpha", "alpha_loss"];

/// The parameter groups beside the critics': the actor's, and the temperature's if that is learned.
pub(crate) fn parts_with_actor(temperature: &Temperature) -> Vec<&'static str> {
    ["actor"].into_iter().chain(temperature.is_learned().then_some(PART)).collect()
}

/// `entropy` `[N, 1]`, plus `fraction` of the entropy that an action mask takes from the uniform policy. A target that
/// is that fraction of `ln A` then holds for the legal actions alone.
pub(crate) fn as_if_unmasked(entropy: Tensor<2>, observation: &Observation, fraction: f32) -> Tensor<2> {
    match observation.action_mask() {
        Some(mask) => entropy - mask.mean_dim(1).log() * fraction,
        None => entropy,
    }
}

/// If α is learned, steps `ln α` down `α · (mean entropy − target)`, so that too much entropy lowers it. `entropy` is
/// `[N, 1]`.
pub(crate) fn tune(
    temperature: &mut Temperature,
    entropy: Tensor<2>,
    target: f32,
    optimizers: &mut Optimizers,
) -> Result<()> {
    tune_by(LogTemperature::alpha, temperature, entropy, target, optimizers)
}

/// As [`tune`], down `ln α · (mean entropy − target)`, whose gradient does not vanish with α.
pub(crate) fn tune_logarithm(
    temperature: &mut Temperature,
    entropy: Tensor<2>,
    target: f32,
    optimizers: &mut Optimizers,
) -> Result<()> {
    tune_by(LogTemperature::log_alpha, temperature, entropy, target, optimizers)
}

fn tune_by(
    factor: fn(&LogTemperature) -> Tensor<2>,
    temperature: &mut Temperature,
    entropy: Tensor<2>,
    target: f32,
    optimizers: &mut Optimizers,
) -> Result<()> {
    optimizers.log("alpha", temperature.alpha());
    optimizers.log("log_alpha", temperature.alpha().log());
    if !temperature.is_learned() {
        temperature.follow_schedule(optimizers.steps());
        return Ok(());
    }
    let loss = temperature_loss(factor(temperature.value.tracked()), entropy, target);
    optimizers.log("alpha_loss", loss.clone());
    optimizers.step(PART, &mut temperature.value, loss)
}

#[cfg(test)]
mod tests {
    use rlburn_agents::TemperatureRule;
    use rlburn_core::Schedule;
    use rlburn_models::{Device, values};

    use super::*;
    use crate::on_paper::{optimizers, row};

    #[test]
    fn entropy_above_its_target_lowers_a_learned_temperature_and_a_schedule_is_followed() {
        let tuned = |rule: TemperatureRule, entropy: f32| {
            let (mut temperature, mut optimizers) =
                (Temperature::new(&rule, &Device::flex()).unwrap(), optimizers(PART));
            optimizers.steps = 500_000;
            tune(&mut temperature, row(&[entropy]), 0.5, &mut optimizers).unwrap();
            values(temperature.alpha())[0]
        };
        assert!(tuned(TemperatureRule::Learned, 0.6) < 1.0 && tuned(TemperatureRule::Learned, 0.4) > 1.0);
        assert!(
            (tuned(TemperatureRule::Scheduled(Schedule::linear((0, 0.2), (1_000_000, 0.01))), 0.6) - 0.105).abs()
                < 1e-6
        );
    }
}
