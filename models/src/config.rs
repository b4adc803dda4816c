//! The settings of a network.

use rlburn_core::settings::{Table, positive, to_table, within};
use rlburn_core::{Error, Result, Seed, Space, settings};

use crate::{Activation, ConvShape, ConvStack, Device, Init, Initializer, Precision};

const MAX_LAYERS: usize = 64;
const MAX_QUANTILES: usize = 1024;

/// The settings that a file of weights has only where they are not the default. A reader that lacks one of them can
/// then open every file that it would play rightly.
const OPTIONAL_IN_FILES: [&str; 8] = [
    "activation",
    "pixel_divisor",
    "conv_features",
    "critic_hidden_sizes",
    "critic_output_scale",
    "quantiles",
    "implicit_quantiles",
    "cosines",
];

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
        /// If set, the convolutions of each image end in a dense layer of this width, and they and it have a ReLU
        /// whatever `activation` is, as in Stable-Baselines3's `NatureCNN`.
        conv_features: Option<usize> = None,
        /// The widths of the dense layers before the output.
        hidden_sizes: Vec<usize> = vec![512],
        /// Those of an actor's critic, if they are other ones.
        critic_hidden_sizes: Option<Vec<usize>> = None,
        /// The function that follows each convolution and hidden layer.
        activation: Activation = Activation::Relu,
        /// Whether each convolution and hidden layer is normalised before its activation, over its channels or units.
        layer_norm: bool = false,
        /// Whether value and advantage have separate streams, each with those dense layers.
        dueling: bool = false,
        /// Whether it gives a distribution of returns for each action (Bellemare et al. 2017). DQN then learns that.
        categorical: bool = false,
        /// The returns in that distribution, evenly spaced.
        atoms: usize = 51,
        /// The least of them.
        v_min: f64 = -10.0,
        /// The greatest of them.
        v_max: f64 = 10.0,
        /// If not 0, it gives so many quantiles of the return for each action (Dabney et al. 2018), for DQN to learn.
        quantiles: usize = 0,
        /// Whether the head takes a quantile's level as an input, as in IQN. The levels are then sampled anew for each
        /// pass, except in evaluation.
        implicit_quantiles: bool = false,
        /// The cosines in which such a level is embedded.
        cosines: usize = 64,
        /// Whether the head's weights have learned noise (Fortunato et al. 2018), except in evaluation.
        noisy: bool = false,
        /// σ₀: that noise starts at this over the root of a layer's inputs.
        noise_scale: f64 = 0.1,
        /// Whether a dense layer and an LSTM come before the head. R2D1's also sees the previous action and reward.
        recurrent: bool = false,
        /// The width of that dense layer.
        fc_size: usize = 512,
        /// The units of the LSTM.
        lstm_size: usize = 512,
        /// Whether training leaves the convolutions as they are.
        stop_conv_grad: bool = false,
        /// Whether their output becomes clamp(0.29 x / σ, 0, 10), where σ is its standard deviation in all updates so
        /// far.
        normalize_conv_out: bool = false,
        /// What pixels, which are bytes, are divided by.
        pixel_divisor: f64 = 255.0,
        /// Whether each pixel first becomes 4 × (pixel − m), where m is the median pixel when learning starts. Saved
        /// weights have this folded in.
        centre: bool = false,
        /// How the weights are initialised.
        init: Init = Init::Pytorch,
        /// A factor on the first weights of the output layer.
        output_scale: f64 = 1.0,
        /// That of an actor's critic, if it is another.
        critic_output_scale: Option<f64> = None,
        /// What convolutions and hidden layers multiply in. Weights and sums are f32 either way, and so is the network
        /// that saved weights describe.
        precision: Precision = Precision::F32,
    }
}

impl ModelConfig {
    /// Checks the settings.
    pub(crate) fn initializer(&self, observation: &Space, seed: Seed, device: &Device) -> Result<Initializer> {
        self.check().and(observation.check())?;
        let mut initializer = Initializer::new(self.init, seed, device).with_precision(self.precision)?;
        initializer.layer_norm = self.layer_norm;
        initializer.activation = self.activation;
        Ok(initializer)
    }

    /// The settings of the network that exported weights describe.
    pub(crate) fn as_exported(&self) -> Table {
        to_table(&self.clone().centre(false).precision(Precision::F32))
    }

    /// A network's `settings` as a file of weights has them. Those of a network of another type stay as they are.
    pub(crate) fn stored_settings(mut settings: Table) -> Table {
        let defaults = to_table(&Self::default());
        if settings.keys().eq(defaults.keys()) {
            settings.retain(|key, value| !OPTIONAL_IN_FILES.contains(&key.as_str()) || *value != defaults[key]);
        }
        settings
    }

    pub(crate) fn check(&self) -> Result<()> {
        check_list("model.hidden_sizes", &self.hidden_sizes, 1, 1 << 16)?;
        check_list("model.critic_hidden_sizes", self.critic_hidden_sizes.as_deref().unwrap_or_default(), 1, 1 << 16)?;
        within("model.conv_features", self.conv_features.unwrap_or(1), 1..=1 << 16)?;
        within("model.fc_size", self.fc_size, 1..=1 << 16)?;
        within("model.lstm_size", self.lstm_size, 1..=1 << 13)?;
        within("model.pixel_divisor", self.pixel_divisor, 1e-3..=1e6)?;
        within("model.quantiles", self.quantiles, 0..=MAX_QUANTILES)?;
        within("model.cosines", self.cosines, 1..=MAX_QUANTILES)?;
        if self.quantiles > 0 && self.categorical {
            return Err(Error::setting("model.quantiles", "must be 0 with `model.categorical`"));
        }
        if self.quantiles == 0 && self.implicit_quantiles {
            return Err(Error::setting("model.implicit_quantiles", "needs `model.quantiles`, the levels in each pass"));
        }
        positive("model.noise_scale", self.noise_scale, 1000.0)?;
        positive("model.critic_output_scale", self.critic_output_scale.unwrap_or(1.0), 1000.0)?;
        positive("model.output_scale", self.output_scale, 1000.0)
    }

    /// Refuses what only the network of DQN's agent can have.
    pub(crate) fn check_is_not_for_dqn(&self) -> Result<()> {
        if self.quantiles > 0 {
            return Err(Error::setting("model.quantiles", "must be 0 for this algorithm: it is for `dqn`"));
        }
        let only_for_dqn = [
            ("model.categorical", self.categorical, "`dqn`"),
            ("model.noisy", self.noisy, "`dqn` and `r2d1`"),
            ("model.normalize_conv_out", self.normalize_conv_out, "`dqn` and `r2d1`"),
        ];
        match only_for_dqn.into_iter().find(|(_, is_set, _)| *is_set) {
            Some((name, _, users)) => {
                Err(Error::setting(name, format!("must be false for this algorithm: it is for {users}")))
            }
            None => Ok(()),
        }
    }

    /// The convolutions, if the observations are images.
    pub(crate) fn init_conv(&self, observation: &Space, initializer: &mut Initializer) -> Result<Option<ConvStack>> {
        let Space::Image { frames, channels, height, width } = *observation else {
            let wanted =
                [("model.stop_conv_grad", self.stop_conv_grad), ("model.normalize_conv_out", self.normalize_conv_out)];
            let refuse =
                |(name, _)| Err(Error::setting(name, format!("needs images, but the observations are {observation}")));
            return wanted.into_iter().find(|(_, is_set)| *is_set).map_or(Ok(None), refuse);
        };
        if self.layer_norm && self.stop_conv_grad {
            return Err(Error::setting("model.stop_conv_grad", "cannot be combined with `model.layer_norm`"));
        }
        let mut conv = ConvStack::new([frames * channels, height, width], &self.conv_shapes()?, initializer)?;
        (conv.centre, conv.frozen) = (self.centre.then_some(0), self.stop_conv_grad);
        if self.conv_features.is_some() {
            conv.activation = Activation::Relu;
        }
        conv.pixel_divisor = self.pixel_divisor as f32;
        Ok(Some(conv))
    }

    pub(crate) fn conv_shapes(&self) -> Result<Vec<ConvShape>> {
        let layers = self.channels.len();
        let lists = [
            ("model.channels", &self.channels, 1, 4096),
            ("model.kernel_sizes", &self.kernel_sizes, 1, 64),
            ("model.strides", &self.strides, 1, 64),
            ("model.paddings", &self.paddings, 0, 64),
        ];
        for (name, list, min, max) in lists {
            check_list(name, list, min, max)?;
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

pub(crate) fn check_list(name: &str, list: &[usize], min: usize, max: usize) -> Result<()> {
    if list.len() > MAX_LAYERS {
        return Err(Error::setting(name, format!("may have up to {MAX_LAYERS} entries, but has {}", list.len())));
    }
    list.iter().try_for_each(|&size| within(name, size, min..=max))
}
