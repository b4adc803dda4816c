//! The files that hold a batch of observations: one for the main part, and one for each column.

use std::ops::Range;
use std::path::Path;

use rlburn::core::{Array, Column, EnvSpec, Inputs, Space};
use rlburn::{Error, Result};

use super::BATCH;
use crate::npy::{Npy, Observations};

pub(super) struct InputFiles {
    spec: EnvSpec,
    main: Observations,
    /// One for each of the spec's columns, in their order.
    columns: Vec<Observations>,
}

impl InputFiles {
    /// Checks every value. `parts` are those of `--part`.
    pub(super) fn open(main: Npy, parts: &[String], spec: &EnvSpec) -> Result<Self> {
        let main = main.observations(&spec.observation)?;
        let mask = Space::MultiBinary { len: spec.action.choices().sum() };
        let mut wanted = spec.parts.clone();
        wanted.extend(spec.has_action_mask.then_some((Column::ACTION_MASK, mask)));

        let mut given = Vec::new();
        for part in parts {
            let malformed = || Error::Invalid(format!("--part needs the form name=FILE.npy, but was given `{part}`"));
            let (name, path) = part.split_once('=').ok_or_else(malformed)?;
            if wanted.iter().all(|(own, _)| *own != name) {
                return Err(Error::unknown("part of the observation", name, wanted.iter().map(|(own, _)| *own)));
            }
            given.push((name, Path::new(path)));
        }

        let mut columns = Vec::new();
        for (name, space) in &wanted {
            let missing =
                || Error::Invalid(format!("these weights are also shown `{name}`: give `--part {name}=FILE.npy`"));
            let (_, path) = given.iter().rfind(|(own, _)| own == name).ok_or_else(missing)?;
            let mut column = Npy::open(path)?.observations(space)?;
            if column.len() != main.len() {
                let problem = format!("it has {} items, but --obs has {}", column.len(), main.len());
                return Err(Error::Invalid(format!("{}: {problem}", path.display())));
            }
            if *name == Column::ACTION_MASK {
                check_masks(&mut column, &spec.action)
                    .map_err(|error| Error::Invalid(format!("{}: {error}", path.display())))?;
            }
            columns.push(column);
        }
        Ok(Self { spec: spec.clone(), main, columns })
    }

    pub(super) fn len(&self) -> usize {
        self.main.len()
    }

    /// Some of the observations, each as the start of an episode.
    pub(super) fn read(&mut self, items: Range<usize>) -> Result<Inputs> {
        let mut inputs = Inputs::new(&self.spec, items.len());
        inputs.observation = self.main.read(items.clone())?;
        for (index, (file, column)) in self.columns.iter_mut().zip(inputs.columns.arrays_mut()).enumerate() {
            let values = file.read(items.clone())?;
            if index < self.spec.parts.len() {
                *column = values;
            } else {
                column.values_mut().write(&as_flags(&values)?)?;
            }
        }
        Ok(inputs)
    }
}

/// Refuses a mask that allows no action.
fn check_masks(masks: &mut Observations, actions: &Space) -> Result<()> {
    for start in (0..masks.len()).step_by(BATCH) {
        let flags = as_flags(&masks.read(start..masks.len().min(start + BATCH))?)?;
        for (item, mask) in (start..).zip(flags.chunks(actions.choices().sum())) {
            actions.check_mask(mask).map_err(|error| Error::Invalid(format!("in item {item}, {error}")))?;
        }
    }
    Ok(())
}

fn as_flags(bits: &Array) -> Result<Vec<u8>> {
    Ok(bits.values().as_slice::<i64>()?.iter().map(|&bit| bit as u8).collect())
}
