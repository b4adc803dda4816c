//! The metadata of `model.safetensors` as it is stored, and the checksum in it.

use std::collections::HashMap;

use crc32c::crc32c_append;
use rlburn_core::settings::Table;
use serde::{Deserialize, Serialize};

use super::spaces::SpacesV2;
use super::weights::{EnvDescription, FORMAT_VERSION, Weights};
use crate::{Entry, StateDict};

/// The metadata is one JSON text under one key, because safetensors writes several keys in a random order.
const KEY: &str = "rlburn";

/// A text with a checksum starts with this, and goes on with 8 hex digits, `",` and the fields that they cover.
const CHECKSUM_FIELD: &str = r#"{"crc32c":""#;

/// Format 1, and format 2 if it has `spaces`. Users have files with these fields, so other fields need another version.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct MetadataV1 {
    format_version: u64,
    kind: String,
    steps: u64,
    model: Table,
    agent: Table,
    env: EnvV1,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    spaces: Option<SpacesV2>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct EnvV1 {
    id: String,
    settings: Table,
    observation_shape: Vec<usize>,
    observation_choices: Option<usize>,
    actions: usize,
    action_names: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    action_bounds: Option<[Vec<f32>; 2]>,
}

impl MetadataV1 {
    fn of(weights: &Weights) -> Self {
        let EnvDescription {
            id,
            settings,
            observation_shape,
            observation_choices,
            actions,
            action_names,
            action_bounds,
            spaces,
        } = weights.env.clone();
        Self {
            spaces,
            format_version: weights.env.format_version(),
            kind: weights.kind.clone(),
            steps: weights.steps,
            model: weights.model.clone(),
            agent: weights.agent.clone(),
            env: EnvV1 { id, settings, observation_shape, observation_choices, actions, action_names, action_bounds },
        }
    }

    fn into_weights(self) -> Weights {
        let Self { kind, steps, model, agent, env, spaces, .. } = self;
        let EnvV1 { id, settings, observation_shape, observation_choices, actions, action_names, action_bounds } = env;
        let env = EnvDescription {
            id,
            settings,
            observation_shape,
            observation_choices,
            actions,
            action_names,
            action_bounds,
            spaces,
        };
        Weights { format_version: env.format_version(), kind, steps, model, agent, env, tensors: StateDict::default() }
    }
}

/// What the metadata of a file that rlburn wrote says.
#[derive(Clone, Debug)]
pub(super) struct Recorded {
    /// What the file records, without its tensors.
    pub(super) weights: Weights,
    /// A file without one is from 0.1.0.
    pub(super) has_checksum: bool,
    /// Whether the file has a checksum, and does not match it.
    pub(super) is_damaged: bool,
}

/// The safetensors metadata of these weights.
pub(super) fn write(weights: &Weights) -> serde_json::Result<HashMap<String, String>> {
    let object = serde_json::to_string(&MetadataV1::of(weights))?;
    Ok(HashMap::from([(KEY.into(), with_checksum(&object[1..], &weights.tensors))]))
}

/// What a safetensors file's metadata says, if rlburn wrote it. The error says what is wrong with it.
pub(super) fn read(metadata: &HashMap<String, String>, tensors: &StateDict) -> Result<Option<Recorded>, String> {
    // The key can be damaged too, which must not make the file pass for another program's.
    let is_ours = |text: &str| text.starts_with(CHECKSUM_FIELD) && text.contains(r#""format_version":"#);
    let found = metadata.get_key_value(KEY).or_else(|| metadata.iter().find(|(_, text)| is_ours(text)));
    let Some((key, text)) = found else { return Ok(None) };
    let fields = text.strip_prefix(CHECKSUM_FIELD).map(|rest| rest.split_once("\",").unwrap_or_default().1);
    let is_damaged = key != KEY || fields.is_some_and(|fields| *text != with_checksum(fields, tensors));

    let unreadable = |cause| format!("its metadata is damaged ({cause})");
    let object: serde_json::Value = serde_json::from_str(text).map_err(unreadable)?;
    if let Some(version) = object["format_version"].as_u64().filter(|&version| version > FORMAT_VERSION && !is_damaged)
    {
        return Err(format!("it has format version {version}, and this release reads up to {FORMAT_VERSION}"));
    }
    let stored: MetadataV1 = serde_json::from_value(object).map_err(unreadable)?;
    Ok(Some(Recorded { weights: stored.into_weights(), has_checksum: fields.is_some(), is_damaged }))
}

/// A JSON object of the checksum and the `fields`, which are the text of an object after its opening brace.
///
/// The checksum is the CRC-32C of `fields` and then, in the order of the keys, of each tensor's key, shape and values.
fn with_checksum(fields: &str, tensors: &StateDict) -> String {
    let mut entries: Vec<&Entry> = tensors.entries.iter().collect();
    entries.sort_by_key(|entry| &entry.key);
    let mut checksum = crc32c::crc32c(fields.as_bytes());
    for Entry { key, shape, values } in entries {
        checksum = crc32c_append(checksum, key.as_bytes());
        for &side in shape {
            checksum = crc32c_append(checksum, &(side as u64).to_le_bytes());
        }
        checksum = crc32c_append(checksum, bytemuck::cast_slice(values));
    }
    format!("{CHECKSUM_FIELD}{checksum:08x}\",{fields}")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This stands for what users have stored, so it must never change.
    const FORMAT_1: &str = concat!(
        r#"{"format_version":1,"kind":"options","steps":48,"model":{"atoms":51},"agent":{"options":2},"#,
        r#""env":{"id":"maze","settings":{"step_limit":9},"observation_shape":[],"observation_choices":5,"#,
        r#""actions":1,"action_names":["push"],"action_bounds":[[-2.0],[2.0]]}}"#,
    );

    fn read_text(text: &str, tensors: &StateDict) -> Result<Recorded, String> {
        read(&HashMap::from([(KEY.into(), text.into())]), tensors).map(Option::unwrap)
    }

    fn tensors() -> StateDict {
        let entry =
            |key: &str, shape: &[usize]| Entry { key: key.into(), shape: shape.into(), values: vec![1.5, -2.0] };
        StateDict { entries: vec![entry("weight", &[2, 1]), entry("bias", &[2])] }
    }

    /// The literals name every field, so that even one that is left out of the text cannot be added.
    #[test]
    fn format_1_has_these_fields_and_no_others() {
        let table = |key: &str, value: u64| Table::from_iter([(key.into(), value.into())]);
        let stored = MetadataV1 {
            format_version: 1,
            spaces: None,
            kind: "options".into(),
            steps: 48,
            model: table("atoms", 51),
            agent: table("options", 2),
            env: EnvV1 {
                id: "maze".into(),
                settings: table("step_limit", 9),
                observation_shape: vec![],
                observation_choices: Some(5),
                actions: 1,
                action_names: vec!["push".into()],
                action_bounds: Some([vec![-2.0], vec![2.0]]),
            },
        };
        assert_eq!(serde_json::to_string(&stored).unwrap(), FORMAT_1);

        let without_checksum = read_text(FORMAT_1, &tensors()).unwrap();
        assert!(!without_checksum.is_damaged);
        assert_eq!(MetadataV1::of(&without_checksum.weights), stored);
    }

    /// The digits were worked out apart from this code.
    #[test]
    fn the_checksum_is_stored_as_the_first_field() {
        let weights = Weights { tensors: tensors(), ..read_text(FORMAT_1, &tensors()).unwrap().weights };
        assert_eq!(write(&weights).unwrap()[KEY], FORMAT_1.replacen('{', r#"{"crc32c":"73f75bec","#, 1));
    }

    #[test]
    fn a_higher_version_is_a_newer_release_only_if_the_checksum_holds() {
        let raise = |text: &str| text.replace(r#""format_version":1"#, r#""format_version":3"#);
        let newer = with_checksum(&raise(&FORMAT_1[1..]), &tensors());
        assert!(read_text(&newer, &tensors()).unwrap_err().contains("format version 3"));

        let flipped = raise(&with_checksum(&FORMAT_1[1..], &tensors()));
        assert!(read_text(&flipped, &tensors()).unwrap().is_damaged);
    }
}
