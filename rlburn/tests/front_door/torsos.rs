//! A registered torso, under every algorithm.

use rlburn::burn::nn;
use rlburn::prelude::*;

use crate::tasks;
use crate::trials::{DISCRETE, Runs, assert_refused, experiment, resumes_exactly, score};

settings! {
    struct SkipConfig {
        width: usize = 8,
    }
}

/// One layer is ours, and one is burn's.
#[derive(Module, Debug)]
struct Skip {
    first: Linear,
    norm: LayerNorm,
    second: nn::Linear,
}

impl Torso for Skip {
    fn forward(&self, observation: &Observation) -> Tensor<2> {
        let skip = self.norm.forward(self.first.forward(observation.vectors(), Activation::Identity), Activation::Gelu);
        self.second.forward(skip.clone()) + skip
    }
}

fn registry() -> Registry {
    tasks::registry().with_torso("skip", |&SkipConfig { width }: &SkipConfig, spec, initializer| {
        Ok(Skip {
            first: Linear::new(Observation::total_width(spec), width, 1.0, initializer)?,
            norm: LayerNorm::new(width, initializer)?,
            second: nn::LinearConfig::new(width, width).init(initializer.device()),
        })
    })
}

fn with_torso(algorithm: &str, further: &str) -> Experiment {
    let further = format!("{further}\nmodel.torso = 'skip'\ntorso.width = 16\nalgo.discount = 0.5");
    experiment("parts", algorithm, &further).with_registry(&registry())
}

#[test]
fn every_algorithm_learns_with_it_and_resumes_exactly() {
    for (name, further) in DISCRETE {
        assert_eq!(score(&with_torso(name, further)), 1.0, "{name}");
        assert!(name == "a3c" || resumes_exactly(&with_torso(name, further)), "{name}");
    }
}

#[test]
fn one_whose_layers_do_not_fit_is_refused_and_leaves_no_folder() {
    let registry = tasks::registry().with_torso("skip", |_: &SkipConfig, _, initializer| {
        Ok(Skip {
            first: Linear::new(99, 8, 1.0, initializer)?,
            norm: LayerNorm::new(8, initializer)?,
            second: nn::LinearConfig::new(8, 8).init(initializer.device()),
        })
    });
    let runs = Runs::new();
    assert_refused(
        with_torso("dqn", "").with_registry(&registry).train(runs.path("run")),
        "the torso was built and tried",
    );
    assert!(!runs.path("run").exists());
    assert_refused(experiment("parts", "dqn", "torso.width = 3").to_toml(), "`model.torso` names no registered torso");
}

#[test]
fn its_weights_are_trained_and_say_how_to_build_it() {
    let runs = Runs::new();
    let steps = |steps: u64| with_torso("dqn", "").set("run.steps", steps).unwrap();
    steps(8).train(runs.path("untrained")).unwrap();
    steps(400).train(runs.path("trained")).unwrap();
    let [untrained, trained] =
        ["untrained", "trained"].map(|run| registry().load(runs.path(run)).unwrap().weights().tensors);
    for key in ["torso.first.weight", "torso.norm.bias", "torso.second.weight"] {
        assert!(untrained.get(key).unwrap() != trained.get(key).unwrap(), "{key}");
    }
    assert_eq!(trained.get("torso.first.weight").unwrap().shape, [16, 5]);
    assert_refused(rlburn::load(runs.path("trained")), "unknown torso `skip`");

    let next = experiment("parts", "dqn", "").with_registry(&registry()).set("run.steps", 8).unwrap();
    next.set("load.all", runs.path("trained")).unwrap().train(runs.path("next")).unwrap();
    assert!(registry().load(runs.path("next")).unwrap().weights().tensors == trained);
}
