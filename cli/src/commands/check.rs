//! `rlburn check`

use rlburn::Result;
use rlburn::core::settings::within;
use rlburn::internal::{Agreement, compare_with_cpu, main_workloads, networks_to_compare};
use serde_json::json;

use super::{Answer, Context, bench};
use crate::arguments::Check;
use crate::say;

pub(super) fn run(Check { presets, seconds, common }: &Check, context: &Context<'_>) -> Result<Answer> {
    within("--seconds", *seconds, 0.0..=86_400.0)?;
    let Context { registry, machine, .. } = context;
    let mut networks = Vec::new();
    for (name, changes) in networks_to_compare(registry, presets)? {
        let Agreement { outputs, updates, moved, agrees } =
            compare_with_cpu(registry, name, changes, &common.changes()?, machine)?;
        let verdict = if agrees { "ok" } else { "DIFFERS" };
        say(&format!(
            "{verdict:<8}outputs {outputs:<8.1e} updates {updates:<8.1e} moved {moved:<8.1e} {name} {changes}"
        ));
        networks.push(json!({
            "preset": name, "changes": changes, "outputs": outputs, "updates": updates, "moved": moved, "agrees": agrees
        }));
    }
    let agreeing = networks.iter().filter(|network| network["agrees"] == true).count();
    let agrees = agreeing == networks.len();
    let verdict = format!("{agreeing} of {} networks agree with the CPU on {}", networks.len(), machine.describe());

    let timed = main_workloads().filter(|_| agrees && *seconds > 0.0);
    let timings = timed.map(|name| bench::run(name, *seconds, common, context).map(|own| (own.text, own.json)));
    let (lines, workloads): (Vec<_>, Vec<_>) = timings.collect::<Result<_>>()?;
    let json = json!({ "agrees": agrees, "networks": networks, "workloads": workloads });
    Ok(Answer { exit_status: u8::from(!agrees), ..Answer::new([vec![verdict], lines].concat().join("\n"), json) })
}
