//! Rendering the small environments: rods on paper, and grids.

use rlburn_core::Picture;

pub(crate) type Colour = [u8; 3];

pub(crate) const PAPER: Colour = [250, 250, 247];
pub(crate) const INK: Colour = [45, 48, 56];
pub(crate) const GREY: Colour = [150, 155, 165];
pub(crate) const BLUE: Colour = [0, 114, 178];
pub(crate) const SKY: Colour = [86, 180, 233];
pub(crate) const GREEN: Colour = [0, 158, 115];
pub(crate) const YELLOW: Colour = [240, 215, 66];
pub(crate) const ORANGE: Colour = [230, 159, 0];
pub(crate) const RED: Colour = [213, 70, 0];
pub(crate) const PINK: Colour = [204, 121, 167];

const WIDTH: u16 = 300;

/// To the right, and up.
pub(crate) type Point = [f64; 2];

/// All that lies within `radius` of the line between two points.
pub(crate) struct Rod {
    pub(crate) ends: [Point; 2],
    pub(crate) radius: f64,
    pub(crate) colour: Colour,
}

impl Rod {
    pub(crate) fn dot(centre: Point, radius: f64, colour: Colour) -> Self {
        Self { ends: [centre; 2], radius, colour }
    }

    fn covers(&self, [x, y]: Point) -> bool {
        let [[start_x, start_y], [end_x, end_y]] = self.ends;
        let (along, offset) = ([end_x - start_x, end_y - start_y], [x - start_x, y - start_y]);
        let dot = |one: Point, other: Point| one[0] * other[0] + one[1] * other[1];
        let fraction = (dot(offset, along) / dot(along, along).max(f64::MIN_POSITIVE)).clamp(0.0, 1.0);
        let gap = [offset[0] - fraction * along[0], offset[1] - fraction * along[1]];
        dot(gap, gap) <= self.radius * self.radius
    }
}

/// Where a rod of this `length` ends, if it leans clockwise from upright by `angle`.
pub(crate) fn tip([x, y]: Point, length: f64, angle: f64) -> Point {
    [x + length * angle.sin(), y + length * angle.cos()]
}

/// What lies between two corners. Later rods cover earlier ones.
pub(crate) fn rods([left, bottom]: Point, [right, top]: Point, seconds: f64, rods: &[Rod]) -> Picture {
    let pixel = (right - left) / f64::from(WIDTH);
    Picture::new(WIDTH, ((top - bottom) / pixel).round() as u16, seconds, |column, row| {
        let point = [left + (column as f64 + 0.5) * pixel, top - (row as f64 + 0.5) * pixel];
        rods.iter().rfind(|rod| rod.covers(point)).map_or(PAPER, |rod| rod.colour)
    })
}

/// A square of cells. `colour_at` is given a column and a row, and a place in that cell: right and down from its
/// centre, within ±0.5.
pub(crate) fn grid(side: usize, seconds: f64, colour_at: impl Fn([usize; 2], [f64; 2]) -> Colour) -> Picture {
    let cell = usize::from(WIDTH) / side;
    Picture::new((cell * side) as u16, (cell * side) as u16, seconds, |column, row| {
        let pixel = [column, row];
        colour_at(pixel.map(|index| index / cell), pixel.map(|index| ((index % cell) as f64 + 0.5) / cell as f64 - 0.5))
    })
}
