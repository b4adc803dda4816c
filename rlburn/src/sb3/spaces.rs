//! An archive's spaces, from the pickles of Gymnasium's or of Gym's.

use rlburn_core::{EnvSpec, Space};
use rlburn_gym::internal::{Kind, Layout, Leaf};
use rlburn_models::Observation;
use rlburn_replay::internal::Object;

use super::Problem;
use super::archive::Archive;

/// The most elements, or choices, of one space.
const MAX_ELEMENTS: usize = 1 << 24;

const MAX_PARTS: usize = 256;

/// The module of the policies that take an action mask.
pub(super) const MASKABLE: &str = "sb3_contrib.common.maskable.policies";

/// One part of an observation.
pub(super) struct Part {
    /// Its key, if the observation is a dict.
    pub(super) key: Option<String>,
    pub(super) space: Space,
    leaf: Leaf,
    /// Its place among the parts in Stable-Baselines3.
    place: usize,
}

pub(super) struct Spaces {
    pub(super) spec: EnvSpec,
    /// In our order, which has the first image first.
    pub(super) parts: Vec<Part>,
    pub(super) warning: Option<String>,
}

impl Spaces {
    pub(super) fn of(archive: &Archive) -> Result<Self, Problem> {
        let observation = archive.unpickled("observation_space")?;
        let members = match class_of(&observation) {
            "Dict" => members_of(&observation),
            _ => vec![(None, &observation)],
        };
        if !(1..=MAX_PARTS).contains(&members.len()) {
            return Err(format!("its `observation_space` has {} parts, but must have 1 to {MAX_PARTS}", members.len()));
        }
        let parts = members.iter().enumerate().map(|(place, &(key, space))| Part::new(key, space, place));
        let mut parts = parts.collect::<Result<Vec<Part>, Problem>>()?;
        let main = parts.iter().position(Part::is_image).unwrap_or(0);
        parts[..=main].rotate_right(1);

        let action = archive.unpickled("action_space")?;
        let layout = Layout {
            observation: parts.iter().map(|part| part.leaf.clone()).collect(),
            action: vec![leaf(&action).ok_or_else(|| unsupported("action_space", &action))?],
            mask: (archive.data["policy_class"]["__module__"] == MASKABLE).then(|| "method".into()),
        };
        let spec = layout.spec("the archive's environment", 1);
        spec.check().map_err(|error| error.to_string())?;
        let has_start = members.iter().map(|(_, space)| *space).chain([&action]).any(starts_elsewhere);
        let warning =
            "warning: its spaces have a `start`, which Stable-Baselines3 overlooks and an environment here obeys";
        Ok(Self { spec, parts, warning: has_start.then(|| warning.into()) })
    }

    /// For each of our features, its index among Stable-Baselines3's, if an image gives `image_features` of them.
    pub(super) fn feature_order(&self, image_features: usize) -> Vec<usize> {
        let width = |part: &Part| if part.is_image() { image_features } else { Observation::width(&part.space) };
        let indices = |part: &Part| {
            let start: usize = self.parts.iter().filter(|other| other.place < part.place).map(width).sum();
            start..start + width(part)
        };
        self.parts.iter().flat_map(indices).collect()
    }
}

impl Part {
    fn new(key: Option<&str>, space: &Object, place: usize) -> Result<Self, Problem> {
        if key == Some("action_mask") {
            return Err("its network is shown `action_mask`, which here is no part of an observation".into());
        }
        let leaf = observation_leaf(space).ok_or_else(|| unsupported("observation_space", space))?;
        let leaf = Leaf { path: Vec::from_iter(key.map(Into::into)), ..leaf };
        Ok(Self { key: key.map(String::from), space: leaf.observation_space(1), leaf, place })
    }

    pub(super) fn is_image(&self) -> bool {
        matches!(self.space, Space::Image { .. })
    }
}

fn class_of(space: &Object) -> &str {
    space.class().and_then(|class| class.rsplit('.').next()).unwrap_or_default()
}

/// Whether it has choices that do not count from 0.
fn starts_elsewhere(space: &Object) -> bool {
    let starts = space
        .get("start")
        .and_then(|start| start.array().map(|(_, starts)| starts).or(start.number().map(|start| vec![start])));
    starts.is_some_and(|starts| starts.iter().any(|start| *start != 0.0))
}

fn members_of(dict: &Object) -> Vec<(Option<&str>, &Object)> {
    let members = dict.get("spaces").map(Object::entries).unwrap_or_default();
    members.into_iter().map(|(key, space)| (Some(key), space)).collect()
}

fn unsupported(name: &str, space: &Object) -> Problem {
    let supported = format!("a Box, Discrete, MultiDiscrete or MultiBinary of up to {MAX_ELEMENTS} elements");
    format!("its `{name}` has a `{}` that cannot be read as {supported}", space.class().unwrap_or_default())
}

/// As [`leaf`], with images. The archive has their channels first, and most environments have them last.
fn observation_leaf(space: &Object) -> Option<Leaf> {
    let mut leaf = leaf(space)?;
    let [low, high] = [&mut leaf.low, &mut leaf.high].map(std::mem::take);
    let spans_bytes = low.iter().all(|low| *low == Some(0.0)) && high.iter().all(|high| *high == Some(255.0));
    if leaf.dtype == "uint8" && spans_bytes && (2..=4).contains(&leaf.shape.len()) {
        leaf.kind = Kind::Image;
        leaf.axes = Vec::from_iter(0..leaf.shape.len());
        if leaf.shape.len() == 3 {
            leaf.shape.rotate_left(1);
            leaf.axes.rotate_right(1);
        }
    }
    Some(leaf)
}

/// Stable-Baselines3 counts every choice from 0.
fn leaf(space: &Object) -> Option<Leaf> {
    let plain = Leaf { dtype: dtype_of(space)?, ..Leaf::default() };
    let count = |number: f64| (1.0..=MAX_ELEMENTS as f64).contains(&number).then_some(number as usize);
    let leaf = match class_of(space) {
        "Box" => {
            let bounds = |name| space.get(name)?.array();
            let finite =
                |bounds: Vec<f64>| bounds.into_iter().map(|bound| bound.is_finite().then_some(bound)).collect();
            let (shape, low) = bounds("low")?;
            Leaf { shape, low: finite(low), high: finite(bounds("high")?.1), ..plain }
        }
        "Discrete" => Leaf { kind: Kind::Discrete, counts: vec![count(space.get("n")?.number()?)?], ..plain },
        "MultiDiscrete" => {
            let (shape, counts) = space.get("nvec")?.array()?;
            let counts = counts.into_iter().map(count).collect::<Option<_>>()?;
            Leaf { kind: Kind::MultiDiscrete, shape, counts, ..plain }
        }
        "MultiBinary" => {
            let sides = match space.get("n")? {
                Object::Tuple(sides) => sides,
                len => std::slice::from_ref(len),
            };
            let shape: Vec<usize> = sides.iter().map(|side| count(side.number()?)).collect::<Option<_>>()?;
            let len = count(shape.iter().map(|&side| side as f64).product())?;
            Leaf { kind: Kind::MultiBinary, shape, counts: vec![2; len], ..plain }
        }
        _ => return None,
    };
    let sizes = [leaf.size(), leaf.counts.iter().sum()];
    (leaf.low.len() == leaf.high.len() && sizes.iter().all(|size| *size <= MAX_ELEMENTS)).then_some(leaf)
}

/// NumPy's name for the type that its pickle calls `f4`, `u1` and so on.
fn dtype_of(space: &Object) -> Option<String> {
    let Object::Call { arguments, .. } = space.get("dtype")? else { return None };
    let (letter, bytes) = arguments.first()?.text()?.split_at_checked(1)?;
    let bits = 8 * u16::from(bytes.parse::<u8>().ok()?);
    match letter {
        "f" => Some(format!("float{bits}")),
        "i" => Some(format!("int{bits}")),
        "u" => Some(format!("uint{bits}")),
        "b" => Some("bool".into()),
        _ => None,
    }
}
