//! Passes over whole tensors. They are plain loops, which the compiler vectorises.

use super::simd::Simd;
use super::tasks;

/// Elements in one task.
pub(super) const CHUNK: usize = 1 << 16;

/// What one element of a pass that waits for memory costs, in multiply-adds.
pub(super) const ELEMENT_COST: usize = 16;

/// Turns the gradient of a ReLU's `output` into that of its input.
#[inline(always)]
pub(super) fn mask(gradient: &[f32], output: &[f32], relu: bool, masked: &mut [f32]) {
    for ((masked, gradient), output) in masked.iter_mut().zip(gradient).zip(output) {
        *masked = if relu && *output <= 0.0 { 0.0 } else { *gradient };
    }
}

/// Applies `change` to each target and its source. Rows are often one or two vectors long, which the compiler's own
/// loops, unrolled for long runs, would handle one float at a time.
#[inline(always)]
pub(super) fn by_lines(targets: &mut [f32], sources: &[f32], change: impl Fn(f32, f32) -> f32) {
    let ((source_lines, source_rest), (lines, rest)) =
        (sources[..targets.len()].as_chunks::<16>(), targets.as_chunks_mut::<16>());
    for (line, source) in lines.iter_mut().zip(source_lines) {
        let (old, source) = (*line, *source);
        *line = std::array::from_fn(|lane| change(old[lane], source[lane]));
        end_line();
    }
    rest.iter_mut().zip(source_rest).for_each(|(target, source)| *target = change(*target, *source));
}

/// Keeps the compiler from vectorising a loop across its lines, or making a call to `memcpy` of them.
#[inline(always)]
pub(super) fn end_line() {
    std::hint::black_box(());
}

/// Fills `target` from the start of `source`.
#[inline(always)]
pub(super) fn copy(source: &[f32], target: &mut [f32]) {
    by_lines(target, source, |_, source| source);
}

/// Fills the start of `target`, with the threads sharing the work.
pub(crate) fn copy_bytes(source: &[u8], target: &mut [u8]) {
    const BYTES: usize = CHUNK * size_of::<f32>();
    let jobs = source.chunks(BYTES).zip(target[..source.len()].chunks_mut(BYTES));
    tasks::run(source.len() / size_of::<f32>() * ELEMENT_COST, jobs, |(source, target)| target.copy_from_slice(source));
}

/// Adds the start of `terms` to `sums`.
#[inline(always)]
pub(super) fn add(sums: &mut [f32], terms: &[f32]) {
    by_lines(sums, terms, |sum, term| sum + term);
}

/// Adds each row of `rows` to `sums`.
#[inline(always)]
pub(super) fn add_rows(sums: &mut [f32], rows: &[f32]) {
    for row in rows.chunks_exact(sums.len()) {
        add(sums, row);
    }
}

/// As [`add_rows`], for long rows, with the columns shared among the threads.
pub(super) fn add_parts(simd: Simd, total: &mut [f32], parts: &[f32]) {
    const COLUMNS: usize = 1 << 11;
    let len = total.len();
    tasks::run(parts.len() * ELEMENT_COST, total.chunks_mut(COLUMNS).enumerate(), |(index, total)| {
        simd.vectorize(
            #[inline(always)]
            move || {
                for part in parts.chunks_exact(len) {
                    add(total, &part[index * COLUMNS..]);
                }
            },
        );
    });
}

pub(crate) fn sum_of_squares(simd: Simd, values: &[f32]) -> f64 {
    const SUMS: usize = 64;
    let mut parts = vec![0.0; values.len().div_ceil(CHUNK)];
    tasks::run(values.len() * ELEMENT_COST, values.chunks(CHUNK).zip(&mut parts), |(values, part)| {
        *part = simd.vectorize(
            #[inline(always)]
            || {
                let ((whole, rest), mut sums) = (values.as_chunks::<SUMS>(), [0.0; SUMS]);
                for values in whole {
                    for (sum, value) in sums.iter_mut().zip(values) {
                        *sum += value * value;
                    }
                }
                rest.iter().map(|value| value * value).chain(sums).map(f64::from).sum()
            },
        );
    });
    parts.iter().sum()
}

pub(crate) fn blend(simd: Simd, target: &mut [f32], online: &[f32], tau: f32) {
    tasks::run(online.len() * ELEMENT_COST, target.chunks_mut(CHUNK).zip(online.chunks(CHUNK)), |(target, online)| {
        simd.vectorize(
            #[inline(always)]
            move || {
                for (target, online) in target.iter_mut().zip(online) {
                    *target = tau * online + (1.0 - tau) * *target;
                }
            },
        );
    });
}
