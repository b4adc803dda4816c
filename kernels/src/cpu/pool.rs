//! Max-pooling of channels-last images. Each task is one image, and each vector holds channels of one pixel.

use std::array::from_fn;
use std::ops::Range;

use super::buffer::Buffer;
use super::simd::Simd;
use super::{elementwise, tasks};

/// What one value of one window costs, in multiply-adds.
const VALUE_COST: usize = 8;

/// The channels that are taken at once: the wide number while that many are left, then the narrow one, then 1.
const WIDE: usize = 16;
const NARROW: usize = 4;

/// A square window, and how it moves.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    pub(crate) size: usize,
    pub(crate) stride: usize,
    pub(crate) padding: usize,
}

impl Window {
    /// How many windows fit along a side of this length.
    fn count(self, side: usize) -> usize {
        (side + 2 * self.padding - self.size) / self.stride + 1
    }

    /// The pixels of that side that window number `index` covers.
    #[inline(always)]
    fn span(self, index: usize, side: usize) -> Range<usize> {
        let padded_start = index * self.stride;
        padded_start.saturating_sub(self.padding)..(padded_start + self.size - self.padding).min(side)
    }
}

/// The sizes of one call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MaxPool {
    simd: Simd,
    pub(crate) images: usize,
    pub(crate) height: usize,
    pub(crate) width: usize,
    pub(crate) channels: usize,
    pub(crate) window: Window,
}

impl MaxPool {
    /// `shape` is the input's: `[N, height, width, channels]`.
    pub(crate) fn new(simd: Simd, shape: [usize; 4], window: Window) -> Self {
        let [images, height, width, channels] = shape;
        let is_valid = window.size > 0 && window.stride > 0 && window.padding <= window.size / 2;
        let fits = |side: usize| side > 0 && side + 2 * window.padding >= window.size;
        assert!(is_valid && fits(height) && fits(width) && channels > 0, "{window:?} does not fit images {shape:?}");
        Self { simd, images, height, width, channels, window }
    }

    pub(crate) fn output_shape(&self) -> [usize; 4] {
        [self.images, self.window.count(self.height), self.window.count(self.width), self.channels]
    }

    /// Values in one image of the input.
    fn input_len(&self) -> usize {
        self.height * self.width * self.channels
    }

    /// Values in one image of the output.
    fn output_len(&self) -> usize {
        self.output_shape()[1..].iter().product()
    }

    fn cost(&self) -> usize {
        self.images * self.output_len() * self.window.size.pow(2) * VALUE_COST
    }

    pub(crate) fn forward(&self, input: &[f32]) -> Buffer {
        let mut output = Buffer::any(self.images * self.output_len());
        let jobs = input.chunks(self.input_len()).zip(output.chunks_mut(self.output_len()));
        tasks::run(self.cost(), jobs, |(input, output)| self.write_maxima(input, output));
        output
    }

    /// For one image. Each row of windows is reduced over its height first, which reads whole rows in order.
    fn write_maxima(&self, input: &[f32], output: &mut [f32]) {
        let [_, _, columns, channels] = self.output_shape();
        let row_len = self.width * channels;
        let mut column_maxima = Buffer::any(row_len);
        let column_maxima = &mut column_maxima[..];
        self.simd.vectorize(
            #[inline(always)]
            move || {
                for (row, output) in output.chunks_exact_mut(columns * channels).enumerate() {
                    write_greatest(input, self.window.span(row, self.height), column_maxima);
                    for (column, output) in output.chunks_exact_mut(channels).enumerate() {
                        write_greatest(column_maxima, self.window.span(column, self.width), output);
                    }
                }
            },
        );
    }

    /// The gradient of the input, from that of the output.
    pub(crate) fn backward(&self, input: &[f32], output: &[f32], gradient: &[f32]) -> Buffer {
        let mut input_gradient = Buffer::any(input.len());
        let inputs = input.chunks(self.input_len()).zip(input_gradient.chunks_mut(self.input_len()));
        let outputs = output.chunks(self.output_len()).zip(gradient.chunks(self.output_len()));
        tasks::run(2 * self.cost(), inputs.zip(outputs), |((input, input_gradient), (output, output_gradient))| {
            input_gradient.fill(0.0);
            self.sweep(Routing { input, output, output_gradient, input_gradient });
        });
        input_gradient
    }

    /// Shows `pass` every window of one image, in row-major order.
    fn sweep(&self, mut pass: Routing<'_>) {
        let [_, rows, columns, channels] = self.output_shape();
        self.simd.vectorize(
            #[inline(always)]
            move || {
                for row in 0..rows {
                    for column in 0..columns {
                        let mut place = Place {
                            rows: self.window.span(row, self.height),
                            columns: self.window.span(column, self.width),
                            width: self.width,
                            channels,
                            output_pixel: row * columns + column,
                            channel: 0,
                        };
                        place.advance::<WIDE>(&mut pass);
                        place.advance::<NARROW>(&mut pass);
                        place.advance::<1>(&mut pass);
                    }
                }
            },
        );
    }
}

/// The greatest in each place among these `rows` of a matrix that is as wide as `maxima`. As in PyTorch, a NaN wins.
#[inline(always)]
fn write_greatest(matrix: &[f32], rows: Range<usize>, maxima: &mut [f32]) {
    let width = maxima.len();
    elementwise::copy(&matrix[rows.start * width..], maxima);
    for row in rows.skip(1) {
        let greater = |maximum: f32, value: f32| if (value > maximum) | value.is_nan() { value } else { maximum };
        elementwise::by_lines(maxima, &matrix[row * width..], greater);
    }
}

/// One window of one image, from one channel on.
struct Place {
    rows: Range<usize>,
    columns: Range<usize>,
    width: usize,
    channels: usize,
    output_pixel: usize,
    channel: usize,
}

impl Place {
    /// Shows `pass` groups of `LANES` channels, while that many are left.
    #[inline(always)]
    fn advance<const LANES: usize>(&mut self, pass: &mut Routing<'_>) {
        while self.channel + LANES <= self.channels {
            pass.visit::<LANES>(self);
            self.channel += LANES;
        }
    }

    #[inline(always)]
    fn input_offset(&self, row: usize, column: usize) -> usize {
        (row * self.width + column) * self.channels + self.channel
    }

    #[inline(always)]
    fn output_offset(&self) -> usize {
        self.output_pixel * self.channels + self.channel
    }
}

#[inline(always)]
fn load<const LANES: usize>(values: &[f32], offset: usize) -> [f32; LANES] {
    *values[offset..].first_chunk().expect("the window lies within the image")
}

/// The backward pass of one image. It finds each maximum again, so that the forward pass need store no indices.
struct Routing<'a> {
    input: &'a [f32],
    output: &'a [f32],
    output_gradient: &'a [f32],
    input_gradient: &'a mut [f32],
}

impl Routing<'_> {
    /// Routes the gradient of `LANES` channels of one window.
    #[inline(always)]
    fn visit<const LANES: usize>(&mut self, place: &Place) {
        let maxima = load::<LANES>(self.output, place.output_offset());
        // A lane becomes 0 once its first maximum has taken the gradient.
        let mut unclaimed = load::<LANES>(self.output_gradient, place.output_offset()).map(f32::to_bits);
        for row in place.rows.clone() {
            for column in place.columns.clone() {
                let offset = place.input_offset(row, column);
                let values = load::<LANES>(self.input, offset);
                let mut sums = load::<LANES>(self.input_gradient, offset);
                // Masks of bits, since the compiler would make a branch of each `if` here.
                let is_lower: [u32; LANES] = from_fn(|lane| u32::from(values[lane] < maxima[lane]).wrapping_neg());
                sums = from_fn(|lane| sums[lane] + f32::from_bits(unclaimed[lane] & !is_lower[lane]));
                unclaimed = from_fn(|lane| unclaimed[lane] & is_lower[lane]);
                self.input_gradient[offset..][..LANES].copy_from_slice(&sums);
            }
        }
    }
}
