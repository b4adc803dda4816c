//! Where an environment writes what it gives beside its main observation.

use crate::{Column, Columns, ColumnsRef, Element, EnvSpec, Error, Result, Space, Values};

/// Takes one step's further parts, action mask and metrics, and checks them against the environment's [`EnvSpec`].
#[derive(Clone, Debug)]
pub struct ColumnWriter {
    parts: Vec<(&'static str, Space)>,
    actions: Space,
    /// One item of each of the spec's columns.
    columns: Columns,
    unwritten: Vec<&'static str>,
    metrics: Vec<(&'static str, Option<f32>)>,
    ignores_metrics: bool,
}

impl ColumnWriter {
    /// A writer for an environment like `spec`, with nothing written yet.
    pub fn new(spec: &EnvSpec) -> Self {
        let mut writer = Self {
            parts: spec.parts.clone(),
            actions: spec.action.clone(),
            columns: Columns::new(&spec.columns(), 1),
            unwritten: Vec::new(),
            metrics: spec.metrics.iter().map(|&name| (name, None)).collect(),
            ignores_metrics: false,
        };
        writer.clear();
        writer
    }

    /// Has it take any metric and keep none, where nothing is logged.
    #[doc(hidden)]
    #[must_use]
    pub fn ignoring_metrics(self) -> Self {
        Self { ignores_metrics: true, ..self }
    }

    /// Writes a further part of the observation: `f32`s for a vector, `i64`s for choices, and `u8`s for an image.
    pub fn part<T: Element>(&mut self, name: &str, values: &[T]) -> Result<()> {
        self.part_values(name, Values::new(values))
    }

    /// As `part`, for a type that is known only at run time.
    #[doc(hidden)]
    pub fn part_values(&mut self, name: &str, values: Values<'_>) -> Result<()> {
        let space = self.parts.iter().find(|(own, _)| *own == name).map(|(_, space)| space);
        let (Some(space), Some(column)) = (space, self.columns.get_mut(name)) else {
            return Err(undeclared(&format!("the part `{name}`"), "with_part"));
        };
        let written = column.values_mut().copy_from(values).and_then(|()| space.check_members(values));
        written.map_err(|error| Error::Invalid(format!("in the part `{name}`, {error}")))?;
        self.unwritten.retain(|own| *own != name);
        Ok(())
    }

    /// Says of each action whether it is legal now.
    ///
    /// For multi-discrete actions, the choices of the first element come first, and then those of the next. Each
    /// element of a multi-binary action has two: 0 and 1. Unless the episode has terminated, each element needs a legal
    /// choice.
    pub fn action_mask(&mut self, is_legal: impl IntoIterator<Item = bool>) -> Result<()> {
        let column = self.columns.get_mut(Column::ACTION_MASK);
        let mask = column.ok_or_else(|| undeclared("an action mask", "with_action_mask"))?.values_mut().into_bytes();
        let given: Vec<u8> = is_legal.into_iter().take(mask.len() + 1).map(u8::from).collect();
        if given.len() != mask.len() {
            let found = if given.len() > mask.len() { "more".into() } else { given.len().to_string() };
            return Err(Error::Invalid(format!("the action mask needs {} entries, but has {found}", mask.len())));
        }
        mask.copy_from_slice(&given);
        self.unwritten.retain(|name| *name != Column::ACTION_MASK);
        Ok(())
    }

    /// Logs a value for the step that was just taken. What is given after a reset is not logged.
    pub fn metric(&mut self, name: &str, value: f32) -> Result<()> {
        if self.ignores_metrics {
            return Ok(());
        }
        let Some((_, own)) = self.metrics.iter_mut().find(|(own, _)| *own == name) else {
            return Err(undeclared(&format!("the metric `{name}`"), "with_metric"));
        };
        *own = Some(value);
        Ok(())
    }

    /// The parts and the mask that were written. It is an error if one is missing, or if no action is legal.
    pub fn columns(&self) -> Result<ColumnsRef<'_>> {
        let columns = self.terminal_columns()?;
        if let Some(mask) = columns.action_mask(0) {
            self.actions.check_mask(mask)?;
        }
        Ok(columns)
    }

    /// As `columns`, after a termination, when no action need be legal.
    #[doc(hidden)]
    pub fn terminal_columns(&self) -> Result<ColumnsRef<'_>> {
        match self.unwritten.first() {
            Some(name) => Err(Error::Invalid(format!("`{name}` is declared in the spec, but was not written"))),
            None => Ok(self.columns.view()),
        }
    }

    /// The value of each of the spec's metrics, if one was given.
    #[doc(hidden)]
    pub fn metrics(&self) -> &[(&'static str, Option<f32>)] {
        &self.metrics
    }

    /// Makes ready for the next step.
    #[doc(hidden)]
    pub fn clear(&mut self) {
        self.unwritten.clear();
        self.unwritten.extend(self.columns.view().iter().map(|(name, _)| name));
        self.metrics.iter_mut().for_each(|(_, value)| *value = None);
    }
}

fn undeclared(what: &str, method: &str) -> Error {
    Error::Invalid(format!("{what} was written, but the spec does not declare it (`EnvSpec::{method}`)"))
}
