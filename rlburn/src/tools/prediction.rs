//! What saved weights make of some observations.

use rlburn_agents::{Agent, DqnAgent, Mode};
use rlburn_core::{Array, EnvSpec, Inputs, Policy, PolicyOutput, Result, Seed};
use rlburn_models::{QModel, Tensor, WeightsFile, values};

use crate::inferred_settings::InferredSettings;
use crate::machine::Machine;
use crate::settings::Settings;
use crate::{ConfiguredAgent, Registry, TrainedAgent};

/// What is shown the observations.
pub struct Predictor {
    /// What it takes.
    pub spec: EnvSpec,
    /// What to tell the user about the weights.
    pub notes: Vec<String>,
    model: Model,
}

/// What a [`Predictor`] gives.
#[derive(Clone, Copy, Debug)]
pub enum PredictorKind {
    /// The greedy `action`, `q` and, if it is categorical, `p`.
    QNetwork,
    /// `latent` and `conv`.
    Encoder,
    /// `action`, and what the agent records beside it.
    Agent,
}

enum Model {
    QNetwork(Box<DqnAgent<QModel>>),
    Encoder(Box<DqnAgent<QModel>>),
    Agent(Box<TrainedAgent>),
}

impl Predictor {
    /// `frame` is the height and width of the observations, if they are images.
    pub fn new(
        registry: &Registry,
        file: WeightsFile,
        mut settings: Settings,
        frame: Option<[usize; 2]>,
        machine: &Machine,
    ) -> Result<Self> {
        // If no network fits these frames, the one for rlpyt's own shows what is wrong with their shape.
        let inferred = InferredSettings::from_file(&file, &registry.envs, &settings, frame);
        let inferred = inferred
            .or_else(|error| InferredSettings::from_file(&file, &registry.envs, &settings, None).or(Err(error)))?;
        let notes = inferred.suggest(&file, &mut settings, |name, _| !name.starts_with("env."))?;
        let InferredSettings { spec, is_encoder, .. } = inferred;

        let model = if file.own().is_none_or(|own| own.kind == "dqn") {
            let build = DqnAgent::<QModel>::take(&mut settings, &registry.torsos)?;
            settings.finish()?;
            let mut agent = Box::new(build(&spec, Seed::new(0), &machine.device)?);
            agent.load_all(&file)?;
            agent.set_mode(Mode::Eval);
            if is_encoder { Model::Encoder(agent) } else { Model::QNetwork(agent) }
        } else {
            let build = registry.agents.for_file(file, &mut settings, &registry.torsos)?;
            settings.finish()?;
            Model::Agent(Box::new(build(&spec, Seed::new(0), &machine.device)?))
        };
        Ok(Self { spec, notes, model })
    }

    /// What it gives.
    pub fn kind(&self) -> PredictorKind {
        match self.model {
            Model::QNetwork(_) => PredictorKind::QNetwork,
            Model::Encoder(_) => PredictorKind::Encoder,
            Model::Agent(_) => PredictorKind::Agent,
        }
    }

    /// Named arrays with an item for each of the `inputs`, which each start an episode.
    pub fn predict(&mut self, inputs: &Inputs) -> Result<Vec<(&'static str, Array)>> {
        let forward = |agent: &DqnAgent<QModel>| {
            agent.observe_with(inputs.observation.values(), inputs.columns.view()).map(|shown| agent.online(&shown))
        };
        let mut fields = Vec::new();
        match &mut self.model {
            Model::QNetwork(agent) => {
                let output = forward(agent)?;
                let greedy =
                    Vec::from_iter(values(output.q.clone().argmax(1).float()).into_iter().map(|index| index as i64));
                fields.push(("action", Array::from_slice(&[], &greedy)?));
                fields.push(("q", array(output.q)?));
                if let Some(log_probabilities) = output.log_probabilities {
                    fields.push(("p", array(log_probabilities.exp())?));
                }
            }
            Model::Encoder(agent) => {
                let output = forward(agent)?;
                fields.push(("latent", array(output.q)?));
                if let Some(features) = output.latent {
                    fields.push(("conv", array(features)?));
                }
            }
            Model::Agent(agent) => {
                let len = inputs.first.len();
                let columns = agent.columns();
                let mut action = self.spec.action.zeros(len);
                let mut recorded = Vec::from_iter(columns.iter().map(|column| column.zeros(len)));
                agent.step(inputs.view(0), PolicyOutput::new(&mut action, &mut recorded, 0..len))?;
                fields.extend(columns.iter().map(|column| column.name).zip(recorded));
                fields.push(("action", action));
            }
        }
        Ok(fields)
    }
}

/// The tensor as an array with an item for each index of its first axis.
fn array<const D: usize>(tensor: Tensor<D>) -> Result<Array> {
    let shape = tensor.dims();
    Array::from_slice(&shape[1..], &values(tensor))
}
