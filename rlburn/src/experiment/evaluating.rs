//! Scoring saved weights on fresh episodes.

use std::path::Path;

use rlburn_core::{Env, EnvSpec, Result, Seed};
use rlburn_samplers::{EvalConfig, Evaluation, Evaluator};

use super::Experiment;
use crate::TrainedAgent;
use crate::environment::{Environment, Wrap, python};
use crate::inferred_settings::InferredSettings;
use crate::settings::Settings;

/// An agent, and the environment that it is to be scored in.
pub struct EvaluationPlan {
    /// The agent, with the saved weights.
    pub agent: TrainedAgent,
    /// The table `[eval]`.
    pub config: EvalConfig,
    /// The probability of a random action.
    pub epsilon: f64,
    /// Whose weights they are, in words.
    pub weights: String,
    /// The root of every random stream.
    pub seed: Seed,
    environment: Environment,
}

impl EvaluationPlan {
    /// What the environments are like.
    pub fn spec(&self) -> &EnvSpec {
        &self.environment.spec
    }

    /// One more environment, which renders pictures if it can.
    pub fn make_env(&self) -> Result<Box<dyn Env>> {
        self.environment.make_rendering()
    }

    /// The evaluator, in which `wrap` may replace each environment.
    pub fn evaluator(&self, wrap: Wrap<'_>) -> Result<Evaluator> {
        self.environment.evaluator(&self.config, self.seed, wrap)
    }
}

impl Experiment {
    /// Scores the latest weights of a run's folder, or those of a file, on fresh episodes of the environment that they
    /// were trained in.
    ///
    /// A bare file that names a Python module is refused, unless [`env`](Self::env) names the environment.
    ///
    /// It goes by any settings of `[env]`, `[eval]`, `[agent]` and `[model]` that were given, and by `run.seed`.
    pub fn evaluate(&self, path: impl AsRef<Path>) -> Result<Evaluation> {
        let mut plan = self.plan_evaluation(path.as_ref())?;
        let mut evaluator = plan.evaluator(&|_, env| env)?;
        evaluator.evaluate(&mut plan.agent, 0)?;
        Ok(evaluator.latest().clone())
    }

    /// All of `evaluate` that can be refused.
    #[doc(hidden)]
    pub fn plan_evaluation(&self, path: &Path) -> Result<EvaluationPlan> {
        if path.is_dir() { self.plan_evaluation_of_run(path, path) } else { self.plan(path, None) }
    }

    /// As `plan_evaluation`, for some `weights` of the run in `folder`.
    #[doc(hidden)]
    pub fn plan_evaluation_of_run(&self, folder: &Path, weights: &Path) -> Result<EvaluationPlan> {
        self.with_function_of(folder)?.plan(weights, Some(folder))
    }

    fn plan(&self, path: &Path, folder: Option<&Path>) -> Result<EvaluationPlan> {
        let file = self.read_weights(path)?;
        let own = file.own().filter(|_| file.conversion().is_none()).cloned();
        let origin = file.path().display().to_string();
        let (given, seed) = self.settings_to_play_with(&["env", "eval", "agent", "model", "torso"])?;

        let mut settings = Settings::default();
        match &own {
            Some(own) => {
                settings.set("env.id", own.env.id.as_str(), &origin);
                own.env
                    .settings
                    .iter()
                    .for_each(|(key, value)| settings.suggest(&format!("env.{key}"), value, &origin));
            }
            None if self.env.is_some() || given.has("env.id") => {}
            None => {
                return Err(
                    file.refusal("it does not say what it plays: name that with --env, as in `--env atari:pong`")
                );
            }
        }
        let mut notes = self.registry.envs.switch(&mut settings, self.env.as_deref())?;
        if let Some(base) = &self.base {
            // Weights record no `[eval]`, so a preset's still has its say.
            settings.overlay(&base.only(|name| name.starts_with("eval.")));
        }
        settings.overlay(&given);
        let inferred = InferredSettings::from_file(&file, &self.registry.envs, &settings, None)?;
        inferred.check_plays(&file)?;
        notes.extend(inferred.suggest(&file, &mut settings, |name, _| own.is_none() || !name.starts_with("env."))?);

        if self.env.is_none() && !given.has("env.id") {
            python::check_may_import(
                &settings.peek::<String>("env.id")?.unwrap_or_default(),
                Path::new(&origin),
                folder,
            )?;
        }
        let environment = self.registry.envs.take(&mut settings)?;
        let build = self.registry.agents.for_file(file, &mut settings, &self.registry.torsos)?;
        let config = environment.take_evaluation(&mut settings)?;
        let epsilon = settings.finish()?["agent"]["eval_epsilon"].as_float().unwrap_or(0.0);
        let agent = build(&environment.spec, seed, &self.machine()?.device)?;
        notes.iter().try_for_each(|note| self.hooks.note(note))?;
        let weights = own.map_or(origin, |own| format!("step {}", own.steps));
        Ok(EvaluationPlan { agent, config, epsilon, weights, seed, environment })
    }
}
