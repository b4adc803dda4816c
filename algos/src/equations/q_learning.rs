//! The targets of Q-learning (Watkins 1989) and of double Q-learning (van Hasselt et al. 2016).

use rlburn_models::Tensor;

/// `reward + discount · next_value`, all `[N, 1]`. After a termination the discount is 0.
pub fn td_target(reward: Tensor<2>, discount: Tensor<2>, next_value: Tensor<2>) -> Tensor<2> {
    next_value * discount + reward
}

/// `max Q(s, ·)`: from `[N, A]` to `[N, 1]`.
pub fn greedy_value(q: Tensor<2>) -> Tensor<2> {
    q.max_dim(1)
}

/// `Q̄(s, argmax Q(s, ·))`: the online network picks the action, and the target values it. From `[N, A]` to `[N, 1]`.
pub fn double_q_value(target_q: Tensor<2>, online_q: Tensor<2>) -> Tensor<2> {
    target_q.gather(1, online_q.argmax(1))
}

/// [`double_q_value`] if the online Q is given, and else [`greedy_value`].
pub(crate) fn bootstrap_value(target_q: Tensor<2>, online_q: Option<Tensor<2>>) -> Tensor<2> {
    match online_q {
        Some(online_q) => double_q_value(target_q, online_q),
        None => greedy_value(target_q),
    }
}
