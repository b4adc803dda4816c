//! One whole update must equal the one that rlpyt made. The variable `RLBURN_FIXTURES` names the reference data.

use std::collections::HashMap;
use std::path::PathBuf;

use rlburn_agents::{Agent, DqnAgent, EpsilonGreedyConfig, OffPolicyAgent};
use rlburn_algos::{AdamConfig, Algorithm, Dqn, DqnConfig, Loss, Losses, Minibatch, OffPolicyConfig};
use rlburn_core::{EnvSpec, Schedule, Seed, Space};
use rlburn_models::{Device, Entry, ModelConfig, Network, QModel, Simd, StateDict, device, tensor, values};
use rlburn_replay::{Batch, ReplayConfig, Returns};
use safetensors::{Dtype, SafeTensors};
use serde_json::Value;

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

    fn agent(&self, device: &Device) -> DqnAgent<QModel> {
        let [frames, height, width] = self.sizes("image_shape")[..] else { panic!("an image has three axes") };
        let actions = Space::Discrete { count: self.settings["model"]["actions"].as_u64().unwrap() as usize };
        let spec = EnvSpec::new("noise", Space::Image { frames, channels: 1, height, width }, actions);
        let config = ModelConfig::default()
            .channels(self.sizes("channels"))
            .kernel_sizes(self.sizes("kernel_sizes"))
            .strides(self.sizes("strides"))
            .paddings(self.sizes("paddings"))
            .hidden_sizes(self.sizes("hidden_sizes"))
            .dueling(self.settings["model"]["dueling"] == true);
        let mut model = config.init_q(&spec, Seed::new(0), device).unwrap();
        model.import(&self.group("target.")).unwrap();
        let mut agent = DqnAgent::new(model, &EpsilonGreedyConfig::default(), &spec, Seed::new(0)).unwrap();
        agent.online_mut().network_mut().import(&self.group("online.")).unwrap();
        agent
    }

    fn batch(&self, spec: &EnvSpec) -> Batch {
        let bytes = |key| self.values(key).iter().map(|&value| value as u8).collect::<Vec<_>>();
        let actions: Vec<i64> = self.values("batch.action").iter().map(|&action| action as i64).collect();
        let mut batch = Batch::new(spec, actions.len());
        batch.observation.values_mut().write(&bytes("batch.obs")).unwrap();
        batch.next_observation.values_mut().write(&bytes("batch.next_obs")).unwrap();
        batch.action.values_mut().write(&actions).unwrap();
        batch.reward = self.values("batch.return_").to_vec();
        let discount = self.number("discount").powf(self.number("n_step_return")) as f32;
        batch.discount = self.values("batch.done_n").iter().map(|done| (1.0 - done) * discount).collect();
        batch
    }

    fn loss(&self) -> Weighted {
        let config = DqnConfig::default().double(self.settings["algo"]["double_dqn"] == true);
        Weighted(
            config.huber_delta(self.number("delta_clip")).init().unwrap(),
            self.values("batch.is_weights").to_vec(),
        )
    }

    fn check(&self, device: &Device) {
        let mut agent = self.agent(device);
        let batch = self.batch(agent.spec());
        let minibatch = Minibatch::new(&batch, agent.spec(), device).unwrap();
        let Losses { losses, errors, .. } = self.loss().losses(&mut agent, &minibatch);
        assert_close("errors", &values(errors), self.values("expected.td_abs_errors"));
        let gradients = agent.online_mut().backward(&losses.mean());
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
        let replay = ReplayConfig::default().init(agent.spec(), 1, Returns::default(), Seed::new(0)).unwrap();
        let mut algorithm = OffPolicyConfig::default().init(self.loss(), adam.init().unwrap(), replay).unwrap();
        algorithm.update(&mut agent, &batch, 0).unwrap();
        let logged = Algorithm::<DqnAgent<QModel>>::metrics(&mut algorithm).take_summaries();
        assert_close("loss", &[logged[0].1.mean as f32], self.values("expected.loss"));
        assert_close("norm", &[logged[1].1.mean as f32], self.values("expected.grad_norm"));
        self.assert_tensors("after.", &agent);
    }

    fn assert_tensors(&self, prefix: &str, agent: &DqnAgent<QModel>) {
        let (found, expected) = (agent.weights().tensors, self.group(prefix));
        assert_eq!(found.entries.len(), expected.entries.len());
        for entry in &found.entries {
            assert_close(&format!("{prefix}{}", entry.key), &entry.values, &expected.get(&entry.key).unwrap().values);
        }
    }
}

/// DQN with the case's importance weights.
struct Weighted(Dqn, Vec<f32>);

impl Loss<DqnAgent<QModel>> for Weighted {
    fn losses(&self, agent: &mut DqnAgent<QModel>, batch: &Minibatch) -> Losses {
        let Losses { losses, errors, .. } = self.0.losses(agent, batch);
        Losses::new(losses * tensor(&self.1, [self.1.len(), 1], agent.device()), errors)
    }
}

fn assert_close(what: &str, found: &[f32], expected: &[f32]) {
    assert_eq!(found.len(), expected.len(), "{what}");
    for (found, expected) in found.iter().zip(expected) {
        assert!((found - expected).abs() < 1e-5, "{what}: {found} is not {expected}");
    }
}

#[test]
#[ignore = "reads the reference data"]
fn updates_match_rlpyts_on_each_device_and_instruction_set() {
    for case in ["dqn", "dqn_double_dueling_prioritized_nstep"].map(Case::read) {
        for device in ["cpu", "ndarray"].into_iter().flat_map(device) {
            Simd::available().into_iter().for_each(|simd| simd.force(|| case.check(&device)));
        }
    }
}
