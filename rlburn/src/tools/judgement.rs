//! Estimating what saved weights would score, from the logs of another policy.

use std::path::Path;

use rlburn_algos::{Estimates, EstimatorConfig, Fqe, FqeConfig, TargetPolicy};
use rlburn_core::{EnvSpec, Error, Result, Seed};
use rlburn_models::{Device, ModelBuilder, ModelConfig, WeightsFile};
use rlburn_replay::{Dataset, DatasetConfig};
use rlburn_runners::MemoryEstimate;

use crate::inferred_settings::InferredSettings;
use crate::machine::Machine;
use crate::settings::Settings;
use crate::{Registry, TrainedAgent};

/// A policy, and the logs that it is to be judged by.
pub struct JudgementPlan {
    /// The logs.
    pub data: Dataset,
    /// The probability that the policy takes a random action.
    pub epsilon: f64,
    /// The discount of the returns that are estimated.
    pub gamma: f64,
    /// What to tell the user about the weights.
    pub notes: Vec<String>,
    agent: TrainedAgent,
    fitting: Fitting,
    estimator: EstimatorConfig,
    seed: Seed,
    device: Device,
}

/// What the estimators found.
pub struct Judgement {
    /// FQE's loss in each pass.
    pub losses: Vec<f64>,
    /// The result of each estimator.
    pub estimates: Estimates,
}

impl JudgementPlan {
    /// Checks the settings, and then reads the logs at `data`.
    pub fn new(
        registry: &Registry,
        file: WeightsFile,
        mut settings: Settings,
        data: &Path,
        seed: Seed,
        machine: &Machine,
    ) -> Result<Self> {
        let inferred = InferredSettings::from_file(&file, &registry.envs, &settings, None)?;
        inferred.check_plays(&file)?;
        let notes = inferred.suggest(&file, &mut settings, |name, _| !name.starts_with("env."))?;
        settings.suggest("agent.eval_epsilon", &0.into(), "the default");

        let spec = &inferred.spec;
        let build = registry.agents.for_file(file, &mut settings, &registry.torsos)?;
        let fitting = Fitting::take(&mut settings, spec)?;
        let reader = settings.take("ope", DatasetConfig::default())?;
        let estimator = settings.take("ope", EstimatorConfig::default())?;
        let epsilon = settings.finish()?["agent"]["eval_epsilon"].as_float().unwrap_or(0.0);
        let device = machine.device.clone();
        let mut agent = build(spec, seed, &device)?;
        fitting.init(TargetPolicy::of_policy(spec, &mut agent)?, spec, seed, &device)?;

        let data = reader.read(data, spec)?;
        estimator.check(&data)?;
        fitting.check_fits_in_memory(data.steps().len())?;
        Ok(Self { data, epsilon, gamma: fitting.config.discount, notes, agent, fitting, estimator, seed, device })
    }

    /// Fits Q, and estimates. `watcher` is shown the number of passes in all, and the loss of each as it ends.
    pub fn judge(&mut self, mut watcher: impl FnMut(usize, f64)) -> Result<Judgement> {
        let spec = self.agent.spec().clone();
        let mut fqe =
            self.fitting.init(TargetPolicy::of_policy(&spec, &mut self.agent)?, &spec, self.seed, &self.device)?;
        let passes = fqe.passes(&self.data);
        let losses = fqe.train_watched(&self.data, |loss| watcher(passes, loss))?;
        Ok(Judgement { losses, estimates: self.estimator.estimate(&mut fqe, &self.data, self.seed)? })
    }
}

/// The table `[fqe]`, which has the settings of its network too.
pub(super) struct Fitting {
    config: FqeConfig,
    model: ModelConfig,
}

impl Fitting {
    pub(super) fn take(settings: &mut Settings, spec: &EnvSpec) -> Result<Self> {
        let model = settings.take("fqe", FqeConfig::model_for(spec))?;
        Ok(Self { config: settings.take("fqe", FqeConfig::default())?, model })
    }

    /// Refuses a minibatch whose activations, in two forward passes and a backward one, would not fit.
    fn check_fits_in_memory(&self, steps: usize) -> Result<()> {
        let units: usize = self.model.hidden_sizes.iter().sum();
        let needed = (3 * self.config.minibatch_size.unwrap_or(0).min(steps) * units * size_of::<f32>()) as f64 / 1e9;
        match MemoryEstimate::free_now().map(|bytes| bytes as f64 / 1e9) {
            Some(free) if needed > free => {
                let problem = format!("takes about {needed:.1} GB of memory, but this machine has {free:.1} GB free");
                Err(Error::setting("fqe.minibatch_size", format!("{problem}: lower it, or `fqe.hidden_sizes`")))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn init<'a>(
        &self,
        policy: TargetPolicy<'a>,
        spec: &EnvSpec,
        seed: Seed,
        device: &Device,
    ) -> Result<Fqe<'a>> {
        let model = ModelBuilder::new(self.model.clone());
        self.config.init(policy, model.for_roles(spec, device), seed).map_err(|error| match error {
            Error::Setting { name, problem } => Error::setting(&name.replace("model.", "fqe."), problem),
            other => other,
        })
    }
}
