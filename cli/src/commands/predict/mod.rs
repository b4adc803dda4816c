//! `rlburn predict`

mod inputs;
mod printer;

use std::io::{self, ErrorKind};

use inputs::InputFiles;
use printer::Printer;
use rlburn::core::{Array, Dtype};
use rlburn::internal::{Predictor, PredictorKind};
use rlburn::{Error, Result};
use serde_json::Value;

use super::{Context, read_weights};
use crate::arguments::Predict;
use crate::npy::Npy;
use crate::say;

/// Observations in one pass.
const BATCH: usize = 256;

/// The fields of the result, by name. Each has an item for each observation of a batch.
type Fields = std::collections::BTreeMap<&'static str, Vec<Value>>;

/// Prints the result, once the weights and all of the observations have been checked.
pub(super) fn run(arguments: &Predict, as_json: bool, context: &Context<'_>) -> Result<()> {
    let file = read_weights(&arguments.weights)?;
    let npy = Npy::open(&arguments.obs)?;
    let frame = npy.shape().last_chunk::<3>().map(|&[_, height, width]| [height, width]);
    let mut predictor = Predictor::new(context.registry, file, arguments.common.changes()?, frame, &context.machine)?;
    let mut files = InputFiles::open(npy, &arguments.parts, &predictor.spec)?;
    predictor.notes.iter().for_each(|line| say(line));

    let mut printer = match predictor.kind() {
        _ if as_json => Printer::json(),
        PredictorKind::QNetwork => Printer::lines_of("q"),
        PredictorKind::Encoder => Printer::lines_of("latent"),
        PredictorKind::Agent => Printer::lines_of_objects(),
    };
    for start in (0..files.len()).step_by(BATCH) {
        let arrays = predictor.predict(&files.read(start..files.len().min(start + BATCH))?)?;
        let fields = arrays.iter().map(|(name, array)| Ok((*name, items(array)?))).collect::<Result<Fields>>()?;
        if let Err(cause) = printer.push(&fields) {
            return unless_pipe_closed(cause);
        }
    }
    printer.finish().or_else(unless_pipe_closed)
}

/// A reader such as `head` may stop before the end.
fn unless_pipe_closed(cause: io::Error) -> Result<()> {
    match cause.kind() {
        ErrorKind::BrokenPipe => Ok(()),
        _ => Err(Error::Failed(format!("cannot print the result: {cause}"))),
    }
}

/// One nested list for each item of `array`.
fn items(array: &Array) -> Result<Vec<Value>> {
    // Through its shortest digits, so that 0.1 is not printed as 0.10000000149011612.
    let shortest = |value: &f32| value.to_string().parse().unwrap_or(Value::Null);
    let numbers: Vec<Value> = match array.dtype() {
        Dtype::I64 => array.values().as_slice::<i64>()?.iter().copied().map(Value::from).collect(),
        _ => array.values().as_slice()?.iter().map(shortest).collect(),
    };
    Ok(array.shape().iter().rev().fold(numbers, |items, &side| items.chunks(side).map(Value::from).collect()))
}
