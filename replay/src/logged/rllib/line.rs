//! From one line's batch to typed columns.

use std::collections::BTreeMap;

use rlburn_core::{Array, Columns, End, EnvSpec, Space};

use super::batch::Batch;
use super::column::Column;
use super::element::Id;
use super::members::{masks, members};
use super::rows::{Layout, Rows};
use crate::LoggedColumns;
use crate::logged::columns::{check_each, check_rows};
use crate::logged::observed::{COLUMNS, NEXT_COLUMNS, within};

/// The memory behind one line's [`LoggedColumns`].
pub(super) struct Line {
    observations: [Array; 2],
    columns: [Columns; 2],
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
    /// `rewards` tells the layout: a list for a batch of steps, and one number for a single step.
    pub(super) fn new(batch: Batch, spec: &EnvSpec) -> Result<Self, String> {
        let rewards = required("rewards", batch.rewards)?.unpack("rewards")?;
        let layout = rewards.layout();
        let rewards = rewards.into_rows(layout)?.scalars()?;
        let len = rewards.len();
        let read = |name, column: Column| {
            let rows = column.unpack(name)?.into_rows(layout)?;
            check_rows(name, rows.len, len).map(|()| rows)
        };
        let optional = |name, column: Option<Column>| column.map(|column| read(name, column)?.scalars()).transpose();
        let members = |name, column, space| members(&read(name, required(name, column)?)?, space);
        let actions = members("actions", batch.actions, &spec.action)?;
        let observations =
            [members("obs", batch.obs, &spec.observation)?, members("new_obs", batch.new_obs, &spec.observation)?];

        let columns = [
            named_columns(batch.obs_columns, spec, read).map_err(within(COLUMNS))?,
            named_columns(batch.new_obs_columns, spec, read).map_err(within(NEXT_COLUMNS))?,
        ];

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
        let tells_limits = flags.iter().flatten().count() > 1;
        let ends = ends(&flags)?;

        let probabilities = match (optional("action_prob", batch.action_prob)?, batch.action_logp) {
            (None, logs) => optional("action_logp", logs)?.map(|logs| from_logs(&logs, &spec.action)).transpose()?,
            (probabilities, _) => probabilities,
        };
        let times = optional("t", batch.t)?;
        let is_time = |time: &f64| time.fract() == 0.0 && (0.0..1e15).contains(time);
        check_each("t", times.as_deref().unwrap_or(&[]), 1, is_time, "a count of steps")?;
        let times = times.map(|times| times.into_iter().map(|time| time as u64).collect());

        let episode_ids = batch.eps_id.map(|column| ids("eps_id", column, len)).transpose()?;
        // No step needs `agent_index`, so one that cannot be read is passed over like any other column.
        let agents = batch.agent_index.and_then(|column| ids("agent_index", column, len).ok());
        if let (Some(episodes), Some(agents)) = (&episode_ids, agents) {
            check_one_agent(episodes, &agents)?;
        }
        Ok(Self { observations, columns, actions, rewards, ends, probabilities, episode_ids, times, tells_limits })
    }

    pub(super) fn columns(&self) -> LoggedColumns<'_> {
        let [observations, next_observations] = self.observations.each_ref().map(Array::values);
        LoggedColumns {
            columns: self.columns[0].view(),
            next_columns: self.columns[1].view(),
            probabilities: self.probabilities.as_deref(),
            episode_ids: self.episode_ids.as_deref(),
            times: self.times.as_deref(),
            ..LoggedColumns::new(observations, self.actions.values(), &self.rewards, &self.ends, next_observations)
        }
    }
}

fn required(name: &str, column: Option<Column>) -> Result<Column, String> {
    column.ok_or_else(|| format!("column `{name}` is missing"))
}

/// The further parts and the mask that `spec` declares, from those that a line has.
fn named_columns(
    logged: Option<BTreeMap<String, Column>>,
    spec: &EnvSpec,
    read: impl Fn(&'static str, Column) -> Result<Rows, String>,
) -> Result<Columns, String> {
    let mut logged = logged.unwrap_or_default();
    let declared = spec.columns();
    let mut columns = Columns::new(&declared, 0);
    for (column, array) in declared.iter().zip(columns.arrays_mut()) {
        let rows = read(column.name, required(column.name, logged.remove(column.name))?)?;
        *array = match spec.parts.iter().find(|(name, _)| *name == column.name) {
            Some((_, space)) => members(&rows, space)?,
            None => masks(&rows, &spec.action)?,
        };
    }
    Ok(columns)
}

/// An id for each of `len` steps. One that is in no list stands for them all.
fn ids(name: &'static str, column: Column<Id>, len: usize) -> Result<Vec<u64>, String> {
    let column = column.unpack(name)?;
    let layout = column.layout();
    let rows = column.into_rows(layout)?;
    match layout {
        Layout::Step => Ok(rows.ids()?.repeat(len)),
        Layout::Batch => check_rows(name, rows.len, len).and_then(|()| rows.ids()),
    }
}

/// RLlib logs agents that share a policy one after another, under their episode's one id.
fn check_one_agent(episodes: &[u64], agents: &[u64]) -> Result<(), String> {
    match (1..episodes.len()).find(|&row| episodes[row] == episodes[row - 1] && agents[row] != agents[row - 1]) {
        Some(row) => Err(format!(
            "column `agent_index`, row {}: its episode has several agents. Give each agent's steps an `eps_id` of \
             their own",
            row + 1
        )),
        None => Ok(()),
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
    let max = if matches!(actions, Space::Discrete { .. }) { 1e-6 } else { 700.0 };
    check_each("action_logp", logs, 1, |log| (-700.0..=max).contains(log), "the logarithm of a probability above 0")?;
    Ok(logs.iter().map(|log| log.exp()).collect())
}
