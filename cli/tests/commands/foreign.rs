//! What each command assumes about a file of weights, and what it says of a damaged one.

use std::fs;

use npyz::Order;
use serde_json::json;

use crate::shell::{SHORT, Shell, assert_close};

impl Shell {
    /// A safetensors file of layers with these names and shapes. Every weight is `weight`, and every bias is 0.
    fn write_layers(&self, name: &str, layers: &[(&str, &[usize])], weight: f32) {
        let mut header = json!({});
        let mut data = Vec::new();
        for &(layer, shape) in layers {
            for (part, shape, value) in [("weight", shape, weight), ("bias", &shape[..1], 0.0)] {
                let start = data.len();
                data.extend(value.to_le_bytes().repeat(shape.iter().product()));
                header[format!("{layer}.{part}")] =
                    json!({ "dtype": "F32", "shape": shape, "data_offsets": [start, data.len()] });
            }
        }
        let header = header.to_string();
        fs::write(self.path(name), [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat()).unwrap();
    }

    /// What a command that succeeds prints on standard error.
    fn notes(&self, arguments: &str) -> String {
        let output = self.run(arguments);
        let notes = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{arguments}: {notes}");
        notes
    }

    /// Every command that takes the CartPole network in `file`. `predict` needs `obs.npy`.
    fn commands_for(&self, file: &str, out: &str) -> [String; 4] {
        self.write_npy("obs.npy", &[2, 4], Order::C, &[1f32, 1., 0., 0., -1., 0., 0., 0.]);
        [
            format!("predict {file} --obs obs.npy"),
            format!("eval {file} --env cartpole --episodes 2 --epsilon 0.5 --record logs.json"),
            format!("ope {file} --data logs.json --set fqe.passes=1 --set ope.resamples=20"),
            format!("train cartpole-dqn --load-all {file} {SHORT} --set algo.warmup_steps=1e3 --out {out}"),
        ]
    }
}

#[test]
fn every_command_names_the_activation_and_takes_another() {
    let shell = Shell::new();
    shell.write_layers("mlp", &[("_orig_mod.net.0", &[1, 4]), ("_orig_mod.net.2", &[2, 1])], 0.5);
    for command in shell.commands_for("mlp", "relu") {
        let notes = shell.notes(&command);
        for words in [r#"model.activation = "relu""#, "`_orig_mod`", "`net.0.weight` → `net.2.weight`"] {
            assert!(notes.contains(words), "{command}: {notes}");
        }
    }
    for command in shell.commands_for("mlp", "tanh") {
        let notes = shell.notes(&format!("{command} --set model.activation=tanh"));
        assert!(!notes.contains("model.activation"), "{command}: {notes}");
    }
    // The hidden unit's sums are 1 and −0.5.
    let q = |arguments: &str| shell.json(&format!("predict {arguments} --obs obs.npy"))["q"].clone();
    let with_tanh = [1f64, 1.0, -0.5, -0.5].map(|sum| 0.5 * sum.tanh());
    assert_close(&q("mlp"), &json!([0.5, 0.5, 0, 0]));
    assert_close(&q("mlp --set model.activation=tanh"), &json!(with_tanh));

    // A run records it, and hands it on.
    shell.json(&format!("train cartpole-dqn --load-all tanh {SHORT} --set algo.warmup_steps=1e3 --out again"));
    assert_close(&q("again"), &json!(with_tanh));
    assert_eq!(shell.notes("predict again --obs obs.npy"), "");
    let notes = shell.notes("predict relu --obs obs.npy --set model.activation=tanh");
    assert!(notes.contains(r#"was trained with model.activation = "relu""#), "{notes}");
}

/// It takes rlpyt's frames of 104×80.
const CNN: [(&str, &[usize]); 4] =
    [("net.0", &[1, 4, 8, 8]), ("net.2", &[1, 1, 4, 4]), ("net.4", &[1, 1, 3, 3]), ("net.7", &[6, 108])];

#[test]
fn the_frame_and_the_scale_of_pixels_are_named_and_can_be_set() {
    let shell = Shell::new();
    shell.write_layers("cnn", &CNN, 0.01);
    shell.write_npy("tall.npy", &[4, 104, 80], Order::C, &[200u8; 4 * 104 * 80]);
    shell.write_npy("wide.npy", &[4, 80, 104], Order::C, &[200u8; 4 * 104 * 80]);
    let notes = shell.notes("predict cnn --obs tall.npy");
    assert!(notes.contains("env.frame = [104,80]") && notes.contains("model.pixel_divisor = 255"), "{notes}");
    assert!(!notes.contains("warning"), "{notes}");

    let notes = shell.notes("predict cnn --obs wide.npy");
    assert!(notes.contains("env.frame = [80,104]") && notes.contains("may be swapped"), "{notes}");
    assert!(!shell.notes("predict cnn --obs wide.npy --set env.frame=80,104").contains("warning"));
    shell.assert_refused("predict cnn --obs wide.npy --set env.frame=104,80", "takes a batch of [4, 104, 80]");
    shell.assert_refused("predict cnn --obs wide.npy --set env.frame=0,80", "`env.frame`");

    // With no biases, the Q-values are in proportion to the pixels.
    let q = |flags: &str| shell.json(&format!("predict cnn --obs tall.npy {flags}"))["q"][0][0].as_f64().unwrap();
    assert!((q("--set model.pixel_divisor=1") / q("") - 255.0).abs() < 0.01);
}

#[test]
#[cfg(feature = "atari")]
fn a_game_is_shown_in_the_frames_that_the_note_names() {
    let shell = Shell::new();
    shell.write_layers("cnn", &CNN, 0.01);
    let small = "--set model.channels=1,1,1 --set model.kernel_sizes=8,4,3 --set eval.episodes=0 --steps 2";
    for command in [
        "eval cnn --env atari:pong --episodes 1 --set eval.step_limit=2".into(),
        format!("train atari-dqn {SHORT} --load-all cnn --set algo.warmup_steps=1e3 --out all"),
        format!("train atari-dqn {} {small} --load-conv cnn --out conv", SHORT.replace("--steps 4e2", "")),
    ] {
        let notes = shell.notes(&command);
        for words in [r#""rlpyt" (frames of 104×80)"#, "model.activation", "model.pixel_divisor"] {
            assert!(notes.contains(words), "{command}: {notes}");
        }
    }
    let flags = format!("{} {small} --set model.activation=tanh", SHORT.replace("--steps 4e2", ""));
    let notes = shell.notes(&format!("train atari-dqn {flags} --load-conv cnn --conv-prefix net --out named"));
    assert!(notes.contains("[4, 84, 84]") && notes.contains(r#"model.activation = "tanh""#), "{notes}");
}

#[test]
fn every_command_warns_of_a_damaged_file() {
    let shell = Shell::new();
    shell.json(&format!("train cartpole-dqn {SHORT} --out run"));
    let mut bytes = shell.read("run/model.safetensors");
    let lowest_of_last = bytes.len() - 4;
    bytes[lowest_of_last] ^= 1;
    fs::write(shell.path("flipped"), bytes).unwrap();
    for (file, is_damaged) in [("run", false), ("flipped", true)] {
        for command in shell.commands_for(file, &format!("from-{file}")) {
            assert_eq!(shell.notes(&command).contains("does not match its checksum"), is_damaged, "{command}");
        }
    }
}

#[test]
fn a_missing_file_is_called_missing() {
    let shell = Shell::new();
    shell.write_layers("mlp", &[("0", &[2, 4])], 1.0);
    for command in shell.commands_for("gone.pt", "run") {
        shell.assert_refused(&command, "gone.pt: the file is missing");
    }
    shell.assert_refused("predict mlp --obs gone.npy", "gone.npy: the file is missing");
}

#[test]
fn the_note_on_a_start_speaks_of_that_agents_networks() {
    let shell = Shell::new();
    for (preset, words) in [
        ("cartpole-ppo", "both the actor and the critic"),
        ("cartpole-sac-v", "only the actor's"),
        ("cartpole-sql", "the critics and the temperature; the targets"),
        ("cartpole-oc", "of the options"),
        ("cartpole-averaged-dqn", "the snapshots"),
    ] {
        let train = format!("train {preset} {}", shell.short_flags(preset));
        shell.json(&format!("{train} --out {preset}"));
        let notes = shell.notes(&format!("{train} --load-all {preset} --out from-{preset}"));
        assert!(notes.contains(words), "{notes}");
    }
}
