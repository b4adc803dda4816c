//! Finding the network among the tensors of another program's file, whatever it is wrapped in or saved beside.

use std::collections::HashSet;

use super::{list, sequential};
use crate::{Entry, StateDict};

/// Where rlpyt's runners, and those who save a checkpoint by hand, put the network that matters. The first that is
/// there wins.
pub(super) const ROOTS: [&str; 7] = [
    "agent_state_dict.model.",
    "agent_state_dict.",
    "algo_state_dict.encoder.",
    "algo_state_dict.",
    "encoder.",
    "state_dict.",
    "model_state_dict.",
];

/// What `torch.compile`, `DataParallel` and DDP, FSDP and activation checkpointing add to keys, at any depth.
const WRAPPERS: [&str; 4] = ["_orig_mod", "module", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"];

/// What the words in the key of a checkpoint's record of training start with.
const RECORDS: [&str; 11] =
    ["callbacks", "episode", "epoch", "epsilon", "iter", "loss", "return", "reward", "rng", "score", "step"];

/// The network of a file.
pub(super) struct Selection {
    /// Under rlpyt's keys.
    pub(super) tensors: StateDict,
    /// If the file has rlpyt's keys itself, what they start with.
    pub(super) rlpyt_root: Option<String>,
    /// The atoms of a categorical network, if they are in the file.
    pub(super) support: Option<Vec<f32>>,
    /// What was assumed in finding it.
    pub(super) assumptions: Vec<String>,
    /// The keys of the tensors that were saved beside it, for no known purpose.
    pub(super) unused: Vec<String>,
}

/// The error says why the tensors are not one network that rlburn has.
pub(super) fn select(tensors: &StateDict) -> Result<Selection, String> {
    let mut assumptions = Vec::new();
    let mut tensors = unwrap(tensors, &mut assumptions)?;
    tensors.entries.retain(|entry| !is_record(&entry.key));
    remove_targets(&mut tensors, &mut assumptions);

    let scope = checkpoint_root(&tensors);
    let mut unused: Vec<String> =
        tensors.entries.extract_if(.., |entry| !entry.key.starts_with(scope)).map(|entry| entry.key).collect();
    // An encoder is saved with the other networks of its pretraining.
    unused.retain(|key| !scope.contains("encoder.") && !key.starts_with("algo_state_dict."));

    let Some(root) = rlpyt_root(&tensors) else {
        let support = remove_support(&mut tensors, &mut assumptions);
        let tensors = sequential::rename(&tensors, support.is_some(), &mut assumptions)?;
        return Ok(Selection { tensors, rlpyt_root: None, support, assumptions, unused });
    };
    if let Some(stray) = tensors.entries.iter().find(|entry| !entry.key.starts_with(&root)) {
        return Err(sequential::describe_stray(stray));
    }
    if !root.is_empty() {
        assumptions.push(format!("the network is the one under `{}`", root.trim_end_matches('.')));
    }
    Ok(Selection { tensors: tensors.under(&root), rlpyt_root: Some(root), support: None, assumptions, unused })
}

/// The tensors, with the names of wrappers taken out of their keys.
pub(super) fn unwrap(tensors: &StateDict, assumptions: &mut Vec<String>) -> Result<StateDict, String> {
    let mut keys = HashSet::new();
    let mut entries = Vec::new();
    for entry in &tensors.entries {
        let key = entry.key.split('.').filter(|part| !WRAPPERS.contains(part)).collect::<Vec<_>>().join(".");
        if !keys.insert(key.clone()) {
            return Err(format!("it holds `{key}` twice, under different wrappers: save one network by itself"));
        }
        entries.push(Entry { key, ..entry.clone() });
    }
    let is_used = |name: &&str| tensors.entries.iter().any(|entry| entry.key.split('.').any(|part| part == *name));
    let used: Vec<&str> = WRAPPERS.into_iter().filter(is_used).collect();
    if !used.is_empty() {
        assumptions.push(format!("wrapping added {} to its keys", list(used)));
    }
    Ok(StateDict { entries })
}

/// Whether a key is that of a layer's weight or bias.
pub(super) fn is_parameter(key: &str) -> bool {
    key.rsplit('.').next().is_some_and(|name| name.starts_with("weight") || name.starts_with("bias"))
}

/// Whether a key is that of an optimizer's state, or of a record such as the last loss.
fn is_record(key: &str) -> bool {
    let parts: Vec<&str> = key.split('.').collect();
    let is_optimizers = parts.windows(2).any(|pair| pair[0] == "state" && pair[1].parse::<u64>().is_ok());
    let names_record = key.split(['.', '_']).any(|word| RECORDS.iter().any(|record| word.starts_with(record)));
    !is_parameter(key) && (is_optimizers || names_record)
}

/// If a key is a target network's, as much of it as names that network.
pub(super) fn target_name(key: &str) -> Option<&str> {
    let is_target = |part: &&str| {
        let part = part.to_lowercase();
        part.contains("target") || part.split('_').any(|word| ["targ", "tgt", "old"].contains(&word))
    };
    let depth = key.split('.').position(|part| is_target(&part))?;
    Some(key.match_indices('.').nth(depth).map_or(key, |(end, _)| &key[..end]))
}

/// Removes target networks, if each of their tensors has the shape of one that stays.
fn remove_targets(tensors: &mut StateDict, assumptions: &mut Vec<String>) {
    let (targets, online): (Vec<&Entry>, Vec<&Entry>) =
        tensors.entries.iter().partition(|entry| target_name(&entry.key).is_some());
    let shapes: HashSet<&Vec<usize>> = online.iter().map(|entry| &entry.shape).collect();
    if !targets.is_empty() && targets.iter().all(|entry| shapes.contains(&entry.shape)) {
        let names = list(targets.iter().filter_map(|entry| target_name(&entry.key)));
        assumptions.push(format!("{names} is a target network, which is left out"));
        tensors.entries.retain(|entry| target_name(&entry.key).is_none());
    }
}

/// The key of a checkpoint's dictionary under which the whole network is, or nothing.
fn checkpoint_root(tensors: &StateDict) -> &'static str {
    let has = |prefix: &str| tensors.entries.iter().any(|entry| entry.key.starts_with(prefix));
    // `encoder` and `model` are also common names for a part of a network.
    let is_root = |root: &&str| has(if *root == "encoder." { "encoder.conv.conv." } else { root });
    let keys: HashSet<&str> = tensors.entries.iter().map(|entry| entry.key.as_str()).collect();
    let is_also_in_model =
        |key: &&str| key.split_once('.').is_some_and(|(_, rest)| keys.contains(format!("model.{rest}").as_str()));
    let is_mlp_whole = has("model.model.0.") && keys.iter().filter(|key| is_parameter(key)).all(is_also_in_model);
    let is_model_whole = is_mlp_whole || has_rlpyt_keys(tensors, "model.");
    ROOTS.into_iter().find(is_root).or(is_model_whole.then_some("model.")).unwrap_or_default()
}

/// What the keys of one of rlpyt's networks start with, if all layers are of one.
fn rlpyt_root(tensors: &StateDict) -> Option<String> {
    let layers = || tensors.entries.iter().map(|entry| &entry.key).filter(|key| is_parameter(key));
    let first = layers().next()?;
    let prefixes = [""].into_iter().chain(first.match_indices('.').map(|(end, _)| &first[..=end]));
    let mut shared = prefixes.take_while(|prefix| layers().all(|key| key.starts_with(prefix)));
    shared.find(|prefix| has_rlpyt_keys(tensors, prefix)).map(String::from)
}

/// Whether the keys under `root` are rlpyt's. Its plain MLP does not count, as that is a `Sequential` like any other.
fn has_rlpyt_keys(tensors: &StateDict, root: &str) -> bool {
    let has = |key: &str| tensors.get(&format!("{root}{key}")).is_some();
    let has_head = |head| ["model.0.weight", "mlp.model.0.weight"].iter().any(|key| has(&format!("{head}{key}")));
    let has_torso = ["conv.conv.0.weight", "lstm.weight_hh_l0"].into_iter().any(has);
    let for_vectors = ["mlp.model.0.weight", "advantage_out.weight", "model.0.weight_sigma"];
    has_torso && (has_head("head.") || has_head("q_mlp.") || has("head.advantage_out.weight"))
        || for_vectors.into_iter().any(has)
        || has("model.0.weight") && has("norm.0.weight")
}

/// Removes the evenly spaced atoms that CleanRL and Tianshou keep with a categorical network.
fn remove_support(tensors: &mut StateDict, assumptions: &mut Vec<String>) -> Option<Vec<f32>> {
    let is_support = |Entry { key, shape, values }: &Entry| {
        let [first, .., last] = values[..] else { return false };
        let spacing = (last - first) / (values.len() - 1) as f32;
        let is_even = values.windows(2).all(|pair| (pair[1] - pair[0] - spacing).abs() < 0.01 * spacing);
        matches!(key.rsplit('.').next(), Some("atoms" | "support")) && shape.len() == 1 && is_even
    };
    let Entry { key, values, .. } = tensors.entries.remove(tensors.entries.iter().position(is_support)?);
    assumptions.push(format!("`{key}` holds the atoms of a categorical network"));
    Some(values)
}
