//! Files that the real rlpyt wrote, used with no setting given. The variable `RLBURN_FIXTURES` names the reference
//! data.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::shell::{SHORT, Shell, assert_close, numbers};

/// A shell with the snapshots in its folder.
fn shell() -> Shell {
    let folder = PathBuf::from(std::env::var_os("RLBURN_FIXTURES").expect("set RLBURN_FIXTURES")).join("checkpoints");
    let shell = Shell::new();
    for file in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), shell.path("").join(file.file_name())).unwrap();
    }
    shell
}

fn expected(shell: &Shell, name: &str) -> Value {
    serde_json::from_slice(&shell.read(&format!("{name}.json"))).unwrap()
}

/// Each agent, a game with as many actions, and its frames.
const AGENTS: [(&str, &str, &str); 6] = [
    ("dqn", "pong", "rlpyt"),
    ("dqn_torch151", "breakout", "rlpyt"),
    ("dqn_dueling", "breakout", "rlpyt"),
    ("cat_dqn", "pong", "rlpyt"),
    ("r2d1", "breakout", "rlpyt"),
    ("ul_dqn", "pong", "rlpyt-ul"),
];

#[test]
#[ignore = "reads the reference data"]
fn predict_gives_rlpyts_outputs() {
    let shell = shell();
    for device in if cfg!(feature = "ndarray") { &["cpu", "ndarray"][..] } else { &["cpu"] } {
        let both = |name| {
            (shell.json(&format!("predict {name}.pkl --obs {name}.obs.npy --device {device}")), expected(&shell, name))
        };
        for (found, expected) in AGENTS.map(|(name, ..)| both(name)) {
            assert_close(&found["q"], &expected["q"]);
            assert_close(&found["p"], &expected["p"]);
        }
        for (found, expected) in ["ul_encoder", "encoder_bare"].map(both) {
            assert_close(&found["latent"], &expected["latent"]);
            for (row, conv) in found["conv"].as_array().unwrap().iter().map(numbers).enumerate() {
                assert_close(&conv[..16].into(), &expected["conv"]["first16"][row]);
                assert!((conv.iter().sum::<f64>() / expected["conv"]["sum"][row].as_f64().unwrap() - 1.0).abs() < 1e-4);
            }
        }
    }
}

#[test]
#[ignore = "reads the reference data"]
fn each_agent_is_played_and_taken_whole_with_its_own_frames() {
    let shell = shell();
    for (name, game, preprocessing) in AGENTS {
        let played = shell.json(&format!("eval {name}.pkl --env atari:{game} --episodes 1 --set eval.step_limit=5"));
        assert_eq!(played["env_settings"]["preprocessing"], preprocessing);

        let preset = if name == "r2d1" { "atari-r2d1" } else { "pong" };
        shell.json(&format!(
            "train {preset} --env atari:{game} --load-all {name}.pkl {SHORT} --set algo.warmup_steps=1e3 --out {name}"
        ));
        assert_close(&shell.json(&format!("predict {name} --obs {name}.obs.npy"))["q"], &expected(&shell, name)["q"]);
    }
    shell.assert_refused("eval dqn.pkl", "--env");
    shell.assert_refused(
        "eval dqn.pkl --env atari:breakout",
        "`head.model.2.weight` is [6, 8] in the weights, but [4, 8]",
    );
    shell.assert_refused("eval ul_encoder.pkl --env atari:pong", "--load-conv");
    shell.assert_refused("train atari-rainbow --load-all dqn.pkl", "the weights lack");
}

#[test]
#[ignore = "reads the reference data"]
fn an_encoders_convolutions_are_trained_on_with_its_frames() {
    let shell = shell();
    for name in ["ul_encoder", "encoder_bare"] {
        let frozen =
            "--set model.stop_conv_grad=true --set model.normalize_conv_out=true --set agent.store_latent=true";
        shell.json(&format!("train atari-dqn --load-conv {name}.pkl {SHORT} {frozen} --out {name}"));
        let log = shell.text(&format!("{name}/debug.log"));
        assert!(log.contains(r#"env.preprocessing = "rlpyt-ul""#), "{log}");
        assert!(shell.convolutions(&format!("{name}/model.safetensors")) == shell.convolutions(&format!("{name}.pkl")));
    }
}

#[test]
#[ignore = "reads the reference data"]
fn a_snapshot_that_is_cut_anywhere_is_refused() {
    let shell = shell();
    for name in ["dqn_torch151", "r2d1"] {
        let bytes = shell.read(&format!("{name}.pkl"));
        for cut in (0..12).map(|part| part * bytes.len() / 12).chain([bytes.len() - 1]) {
            fs::write(shell.path("cut.pkl"), &bytes[..cut]).unwrap();
            shell.assert_refused(&format!("predict cut.pkl --obs {name}.obs.npy"), "cut.pkl");
        }
    }
}
