//! The kernels must agree with burn's own operations, in every instruction set that this machine has.

use burn::tensor::activation::relu;
use burn::tensor::module::{conv2d, linear};
use burn::tensor::{Device, Tensor, ops};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use rlburn_kernels::{
    Activation, AdamStep, AnyTensor, ConvOptions, DenseOptions, Moments, Pixels, Precision, Scaling, Simd, blend, conv,
    conv_pixels, dense, device, global_norm, tensor, values,
};

fn devices() -> Vec<Device> {
    ["cpu", "ndarray"].iter().filter_map(|name| device(name).ok()).collect()
}

/// Multiples of 1/8, of which some are 0. Their sums are exact in any order, so a ReLU cuts the same ones off in both
/// implementations, and results can be compared for equality. They are exact in bf16 too.
fn eighths(rng: &mut SmallRng, len: usize, zeros: f64) -> Vec<f32> {
    (0..len).map(|_| if rng.random_bool(zeros) { 0.0 } else { rng.random_range(-8..=8) as f32 / 8.0 }).collect()
}

/// One call of a layer: its operands, and the gradient that comes back to its output.
struct Case<const D: usize> {
    input: (Vec<f32>, [usize; D]),
    weight: (Vec<f32>, [usize; D]),
    bias: Vec<f32>,
    seed: u64,
}

impl<const D: usize> Case<D> {
    fn new(rng: &mut SmallRng, input: [usize; D], weight: [usize; D]) -> Self {
        let zeros = [0.0, 0.5, 0.9][rng.random_range(0..3)];
        let lowered = [0.0, 2.0][rng.random_range(0..2)];
        Self {
            input: (eighths(rng, input.iter().product(), zeros), input),
            weight: (eighths(rng, weight.iter().product(), 0.0), weight),
            // A low bias leaves few outputs above 0, which the backward pass has a path of its own for.
            bias: eighths(rng, weight[D - 1], 0.0).iter().map(|bias| bias - lowered).collect(),
            seed: rng.random(),
        }
    }

    /// The output, then the gradients of the weight, the bias and, if it has one, the input.
    fn run(&self, device: &Device, layer: impl Fn(Tensor<D>, Tensor<D>, Tensor<1>) -> Tensor<D>) -> Vec<Vec<f32>> {
        let device = device.clone().autodiff();
        let input = tensor(&self.input.0, self.input.1, &device).require_grad();
        let weight = tensor(&self.weight.0, self.weight.1, &device).require_grad();
        let bias = tensor(&self.bias, [self.bias.len()], &device).require_grad();
        let output = layer(input.clone(), weight.clone(), bias.clone());
        let mut rng = SmallRng::seed_from_u64(self.seed);
        let zeros = [0.0, 0.9][rng.random_range(0..2)];
        let upstream = tensor(&eighths(&mut rng, output.shape().num_elements(), zeros), output.dims(), &device);
        let gradients = (output.clone() * upstream).sum().backward();
        let mut results = vec![values(output), values(weight.grad(&gradients).unwrap())];
        results.extend(bias.grad(&gradients).map(values).into_iter().chain(input.grad(&gradients).map(values)));
        results
    }

    fn check(
        &self,
        ours: impl Fn(Tensor<D>, Tensor<D>, Tensor<1>, Precision) -> Tensor<D>,
        burns: impl Fn(Tensor<D>, Tensor<D>, Tensor<1>) -> Tensor<D>,
    ) {
        let expected = self.run(&Device::flex(), burns);
        let ways: Vec<_> = Simd::available().into_iter().map(|simd| (simd, Precision::F32)).chain(in_bf16()).collect();
        for (device, &(simd, precision)) in
            devices().iter().flat_map(|device| ways.iter().map(move |way| (device, way)))
        {
            let found = simd.force(|| self.run(device, |input, weight, bias| ours(input, weight, bias, precision)));
            assert_eq!(found.len(), expected.len());
            for (part, (found, expected)) in found.iter().zip(&expected).enumerate() {
                let shapes = (self.input.1, self.weight.1);
                assert!(
                    found == expected,
                    "result {part} differs for {shapes:?} with {simd} in {precision:?} on {device:?}"
                );
            }
        }
    }
}

fn in_bf16() -> impl Iterator<Item = (Simd, Precision)> {
    Simd::available().into_iter().filter(|simd| simd.has_bf16()).map(|simd| (simd, Precision::Bf16))
}

fn dense_options(activation: Activation, precision: Precision) -> DenseOptions {
    let mut options = DenseOptions::from(activation);
    options.precision = precision;
    options
}

fn with_precision(mut options: ConvOptions, precision: Precision) -> ConvOptions {
    options.precision = precision;
    options
}

fn activation(rng: &mut SmallRng) -> Activation {
    if rng.random_bool(0.7) { Activation::Relu } else { Activation::Identity }
}

fn activate<const D: usize>(sums: Tensor<D>, activation: Activation) -> Tensor<D> {
    if activation == Activation::Relu { relu(sums) } else { sums }
}

/// Any size up to `max`, or often one that fills whole vectors.
fn size(rng: &mut SmallRng, max: usize) -> usize {
    if rng.random_bool(0.3) { 16 * rng.random_range(1..=max.div_ceil(16)) } else { rng.random_range(1..=max) }
}

#[test]
fn dense_layers_match() {
    let mut rng = SmallRng::seed_from_u64(0);
    let random: Vec<[usize; 3]> = (0..60).map(|_| [70, 200, 150].map(|max| size(&mut rng, max))).collect();
    for [rows, inputs, outputs] in random
        .into_iter()
        .chain([[1, 1, 1], [32, 3136, 512], [401, 130, 70]])
        .chain([[70, 400, 208], [200, 208, 400], [261, 176, 203]].repeat(4))
    {
        let (activation, has_bias) = (activation(&mut rng), rng.random_bool(0.8));
        Case::new(&mut rng, [rows, inputs], [inputs, outputs]).check(
            |input, weight, bias, precision| {
                dense(input, weight, has_bias.then_some(bias), dense_options(activation, precision))
            },
            |input, weight, bias| activate(linear(input, weight, has_bias.then_some(bias)), activation),
        );
    }
}

/// `input` is channels-first.
fn burn_conv(input: Tensor<4>, weight: Tensor<4>, bias: Tensor<1>, options: ConvOptions) -> Tensor<4> {
    let movement = ops::ConvOptions::new([options.stride; 2], [options.padding; 2], [1; 2], 1);
    let output = activate(conv2d(input, weight.permute([3, 2, 0, 1]), Some(bias), movement), options.activation);
    if options.channels_first { output } else { output.permute([0, 2, 3, 1]) }
}

/// The shapes of a channels-last input and of a weight, with the options.
fn random_conv(rng: &mut SmallRng, max_channels: usize) -> ([usize; 4], [usize; 4], ConvOptions) {
    let padding = if rng.random() { 0 } else { rng.random_range(1..=3) };
    let mut options = ConvOptions::new(rng.random_range(1..=4), padding, activation(rng));
    options.channels_first = rng.random();
    let kernel: [usize; 2] = [rng.random_range(1..=8), rng.random_range(1..=8)];
    let [height, width] = kernel.map(|side| side.saturating_sub(2 * padding).max(1) + rng.random_range(0..18));
    let channels = size(rng, max_channels);
    ([rng.random_range(1..=9), height, width, channels], [kernel[0], kernel[1], channels, size(rng, 70)], options)
}

#[test]
fn convolutions_match() {
    let mut rng = SmallRng::seed_from_u64(1);
    let random: Vec<_> = (0..50).map(|_| random_conv(&mut rng, 35)).collect();
    let nature = ([5, 20, 20, 32], [4, 4, 32, 64], ConvOptions::new(2, 0, Activation::Relu));
    let wide = ([5, 12, 11, 80], [2, 3, 80, 144], ConvOptions::new(1, 1, Activation::Relu));
    let many_images = ([150, 4, 4, 3], [3, 3, 3, 16], ConvOptions::new(1, 1, Activation::Relu));
    for (input, weight, options) in random.into_iter().chain([nature, many_images]).chain([wide; 4]) {
        Case::new(&mut rng, input, weight).check(
            |input, weight, bias, precision| conv(input, weight, bias, with_precision(options, precision)),
            |input, weight, bias| burn_conv(input.permute([0, 3, 1, 2]), weight, bias, options),
        );
    }
}

/// Noise, or like a game's screen: a flat or striped background with a few lone pixels, which a patch must not miss.
fn picture(rng: &mut SmallRng, [images, channels, height, width]: [usize; 4]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for _ in 0..images {
        let (kind, start) = (rng.random_range(0..4), bytes.len());
        let background = |pixel: usize| [rng.random(), 87, (pixel / width % 5) as u8, (pixel % width / 6) as u8][kind];
        bytes.extend((0..channels * height * width).map(background));
        for _ in 0..rng.random_range(0..5) {
            let pixel = rng.random_range(start..bytes.len());
            bytes[pixel] = rng.random();
        }
    }
    bytes
}

#[test]
fn first_layers_match_on_noise_and_on_screens() {
    let mut rng = SmallRng::seed_from_u64(2);
    let random: Vec<_> = (0..120).map(|_| random_conv(&mut rng, 4)).collect();
    let nature = ([6, 84, 84, 4], [8, 8, 4, 32], ConvOptions::new(4, 0, Activation::Relu));
    for ([images, height, width, channels], weight, options) in random.into_iter().chain([nature]) {
        let shape = [images, channels, height, width];
        let (bytes, scaling) = (picture(&mut rng, shape), Scaling { offset: rng.random(), scale: 1.0 / 64.0 });
        let floats: Vec<f32> = bytes.iter().map(|&byte| (f32::from(byte) - f32::from(scaling.offset)) / 64.0).collect();
        assert_eq!(values(Pixels::new(&bytes, shape, &Device::flex()).to_floats(scaling)), floats);
        Case::new(&mut rng, [1; 4], weight).check(
            |_, weight, bias, precision| {
                let pixels = Pixels::new(&bytes, shape, &weight.device());
                conv_pixels(&pixels, scaling, weight, bias, with_precision(options, precision))
            },
            |_, weight, bias| burn_conv(tensor(&floats, shape, &weight.device()), weight, bias, options),
        );
    }
}

/// A case whose sums round, so that their order shows.
fn inexact<const D: usize>(input: [usize; D], weight: [usize; D]) -> Case<D> {
    let mut rng = SmallRng::seed_from_u64(3);
    let mut case = Case::new(&mut rng, input, weight);
    case.input.0.iter_mut().chain(&mut case.weight.0).for_each(|value| *value = rng.random_range(-1.0..1.0));
    case
}

/// Its factors include sixths, so no case is exact. The heights leave each number of rows for the last band.
#[test]
fn winograds_convolution_matches_within_rounding() {
    for (input, outputs, activation) in [
        ([9, 8, 5, 16], 16, Activation::Relu),
        ([2, 9, 1, 32], 16, Activation::Identity),
        ([5, 10, 13, 16], 48, Activation::Identity),
        ([1, 11, 21, 144], 80, Activation::Relu),
    ] {
        let case = inexact(input, [3, 3, input[3], outputs]);
        let options = ConvOptions::new(1, 1, activation);
        let expected =
            case.run(&Device::flex(), |x, weight, bias| burn_conv(x.permute([0, 3, 1, 2]), weight, bias, options));
        for (device, simd) in
            devices().iter().flat_map(|own| Simd::available().into_iter().map(move |simd| (own, simd)))
        {
            let found = simd.force(|| case.run(device, |x, weight, bias| conv(x, weight, bias, options)));
            assert_eq!(found.len(), 4);
            for (found, expected) in found.iter().zip(&expected) {
                let tolerance = 1e-5 * expected.iter().fold(0.0, |largest, value| value.abs().max(largest));
                let is_near = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < tolerance);
                assert!(is_near, "{input:?} with {simd}");
            }
        }
    }
}

fn inexact_results(precision: Precision) -> Vec<Vec<f32>> {
    let (cpu, options) = (Device::flex(), with_precision(ConvOptions::new(1, 1, Activation::Relu), precision));
    let mut results =
        inexact([19, 9, 9, 24], [3, 3, 24, 40]).run(&cpu, |x, weight, bias| conv(x, weight, bias, options));
    results.extend(inexact([19, 9, 9, 32], [3, 3, 32, 48]).run(&cpu, |x, weight, bias| conv(x, weight, bias, options)));
    let case = inexact([33, 700], [700, 300]);
    let options = dense_options(Activation::Relu, precision);
    results.extend(case.run(&cpu, |input, weight, bias| dense(input, weight, Some(bias), options)));
    // Up to 3 threads share its rows, and 7 its columns.
    let of_many_rows = inexact([200, 176], [176, 203]);
    results.extend(of_many_rows.run(&cpu, |input, weight, bias| dense(relu(input), weight, Some(bias), options)));
    results.push(values(global_norm([&AnyTensor::from_values(&case.weight.0, &[700, 300], &cpu)])));
    results
}

#[test]
fn results_do_not_depend_on_the_number_of_threads() {
    let both = || [Precision::F32, Precision::Bf16].map(inexact_results);
    let with = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(both);
    let serial = with(1);
    assert!([2, 3, 7].into_iter().all(|threads| with(threads) == serial));
}

/// 257 rounds to 256, so f32 factors would give 66,050. The sum needs 17 bits, so a bf16 sum would give 65,536.
#[test]
fn bf16_rounds_both_factors_but_not_their_sum() {
    let (cpu, factors) = (Device::flex(), [257.0, 1.0]);
    for (simd, precision) in in_bf16() {
        simd.force(|| {
            let options = dense_options(Activation::Identity, precision);
            assert_eq!(
                values(dense(tensor(&factors, [1, 2], &cpu), tensor(&factors, [2, 1], &cpu), None, options)),
                [65_537.0]
            );
            let (input, weight) = (tensor(&factors, [1, 1, 1, 2], &cpu), tensor(&factors, [1, 1, 2, 1], &cpu));
            let options = with_precision(ConvOptions::new(1, 0, Activation::Identity), precision);
            assert_eq!(values(conv(input, weight, tensor(&[0.0], [1], &cpu), options)), [65_537.0]);
        });
    }
}

#[test]
fn backward_passes_on_six_threads_at_once_equal_the_serial_one() {
    let case = inexact([8, 20], [20, 24]);
    let run = || case.run(&Device::flex(), |input, weight, bias| dense(input, weight, Some(bias), Activation::Relu));
    let serial = run();
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| assert!((0..300).all(|_| run() == serial)));
        }
    });
}

#[test]
fn a_rows_output_does_not_depend_on_the_rest_of_the_batch() {
    let (case, cpu) = (inexact([33, 700], [700, 300]), Device::flex());
    let first = |rows: usize| {
        let input = tensor(&case.input.0[..rows * 700], [rows, 700], &cpu);
        values(dense(input, tensor(&case.weight.0, [700, 300], &cpu), None, Activation::Relu))[..300].to_vec()
    };
    assert!(first(1) == first(33) && first(4) == first(33));
}

/// The first row has zeros either way. Whether they are skipped depends on the rest of the batch.
#[test]
fn skipping_zeros_changes_no_bit_of_an_output() {
    let (dense_case, conv_case) = (inexact([40, 700], [700, 256]), inexact([40, 7, 7, 32], [3, 3, 32, 64]));
    fn first_output<const D: usize>(
        case: &Case<D>,
        all_sparse: bool,
        layer: impl Fn(Tensor<D>, Tensor<D>) -> Tensor<D>,
    ) -> Vec<f32> {
        let mut input = case.input.0.clone();
        let sparse_len = if all_sparse { input.len() } else { input.len() / 40 };
        input[..sparse_len].iter_mut().for_each(|value| *value = (*value - 0.8).max(0.0));
        let cpu = Device::flex();
        values(layer(tensor(&input, case.input.1, &cpu), tensor(&case.weight.0, case.weight.1, &cpu)).narrow(0, 0, 1))
    }
    let outputs = |all_sparse| {
        let (bias, options) =
            (tensor(&conv_case.bias, [64], &Device::flex()), ConvOptions::new(1, 1, Activation::Identity));
        let of_conv = first_output(&conv_case, all_sparse, |input, weight| conv(input, weight, bias.clone(), options));
        (
            of_conv,
            first_output(&dense_case, all_sparse, |input, weight| dense(input, weight, None, Activation::Identity)),
        )
    };
    assert!(Simd::available().into_iter().all(|simd| simd.force(|| outputs(true) == outputs(false))));
}

#[test]
fn a_relu_does_not_hide_a_nan() {
    let cpu = Device::flex();
    for simd in Simd::available() {
        let (input, weight) = (tensor(&[f32::NAN], [1, 1], &cpu), tensor(&[1.0; 17], [1, 17], &cpu));
        assert!(simd.force(|| values(dense(input, weight, None, Activation::Relu))).iter().all(|value| value.is_nan()));
    }
}

#[test]
fn adam_follows_its_formula_with_one_norm_over_all_tensors() {
    let (rate, betas, epsilon, limit) = (0.01, [0.9, 0.999], 1e-3, 5.0);
    for (device, simd) in
        devices().iter().flat_map(|device| Simd::available().into_iter().map(move |simd| (device, simd)))
    {
        let (mut rng, lens) = (SmallRng::seed_from_u64(4), [5, 140_001]);
        let tensor = |values: &[f32]| AnyTensor::from_values(values, &[values.len()], device);
        let starts = lens.map(|len| eighths(&mut rng, len, 0.0));
        let mut weights = starts.each_ref().map(|start| tensor(start));
        let (shared, mut moments) = (weights.clone(), weights.each_ref().map(Moments::zeros_like));
        let mut expected: Vec<[f64; 3]> = starts.concat().iter().map(|&weight| [weight.into(), 0.0, 0.0]).collect();
        // The second step's norm is under the limit.
        for (count, size) in [(1, 1.0), (2, 1e-3), (3, 0.1)] {
            let gradients =
                lens.map(|len| eighths(&mut rng, len, 0.2).iter().map(|value| value * size).collect::<Vec<_>>());
            let norm = gradients.concat().iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt();
            for ([weight, first, second], gradient) in expected.iter_mut().zip(gradients.concat()) {
                let gradient = f64::from(gradient) * (limit / (norm + 1e-6)).min(1.0);
                *first = betas[0] * *first + (1.0 - betas[0]) * gradient;
                *second = betas[1] * *second + (1.0 - betas[1]) * gradient * gradient;
                let root = (*second / (1.0 - f64::powi(betas[1], count))).sqrt();
                *weight -= rate * *first / (1.0 - f64::powi(betas[0], count)) / (root + epsilon);
            }
            let gradients = gradients.map(|gradient| tensor(&gradient));
            simd.force(|| {
                let found_norm = global_norm(&gradients);
                assert!((f64::from(values(found_norm.clone())[0]) / norm - 1.0).abs() < 1e-5);
                let step = AdamStep::new(rate, betas, epsilon, count as u64).clipped(found_norm, limit as f32);
                (0..2).for_each(|index| step.apply(&mut weights[index], &gradients[index], &mut moments[index]));
            });
        }
        let found = weights.map(|weight| weight.values()).concat();
        assert!(found.iter().zip(&expected).all(|(&found, expected)| (f64::from(found) - expected[0]).abs() < 1e-6));
        assert!(shared.map(|weight| weight.values()) == starts, "a tensor that shared the weights was changed");
    }
}

#[test]
fn tau_weights_the_online_tensor() {
    for device in devices() {
        let [target, online] = [0.0, 1.0].map(|value| AnyTensor::from_values(&[value; 6], &[2, 3], &device));
        let mut blended = target.clone();
        blend(&mut blended, &online, 0.005);
        assert_eq!(blended.values(), [0.005; 6]);
        assert_eq!(target.values(), [0.0; 6]);
    }
}

#[test]
fn an_unknown_device_is_refused_with_the_nearest_name() {
    assert!(device("ndaray").unwrap_err().to_string().contains("the nearest is `ndarray`"));
}
