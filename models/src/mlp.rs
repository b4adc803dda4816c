//! A stack of dense layers.

use rlburn_core::{Result, Rng};

use crate::burn::module::Module;
use crate::{Activation, Initializer, LayerNorm, Linear, Tensor, burn};

/// Dense layers with an activation after each, and perhaps an output layer without one.
#[derive(Module, Debug)]
pub struct Mlp {
    /// Named as in rlpyt's `MlpModel`.
    model: Vec<Linear>,
    /// One for each hidden layer, or none.
    norm: Vec<LayerNorm>,
    #[module(skip)]
    activation: Activation,
    hidden_layers: usize,
    width: usize,
}

impl Mlp {
    /// Initialises the hidden layers. With none, the input passes through.
    pub fn new(inputs: usize, hidden_sizes: &[usize], initializer: &mut Initializer) -> Result<Self> {
        let mut mlp = Self {
            model: Vec::new(),
            norm: Vec::new(),
            activation: initializer.activation,
            hidden_layers: hidden_sizes.len(),
            width: inputs,
        };
        for &size in hidden_sizes {
            mlp.model.push(Linear::hidden(mlp.width, size, initializer)?);
            mlp.norm.extend(LayerNorm::if_wanted(size, initializer)?);
            mlp.width = size;
        }
        Ok(mlp)
    }

    /// Adds a layer with no activation, whose initial weights are multiplied by `scale`.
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
        self.forward_noisy(input, &mut None)
    }

    pub(crate) fn forward_noisy(&self, input: Tensor<2>, noise: &mut Option<Rng>) -> Tensor<2> {
        self.model.iter().enumerate().fold(input, |input, (index, layer)| match self.norm.get(index) {
            Some(norm) => norm.forward(layer.forward_noisy(input, Activation::Identity, noise), self.activation),
            None if index < self.hidden_layers => layer.forward_noisy(input, self.activation, noise),
            None => layer.forward_noisy(input, Activation::Identity, noise),
        })
    }
}
