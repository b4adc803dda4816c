//! How a batch of images is shared among tasks, whichever way each image is convolved.

use std::ops::Range;

use super::Conv;
use crate::cpu::buffer::Buffer;
use crate::cpu::product::Strided;
use crate::cpu::transpose::transpose;
use crate::cpu::{Gradients, Pass, elementwise, tasks};

/// Short tasks let the threads finish a forward pass together.
const TASKS_PER_THREAD: usize = 16;

/// Each task sums the weight's gradient over its own images. These two fix how many, whatever the threads.
const MIN_IMAGES_PER_TASK: usize = 4;
const MAX_TASKS: usize = 32;

impl Conv {
    pub(super) fn images_per_forward_task(&self) -> usize {
        self.images.div_ceil(TASKS_PER_THREAD * tasks::threads_for(self.cost())).max(1)
    }

    /// Has `work` find, for some images, the gradients of the weight and of the bias, which starts at 0, and that of
    /// each image. Those that are not wanted are empty.
    pub(super) fn gradients_by_tasks(
        &self,
        pass: Pass<'_>,
        work: impl Fn(Range<usize>, &mut [f32], &mut [f32], &mut [f32]) + Sync,
    ) -> Gradients {
        let per_task = self.images.div_ceil(MAX_TASKS).max(MIN_IMAGES_PER_TASK);
        let weight_len = if pass.wants_weight { pass.weight.len() } else { 0 };
        let mut parts = Buffer::any(self.images.div_ceil(per_task) * (weight_len + self.outputs));
        let mut input = pass.wants_input.then(|| Buffer::any(self.images * self.image_len()));

        let mut inputs = input.as_deref_mut().unwrap_or_default().chunks_mut(per_task * self.image_len());
        let jobs = parts.chunks_mut(weight_len + self.outputs).map(|part| (part, inputs.next().unwrap_or_default()));
        tasks::run(self.cost(), jobs.enumerate(), |(task, (part, inputs))| {
            let (weight, bias) = part.split_at_mut(weight_len);
            bias.fill(0.0);
            work(task * per_task..self.images.min((task + 1) * per_task), weight, bias, inputs);
        });

        let mut total = Buffer::zeros(weight_len + self.outputs);
        elementwise::add_parts(self.simd, &mut total, &parts);
        let (weight, bias) = total.split_at(weight_len);
        Gradients { weight: pass.wants_weight.then(|| Buffer::copy_of(weight)), bias: Buffer::copy_of(bias), input }
    }

    /// One image's gradient before the activation, `[positions, outputs]`. Its rows are added to `bias`.
    pub(super) fn gradient_of_sums(&self, pass: Pass<'_>, image: usize, bias: &mut [f32]) -> Buffer {
        let len = self.positions() * self.outputs;
        let (gradient, output) = (&pass.output_gradient[image * len..], &pass.output[image * len..]);
        self.simd.vectorize(
            #[inline(always)]
            || {
                let mut sums = Buffer::any(len);
                elementwise::mask(gradient, output, self.relu, &mut sums);
                if self.channels_first {
                    sums = self.transposed(&sums, self.positions());
                }
                elementwise::add_rows(bias, &sums);
                sums
            },
        )
    }

    pub(super) fn transposed(&self, matrix: &[f32], columns: usize) -> Buffer {
        let mut transposed = Buffer::any(matrix.len());
        transpose(self.simd, Strided::dense(matrix, columns), &mut transposed);
        transposed
    }
}
