//! An agent's greedy policy as an ONNX model, from its weights.

mod graph;
mod network;
mod policies;
mod proto;
mod spaces;
mod state;

use graph::{Graph, Model};
use policies::Policy;
use rlburn_agents::ActionSet;
use rlburn_core::{EnvSpec, Error, Result};
use rlburn_models::{ModelConfig, Weights};
use spaces::{Shown, output_actions};
use state::State;

/// The model, for the `weights` of an agent that was built for environments like `spec`.
pub fn export(weights: &Weights, spec: &EnvSpec) -> Result<Model> {
    if let Some(torso) = weights.model.get("torso") {
        return Err(Error::Invalid(format!("the torso {torso} cannot be exported: only the standard one can")));
    }
    let model: ModelConfig = serde_json::from_value(weights.model.clone().into())
        .map_err(|cause| Error::Invalid(format!("a network of your own cannot be exported ({cause})")))?;
    let graph = Graph::default();
    let mut state = State::new(&graph);
    let shown = Shown::new(&graph, spec, weights, &mut state)?;
    let policy = Policy { graph: &graph, weights, model: &model, actions: ActionSet::of(spec)?, shown };
    output_actions(policy.pick(&mut state)?, spec)?;
    state.finish();
    Ok(graph.into_model(&weights.kind))
}
