//! One line's JSON, and the wrappers that RLlib may put around its columns.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::column::Column;
use super::element::Id;

/// The name that RLlib gives the policy of a single agent.
const DEFAULT_POLICY: &str = "default_policy";

/// A `SampleBatch`, or a wrapper of one. Columns that are not named here are passed over.
#[derive(Deserialize)]
#[serde(expecting = "an object of columns")]
pub(super) struct Batch {
    r#type: Option<String>,
    /// Where Ray Data puts a batch that it could not make a row of. It may also be a column of the user's.
    value: Option<IgnoredAny>,
    /// The policies of a `MultiAgentBatch`.
    policy_batches: Option<BTreeMap<String, IgnoredAny>>,
    pub(super) obs: Option<Column>,
    pub(super) new_obs: Option<Column>,
    pub(super) obs_columns: Option<BTreeMap<String, Column>>,
    pub(super) new_obs_columns: Option<BTreeMap<String, Column>>,
    pub(super) actions: Option<Column>,
    pub(super) rewards: Option<Column>,
    pub(super) dones: Option<Column>,
    pub(super) terminateds: Option<Column>,
    pub(super) truncateds: Option<Column>,
    pub(super) action_prob: Option<Column>,
    pub(super) action_logp: Option<Column>,
    pub(super) eps_id: Option<Column<Id>>,
    pub(super) agent_index: Option<Column<Id>>,
    pub(super) t: Option<Column>,
}

#[derive(Deserialize)]
struct MultiAgentBatch {
    policy_batches: BTreeMap<String, Batch>,
}

#[derive(Deserialize)]
struct UnderValue<T> {
    value: T,
}

/// Parses the lines of one data set, which must all be of one policy.
#[derive(Default)]
pub(super) struct BatchParser {
    policy: Option<String>,
}

impl BatchParser {
    /// The columns of a line, or nothing if it is blank or has no policy.
    pub(super) fn parse(&mut self, line: &mut [u8]) -> Result<Option<Batch>, String> {
        blank_out_non_finite(line);
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii_end();
        if text.is_empty() {
            return Ok(None);
        }
        // A wrapper is first skimmed, and then parsed as what it turned out to be.
        let mut batch: Batch = from_json(text, false)?;
        let is_under_value =
            matches!(batch, Batch { value: Some(_), policy_batches: None, obs: None, rewards: None, .. });
        if is_under_value {
            batch = from_json(text, true)?;
        }
        if let Some(other) = batch.r#type.as_ref().filter(|own| *own != "SampleBatch" && *own != "MultiAgentBatch") {
            return Err(format!("its `type` is {other:?}, and not \"SampleBatch\" or \"MultiAgentBatch\""));
        }
        let Some(policies) = &batch.policy_batches else {
            self.check_policy(DEFAULT_POLICY)?;
            return Ok(Some(batch));
        };
        policies.keys().try_for_each(|name| self.check_policy(name))?;
        Ok(from_json::<MultiAgentBatch>(text, is_under_value)?.policy_batches.into_values().next())
    }

    fn check_policy(&mut self, name: &str) -> Result<(), String> {
        match self.policy.get_or_insert_with(|| name.into()) {
            first if first == name => Ok(()),
            first => Err(format!("the steps must be of one policy, but `policy_batches` has {first:?} and {name:?}")),
        }
    }
}

fn from_json<T: DeserializeOwned>(text: &[u8], is_under_value: bool) -> Result<T, String> {
    let parsed = match is_under_value {
        true => serde_json::from_slice(text).map(|UnderValue { value }| value),
        false => serde_json::from_slice(text),
    };
    parsed.map_err(|cause| {
        let cause = cause.to_string().replace(" at line 1 column", ", at column");
        format!("it is not one whole JSON object of columns, as each line must be: {cause}")
    })
}

/// Python writes `NaN` and `Infinity`, which JSON lacks. Each becomes an empty object of the same length, so that the
/// line parses, and the value is refused only if its column is used.
fn blank_out_non_finite(line: &mut [u8]) {
    let (mut place, mut is_in_text) = (0, false);
    while let Some(&byte) = line.get(place) {
        match byte {
            b'"' => is_in_text = !is_in_text,
            b'\\' => place += 1,
            b'N' | b'I' | b'-' if !is_in_text => {
                let mut words = ["NaN", "Infinity", "-Infinity"].into_iter();
                if let Some(word) = words.find(|word| line[place..].starts_with(word.as_bytes())) {
                    line[place..][..word.len()].copy_from_slice(&b"{}       "[..word.len()]);
                }
            }
            _ => {}
        }
        place += 1;
    }
}
