//! `rlburn predict`

mod printer;

use std::io::{self, ErrorKind};

use printer::Printer;
use rlburn_core::{Array, EnvSpec, Error, Inputs, Policy, PolicyOutput, Result, Seed};
use rlburn_models::{Device, ModelConfig, Observation, QModel, QNetwork, Tensor, values};
use serde_json::Value;

use crate::arguments::Predict;
use crate::implied::{Implied, read_weights};
use crate::npy::{Npy, Observations};
use crate::settings::Settings;
use crate::{agents, say};

/// Observations in one pass.
const BATCH: usize = 256;

/// The fields of the result, by name. Each has an item for each observation of a batch.
type Fields = std::collections::BTreeMap<&'static str, Vec<Value>>;

/// What is shown the observations.
enum Predictor {
    QNetwork(QModel),
    Encoder(QModel),
    Agent(Box<dyn Policy>),
}

/// Prints the result, once the weights and all of the observations have been checked.
pub(super) fn run(arguments: &Predict, as_json: bool, device: &Device) -> Result<()> {
    let file = read_weights(&arguments.weights)?;
    let npy = Npy::open(&arguments.obs)?;
    let mut settings = Settings::default();
    settings.assign(&arguments.common.assignments)?;
    let frame = npy.shape().last_chunk::<3>().map(|&[_, height, width]| [height, width]);
    // If no network fits these frames, the one for rlpyt's own shows what is wrong with their shape.
    let implied = Implied::by(&file, &settings, frame);
    let implied = implied.or_else(|error| Implied::by(&file, &settings, None).or(Err(error)))?;
    let is_dqn = file.own().is_none_or(|own| own.kind == "dqn");
    let wanted = |name: &str, _: &Value| name.starts_with("model.") || name.starts_with("agent.") && !is_dqn;
    let notes = implied.suggest(&file, &mut settings, wanted)?;

    let spec = &implied.spec;
    let predictor = if is_dqn {
        let config = settings.take("model", ModelConfig::default())?;
        settings.finish()?;
        let mut model = config.init_q(spec, Seed::new(0), device)?;
        file.load_all(&mut model)?;
        if implied.is_encoder { Predictor::Encoder(model) } else { Predictor::QNetwork(model) }
    } else {
        let build = agents::for_file(file, &mut settings)?;
        settings.finish()?;
        Predictor::Agent(build(spec, Seed::new(0), device)?)
    };
    let observations = npy.observations(&spec.observation)?;
    notes.iter().for_each(|line| say(line));
    predictor.print_all(observations, spec, as_json, device)
}

impl Predictor {
    fn print_all(
        mut self,
        mut observations: Observations,
        spec: &EnvSpec,
        as_json: bool,
        device: &Device,
    ) -> Result<()> {
        let mut printer = match self {
            _ if as_json => Printer::json(),
            Self::QNetwork(_) => Printer::lines_of("q"),
            Self::Encoder(_) => Printer::lines_of("latent"),
            Self::Agent(_) => Printer::lines_of_objects(),
        };
        for start in (0..observations.len()).step_by(BATCH) {
            let batch = observations.read(start..observations.len().min(start + BATCH))?;
            if let Err(cause) = printer.push(&self.predict(&batch, spec, device)?) {
                return unless_pipe_closed(cause);
            }
        }
        printer.finish().or_else(unless_pipe_closed)
    }

    fn predict(&mut self, batch: &Array, spec: &EnvSpec, device: &Device) -> Result<Fields> {
        let forward = |model: &QModel| {
            Observation::new(&spec.observation, batch.values(), device).map(|input| model.forward((&input).into()))
        };
        let mut fields = Fields::new();
        match self {
            Self::QNetwork(model) => {
                let output = forward(model)?;
                fields.insert("q", lists(output.q));
                fields.extend(output.log_probabilities.map(|logs| ("p", lists(logs.exp()))));
            }
            Self::Encoder(model) => {
                let output = forward(model)?;
                fields.insert("latent", lists(output.q));
                fields.extend(output.latent.map(|features| ("conv", lists(features))));
            }
            Self::Agent(agent) => fields = act(&mut **agent, batch, spec)?,
        }
        Ok(fields)
    }
}

/// The action that an agent is scored with, and what it records beside it, with each observation as an episode's first.
fn act(agent: &mut dyn Policy, batch: &Array, spec: &EnvSpec) -> Result<Fields> {
    let columns = agent.columns();
    let mut inputs = Inputs::new(spec, batch.len());
    inputs.observation.values_mut().copy_from(batch.values())?;
    let mut action = spec.action.zeros(batch.len());
    let mut recorded = Vec::from_iter(columns.iter().map(|column| column.zeros(batch.len())));
    agent.step(inputs.view(0), PolicyOutput::new(&mut action, &mut recorded, 0..batch.len()))?;

    let items = |array: &Array| match array.values().as_slice::<i64>() {
        Ok(indices) => Ok(indices.iter().copied().map(Value::from).collect()),
        Err(_) => array.values().as_slice().map(|floats| nested(floats, array.shape())),
    };
    let named = columns.iter().map(|column| column.name).zip(&recorded).chain([("action", &action)]);
    named.map(|(name, array)| Ok((name, items(array)?))).collect()
}

/// A reader such as `head` may stop before the end.
fn unless_pipe_closed(cause: io::Error) -> Result<()> {
    match cause.kind() {
        ErrorKind::BrokenPipe => Ok(()),
        _ => Err(Error::Failed(format!("cannot print the result: {cause}"))),
    }
}

/// The tensor as nested lists, one for each item of its first axis.
fn lists<const D: usize>(tensor: Tensor<D>) -> Vec<Value> {
    let shape = tensor.dims();
    nested(&values(tensor), &shape[1..])
}

/// One nested list for each item of this `shape`.
fn nested(values: &[f32], shape: &[usize]) -> Vec<Value> {
    // Through its shortest digits, so that 0.1 is not printed as 0.10000000149011612.
    let numbers = values.iter().map(|value| value.to_string().parse().unwrap_or(Value::Null)).collect();
    shape.iter().rev().fold(numbers, |items: Vec<Value>, &side| items.chunks(side).map(Value::from).collect())
}
