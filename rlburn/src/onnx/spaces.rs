//! From observations as an environment gives them to what networks are shown, and from what they pick to actions.

use rlburn_core::{EnvSpec, Error, Result, Space};
use rlburn_gym::internal::{Kind, Layout, Leaf};
use rlburn_models::{Normalizer, Observation, Weights};

use super::graph::{Graph, Value};
use super::proto::{self, BOOL, FLOAT, INT64};
use super::state::State;

/// What the networks are shown.
pub(super) struct Shown<'g> {
    /// The main observation and each further part, with its space: `[N, width]`, or `[N, channels, height, width]`.
    pub(super) parts: Vec<(Space, Value<'g>)>,
    /// `[N, choices]` booleans.
    pub(super) action_mask: Option<Value<'g>>,
}

impl<'g> Shown<'g> {
    /// Declares the inputs, and encodes, stacks and normalises them.
    pub(super) fn new(graph: &'g Graph, spec: &EnvSpec, weights: &Weights, state: &mut State<'g>) -> Result<Self> {
        let (layout, frames) = Layout::of(spec)?;
        let spaces = [&spec.observation].into_iter().chain(spec.parts.iter().map(|(_, space)| space));
        let has_started = (frames > 1).then(|| state.carry(1, |flag| (flag.cast(BOOL), flag * 0.0 + 1.0)));
        let mut parts = Vec::new();
        for (leaf, space) in layout.observation.iter().zip(spaces) {
            // An environment that is not Python's has a main observation with no key.
            let name = if spec.layout.is_empty() && parts.is_empty() {
                "observation".into()
            } else {
                name("observation", leaf)
            };
            let mut part = encode(graph.input(&name, element_type(leaf)?, &leaf.shape), leaf);
            if let Some(has_started) = has_started {
                part = stack(part, Observation::width(space) / frames, frames, has_started, state);
            }
            parts.push((space.clone(), if leaf.kind == Kind::Image { part.reshape(&space.shape()) } else { part }));
        }
        normalize(&mut parts, weights);
        let action_mask =
            spec.has_action_mask.then(|| graph.input("action_mask", BOOL, &[spec.action.choices().sum()]));
        Ok(Self { parts, action_mask })
    }
}

/// `root`, and then the leaf's keys and indices, with dots between.
fn name(root: &str, leaf: &Leaf) -> String {
    if leaf.path.is_empty() { root.into() } else { format!("{root}.{}", leaf.name()) }
}

fn element_type(leaf: &Leaf) -> Result<i32> {
    proto::element_type(&leaf.dtype).ok_or_else(|| Error::Invalid(format!("ONNX has no type for {}", leaf.dtype)))
}

/// `[N, width]` floats, with the channels of an image first and each choice one-hot.
fn encode<'g>(input: Value<'g>, leaf: &Leaf) -> Value<'g> {
    let flat = |value: Value<'g>| value.reshape(&[leaf.size()]);
    match leaf.kind {
        Kind::Vector | Kind::MultiBinary => flat(input.cast(FLOAT)),
        Kind::Image => flat(input.cast(FLOAT).permute(&leaf.axes)),
        Kind::Discrete | Kind::MultiDiscrete => {
            let indices = (flat(input.cast(INT64)) - starts(input.graph, leaf)).cast(FLOAT);
            let one_hot = |(element, &count)| indices.columns(element..element + 1).one_hot(count);
            input.graph.cat(&Vec::from_iter(leaf.counts.iter().enumerate().map(one_hot)))
        }
    }
}

/// The lowest value of each element of a choice.
fn starts<'g>(graph: &'g Graph, leaf: &Leaf) -> Value<'g> {
    graph.integers(if leaf.starts.is_empty() { &[0] } else { &leaf.starts })
}

/// The last `frames` frames of `width` floats, the oldest first. An episode starts with copies of its first.
fn stack<'g>(
    frame: Value<'g>,
    width: usize,
    frames: usize,
    has_started: Value<'g>,
    state: &mut State<'g>,
) -> Value<'g> {
    let graph = frame.graph;
    state.carry((frames - 1) * width, |remembered| {
        let earlier = has_started.select(remembered, graph.cat(&vec![frame; frames - 1]));
        let stack = graph.cat(&[earlier, frame]);
        (stack, stack.columns(width..frames * width))
    })
}

/// Standardises the continuous parts, if the agent does.
fn normalize(parts: &mut [(Space, Value<'_>)], weights: &Weights) {
    let [Some(mean), Some(variance)] = ["normalizer.mean", "normalizer.var"].map(|key| weights.tensors.get(key)) else {
        return;
    };
    let clip = weights.agent.get("observation_clip").and_then(|clip| clip.as_f64()).unwrap_or(Normalizer::DEFAULT_CLIP);
    let mut means = mean.values.iter().copied();
    let mut stds = variance.values.iter().map(|variance| (variance + Normalizer::EPSILON).sqrt());
    for (space, part) in parts.iter_mut().filter(|(space, _)| matches!(space, Space::Continuous { .. })) {
        let mean = part.graph.vector(means.by_ref().take(space.elements()));
        let std = part.graph.vector(stds.by_ref().take(space.elements()));
        *part = ((*part - mean) / std).clamp(-clip as f32, clip as f32);
    }
}

/// Declares the outputs. What was `picked` is `[N, width]`: indices, or numbers that run from −1 to 1 between the
/// bounds.
pub(super) fn output_actions(picked: Value<'_>, spec: &EnvSpec) -> Result<()> {
    let graph = picked.graph;
    let mut start = 0;
    for leaf in Layout::of(spec)?.0.action {
        let part = picked.columns(start..start + leaf.size());
        let action =
            if leaf.kind == Kind::Vector { stretch(part, &leaf) } else { part.cast(INT64) + starts(graph, &leaf) };
        graph.output(&name("action", &leaf), element_type(&leaf)?, &leaf.shape, action);
        start += leaf.size();
    }
    Ok(())
}

/// From −1 to 1, to a member of the leaf's space.
fn stretch<'g>(picked: Value<'g>, leaf: &Leaf) -> Value<'g> {
    // As an f32, a bound may lie just outside a space of float64.
    let at_least = |bound: f64| if f64::from(bound as f32) < bound { (bound as f32).next_up() } else { bound as f32 };
    let low = picked.graph.vector(leaf.low.iter().flatten().map(|&low| at_least(low)));
    let high = picked.graph.vector(leaf.high.iter().flatten().map(|&high| -at_least(-high)));
    let action = ((low + high) / 2.0 + (high - low) / 2.0 * picked).with("Max", low).with("Min", high);
    if leaf.dtype.starts_with("float") { action } else { action.apply("Round") }
}
