//! `rlburn ope`

use rlburn::Result;
use rlburn::algos::{Estimate, Estimates, Unavailable};
use rlburn::core::Seed;
use rlburn::internal::{Judgement, JudgementPlan, Settings};
use serde_json::{Value, json};

use super::{Answer, Context, read_weights};
use crate::arguments::Ope;
use crate::progress::Progress;
use crate::say;

pub(super) fn run(arguments: &Ope, context: &Context<'_>) -> Result<Answer> {
    let file = read_weights(&arguments.weights.file()?)?;
    let mut flags = Settings::default();
    flags.set_flag("agent.eval_epsilon", arguments.epsilon, "--epsilon");
    flags.set_flag("fqe.discount", arguments.gamma, "--gamma");
    flags.set_flag("ope.time_limit", arguments.time_limit, "--time-limit");
    let settings = arguments.common.after(flags)?;
    let seed = Seed::new(arguments.seed as u64);
    let mut plan = JudgementPlan::new(context.registry, file, settings, &arguments.data, seed, &context.machine)?;

    let JudgementPlan { epsilon, gamma, .. } = plan;
    let steps = plan.data.steps().len();
    let episodes = plan.data.episodes().len();
    plan.notes.iter().for_each(|line| say(line));
    say(&format!(
        "judging the policy with ε = {epsilon} and γ = {gamma}, by {steps} steps in {episodes} whole episodes"
    ));
    plan.data.notes().iter().for_each(|note| say(&format!("warning: {note}")));

    let Judgement { losses, estimates } = judge(&mut plan)?;
    estimates.warnings.iter().for_each(|warning| say(&format!("warning: {warning}")));
    let data = &plan.data;
    let mut json = json!({
        "episodes": episodes, "steps": steps, "unfinished_episodes": data.unfinished_episodes(),
        "episodes_without_start": data.episodes_without_start(), "gamma": gamma, "epsilon": epsilon,
        "seed": arguments.seed,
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

fn judge(plan: &mut JudgementPlan) -> Result<Judgement> {
    let mut progress = None;
    let mut done = 0;
    plan.judge(|passes, loss| {
        done += 1;
        let progress = progress.get_or_insert_with(|| Progress::new(passes as u64));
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
    let number = |value: f64| match value.abs() {
        0.0 | 1e-2..1e6 => format!("{value:.4}"),
        _ => format!("{value:.3e}"),
    };
    let row = |name: &str, value: &str, rest: &str| format!("{name:<26}{value:>12}   {rest}").trim_end().to_string();
    let mut lines =
        vec![row("", "value", "95% interval"), row("the logged policy", &number(estimates.behavior.mean), "")];
    lines.extend(named(estimates).map(|(_, name, estimate)| match estimate {
        Ok(Estimate { value, low, high, .. }) => {
            row(name, &number(value), &format!("{} to {}", number(low), number(high)))
        }
        Err(reason) => row(name, "unavailable", &reason.to_string()),
    }));
    let size = estimates.effective_sample_size;
    lines.extend(size.map(|size| format!("\nEffective sample size: {size:.1} of {} episodes.", estimates.episodes)));
    lines.push("The intervals cover the sampling error of the logged episodes. They leave out FQE's own error.".into());
    lines.join("\n")
}
