//! Refusals that name the true cause, and suggest nothing that is far off.

use crate::shell::{SHORT, Shell};

#[test]
fn a_name_that_is_near_no_other_gets_no_suggestion() {
    let shell = Shell::new();
    for (arguments, words) in [
        ("cartpole-dqn --env LunarLander-v3", "choose from acrobot, cartpole"),
        ("cartpole-dqn --env Hopper-v5", "unknown environment `Hopper-v5`"),
        ("cartpole-dqn --set algo.name=mpo", "choose from dqn, r2d1"),
        ("cartpole-dqn --device tpu", "choose from cpu"),
        ("cartpole-dqn --set optimizer.lr=0.1", "choose from optimizer.name, optimizer.betas"),
        ("cartpole-ppo --set algo.epsilon=0.2", "algo.ratio_clip"),
        ("cartpole-mpo", "unknown preset"),
        ("cartpole-ppo --set agent.epsilon=0.1", "`ppo` has none, and it is for dqn, r2d1"),
    ] {
        let message = String::from_utf8(shell.run(&format!("train {arguments}")).stderr).unwrap();
        assert!(message.contains(words) && !message.contains("nearest"), "{message}");
    }
}

#[test]
fn a_refusal_blames_what_is_at_fault() {
    let shell = Shell::new();
    shell.json(&format!("train cartpole-dqn {SHORT} --out run"));
    std::fs::write(shell.path("latin.toml"), b"# \xe9").unwrap();
    for (arguments, words) in [
        ("train cartpole-dqn --set sampler.alternating=true", "`sampler.alternating` needs at least 2 environments"),
        ("train cartpole-ppo --set sampler.envs=0", "`sampler.envs` must be at least 1"),
        ("train cartpole-ppo --set sampler.horizon=0", "`sampler.horizon` must be at least 1"),
        ("train cartpole-a3c --set model.recurrent=true", "it is for `r2d1`, `ppo` and `a2c`"),
        ("train cartpole-a3c --set run.asynchronous=true", "`run.asynchronous` must be false for A3C"),
        ("train fourrooms-oc --set agent.normalize_observations=true", "needs vectors"),
        ("train missing.toml", "missing.toml does not exist"),
        ("train latin.toml", "latin.toml is not UTF-8"),
        ("eval run --video a.mp4", "it is written as GIF"),
    ] {
        shell.assert_refused(arguments, words);
    }
    assert!(
        shell
            .said("eval run --episodes 1 --record a.parquet")
            .contains("warning: --record a.parquet: it is written as JSON")
    );
}
