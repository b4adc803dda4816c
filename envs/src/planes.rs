//! Grids as images: one plane for each kind of thing, lit where there is one.

use rlburn_core::{Result, Space, ValuesMut};

/// A column and a row, from the top left.
pub(crate) type Place = [i32; 2];

/// An observation that is being rendered.
pub(crate) struct Planes<'a> {
    bytes: &'a mut [u8],
    side: usize,
}

impl<'a> Planes<'a> {
    pub(crate) fn space(planes: usize, side: usize) -> Space {
        Space::Image { frames: 1, channels: planes, height: side, width: side }
    }

    /// Clears `observation`.
    pub(crate) fn new(observation: ValuesMut<'a>, side: usize) -> Result<Self> {
        let bytes = observation.into_slice()?;
        bytes.fill(0);
        Ok(Self { bytes, side })
    }

    /// A place outside the grid, or a plane past the last, is not shown.
    pub(crate) fn light(&mut self, plane: usize, place: Place) {
        if let [Some(x), Some(y)] = place.map(|index| usize::try_from(index).ok().filter(|&index| index < self.side))
            && let Some(byte) = self.bytes.get_mut((plane * self.side + y) * self.side + x)
        {
            *byte = u8::MAX;
        }
    }
}
