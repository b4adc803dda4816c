//! The networks of Averaged-DQN (Anschel et al. 2017).

use rlburn_core::settings::{Table, to_table, within};
use rlburn_core::{Column, Dtype, EnvSpec, Result, Seed, settings};
use rlburn_models::{FeedForward, Learnable, Observation, PlainModel, Role, Tensor, soft_update};

use crate::action_set::argmax;
use crate::{
    ActionSet, AgentInput, AgentOutput, EpsilonGreedyConfig, NetworkAgent, NetworkList, Networks, OffPolicyNetworks,
};

settings! {
    /// How many targets are averaged.
    pub struct AveragedQConfig {
        /// K: the latest snapshots of the online network that are kept.
        snapshots: usize = 4,
    }
}

impl AveragedQConfig {
    /// Checks the settings, and initialises the network with `build`. Every snapshot starts as a copy of it.
    pub fn init<N: FeedForward>(
        &self,
        build: impl Fn(Role, Seed) -> Result<N>,
        exploration: &EpsilonGreedyConfig,
        spec: &EnvSpec,
        seed: Seed,
    ) -> Result<NetworkAgent<AveragedQ<N>>> {
        within("agent.snapshots", self.snapshots, 1..=100)?;
        let actions = ActionSet::count(spec, "Averaged-DQN")?;
        let online = Learnable::seeded(build(Role::valuing(actions), seed)?, seed);
        let networks = AveragedQ { snapshots: vec![N::clone(&online); self.snapshots], online, actions };
        NetworkAgent::new(networks, exploration, spec, seed)
    }
}

/// An online Q-network and its last K snapshots, whose mean is both the target and what acts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AveragedQ<N = PlainModel> {
    /// What is trained.
    pub online: Learnable<N>,
    /// The oldest is first.
    pub snapshots: Vec<N>,
    actions: usize,
}

impl<N: FeedForward> AveragedQ<N> {
    /// `Q_A`, the mean of the snapshots, with illegal actions masked: `[N, A]`.
    pub fn average(&self, observation: &Observation) -> Tensor<2> {
        let mut each = self.snapshots.iter().map(|snapshot| snapshot.forward(observation, None));
        let first = each.next().expect("there is at least one snapshot");
        observation.mask(each.fold(first, |sum, q| sum + q) / self.snapshots.len() as f32)
    }
}

impl<N: FeedForward> Networks for AveragedQ<N> {
    const KIND: &'static str = "averaged-q";
    type Memory = ();

    fn settings(&self) -> Table {
        to_table(&AveragedQConfig { snapshots: self.snapshots.len() })
    }

    fn parts(&mut self) -> NetworkList<'_> {
        NetworkList::default().acting("snapshots", &mut self.snapshots).learning(self.online.network_mut())
    }

    fn columns(&self) -> Vec<Column> {
        vec![Column::new("q", Dtype::F32, &[self.actions])]
    }

    fn act(&self, input: AgentInput<'_, ()>) -> AgentOutput {
        let [q] = input.read([self.average(&input.observation)]);
        AgentOutput::new(q.chunks(self.actions).map(|q| argmax(q.iter().copied()) as f32).collect(), [q])
    }

    fn probabilities(&self, output: &AgentOutput, _: bool) -> Option<Vec<f32>> {
        ActionSet::Discrete(self.actions).probabilities(&output.columns[0], false)
    }

    fn follow_loaded(&mut self) {
        *self.online.network_mut() = self.snapshots[self.snapshots.len() - 1].clone();
    }
}

impl<N: FeedForward> OffPolicyNetworks for AveragedQ<N> {
    type Critic = N;

    fn critic_mut(&mut self) -> &mut Learnable<N> {
        &mut self.online
    }

    /// The oldest snapshot gives way to the newest, moved by `tau` towards the online network.
    fn update_target(&mut self, tau: f64) {
        let mut newest = self.snapshots[self.snapshots.len() - 1].clone();
        soft_update(&mut newest, &self.online, tau);
        self.snapshots.remove(0);
        self.snapshots.push(newest);
    }
}
