//! Training, resuming, evaluating and loading built-in parts.

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rlburn::core::{Episode, Transition};
use rlburn::prelude::*;
use rlburn::samplers::EvalConfig;

use crate::trials::{Runs, assert_refused, resumes_exactly};

fn short(preset: &str) -> Experiment {
    let experiment = Experiment::preset(preset).unwrap().set("run.steps", 2048).unwrap();
    experiment.set("run.log_every", 512).unwrap().set("eval.episodes", 2).unwrap()
}

/// Every step of two episodes, as an evaluator plays them one after the other.
fn steps_of(agent: &mut TrainedAgent, env: &str) -> Vec<(Vec<f32>, Vec<u8>, f32, bool)> {
    let mut evaluator =
        EvalConfig::default().episodes(2).envs(1).init(|_| rlburn::envs::make(env), Seed::new(0)).unwrap();
    let mut steps = Vec::new();
    let played: Vec<Episode> = evaluator
        .watch(agent, 0, |step| {
            let Transition { observation, action, reward, end, .. } = step.transition;
            steps.push((observation.as_slice()?.to_vec(), action.as_bytes().to_vec(), reward, end.is_some()));
            Ok(())
        })
        .unwrap();
    assert_eq!(played.len(), 2);
    steps
}

#[test]
fn every_kind_of_loaded_agent_acts_step_by_step_as_it_does_under_an_evaluator() {
    let kinds = [
        "cartpole-c51",
        "cartpole-r2d1",
        "cartpole-averaged-dqn",
        "cartpole-maxsqn",
        "cartpole-ioc",
        "pendulum-sac-v",
        "pendulum-ppo",
    ];
    for preset in kinds {
        let runs = Runs::new();
        short(preset).set("agent.normalize_observations", true).unwrap().train(runs.path("run")).unwrap();
        let expected = steps_of(&mut rlburn::load(runs.path("run")).unwrap(), preset.split('-').next().unwrap());

        let mut agent = rlburn::load(runs.path("run/model.safetensors")).unwrap();
        assert!(agent.weights().tensors.get("normalizer.mean").unwrap().values[0] != 0.0, "{preset}");
        for (observation, action, reward, has_ended) in expected {
            assert_eq!(agent.act(&observation).unwrap().values().as_bytes(), action, "{preset}");
            agent.give_reward(reward);
            if has_ended {
                agent.reset();
            }
        }
        assert_refused(agent.act(&[0.0f32; 9]), "but was given 9");
    }
}

#[test]
fn a_preset_a_text_and_a_file_give_one_run() {
    let runs = Runs::new();
    let preset = short("cartpole-ppo").set("model.hidden_sizes", [8, 4]).unwrap();
    preset.train(runs.path("preset")).unwrap();
    Experiment::from_toml(&preset.to_toml().unwrap()).unwrap().train(runs.path("text")).unwrap();
    Experiment::from_file(runs.path("preset/config.toml")).unwrap().train(runs.path("file")).unwrap();
    assert!(runs.weights("preset") == runs.weights("text") && runs.weights("preset") == runs.weights("file"));
    assert_refused(preset.train(runs.path("preset")), "already holds a run");
}

#[test]
fn a_mistake_is_named_and_leaves_no_folder() {
    let runs = Runs::new();
    let train = |name, value: f64| short("cartpole-dqn").set(name, value)?.train(runs.path("run"));
    assert_refused(train("run.sed", 1.0), "the nearest is `run.seed`");
    assert_refused(train("algo.discount", 2.0), "`algo.discount` must be");
    assert_refused(train("seed", 1.0), "`table.key`");
    assert_refused(Experiment::preset("cartpole-dqm"), "the nearest is `cartpole-dqn`");
    assert_refused(rlburn::load(runs.path("run")), "missing");
    assert!(!runs.path("run").exists());
}

#[test]
fn a_run_is_resumed_only_with_the_settings_that_it_had() {
    let runs = Runs::new();
    short("cartpole-dqn").train(runs.path("run")).unwrap();
    let longer = || Experiment::new().set("run.steps", 3000).unwrap();
    assert_refused(longer().set("algo.n_step", 1).unwrap().resume(runs.path("run")), "`algo.n_step` was 3");
    assert_refused(longer().env("acrobot").resume(runs.path("run")), "`env.id` was");
    let outcome = longer().set("algo.n_step", 3).unwrap().resume(runs.path("run")).unwrap();
    assert_eq!((outcome.resumed_at, outcome.steps), (2048, 3000));
}

#[test]
fn any_algorithm_can_be_chosen_over_any_preset() {
    let algorithms =
        ["dqn", "r2d1", "ceer", "averaged-dqn", "sql", "maxsqn", "sac-v", "oc", "ioc", "a3c", "a2c", "ppo", "pqn"];
    let presets = Registry::new().presets().into_iter().filter(|(name, _)| name.starts_with("cartpole"));
    for (preset, _) in presets {
        for algorithm in algorithms {
            let experiment = Experiment::preset(preset).unwrap().set("algo.name", algorithm).unwrap();
            let stopped = experiment.set("run.evaluate_at_logs", true).unwrap().set("eval.episodes", 1).unwrap();
            let outcome = stopped.on_row(|_, _| Ok(Flow::Stop)).train(Runs::new().path("run"));
            assert!(outcome.is_ok(), "{algorithm} over {preset}: {outcome:?}");
        }
    }
}

#[test]
#[cfg(feature = "atari")]
fn an_on_policy_algorithm_over_an_asynchronous_preset_acts_with_its_latest_weights() {
    for algorithm in ["a2c", "a3c"] {
        let runs = Runs::new();
        let experiment = Experiment::preset("atari-fast").unwrap().set("algo.name", algorithm).unwrap();
        experiment.set("run.steps", 1).unwrap().set("eval.episodes", 0).unwrap().train(runs.path("run")).unwrap();
        assert!(runs.text("run/config.toml").contains("asynchronous = false"), "{algorithm}");
    }
}

#[test]
fn only_a_presets_settings_are_dropped_and_the_log_says_which() {
    let runs = Runs::new();
    let ppo = short("cartpole-c51").set("algo.name", "ppo").unwrap();
    ppo.train(runs.path("run")).unwrap();
    let log = runs.text("run/debug.log");
    for name in ["algo.double", "replay.size", "sampler.horizon", "model.categorical"] {
        assert!(log.lines().any(|line| line.contains("no longer apply") && line.contains(name)), "{name}: {log}");
    }
    assert!(runs.text("run/config.toml").contains("hidden_sizes = [128, 128]"));
    assert_refused(ppo.clone().set("algo.double", true).unwrap().train(runs.path("other")), "`ppo` has none");
    assert_refused(ppo.set("model.categorical", true).unwrap().train(runs.path("other")), "must be false");
}

#[test]
fn another_torso_over_a_preset_drops_the_presets_own() {
    let preset = "env.id = 'minatar:breakout'\nmodel.torso = 'impala'\ntorso.blocks = 1\n\
                  model.channels = [8]\nmodel.kernel_sizes = [3]\nmodel.strides = [1]\nmodel.paddings = [0]";
    let deep = Registry::new().with_preset("deep", preset).preset("deep").unwrap();
    assert!(deep.to_toml().unwrap().contains("blocks = 1"));
    assert!(!deep.set("model.torso", "standard").unwrap().to_toml().unwrap().contains("blocks"));
}

#[test]
fn a_mistake_of_the_users_is_not_mended_by_dropping() {
    let runs = Runs::new();
    for (name, choice) in [("optimizer.name", "adamw"), ("algo.name", "pqn")] {
        let chosen = |preset| short(preset).set(name, choice).unwrap();
        let deeper = chosen("minatar-dqn").set("model.channels", [8, 8, 8]).unwrap();
        assert_refused(deeper.train(runs.path("run")), "`model.kernel_sizes` has 1 entries");
        let finer = chosen("cartpole-ppo").set("algo.minibatches", 1000).unwrap();
        assert_refused(finer.train(runs.path("run")), "at most 512");
    }
}

#[test]
fn a2c_over_a_preset_of_ppos_is_not_ppo() {
    let toml = short("cartpole-ppo").set("algo.name", "a2c").unwrap().to_toml().unwrap();
    assert!(!toml.contains("ratio_clip") && toml.contains("epochs = 1\n") && toml.contains("lambda = 0.95"), "{toml}");
}

#[test]
fn a_presets_evaluation_holds_for_its_weights() {
    let runs = Runs::new();
    let preset = "run.steps = 8\nenv.id = 'cartpole'\neval.episodes = 3";
    let experiment = Registry::new().with_preset("three", preset).preset("three").unwrap();
    experiment.train(runs.path("run")).unwrap();
    assert_eq!(experiment.evaluate(runs.path("run")).unwrap().episodes.len(), 3);
}

#[test]
fn each_optimizer_gives_its_own_weights_and_resumes_exactly() {
    let runs = Runs::new();
    let with = |preset, name: &str| {
        short(preset).set("optimizer.name", name).unwrap().set("optimizer.weight_decay", 0.01).unwrap()
    };
    for name in ["adam", "adamw", "rmsprop"] {
        with("cartpole-a2c", name).train(runs.path(name)).unwrap();
        with("cartpole-a3c", name).train(runs.path(&format!("{name}-a3c"))).unwrap();
        assert!(resumes_exactly(&with("cartpole-sac-v", name).set("algo.warmup_steps", 300).unwrap()), "{name}");
    }
    assert!(runs.weights("adam") != runs.weights("adamw") && runs.weights("adam") != runs.weights("rmsprop"));
}

#[test]
fn a_callback_adds_to_the_log_and_stops_a_run_that_it_changes_in_no_other_way() {
    let runs = Runs::new();
    let plain = short("cartpole-dqn").set("agent.eval_epsilon", 0.5).unwrap();
    plain.train(runs.path("plain")).unwrap();

    let watched = plain.on_row(|agent, row| {
        agent.act(&[0.0f32; 4])?;
        row.columns.push(("Half".into(), row.steps as f64 / 2.0));
        Ok(Flow::stop_if(row.steps >= 1536))
    });
    let outcome = watched.train(runs.path("watched")).unwrap();
    assert_eq!((outcome.steps, outcome.was_stopped), (1536, true));
    assert!(!watched.resume(runs.path("watched")).unwrap().was_stopped);
    assert_eq!(runs.logged("watched", "Half"), 1024.0);
    assert!(runs.weights("plain") == runs.weights("watched"));
}

settings! {
    struct MarkerConfig {
        marker_file: String = "marker".into(),
    }
}

struct Steps(Arc<Mutex<Vec<u64>>>);

impl Logger for Steps {
    fn row(&mut self, row: &Row) -> Result<()> {
        self.0.lock().unwrap().push(row.steps);
        Ok(())
    }
}

#[test]
fn a_registered_logger_follows_a_run_and_its_resumption_unless_it_is_left_out() {
    let runs = Runs::new();
    let rows = Arc::new(Mutex::new(Vec::new()));
    let shared = rows.clone();
    let registry = Registry::new().with_logger("steps", move |config: &MarkerConfig, folder: &Path| {
        fs::write(folder.join(&config.marker_file), "").map_err(Error::file(folder))?;
        Ok(Steps(shared.clone()))
    });
    let experiment = short("cartpole-ppo").with_registry(&registry).set("log.marker_file", "mine").unwrap();
    experiment.train(runs.path("run")).unwrap();
    Experiment::new().with_registry(&registry).set("run.steps", 2560).unwrap().resume(runs.path("run")).unwrap();
    experiment.clone().set("log.loggers", [""; 0]).unwrap().train(runs.path("quiet")).unwrap();
    assert_eq!(*rows.lock().unwrap(), [512, 1024, 1536, 2048, 2560]);
    assert!(runs.path("run/mine").exists());

    // A program without that logger goes on with the run, and leaves its settings for the next that has it.
    Experiment::new().set("run.steps", 3072).unwrap().resume(runs.path("run")).unwrap();
    assert!(runs.text("run/debug.log").contains("goes on without `steps`"));
    assert!(runs.text("run/config.toml").contains(r#"marker_file = "mine""#));
    let moved = experiment.clone().set("run.steps", 3584).unwrap().set("log.marker_file", "moved").unwrap();
    moved.resume(runs.path("run")).unwrap();
    assert!(runs.path("run/moved").exists() && rows.lock().unwrap().ends_with(&[2560, 3584]));
    assert_refused(experiment.set("log.loggers", ["step"]).unwrap().to_toml(), "the nearest is `steps`");
}

#[test]
fn a_cuda_graph_changes_nothing_on_the_cpu_and_may_be_turned_on_or_off_in_resuming() {
    let runs = Runs::new();
    let with_graph = |has_graph: bool| short("cartpole-dqn").set("algo.cuda_graph", has_graph).unwrap();
    with_graph(false).train(runs.path("plain")).unwrap();
    with_graph(true).set("run.steps", 1536).unwrap().train(runs.path("switched")).unwrap();
    with_graph(false).resume(runs.path("switched")).unwrap();
    assert!(runs.weights("plain") == runs.weights("switched"));
}

#[test]
fn what_a_cuda_graph_would_not_repeat_is_refused_on_any_device() {
    let runs = Runs::new();
    let with_graph = |preset| short(preset).set("algo.cuda_graph", true).unwrap();
    let refused = [
        (with_graph("cartpole-dqn").set("model.noisy", true).unwrap(), "`model.noisy`"),
        (with_graph("cartpole-dqn").set("agent.normalize_observations", true).unwrap(), "normalize_observations"),
        (with_graph("minatar-dqn").set("model.normalize_conv_out", true).unwrap(), "`model.normalize_conv_out`"),
        (with_graph("cartpole-dqn").set("optimizer.name", "rmsprop").unwrap(), "another optimizer"),
        (with_graph("cartpole-sac-v"), "another algorithm"),
        (with_graph("minatar-ceer"), "another algorithm"),
    ];
    for (experiment, cause) in refused {
        assert_refused(experiment.train(runs.path("refused")), cause);
    }
}
