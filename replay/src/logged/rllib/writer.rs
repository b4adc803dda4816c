//! Writing steps as RLlib does.

use std::collections::BTreeMap;
use std::io::{self, Write};

use rand::RngExt;
use rlburn_core::{Array, Column, Columns, End, EnvSpec, Error, Result, Seed, Space, Transition};
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::packed::pack;
use crate::layout::Layout;

/// A line ends once its observations take this much, so that a long episode is neither held nor read at once.
const LINE_BYTES: usize = 1 << 22;

/// Streams episodes to a file that [`DatasetConfig::read`](crate::DatasetConfig::read) and RLlib read.
///
/// Each line is one episode, or a part of a long one. Images are compressed, and have their channels first.
pub struct DatasetWriter<W> {
    sink: W,
    spec: EnvSpec,
    layout: Layout,
    seed: Seed,
    open: BTreeMap<usize, OpenEpisode>,
}

/// The steps of an episode that have yet to be written.
struct OpenEpisode {
    id: Option<u64>,
    written: usize,
    /// `obs`, `new_obs` and `actions`.
    members: [Array; 3],
    /// `obs_columns` and `new_obs_columns`.
    columns: [Columns; 2],
    rewards: Vec<f32>,
    ends: Vec<Option<End>>,
    probabilities: Vec<Option<f32>>,
}

#[derive(Serialize)]
#[serde(tag = "type")]
struct SampleBatch<'a> {
    eps_id: Vec<u64>,
    t: Vec<usize>,
    obs: Members<'a>,
    new_obs: Members<'a>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    obs_columns: BTreeMap<&'static str, Members<'a>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    new_obs_columns: BTreeMap<&'static str, Members<'a>>,
    actions: Members<'a>,
    rewards: &'a [f32],
    dones: Vec<bool>,
    terminateds: Vec<bool>,
    truncateds: Vec<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    action_prob: Option<Vec<f32>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    action_logp: Option<Vec<f32>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Members<'a> {
    Choices(&'a [i64]),
    Vectors(Vec<&'a [f32]>),
    ChoiceVectors(Vec<&'a [i64]>),
    Masks(Vec<&'a [u8]>),
    Packed(String),
}

impl<'a> Members<'a> {
    fn of(array: &'a Array, space: &Space) -> Result<Self> {
        Ok(match space {
            Space::Discrete { .. } => Self::Choices(array.values().as_slice()?),
            Space::Continuous { .. } => Self::Vectors(array.values().as_slice()?.chunks(space.elements()).collect()),
            Space::MultiDiscrete { .. } | Space::MultiBinary { .. } => {
                Self::ChoiceVectors(array.values().as_slice()?.chunks(space.elements()).collect())
            }
            _ => Self::Packed(
                pack(&[&[array.len()], array.shape()].concat(), array.values().as_bytes()).map_err(failure)?,
            ),
        })
    }

    /// The further parts and the mask, by name.
    fn of_columns(columns: &'a Columns, spec: &EnvSpec) -> Result<BTreeMap<&'static str, Self>> {
        let mut named = BTreeMap::new();
        for ((name, space), part) in spec.parts.iter().filter_map(|part| Some((part, columns.get(part.0)?))) {
            named.insert(*name, Self::of(part, space)?);
        }
        if let Some(masks) = columns.get(Column::ACTION_MASK) {
            let masks = masks.values().as_bytes().chunks(spec.action.choices().sum());
            named.insert(Column::ACTION_MASK, Self::Masks(masks.collect()));
        }
        Ok(named)
    }
}

fn failure(cause: impl Into<io::Error>) -> Error {
    Error::Failed(format!("the steps could not be written: {}", cause.into()))
}

impl<W: Write> DatasetWriter<W> {
    /// For environments like `spec`. An episode's id follows from `seed`, its number and its steps, so that several
    /// recordings can be read together.
    pub fn new(sink: W, spec: &EnvSpec, seed: Seed) -> Self {
        Self {
            sink,
            spec: spec.clone(),
            layout: Layout::of(spec),
            seed: seed.derive("episode ids"),
            open: BTreeMap::new(),
        }
    }

    /// Adds the next step of episode number `episode`, whose action was taken with this `probability`. Episodes may be
    /// interleaved, and each has a number of its own.
    pub fn push(&mut self, episode: usize, step: Transition<'_>, probability: Option<f32>) -> Result<()> {
        self.layout.entry(step)?;
        let EnvSpec { observation, action, .. } = &self.spec;
        let open = self.open.entry(episode).or_insert_with(|| OpenEpisode {
            id: None,
            written: 0,
            members: [observation, observation, action].map(|space| space.zeros(0)),
            columns: [(); 2].map(|()| Columns::new(&self.spec.columns(), 0)),
            rewards: Vec::new(),
            ends: Vec::new(),
            probabilities: Vec::new(),
        });
        let row = open.rewards.len();
        for (array, values) in open.members.iter_mut().zip([step.observation, step.next_observation, step.action]) {
            array.resize(row + 1);
            array.item_mut(row).copy_from(values)?;
        }
        for (columns, values) in open.columns.iter_mut().zip([step.columns, step.next_columns]) {
            columns.resize(row + 1);
            columns.copy_from(row, values)?;
        }
        open.rewards.push(step.reward);
        open.ends.push(step.end);
        open.probabilities.push(probability);
        if step.end.is_some() || (row + 1) * self.spec.observation_bytes() >= LINE_BYTES {
            open.write(&mut self.sink, &self.spec, self.seed.nth(episode))?;
        }
        if step.end.is_some() {
            self.open.remove(&episode);
        }
        Ok(())
    }

    /// Writes what there is of unfinished episodes, and flushes.
    pub fn finish(mut self) -> Result<W> {
        for (episode, open) in self.open.iter_mut().filter(|(_, open)| !open.rewards.is_empty()) {
            open.write(&mut self.sink, &self.spec, self.seed.nth(*episode))?;
        }
        self.sink.flush().map_err(failure).map(|()| self.sink)
    }
}

impl OpenEpisode {
    fn write(&mut self, sink: &mut impl Write, spec: &EnvSpec, seed: Seed) -> Result<()> {
        let (len, [observations, next_observations, actions]) = (self.rewards.len(), &self.members);
        let action_prob: Option<Vec<f32>> = self.probabilities.iter().copied().collect();
        let id = *self.id.get_or_insert_with(|| {
            let probabilities: Vec<u8> =
                action_prob.iter().flatten().flat_map(|probability| probability.to_le_bytes()).collect();
            let parts = [observations.values().as_bytes(), actions.values().as_bytes(), &probabilities];
            // 53 bits, which a program that reads every number as a float keeps.
            parts.into_iter().fold(seed.rng().random(), |hash, bytes| xxh3_64_with_seed(bytes, hash)) >> 11
        });
        let flags = |is_set: fn(&Option<End>) -> bool| self.ends.iter().map(is_set).collect();
        let batch = SampleBatch {
            eps_id: vec![id; len],
            t: (self.written..self.written + len).collect(),
            obs: Members::of(observations, &spec.observation)?,
            new_obs: Members::of(next_observations, &spec.observation)?,
            obs_columns: Members::of_columns(&self.columns[0], spec)?,
            new_obs_columns: Members::of_columns(&self.columns[1], spec)?,
            actions: Members::of(actions, &spec.action)?,
            rewards: &self.rewards,
            dones: flags(Option::is_some),
            terminateds: flags(|end| *end == Some(End::Terminated)),
            truncateds: flags(|end| *end == Some(End::Truncated)),
            action_logp: action_prob.as_ref().map(|all| all.iter().map(|probability| probability.ln()).collect()),
            action_prob,
        };
        serde_json::to_writer(&mut *sink, &batch).map_err(failure)?;
        sink.write_all(b"\n").map_err(failure)?;

        self.members.iter_mut().for_each(|array| array.resize(0));
        self.columns.iter_mut().for_each(|columns| columns.resize(0));
        (self.written, self.rewards, self.ends, self.probabilities) = (self.written + len, vec![], vec![], vec![]);
        Ok(())
    }
}
