//! How each kind of agent picks its greedy action.

use rlburn_agents::{
    ActionSet, ActorCritic, AveragedQ, Networks, Options, RecurrentActorCritic, SacNetworks, SoftActorCritic, SoftQ,
    Td3Networks,
};
use rlburn_core::{Error, Result};
use rlburn_models::{ImpalaConfig, ModelConfig, Weights};

use super::graph::{Graph, Value};
use super::network::Network;
use super::proto::{Attribute, FLOAT};
use super::spaces::Shown;
use super::state::State;

pub(super) struct Policy<'a, 'g> {
    pub(super) graph: &'g Graph,
    pub(super) weights: &'a Weights,
    pub(super) model: &'a ModelConfig,
    pub(super) impala: Option<&'a ImpalaConfig>,
    pub(super) actions: ActionSet,
    pub(super) shown: Shown<'g>,
}

impl<'a, 'g> Policy<'a, 'g> {
    /// `[N, width]`: indices, or numbers that run from −1 to 1 between the bounds and are yet to be clamped.
    pub(super) fn pick(&self, state: &mut State<'g>) -> Result<Value<'g>> {
        Ok(match self.weights.kind.as_str() {
            "dqn" if self.model.recurrent => self.r2d1(state),
            "dqn" if self.model.implicit_quantiles => {
                self.greedy(self.network("").implicit_q(&self.shown, self.actions.size()))
            }
            "dqn" => self.greedy(self.q_values(self.forward(""))),
            <AveragedQ>::KIND => {
                let of_snapshot = |index| self.forward(&format!("snapshots.{index}."));
                self.greedy((1..self.count("snapshots")).fold(of_snapshot(0), |sum, index| sum + of_snapshot(index)))
            }
            <SoftQ>::KIND => self.greedy(self.forward("critics.0.")),
            <SoftActorCritic>::KIND | <SacNetworks>::KIND | <Td3Networks>::KIND => {
                self.squashed(self.forward("actor."))
            }
            <ActorCritic>::KIND => self.greedy(self.forward("networks.0.")),
            RecurrentActorCritic::KIND => self.greedy(self.network("networks.0.").step(&self.shown, &[], state)),
            <Options>::KIND => self.follow_option(state),
            other => return Err(Error::Invalid(format!("an agent of the kind `{other}` cannot be exported"))),
        })
    }

    fn network(&self, prefix: &str) -> Network<'a, 'g> {
        Network {
            graph: self.graph,
            config: self.model,
            impala: self.impala,
            tensors: self.weights.tensors.under(prefix),
        }
    }

    fn forward(&self, prefix: &str) -> Value<'g> {
        self.network(prefix).forward(&self.shown)
    }

    /// A setting of the agent's that is a count.
    fn count(&self, setting: &str) -> usize {
        self.weights.agent.get(setting).and_then(|count| count.as_u64()).unwrap_or(1) as usize
    }

    /// The likeliest legal action of the policy whose logits, values or means are the first of `outputs`.
    fn greedy(&self, outputs: Value<'g>) -> Value<'g> {
        let outputs = outputs.columns(0..self.actions.size());
        let masked =
            |logits| self.shown.action_mask.map_or(logits, |mask| mask.select(logits, self.graph.scalar(f32::MIN)));
        match self.actions {
            ActionSet::Discrete(_) => masked(outputs).argmax(),
            ActionSet::MultiBinary(len) => {
                let pairs = outputs.reshape(&[len, 1]) * self.graph.vector([0.0, 1.0]);
                masked(pairs.reshape(&[2 * len])).reshape(&[len, 2]).argmax().reshape(&[len])
            }
            ActionSet::MultiDiscrete(counts) => {
                let logits = masked(outputs);
                let mut end = 0;
                let of_element = |count: &usize| {
                    end += count;
                    logits.columns(end - count..end).argmax()
                };
                self.graph.cat(&Vec::from_iter(counts.iter().map(of_element)))
            }
            _ => outputs,
        }
    }

    /// As `greedy`, where a continuous action is `tanh` of its mean.
    fn squashed(&self, outputs: Value<'g>) -> Value<'g> {
        let action = self.greedy(outputs);
        if matches!(self.actions, ActionSet::Continuous(_)) { action.apply("Tanh") } else { action }
    }

    /// `[N, A]`, from the `outputs` of a Q-network, which may be atoms or quantiles.
    fn q_values(&self, outputs: Value<'g>) -> Value<'g> {
        if let count @ 1.. = self.model.quantiles {
            let sums = outputs.reshape(&[self.actions.size(), count]).sum(2);
            return sums.reshape(&[self.actions.size()]) / count as f32;
        }
        let ModelConfig { categorical: true, atoms, v_min, v_max, .. } = *self.model else { return outputs };
        let returns = (0..atoms).map(|atom| (v_min + (v_max - v_min) * atom as f64 / (atoms - 1) as f64) as f32);
        let probabilities = outputs.reshape(&[self.actions.size(), atoms]).apply("Softmax");
        (probabilities * self.graph.vector(returns)).sum(2).reshape(&[self.actions.size()])
    }

    /// It remembers its last action too, and is told the reward of that.
    fn r2d1(&self, state: &mut State<'g>) -> Value<'g> {
        let reward = self.graph.input("previous_reward", FLOAT, &[]).reshape(&[1]);
        let (previous_action, place) = state.take(1);
        let previous = [previous_action.one_hot(self.actions.size()), reward];
        let action = self.greedy(self.q_values(self.network("").step(&self.shown, &previous, state)));
        state.keep(place, action);
        action
    }

    /// It remembers its option, one-hot. Whether that terminates is sampled, as it is in evaluation.
    fn follow_option(&self, state: &mut State<'g>) -> Value<'g> {
        let options = self.count("options");
        let mut scores = self.forward("critic.");
        if self.weights.agent.get("interest") == Some(&true.into()) {
            // ln sigmoid(x) = −softplus(−x)
            scores = scores - (self.forward("interests.") * -1.0).apply("Softplus");
        }
        let option = state.carry(options, |followed| {
            // With no option yet, this is 0.
            let survival = (followed * (self.forward("terminations.") * -1.0).apply("Sigmoid")).sum(1);
            let uniform = self.graph.node("RandomUniformLike", &[survival], &[Attribute::int("dtype", FLOAT)]);
            let option = uniform.with("Less", survival).select(followed, scores.argmax().one_hot(options));
            (option, option)
        });
        let policies = self.forward("policies.0.").reshape(&[options, self.actions.size()]);
        self.squashed((policies * option.reshape(&[options, 1])).sum(1).reshape(&[self.actions.size()]))
    }
}
