//! Our layers as nodes of burn's graph of gradients.

use burn::backend::Autodiff;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::tensor::FloatTensor;

use super::layer::{Engine, Layer, LayerOps};

impl<B: Engine, C: CheckpointStrategy> LayerOps for Autodiff<B, C> {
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

fn record<B: Engine, C: CheckpointStrategy, const N: usize>(
    operands: [FloatTensor<Autodiff<B, C>>; N],
    layer: Layer,
) -> FloatTensor<Autodiff<B, C>> {
    let nodes = operands.each_ref().map(|operand| operand.node());
    let operands = operands.map(|operand| operand.into_primitive());
    let output = B::forward(&layer, &operands);
    match Backward::<B, N>::prepare::<C>(LayerBackward, nodes).compute_bound().stateful() {
        OpsKind::Tracked(node) => node.finish((layer, operands, output.clone()), output),
        OpsKind::UnTracked(node) => node.finish(output),
    }
}

#[derive(Debug)]
struct LayerBackward;

impl<B: Engine, const N: usize> Backward<B, N> for LayerBackward {
    /// The layer, its operands and its output.
    type State = (Layer, [FloatTensor<B>; N], FloatTensor<B>);

    fn backward(self, node: Ops<Self::State, N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let (layer, operands, output) = node.state;
        let output_gradient = gradients.consume::<B>(&node.node);
        let wanted = [0, 1, 2].map(|operand| node.parents.get(operand).is_some_and(Option::is_some));
        let found = <B as Engine>::backward(&layer, &operands, [output, output_gradient], wanted);
        for (parent, gradient) in node.parents.iter().zip(found) {
            if let (Some(parent), Some(gradient)) = (parent, gradient) {
                gradients.register::<B>(parent.id, gradient);
            }
        }
    }
}
