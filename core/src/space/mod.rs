//! The sets that observations and actions come from.

mod masks;

use std::fmt;

use rand::RngExt;

use crate::{Array, Dtype, Error, Result, Rng, Values, ValuesMut};

const MAX_ELEMENTS: usize = 1 << 24;

/// What an observation or an action looks like.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Space {
    /// One `i64` below `count`.
    Discrete {
        /// The number of choices.
        count: usize,
    },
    /// A vector of `f32`. Bounds may be infinite.
    Continuous {
        /// The least value of each element.
        low: Vec<f32>,
        /// The greatest value of each element.
        high: Vec<f32>,
    },
    /// Bytes, as `[frames × channels, height, width]`, the oldest frame first.
    Image {
        /// How many consecutive frames are stacked. Replay stores each once.
        frames: usize,
        /// Planes in one frame.
        channels: usize,
        /// Rows in a plane.
        height: usize,
        /// Columns in a plane.
        width: usize,
    },
    /// A vector of `i64`, each below its own count.
    MultiDiscrete {
        /// The number of choices of each element.
        counts: Vec<usize>,
    },
    /// A vector of `i64`, each 0 or 1.
    MultiBinary {
        /// The number of elements.
        len: usize,
    },
}

impl Space {
    /// A vector whose elements lie within `±bounds`.
    pub fn symmetric(bounds: &[f32]) -> Self {
        Self::Continuous { low: bounds.iter().map(|bound| -bound).collect(), high: bounds.to_vec() }
    }

    /// The element type.
    pub fn dtype(&self) -> Dtype {
        match self {
            Self::Discrete { .. } | Self::MultiDiscrete { .. } | Self::MultiBinary { .. } => Dtype::I64,
            Self::Continuous { .. } => Dtype::F32,
            Self::Image { .. } => Dtype::U8,
        }
    }

    /// The shape of one member.
    pub fn shape(&self) -> Vec<usize> {
        match *self {
            Self::Discrete { .. } => vec![],
            Self::Continuous { .. } | Self::MultiDiscrete { .. } | Self::MultiBinary { .. } => vec![self.elements()],
            Self::Image { frames, channels, height, width } => vec![frames * channels, height, width],
        }
    }

    /// The number of elements in one member.
    pub fn elements(&self) -> usize {
        match *self {
            Self::Discrete { .. } => 1,
            Self::Continuous { ref low, .. } => low.len(),
            Self::MultiDiscrete { ref counts } => counts.len(),
            Self::MultiBinary { len } => len,
            Self::Image { frames, channels, height, width } => frames * channels * height * width,
        }
    }

    /// The number of choices of each element of a discrete, multi-discrete or multi-binary member. Others have none.
    pub fn choices(&self) -> impl Iterator<Item = usize> + Clone + '_ {
        let (counts, bits) = match self {
            Self::Discrete { count } => (std::slice::from_ref(count), 0),
            Self::MultiDiscrete { counts } => (&counts[..], 0),
            Self::MultiBinary { len } => (&[][..], *len),
            Self::Continuous { .. } | Self::Image { .. } => (&[][..], 0),
        };
        counts.iter().copied().chain(std::iter::repeat_n(2, bits))
    }

    /// The bytes of one member.
    pub fn bytes(&self) -> usize {
        self.elements() * self.dtype().size()
    }

    /// Refuses a space that is empty, or has over 2²⁴ elements or choices, or has bounds that no vector lies within.
    pub fn check(&self) -> Result<()> {
        let sides = match *self {
            Self::Discrete { count } => vec![count],
            Self::MultiDiscrete { ref counts } if counts.contains(&0) => vec![0],
            Self::MultiDiscrete { ref counts } => vec![counts.iter().copied().fold(0, usize::saturating_add)],
            Self::MultiBinary { len } => vec![len],
            Self::Continuous { ref low, ref high } => check_bounds(low, high).map(|()| vec![low.len()])?,
            Self::Image { frames, channels, height, width } => vec![frames, channels, height, width],
        };
        match sides.into_iter().fold(1, usize::saturating_mul) {
            1..=MAX_ELEMENTS => Ok(()),
            size => {
                Err(Error::Invalid(format!("a space must have 1 to {MAX_ELEMENTS} elements or choices, not {size}")))
            }
        }
    }

    /// Refuses members of which a choice is out of range, or a number is not finite.
    #[doc(hidden)]
    pub fn check_members(&self, members: Values<'_>) -> Result<()> {
        let problem = match self.dtype() {
            Dtype::I64 => {
                let mut indices = members.as_slice::<i64>()?.iter().zip(self.choices().cycle());
                let stray = indices.find(|(index, count)| !(0..*count as i64).contains(index));
                stray.map(|(index, count)| format!("expected an index below {count}, but found {index}"))
            }
            Dtype::F32 => {
                let stray = members.as_slice::<f32>()?.iter().find(|value| !value.is_finite());
                stray.map(|value| format!("a value is not finite ({value})"))
            }
            Dtype::U8 => None,
        };
        problem.map_or(Ok(()), |problem| Err(Error::Invalid(problem)))
    }

    /// Room for `len` members, all zero.
    pub fn zeros(&self, len: usize) -> Array {
        Array::zeros(self.dtype(), &self.shape(), len)
    }

    /// Samples a member uniformly. The space must be bounded and not empty.
    pub fn sample(&self, rng: &mut Rng, member: ValuesMut<'_>) -> Result<()> {
        match self {
            Self::Discrete { count } if *count > 0 => member.write(&[rng.random_range(0..*count as i64)])?,
            Self::Continuous { low, high } if low.iter().chain(high).all(|bound| bound.is_finite()) => {
                check_bounds(low, high)?;
                for (value, (low, high)) in member.into_slice::<f32>()?.iter_mut().zip(low.iter().zip(high)) {
                    *value = low + (high - low) * rng.random::<f32>();
                }
            }
            Self::MultiDiscrete { .. } | Self::MultiBinary { .. } if self.choices().all(|count| count > 0) => {
                member.write(&Vec::from_iter(self.choices().map(|count| rng.random_range(0..count as i64))))?;
            }
            Self::Image { .. } => rng.fill(member.into_slice::<u8>()?),
            _ => return Err(Error::Invalid(format!("cannot sample from {self}: the space is empty or unbounded"))),
        }
        Ok(())
    }
}

fn check_bounds(low: &[f32], high: &[f32]) -> Result<()> {
    if low.len() != high.len() {
        return Err(Error::Invalid(format!("a space has {} lower bounds, but {} upper ones", low.len(), high.len())));
    }
    let Some(index) = (0..low.len()).find(|&index| !(low[index]..=high[index]).contains(&low[index])) else {
        return Ok(());
    };
    let (low, high) = (low[index], high[index]);
    let problem = if low > high { "are reversed" } else { "are not both numbers" };
    Err(Error::Invalid(format!(
        "the bounds of element {index} of a space {problem}: `low` is {low}, and `high` {high}"
    )))
}

impl fmt::Display for Space {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Discrete { count } => write!(formatter, "{count} discrete choices"),
            Self::Continuous { low, .. } => write!(formatter, "continuous vectors of length {}", low.len()),
            Self::MultiDiscrete { counts } => write!(formatter, "multi-discrete choices of {counts:?}"),
            Self::MultiBinary { len } => write!(formatter, "{len} binary choices"),
            Self::Image { .. } => write!(formatter, "images of shape {:?}", self.shape()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Seed;

    #[test]
    fn samples_cover_the_bounds_and_stay_inside() {
        let space = Space::Continuous { low: vec![2.0], high: vec![4.0] };
        let (mut rng, mut samples) = (Seed::new(0).rng(), space.zeros(500));
        (0..500).for_each(|index| space.sample(&mut rng, samples.item_mut(index)).unwrap());
        let samples = samples.values().as_slice::<f32>().unwrap();
        assert!(samples.iter().all(|sample| (2.0..=4.0).contains(sample)));
        assert!(samples.iter().any(|&sample| sample < 2.1) && samples.iter().any(|&sample| sample > 3.9));
    }

    #[test]
    fn bounds_that_hold_no_vector_are_refused_with_their_fault() {
        let check = |low: &[f32], high: &[f32]| Space::Continuous { low: low.into(), high: high.into() }.check();
        assert!(check(&[0.0, f32::NEG_INFINITY], &[0.0, f32::INFINITY]).is_ok());
        for (high, words) in [
            (&[1.0, -1.0][..], "element 1 of a space are reversed"),
            (&[1.0], "2 lower bounds, but 1 upper"),
            (&[f32::NAN, 1.0], "not both numbers"),
        ] {
            assert!(check(&[0.0, 0.0], high).unwrap_err().to_string().contains(words));
        }
    }

    #[test]
    fn an_unbounded_space_cannot_be_sampled_from() {
        let space = Space::symmetric(&[f32::INFINITY]);
        assert!(space.sample(&mut Seed::new(0).rng(), space.zeros(1).item_mut(0)).is_err());
    }
}
