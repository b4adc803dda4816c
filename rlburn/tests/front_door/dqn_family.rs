//! The settings of the strong Atari agents, together and against each other.

use rlburn::models::WeightsFile;
use rlburn::prelude::*;

use crate::trials::{Runs, assert_refused, experiment, resumes_exactly, score};

const IMPALA: &str = "model.torso = 'impala'\ntorso.channels = [8, 8]\ntorso.blocks = 1\n";

#[test]
fn impalas_torso_learns_under_dqn_and_ppo() {
    for (algorithm, further) in [("dqn", "torso.spectral_norm = true"), ("ppo", "torso.final_pool = true")] {
        let found = score(&experiment("lamp", algorithm, &format!("{IMPALA}{further}")));
        assert_eq!(found, 1.0, "{algorithm}");
    }
}

#[test]
fn all_of_them_together_resume_exactly() {
    let together = format!(
        "{IMPALA}torso.spectral_norm = true\nmodel.quantiles = 4\nmodel.implicit_quantiles = true\nmodel.noisy = true\n\
         model.dueling = true\nalgo.munchausen = true\nalgo.double = true\nalgo.reset_every = 300\n\
         algo.n_step = [[0, 5], [900, 1]]\nalgo.discount = [[0, 0.5], [900, 0.99]]\nreplay.prioritized = true\n\
         algo.reset_until = 900\nreplay.random_shift = 2\nreplay.intensity_noise = 0.05"
    );
    let together = experiment("minatar:breakout", "dqn", &together);
    assert!(resumes_exactly(&together));
    assert!(resumes_exactly(&together.set("run.asynchronous", true).unwrap()));
}

/// Two tensors after 600 steps with a learning rate of 0, in which only a reset changes the weights.
fn without_learning(further: &str, keys: [&str; 2]) -> Result<[Vec<f32>; 2]> {
    let runs = Runs::new();
    let still = experiment("lamp", "dqn", further).set("optimizer.learning_rate", 0)?.set("run.steps", 600)?;
    still.train(runs.path("run"))?;
    let tensors = WeightsFile::read(runs.path("run/model.safetensors"))?.network();
    Ok(keys.map(|key| tensors.get(key).unwrap().values.clone()))
}

/// A second reset, 20 steps before the end, would move the torso further.
#[test]
fn a_reset_replaces_the_head_and_moves_the_torso_part_of_the_way() -> Result<()> {
    let weights = |further| without_learning(further, ["conv.conv.0.weight", "head.model.0.weight"]);
    let [old_torso, old_head] = weights("")?;
    let [new_torso, new_head] = weights("algo.reset_every = 290\nalgo.reset_perturbation = 1")?;
    let [torso, head] = weights("algo.reset_every = 290")?;
    assert!(head == new_head && head != old_head && new_torso != old_torso);
    for (found, (old, new)) in torso.iter().zip(old_torso.iter().zip(new_torso)) {
        assert!((found - (0.8 * old + 0.2 * new)).abs() < 1e-6);
    }
    Ok(())
}

#[test]
fn a_reset_spares_only_the_frozen_convolutions() -> Result<()> {
    let frozen = "model.stop_conv_grad = true\nmodel.conv_features = 8";
    let weights = |further: &str| without_learning(further, ["conv.conv.0.weight", "conv_fc.0.weight"]);
    let [old_conv, old_dense] = weights(frozen)?;
    let [conv, dense] = weights(&format!("{frozen}\nalgo.reset_every = 290"))?;
    assert!(conv == old_conv && dense != old_dense);
    Ok(())
}

#[test]
fn what_cannot_be_combined_is_refused_by_its_name() {
    let runs = Runs::new();
    for (env, algorithm, further, words) in [
        ("fork", "dqn", "model.quantiles = 4\nmodel.categorical = true", "`model.quantiles` must be 0 with"),
        ("fork", "dqn", "model.implicit_quantiles = true", "needs `model.quantiles`"),
        ("fork", "dqn", "model.quantiles = 4\nalgo.huber_delta = inf", "`algo.huber_delta` must be finite"),
        ("fork", "dqn", "algo.hl_gauss = true", "needs `model.categorical`"),
        ("fork", "dqn", "replay.random_shift = 1", "`replay.random_shift` needs images"),
        ("lamp", "dqn", "replay.random_shift = 1", "must be less than the sides"),
        ("fork", "dqn", "model.torso = 'impala'", "needs images"),
        ("fork", "dqn", "algo.n_step = [[0, 3], [9, 0]]", "`algo.n_step` must be at least 1"),
        ("fork", "dqn", "algo.discount = [[0, 0.5], [9, 2]]", "`algo.discount` must be at least 0 and at most 1"),
        ("fork", "pqn", "model.quantiles = 4", "`model.quantiles` must be 0 for PQN"),
        ("fork", "ppo", "model.quantiles = 4", "`model.quantiles` must be 0 for this algorithm"),
        ("fork", "sql", "algo.reset_every = 9", "`algo.reset_every` must be 0 for this algorithm"),
        ("fork", "sql", "algo.n_step = [[0, 3], [9, 1]]", "`algo.n_step` must be 1"),
        ("fork", "r2d1", "algo.discount = [[0, 0.5], [9, 1]]", "`algo.discount` must be one number"),
        ("lamp", "r2d1", "replay.intensity_noise = 0.1", "must be 0 for a replay of sequences"),
    ] {
        assert_refused(experiment(env, algorithm, further).train(runs.path("run")), words);
    }
}
