//! Observations and actions, from rows in the forms that RLlib's preprocessors leave them in.

use rlburn_core::{Array, Space};

use super::rows::Rows;

/// The rows as members of `space`. A choice may be one-hot, and an image may have its channels last, or lack its only
/// one.
pub(super) fn members(rows: &Rows, space: &Space) -> Result<Array, String> {
    let whole = |value: f64| (value.fract() == 0.0).then_some(value as i64);
    if matches!(space, Space::Discrete { .. }) && rows.name == "actions" {
        let wanted = format!("a whole number: these actions are continuous, but the policy has {space}");
        rows.numbers(&wanted, |value| whole(value).map(drop))?;
    }
    let shape = space.shape();
    let array = match (space, &shape[..]) {
        _ if rows.len == 0 => Ok(space.zeros(0)),
        (Space::Discrete { .. }, _) if rows.width() == 1 => {
            Array::from_slice(&[], &rows.numbers("a whole number", whole)?)
        }
        (&Space::Discrete { count }, _) if rows.shape == [count] => Array::from_slice(&[], &from_one_hot(rows)?),
        (Space::MultiDiscrete { .. } | Space::MultiBinary { .. }, _) if rows.width() == space.elements() => {
            Array::from_slice(&shape, &rows.numbers("a whole number", whole)?)
        }
        (Space::Continuous { .. }, _) if rows.width() == space.elements() => {
            let narrow = |value: f64| Some(value as f32).filter(|value| value.is_finite());
            Array::from_slice(&shape, &rows.numbers("a finite number in float32", narrow)?)
        }
        (Space::Image { .. }, &[planes, height, width])
            if rows.shape == shape || (planes == 1 && rows.shape == [height, width]) =>
        {
            Array::from_slice(&shape, &pixels(rows)?)
        }
        (Space::Image { .. }, &[planes, height, width]) if rows.shape == [height, width, planes] => {
            let pixels = pixels(rows)?;
            let images = pixels.chunks(space.elements());
            let by_plane = images.flat_map(|image| (0..planes).flat_map(|plane| image[plane..].iter().step_by(planes)));
            Array::from_slice(&shape, &Vec::from_iter(by_plane.copied()))
        }
        _ => return Err(rows.wrong_shape(&format!("the policy is for {space}"))),
    };
    array.map_err(|error| error.to_string())
}

/// The rows as masks of `actions`.
pub(super) fn masks(rows: &Rows, actions: &Space) -> Result<Array, String> {
    let choices = actions.choices().sum();
    if rows.len > 0 && rows.width() != choices {
        return Err(rows.wrong_shape(&format!("a mask of {actions} has {choices} entries")));
    }
    let flags = rows.numbers("0 or 1", |value| [0.0, 1.0].contains(&value).then_some(value as u8))?;
    Array::from_slice(&[choices], &flags).map_err(|error| error.to_string())
}

fn from_one_hot(rows: &Rows) -> Result<Vec<i64>, String> {
    let is_hot =
        rows.numbers("0 or 1, so the row is not one-hot", |value| [0.0, 1.0].contains(&value).then_some(value == 1.0))?;
    let index = |(row, number): (&[bool], usize)| match row.iter().position(|is_hot| *is_hot) {
        Some(index) if !row[index + 1..].contains(&true) => Ok(index as i64),
        _ => Err(format!("column `{}`, row {number}: it is not one-hot", rows.name)),
    };
    is_hot.chunks(rows.width()).zip(1..).map(index).collect()
}

fn pixels(rows: &Rows) -> Result<Vec<u8>, String> {
    let pixel = |value: f64| Some(value as u8).filter(|pixel| f64::from(*pixel) == value);
    rows.numbers("a pixel, which is a whole number from 0 to 255", pixel)
}
