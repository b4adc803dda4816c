//! What a column keeps of each value in it.

use xxhash_rust::xxh3::xxh3_64;

use crate::pickle::Scalar;

/// The type of a column's values. It has a value for what is not valid, so that parsing never fails.
pub(super) trait Element: Copy {
    /// Whether text can be a value, and not only a packed array.
    const MAY_BE_TEXT: bool;

    fn new(scalar: Scalar<'_>) -> Self;
}

/// Whatever is not a number is NaN.
impl Element for f64 {
    const MAY_BE_TEXT: bool = false;

    fn new(scalar: Scalar<'_>) -> Self {
        match scalar {
            // The processor converts 64 bits by itself, and 128 by a slow call.
            Scalar::Whole(whole) => i64::try_from(whole).map_or_else(|_| whole as u64 as f64, |whole| whole as f64),
            Scalar::Float(float) => float,
            Scalar::Text(_) | Scalar::Other => f64::NAN,
        }
    }
}

/// An id: a whole number, which may be too large for a float, or the hash of a name.
pub(super) type Id = Option<u64>;

impl Element for Id {
    const MAY_BE_TEXT: bool = true;

    fn new(scalar: Scalar<'_>) -> Self {
        match scalar {
            Scalar::Whole(whole) => Some(whole as u64),
            // A UUID that was written as a number. Its lowest 64 bits are lost, and would all be 0.
            Scalar::Float(float) if float.is_finite() && float.abs() >= u64::MAX as f64 => Some(float.to_bits()),
            Scalar::Float(float) if float.fract() == 0.0 => Some(float as i128 as u64),
            Scalar::Text(name) => Some(xxh3_64(name.as_bytes())),
            Scalar::Float(_) | Scalar::Other => None,
        }
    }
}
