//! What comes before the head in every built-in network: the standard torso, or another such as IMPALA's.

use rlburn_core::settings::Table;
use rlburn_core::{Columns, EnvSpec, Error, Result, Space};
use rlburn_kernels::blend_all;

use super::erased::AnyTorso;
use crate::burn::module::Module;
use crate::network::counting_activations;
use crate::observation::side_by_side;
use crate::{
    Activation, ConvStack, Device, Initializer, Linear, ModelConfig, Normalizer, Observation, StateDict, Tensor, burn,
    parameters,
};

/// The name of the field that a network keeps it in, as the start of a parameter's path. Files leave it out.
const FIELD: &str = "stage.";

/// The standard torso puts each image through convolutions of its own, and then all parts side by side.
#[derive(Module, Debug)]
pub(crate) struct TorsoStage {
    /// The convolutions of the main observation.
    pub(crate) conv: Option<ConvStack>,
    /// Scales the output of those.
    pub(crate) conv_rms: Option<Normalizer>,
    /// One for each further part that is an image.
    parts: Vec<ConvStack>,
    /// With `conv_features`, the dense layer that ends each stack of convolutions, the main one first.
    conv_fc: Vec<Linear>,
    /// IMPALA's torso or a user's, in place of the standard layers.
    torso: Option<AnyTorso>,
    further_parts: usize,
    width: usize,
}

/// What a [`TorsoStage`] gives.
pub(crate) struct Features {
    /// `[N, width]`
    pub(crate) all: Tensor<2>,
    /// What the convolutions of the main observation made of it.
    pub(crate) latent: Option<Tensor<2>>,
}

impl TorsoStage {
    pub(crate) fn standard(
        config: &ModelConfig,
        spec: &EnvSpec,
        initializer: &mut Initializer,
        device: &Device,
    ) -> Result<Self> {
        let mut conv_fc = Vec::new();
        let mut width = 0;
        let mut init_part = |config: &ModelConfig, space: &Space| -> Result<Option<ConvStack>> {
            let stack = config.init_conv(space, initializer)?;
            width += match (&stack, config.conv_features) {
                (Some(stack), Some(features)) => {
                    conv_fc.push(Linear::hidden(stack.width(), features, initializer)?);
                    features
                }
                (Some(stack), None) => stack.width(),
                (None, _) => Observation::width(space),
            };
            Ok(stack)
        };
        let conv = init_part(config, &spec.observation)?;
        let of_parts = config.clone().centre(false).stop_conv_grad(false).normalize_conv_out(false);
        let mut parts = Vec::new();
        for (name, space) in &spec.parts {
            let in_part = |error| Error::Invalid(format!("for the part `{name}`, {error}"));
            parts.extend(init_part(&of_parts, space).map_err(in_part)?);
        }
        let conv_rms = config.normalize_conv_out.then(|| Normalizer::new(1, device));
        Ok(Self { conv, conv_rms, parts, conv_fc, torso: None, further_parts: spec.parts.len(), width })
    }

    /// Shows `torso` blank observations, to find the width of its features.
    pub(crate) fn custom(torso: AnyTorso, config: &ModelConfig, spec: &EnvSpec, device: &Device) -> Result<Self> {
        const ROWS: usize = 2;
        for (name, is_set) in
            [("model.stop_conv_grad", config.stop_conv_grad), ("model.normalize_conv_out", config.normalize_conv_out)]
        {
            if is_set {
                return Err(Error::setting(name, "is for the standard torso's convolutions"));
            }
        }
        let main = spec.observation.zeros(ROWS);
        let blank = Observation::of(spec, main.values(), Columns::new(&spec.columns(), ROWS).view(), device)?;
        let width = match torso.forward(&blank).dims() {
            [ROWS, width] if width > 0 => width,
            shape => {
                let problem = format!("for {ROWS} observations the torso gives {shape:?}, not [{ROWS}, features]");
                return Err(Error::Invalid(problem));
            }
        };
        let further_parts = spec.parts.len();
        Ok(Self {
            conv: None,
            conv_rms: None,
            parts: Vec::new(),
            conv_fc: Vec::new(),
            torso: Some(torso),
            further_parts,
            width,
        })
    }

    /// Whether it is another than the standard one.
    pub(crate) fn is_custom(&self) -> bool {
        self.torso.is_some()
    }

    /// The width of its features.
    pub(crate) fn width(&self) -> usize {
        self.width
    }

    pub(crate) fn forward(&self, observation: &Observation) -> Features {
        let shown = observation.further_parts().len();
        assert_eq!(shown, self.further_parts, "the network was built for observations of another number of parts");
        if let Some(torso) = &self.torso {
            return Features { all: torso.forward(observation), latent: None };
        }

        let mut main = match (&self.conv, observation.pixels()) {
            (Some(conv), Some(pixels)) => conv.forward(pixels),
            _ => observation.main().vectors(),
        };
        let latent = self.conv.is_some().then(|| main.clone());
        if let Some(normalizer) = &self.conv_rms {
            main = normalizer.scale_latents(main);
        }
        let mut conv_fc = self.conv_fc.iter();
        let mut end_stack = |features: Tensor<2>| match conv_fc.next() {
            Some(layer) => layer.forward(features, Activation::Relu),
            None => features,
        };
        if self.conv.is_some() {
            main = end_stack(main);
        }
        if self.further_parts == 0 {
            return Features { all: main, latent };
        }
        let mut stacks = self.parts.iter();
        let of_part = |part: &Observation| match part.pixels().and_then(|pixels| Some((stacks.next()?, pixels))) {
            Some((stack, pixels)) => end_stack(stack.forward(pixels)),
            None => part.vectors(),
        };
        Features { all: side_by_side([main].into_iter().chain(observation.further_parts().map(of_part))), latent }
    }

    /// Moves each weight by this `fraction` of the way to that of `fresh`. Its centre and its scale stay.
    pub(crate) fn perturb(&mut self, fresh: &Self, fraction: f64) {
        let conv_rms = self.conv_rms.clone();
        parameters::change(self, |own| blend_all(own, &parameters::list(fresh), fraction as f32));
        self.conv_rms = conv_rms;
    }

    /// The name in files of the parameter at a network's `path`. Those that rlpyt has too are left to `rlpyt_key`.
    pub(crate) fn key(path: &str, rlpyt_key: impl FnOnce(&str) -> String) -> String {
        let path = path.strip_prefix(FIELD).unwrap_or(path);
        match path.splitn(3, '.').collect::<Vec<_>>()[..] {
            ["torso" | "conv_fc", ..] => path.into(),
            ["parts", index, rest] => {
                format!("parts.{index}.{}", rest.split('.').map(counting_activations).collect::<Vec<_>>().join("."))
            }
            _ => rlpyt_key(path),
        }
    }

    /// The settings that build a network with this torso again.
    pub(crate) fn settings(&self, config: &ModelConfig) -> Table {
        let mut settings = config.as_exported();
        settings.extend(self.torso.iter().flat_map(|torso| Table::clone(&torso.settings)));
        settings
    }

    /// Rewrites a network's `tensors`, which start with this stage's, for plain pixels.
    pub(crate) fn exported(&self, mut tensors: StateDict) -> StateDict {
        self.conv.iter().for_each(|conv| conv.fold_centre(&mut tensors));
        tensors
    }

    /// Imported weights are for plain pixels.
    pub(crate) fn stop_centring(&mut self) {
        self.conv.iter_mut().for_each(|conv| conv.centre = None);
    }
}
