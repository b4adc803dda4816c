//! From one line's JSON to typed columns.

use std::collections::BTreeMap;

use rlburn_core::{Array, End, EnvSpec, Space};
use serde::Deserialize;

use super::column::{Column, Ids, Numbers};
use crate::LoggedColumns;
use crate::logged::columns::{check_each, check_rows};

/// A `SampleBatch`, or a `MultiAgentBatch` of those. Columns that are not named here are passed over.
#[derive(Deserialize)]
#[serde(expecting = "an object of columns")]
struct Batch {
    r#type: Option<String>,
    policy_batches: Option<BTreeMap<String, Batch>>,
    obs: Option<Column>,
    new_obs: Option<Column>,
    actions: Option<Column>,
    rewards: Option<Column>,
    dones: Option<Column>,
    terminateds: Option<Column>,
    truncateds: Option<Column>,
    action_prob: Option<Column>,
    action_logp: Option<Column>,
    eps_id: Option<Ids>,
    t: Option<Column>,
}

impl Batch {
    fn of_one_policy(self) -> Result<Self, String> {
        if let Some(other) =
            self.r#type.as_ref().filter(|own| !["SampleBatch", "MultiAgentBatch"].contains(&own.as_str()))
        {
            return Err(format!("its `type` is {other:?}, and not \"SampleBatch\" or \"MultiAgentBatch\""));
        }
        let Some(mut batches) = self.policy_batches else { return Ok(self) };
        let names: Vec<String> = batches.keys().cloned().collect();
        let lone = batches.remove("default_policy").filter(|_| batches.is_empty());
        lone.ok_or_else(|| format!("`policy_batches` must hold `default_policy` alone, but holds {names:?}"))
    }
}

/// The memory behind one line's [`LoggedColumns`].
pub(super) struct Line {
    observations: [Array; 2],
    actions: Array,
    rewards: Vec<f64>,
    ends: Vec<Option<End>>,
    probabilities: Option<Vec<f64>>,
    episode_ids: Option<Vec<u64>>,
    times: Option<Vec<u64>>,
    /// Whether it tells time limits from terminations.
    pub(super) tells_limits: bool,
}

impl Line {
    /// Gives nothing for a blank line.
    pub(super) fn parse(bytes: &mut [u8], spec: &EnvSpec) -> Result<Option<Self>, String> {
        blank_out_non_finite(bytes);
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_end();
        if text.is_empty() {
            return Ok(None);
        }
        let batch: Batch = serde_json::from_slice(text).map_err(|cause| {
            let cause = cause.to_string().replace(" at line 1 column", ", at column");
            format!("it is not one whole JSON object of columns: {cause}")
        })?;
        Self::from(batch.of_one_policy()?, spec).map(Some)
    }

    fn from(batch: Batch, spec: &EnvSpec) -> Result<Self, String> {
        let required =
            |name, column: Option<Column>| column.ok_or_else(|| format!("column `{name}` is missing"))?.read(name);
        let rewards = required("rewards", batch.rewards)?.scalars()?;
        let optional = |name, column: Option<Column>| {
            let Some(column) = column else { return Ok(None) };
            let values = column.read(name)?.scalars()?;
            check_rows(name, values.len(), rewards.len()).map(|()| Some(values))
        };
        let members = |name, column, space| {
            let numbers = required(name, column)?;
            check_rows(name, numbers.rows, rewards.len()).and_then(|()| members(numbers, space))
        };
        let actions = members("actions", batch.actions, &spec.action)?;
        let observations =
            [members("obs", batch.obs, &spec.observation)?, members("new_obs", batch.new_obs, &spec.observation)?];

        let flags = |name, column| {
            let flags = optional(name, column)?;
            check_each(name, flags.as_deref().unwrap_or(&[]), 1, |flag| [0.0, 1.0].contains(flag), "true or false")
                .map(|()| flags)
        };
        let flags = [
            flags("dones", batch.dones)?,
            flags("terminateds", batch.terminateds)?,
            flags("truncateds", batch.truncateds)?,
        ];
        let (tells_limits, ends) = (flags.iter().flatten().count() > 1, ends(&flags)?);

        let probabilities = match (optional("action_prob", batch.action_prob)?, batch.action_logp) {
            (None, logs) => optional("action_logp", logs)?.map(|logs| from_logs(&logs, &spec.action)).transpose()?,
            (probabilities, _) => probabilities,
        };
        let times = optional("t", batch.t)?;
        let is_time = |time: &f64| time.fract() == 0.0 && (0.0..1e15).contains(time);
        check_each("t", times.as_deref().unwrap_or(&[]), 1, is_time, "a count of steps")?;
        let times = times.map(|times| times.into_iter().map(|time| time as u64).collect());
        let episode_ids = batch.eps_id.map(Ids::read).transpose()?;
        Ok(Self { observations, actions, rewards, ends, probabilities, episode_ids, times, tells_limits })
    }

    pub(super) fn columns(&self) -> LoggedColumns<'_> {
        let [observations, next_observations] = self.observations.each_ref().map(Array::values);
        LoggedColumns {
            probabilities: self.probabilities.as_deref(),
            episode_ids: self.episode_ids.as_deref(),
            times: self.times.as_deref(),
            ..LoggedColumns::new(observations, self.actions.values(), &self.rewards, &self.ends, next_observations)
        }
    }
}

/// Python writes `NaN` and `Infinity`, which JSON lacks. Each becomes an empty object of the same length, so that the line
/// parses, and the value is refused only if its column is used.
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

/// From `dones`, `terminateds` and `truncateds`, of which any two give the third. A termination wins over a time limit.
fn ends(flags: &[Option<Vec<f64>>; 3]) -> Result<Vec<Option<End>>, String> {
    let Some(either) = flags[..2].iter().flatten().next() else {
        return Err("column `dones` is missing, and so is `terminateds`".into());
    };
    let end = |row: usize| match flags.each_ref().map(|column| column.as_ref().map(|column| column[row] == 1.0)) {
        [_, Some(true), _] | [Some(true), None, None | Some(false)] => Some(End::Terminated),
        [_, _, Some(true)] | [Some(true), Some(false), _] => Some(End::Truncated),
        _ => None,
    };
    Ok((0..either.len()).map(end).collect())
}

fn from_logs(logs: &[f64], actions: &Space) -> Result<Vec<f64>, String> {
    let most = if matches!(actions, Space::Discrete { .. }) { 1e-6 } else { 700.0 };
    check_each("action_logp", logs, 1, |log| (-700.0..=most).contains(log), "the logarithm of a probability above 0")?;
    Ok(logs.iter().map(|log| log.exp()).collect())
}

/// The rows as members of `space`. A choice may be one-hot, and an image may have its channels last, as RLlib writes those.
fn members(numbers: Numbers, space: &Space) -> Result<Array, String> {
    let Numbers { name, rows, ref shape, ref values } = numbers;
    let (width, wanted) = (shape.iter().product::<usize>(), space.shape());
    let is_whole = |value: &f64| value.fract() == 0.0;
    let array = match *space {
        _ if rows == 0 => Ok(space.zeros(0)),
        Space::Discrete { .. } if name == "actions" && !values.iter().all(is_whole) => {
            let problem = format!("a whole number: these actions are continuous, but the policy has {space}");
            return check_each(name, values, width, is_whole, &problem).map(|()| space.zeros(0));
        }
        Space::Discrete { .. } if width == 1 => {
            check_each(name, values, 1, is_whole, "a whole number")?;
            Array::from_slice(&[], &Vec::from_iter(values.iter().map(|&index| index as i64)))
        }
        Space::Discrete { count } if shape == &[count] => {
            let rows: Vec<&[f64]> = values.chunks(count).collect();
            let is_one_hot =
                |row: &&[f64]| row.contains(&1.0) && row.iter().filter(|value| **value != 0.0).count() == 1;
            check_each(name, &rows, 1, is_one_hot, "one-hot")?;
            let index = |row: &&[f64]| row.iter().take_while(|value| **value == 0.0).count() as i64;
            Array::from_slice(&[], &Vec::from_iter(rows.iter().map(index)))
        }
        Space::Continuous { .. } if width == space.elements() => {
            Array::from_slice(&wanted, &Vec::from_iter(values.iter().map(|&value| value as f32)))
        }
        Space::Image { .. } if *shape == wanted || shape == &[wanted[1], wanted[2], wanted[0]] => {
            let is_pixel = |value: &f64| f64::from(*value as u8) == *value;
            check_each(name, values, width, is_pixel, "a pixel, which is a whole number from 0 to 255")?;
            let planes = if *shape == wanted { 1 } else { wanted[0] };
            let pixels = values
                .chunks(width)
                .flat_map(|image| (0..planes).flat_map(|plane| image[plane..].iter().step_by(planes)));
            Array::from_slice(&wanted, &Vec::from_iter(pixels.map(|&pixel| pixel as u8)))
        }
        _ => return Err(format!("column `{name}` has rows of shape {shape:?}, but the policy is for {space}")),
    };
    array.map_err(|error| error.to_string())
}
