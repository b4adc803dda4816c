//! `rlburn export`

use std::io::Write;

use rlburn::internal::export_onnx;
use rlburn::runners::Console;
use rlburn::{Error, Experiment, Result};
use serde_json::json;

use super::{Answer, Context};
use crate::arguments::Export;
use crate::files::Output;

pub(super) fn run(arguments: &Export, context: &Context<'_>) -> Result<Answer> {
    let output = Output::checked("--out", &arguments.out, &["onnx"])?;
    let changes = arguments.common.changes()?;
    let experiment =
        Experiment::from_arguments(context.registry, None, arguments.env.as_deref(), changes, &context.machine);
    let experiment = experiment.with_logger(Console::new());
    let weights = arguments.weights.file()?;
    let agent = match arguments.env {
        Some(_) => experiment.plan_evaluation(&weights)?.agent,
        None => experiment.load(&weights)?,
    };
    let model = export_onnx(&agent.weights(), agent.spec())?;
    output.write(|file| file.write_all(&model.bytes).map_err(Error::file(output.path)))?;
    let path = output.path.display().to_string();
    Ok(Answer::new(
        format!("wrote {path}\nit takes {}\nit gives {}", model.inputs.join("; "), model.outputs.join("; ")),
        json!({ "out": path, "inputs": model.inputs, "outputs": model.outputs }),
    ))
}
