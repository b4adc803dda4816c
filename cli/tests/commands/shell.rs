//! Calling the binary.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rlburn_models::{StateDict, WeightsFile};
use serde_json::Value;
use tempfile::TempDir;

/// A working directory of its own.
pub(crate) struct Shell(TempDir);

impl Shell {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub(crate) fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// Copies all that the folder `source` holds into the folder `name`.
    pub(crate) fn copy_in(&self, source: &Path, name: &str) {
        fs::create_dir_all(self.path(name)).unwrap();
        assert!(Command::new("cp").arg("-R").arg(source.join(".")).arg(self.path(name)).status().unwrap().success());
    }

    /// The tensors of a run's latest weights.
    pub(crate) fn weights(&self, run: &str) -> StateDict {
        WeightsFile::read(self.path(run).join("model.safetensors")).unwrap().network()
    }

    /// Allows for the rounding of another kind of processor, which is far less than one step of an optimizer.
    #[allow(dead_code, reason = "it is for the tests of stored runs")]
    #[track_caller]
    pub(crate) fn assert_has_weights_near(&self, run: &str, expected: &StateDict) {
        let found = self.weights(run);
        assert_eq!(found.entries.len(), expected.entries.len());
        for entry in &expected.entries {
            let pairs = found.get(&entry.key).unwrap().values.iter().zip(&entry.values);
            let error =
                pairs.map(|(found, expected)| (found - expected).abs()).sum::<f32>() / entry.values.len() as f32;
            assert!(error < 1e-4, "`{}` is off by {error}", entry.key);
        }
    }

    /// The tensors of a file's convolutions.
    pub(crate) fn convolutions(&self, name: &str) -> StateDict {
        let tensors = WeightsFile::read(self.path(name)).unwrap().network().under("conv.");
        assert!(!tensors.entries.is_empty());
        tensors
    }

    /// A run's weights, its evaluation, and the columns of its log that are not times or rates.
    pub(crate) fn results(&self, run: &str) -> (Vec<Vec<u8>>, Vec<String>) {
        let log = self.text(&format!("{run}/progress.csv"));
        let names = log.lines().next().unwrap().split(',').cycle();
        let cells = log.lines().flat_map(|row| row.split(',')).zip(names);
        let cells = cells.filter(|(_, name)| !name.contains("Time") && !name.contains("PerSecond"));
        let files = ["model.safetensors", "best.safetensors", "evaluations.csv"]
            .map(|name| self.read(&format!("{run}/{name}")));
        (files.into(), cells.map(|(cell, _)| cell.into()).collect())
    }

    /// Those that name an environment of this build.
    pub(crate) fn presets(&self) -> Vec<String> {
        let name = |preset: &Value| preset["name"].as_str().unwrap().to_string();
        let runs = |name: &String| {
            let toml = self.json(&format!("presets {name}"))["toml"].to_string();
            toml.contains("[env]") && !toml.contains("gym:") && (cfg!(feature = "atari") || !toml.contains("atari:"))
        };
        self.json("presets")["presets"].as_array().unwrap().iter().map(name).filter(runs).collect()
    }

    /// As `SHORT`, for any preset.
    pub(crate) fn short_flags(&self, preset: &str) -> &'static str {
        if self.json(&format!("presets {preset}"))["toml"].to_string().contains("warmup_steps") {
            SHORT
        } else {
            SHORT_ON_POLICY
        }
    }

    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rlburn"));
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command
    }

    pub(crate) fn run(&self, arguments: &str) -> Output {
        self.command(arguments).output().unwrap()
    }

    pub(crate) fn json(&self, arguments: &str) -> Value {
        let output = self.run(&format!("--json {arguments}"));
        assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// What a command that succeeds says on standard error.
    #[track_caller]
    pub(crate) fn said(&self, arguments: &str) -> String {
        let output = self.run(arguments);
        let said = String::from_utf8_lossy(&output.stderr).into();
        assert!(output.status.success(), "{arguments}: {said}");
        said
    }

    /// Starts a command, and waits until `file` is there or the command has ended.
    pub(crate) fn spawn_until(&self, arguments: &str, file: &str) -> Child {
        let mut child = self.command(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        wait_until(|| self.path(file).exists() || child.try_wait().unwrap().is_some());
        child
    }

    /// The bytes of every file below `folder`.
    pub(crate) fn snapshot(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let names = fs::read_dir(self.path(folder)).unwrap().map(|entry| entry.unwrap().file_name());
        let names = names.map(|name| Path::new(folder).join(name).display().to_string());
        let files = |name: String| match self.path(&name).is_dir() {
            true => self.snapshot(&name),
            false => [(name.clone(), self.read(&name))].into(),
        };
        names.flat_map(files).collect()
    }

    #[track_caller]
    pub(crate) fn assert_refused(&self, arguments: &str, words: &str) {
        let output = self.run(arguments);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && message.contains(words), "{arguments}: {message}");
        assert!(output.stdout.is_empty());
    }
}

const SHORT_ON_POLICY: &str = "--steps 4e2 --set sampler.envs=2 --set sampler.horizon=8 --set algo.minibatches=2 \
    --set sampler.decorrelation_steps=9 --set eval.episodes=2 --set eval.step_limit=20";

/// Flags that make an off-policy preset's run take a moment, with some updates in it.
pub(crate) const SHORT: &str = "--steps 4e2 --set algo.warmup_steps=96 --set algo.batch_size=2 --set \
    algo.replay_ratio=1 --set sampler.envs=2 --set sampler.decorrelation_steps=9 --set replay.size=360 --set \
    eval.episodes=2 --set eval.step_limit=20";

/// Sends the signal of this name.
pub(crate) fn signal(name: &str, child: &Child) {
    assert!(Command::new("kill").args([format!("-{name}"), child.id().to_string()]).status().unwrap().success());
}

/// It gives up after five minutes.
pub(crate) fn wait_until(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed().as_secs() < 300);
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Every number in some nested lists.
pub(crate) fn numbers(value: &Value) -> Vec<f64> {
    value
        .as_array()
        .map_or_else(|| value.as_f64().into_iter().collect(), |items| items.iter().flat_map(numbers).collect())
}

#[track_caller]
pub(crate) fn assert_close(found: &Value, expected: &Value) {
    let (found, expected) = (numbers(found), numbers(expected));
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(&expected).all(|(found, expected)| (found - expected).abs() < 1e-4), "{found:?}");
}
