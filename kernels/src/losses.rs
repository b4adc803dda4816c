//! Losses that a GPU computes in one launch with their gradient, where burn's operations would take twenty.

use burn::tensor::Tensor;

#[cfg(feature = "cuda")]
use crate::backend::gpu::losses as gpu;

/// All that the Huber loss of `δ = reward + discount · next_q[argmax ranking_q] − q[action]` depends on. Only `q` gets
/// a gradient.
#[derive(Clone, Copy, Debug)]
pub struct TdLoss<'a> {
    /// `[N, A]`
    pub q: &'a Tensor<2>,
    /// `[N, 1]` indices.
    pub action: &'a Tensor<2>,
    /// `[N, 1]`
    pub reward: &'a Tensor<2>,
    /// `[N, 1]`
    pub discount: &'a Tensor<2>,
    /// `[N, A]`
    pub next_q: &'a Tensor<2>,
    /// `[N, A]`
    pub ranking_q: &'a Tensor<2>,
    /// The error beyond which the loss is linear.
    pub huber_delta: f32,
}

impl TdLoss<'_> {
    /// The losses, and the errors `min(|δ|, huber_delta)`, both `[N, 1]`, if the device has a kernel for them.
    pub fn fused(self) -> Option<[Tensor<2>; 2]> {
        #[cfg(feature = "cuda")]
        {
            let Self { q, action, reward, discount, next_q, ranking_q, huber_delta } = self;
            let shape @ [samples, actions] = q.dims();
            let fits = [action, reward, discount].iter().all(|column| column.dims() == [samples, 1])
                && [next_q, ranking_q].iter().all(|next| next.dims() == shape);
            if fits && actions > 0 {
                return gpu::td_loss(q, [action, reward, discount, next_q, ranking_q], huber_delta);
            }
        }
        None
    }
}

/// `[1]`: the mean of `values`, each times its weight if there are any.
pub fn weighted_mean(values: Tensor<2>, weights: Option<&Tensor<2>>) -> Tensor<1> {
    #[cfg(feature = "cuda")]
    if weights.is_none_or(|weights| weights.dims() == values.dims() && !weights.is_tracked())
        && let Some(mean) = gpu::weighted_mean(&values, weights)
    {
        return mean;
    }
    match weights {
        Some(weights) => (values * weights.clone()).mean(),
        None => values.mean(),
    }
}
