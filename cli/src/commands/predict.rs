//! `rlburn predict`

use rlburn_core::{Array, EnvSpec, Inputs, PolicyOutput, Result, Seed};
use rlburn_models::{Device, ModelConfig, Observation, QNetwork, Tensor, WeightsFile, values};
use serde_json::{Value, json};

use super::Answer;
use crate::arguments::Predict;
use crate::implied::{Implied, read_weights};
use crate::npy::Npy;
use crate::settings::Settings;
use crate::{agents, say};

/// Observations in one pass.
const BATCH: usize = 256;

pub(super) fn run(arguments: &Predict, device: &Device) -> Result<Answer> {
    let (file, npy) = (read_weights(&arguments.weights)?, Npy::open(&arguments.obs)?);
    let mut settings = Settings::default();
    settings.assign(&arguments.common.assignments)?;
    let frame = npy.shape().last_chunk::<3>().map(|&[_, height, width]| [height, width]);
    // If no network fits these frames, the one for rlpyt's own shows what is wrong with their shape.
    let implied = Implied::by(&file, &settings, frame);
    let implied = implied.or_else(|error| Implied::by(&file, &settings, None).or(Err(error)))?;
    let (is_dqn, spec) = (file.own().is_none_or(|own| own.kind == "dqn"), &implied.spec);
    let wanted = |name: &str, _: &Value| name.starts_with("model.") || name.starts_with("agent.") && !is_dqn;
    let assumptions = implied.suggest(&file, &mut settings, wanted)?;
    if !is_dqn {
        return of_agent(file, spec, npy, settings, device);
    }
    let config = settings.take("model", ModelConfig::default())?;
    settings.finish()?;

    let mut model = config.init_q(spec, Seed::new(0), device)?;
    file.load_all(&mut model)?;
    let observations = npy.observations(&spec.observation)?;
    assumptions.iter().for_each(|line| say(line));

    let (mut outputs, mut extras) = (Vec::new(), Vec::new());
    for start in (0..observations.len()).step_by(BATCH) {
        let batch = observations.items(start..observations.len().min(start + BATCH));
        let output = model.forward((&Observation::new(&spec.observation, batch, device)?).into());
        outputs.extend(lists(output.q));
        extras.extend(
            output.log_probabilities.map(|log_probabilities| lists(log_probabilities.exp())).unwrap_or_default(),
        );
        extras.extend(output.latent.filter(|_| implied.is_encoder).map(lists).unwrap_or_default());
    }
    let text = outputs.iter().map(Value::to_string).collect::<Vec<_>>().join("\n");
    let json = match (implied.is_encoder, extras.is_empty()) {
        (true, _) => json!({ "latent": outputs, "conv": extras }),
        (false, false) => json!({ "q": outputs, "p": extras }),
        (false, true) => json!({ "q": outputs }),
    };
    Ok(Answer::new(text, json))
}

/// The action that an agent is scored with, and what it records beside it, with each observation as an episode's first.
fn of_agent(file: WeightsFile, spec: &EnvSpec, npy: Npy, mut settings: Settings, device: &Device) -> Result<Answer> {
    let build = agents::for_file(file, &mut settings)?;
    settings.finish()?;

    let (mut player, observations) = (build(spec, Seed::new(0), device)?, npy.observations(&spec.observation)?);
    let (columns, len) = (player.columns(), observations.len());
    let (mut action, mut recorded) =
        (spec.action.zeros(len), Vec::from_iter(columns.iter().map(|column| column.zeros(len))));
    for items in (0..len).step_by(BATCH).map(|start| start..len.min(start + BATCH)) {
        let mut inputs = Inputs::new(spec, items.len());
        inputs.observation.values_mut().copy_from(observations.items(items.clone()))?;
        player.step(inputs.view(0), PolicyOutput::new(&mut action, &mut recorded, items))?;
    }
    let as_lists = |array: &Array| match array.values().as_slice::<i64>() {
        Ok(indices) => Ok(Value::from(indices)),
        Err(_) => array.values().as_slice().map(|floats| nested(floats, array.shape()).into()),
    };
    let mut json = json!({ "action": as_lists(&action)? });
    for (column, array) in columns.iter().zip(&recorded) {
        json[column.name] = as_lists(array)?;
    }
    let row = |index: usize| {
        Value::from_iter(json.as_object().into_iter().flatten().map(|(name, all)| (name, all[index].clone())))
    };
    Ok(Answer::new((0..len).map(|index| row(index).to_string()).collect::<Vec<_>>().join("\n"), json))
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
