//! What other parts need to know about an environment.

use crate::columns::intern;
use crate::settings::Table;
use crate::{Column, Dtype, Error, Result, Space};

/// An environment's name and spaces, and what it gives beside its main observation.
///
/// ```
/// use rlburn_core::{EnvSpec, Space};
///
/// let spec = EnvSpec::new("shop", Space::symmetric(&[10.0]), Space::Discrete { count: 4 })
///     .with_part("weekday", Space::Discrete { count: 7 })
///     .with_action_mask()
///     .with_metric("stockout");
/// assert_eq!(spec.columns().len(), 2);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct EnvSpec {
    /// Such as `cartpole` or `atari:pong`.
    pub id: String,
    /// Its main observation.
    pub observation: Space,
    /// What it accepts.
    pub action: Space,
    /// What each discrete action means, if it has a name. Saved with weights, to refuse another action set.
    pub action_names: Vec<String>,
    /// The settings that build it again. Saved with weights, so that they can be played with nothing else.
    pub settings: Table,
    /// The further parts of its observation, by name.
    pub parts: Vec<(&'static str, Space)>,
    /// Whether it says which actions are legal.
    pub has_action_mask: bool,
    /// The names of the metrics that it logs.
    pub metrics: Vec<&'static str>,
    /// How a Python environment's own spaces correspond to these. Saved with weights. Empty for any other.
    #[doc(hidden)]
    pub layout: Table,
}

impl EnvSpec {
    /// The spec of an environment that gives one observation, and nothing beside it.
    pub fn new(id: &str, observation: Space, action: Space) -> Self {
        Self {
            id: id.into(),
            observation,
            action,
            action_names: Vec::new(),
            settings: Table::new(),
            parts: Vec::new(),
            has_action_mask: false,
            metrics: Vec::new(),
            layout: Table::new(),
        }
    }

    /// Declares a further part of the observation, which [`Env::write_columns`](crate::Env::write_columns) gives.
    #[must_use]
    pub fn with_part(mut self, name: &str, space: Space) -> Self {
        self.parts.push((intern(name), space));
        self
    }

    /// Declares that [`Env::write_columns`](crate::Env::write_columns) says which actions are legal.
    #[must_use]
    pub fn with_action_mask(self) -> Self {
        Self { has_action_mask: true, ..self }
    }

    /// Declares a metric, which [`Env::write_columns`](crate::Env::write_columns) may give after any step.
    #[must_use]
    pub fn with_metric(mut self, name: &str) -> Self {
        self.metrics.push(intern(name));
        self
    }

    /// What a policy is shown beside the main observation: each further part, and then any action mask.
    pub fn columns(&self) -> Vec<Column> {
        let parts = self.parts.iter().map(|(name, space)| Column::new(name, space.dtype(), &space.shape()));
        let mask = Column::new(Column::ACTION_MASK, Dtype::U8, &[self.action.choices().sum()]);
        parts.chain(self.has_action_mask.then_some(mask)).collect()
    }

    /// The bytes of one observation, with all its columns.
    #[doc(hidden)]
    pub fn observation_bytes(&self) -> usize {
        self.observation.bytes() + self.columns().iter().map(Column::bytes).sum::<usize>()
    }

    /// The spaces of those parts of the observation, the main one included, that are images.
    #[doc(hidden)]
    pub fn images(&self) -> impl Iterator<Item = &Space> {
        let parts = self.parts.iter().map(|(_, space)| space);
        [&self.observation].into_iter().chain(parts).filter(|space| matches!(space, Space::Image { .. }))
    }

    /// Whether it has declared a part, a mask or a metric.
    #[doc(hidden)]
    pub fn writes_columns(&self) -> bool {
        !self.parts.is_empty() || self.has_action_mask || !self.metrics.is_empty()
    }

    /// Whether a policy is shown the same and picks from the same as in `other`.
    #[doc(hidden)]
    pub fn has_spaces_of(&self, other: &Self) -> bool {
        self.observation == other.observation
            && self.parts == other.parts
            && self.action == other.action
            && self.has_action_mask == other.has_action_mask
    }

    /// What a policy is shown, in words.
    #[doc(hidden)]
    pub fn describe_observation(&self) -> String {
        let parts: String = self.parts.iter().map(|(name, space)| format!(", `{name}` of {space}")).collect();
        let mask = if self.has_action_mask { ", an action mask" } else { "" };
        format!("{}{parts}{mask}", self.observation)
    }

    /// Refuses a space that nothing lies in, a name that is taken, and a mask on actions that are not choices.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        let refuse = |problem: String| Err(Error::Invalid(format!("{} {problem}", self.id)));
        let main = [("observations".into(), &self.observation), ("actions".into(), &self.action)];
        let parts = self.parts.iter().map(|(name, space)| (format!("part `{name}`"), space));
        for (what, space) in main.into_iter().chain(parts) {
            space.check().map_err(|error| Error::Invalid(format!("in the {what} of {}, {error}", self.id)))?;
        }
        if self.has_action_mask && self.action.choices().next().is_none() {
            return refuse(format!("has an action mask, but its actions are {}", self.action));
        }
        let part_names: Vec<&str> = self.parts.iter().map(|(name, _)| *name).collect();
        if part_names.contains(&Column::ACTION_MASK) {
            return refuse("has a part called `action_mask`: declare a mask with `with_action_mask`".into());
        }
        for (kind, names) in [("part", &part_names), ("metric", &self.metrics)] {
            if let Some(index) = (0..names.len()).find(|&index| names[..index].contains(&names[index])) {
                return refuse(format!("declares the {kind} `{}` twice", names[index]));
            }
        }
        Ok(())
    }
}
