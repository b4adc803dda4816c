//! How an environment's spaces correspond to ours. `worker/layout.py` describes each field, and does the converting.

#![allow(missing_docs)]

use rlburn_core::settings::{Table, to_table};
use rlburn_core::{EnvSpec, Error, Result, Space};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The leaves of an environment's spaces. Files of weights keep it as JSON, so its fields never change.
#[derive(Clone, Serialize, Deserialize)]
pub struct Layout {
    pub observation: Vec<Leaf>,
    pub action: Vec<Leaf>,
    pub mask: Option<String>,
}

/// A space that is neither a Dict nor a Tuple.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Leaf {
    pub path: Vec<Value>,
    pub kind: Kind,
    pub shape: Vec<usize>,
    pub dtype: String,
    pub axes: Vec<usize>,
    pub starts: Vec<i64>,
    pub counts: Vec<usize>,
    pub low: Vec<Option<f64>>,
    pub high: Vec<Option<f64>>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Vector,
    Image,
    Discrete,
    MultiDiscrete,
    MultiBinary,
}

impl Layout {
    /// The [layout of](layout_of) `spec`, and the number of frames that are stacked.
    pub fn of(spec: &EnvSpec) -> Result<(Self, usize)> {
        let fields = Value::from(layout_of(spec));
        let frames = fields["frame_stack"].as_u64().unwrap_or(1) as usize;
        let damaged = |cause| Error::Invalid(format!("the layout of the spaces is damaged ({cause})"));
        Ok((serde_json::from_value(fields).map_err(damaged)?, frames))
    }

    /// The spec of an environment in which each part of an observation is a stack of its last `frames`.
    pub fn spec(&self, id: &str, frames: usize) -> EnvSpec {
        let mut spec = EnvSpec::new(id, self.observation[0].observation_space(frames), self.action_space());
        for leaf in &self.observation[1..] {
            spec = spec.with_part(&leaf.name(), leaf.observation_space(frames));
        }
        spec.has_action_mask = self.mask.is_some();
        spec.layout = self.recorded(frames);
        spec
    }

    fn recorded(&self, frames: usize) -> Table {
        let mut fields = to_table(self);
        fields.insert("frame_stack".into(), frames.into());
        fields
    }

    /// All leaves side by side. They are all vectors, or all choices.
    fn action_space(&self) -> Space {
        let bounds = |of_leaf: fn(&Leaf) -> &[Option<f64>], unbounded| {
            self.action.iter().flat_map(of_leaf).map(|bound| bound.unwrap_or(unbounded) as f32).collect()
        };
        match &self.action[..] {
            [Leaf { kind: Kind::Vector, .. }, ..] => Space::Continuous {
                low: bounds(|leaf| &leaf.low, f64::NEG_INFINITY),
                high: bounds(|leaf| &leaf.high, f64::INFINITY),
            },
            [choices] => choices.observation_space(1),
            leaves => Space::MultiDiscrete { counts: leaves.iter().flat_map(|leaf| leaf.counts.clone()).collect() },
        }
    }
}

impl Leaf {
    /// Its keys and indices, with dots between.
    pub fn name(&self) -> String {
        let text = |key: &Value| key.as_str().map_or_else(|| key.to_string(), String::from);
        Vec::from_iter(self.path.iter().map(text)).join(".")
    }

    /// The number of its elements.
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// The space of a stack of its last `frames`.
    pub fn observation_space(&self, frames: usize) -> Space {
        let len = frames * self.size();
        match self.kind {
            Kind::Vector => Space::symmetric(&vec![f32::INFINITY; len]),
            Kind::Discrete if frames == 1 => Space::Discrete { count: self.counts[0] },
            Kind::Discrete | Kind::MultiDiscrete => Space::MultiDiscrete { counts: self.counts.repeat(frames) },
            Kind::MultiBinary => Space::MultiBinary { len },
            Kind::Image => {
                let mut sides = self.axes.iter().rev().map(|&axis| self.shape[axis]);
                let [width, height, channels, own_frames] = std::array::from_fn(|_| sides.next().unwrap_or(1));
                Space::Image { frames: frames * own_frames, channels, height, width }
            }
        }
    }

    /// The leaf whose arrays are those of `space` as they are.
    fn plain(path: Option<&str>, space: &Space) -> Self {
        let path = Vec::from_iter(path.map(Value::from));
        let leaf = Self { path, shape: space.shape(), counts: space.choices().collect(), ..Self::default() };
        let choices = |kind| Self { kind, dtype: "int64".into(), ..leaf.clone() };
        let bounds = |bounds: &[f32]| bounds.iter().map(|&bound| Some(bound.into())).collect();
        match space {
            Space::Discrete { .. } => choices(Kind::Discrete),
            Space::MultiBinary { .. } => choices(Kind::MultiBinary),
            Space::Image { .. } => Self { kind: Kind::Image, dtype: "uint8".into(), axes: vec![0, 1, 2], ..leaf },
            Space::Continuous { low, high } => {
                Self { dtype: "float32".into(), low: bounds(low), high: bounds(high), ..leaf }
            }
            _ => choices(Kind::MultiDiscrete),
        }
    }
}

/// The layout that `spec` records or else, for an environment that is not Python's, one that converts nothing. Its main
/// observation is then called `observation`, if it has further parts.
pub fn layout_of(spec: &EnvSpec) -> Table {
    if !spec.layout.is_empty() {
        return spec.layout.clone();
    }
    let main = Leaf::plain((!spec.parts.is_empty()).then_some("observation"), &spec.observation);
    let parts = spec.parts.iter().map(|(name, space)| Leaf::plain(Some(name), space));
    let layout = Layout {
        observation: [main].into_iter().chain(parts).collect(),
        action: vec![Leaf::plain(None, &spec.action)],
        mask: spec.has_action_mask.then(|| "info".into()),
    };
    layout.recorded(1)
}
