//! Dense layers.

use rlburn_core::Result;
use rlburn_kernels::{DenseOptions, dense};

use crate::burn::module::{Module, Param};
use crate::{Activation, Initializer, Precision, Tensor, burn};

/// One dense layer, on the fast kernels.
#[derive(Module, Debug)]
pub struct Linear {
    /// `[inputs, outputs]`
    weight: Param<Tensor<2>>,
    bias: Option<Param<Tensor<1>>>,
    #[module(skip)]
    precision: Precision,
}

impl Linear {
    /// Draws a layer, whose first weights are multiplied by `scale`.
    pub fn new(inputs: usize, outputs: usize, scale: f32, initializer: &mut Initializer) -> Result<Self> {
        let (weight, bias) = initializer.layer([inputs, outputs], scale)?;
        Ok(Self { weight, bias: Some(bias), precision: Precision::F32 })
    }

    /// The same layer with no bias.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self { bias: None, ..self }
    }

    /// `[N, inputs]` to `[N, outputs]`.
    pub fn forward(&self, input: Tensor<2>, activation: Activation) -> Tensor<2> {
        let mut options = DenseOptions::from(activation);
        options.precision = self.precision;
        dense(input, self.weight.val(), self.bias.as_ref().map(Param::val), options)
    }
}

/// Dense layers with a ReLU after each, and perhaps an output layer without one.
#[derive(Module, Debug)]
pub struct Mlp {
    /// Named as in rlpyt's `MlpModel`.
    model: Vec<Linear>,
    hidden_layers: usize,
    width: usize,
}

impl Mlp {
    /// Draws the hidden layers. With none, the input passes through.
    pub fn new(inputs: usize, hidden_sizes: &[usize], initializer: &mut Initializer) -> Result<Self> {
        let mut mlp = Self { model: Vec::new(), hidden_layers: hidden_sizes.len(), width: inputs };
        for &size in hidden_sizes {
            mlp = mlp.with_output(size, 1.0, initializer)?;
        }
        mlp.model.iter_mut().for_each(|layer| layer.precision = initializer.precision);
        Ok(mlp)
    }

    /// Adds a layer with no ReLU, whose first weights are multiplied by `scale`.
    pub fn with_output(mut self, outputs: usize, scale: f32, initializer: &mut Initializer) -> Result<Self> {
        self.model.push(Linear::new(self.width, outputs, scale, initializer)?);
        Ok(Self { width: outputs, ..self })
    }

    /// The width of its output.
    pub fn width(&self) -> usize {
        self.width
    }

    /// `[N, inputs]` to `[N, width]`.
    pub fn forward(&self, input: Tensor<2>) -> Tensor<2> {
        self.model.iter().enumerate().fold(input, |input, (index, layer)| {
            layer.forward(input, if index < self.hidden_layers { Activation::Relu } else { Activation::Identity })
        })
    }
}
