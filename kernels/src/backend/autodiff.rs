//! Our layers as nodes of burn's graph of gradients.

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, TensorMetadata};

use super::host::Host;
use super::{Layer, LayerOps};
use crate::cpu::Pass;

impl<B: Host, C: CheckpointStrategy> LayerOps for Autodiff<B, C> {
    fn layer(
        weight: FloatTensor<Self>,
        bias: FloatTensor<Self>,
        input: FloatTensor<Self>,
        layer: Layer,
    ) -> FloatTensor<Self> {
        record::<B, C, 3>([weight, bias, input], layer)
    }

    fn first_layer(weight: FloatTensor<Self>, bias: FloatTensor<Self>, layer: Layer) -> FloatTensor<Self> {
        record::<B, C, 2>([weight, bias], layer)
    }
}

fn record<B: Host, C: CheckpointStrategy, const N: usize>(
    operands: [FloatTensor<Autodiff<B, C>>; N],
    layer: Layer,
) -> FloatTensor<Autodiff<B, C>> {
    let nodes = operands.each_ref().map(|operand| operand.node());
    let operands = operands.map(|operand| operand.into_primitive());
    let output = layer.forward::<B>(&operands);
    match Backward::<B, N>::prepare::<C>(LayerBackward, nodes).compute_bound().stateful() {
        OpsKind::Tracked(node) => node.finish((layer, operands, output.clone()), output),
        OpsKind::UnTracked(node) => node.finish(output),
    }
}

#[derive(Debug)]
struct LayerBackward;

impl<B: Host, const N: usize> Backward<B, N> for LayerBackward {
    /// The layer, its operands and its output.
    type State = (Layer, [FloatTensor<B>; N], FloatTensor<B>);

    fn backward(self, node: Ops<Self::State, N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let (layer, operands, output) = node.state;
        let output_gradient = gradients.consume::<B>(&node.node);
        let wanted = |operand: usize| node.parents.get(operand).is_some_and(Option::is_some);
        let pass = Pass {
            weight: &B::values(&operands[0]),
            bias: &B::values(&operands[1]),
            output: &B::values(&output),
            output_gradient: &B::values(&output_gradient),
            wants_weight: wanted(0),
            wants_input: wanted(2),
        };
        let found = layer.backward(&operands.get(2).map(B::values).unwrap_or_default(), pass);
        let found = [found.weight, Some(found.bias), found.input];
        for ((parent, operand), gradient) in node.parents.iter().zip(&operands).zip(found) {
            if let (Some(parent), Some(gradient)) = (parent, gradient) {
                gradients.register::<B>(parent.id, B::tensor(gradient, operand.shape()));
            }
        }
    }
}
