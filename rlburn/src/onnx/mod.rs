//! An agent's greedy policy as an ONNX model, from its weights.

mod graph;
mod impala;
mod network;
mod policies;
mod proto;
mod spaces;
mod state;

use graph::{Graph, Model};
use policies::Policy;
use rlburn_agents::ActionSet;
use rlburn_core::{EnvSpec, Error, Result};
use rlburn_models::{ImpalaConfig, ModelConfig, Weights};
use spaces::{Shown, output_actions};
use state::State;

use crate::torsos::IMPALA;

/// The model, for the `weights` of an agent that was built for environments like `spec`.
pub fn export(weights: &Weights, spec: &EnvSpec) -> Result<Model> {
    let refusal = |cause| Error::Invalid(format!("a network of your own cannot be exported ({cause})"));
    let mut settings = weights.model.clone();
    // A registered torso may have taken the name.
    let has_stages = weights.tensors.entries.iter().any(|entry| entry.key.ends_with("torso.stages.0.conv.weight"));
    let impala: Option<ImpalaConfig> = match (settings.remove("torso"), settings.remove("torso_settings")) {
        (None, _) => None,
        (Some(torso), Some(own)) if torso == IMPALA && has_stages => serde_json::from_value(own).map_err(refusal)?,
        (Some(torso), _) => {
            return Err(Error::Invalid(format!("the torso {torso} cannot be exported: only the built-in ones can")));
        }
    };
    let model: ModelConfig = serde_json::from_value(settings.into()).map_err(refusal)?;
    let graph = Graph::default();
    let mut state = State::new(&graph);
    let shown = Shown::new(&graph, spec, weights, &mut state)?;
    let policy =
        Policy { graph: &graph, weights, model: &model, impala: impala.as_ref(), actions: ActionSet::of(spec)?, shown };
    output_actions(policy.pick(&mut state)?, spec)?;
    state.finish();
    Ok(graph.into_model(&weights.kind))
}
