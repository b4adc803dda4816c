//! Passes over many tensors at once.

use super::{Card, Noise, assert_near};
use crate::Simd;
use crate::cpu::optimizers::{self, AdamFactors, RmsPropFactors, RmsPropSlices};
use crate::cuda::kernel::Gpu;
use crate::cuda::updates::{self, Clip, Operands};

type Buffer = <Card as Gpu>::Buffer;

/// More tensors than one launch takes: of less than a block, of exactly one, and of more blocks than one has threads.
fn lens() -> Vec<usize> {
    [1, 1024, 1025, 300_000].into_iter().chain(2..70).collect()
}

/// A norm of 8 with a limit of 2 scales gradients by this.
const SCALE: f32 = 0.25;

/// Runs `pass` over tensors that each have `changed` operands, and `on_cpu` over each of those tensors.
#[track_caller]
fn check(
    changed: usize,
    pass: impl FnOnce(&Card, &[Operands<Buffer>], Clip<Buffer>),
    on_cpu: impl Fn(&[f32], &mut [Vec<f32>]),
) {
    let card = Card::open();
    let mut noise = Noise::new();
    // From 1 to 3, since some are averages of squares.
    let mut positive = |len| Vec::from_iter(noise.take(len).iter().map(|value| value + 2.0));
    let operands_of = |len| Vec::from_iter((0..=changed).map(|_| positive(len)));
    let mut tensors = Vec::from_iter(lens().into_iter().map(operands_of));
    let buffers =
        Vec::from_iter(tensors.iter().map(|own| Vec::from_iter(own.iter().map(|values| card.upload(values)))));
    let operands =
        lens().into_iter().zip(&buffers).map(|(len, own)| Operands { len, read: &own[0], changed: &own[1..] });
    pass(&card, &Vec::from_iter(operands), Clip { norm: &card.upload(&[8.0f32]), limit: 2.0 });
    for (index, (expected, found)) in tensors.iter_mut().zip(&buffers).enumerate() {
        let (read, changed) = expected.split_first_mut().unwrap();
        on_cpu(read, changed);
        expected.iter().zip(found).for_each(|(expected, found)| assert_near(&card.read(found), expected, index));
    }
}

#[test]
#[ignore = "needs CUDA"]
fn the_norm_is_over_all_tensors() {
    let card = Card::open();
    // Each tensor's squares add up to 1, so that none is too small to matter.
    let buffers = Vec::from_iter(lens().into_iter().map(|len| card.upload(&vec![(len as f32).sqrt().recip(); len])));
    let operands = lens().into_iter().zip(&buffers).map(|(len, read)| Operands { len, read, changed: &[] });
    let operands = Vec::from_iter(operands);
    for count in [4, operands.len()] {
        assert_near(&card.read(&updates::global_norm(&card, &operands[..count])), &[(count as f32).sqrt()], count);
    }
}

#[test]
#[ignore = "needs CUDA"]
fn adam_matches_the_cpus_with_factors_that_are_given_or_uploaded() {
    let factors = AdamFactors { fractions: [0.1, 0.3], step: 0.2, epsilon: 0.4, weight_scale: 0.9 };
    let on_cpu = |gradient: &[f32], changed: &mut [Vec<f32>]| {
        let [weights, first, second] = changed else { unreachable!() };
        optimizers::adam(Simd::current(), factors, gradient, SCALE, [weights, first, second]);
    };
    check(3, |card, tensors, clip| updates::adam(card, tensors, clip, factors, None), on_cpu);
    let decoy = AdamFactors { step: 100.0, ..factors };
    let uploaded = |card: &Card| card.upload(&factors.to_array());
    check(3, |card, tensors, clip| updates::adam(card, tensors, clip, decoy, Some(&uploaded(card))), on_cpu);
}

#[test]
#[ignore = "needs CUDA"]
fn rms_prop_matches_the_cpus() {
    let factors = RmsPropFactors { learning_rate: 0.1, fraction: 0.6, epsilon: 5.0, momentum: 0.5 };
    for kinds @ [has_mean, has_velocity] in [[false, false], [true, false], [false, true], [true, true]] {
        let on_cpu = |gradient: &[f32], changed: &mut [Vec<f32>]| {
            let [weights, square, others @ ..] = changed else { unreachable!() };
            let mut others = others.iter_mut().map(|values| &mut values[..]);
            let mean = has_mean.then(|| others.next()).flatten();
            let slices = RmsPropSlices { weights, square, mean, velocity: others.next() };
            optimizers::rms_prop(Simd::current(), factors, gradient, SCALE, slices);
        };
        let changed = 2 + usize::from(has_mean) + usize::from(has_velocity);
        check(changed, |card, tensors, clip| updates::rms_prop(card, tensors, clip, factors, kinds), on_cpu);
    }
}

#[test]
#[ignore = "needs CUDA"]
fn a_blend_goes_part_of_the_way_or_copies_into_unwritten_memory() {
    let on_cpu = |source: &[f32], changed: &mut [Vec<f32>]| {
        changed[0].iter_mut().zip(source).for_each(|(own, source)| *own += 0.25 * (source - *own));
    };
    check(1, |card, tensors, _| updates::blend(card, tensors, 0.25), on_cpu);

    let card = Card::open();
    let copy = [card.floats(2)];
    updates::blend(&card, &[Operands { len: 2, read: &card.upload(&[0.1f32, -7.0]), changed: &copy }], 1.0);
    assert_eq!(card.read(&copy[0]), [0.1, -7.0]);
}
