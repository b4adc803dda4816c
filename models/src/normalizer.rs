//! Scaling a torso's output by its running spread, as rlpyt/ul's `normalize_conv_out` does.

use crate::burn::module::{Module, Param};
use crate::{Initializer, Tensor, burn};

/// The spread of a number that is uniform from 0 to 1, which the output is given.
const SPREAD: f32 = 0.29;

/// The mean and variance of all values seen so far. They are parameters, so that they are saved and follow into the
/// target network, but they get no gradient.
#[derive(Module, Debug)]
pub(crate) struct Normalizer {
    mean: Param<Tensor<1>>,
    var: Param<Tensor<1>>,
    count: Param<Tensor<1>>,
}

impl Normalizer {
    pub(crate) fn new(initializer: &Initializer) -> Self {
        let [mean, var, count] = [0.0, 1.0, 0.0].map(|value| initializer.filled([1], value));
        Self { mean, var, count }
    }

    /// `clamp(0.29 x / √max(var, 10⁻⁶), 0, 10)`
    pub(crate) fn forward(&self, input: Tensor<2>) -> Tensor<2> {
        let factor = self.var.val().without_autodiff().clamp_min(1e-6).sqrt().recip() * SPREAD;
        (input * factor.unsqueeze()).clamp(0.0, 10.0)
    }

    /// Merges in the moments of these values (Chan et al. 1979).
    pub(crate) fn note(&mut self, values: Tensor<2>) {
        let (len, mean) = (values.shape().num_elements() as f32, values.clone().mean());
        let var = (values - mean.clone().unsqueeze()).square().mean();
        let (count, shift) = (self.count.val() + len, mean - self.mean.val());
        let (new, old) = (count.clone().recip() * len, self.count.val() / count.clone());
        let var = (self.var.val() + shift.clone().square() * new.clone()) * old + var * new.clone();
        let mean = self.mean.val() + shift * new;
        for (own, value) in [(&mut self.mean, mean), (&mut self.var, var), (&mut self.count, count)] {
            *own = own.clone().map(|_| value);
        }
    }
}

#[cfg(test)]
mod tests {
    use rlburn_core::Seed;

    use super::*;
    use crate::{Device, Init, tensor, values};

    /// The eight values have the variance 4. The mean of the two batches' variances would be 1.7.
    #[test]
    fn it_divides_by_the_spread_of_all_values_so_far() {
        let cpu = Device::flex();
        let mut normalizer = Normalizer::new(&Initializer::new(Init::Pytorch, Seed::new(0), &cpu));
        normalizer.note(tensor(&[2., 4., 4., 4., 5., 5.], [2, 3], &cpu));
        normalizer.note(tensor(&[7., 9.], [1, 2], &cpu));
        let found = values(normalizer.forward(tensor(&[20.0, 100.0], [1, 2], &cpu)));
        assert!((found[0] - 2.9).abs() < 1e-5 && found[1] == 10.0, "{found:?}");
    }
}
