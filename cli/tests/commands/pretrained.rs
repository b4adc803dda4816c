//! Starting from saved weights, and asking what they make of observations.

use std::fs;

use npyz::Order;

use crate::shell::{SHORT, Shell, assert_close};

#[test]
fn a_run_starts_from_anothers_convolutions_or_whole_network() {
    let shell = Shell::new();
    let pixels: Vec<u8> = (0..2 * 4 * 84 * 84).map(|index| (index % 251) as u8).collect();
    shell.write_npy("frames.npy", &[2, 4, 84, 84], Order::C, &pixels);
    let q = |run: &str| shell.json(&format!("predict {run} --obs frames.npy"))["q"].clone();
    shell.json(&format!("train pong {SHORT} --out first"));

    // The file's network takes the place of the preset's.
    shell.json(&format!("train atari-dqn --load-all first {SHORT} --set algo.warmup_steps=1e3 --out whole"));
    assert_eq!(q("whole"), q("first"));

    let frozen = "--set model.stop_conv_grad=true --set agent.store_latent=true";
    shell.json(&format!(
        "train pong --env atari:boxing --load-conv first/model.safetensors {SHORT} {frozen} --out head"
    ));
    assert!(shell.convolutions("head/model.safetensors") == shell.convolutions("first/model.safetensors"));
    shell.json("train head/config.toml --out again");
    assert!(shell.read("again/model.safetensors") == shell.read("head/model.safetensors"));

    shell.json(&format!("train pong --load-conv first {SHORT} --set env.preprocessing=rlpyt-ul --out other"));
    assert!(shell.text("other/debug.log").contains(r#"was trained with env.preprocessing = "gymnasium""#));

    for (flags, words) in [
        ("atari-dqn --load-conv first", "`conv.conv.0.weight` is [16, 4, 8, 8] in the weights, but [32, 4, 8, 8]"),
        ("pong --load-all first --set model.hidden_sizes=9", "is [256, 1568] in the weights, but [9, 1568]"),
        ("pong --load-all first --env atari:boxing", "with the actions"),
        ("pong --load-all first --load-conv first", "cannot be used with"),
        ("pong --load-all first --set load.conv=first", "exclude each other"),
        ("pong --load-conv first --conv-prefix cnn", "name one of `conv.conv`"),
        ("cartpole-dqn --load-conv first", "no convolutions"),
    ] {
        shell.assert_refused(&format!("train {flags} --out refused"), words);
    }
    assert!(!shell.path("refused").exists());
}

#[test]
fn observations_mean_the_same_however_numpy_saved_them() {
    let shell = Shell::new();
    shell.json(&format!("train cartpole-c51 {SHORT} --out run"));
    shell.write_npy("plain.npy", &[2, 4], Order::C, &[1f32, 2., 3., 4., 5., 6., 7., 8.]);
    shell.write_npy("transposed.npy", &[2, 4], Order::Fortran, &[1f64, 5., 2., 6., 3., 7., 4., 8.]);
    shell.write_npy("one.npy", &[4], Order::C, &[5i64, 6, 7, 8]);
    let [plain, transposed, one] =
        ["plain", "transposed", "one"].map(|name| shell.json(&format!("predict run --obs {name}.npy")));
    assert!(plain == transposed && plain["q"][0] != plain["q"][1] && plain["p"][1][1][50].is_number());
    assert_close(&one["q"], &plain["q"][1]);

    shell.write_npy("wide.npy", &[1, 5], Order::C, &[0f32; 5]);
    shell.write_npy("nan.npy", &[4], Order::C, &[f32::NAN; 4]);
    let whole = shell.read("plain.npy");
    fs::write(shell.path("cut.npy"), &whole[..whole.len() - 1]).unwrap();
    for (name, words) in
        [("wide", "[1, 5], but the network takes a batch of [4]"), ("nan", "not finite"), ("cut", "cut")]
    {
        shell.assert_refused(&format!("predict run --obs {name}.npy"), words);
    }
}

#[test]
fn an_agent_of_several_networks_predicts_and_starts_another_run() {
    let shell = Shell::new();
    shell.write_npy("angles.npy", &[2, 3], Order::C, &[1f32, 0., 0.5, 0., -1., -3.]);
    let predicted = |run: &str| shell.json(&format!("predict {run} --obs angles.npy"));
    shell.json(&format!("train pendulum-sac-v {SHORT} --set agent.soft_clip=true --out first"));
    // The torque is 2 tanh μ.
    let means = predicted("first")["gaussian"]
        .as_array()
        .unwrap()
        .iter()
        .map(|both| both[0][0].as_f64().unwrap())
        .collect::<Vec<_>>();
    assert_close(&predicted("first")["action"], &Vec::from_iter(means.iter().map(|mean| 2.0 * mean.tanh())).into());

    shell.json(&format!(
        "train pendulum-sac-v --load-all first {SHORT} --seed 1 --set algo.warmup_steps=1e3 --out again"
    ));
    assert_eq!(predicted("again"), predicted("first"));
    shell.assert_refused(
        "train pendulum-oc --load-all first",
        "of the kind `soft-actor-critic`, and this one is `options`",
    );
}

#[test]
#[cfg(feature = "atari")]
fn convolutions_pass_between_kinds_of_agent() {
    let (shell, short) = (Shell::new(), "--steps 2 --set sampler.envs=2 --set sampler.horizon=1 --set eval.episodes=0");
    let still = "--set algo.minibatches=1 --set optimizer.learning_rate=0";
    shell.json(&format!("train atari-ppo {short} {still} --seed 1 --out ppo"));
    shell.json(&format!("train atari-pqn {short} {still} --load-conv ppo --out pqn"));
    let filters = |run: &str, key: &str| {
        let tensors = rlburn_models::WeightsFile::read(shell.path(run).join("model.safetensors")).unwrap().network();
        tensors.get(key).unwrap().values.clone()
    };
    assert_eq!(filters("ppo", "networks.0.conv.conv.4.weight"), filters("pqn", "conv.conv.4.weight"));
}
