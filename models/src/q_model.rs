//! The Q-network: convolutions if it sees images, then a plain or dueling head.

use rlburn_core::settings::{Table, positive, to_table, within};
use rlburn_core::{EnvSpec, Error, Result, Seed, Space, StateReader, StateWriter, Values, settings};

use crate::burn::module::Module;
use crate::head::Head;
use crate::{
    ConvShape, ConvStack, Device, Init, Initializer, Network, Observation, Precision, QNetwork, StateDict, Tensor, burn,
};

const MOST_LAYERS: usize = 64;

settings! {
    /// The shape of a network. The defaults are the Nature DQN's (Mnih et al. 2015).
    pub struct ModelConfig {
        /// The output channels of each convolution. The four lists of convolutions apply only to images.
        channels: Vec<usize> = vec![32, 64, 64],
        /// The side of each convolution's patch.
        kernel_sizes: Vec<usize> = vec![8, 4, 3],
        /// The stride of each convolution.
        strides: Vec<usize> = vec![4, 2, 1],
        /// The zeros on each side of each convolution's input.
        paddings: Vec<usize> = vec![0, 0, 0],
        /// The widths of the dense layers before the output.
        hidden_sizes: Vec<usize> = vec![512],
        /// Whether value and advantage have separate streams, each with those dense layers.
        dueling: bool = false,
        /// Whether pixels are shown as 4 × (pixel − m) / 255 rather than pixel / 255, where m is the median pixel when
        /// learning starts. Saved weights have this folded in.
        centre: bool = false,
        /// How the first weights are drawn.
        init: Init = Init::Pytorch,
        /// A factor on the first weights of the output layer.
        output_scale: f64 = 1.0,
        /// What convolutions and hidden layers multiply in. Weights and sums are f32 either way, and so is the network
        /// that saved weights describe.
        precision: Precision = Precision::F32,
    }
}

impl ModelConfig {
    /// Checks the settings, and draws a network for environments like `spec`.
    pub fn init_q(&self, spec: &EnvSpec, seed: Seed, device: &Device) -> Result<QModel> {
        let Space::Discrete { count: actions } = spec.action else {
            return Err(Error::Invalid(format!(
                "a Q-network needs discrete actions, but {} takes {}",
                spec.id, spec.action
            )));
        };
        check_list("model.hidden_sizes", &self.hidden_sizes, 1, 1 << 16)?;
        positive("model.output_scale", self.output_scale, 1000.0)?;
        let mut initializer = Initializer::new(self.init, seed, device).with_precision(self.precision)?;
        let conv = match spec.observation {
            Space::Image { frames, channels, height, width } => {
                let mut conv =
                    ConvStack::new([frames * channels, height, width], &self.conv_shapes()?, &mut initializer)?;
                conv.centre = self.centre.then_some(0);
                Some(conv)
            }
            _ => None,
        };
        let features = conv.as_ref().map_or(Observation::width(&spec.observation), ConvStack::width);
        Ok(QModel { conv, head: Head::new(self, features, actions, &mut initializer)?, config: self.clone().into() })
    }

    fn conv_shapes(&self) -> Result<Vec<ConvShape>> {
        let layers = self.channels.len();
        let lists = [
            ("model.channels", &self.channels, 1, 4096),
            ("model.kernel_sizes", &self.kernel_sizes, 1, 64),
            ("model.strides", &self.strides, 1, 64),
            ("model.paddings", &self.paddings, 0, 64),
        ];
        for (name, list, least, most) in lists {
            check_list(name, list, least, most)?;
            if list.len() != layers {
                return Err(Error::setting(
                    name,
                    format!("has {} entries, but `model.channels` has {layers}", list.len()),
                ));
            }
        }
        if layers == 0 {
            return Err(Error::setting(
                "model.channels",
                "needs at least one convolution, since the observations are images",
            ));
        }
        if self.centre && self.paddings[0] > 0 {
            return Err(Error::setting("model.centre", "needs a first convolution without padding"));
        }
        let shape = |layer: usize| ConvShape {
            channels: self.channels[layer],
            kernel_size: self.kernel_sizes[layer],
            stride: self.strides[layer],
            padding: self.paddings[layer],
        };
        Ok((0..layers).map(shape).collect())
    }
}

fn check_list(name: &str, list: &[usize], least: usize, most: usize) -> Result<()> {
    if list.len() > MOST_LAYERS {
        return Err(Error::setting(name, format!("may have up to {MOST_LAYERS} entries, but has {}", list.len())));
    }
    list.iter().try_for_each(|&size| within(name, size, least..=most))
}

/// rlpyt's `AtariDqnModel` for images, and its `MlpModel` for vectors. Built by [`ModelConfig::init_q`].
#[derive(Module, Debug)]
pub struct QModel {
    conv: Option<ConvStack>,
    head: Head,
    #[module(skip)]
    config: std::sync::Arc<ModelConfig>,
}

impl QNetwork for QModel {
    fn forward(&self, observation: &Observation) -> Tensor<2> {
        self.head.forward(match (&self.conv, observation) {
            (Some(conv), Observation::Pixels(pixels)) => conv.forward(pixels),
            _ => observation.vectors(),
        })
    }
}

impl Network for QModel {
    /// rlpyt counts each ReLU as a layer, and its MLP is a head with nothing around it.
    fn key(&self, path: &str) -> String {
        let is_named = |part: &&str| !matches!(*part, "Plain" | "Dueling") && (self.conv.is_some() || *part != "head");
        let renumber = |part: &str| part.parse::<usize>().map_or(part.into(), |layer| (2 * layer).to_string());
        path.split('.').filter(is_named).map(renumber).collect::<Vec<_>>().join(".")
    }

    fn settings(&self) -> Table {
        to_table(&ModelConfig::clone(&self.config).centre(false).precision(Precision::F32))
    }

    fn calibrate(&mut self, observations: Values<'_>) {
        self.conv.iter_mut().for_each(|conv| conv.calibrate(observations.as_bytes()));
    }

    fn export(&self) -> StateDict {
        let mut tensors = StateDict::of(self);
        if let (Some(conv), [weight, bias, ..]) = (&self.conv, &mut tensors.entries[..]) {
            conv.fold_centre(weight, bias);
        }
        tensors
    }

    fn import(&mut self, tensors: &StateDict) -> Result<()> {
        tensors.load_into(self)?;
        self.conv.iter_mut().for_each(|conv| conv.centre = None);
        Ok(())
    }

    fn save_constants(&self, state: &mut StateWriter) -> Result<()> {
        state.value(&self.conv.as_ref().and_then(|conv| conv.centre))
    }

    fn restore_constants(&mut self, state: &mut StateReader) -> Result<()> {
        let centre = state.value()?;
        self.conv.iter_mut().for_each(|conv| conv.centre = centre);
        Ok(())
    }
}
