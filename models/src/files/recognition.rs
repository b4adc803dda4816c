//! Working out which network some weights are for, from their keys and shapes.

use rlburn_core::{Error, Result, Space};

use super::list;
use super::selection::Selection;
use crate::{ModelConfig, StateDict, WeightsFile};

/// The sizes of rlpyt's frames and of rlpyt/ul's.
const FRAMES: [[usize; 2]; 2] = [[104, 80], [84, 84]];

/// What is known apart from the file. Where nothing is, rlpyt's defaults are tried.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
#[doc(alias = "Clues")]
pub struct Hints {
    /// The height and width of a frame.
    pub frame: Option<[usize; 2]>,
    /// The stride of each convolution.
    pub strides: Option<Vec<usize>>,
    /// The padding of each convolution.
    pub paddings: Option<Vec<usize>>,
    /// The number of actions.
    pub actions: Option<usize>,
    /// The atoms of a categorical network.
    pub atoms: Option<usize>,
}

/// The network that a file's weights are for.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Recognition {
    /// Builds it.
    pub model: ModelConfig,
    /// What it is shown.
    pub observation: Space,
    /// The number of its actions, or the width of an encoder's output.
    pub actions: usize,
    /// Whether its keys are rlpyt/ul's.
    pub is_ul: bool,
    /// Whether it was trained without rewards, so that its outputs are no Q-values.
    pub is_encoder: bool,
    /// The settings of `model` that decide its results and that the file does not show, such as `model.activation`.
    pub assumed: Vec<&'static str>,
    /// What to tell the user about how the network was found among the file's tensors, a line each.
    pub notes: Vec<String>,
}

/// A network's tensors, and the file that errors name.
struct Keys<'a>(StateDict, &'a WeightsFile);

impl Keys<'_> {
    fn has(&self, key: &str) -> bool {
        self.0.get(key).is_some()
    }

    fn shape<const D: usize>(&self, key: &str) -> Result<[usize; D]> {
        let entry = self.0.get(key).ok_or_else(|| self.1.refusal(format!("the weights lack `{key}`")))?;
        let shape = <[usize; D]>::try_from(&entry.shape[..]).ok().filter(|shape| !shape.contains(&0));
        shape.ok_or_else(|| self.1.refusal(format!("`{key}` is {:?}, but needs {D} axes, none empty", entry.shape)))
    }

    /// The key and the shape of the weight of each layer of a `Sequential` with an activation after each.
    fn layers<const D: usize>(&self, prefix: &str) -> Result<Vec<(String, [usize; D])>> {
        let keys = (0..).map(|layer| format!("{prefix}.{}.weight", 2 * layer)).take_while(|key| self.has(key));
        keys.map(|key| Ok((key.clone(), self.shape(&key)?))).collect()
    }

    fn unknown(&self) -> Error {
        let first = self.0.entries.iter().take(3).map(|entry| format!("`{}` {:?}", entry.key, entry.shape));
        let found = first.collect::<Vec<_>>().join(", ");
        self.1.refusal(format!("its keys ({found}, …) are not those of any of rlpyt's Q-networks or encoders"))
    }
}

impl WeightsFile {
    /// Works out the network from the keys and shapes: one of rlpyt's, or any sequence of convolutions and dense
    /// layers. It may be under any prefix, and beside a target network. A file that leaves it in doubt is refused.
    pub fn recognise(&self, hints: &Hints) -> Result<Recognition> {
        let Selection { tensors, rlpyt_root, support, assumptions, unused } = self.select()?;
        let notes = self.notes(&assumptions, &unused);
        let keys = Keys(tensors, self);
        let mut model = ModelConfig::default()
            .recurrent(keys.has("lstm.weight_hh_l0"))
            .noisy(keys.0.entries.iter().any(|entry| entry.key.ends_with("_sigma")))
            .layer_norm(keys.0.entries.iter().any(|entry| entry.key.split('.').any(|part| part == "norm")))
            .normalize_conv_out(keys.has("conv_rms.var"));
        let atoms = support.as_ref().map(Vec::len).or(hints.atoms);
        let (mut first_layer, actions) = read_head(&keys, &Hints { atoms, ..hints.clone() }, &mut model)?;
        if model.recurrent {
            first_layer =
                if keys.has("fc.model.0.weight") { "fc.model.0.weight" } else { "conv.head.model.0.weight" }.into();
            (model.fc_size, model.lstm_size) =
                (keys.shape::<2>(&first_layer)?[0], keys.shape::<2>("lstm.weight_hh_l0")?[1]);
        }
        let stack = if model.recurrent { "conv.conv.conv" } else { "conv.conv" };
        let convs = keys.layers::<4>(stack)?;

        let mut assumed = Vec::new();
        if !convs.is_empty() || !model.hidden_sizes.is_empty() || model.recurrent {
            assumed.push("model.activation");
        }
        if let Some(&[first, .., last]) = support.as_deref() {
            model.v_min = first.into();
            model.v_max = last.into();
        } else if model.categorical {
            assumed.extend((!model.dueling).then_some("model.atoms"));
            assumed.extend(["model.v_min", "model.v_max"]);
        }
        if convs.is_empty() {
            let observation = Space::symmetric(&vec![f32::INFINITY; keys.shape::<2>(&first_layer)?[1]]);
            return Ok(Recognition { model, observation, actions, is_ul: false, is_encoder: false, assumed, notes });
        }
        assumed.extend(["model.strides", "model.paddings", "model.pixel_divisor"]);
        if keys.has(&format!("{stack}.3.weight")) {
            return Err(self.pooling_refusal(&format!("{stack}.3.")));
        }

        // A bare encoder has the keys of a Q-network with no hidden layer.
        let is_bare = rlpyt_root.as_deref() == Some("") && self.root().is_empty();
        let is_bare_encoder = is_bare && first_layer == "head.model.0.weight" && model.hidden_sizes.is_empty();
        let is_encoder = rlpyt_root.is_some_and(|root| root.contains("encoder."))
            || is_bare_encoder && hints.actions != Some(actions);
        let is_ul = is_encoder || first_layer.starts_with("q_mlp.");
        (model.channels, model.kernel_sizes) = convs.iter().map(|(_, shape)| (shape[0], shape[3])).unzip();
        let [height, width] = fit_convs(&keys, &first_layer, is_ul, hints, &mut model)?;
        let observation = Space::Image { frames: convs[0].1[1], channels: 1, height, width };
        Ok(Recognition { model, observation, actions, is_ul, is_encoder, assumed, notes })
    }

    fn notes(&self, assumptions: &[String], unused: &[String]) -> Vec<String> {
        let path = self.path.display();
        let mut notes = Vec::new();
        if !assumptions.is_empty() {
            notes.push(format!("{path} is read on these assumptions: {}", assumptions.join("; ")));
        }
        if !unused.is_empty() {
            let keys = list(unused.iter().map(String::as_str));
            notes.push(format!("warning: {path} also holds {keys}; if its network needs that, the results are wrong"));
        }
        notes
    }
}

/// Sets the head's settings. Gives the key of its first weight, and the number of actions.
fn read_head(keys: &Keys<'_>, hints: &Hints, model: &mut ModelConfig) -> Result<(String, usize)> {
    let is_head = |head: &&str| {
        ["model.0.weight", "mlp.model.0.weight", "advantage_out.weight"]
            .iter()
            .any(|key| keys.has(&format!("{head}{key}")))
    };
    let head = ["head.", "q_mlp.", ""].into_iter().find(is_head).ok_or_else(|| keys.unknown())?;
    let advantage = format!("{head}advantage_out.weight");
    model.dueling = keys.has(&advantage);
    let mut layers = match (model.dueling, keys.has(&format!("{head}mlp.model.0.weight"))) {
        (true, _) => keys.layers(&format!("{head}advantage_hidden.model"))?,
        (false, categorical) => {
            model.categorical = categorical;
            keys.layers::<2>(&format!("{head}{}model", if categorical { "mlp." } else { "" }))?
        }
    };
    if model.dueling {
        layers.push((advantage.clone(), keys.shape(&advantage)?));
        let [atoms] = keys.shape(&format!("{head}advantage_bias"))?;
        (model.categorical, model.atoms) = if atoms > 1 { (true, atoms) } else { (false, model.atoms) };
    }
    let (last, [outputs, _]) = layers[layers.len() - 1].clone();
    model.hidden_sizes = layers[..layers.len() - 1].iter().map(|(_, [outputs, _])| *outputs).collect();
    if model.categorical && !model.dueling {
        // Only the product of actions and atoms shows. If rlpyt's atoms suit some game, they are likelier than this
        // one.
        let is_usual = outputs.is_multiple_of(model.atoms) && (3..=18).contains(&(outputs / model.atoms));
        let by_actions = hints.actions.filter(|_| !is_usual).and_then(|actions| outputs.checked_div(actions));
        model.atoms = hints.atoms.or(by_actions).unwrap_or(model.atoms);
    }
    let atoms = if model.categorical { model.atoms } else { 1 };
    if !outputs.is_multiple_of(atoms) {
        let problem = format!("`{last}` has {outputs} outputs, which {atoms} atoms do not divide");
        return Err(keys.1.refusal(format!("{problem}: give the right number as `model.atoms`")));
    }
    Ok((layers.swap_remove(0).0, outputs / atoms))
}

/// Sets strides and paddings with which the convolutions give as many features as `next_layer` takes. Gives the frame.
fn fit_convs(
    keys: &Keys<'_>,
    next_layer: &str,
    is_ul: bool,
    hints: &Hints,
    model: &mut ModelConfig,
) -> Result<[usize; 2]> {
    let (layers, shape) = (model.channels.len(), keys.shape::<2>(next_layer)?);
    model.strides = hints.strides.clone().unwrap_or(model.strides.clone());
    if model.strides.len() != layers {
        return Err(keys.1.refusal(format!("it has {layers} convolutions: give their strides as `model.strides`")));
    }
    let mut paddings = vec![(0..layers).map(|layer| usize::from(layer > 0)).collect(), vec![0; layers]];
    let mut frames = FRAMES.to_vec();
    if is_ul {
        paddings.reverse();
        frames.reverse();
    }
    let paddings = hints.paddings.clone().map_or(paddings, |given| vec![given]);
    let frames = hints.frame.map_or(frames, |given| vec![given]);
    let mut tried = Vec::new();
    for (paddings, frame) in paddings.iter().flat_map(|paddings| frames.iter().map(move |frame| (paddings, frame))) {
        model.paddings.clone_from(paddings);
        let shapes = model.conv_shapes().map_err(|error| keys.1.refusal(error))?;
        let last = shapes.iter().try_fold(*frame, |size, shape| shape.output_size(size));
        let features = last.map_or(0, |[height, width]| height * width * model.channels[layers - 1]);
        if features == shape[1] {
            return Ok(*frame);
        }
        tried.push(format!(
            "{:?} with paddings {paddings:?} on frames of {}×{}",
            [shape[0], features],
            frame[0],
            frame[1]
        ));
    }
    Err(keys.1.refusal(format!(
        "`{next_layer}` is {shape:?} in the weights, but with strides {:?} it would be {}: give the right \
         `model.strides` and `model.paddings`, and the right frames. Pooling is not supported",
        model.strides,
        tried.join(", or ")
    )))
}
