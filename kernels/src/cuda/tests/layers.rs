//! Layers, forwards and backwards.

use rand::RngExt;

use super::{Card, Noise, assert_near};
use crate::cpu::activation::Smooth;
use crate::cpu::conv::{Conv, Images};
use crate::cpu::dense::Dense;
use crate::cpu::lstm::Lstm;
use crate::cpu::norm::Norm;
use crate::cpu::pool::{MaxPool, Window};
use crate::cpu::{Gradients, Pass};
use crate::cuda::kernel::Gpu;
use crate::cuda::layer::GpuLayer;
use crate::cuda::lstm::GpuLstm;
use crate::cuda::norm;
use crate::cuda::unary::GpuUnary;
use crate::{Activation, ConvOptions, Scaling, Simd};

type Buffer = <Card as Gpu>::Buffer;

/// A backward pass from the CPU's output, so that both see the same side of each ReLU.
fn pass<'a>([weight, bias, output, output_gradient]: [&'a [f32]; 4]) -> Pass<'a> {
    Pass { weight, bias, output, output_gradient, wants_weight: true, wants_input: true }
}

/// `found` are those of the weight, the bias and, if it has one, the input.
#[track_caller]
fn assert_gradients(card: &Card, found: &[Buffer], expected: Gradients, what: impl std::fmt::Debug) {
    let expected = Vec::from_iter([expected.weight, Some(expected.bias), expected.input].into_iter().flatten());
    assert_eq!(found.len(), expected.len(), "{what:?}");
    for ((found, expected), operand) in found.iter().zip(expected).zip(["weight", "bias", "input"]) {
        assert_near(&card.read(found), &expected, (operand, &what));
    }
}

fn check_convolution(card: &Card, noise: &mut Noise, layer: GpuLayer) {
    let GpuLayer { conv, scaling } = layer;
    let floats = noise.take(conv.images * conv.channels * conv.size[0] * conv.size[1]);
    let bytes = Vec::from_iter(floats.iter().map(|_| noise.0.random::<u8>()));
    let (images, input) = match scaling {
        Some(scaling) => (Images::Bytes(&bytes, scaling), card.upload(&bytes)),
        None => (Images::Floats(&floats), card.upload(&floats)),
    };
    let [weight, bias] = [conv.patch_len() * conv.outputs, conv.outputs].map(|len| noise.take(len));
    let output = conv.forward(images, &weight, &bias);
    let gradient = noise.take(output.len());
    let on_host = [&weight[..], &bias, &output, &gradient];
    let [weight, bias, given_output, gradient] = on_host.map(|values| card.upload(values));
    assert_near(&card.read(&layer.forward(card, [&input, &weight, &bias])), &output, layer);

    let wants_input = scaling.is_none();
    let backward = |wanted| layer.backward(card, [&input, &weight, &given_output, &gradient], wanted);
    let found = backward([true, wants_input]);
    assert_gradients(card, &found, conv.backward(images, Pass { wants_input, ..pass(on_host) }), layer);
    // Alone, and with their blocks in another order, they have the same bits.
    let mut alone = backward([true, false]);
    alone.extend(wants_input.then(|| backward([false, true])).into_iter().flatten());
    assert!(alone.iter().map(|own| card.read(own)).eq(found.iter().map(|own| card.read(own))), "{layer:?}");
}

#[test]
#[ignore = "needs CUDA"]
fn convolutions_match_the_cpus() {
    let card = Card::open();
    let mut noise = Noise::new();
    let centred = Some(Scaling { offset: 87, scale: 4.0 / 255.0 });
    // The input, the kernel's sides, the outputs, the stride and the padding. The first three are the Nature network's.
    let shapes = [
        ([5, 4, 84, 84], [8, 8], 32, 4, 0, Some(Scaling::UNIT)),
        ([5, 32, 20, 20], [4, 4], 64, 2, 0, None),
        ([5, 64, 9, 9], [3, 3], 64, 1, 0, None),
        ([3, 3, 11, 7], [3, 2], 5, 2, 1, centred),
        ([2, 5, 10, 13], [5, 3], 70, 3, 2, None),
        ([3, 2, 9, 8], [2, 2], 17, 3, 0, None),
    ];
    for (index, (input, [height, width], outputs, stride, padding, scaling)) in shapes.into_iter().enumerate() {
        let activation = if index < 4 { Activation::Relu } else { Activation::Identity };
        let options = ConvOptions { channels_first: index % 3 == 2, ..ConvOptions::new(stride, padding, activation) };
        let conv = Conv::new(input, [height, width, input[1], outputs], [outputs], options);
        check_convolution(&card, &mut noise, GpuLayer { conv, scaling });
    }
}

#[test]
#[ignore = "needs CUDA"]
fn dense_layers_match_the_cpus() {
    let card = Card::open();
    let mut noise = Noise::new();
    for (rows, inputs, outputs, relu) in
        [(32, 3136, 512, true), (32, 512, 6, false), (1, 4, 1, false), (700, 9, 33, true)]
    {
        let dense = Dense { simd: Simd::current(), rows, inputs, outputs, relu, bf16: false };
        check_convolution(&card, &mut noise, dense.into());
    }
}

#[test]
#[ignore = "needs CUDA"]
fn lstms_match_the_cpus() {
    let card = Card::open();
    let mut noise = Noise::new();
    for sizes @ [steps, sequences, size] in [[1, 1, 1], [7, 5, 19], [3, 70, 200]] {
        let input = noise.take(steps * sequences * 4 * size);
        let weight = Vec::from_iter(noise.take(size * 4 * size).iter().map(|value| value / (size as f32).sqrt()));
        let [bias, state] = [4 * size, sequences * 2 * size].map(|len| noise.take(len));
        let on_cpu = Lstm { simd: Simd::current(), steps, size, state: state.clone().into() };
        let output = on_cpu.forward(&input, &weight, &bias);
        let gradient = noise.take(output.len());
        let expected = on_cpu.backward(&input, pass([&weight, &bias, &output, &gradient]));

        let lstm = GpuLstm { steps, sequences, size };
        let [input, weight, bias, state, gradient] =
            [input, weight, bias, state, gradient].map(|own| card.upload(&own));
        let found = lstm.forward(&card, [&input, &weight, &bias, &state]);
        assert_near(&card.read(&found), &output, sizes);
        let gradients = lstm.backward(&card, [&input, &weight, &bias, &state, &found, &gradient]);
        assert_gradients(&card, &gradients, expected, sizes);
    }
}

#[test]
#[ignore = "needs CUDA"]
fn layer_normalisation_matches_the_cpus() {
    let card = Card::open();
    let mut noise = Noise::new();
    for (rows, width, relu) in [(1, 5, false), (900, 16, true), (13, 515, true)] {
        let layer = Norm { simd: Simd::current(), rows, width, relu };
        let [input, gradient, weight, bias] = [rows, rows, 1, 1].map(|rows| noise.take(rows * width));
        let output = layer.forward(&input, &weight, &bias);
        let on_host = [&weight[..], &bias, &output, &gradient];
        let expected = layer.backward(&input, pass(on_host));

        let [weight, bias, given_output, gradient] = on_host.map(|values| card.upload(values));
        let input = card.upload(&input);
        assert_near(&card.read(&norm::forward(&card, layer, [&input, &weight, &bias])), &output, layer);
        let gradients = norm::backward(&card, layer, [&input, &weight, &given_output, &gradient]);
        assert_gradients(&card, &gradients, expected, layer);
    }
}

#[test]
#[ignore = "needs CUDA"]
fn activations_match_the_cpus() {
    let card = Card::open();
    let mut noise = Noise::new();
    let moderate = Vec::from_iter(noise.take(600).iter().map(|value| 4.0 * value));
    for (function, input) in [Smooth::Tanh, Smooth::Elu, Smooth::Gelu]
        .into_iter()
        .flat_map(|function| [(function, moderate.clone()), (function, vec![-200.0, 0.0, 200.0])])
    {
        let output = function.forward(Simd::current(), &input);
        let gradient = noise.take(input.len());
        let expected = function.backward(Simd::current(), &input, &output, &gradient);
        let kernels = || GpuUnary::activation(function, gradient.len());
        let input = card.upload(&input);
        let found = kernels().forward(&card, &input);
        assert_near(&card.read(&found), &output, function);
        assert_near(
            &card.read(&kernels().backward(&card, [&input, &found, &card.upload(&gradient)])),
            &expected,
            function,
        );
    }
}

/// The values are small integers, so that windows have ties and sums of gradients are exact.
#[test]
#[ignore = "needs CUDA"]
fn max_pooling_matches_the_cpus() {
    let card = Card::open();
    let mut noise = Noise::new();
    let mut integers = |len| Vec::from_iter(noise.take(len).iter().map(|value| (3.0 * value).floor() - 1.0));
    for (shape, [size, stride, padding]) in
        [([2, 11, 8, 19], [3, 2, 1]), ([3, 7, 9, 2], [2, 3, 0]), ([1, 3, 5, 4], [4, 1, 2])]
    {
        let pool = MaxPool::new(Simd::current(), shape, Window { size, stride, padding });
        let input = integers(shape.iter().product());
        let output = pool.forward(&input);
        let gradient = integers(output.len());
        let expected = pool.backward(&input, &output, &gradient);
        let input = card.upload(&input);
        let found = GpuUnary::max_pool(pool).forward(&card, &input);
        assert_eq!(card.read(&found), &output[..], "{pool:?}");
        let of_input = GpuUnary::max_pool(pool).backward(&card, [&input, &found, &card.upload(&gradient)]);
        assert_eq!(card.read(&of_input), &expected[..], "{pool:?}");
    }
}
