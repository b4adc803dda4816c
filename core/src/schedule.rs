//! Values that change with the number of environment steps.

use std::fmt;

use serde::de::{Error as _, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Result};

/// A piecewise-linear function of environment steps, flat before its first point and after its last.
///
/// As a setting it is a number, or a list of `[step, value]` points such as `[[0, 1.0], [50000, 0.01]]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    /// Never empty.
    points: Vec<(u64, f64)>,
}

impl Schedule {
    /// The same value at every step.
    pub fn constant(value: f64) -> Self {
        Self { points: vec![(0, value)] }
    }

    /// A line between two `(step, value)` points.
    pub fn linear(from: (u64, f64), to: (u64, f64)) -> Self {
        Self { points: vec![from, to] }
    }

    /// The three phases of exploration: `values[0]` until step `start`, a line to `values[1]` over the next
    /// `first_steps`, and a line to `values[2]` at step `end`, which must be later still.
    pub fn three_phase(start: u64, first_steps: u64, end: u64, values: [f64; 3]) -> Result<Self> {
        let middle = start.saturating_add(first_steps);
        if first_steps == 0 || middle >= end {
            return Err(Error::Invalid(format!(
                "a schedule's phases must not be empty, but end at {middle} and {end}"
            )));
        }
        Ok(Self::linear((start, values[0]), (middle, values[1])).then((end, values[2])))
    }

    /// Goes on in a line to one more `(step, value)` point.
    #[must_use]
    pub fn then(mut self, to: (u64, f64)) -> Self {
        self.points.push(to);
        self
    }

    /// The value after `steps` environment steps.
    pub fn at(&self, steps: u64) -> f64 {
        self.at_ending_in(steps, self.last())
    }

    /// The value that the schedule would have after `steps` if its last value were `last`.
    #[doc(hidden)]
    pub fn at_ending_in(&self, steps: u64, last: f64) -> f64 {
        let value = |index: usize| if index + 1 == self.points.len() { last } else { self.points[index].1 };
        match self.points.iter().position(|&(step, _)| step > steps) {
            None => last,
            Some(0) => value(0),
            Some(next) => {
                let (start, end) = (self.points[next - 1].0, self.points[next].0);
                let fraction = (steps - start) as f64 / (end - start) as f64;
                (1.0 - fraction) * value(next - 1) + fraction * value(next)
            }
        }
    }

    /// The value that it ends in.
    pub fn last(&self) -> f64 {
        self.points[self.points.len() - 1].1
    }

    /// The lowest value that it takes.
    #[doc(alias = "min")]
    pub fn least(&self) -> f64 {
        self.points.iter().map(|&(_, value)| value).fold(f64::INFINITY, f64::min)
    }

    /// The highest value that it takes.
    #[doc(hidden)]
    pub fn greatest(&self) -> f64 {
        self.points.iter().map(|&(_, value)| value).fold(f64::NEG_INFINITY, f64::max)
    }

    /// Checks that the steps of the setting `name` rise, and that its values lie from 0 to `limit`.
    pub fn check(&self, name: &str, limit: f64) -> Result<()> {
        if let Some(pair) = self.points.windows(2).find(|pair| pair[0].0 >= pair[1].0) {
            return Err(Error::setting(
                name,
                format!("must have rising steps, but {} follows {}", pair[1].0, pair[0].0),
            ));
        }
        self.points.iter().try_for_each(|&(_, value)| crate::settings::within(name, value, 0.0..=limit))
    }
}

impl Serialize for Schedule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.points[..] {
            [(_, value)] => serializer.serialize_f64(value),
            _ => self.points.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Schedule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NumberOrPoints)
    }
}

const FORMS: &str = "a number, or a list of [step, value] points such as [[0, 1.0], [50000, 0.05]]";

struct NumberOrPoints;

impl<'de> Visitor<'de> for NumberOrPoints {
    type Value = Schedule;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(FORMS)
    }

    fn visit_f64<E>(self, value: f64) -> Result<Schedule, E> {
        Ok(Schedule::constant(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Schedule, E> {
        Ok(Schedule::constant(value as f64))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Schedule, E> {
        Ok(Schedule::constant(value as f64))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Schedule, A::Error> {
        let mut points = Vec::new();
        let malformed = |_| A::Error::custom(format!("a schedule is {FORMS}"));
        while let Some(point) = list.next_element().map_err(malformed)? {
            points.push(point);
        }
        if points.is_empty() { Err(A::Error::invalid_length(0, &self)) } else { Ok(Schedule { points }) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Without a clamp, ε(9000) would be −0.18.
    #[test]
    fn three_phases_end_flat() {
        let epsilon = Schedule::three_phase(0, 1000, 5000, [1.0, 0.2, 0.01]).unwrap();
        for (steps, expected) in [(0, 1.0), (500, 0.6), (1000, 0.2), (3000, 0.105), (9000, 0.01)] {
            assert!((epsilon.at(steps) - expected).abs() < 1e-12);
        }
        assert!(Schedule::three_phase(4000, 1000, 5000, [1.0, 0.2, 0.01]).is_err());
    }

    #[test]
    fn it_is_flat_outside_its_points_and_linear_between() {
        let schedule = Schedule::linear((320, 1.0), (3200, 0.01));
        for (steps, expected) in [(0, 1.0), (320, 1.0), (1760, 0.505), (3200, 0.01), (1 << 40, 0.01)] {
            assert!((schedule.at(steps) - expected).abs() < 1e-12, "at {steps}");
        }
        assert!((schedule.then((4200, 0.51)).at(3700) - 0.26).abs() < 1e-12);
    }

    #[test]
    fn a_line_of_no_length_is_refused() {
        assert!(Schedule::linear((10, 1.0), (10, 0.1)).check("epsilon", 1.0).is_err());
        assert!(Schedule::linear((0, 1.0), (10, 1.1)).check("epsilon", 1.0).is_err());
    }

    #[test]
    fn it_reads_back_from_both_written_forms() {
        for (text, schedule) in
            [("0.5", Schedule::constant(0.5)), ("[[1,2.0],[3,4.0]]", Schedule::linear((1, 2.0), (3, 4.0)))]
        {
            assert_eq!(serde_json::to_string(&schedule).unwrap(), text);
            assert_eq!(serde_json::from_str::<Schedule>(text).unwrap(), schedule);
        }
        assert!(serde_json::from_str::<Schedule>("[]").is_err());
    }
}
