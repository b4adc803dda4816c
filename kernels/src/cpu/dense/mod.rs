//! A dense layer: `[rows, inputs] · [inputs, outputs]`.

mod paired;
mod sparse;
mod sparse_rows;
mod tiled;

use std::ops::Range;

use super::buffer::Buffer;
use super::product::{Mode, pays_to_skip_zeros};
use super::simd::Simd;
use super::{Gradients, Pass, elementwise, tasks};

/// The most rows of a batch in one task.
const ROW_BLOCK: usize = 192;

/// With this many rows for each thread, threads share the rows rather than the columns. Each then writes its results
/// in place, and finds its inputs in its own cache if the layer before was shared alike.
const MIN_ROWS_PER_THREAD: usize = 64;

/// A task's columns are a multiple of this, the widest panel.
const COLUMN_BLOCK: usize = 128;

/// The most rows of the weight's gradient in one task.
const INPUT_BLOCK: usize = 128;

/// A weight of up to this many floats stays in the second-level cache while a task uses all of it.
const CACHED_WEIGHTS: usize = 1 << 17;

/// With fewer weights than this, setting up to skip zeros costs more than it saves.
const MIN_SPARSE_WEIGHTS: usize = 1 << 15;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Dense {
    pub(crate) simd: Simd,
    pub(crate) rows: usize,
    pub(crate) inputs: usize,
    pub(crate) outputs: usize,
    pub(crate) relu: bool,
    pub(crate) bf16: bool,
}

/// The ways of computing a block, one module each.
#[derive(Clone, Copy)]
enum Method {
    Tiled,
    Sparse,
    SparseRows,
    Paired,
}

impl Dense {
    fn cost(&self) -> usize {
        self.rows * self.inputs * self.outputs
    }

    fn threads(&self) -> usize {
        tasks::threads_for(self.cost())
    }

    /// Whether a task takes whole rows, since there are enough of them and the weight is small.
    fn shares_only_rows(&self) -> bool {
        self.rows >= MIN_ROWS_PER_THREAD * self.threads() && self.inputs * self.outputs <= CACHED_WEIGHTS
    }

    /// How to multiply, given the left factor and the width of the result.
    fn method(&self, left: &[f32], columns: usize) -> Method {
        if self.bf16 {
            Method::Paired
        } else if self.inputs * self.outputs >= MIN_SPARSE_WEIGHTS && pays_to_skip_zeros(self.simd, left, columns) {
            if self.shares_only_rows() { Method::SparseRows } else { Method::Sparse }
        } else {
            Method::Tiled
        }
    }

    /// The layer with outputs added up to a whole number of vectors, if the zeros of `input` are worth the copies.
    fn widened_to_skip_zeros(&self, input: &[f32]) -> Option<Self> {
        let wider = Self { outputs: self.outputs.next_multiple_of(self.simd.lanes()), ..*self };
        let may_pay = wider.outputs > self.outputs && self.rows >= MIN_ROWS_PER_THREAD;
        (may_pay && matches!(wider.method(input, wider.outputs), Method::Sparse | Method::SparseRows)).then_some(wider)
    }

    pub(crate) fn forward(&self, input: &[f32], weight: &[f32], bias: &[f32]) -> Buffer {
        if let Some(wider) = self.widened_to_skip_zeros(input) {
            let [weight, bias] = [weight, bias].map(|matrix| resize_rows(matrix, self.outputs, wider.outputs));
            return resize_rows(&wider.forward(input, &weight, &bias), wider.outputs, self.outputs);
        }
        let work = match self.method(input, self.outputs) {
            Method::Tiled => tiled::output,
            Method::Sparse => sparse::output,
            Method::SparseRows => sparse_rows::output,
            Method::Paired => paired::output,
        };
        let width = self.outputs.div_ceil(self.threads()).next_multiple_of(COLUMN_BLOCK);
        self.by_blocks(self.outputs, width, |rows, columns, output| {
            let mode = Mode::layer(bias, self.relu).of_columns(columns.start);
            work(
                self,
                &input[rows.start * self.inputs..rows.end * self.inputs],
                &weight[columns.start..],
                mode,
                output,
            );
        })
    }

    pub(crate) fn backward(&self, input: &[f32], pass: Pass<'_>) -> Gradients {
        let (mut sums, mut bias) = (Buffer::any(pass.output.len()), Buffer::zeros(self.outputs));
        self.simd.vectorize(
            #[inline(always)]
            || {
                elementwise::mask(pass.output_gradient, pass.output, self.relu, &mut sums);
                elementwise::add_rows(&mut bias, &sums);
            },
        );
        Gradients {
            input: pass.wants_input.then(|| self.input_gradient(&sums, pass.weight)),
            weight: pass.wants_weight.then(|| self.weight_gradient(&sums, input)),
            bias,
        }
    }

    /// `sums · weightᵀ`, where `sums` is the gradient before the activation.
    fn input_gradient(&self, sums: &[f32], weight: &[f32]) -> Buffer {
        let work = match self.method(sums, self.inputs) {
            Method::Tiled => tiled::input_gradient,
            Method::Sparse => sparse::input_gradient,
            Method::SparseRows => sparse_rows::input_gradient,
            Method::Paired => paired::input_gradient,
        };
        self.by_blocks(self.inputs, COLUMN_BLOCK, |rows, columns, gradient| {
            let sums = &sums[rows.start * self.outputs..rows.end * self.outputs];
            work(self, sums, &weight[columns.start * self.outputs..columns.end * self.outputs], gradient);
        })
    }

    /// `inputᵀ · sums`
    fn weight_gradient(&self, sums: &[f32], input: &[f32]) -> Buffer {
        if self.rows == 0 {
            return Buffer::zeros(self.inputs * self.outputs);
        }
        if let Some(wider) = self.widened_to_skip_zeros(input) {
            let sums = resize_rows(sums, self.outputs, wider.outputs);
            return resize_rows(&wider.weight_gradient(&sums, input), wider.outputs, self.outputs);
        }
        type Work = fn(&Dense, &[f32], &[f32], &mut [f32]);
        let (work, arranged): (Work, _) = match self.method(input, self.outputs) {
            Method::Tiled => (tiled::weight_gradient, None),
            Method::Sparse => (sparse::weight_gradient, Some(sparse::panels(self, sums))),
            Method::SparseRows => (sparse_rows::weight_gradient, None),
            Method::Paired => (paired::weight_gradient, Some(paired::sums(self, sums))),
        };
        let mut gradient = Buffer::any(self.inputs * self.outputs);
        let height = even_block(self.inputs, INPUT_BLOCK, self.threads());
        tasks::run(self.cost(), gradient.chunks_mut(height * self.outputs).enumerate(), |(block, gradient)| {
            work(self, &input[block * height..], arranged.as_deref().unwrap_or(sums), gradient);
        });
        gradient
    }

    /// Builds a `[rows, columns]` matrix in blocks of at most `width` columns. `work` fills one, as a dense matrix.
    fn by_blocks(
        &self,
        columns: usize,
        width: usize,
        work: impl Fn(Range<usize>, Range<usize>, &mut [f32]) + Sync,
    ) -> Buffer {
        let mut matrix = Buffer::any(self.rows * columns);
        let shares_only_rows = self.shares_only_rows();
        let height = even_block(self.rows, ROW_BLOCK, if shares_only_rows { self.threads() } else { 1 });
        tasks::run(self.cost(), matrix.chunks_mut(height * columns).enumerate(), |(index, band)| {
            let rows = index * height..index * height + band.len() / columns;
            if shares_only_rows || width >= columns {
                return work(rows, 0..columns, band);
            }
            // The blocks' parts of a row interleave, so each is handed its own.
            let mut parts: Vec<Vec<&mut [f32]>> =
                (0..columns.div_ceil(width)).map(|_| Vec::with_capacity(rows.len())).collect();
            for row in band.chunks_mut(columns) {
                parts.iter_mut().zip(row.chunks_mut(width)).for_each(|(parts, part)| parts.push(part));
            }
            tasks::run(self.cost(), parts.into_iter().enumerate(), |(index, parts)| {
                let columns = index * width..index * width + parts[0].len();
                let mut block = Buffer::any(rows.len() * columns.len());
                work(rows.clone(), columns.clone(), &mut block);
                parts.into_iter().zip(block.chunks(columns.len())).for_each(|(part, row)| part.copy_from_slice(row));
            });
        });
        matrix
    }
}

/// The length of equal blocks, of at most `max`, that cover `len` and give each of the `threads` as many.
fn even_block(len: usize, max: usize, threads: usize) -> usize {
    let blocks = len.div_ceil(max).next_multiple_of(threads);
    len.div_ceil(blocks.max(1)).max(1)
}

/// A matrix of `from` columns as one of `to`, cut or with zeros added.
fn resize_rows(matrix: &[f32], from: usize, to: usize) -> Buffer {
    let mut resized = Buffer::any(matrix.len() / from * to);
    for (target, source) in resized.chunks_exact_mut(to).zip(matrix.chunks_exact(from)) {
        let (kept, added) = target.split_at_mut(from.min(to));
        kept.copy_from_slice(&source[..kept.len()]);
        added.fill(0.0);
    }
    resized
}
