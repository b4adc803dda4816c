//! Passes over all of a network's tensors at once: the norm of the gradients, and steps that are taken in place.

use super::kernel::{Gpu, Kernel, SCRATCH_SUMS, THREADS, word};
use crate::cpu::optimizers::{AdamFactors, RmsPropFactors};

/// The elements of one block.
const BLOCK_LEN: usize = 4 * THREADS;

/// The most tensors in one launch, whose arguments may take 4 KB.
const MAX_TENSORS: usize = 64;

/// One tensor in a pass: what is read, such as its gradient, and what is changed, such as its weights.
pub(crate) struct Operands<'a, B> {
    pub(crate) len: usize,
    pub(crate) read: &'a B,
    pub(crate) changed: &'a [B],
}

/// The norm of all gradients, `[1]`, and what they are scaled down to.
pub(crate) struct Clip<'a, B> {
    pub(crate) norm: &'a B,
    pub(crate) limit: f32,
}

/// `[1]`: the L2 norm of all that is read.
pub(crate) fn global_norm<G: Gpu>(gpu: &G, tensors: &[Operands<G::Buffer>]) -> G::Buffer {
    let norm = gpu.floats(1);
    let launches = tensors.len().div_ceil(MAX_TENSORS);
    for (index, tensors) in tensors.chunks(MAX_TENSORS).enumerate() {
        let mut pass = Pass::over(tensors, "global_norm", &[]);
        assert!(pass.blocks <= SCRATCH_SUMS, "a network on a GPU may have at most 10⁹ weights");
        pass.words.extend([index == 0, index + 1 == launches].map(u32::from));
        gpu.launch(pass.kernel, pass.blocks.max(1), &pass.reads, &[&norm, &gpu.scratch()], &pass.words);
    }
    norm
}

/// Reads gradients, and changes weights and their two moments. If `uploaded` is given, it takes the place of `factors`.
pub(crate) fn adam<G: Gpu>(
    gpu: &G,
    tensors: &[Operands<G::Buffer>],
    clip: Clip<G::Buffer>,
    factors: AdamFactors,
    uploaded: Option<&G::Buffer>,
) {
    let numbers = [&[clip.limit][..], &factors.to_array()].concat();
    let shared = [clip.norm, uploaded.unwrap_or(clip.norm)];
    change(gpu, tensors, "adam", &[("UPLOADED", uploaded.is_some().into())], &shared, &numbers);
}

/// Reads gradients, and changes weights, their average square, and those of the mean and the velocity that they have.
pub(crate) fn rms_prop<G: Gpu>(
    gpu: &G,
    tensors: &[Operands<G::Buffer>],
    clip: Clip<G::Buffer>,
    RmsPropFactors { learning_rate, fraction, epsilon, momentum }: RmsPropFactors,
    [has_mean, has_velocity]: [bool; 2],
) {
    let constants = [("CENTERED", has_mean.into()), ("MOMENTUM", has_velocity.into())];
    let numbers = [clip.limit, learning_rate, fraction, epsilon, momentum];
    change(gpu, tensors, "rms_prop", &constants, &[clip.norm], &numbers);
}

/// `changed ← τ · read + (1 − τ) · changed`. With a `tau` of 1, what is changed need not have been written.
pub(crate) fn blend<G: Gpu>(gpu: &G, tensors: &[Operands<G::Buffer>], tau: f32) {
    change(gpu, tensors, "blend", &[], &[], &[tau]);
}

/// The kernel takes `shared` before its pointers, and `numbers` after its lengths.
fn change<G: Gpu>(
    gpu: &G,
    tensors: &[Operands<G::Buffer>],
    entry: &'static str,
    constants: &[(&'static str, usize)],
    shared: &[&G::Buffer],
    numbers: &[f32],
) {
    for tensors in tensors.chunks(MAX_TENSORS) {
        let mut pass = Pass::over(tensors, entry, constants);
        pass.words.extend(numbers.iter().map(|number| number.to_bits()));
        gpu.launch(pass.kernel, pass.blocks, &[shared, &pass.reads].concat(), &pass.writes, &pass.words);
    }
}

/// What all the launches of `updates.cu` have in common.
struct Pass<'a, B> {
    kernel: Kernel,
    blocks: usize,
    reads: Vec<&'a B>,
    writes: Vec<&'a B>,
    words: Vec<u32>,
}

impl<'a, B> Pass<'a, B> {
    fn over(tensors: &[Operands<'a, B>], entry: &'static str, constants: &[(&'static str, usize)]) -> Self {
        let operand = |index: usize| tensors.iter().map(move |tensor| &tensor.changed[index]);
        let writes = Vec::from_iter((0..tensors[0].changed.len()).flat_map(operand));
        let sizes = [("TENSORS", tensors.len()), ("POINTERS", tensors.len() + writes.len()), ("BLOCK_LEN", BLOCK_LEN)];
        Self {
            kernel: Kernel::new(entry, include_str!("updates.cu"), &[&sizes, constants].concat()),
            blocks: tensors.iter().map(|tensor| tensor.len.div_ceil(BLOCK_LEN)).sum(),
            reads: tensors.iter().map(|tensor| tensor.read).collect(),
            writes,
            words: tensors.iter().map(|tensor| word(tensor.len)).collect(),
        }
    }
}
