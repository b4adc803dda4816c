//! `rlburn bench`

use rlburn::Result;
use rlburn::core::settings::positive;
use rlburn::internal::{Timing, time_workload};
use serde_json::json;

use super::{Answer, Context};
use crate::arguments::Common;
use crate::say;

pub(super) fn run(workload: &str, seconds: f64, common: &Common, context: &Context<'_>) -> Result<Answer> {
    positive("--seconds", seconds, 86_400.0)?;
    let Timing { name, rate, unit, notes } =
        time_workload(context.registry, workload, seconds, &common.changes()?, &context.machine)?;
    notes.iter().for_each(|note| say(note));
    let machine = context.machine.describe();
    let changes = &common.assignments;
    let changed: String = changes.iter().map(|change| format!(", with {change}")).collect();
    Ok(Answer::new(
        format!("{name}: {rate:.1} {unit} on {machine}{changed}"),
        json!({ "rate": rate, "unit": unit, "workload": name, "machine": machine, "changes": changes }),
    ))
}
