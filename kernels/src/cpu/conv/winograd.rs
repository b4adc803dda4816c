//! A padded 3×3 convolution in half the multiplications: Winograd's F(4, 3) along the height (Lavin and Gray 2016).
//!
//! Six rows of the input are mixed into six others. Each of those is convolved along its width with its own mix of the
//! kernel's three rows, and the six results are mixed into four rows of the output. Whole rows are contiguous, so a mix
//! is one plain pass.

use std::array::from_fn;
use std::ops::Range;

use super::Conv;
use crate::cpu::buffer::Buffer;
use crate::cpu::product::{Gathered, Mode, Product, Strided, strided};
use crate::cpu::transpose::transpose;
use crate::cpu::{Gradients, Pass, elementwise, tasks};

/// The rows of the output in a band, and the products that give them.
const BAND: usize = 4;
const PRODUCTS: usize = 6;

/// The floats that are mixed at a time.
const LINE: usize = 16;

/// Bᵀ, G and Aᵀ of the paper.
const OF_INPUT: [[f32; PRODUCTS]; PRODUCTS] = [
    [4., 0., -5., 0., 1., 0.],
    [0., -4., -4., 1., 1., 0.],
    [0., 4., -4., -1., 1., 0.],
    [0., -2., -1., 2., 1., 0.],
    [0., 2., -1., -2., 1., 0.],
    [0., 4., 0., -5., 0., 1.],
];
const OF_KERNEL: [[f32; 3]; PRODUCTS] = [
    [1. / 4., 0., 0.],
    [-1. / 6., -1. / 6., -1. / 6.],
    [-1. / 6., 1. / 6., -1. / 6.],
    [1. / 24., 1. / 12., 1. / 6.],
    [1. / 24., -1. / 12., 1. / 6.],
    [0., 0., 1.],
];
const TO_OUTPUT: [[f32; PRODUCTS]; BAND] =
    [[1., 1., 1., 1., 1., 0.], [0., 1., -1., 2., -2., 0.], [0., 1., 1., 4., 4., 0.], [0., 1., -1., 8., -8., 1.]];

impl Conv {
    pub(super) fn suits_winograd(&self) -> bool {
        let keeps_size = self.kernel == [3; 2] && self.stride == 1 && self.padding == 1;
        let has_whole_lines = self.channels.is_multiple_of(LINE) && self.outputs.is_multiple_of(LINE);
        let is_plain = !self.bf16 && !self.channels_first;
        keeps_size && has_whole_lines && is_plain && self.size[0] >= 2 * BAND
    }

    pub(super) fn winograd_forward(&self, input: &[f32], weight: &[f32], bias: &[f32]) -> Buffer {
        let kernels = self.mixed_kernels(weight);
        let row_of_biases = bias.repeat(self.size[1]);
        let output_len = self.positions() * self.outputs;
        let mut output = Buffer::any(self.images * output_len);
        let per_task = self.images_per_forward_task();
        let jobs = input.chunks(per_task * self.image_len()).zip(output.chunks_mut(per_task * output_len));
        tasks::run(self.cost(), jobs, |(images, outputs)| {
            let mut room = Room::new(*self);
            for (image, output) in images.chunks(self.image_len()).zip(outputs.chunks_mut(output_len)) {
                room.convolve(image, &kernels, &row_of_biases, output);
            }
        });
        output
    }

    /// The input's gradient is the convolution of the output's with the kernel turned round.
    pub(super) fn winograd_backward(&self, input: &[f32], pass: Pass<'_>) -> Gradients {
        let reverse = Self { channels: self.outputs, outputs: self.channels, relu: false, ..*self };
        let mut turned = Buffer::any(pass.weight.len());
        let tap_len = self.channels * self.outputs;
        for (turned, tap) in turned.chunks_mut(tap_len).rev().zip(pass.weight.chunks(tap_len)) {
            transpose(self.simd, Strided::dense(tap, self.outputs), turned);
        }
        let kernels = reverse.mixed_kernels(&turned);
        let no_biases = vec![0.0; self.size[1] * self.channels];

        self.gradients_by_tasks(pass, |images: Range<usize>, weight, bias, inputs| {
            let mut room = Room::new(*self);
            let mut reverse_room = Room::new(reverse);
            let mut of_kernels = Buffer::zeros(kernels.len());
            let mut inputs = inputs.chunks_mut(self.image_len());
            for image in images {
                let sums = self.gradient_of_sums(pass, image, bias);
                if let Some(gradient) = inputs.next() {
                    reverse_room.convolve(&sums, &kernels, &no_biases, gradient);
                }
                if pass.wants_weight {
                    room.add_kernel_gradients(&input[image * self.image_len()..], &sums, &mut of_kernels);
                }
            }
            if pass.wants_weight {
                mix(const { transposed(OF_KERNEL) }, parts(&of_kernels), parts_mut(weight), |_, line| line);
            }
        })
    }

    /// From `[3, 3 × channels, outputs]` to `[6, 3 × channels, outputs]`.
    fn mixed_kernels(&self, weight: &[f32]) -> Buffer {
        let mut kernels = Buffer::any(weight.len() / 3 * PRODUCTS);
        mix(OF_KERNEL, parts(weight), parts_mut(&mut kernels), |_, line| line);
        kernels
    }
}

/// What one task works in, a band at a time.
struct Room {
    conv: Conv,
    /// `[6, 1 + width + 1, channels]`. The padding is never written.
    inputs: Buffer,
    /// `[6, width, outputs]`
    products: Buffer,
    /// A row that is read in place of those outside an image, and some that are written.
    zeros: Buffer,
    spare: Buffer,
    /// Offsets: of each patch in a row of `inputs`, within a patch, and of rows that are `outputs` long.
    origins: Vec<usize>,
    taps: Vec<usize>,
    rows: Vec<usize>,
}

impl Room {
    fn new(conv: Conv) -> Self {
        let Conv { size: [_, width], channels, outputs, .. } = conv;
        Self {
            conv,
            inputs: Buffer::zeros(PRODUCTS * (width + 2) * channels),
            products: Buffer::any(PRODUCTS * width * outputs),
            zeros: Buffer::zeros(width * channels.max(outputs)),
            spare: Buffer::any(BAND * width * outputs),
            origins: strided(width, channels),
            taps: strided(3 * channels, 1),
            rows: strided(width.max(3 * channels), outputs),
        }
    }

    /// Mixes the rows of `image` that the band from row `first` on depends on.
    fn mix_inputs(&mut self, image: &[f32], first: usize) {
        let Conv { simd, size: [height, width], channels, .. } = self.conv;
        let len = width * channels;
        let sources = rows_or_zeros(&image[..height * len], first as isize - 1, &self.zeros[..len]);
        let targets = parts_mut::<PRODUCTS>(&mut self.inputs).map(|padded| &mut padded[channels..][..len]);
        simd.vectorize(
            #[inline(always)]
            || mix(OF_INPUT, sources, targets, |_, line| line),
        );
    }

    fn convolve(&mut self, image: &[f32], kernels: &[f32], row_of_biases: &[f32], output: &mut [f32]) {
        let Conv { simd, size: [_, width], outputs, relu, .. } = self.conv;
        let biases = row_of_biases.as_chunks::<LINE>().0;
        let floor = if relu { 0.0 } else { f32::NEG_INFINITY };
        for (band, output) in output.chunks_mut(BAND * width * outputs).enumerate() {
            self.mix_inputs(image, band * BAND);
            let factors = parts::<PRODUCTS>(&self.inputs).into_iter().zip(parts::<PRODUCTS>(kernels));
            for ((values, kernel), product) in factors.zip(parts_mut::<PRODUCTS>(&mut self.products)) {
                let left = Gathered { values, rows: &self.origins, depth: &self.taps };
                let right = Strided::dense(kernel, outputs);
                Product { left, right, output_rows: &self.rows[..width], mode: Mode::STORE }.write(simd, product);
            }

            let mut rows = output.chunks_mut(width * outputs).chain(self.spare.chunks_mut(width * outputs));
            let targets: [&mut [f32]; BAND] = from_fn(|_| rows.next().unwrap_or_default());
            let sources = parts(&self.products);
            simd.vectorize(
                #[inline(always)]
                || {
                    mix(
                        TO_OUTPUT,
                        sources,
                        targets,
                        #[inline(always)]
                        |index, line| {
                            let sums: [f32; LINE] = from_fn(|lane| line[lane] + biases[index][lane]);
                            from_fn(|lane| if sums[lane] < floor { floor } else { sums[lane] })
                        },
                    );
                },
            );
        }
    }

    /// Adds to the gradient of the mixed kernels what one image gives, where `sums` is that of its output.
    fn add_kernel_gradients(&mut self, image: &[f32], sums: &[f32], gradients: &mut [f32]) {
        let Conv { simd, size: [height, width], outputs, .. } = self.conv;
        for first in (0..height).step_by(BAND) {
            self.mix_inputs(image, first);
            let sources = rows_or_zeros(sums, first as isize, &self.zeros[..width * outputs]);
            let targets = parts_mut(&mut self.products);
            simd.vectorize(
                #[inline(always)]
                || mix(const { transposed(TO_OUTPUT) }, sources, targets, |_, line| line),
            );
            let factors = parts::<PRODUCTS>(&self.inputs).into_iter().zip(parts::<PRODUCTS>(&self.products));
            for ((values, of_product), gradient) in factors.zip(parts_mut::<PRODUCTS>(gradients)) {
                let left = Gathered { values, rows: &self.taps, depth: &self.origins };
                let right = Strided::dense(of_product, outputs);
                let output_rows = &self.rows[..self.taps.len()];
                Product { left, right, output_rows, mode: Mode::ADD }.write(simd, gradient);
            }
        }
    }
}

/// `targets = matrix · sources`. `finish` is given the index and the values of each line, and gives what is stored.
#[inline(always)]
fn mix<const FROM: usize, const TO: usize>(
    matrix: [[f32; FROM]; TO],
    sources: [&[f32]; FROM],
    targets: [&mut [f32]; TO],
    finish: impl Fn(usize, [f32; LINE]) -> [f32; LINE],
) {
    let len = sources[0].len() / LINE;
    let sources = sources.map(|source| &source.as_chunks::<LINE>().0[..len]);
    let mut targets = targets.map(|target| &mut target.as_chunks_mut::<LINE>().0[..len]);
    for index in 0..len {
        let lines: [[f32; LINE]; FROM] = from_fn(|source| sources[source][index]);
        for (factors, target) in matrix.iter().zip(&mut targets) {
            let mut sums = [-0.0; LINE];
            for (factor, line) in factors.iter().zip(&lines) {
                if *factor != 0.0 {
                    sums = from_fn(|lane| sums[lane] + factor * line[lane]);
                }
            }
            target[index] = finish(index, sums);
        }
        elementwise::end_line();
    }
}

const fn transposed<const ROWS: usize, const COLUMNS: usize>(matrix: [[f32; COLUMNS]; ROWS]) -> [[f32; ROWS]; COLUMNS] {
    let mut turned = [[0.0; ROWS]; COLUMNS];
    let mut index = 0;
    while index < ROWS * COLUMNS {
        turned[index % COLUMNS][index / COLUMNS] = matrix[index / COLUMNS][index % COLUMNS];
        index += 1;
    }
    turned
}

/// `N` rows of `image` from number `first` on, with `zeros` for those outside it.
fn rows_or_zeros<'a, const N: usize>(image: &'a [f32], first: isize, zeros: &'a [f32]) -> [&'a [f32]; N] {
    let row = |number: isize| image.chunks(zeros.len()).nth(number.try_into().ok()?);
    from_fn(|index| row(first + index as isize).unwrap_or(zeros))
}

/// `N` equal parts.
fn parts<const N: usize>(values: &[f32]) -> [&[f32]; N] {
    let len = values.len() / N;
    from_fn(|index| &values[index * len..][..len])
}

fn parts_mut<const N: usize>(values: &mut [f32]) -> [&mut [f32]; N] {
    let mut parts = values.chunks_mut(values.len() / N);
    from_fn(|_| parts.next().unwrap_or_default())
}
