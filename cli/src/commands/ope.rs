//! `rlburn ope`

use rlburn_algos::{Estimate, Estimates, EstimatorConfig, Fqe, FqeConfig, TargetPolicy, Unavailable};
use rlburn_core::{EnvSpec, Error, Result, Seed};
use rlburn_models::{Device, ModelConfig};
use rlburn_replay::{Dataset, DatasetConfig};
use serde_json::{Value, json};

use super::Answer;
use crate::arguments::Ope;
use crate::implied::{Implied, read_chosen_weights};
use crate::progress::Progress;
use crate::settings::Settings;
use crate::{agents, say};

pub(super) fn run(arguments: &Ope, device: &Device) -> Result<Answer> {
    let (file, mut settings) = (read_chosen_weights(&arguments.weights)?, Settings::default());
    settings.set_flag("agent.eval_epsilon", arguments.epsilon, "--epsilon");
    settings.set_flag("fqe.discount", arguments.gamma, "--gamma");
    settings.set_flag("ope.time_limit", arguments.time_limit, "--time-limit");
    settings.assign(&arguments.common.assignments)?;
    let implied = Implied::by(&file, &settings, None)?;
    implied.check_plays(&file)?;
    let assumptions = implied.suggest(&file, &mut settings, |name, _| !name.starts_with("env."))?;
    settings.suggest("agent.eval_epsilon", &0.into(), "the default");
    let (spec, seed) = (&implied.spec, Seed::new(arguments.seed as u64));
    let (build, fitting) = (agents::for_file(file, &mut settings)?, Fitting::take(&mut settings, spec)?);
    let (reader, estimator) =
        (settings.take("ope", DatasetConfig::default())?, settings.take("ope", EstimatorConfig::default())?);
    let epsilon = settings.finish()?["agent"]["eval_epsilon"].as_float().unwrap_or(0.0);

    let mut player = build(spec, seed, device)?;
    let mut fqe = fitting.init(TargetPolicy::of_policy(spec, &mut *player)?, spec, seed, device)?;
    let data = reader.read(&arguments.data, spec)?;
    estimator.check(&data)?;
    fitting.check_fits_in_memory(data.steps().len())?;
    let (steps, episodes, gamma) = (data.steps().len(), data.episodes().len(), fitting.config.discount);
    assumptions.iter().for_each(|line| say(line));
    say(&format!(
        "judging the policy with ε = {epsilon} and γ = {gamma}, by {steps} steps in {episodes} whole episodes"
    ));
    data.notes().iter().for_each(|note| say(&format!("warning: {note}")));

    let losses = train(&mut fqe, &data)?;
    let estimates = estimator.estimate(&mut fqe, &data, seed)?;
    estimates.warnings.iter().for_each(|warning| say(&format!("warning: {warning}")));
    let mut json = json!({
        "episodes": episodes, "steps": steps, "unfinished_episodes": data.unfinished_episodes(),
        "episodes_without_start": data.episodes_without_start(), "gamma": gamma, "epsilon": epsilon, "seed": arguments.seed,
        "v_behavior": estimates.behavior.mean, "v_behavior_std": estimates.behavior.std,
        "effective_sample_size": estimates.effective_sample_size, "passes": losses.len(), "loss": losses.last(),
        "unavailable": {}, "warnings": ([data.notes(), &estimates.warnings].concat()),
    });
    for (key, _, estimate) in named(&estimates) {
        json[key] = estimate.map_or(Value::Null, |Estimate { value, low, high, std, delta, gain, .. }| {
            json!({ "value": value, "low": low, "high": high, "std": std, "delta": delta, "gain": gain })
        });
        if let Err(reason) = estimate {
            json["unavailable"][key] = reason.to_string().into();
        }
    }
    Ok(Answer::new(table(&estimates), json))
}

/// The table `[fqe]`, which has the settings of its network too.
pub(super) struct Fitting {
    config: FqeConfig,
    model: ModelConfig,
}

impl Fitting {
    pub(super) fn take(settings: &mut Settings, spec: &EnvSpec) -> Result<Self> {
        let model = settings.take("fqe", FqeConfig::model(&spec.observation))?;
        Ok(Self { config: settings.take("fqe", FqeConfig::default())?, model })
    }

    /// Refuses a minibatch whose activations, in two forward passes and a backward one, would not fit.
    fn check_fits_in_memory(&self, steps: usize) -> Result<()> {
        let units: usize = self.model.hidden_sizes.iter().sum();
        let needed = (3 * self.config.minibatch_size.unwrap_or(0).min(steps) * units * size_of::<f32>()) as f64 / 1e9;
        let Ok(mut system) = sysinfo::System::new() else { return Ok(()) };
        system.refresh_memory();
        match system.available_memory() as f64 / 1e9 {
            free if free > 0.0 && needed > free => {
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
        self.config.init(policy, self.model.builder(&spec.observation, device), seed).map_err(|error| match error {
            Error::Setting { name, problem } => Error::setting(&name.replace("model.", "fqe."), problem),
            other => other,
        })
    }
}

fn train(fqe: &mut Fqe<'_>, data: &Dataset) -> Result<Vec<f64>> {
    let passes = fqe.passes(data);
    let mut progress = Progress::new(passes as u64);
    let mut done = 0;
    fqe.train_watched(data, |loss| {
        done += 1;
        progress.show(done, || format!("FQE pass {done}/{passes} | loss {loss:.3e}"));
    })
}

fn named(estimates: &Estimates) -> [(&'static str, &'static str, Result<Estimate, Unavailable>); 4] {
    [
        ("dm", "direct (DM)", estimates.direct),
        ("dr", "doubly robust (DR)", estimates.doubly_robust),
        ("is", "importance sampling (IS)", estimates.importance),
        ("wis", "weighted IS (WIS)", estimates.weighted_importance),
    ]
}

fn table(estimates: &Estimates) -> String {
    let figure = |value: f64| match value.abs() {
        0.0 | 1e-2..1e6 => format!("{value:.4}"),
        _ => format!("{value:.3e}"),
    };
    let row = |name: &str, value: &str, rest: &str| format!("{name:<26}{value:>12}   {rest}").trim_end().to_string();
    let mut lines =
        vec![row("", "value", "95% interval"), row("the logged policy", &figure(estimates.behavior.mean), "")];
    lines.extend(named(estimates).map(|(_, name, estimate)| match estimate {
        Ok(Estimate { value, low, high, .. }) => {
            row(name, &figure(value), &format!("{} to {}", figure(low), figure(high)))
        }
        Err(reason) => row(name, "unavailable", &reason.to_string()),
    }));
    let size = estimates.effective_sample_size;
    lines.extend(size.map(|size| format!("\nEffective sample size: {size:.1} of {} episodes.", estimates.episodes)));
    lines.push("The intervals cover the sampling error of the logged episodes. They leave out FQE's own error.".into());
    lines.join("\n")
}
