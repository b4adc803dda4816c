//! `predict` on more observations than one batch.

use std::fs;
use std::io::{Read, Write};
use std::process::Stdio;

use npyz::{Order, WriteOptions, WriterBuilder};
use rand::RngExt;
use rlburn_agents::{Agent, DqnAgent};
use rlburn_core::{EnvSpec, Seed, Space};
use rlburn_models::{ModelConfig, device};
use serde_json::Value;

use crate::shell::{SHORT, Shell, assert_close};

impl Shell {
    pub(crate) fn write_npy<T: npyz::AutoSerialize>(&self, name: &str, shape: &[u64], order: Order, values: &[T]) {
        let file = std::io::BufWriter::new(fs::File::create(self.path(name)).unwrap());
        let mut writer = WriteOptions::new().default_dtype().shape(shape).order(order).writer(file).begin_nd().unwrap();
        values.iter().try_for_each(|value| writer.push(value)).and_then(|()| writer.finish()).unwrap();
    }

    /// The most kilobytes that a command has held by the time that it prints its last lines.
    #[cfg(target_os = "linux")]
    fn peak_memory(&self, arguments: &str) -> u64 {
        let mut child = self.command(arguments).stdout(Stdio::piped()).spawn().unwrap();
        let mut stdout = child.stdout.take().unwrap();
        let mut peak = None;
        while stdout.read(&mut [0; 1 << 16]).unwrap() > 0 {
            let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
            let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
            peak = peak.max(line.map(|line| line.trim_end_matches("kB").trim().parse().unwrap()));
        }
        assert!(child.wait().unwrap().success());
        peak.unwrap()
    }
}

fn cartpoles(count: usize) -> Vec<f32> {
    let mut rng = Seed::new(0).rng();
    (0..4 * count).map(|_| rng.random_range(-1.0..1.0)).collect()
}

#[test]
fn text_and_json_have_every_observation_in_its_place() {
    let shell = Shell::new();
    let rows = cartpoles(600);
    let columns: Vec<f32> = (0..4).flat_map(|column| rows[column..].iter().step_by(4).copied()).collect();
    shell.write_npy("rows.npy", &[600, 4], Order::C, &rows);
    shell.write_npy("columns.npy", &[600, 4], Order::Fortran, &columns);
    shell.write_npy("last.npy", &[4], Order::C, &rows[4 * 599..]);
    for (preset, field) in [("cartpole-c51", "p"), ("cartpole-ppo", "value")] {
        shell.json(&format!("train {preset} {} --out {preset}", shell.short_flags(preset)));
        let json = |name: &str| shell.json(&format!("predict {preset} --obs {name}.npy"));
        let all = json("rows");
        assert!(all == json("columns"));
        assert_close(&all[field][599], &json("last")[field]);

        let text = String::from_utf8(shell.run(&format!("predict {preset} --obs rows.npy")).stdout).unwrap();
        assert_eq!(text.lines().count(), 600);
        for (index, line) in text.lines().enumerate() {
            let fields = all.as_object().unwrap().iter().map(|(name, items)| (name, items[index].clone()));
            let expected = if preset == "cartpole-c51" { all["q"][index].clone() } else { Value::from_iter(fields) };
            assert_eq!(serde_json::from_str::<Value>(line).unwrap(), expected);
        }
    }
}

#[test]
fn a_fault_in_the_last_observation_is_refused_before_any_is_printed() {
    let shell = Shell::new();
    shell.json(&format!("train cartpole-dqn {SHORT} --out pole"));
    let mut values = cartpoles(20_000);
    shell.write_npy("whole.npy", &[20_000, 4], Order::C, &values);
    let whole = shell.read("whole.npy");
    fs::write(shell.path("cut.npy"), &whole[..whole.len() - 1]).unwrap();
    shell.assert_refused("predict pole --obs cut.npy", "cut");
    values[79_999] = f32::INFINITY;
    shell.write_npy("infinite.npy", &[20_000, 4], Order::C, &values);
    shell.assert_refused("predict pole --obs infinite.npy", "not finite");

    shell.json(&format!("train cartpole-dqn --env fourrooms {SHORT} --out rooms"));
    shell.write_npy("cells.npy", &[1000], Order::C, &[vec![0i64; 999], vec![5000]].concat());
    shell.assert_refused("predict rooms --obs cells.npy", "it holds 5000, but an observation must be an index below");
}

#[test]
#[cfg(unix)]
fn observations_can_come_through_a_pipe() {
    let shell = Shell::new();
    shell.json(&format!("train cartpole-dqn {SHORT} --out run"));
    shell.write_npy("obs.npy", &[300, 4], Order::Fortran, &cartpoles(300));
    let mut command = shell.command("predict run --obs /dev/stdin");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&shell.read("obs.npy")).unwrap();
    let printed = child.wait_with_output().unwrap().stdout;
    assert!(!printed.is_empty() && printed == shell.run("predict run --obs obs.npy").stdout);
}

#[test]
#[cfg(target_os = "linux")]
fn memory_does_not_grow_with_the_observations() {
    let shell = Shell::new();
    shell.write_npy("few.npy", &[50_000, 4], Order::C, &cartpoles(50_000));
    shell.write_npy("many.npy", &[400_000, 4], Order::Fortran, &cartpoles(400_000));
    for (preset, form) in [("cartpole-dqn", ""), ("cartpole-ppo", "--json")] {
        shell.json(&format!("train {preset} {} --set model.hidden_sizes=8 --out {preset}", shell.short_flags(preset)));
        let [few, many] =
            ["few", "many"].map(|name| shell.peak_memory(&format!("predict {preset} --obs {name}.npy {form}")));
        // The further observations themselves take 5,600 kB.
        assert!(many < few + 4000, "{preset}: {few} kB, and then {many} kB");
    }
}

#[test]
fn further_parts_and_a_mask_come_from_files_of_their_own() {
    let spec = EnvSpec::new("shop", Space::symmetric(&[1.0]), Space::Discrete { count: 2 });
    let spec = spec.with_part("day", Space::Discrete { count: 3 }).with_action_mask();
    let model = ModelConfig::default().hidden_sizes(vec![]).init_q(&spec, Seed::new(0), &device("cpu").unwrap());
    let mut weights = DqnAgent::new(model.unwrap(), &Default::default(), &spec, Seed::new(0)).unwrap().weights();
    weights.tensors.entries[0].values = vec![1.0, 10.0, 20.0, 30.0, 2.0, 40.0, 50.0, 60.0];
    weights.tensors.entries[1].values = vec![0.0; 2];

    let shell = Shell::new();
    fs::write(shell.path("shop.safetensors"), weights.to_bytes().unwrap()).unwrap();
    shell.write_npy("stock.npy", &[2, 1], Order::C, &[0.5f32, 1.0]);
    shell.write_npy("day.npy", &[2], Order::C, &[0i64, 2]);
    shell.write_npy("short.npy", &[1], Order::C, &[0i64]);
    shell.write_npy("mask.npy", &[2, 2], Order::C, &[true, true, false, true]);
    shell.write_npy("twos.npy", &[2, 2], Order::C, &[1i64, 1, 2, 1]);
    shell.write_npy("none.npy", &[2, 2], Order::C, &[true, true, false, false]);

    let predict = |parts: &str| format!("predict shop.safetensors --obs stock.npy {parts}");
    let found = shell.json(&predict("--part day=day.npy --part action_mask=mask.npy"));
    let q: [[f64; 2]; 2] = serde_json::from_value(found["q"].clone()).unwrap();
    assert_eq!(q, [[10.5, 41.0], [-1e12, 62.0]]);
    for (parts, words) in [
        ("--part action_mask=mask.npy", "give `--part day=FILE.npy`"),
        ("--part dai=day.npy", "the nearest is `day`"),
        ("--part day=short.npy --part action_mask=mask.npy", "it has 1 items, but --obs has 2"),
        ("--part day=day.npy --part action_mask=twos.npy", "an index below 2"),
        ("--part day=day.npy --part action_mask=none.npy", "in item 1, the action mask allows no action"),
    ] {
        shell.assert_refused(&predict(parts), words);
    }
}
