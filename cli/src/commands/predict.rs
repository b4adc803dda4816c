//! `rlburn predict`

use rlburn_core::{EnvSpec, Result, Seed, Space};
use rlburn_models::{Device, ModelConfig, Observation, QNetwork, Tensor, values};
use serde_json::{Value, json};

use super::Report;
use crate::arguments::Predict;
use crate::implied::{Implied, read_weights};
use crate::npy::Npy;
use crate::say;
use crate::settings::Settings;

/// Observations in one pass.
const BATCH: usize = 256;

pub(super) fn run(arguments: &Predict, device: &Device) -> Result<Report> {
    let (file, npy) = (read_weights(&arguments.weights)?, Npy::open(&arguments.obs)?);
    let mut settings = Settings::default();
    settings.assign(&arguments.common.assignments)?;
    let frame = npy.shape().last_chunk::<3>().map(|&[_, height, width]| [height, width]);
    // If no network fits these frames, the one for rlpyt's own shows what is wrong with their shape.
    let implied = Implied::by(&file, &settings, frame);
    let implied = implied.or_else(|error| Implied::by(&file, &settings, None).or(Err(error)))?;
    let assumptions = implied.suggest(&file, &mut settings, |name, _| name.starts_with("model."))?;
    let config = settings.take("model", ModelConfig::default())?;
    settings.finish()?;

    let spec = EnvSpec::new("the file", implied.observation, Space::Discrete { count: implied.outputs });
    let mut model = config.init_q(&spec, Seed::new(0), device)?;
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
    Ok(Report::new(text, json))
}

/// The tensor as nested lists, one for each item of its first axis.
fn lists<const D: usize>(tensor: Tensor<D>) -> Vec<Value> {
    let shape = tensor.dims();
    // Through its shortest digits, so that 0.1 is not printed as 0.10000000149011612.
    let numbers = values(tensor).into_iter().map(|value| value.to_string().parse().unwrap_or(Value::Null)).collect();
    shape[1..].iter().rev().fold(numbers, |items: Vec<Value>, &side| items.chunks(side).map(Value::from).collect())
}
