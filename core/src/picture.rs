//! What an environment looks like to a person.

/// One frame of a video, as [`Env::picture`](crate::Env::picture) gives it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Picture {
    /// Pixels in a row.
    pub width: u16,
    /// Rows.
    pub height: u16,
    /// Red, green and blue, row by row from the top left.
    pub pixels: Vec<[u8; 3]>,
    /// How long it is shown: the time that one step stands for.
    pub seconds: f64,
}

impl Picture {
    /// Asks `colour_at(column, row)` for each pixel.
    pub fn new(width: u16, height: u16, seconds: f64, mut colour_at: impl FnMut(usize, usize) -> [u8; 3]) -> Self {
        let (columns, rows) = (usize::from(width), usize::from(height));
        let pixels = (0..columns * rows).map(|index| colour_at(index % columns, index / columns)).collect();
        Self { width, height, pixels, seconds }
    }
}
