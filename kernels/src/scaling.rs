//! From bytes to floats.

/// How a byte becomes a float: `(byte − offset) · scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scaling {
    /// The byte that becomes 0.
    pub offset: u8,
    /// The size of one grey level.
    pub scale: f32,
}

impl Scaling {
    /// Scales bytes to run from 0 to 1.
    pub const UNIT: Self = Self { offset: 0, scale: 1.0 / 255.0 };
}
