//! Replay as a small MDP that is solved over the transitions that were really seen (Zhang et al. 2023).

mod solved;

use std::collections::VecDeque;

use rand::RngExt;
use rlburn_core::settings::within;
use rlburn_core::{
    End, EnvSpec, Error, Result, Rng, Samples, Seed, Space, StateReader, StateWriter, Stateful, Transition, Values,
};
use serde::{Deserialize, Serialize};
use solved::{EdgeIdV1, Graph};
use xxhash_rust::xxh3::xxh3_128;

use crate::layout::{self, Layout};
use crate::restoring::require;
use crate::ring_buffer::check_envs;
use crate::{Batch, ReplayConfig, Returns};

/// `N` transitions, and what the graph makes of the state that each starts from.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GraphBatch {
    /// Single steps. Their weights are all 1.
    pub transitions: Batch,
    /// `[N, A]`: Q̂ of each action that has been taken there, and 0 for the others.
    pub q: Vec<f32>,
    /// `[N, A]`: which those are.
    pub is_seen: Vec<bool>,
    /// `[N]`: whether V̂ has ever changed from 0, so that Q̂ says something.
    pub is_informed: Vec<bool>,
}

impl ReplayConfig {
    /// Checks the settings, and makes an empty graph for `envs` environments. Its `size` bounds both the states and the
    /// latest steps, which are what is sampled from. When an episode ends, at least `min_backups` states are backed
    /// up.
    pub fn init_graph(
        &self,
        spec: &EnvSpec,
        envs: usize,
        returns: Returns,
        min_backups: usize,
        seed: Seed,
    ) -> Result<GraphReplay> {
        self.capacity(spec, envs, returns, 1)?;
        self.check_does_not_augment("states in a graph")?;
        within("replay.size", self.size, 2..=1 << 28)?;
        let refuse = |name, problem| Err(Error::setting(name, format!("must be {problem} for a graph replay")));
        let actions = match (&spec.action, returns.n_step, self.prioritized) {
            (_, 2.., _) => return refuse("algo.n_step", "1"),
            (_, _, true) => return refuse("replay.prioritized", "false"),
            (Space::Discrete { count }, ..) => *count,
            (other, ..) => return Err(Error::Invalid(format!("a graph replay needs discrete actions, not {other}"))),
        };
        Ok(GraphReplay {
            config: self.clone(),
            layout: Layout::of(spec),
            returns,
            min_backups,
            graph: Graph::new(self.size),
            latest: VecDeque::new(),
            episodes: vec![VecDeque::new(); envs],
            pushes: [0; 2],
            rng: seed.derive("replay").rng(),
            totals: vec![(0.0, 0.0); actions],
            batch: GraphBatch {
                transitions: Batch::new(spec, 0),
                q: Vec::new(),
                is_seen: Vec::new(),
                is_informed: Vec::new(),
            },
        })
    }
}

/// Each distinct observation once, the counted moves between them, and their values. Built by
/// [`ReplayConfig::init_graph`].
///
/// Observations are told apart by a 128-bit hash of their bytes. The least recently used one is evicted, with its
/// moves.
pub struct GraphReplay {
    config: ReplayConfig,
    layout: Layout,
    returns: Returns,
    min_backups: usize,
    graph: Graph,
    /// The latest steps, with the reward of each.
    latest: VecDeque<(EdgeIdV1, f32)>,
    /// The hashes of the states of each environment's present episode.
    episodes: Vec<VecDeque<u128>>,
    /// All steps, and those that led to a state that was held already or to a termination.
    pushes: [u64; 2],
    rng: Rng,
    totals: Vec<(f64, f64)>,
    batch: GraphBatch,
}

impl GraphReplay {
    /// Adds every step of a sampler's batch.
    pub fn append(&mut self, samples: &Samples) -> Result<()> {
        check_envs(self.episodes.len(), samples)?;
        let mut items = (0..samples.steps()).filter(|&item| !samples.idle[item]);
        items.try_for_each(|item| self.push(item % samples.envs(), samples.transition(item)))
    }

    /// Adds the next step of environment number `env`. If that ends an episode, its states are backed up, last to
    /// first.
    pub fn push(&mut self, env: usize, transition: Transition<'_>) -> Result<()> {
        let entry = self.layout.entry(transition)?;
        within("the environment's number", env, 0..self.episodes.len())?;
        let action = transition.action.choice(self.totals.len())? as u32;
        let (hash, source) = self.visit(&entry.now.concat());
        let states_before = self.graph.len();
        let target = (transition.end != Some(End::Terminated)).then(|| self.visit(&entry.next.concat()).1);
        self.pushes = [self.pushes[0] + 1, self.pushes[1] + u64::from(self.graph.len() == states_before)];
        let edge = self.graph.count(source, action, target, transition.reward);
        push_bounded(&mut self.latest, (edge, transition.reward), self.config.size);
        let max_len = self.config.size.div_ceil(self.episodes.len());
        push_bounded(&mut self.episodes[env], hash, max_len);
        if transition.end.is_some() {
            self.back_up_episode(env);
        }
        Ok(())
    }

    /// A state's `bytes` are those of its main observation, and then of its columns.
    fn visit(&mut self, bytes: &[u8]) -> (u128, solved::Slot) {
        let compress = self.config.compress;
        let hash = xxh3_128(bytes);
        (hash, self.graph.visit(hash, || stored(bytes, compress)))
    }

    fn back_up_episode(&mut self, env: usize) {
        let Self { graph, totals, rng, returns, .. } = self;
        for _ in self.episodes[env].len()..self.min_backups {
            graph.back_up(rng.random_range(0..graph.slots()), returns.discount, totals);
        }
        for hash in self.episodes[env].drain(..).rev() {
            graph.find(hash).map(|node| graph.back_up(node, returns.discount, totals));
        }
    }

    /// Backs up every state once.
    pub fn sweep(&mut self) {
        (0..self.graph.slots()).for_each(|node| _ = self.graph.back_up(node, self.returns.discount, &mut self.totals));
    }

    /// Whether [`sample`](Self::sample) has something to give.
    pub fn can_sample(&self) -> bool {
        !self.latest.is_empty()
    }

    /// Samples `len` of the latest steps, with replacement, and backs up the state of each before it is read.
    pub fn sample(&mut self, len: usize) -> Result<&GraphBatch> {
        if !self.can_sample() {
            return Err(Error::Invalid("replay has no step yet".into()));
        }
        let GraphBatch { transitions, q, is_seen, is_informed } = &mut self.batch;
        transitions.resize(len);
        transitions.weight.fill(1.0);
        q.clear();
        is_seen.clear();
        is_informed.clear();
        let mut state = vec![0; self.layout.spec.observation_bytes()];
        while is_informed.len() < len {
            // The newest step is always held, and a step whose edge was evicted is sampled again.
            let index = is_informed.len();
            let (id, reward) = self.latest[self.rng.random_range(0..self.latest.len())];
            let Some(&edge) = self.graph.edge(id) else { continue };
            is_informed.push(self.graph.back_up(edge.source, self.returns.discount, &mut self.totals));
            is_seen.extend(self.totals.iter().map(|(_, visits)| *visits > 0.0));
            q.extend(self.totals.iter().map(|(sum, visits)| (sum / visits.max(1.0)) as f32));
            transitions.action.item_mut(index).write(&[i64::from(edge.action)])?;
            transitions.reward[index] = reward;
            transitions.discount[index] = edge.target.map_or(0.0, |_| self.returns.discount as f32);
            let next = edge.target.unwrap_or(edge.source);
            for (node, observation, columns) in [
                (edge.source, &mut transitions.observation, &mut transitions.columns),
                (next, &mut transitions.next_observation, &mut transitions.next_columns),
            ] {
                restore(self.graph.observation(node), self.config.compress, &mut state)?;
                layout::scatter(&state, index, [observation].into_iter().chain(columns.arrays_mut()));
            }
        }
        Ok(&self.batch)
    }

    /// The distinct states that it holds.
    pub fn states(&self) -> usize {
        self.graph.len()
    }

    /// The pairs of a state and an action that have been backed up, for each state. If no state repeats, it is at most
    /// 1.
    pub fn density(&self) -> f64 {
        self.graph.backed_up_pairs() as f64 / self.states().max(1) as f64
    }

    /// The fraction of all steps so far that led to a state that it did not hold.
    pub fn novelty(&self) -> f64 {
        1.0 - self.pushes[1] as f64 / self.pushes[0].max(1) as f64
    }

    /// About the memory that it will take if it fills. Compression is judged by some `typical` observations.
    pub fn bytes_when_full(&self, typical: Values<'_>) -> u64 {
        self.config.size as u64 * self.bytes_per_state(typical)
    }

    /// As [`Replay::bytes_to_come`](crate::Replay::bytes_to_come), if no further state repeats.
    pub fn bytes_to_come(&self, typical: Values<'_>, steps: u64) -> u64 {
        steps.min(self.config.size.saturating_sub(self.states()) as u64) * self.bytes_per_state(typical)
    }

    fn bytes_per_state(&self, typical: Values<'_>) -> u64 {
        let size = self.layout.spec.observation.bytes();
        let bytes = typical.as_bytes();
        let total: usize = bytes.chunks(size).map(|own| stored(own, self.config.compress).len()).sum();
        let observation = total.checked_div(bytes.len() / size).unwrap_or(size);
        let columns = self.layout.spec.observation_bytes() - size;
        (observation + columns + Graph::bytes_per_node() + size_of::<(EdgeIdV1, f32)>()) as u64
    }
}

fn push_bounded<T>(queue: &mut VecDeque<T>, item: T, max: usize) {
    if queue.len() >= max {
        queue.pop_front();
    }
    queue.push_back(item);
}

fn stored(bytes: &[u8], compress: bool) -> Box<[u8]> {
    if compress { lz4_flex::compress(bytes).into() } else { bytes.into() }
}

fn restore(stored: &[u8], is_compressed: bool, observation: &mut [u8]) -> Result<()> {
    if !is_compressed {
        observation.copy_from_slice(stored);
        return Ok(());
    }
    let unpacked = lz4_flex::decompress_into(stored, observation);
    unpacked.map(drop).map_err(|cause| Error::Failed(format!("an observation in replay is damaged: {cause}")))
}

#[derive(Serialize, Deserialize)]
struct GraphReplayV1 {
    episodes: Vec<VecDeque<u128>>,
    pushes: [u64; 2],
    rng: Rng,
}

impl Stateful for GraphReplay {
    fn save(&self, state: &mut StateWriter) -> Result<()> {
        state.section("graph_replay", 1)?;
        state.settings(&self.config)?;
        state.settings(&self.returns)?;
        state.value(&self.episodes.len())?;
        state.value(&GraphReplayV1 { episodes: self.episodes.clone(), pushes: self.pushes, rng: self.rng.clone() })?;
        let (front, back) = self.latest.as_slices();
        state.list(front).and_then(|()| state.list(back))?;
        self.graph.save(state)
    }

    fn restore(&mut self, state: &mut StateReader) -> Result<()> {
        state.section("graph_replay", 1)?;
        state.settings("replay", &self.config)?;
        state.settings("algo", &self.returns)?;
        let envs = self.episodes.len();
        state.expect("the number of environments", &envs)?;
        GraphReplayV1 { episodes: self.episodes, pushes: self.pushes, rng: self.rng } = state.value()?;
        self.latest = state.list()?.into();
        self.latest.extend(state.list::<(EdgeIdV1, f32)>()?);
        self.graph.restore(state)?;
        let fits = |bytes| self.config.compress || bytes == self.layout.spec.observation_bytes();
        require(self.episodes.len() == envs && self.graph.is_for(fits, self.totals.len()), "graph and environments")?;
        require(self.latest.back().is_none_or(|&(id, _)| self.graph.edge(id).is_some()), "graph and latest steps")
    }
}
