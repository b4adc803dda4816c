//! From two screens to one small grey frame, with OpenCV's arithmetic, which trained weights have seen.

use crate::Preprocessing;
use crate::emulator::SCREEN_WIDTH;

type Row = [u8; SCREEN_WIDTH];

/// Takes the greater grey level of two screens at each pixel, and shrinks the result.
pub(crate) struct Resizer {
    grey_levels: [u8; 256],
    method: Method,
    /// The pooled screen, with each run of equal rows kept once. Most rows of most games repeat the one above.
    distinct_rows: Vec<Row>,
    /// The place of each screen row in `distinct_rows`.
    places: Vec<usize>,
}

enum Method {
    Area(Area),
    Bilinear { rows: Vec<Blend>, columns: Vec<Blend> },
}

impl Resizer {
    pub(crate) fn new(preprocessing: Preprocessing, screen_height: usize, grey_levels: [u8; 256]) -> Self {
        let bilinear = |rows, height, width| Method::Bilinear {
            rows: Blend::axis(rows, height),
            columns: Blend::axis(0..SCREEN_WIDTH, width),
        };
        let method = match preprocessing {
            Preprocessing::Gymnasium => Method::Area(Area::new(screen_height)),
            // rlpyt asks for other methods in the wrong argument, and so gets OpenCV's default.
            Preprocessing::Rlpyt => bilinear(1..screen_height - 1, 104, 80),
            Preprocessing::RlpytUl => bilinear(0..screen_height, 84, 84),
        };
        Self { grey_levels, method, distinct_rows: Vec::new(), places: Vec::new() }
    }

    /// The frame's height and width.
    pub(crate) fn size(&self) -> (usize, usize) {
        match &self.method {
            Method::Area(_) => (Area::SIDE, Area::SIDE),
            Method::Bilinear { rows, columns } => (rows.len(), columns.len()),
        }
    }

    pub(crate) fn write(&mut self, older: &[u8], newer: &[u8], frame: &mut [u8]) {
        self.pool(older.as_chunks().0, newer.as_chunks().0);
        match &mut self.method {
            Method::Area(area) => area.write(&self.distinct_rows, &self.places, frame),
            Method::Bilinear { rows, columns } => {
                for (row, pixels) in rows.iter().zip(frame.chunks_exact_mut(columns.len())) {
                    let sources = row.sources.map(|source| &self.distinct_rows[self.places[source]]);
                    columns.iter().zip(pixels).for_each(|(column, pixel)| *pixel = row.of_rows(sources, column));
                }
            }
        }
    }

    fn pool(&mut self, older: &[Row], newer: &[Row]) {
        self.distinct_rows.clear();
        self.places.clear();
        let grey = |colour: u8| self.grey_levels[usize::from(colour)];
        for y in 0..newer.len() {
            if y == 0 || older[y] != older[y - 1] || newer[y] != newer[y - 1] {
                let mut row = newer[y].map(grey);
                if older[y] != newer[y] {
                    row.iter_mut().zip(older[y]).for_each(|(level, colour)| *level = grey(colour).max(*level));
                }
                self.distinct_rows.push(row);
            }
            self.places.push(self.distinct_rows.len() - 1);
        }
    }
}

/// Each pixel is the mean of the area that it covers.
struct Area {
    rows: Vec<Vec<(usize, f32)>>,
    /// A pixel covers less than two columns, so it touches three at most. Unused places have weight 0.
    columns: Vec<[(usize, f32); 3]>,
    narrowed_rows: Vec<[f32; Self::SIDE]>,
}

impl Area {
    const SIDE: usize = 84;

    fn new(screen_height: usize) -> Self {
        let three = |weights: Vec<(usize, f32)>| std::array::from_fn(|i| weights.get(i).copied().unwrap_or_default());
        let columns = Self::axis(SCREEN_WIDTH).map(three).collect();
        Self { rows: Self::axis(screen_height).collect(), columns, narrowed_rows: Vec::new() }
    }

    /// For each pixel along one axis, the source pixels that it overlaps, and the weight of each.
    fn axis(length: usize) -> impl Iterator<Item = Vec<(usize, f32)>> {
        let scale = length as f64 / Self::SIDE as f64;
        (0..Self::SIDE).map(move |pixel| {
            let (start, end) = (pixel as f64 * scale, pixel as f64 * scale + scale);
            let overlaps = (0..length).map(|source| (source, end.min(source as f64 + 1.0) - start.max(source as f64)));
            overlaps
                .filter(|&(_, overlap)| overlap > 1e-3)
                .map(|(source, overlap)| (source, (overlap / scale) as f32))
                .collect()
        })
    }

    /// No pixel straddles two quarters of a row, so a quarter that is as in the row above keeps that one's pixels.
    fn narrow(&mut self, rows: &[Row]) {
        const QUARTER: usize = SCREEN_WIDTH / 4;
        self.narrowed_rows.clear();
        let mut above = &[0; SCREEN_WIDTH];
        let mut narrowed = [0.0; Self::SIDE];
        for row in rows {
            let quarters = row.as_chunks::<QUARTER>().0.iter().zip(above.as_chunks::<QUARTER>().0);
            let pixels = narrowed.chunks_exact_mut(Self::SIDE / 4).zip(self.columns.chunks_exact(Self::SIDE / 4));
            for (_, (pixels, columns)) in quarters.zip(pixels).filter(|((now, before), _)| now != before) {
                for (pixel, column) in pixels.iter_mut().zip(columns) {
                    *pixel = column.iter().map(|&(source, weight)| f32::from(row[source]) * weight).sum();
                }
            }
            self.narrowed_rows.push(narrowed);
            above = row;
        }
    }

    fn write(&mut self, distinct_rows: &[Row], places: &[usize], frame: &mut [u8]) {
        self.narrow(distinct_rows);
        for (weights, pixels) in self.rows.iter().zip(frame.as_chunks_mut::<{ Self::SIDE }>().0) {
            let mut sums = [0f32; Self::SIDE];
            for &(source, weight) in weights {
                sums.iter_mut()
                    .zip(&self.narrowed_rows[places[source]])
                    .for_each(|(sum, level)| *sum += weight * level);
            }
            // Adding 2²³ leaves the nearest integer, ties to even, in the lowest bits. Unlike `round`, it vectorises.
            *pixels = sums.map(|sum| (sum + 8_388_608.0).to_bits() as u8);
        }
    }
}

/// The two source pixels round one pixel's centre, with weights in units of 2⁻¹¹.
struct Blend {
    sources: [usize; 2],
    weights: [i32; 2],
}

impl Blend {
    fn axis(source: std::ops::Range<usize>, length: usize) -> Vec<Self> {
        let scale = source.len() as f64 / length as f64;
        let blend = |pixel: usize| {
            let centre = ((pixel as f64 + 0.5) * scale - 0.5) as f32;
            let first = source.start + centre as usize;
            let weights =
                [1.0 - centre.fract(), centre.fract()].map(|weight| (weight * 2048.0).round_ties_even() as i32);
            Self { sources: [first, (first + 1).min(source.end - 1)], weights }
        };
        (0..length).map(blend).collect()
    }

    /// One pixel, from this blend's two source rows. At exactly half size it is `(a + b + c + d + 2) / 4`.
    fn of_rows(&self, rows: [&Row; 2], column: &Self) -> u8 {
        let across = |row: &Row| (0..2).map(|i| i32::from(row[column.sources[i]]) * column.weights[i]).sum::<i32>();
        let quarters: i32 = (0..2).map(|i| (self.weights[i] * (across(rows[i]) >> 4)) >> 16).sum();
        ((quarters + 2) >> 2) as u8
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resized(preprocessing: Preprocessing, older: &[u8], newer: &[u8]) -> Vec<u8> {
        let mut resizer = Resizer::new(preprocessing, newer.len() / SCREEN_WIDTH, std::array::from_fn(|i| i as u8));
        let mut frame = vec![0; resizer.size().0 * resizer.size().1];
        resizer.write(older, newer, &mut frame);
        frame
    }

    #[test]
    fn rlpyt_drops_the_first_row_and_averages_blocks_of_four() {
        let (mut older, newer) = (vec![0; 210 * SCREEN_WIDTH], vec![0; 210 * SCREEN_WIDTH]);
        older[..SCREEN_WIDTH].fill(255);
        older[2 * SCREEN_WIDTH + 1] = 255;
        let frame = resized(Preprocessing::Rlpyt, &older, &newer);
        assert_eq!(frame[0], 64);
        assert!(frame[1..].iter().all(|&pixel| pixel == 0));
    }

    #[test]
    fn a_change_from_one_row_to_the_next_shows_in_any_column() {
        let black = vec![0; 210 * SCREEN_WIDTH];
        for x in 0..SCREEN_WIDTH {
            let mut screen = black.clone();
            screen[100 * SCREEN_WIDTH + x] = 250;
            let brightness: u32 = resized(Preprocessing::Gymnasium, &black, &screen).into_iter().map(u32::from).sum();
            // A pixel covers 4.76 of the screen's.
            assert!((52..=53).contains(&brightness), "column {x}: {brightness}");
        }
    }

    /// The checksums are of `cv2.resize` on the same pattern, in which rows repeat in runs of three.
    #[test]
    fn every_pixel_is_opencvs() {
        use Preprocessing::*;
        let cases = [
            (Gymnasium, 210, 0x7d58_074d),
            (Rlpyt, 210, 0xf13a_fd59),
            (RlpytUl, 210, 0x4edb_96af),
            (Gymnasium, 250, 0x9b23_800a),
            (Rlpyt, 250, 0xdecc_0dca),
            (RlpytUl, 250, 0x6f3d_d96e),
        ];
        for (preprocessing, height, checksum) in cases {
            let pattern = |step: usize| -> Vec<u8> {
                (0..height * SCREEN_WIDTH).map(|i| ((i / 480 * 160 + i % 160).pow(2) * step % 251) as u8).collect()
            };
            let frame = resized(preprocessing, &pattern(7), &pattern(13));
            assert_eq!(crc32c::crc32c(&frame), checksum, "{preprocessing:?} from {height} rows");
        }
    }
}
