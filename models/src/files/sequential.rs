//! Reading layers of any names as one feed-forward network: convolutions, if there are any, and then dense layers.
//!
//! A file does not keep the order of its keys. So the layers of one module (`net.0`, `net.2`, or `fc1`, `fc2`) follow
//! their numbers, and the modules take the one order in which each fits the next.

use std::collections::{BTreeMap, HashMap};

use crate::{Entry, StateDict};

/// The most modules whose orders are tried.
const MAX_MODULES: usize = 8;

/// A `Linear` or a `Conv2d`.
#[derive(Clone, Copy)]
struct Layer<'a> {
    /// Its keys without their last part.
    name: &'a str,
    weight: &'a Entry,
    bias: &'a Entry,
}

impl Layer<'_> {
    fn is_conv(&self) -> bool {
        self.weight.shape.len() == 4
    }

    fn inputs(&self) -> usize {
        self.weight.shape[1]
    }

    fn outputs(&self) -> usize {
        self.weight.shape[0]
    }
}

/// A layer's name without the number that it ends in, and that number.
pub(super) fn split_number(name: &str) -> (&str, Option<usize>) {
    let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
    (stem, name[stem.len()..].parse().ok())
}

/// The tensors under the keys that they have in rlpyt's network of these layers. The error says why there is none.
pub(super) fn rename(
    tensors: &StateDict,
    is_categorical: bool,
    assumptions: &mut Vec<String>,
) -> Result<StateDict, String> {
    let (convs, dense): (Vec<Layer<'_>>, Vec<Layer<'_>>) = layers(tensors)?.into_iter().partition(Layer::is_conv);
    if dense.is_empty() {
        return Err("it has no dense layer, so it values no actions".into());
    }
    let convs = in_order(convs)?;
    let dense = in_order(dense)?;
    let all = [&convs[..], &dense[..]].concat();
    all.windows(2).try_for_each(|pair| check_between(pair[0], pair[1]))?;

    let names = all.iter().map(|layer| format!("`{}`", layer.weight.key)).collect::<Vec<_>>().join(" → ");
    let inputs = if convs.is_empty() { "of observations that are not normalised" } else { "of frames" };
    assumptions.push(format!("it is the Q-network {names}, {inputs}, with only the activation between its layers"));

    let head =
        format!("{}{}model", if convs.is_empty() { "" } else { "head." }, if is_categorical { "mlp." } else { "" });
    let mut entries = Vec::new();
    for (module, layers) in [("conv.conv", convs), (head.as_str(), dense)] {
        for (index, layer) in layers.iter().enumerate() {
            entries.push(Entry { key: format!("{module}.{}.weight", 2 * index), ..layer.weight.clone() });
            entries.push(Entry { key: format!("{module}.{}.bias", 2 * index), ..layer.bias.clone() });
        }
    }
    Ok(StateDict { entries })
}

/// Pairs each weight with its bias, and refuses any other tensor.
fn layers(tensors: &StateDict) -> Result<Vec<Layer<'_>>, String> {
    let mut unpaired: HashMap<&str, &Entry> = tensors.entries.iter().map(|entry| (&*entry.key, entry)).collect();
    let mut layers = Vec::new();
    for weight in tensors.entries.iter().filter(|entry| matches!(entry.shape.len(), 2 | 4)) {
        let Some(prefix) = weight.key.strip_suffix("weight") else { continue };
        if let Some(bias) = unpaired.remove(format!("{prefix}bias").as_str()) {
            unpaired.remove(&*weight.key);
            layers.push(Layer { name: prefix.trim_end_matches('.'), weight, bias });
        }
    }
    // A BatchNorm is the likeliest cause of any other oddity, such as a convolution with no bias.
    if let Some(stray) = unpaired.values().min_by_key(|entry| (!entry.key.ends_with("running_mean"), &entry.key)) {
        let weight = stray.key.strip_suffix("bias").and_then(|prefix| unpaired.get(format!("{prefix}weight").as_str()));
        return Err(describe_stray(weight.unwrap_or(stray)));
    }
    match layers.iter().find(|layer| layer.name.contains("quantile")) {
        Some(layer) => Err(format!("`{}` gives quantiles, which is not supported", layer.name)),
        None => Ok(layers),
    }
}

/// Why a tensor that is no `Linear`'s or `Conv2d`'s cannot be loaded.
pub(super) fn describe_stray(Entry { key, shape, .. }: &Entry) -> String {
    let problem = match (key.rsplit('.').next().unwrap_or_default(), shape.len()) {
        ("running_mean" | "running_var", _) => "is a BatchNorm's, which is not supported",
        ("weight", 1) => "is a normalisation layer's or a PReLU's, which is not supported",
        ("weight", 2 | 4) => "has no bias, as in an embedding or with `bias=False`, which is not supported",
        ("log_std" | "actor_logstd", _) => "is a Gaussian policy's, so this is an actor and no Q-network",
        _ => "is not the weight or bias of a `Linear` or a `Conv2d`, and without it the results could be wrong",
    };
    format!("`{key}` {shape:?} {problem}")
}

/// The one order in which each layer takes what the one before gives.
fn in_order(layers: Vec<Layer<'_>>) -> Result<Vec<Layer<'_>>, String> {
    let mut by_stem: BTreeMap<&str, Vec<Layer<'_>>> = BTreeMap::new();
    for layer in layers {
        by_stem.entry(split_number(layer.name).0).or_default().push(layer);
    }
    let mut modules: Vec<Vec<Layer<'_>>> = by_stem.into_values().collect();
    for module in &mut modules {
        module.sort_by_key(|layer| split_number(layer.name).1);
        if let Some([one, next]) = module.array_windows().find(|[one, next]| one.outputs() != next.inputs()) {
            let gives = format!("`{}` has {} outputs", one.name, one.outputs());
            let takes = format!("`{}` has {} inputs", next.name, next.inputs());
            return Err(format!("its layers are not one sequence: {gives}, but {takes}"));
        }
    }
    let describe = |module: &Vec<Layer<'_>>| {
        let name = if let [only] = module[..] { only.name } else { split_number(module[0].name).0 };
        format!("`{}` ({} → {})", name.trim_end_matches('.'), module[0].inputs(), module[module.len() - 1].outputs())
    };
    let names = modules.iter().take(MAX_MODULES).map(describe).collect::<Vec<_>>().join(", ");
    if modules.len() > MAX_MODULES {
        return Err(format!("its layers are in over {MAX_MODULES} modules, whose order it does not show: {names}, …"));
    }
    let mut found = orders(&[], &modules.iter().map(Vec::as_slice).collect::<Vec<_>>());
    // A module that ends in one value is a critic, even where another happens to fit before it.
    found.retain(|order| modules.len() < 2 || order.last().is_some_and(|last| last.outputs() > 1));
    match found.len() {
        1 => Ok(found.remove(0)),
        0 => Err(format!(
            "it holds several networks, such as an actor and a critic, or one that branches: {names}. Only a single \
             sequence of layers can be read, so save a Q-network's state dict by itself"
        )),
        _ => Err(format!(
            "it does not show whether these are several networks or one, or in which order they come: {names}. Save \
             the Q-network by itself, as one `Sequential`"
        )),
    }
}

/// Up to two of the ways in which all of the `modules` can follow `start`.
fn orders<'a>(start: &[Layer<'a>], modules: &[&[Layer<'a>]]) -> Vec<Vec<Layer<'a>>> {
    if modules.is_empty() {
        return vec![start.into()];
    }
    let fits = |next: &usize| start.last().is_none_or(|last| last.outputs() == modules[*next][0].inputs());
    let with =
        |next: usize| orders(&[start, modules[next]].concat(), &[&modules[..next], &modules[next + 1..]].concat());
    (0..modules.len()).filter(fits).flat_map(with).take(2).collect()
}

/// Refuses two layers of one `Sequential` whose numbers leave too little room between them, or too much.
fn check_between(one: Layer<'_>, next: Layer<'_>) -> Result<(), String> {
    let (stem, Some(first)) = split_number(one.name) else { return Ok(()) };
    let (next_stem, Some(second)) = split_number(next.name) else { return Ok(()) };
    let between = second.saturating_sub(first).saturating_sub(1);
    // `fc1` is an attribute, and `layers.0` may be in a `ModuleList`. Neither counts activations.
    let is_attribute = !stem.is_empty() && !stem.ends_with('.');
    let is_in_list = (stem.ends_with("s.") || stem.ends_with("list.")) && between == 0;
    if stem != next_stem || is_attribute || is_in_list {
        return Ok(());
    }
    // An activation, a `Flatten` after the convolutions, and perhaps a `Dropout` before a dense layer.
    let expected = match (one.is_conv(), next.is_conv()) {
        (true, true) => 1..=1,
        (true, false) => 2..=3,
        (false, _) => 1..=2,
    };
    let problem = match between {
        _ if expected.contains(&between) => return Ok(()),
        _ if between < *expected.start() => "no activation",
        _ if one.is_conv() => "more than an activation, such as max-pooling,",
        _ => "more than an activation and a `Dropout`",
    };
    Err(format!("it has {problem} between `{}` and `{}`, which is not supported", one.name, next.name))
}
