//! One whole update must equal the one that rlpyt made. The variable `RLBURN_FIXTURES` names the reference data.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;

use rlburn_agents::{Agent, DqnAgent, EpsilonGreedyConfig, OffPolicyAgent};
use rlburn_algos::{
    AdamConfig, Algorithm, DqnConfig, Loss, Losses, Minibatch, OffPolicyConfig, R2d1Config, R2d1Replay, ReplayBuffer,
    Sampled, Sequences,
};
use rlburn_core::{EnvSpec, Schedule, Seed, Space};
use rlburn_models::{Device, Entry, ModelConfig, Network, QModel, Simd, StateDict, device, tensor, values};
use rlburn_replay::{Batch, ReplayConfig, Returns, SampleId, SequenceBatch, SequenceConfig};
use safetensors::{Dtype, SafeTensors};
use serde_json::Value;

type QAgent = DqnAgent<QModel>;

struct Case {
    settings: Value,
    tensors: HashMap<String, Entry>,
}

impl Case {
    fn read(name: &str) -> Self {
        let folder = PathBuf::from(std::env::var_os("RLBURN_FIXTURES").expect("set RLBURN_FIXTURES")).join("updates");
        let read = |extension| std::fs::read(folder.join(format!("{name}.{extension}"))).unwrap();
        let (bytes, mut tensors) = (read("safetensors"), HashMap::new());
        for (key, view) in SafeTensors::deserialize(&bytes).unwrap().iter() {
            let values = match view.dtype() {
                Dtype::F32 => view.data().as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect(),
                Dtype::I64 => view.data().as_chunks().0.iter().map(|bytes| i64::from_le_bytes(*bytes) as f32).collect(),
                _ => view.data().iter().map(|&byte| byte.into()).collect(),
            };
            tensors.insert(key.into(), Entry { key: key.into(), shape: view.shape().to_vec(), values });
        }
        Self { settings: serde_json::from_slice(&read("json")).unwrap(), tensors }
    }

    fn values(&self, key: &str) -> &[f32] {
        &self.tensors[key].values
    }

    fn group(&self, prefix: &str) -> StateDict {
        let member = |entry: &Entry| Some(Entry { key: entry.key.strip_prefix(prefix)?.into(), ..entry.clone() });
        StateDict { entries: self.tensors.values().filter_map(member).collect() }
    }

    fn sizes(&self, key: &str) -> Vec<usize> {
        serde_json::from_value(self.settings["model"][key].clone()).unwrap()
    }

    fn number(&self, key: &str) -> f64 {
        self.settings["algo"][key].as_f64().unwrap()
    }

    fn bytes(&self, key: &str) -> Vec<u8> {
        self.values(key).iter().map(|&value| value as u8).collect()
    }

    fn indices(&self, key: &str) -> Vec<i64> {
        self.values(key).iter().map(|&value| value as i64).collect()
    }

    /// γⁿ, or 0 where an episode ended within those steps.
    fn discounts(&self) -> Vec<f32> {
        let discount = self.number("discount").powf(self.number("n_step_return")) as f32;
        self.values("batch.done_n").iter().map(|done| (1.0 - done) * discount).collect()
    }

    fn agent(&self, device: &Device) -> QAgent {
        let [frames, height, width] = self.sizes("image_shape")[..] else { panic!("an image has three axes") };
        let model = &self.settings["model"];
        let size = |key: &str| model[key].as_u64().unwrap() as usize;
        let image = Space::Image { frames, channels: 1, height, width };
        let spec = EnvSpec::new("noise", image, Space::Discrete { count: size("actions") });
        let mut config = ModelConfig::default()
            .channels(self.sizes("channels"))
            .kernel_sizes(self.sizes("kernel_sizes"))
            .strides(self.sizes("strides"))
            .paddings(self.sizes("paddings"))
            .hidden_sizes(self.sizes("hidden_sizes"))
            .dueling(model["dueling"] == true);
        if let (Some(least), Some(greatest)) = (model["v_min"].as_f64(), model["v_max"].as_f64()) {
            config = config.categorical(true).atoms(size("atoms")).v_min(least).v_max(greatest);
        }
        if model["kind"] == "r2d1" {
            config = config.recurrent(true).fc_size(size("fc_size")).lstm_size(size("lstm_size"));
        }
        let mut model = config.init_q(&spec, Seed::new(0), device).unwrap();
        model.import(&self.group("target.")).unwrap();
        let mut agent = DqnAgent::new(model, &EpsilonGreedyConfig::default(), &spec, Seed::new(0)).unwrap();
        agent.online_mut().network_mut().import(&self.group("online.")).unwrap();
        agent
    }

    fn check_dqn(&self, device: &Device) {
        let spec = self.agent(device).spec().clone();
        let mut batch = Batch::new(&spec, self.values("batch.action").len());
        batch.observation.values_mut().write(&self.bytes("batch.obs")).unwrap();
        batch.next_observation.values_mut().write(&self.bytes("batch.next_obs")).unwrap();
        batch.action.values_mut().write(&self.indices("batch.action")).unwrap();
        (batch.reward, batch.discount) = (self.values("batch.return_").to_vec(), self.discounts());

        let loss = DqnConfig::default().double(self.settings["algo"]["double_dqn"] == true);
        let loss = loss.huber_delta(self.settings["algo"]["delta_clip"].as_f64().unwrap_or(1.0)).init().unwrap();
        let replay = ReplayConfig::default().init(&spec, 1, Returns::default(), Seed::new(0)).unwrap();
        let minibatch = Minibatch::new(&batch, &spec, device).unwrap();
        self.check(loss, replay, minibatch, "expected.td_abs_errors", device);
    }

    fn check_r2d1(&self, device: &Device) {
        let spec = self.agent(device).spec().clone();
        let [burn_in, steps, len, n_step] =
            ["warmup_T", "batch_T", "batch_B", "n_step_return"].map(|key| self.number(key) as usize);
        let shape = SequenceConfig::default().burn_in_steps(burn_in).sequence_steps(steps);
        let (h, c) = (self.values("batch.init_h"), self.values("batch.init_c"));
        let (size, trained) = (h.len() / len, burn_in * len..(burn_in + steps) * len);
        let ends_in = |rows: Range<usize>, column: usize| {
            rows.into_iter().any(|row| self.values("batch.done")[row * len + column] == 1.0)
        };

        let mut batch = SequenceBatch::new(&spec, shape, n_step, 2 * size, len);
        batch.observation.values_mut().write(&self.bytes("batch.obs")).unwrap();
        batch.prev_action.values_mut().write(&self.indices("batch.prev_action")).unwrap();
        batch.action.values_mut().write(&self.indices("batch.action")[trained.clone()]).unwrap();
        batch.prev_reward = self.values("batch.prev_reward").to_vec();
        batch.state = h.chunks(size).zip(c.chunks(size)).flat_map(|(h, c)| [h, c].concat()).collect();
        batch.restarts = (0..len).map(|column| ends_in(0..burn_in, column)).collect();
        batch.valid = trained.clone().map(|item| !ends_in(burn_in..item / len, item % len)).collect();
        batch.reward = self.values("batch.return_")[trained.clone()].to_vec();
        batch.discount = self.discounts()[trained].to_vec();
        batch.bootstrap_row = (0..steps * len).map(|item| item / len + n_step).collect();

        let loss = R2d1Config::default().init().unwrap();
        let replay = ReplayConfig::default().init_sequences(&spec, 1, Returns::default(), shape, Seed::new(0)).unwrap();
        let (replay, minibatch) =
            (R2d1Replay::new(replay, &loss).unwrap(), Sequences::new(&batch, &spec, device).unwrap());
        self.check(loss, replay, minibatch, "expected.priorities", device);
    }

    fn check<B>(
        &self,
        loss: impl Loss<QAgent, B>,
        memory: impl ReplayBuffer<QAgent, Minibatch = B>,
        minibatch: B,
        priorities_key: &str,
        device: &Device,
    ) {
        let (mut agent, weights) = (self.agent(device), self.values("batch.is_weights"));
        let Losses { losses, errors, priorities, .. } = loss.losses(&mut agent, &minibatch);
        self.assert_close("expected.td_abs_errors", &values(errors));
        self.assert_close(priorities_key, &values(priorities));
        let gradients = agent.online_mut().backward(&(losses * tensor(weights, [weights.len(), 1], device)).mean());
        // Standing in for the weights, the gradients get the names and layouts of PyTorch.
        agent
            .online_mut()
            .change_parameters(|own| own.clone_from_slice(&Vec::from_iter(gradients.into_iter().flatten())));
        self.assert_tensors("grad.", &agent);

        let mut agent = self.agent(device);
        let adam = AdamConfig::default()
            .learning_rate(Schedule::constant(self.number("learning_rate")))
            .epsilon(self.number("adam_eps"))
            .max_gradient_norm(self.number("clip_grad_norm"));
        let mut algorithm = OffPolicyConfig::default().init(loss, adam.init().unwrap(), memory).unwrap();
        let sampled =
            Sampled::new(minibatch).weighted_if(true, weights, &vec![SampleId::default(); weights.len()], device);
        algorithm.update(&mut agent, sampled, 0).unwrap();
        let logged = Algorithm::<QAgent>::metrics(&mut algorithm).take_summaries();
        self.assert_close("expected.loss", &[logged[0].1.mean as f32]);
        self.assert_close("expected.grad_norm", &[logged[1].1.mean as f32]);
        self.assert_tensors("after.", &agent);
    }

    fn assert_tensors(&self, prefix: &str, agent: &QAgent) {
        let found = agent.weights().tensors;
        assert_eq!(found.entries.len(), self.group(prefix).entries.len());
        found.entries.iter().for_each(|entry| self.assert_close(&format!("{prefix}{}", entry.key), &entry.values));
    }

    /// rlpyt's R2D1 loses a digit in its inverse rescaling.
    fn assert_close(&self, key: &str, found: &[f32]) {
        let tolerance = if self.settings["model"]["kind"] == "r2d1" { 1e-4 } else { 1e-5 };
        assert_eq!(found.len(), self.values(key).len(), "{key}");
        for (found, expected) in found.iter().zip(self.values(key)) {
            assert!((found - expected).abs() < tolerance * expected.abs().max(1.0), "{key}: {found} is not {expected}");
        }
    }
}

fn on_each_device_and_instruction_set(name: &str, check: fn(&Case, &Device)) {
    let case = Case::read(name);
    for device in ["cpu", "ndarray"].into_iter().flat_map(device) {
        Simd::available().into_iter().for_each(|simd| simd.force(|| check(&case, &device)));
    }
}

#[test]
#[ignore = "reads the reference data"]
fn dqn_updates_as_rlpyts_does() {
    on_each_device_and_instruction_set("dqn", Case::check_dqn);
    on_each_device_and_instruction_set("dqn_double_dueling_prioritized_nstep", Case::check_dqn);
}

#[test]
#[ignore = "reads the reference data"]
fn categorical_dqn_updates_as_rlpyts_does() {
    on_each_device_and_instruction_set("cat_dqn", Case::check_dqn);
    on_each_device_and_instruction_set("cat_dqn_double_dueling_prioritized_nstep", Case::check_dqn);
}

#[test]
#[ignore = "reads the reference data"]
fn r2d1_updates_as_rlpyts_does() {
    on_each_device_and_instruction_set("r2d1", Case::check_r2d1);
}
