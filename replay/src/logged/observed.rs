//! All that a policy is shown at each logged step: the main observation, its further parts, and any action mask.

use rlburn_core::{Column, ColumnsRef, End, EnvSpec, Values};

use super::LoggedColumns;
use super::columns::check_members;

/// The names in files and errors of the columns that go with `obs`, and of those that go with `new_obs`.
pub(super) const COLUMNS: &str = "obs_columns";
pub(super) const NEXT_COLUMNS: &str = "new_obs_columns";

/// `N` checked observations.
pub(super) struct Observed<'a> {
    /// The main observation and then each part, with the bytes of one item.
    parts: Vec<(&'a [u8], usize)>,
    /// `[N, choices]`, or empty if there is no mask.
    masks: Vec<u8>,
    choices: usize,
}

impl<'a> Observed<'a> {
    /// Refuses a missing column, an illegal action, and a next mask that allows nothing although the episode goes on.
    pub(super) fn now_and_next(logged: &LoggedColumns<'a>, spec: &EnvSpec) -> Result<[Self; 2], String> {
        let len = logged.rewards.len();
        let now = Self::new(logged.observations, logged.columns, spec, len).map_err(within(COLUMNS))?;
        let mut next =
            Self::new(logged.next_observations, logged.next_columns, spec, len).map_err(within(NEXT_COLUMNS))?;
        if spec.has_action_mask {
            now.check_actions(logged.actions, spec)?;
            next.settle_masks(logged.ends, spec).map_err(within(NEXT_COLUMNS))?;
        }
        Ok([now, next])
    }

    /// Replaces `bytes` with those of observation number `index`.
    pub(super) fn write(&self, index: usize, bytes: &mut Vec<u8>) {
        bytes.clear();
        self.parts.iter().for_each(|&(part, size)| bytes.extend(&part[index * size..][..size]));
        bytes.extend(&self.masks[index * self.choices..][..self.choices]);
    }

    fn new(main: Values<'a>, columns: ColumnsRef<'a>, spec: &EnvSpec, len: usize) -> Result<Self, String> {
        let column = |name: &str| columns.get(name).ok_or_else(|| format!("column `{name}` is missing"));
        let mut parts = vec![(main.as_bytes(), spec.observation.bytes())];
        for (name, space) in &spec.parts {
            let part = column(name)?;
            check_members(name, part, space, len)?;
            parts.push((part.as_bytes(), space.bytes()));
        }
        if !spec.has_action_mask {
            return Ok(Self { parts, masks: Vec::new(), choices: 0 });
        }
        let choices = spec.action.choices().sum();
        match column(Column::ACTION_MASK)?.as_slice::<u8>() {
            Ok(masks) if masks.len() == len * choices => Ok(Self { parts, masks: masks.to_vec(), choices }),
            _ => Err(format!("column `action_mask` needs {choices} bytes for each of {len} rows")),
        }
    }

    fn check_actions(&self, actions: Values<'_>, spec: &EnvSpec) -> Result<(), String> {
        let actions = actions.as_slice::<i64>().map_err(|error| error.to_string())?;
        let mut rows = actions.chunks(spec.action.elements()).zip(self.masks.chunks(self.choices));
        match rows.position(|(action, mask)| !spec.action.is_legal(mask, Values::new(action)).unwrap_or(false)) {
            Some(row) => Err(format!("column `actions`, row {}: its `action_mask` forbids that action", row + 1)),
            None => Ok(()),
        }
    }

    /// A termination's mask means nothing, and may allow nothing. It allows everything here, so that any policy can be
    /// shown it.
    fn settle_masks(&mut self, ends: &[Option<End>], spec: &EnvSpec) -> Result<(), String> {
        for ((mask, end), row) in self.masks.chunks_mut(self.choices).zip(ends).zip(1..) {
            match spec.action.check_mask(mask) {
                Ok(()) => {}
                Err(_) if *end == Some(End::Terminated) => mask.fill(1),
                Err(error) => return Err(format!("column `action_mask`, row {row}: {error}")),
            }
        }
        Ok(())
    }
}

/// Says which of the two sets of columns a problem is in.
pub(super) fn within(name: &'static str) -> impl Fn(String) -> String {
    move |problem| format!("in `{name}`, {problem}")
}
