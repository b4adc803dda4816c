//! What format 2 of a file of weights adds: further parts, an action mask, vectors of choices, and a Python
//! environment's layout.

use rlburn_core::settings::Table;
use rlburn_core::{EnvSpec, Space};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct SpacesV2 {
    observation: SpaceV2,
    parts: Vec<(String, SpaceV2)>,
    action: SpaceV2,
    has_action_mask: bool,
    #[serde(default, skip_serializing_if = "Table::is_empty")]
    layout: Table,
}

/// A space, as far as a network depends on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SpaceV2 {
    Discrete(usize),
    MultiDiscrete(Vec<usize>),
    MultiBinary(usize),
    Vector(usize),
    Image([usize; 3]),
}

impl SpaceV2 {
    fn of(space: &Space) -> Self {
        match *space {
            Space::Discrete { count } => Self::Discrete(count),
            Space::MultiDiscrete { ref counts } => Self::MultiDiscrete(counts.clone()),
            Space::MultiBinary { len } => Self::MultiBinary(len),
            Space::Image { frames, channels, height, width } => Self::Image([frames * channels, height, width]),
            _ => Self::Vector(space.elements()),
        }
    }

    fn space(&self) -> Space {
        match *self {
            Self::Discrete(count) => Space::Discrete { count },
            Self::MultiDiscrete(ref counts) => Space::MultiDiscrete { counts: counts.clone() },
            Self::MultiBinary(len) => Space::MultiBinary { len },
            Self::Image([frames, height, width]) => Space::Image { frames, channels: 1, height, width },
            // One that is too long for any network stays so, without taking all memory.
            Self::Vector(len) => Space::symmetric(&vec![f32::INFINITY; len.min(1 << 25)]),
        }
    }

    fn is_in_format_1(&self) -> bool {
        !matches!(self, Self::MultiDiscrete(_) | Self::MultiBinary(_))
    }
}

impl SpacesV2 {
    /// The spaces of `spec`, unless format 1 can say all of them.
    pub(super) fn of(spec: &EnvSpec) -> Option<Self> {
        let spaces = Self::all_of(spec);
        let has_plain_spaces = spaces.observation.is_in_format_1() && spaces.action.is_in_format_1();
        let has_more = !spaces.parts.is_empty() || spaces.has_action_mask || !spaces.layout.is_empty();
        (!has_plain_spaces || has_more).then_some(spaces)
    }

    fn all_of(spec: &EnvSpec) -> Self {
        Self {
            observation: SpaceV2::of(&spec.observation),
            parts: spec.parts.iter().map(|(name, space)| (name.to_string(), SpaceV2::of(space))).collect(),
            action: SpaceV2::of(&spec.action),
            has_action_mask: spec.has_action_mask,
            layout: spec.layout.clone(),
        }
    }

    /// Whether `offered` shows what weights that were `trained` elsewhere need. It may add a mask.
    pub(super) fn shows_all_of(offered: &EnvSpec, trained: &EnvSpec) -> bool {
        let [offered, trained] = [offered, trained].map(Self::all_of);
        offered.observation == trained.observation
            && offered.parts == trained.parts
            && offered.has_action_mask >= trained.has_action_mask
    }

    pub(super) fn observation(&self) -> Space {
        self.observation.space()
    }

    /// The actions, if format 1 cannot say them.
    pub(super) fn action(&self) -> Option<Space> {
        (!self.action.is_in_format_1()).then(|| self.action.space())
    }

    /// Adds the parts, the mask and the layout to `spec`.
    pub(super) fn declare_columns(&self, mut spec: EnvSpec) -> EnvSpec {
        spec.has_action_mask = self.has_action_mask;
        spec.layout.clone_from(&self.layout);
        self.parts.iter().fold(spec, |spec, (name, space)| spec.with_part(name, space.space()))
    }
}
