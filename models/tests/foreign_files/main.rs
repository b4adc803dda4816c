//! Weights that other programs wrote, or that were damaged.

mod checksum;
mod functions;
mod prefixes;

use std::fs;
use std::path::{Path, PathBuf};

use rand::RngExt;
use rlburn_core::{EnvSpec, Seed, Space, Values};
use rlburn_models::{
    Device, Entry, Hints, History, ModelConfig, Network, Observation, QInput, QModel, QNetwork, Weights, WeightsFile,
    device, values,
};
use safetensors::tensor::TensorView;
use serde_json::Value;

fn screens([height, width]: [usize; 2]) -> EnvSpec {
    EnvSpec::new("screens", Space::Image { frames: 4, channels: 1, height, width }, Space::Discrete { count: 6 })
}

fn small() -> ModelConfig {
    ModelConfig::default().channels(vec![4, 5, 6]).hidden_sizes(vec![7])
}

fn build(config: &ModelConfig, frame: [usize; 2], seed: u64) -> QModel {
    config.init_q(&screens(frame), Seed::new(seed), &Device::flex()).unwrap()
}

/// The tensors, as a safetensors file with no metadata.
fn save(entries: &[Entry]) -> WeightsFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    let views = entries.iter().map(|Entry { key, shape, values }| {
        (key, TensorView::new(safetensors::Dtype::F32, shape.clone(), bytemuck::cast_slice(values)).unwrap())
    });
    fs::write(file.path(), safetensors::serialize(views, None).unwrap()).unwrap();
    WeightsFile::read(file.path()).unwrap()
}

/// A file with each of the model's tensors under every key that `rename` gives it.
fn foreign(model: &QModel, rename: impl Fn(&str) -> Vec<String>) -> WeightsFile {
    let copies = |entry: Entry| rename(&entry.key).into_iter().map(move |key| Entry { key, ..entry.clone() });
    save(&Vec::from_iter(model.export().entries.into_iter().flat_map(copies)))
}

#[test]
fn every_combination_is_recognised_from_its_keys_and_shapes() {
    for bits in 0..64 {
        let [dueling, categorical, noisy, recurrent, is_tall, is_deep] =
            [0, 1, 2, 3, 4, 5].map(|bit| bits >> bit & 1 == 1);
        let (frame, paddings) = if is_tall { ([104, 80], vec![0, 1, 1]) } else { ([84, 84], vec![0; 3]) };
        let mut config = small().dueling(dueling).categorical(categorical).noisy(noisy).paddings(paddings);
        config.hidden_sizes.extend(is_deep.then_some(3));
        if recurrent {
            config = config.recurrent(true).fc_size(9).lstm_size(8);
        }
        let (original, mut copy) = (build(&config, frame, 0), build(&config, frame, 1));
        let file = foreign(&original, |key| vec![format!("agent_state_dict.model.module.{key}")]);
        let found = file.recognise(&Hints::default()).unwrap();
        assert_eq!((found.model, found.observation, found.actions), (config, screens(frame).observation, 6));
        file.load_all(&mut copy).unwrap();
        assert!(copy.export() == original.export());
    }
}

#[test]
fn convolutions_load_from_under_any_prefix_and_leave_the_head() {
    let (original, fresh) = (build(&small(), [84, 84], 0), build(&small(), [84, 84], 1));
    let as_sb3 = |key: &str| {
        ["q_net", "q_net_target"].map(|net| key.replace("conv.conv", &format!("{net}.cnn")).replace("head", net)).into()
    };
    let (file, mut model) = (foreign(&original, as_sb3), fresh.clone());
    let refusal = file.load_conv(Some("cnn"), &mut model).unwrap_err().to_string();
    assert!(refusal.contains("name one of `q_net.cnn`, `q_net_target.cnn`"), "{refusal}");

    file.load_conv(Some("q_net"), &mut model).unwrap();
    assert!(model.export().under("conv.") == original.export().under("conv."));
    assert!(model.export().under("head.") == fresh.export().under("head."));

    let numbered = foreign(&fresh, |key| vec![key.replace("conv.conv.", "conv")]);
    numbered.load_conv(Some("conv"), &mut model).unwrap();
    assert!(model.export() == fresh.export());
}

#[test]
fn convolutions_that_do_not_all_fit_change_nothing() {
    let mut model = build(&small(), [84, 84], 0);
    let before = model.export();
    let wider = foreign(&build(&small().channels(vec![4, 5, 9]), [84, 84], 1), |key| vec![key.into()]);
    let pooled = |key: &str| vec![key.replace("conv.4", "conv.6").replace("conv.2", "conv.3")];
    for (file, words) in [
        (wider, "`conv.conv.4.weight` is [9, 5, 3, 3] in the weights, but [6, 5, 3, 3] in the network"),
        (foreign(&build(&small(), [84, 84], 1), pooled), "max-pooling"),
    ] {
        let refusal = file.load_conv(None, &mut model).unwrap_err();
        assert!(refusal.is_mistake() && refusal.to_string().contains(words), "{refusal}");
        assert!(model.export() == before);
    }
}

/// `{"w": tensor([1.5, -2.0]), "trap": os.mkdir(path)}`, in PyTorch's older container.
fn pickle_with_a_trap(path: &Path) -> Vec<u8> {
    let text = |text: &str| [&b"X"[..], &(text.len() as u32).to_le_bytes(), text.as_bytes()].concat();
    let storage =
        [&b"("[..], &text("storage"), b"ctorch\nFloatStorage\n", &text("0"), &text("cpu"), b"K\x02NtQ"].concat();
    let tensor = [&b"ctorch._utils\n_rebuild_tensor_v2\n("[..], &storage, b"K\x00K\x02\x85K\x01\x85\x89}tR"].concat();
    let trap = [&b"cos\nmkdir\n"[..], &text(path.to_str().unwrap()), b"\x85R"].concat();
    let pickles = [
        b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19".to_vec(),
        b"M\xe9\x03".to_vec(),
        [&b"}"[..], &text("little_endian"), b"\x88s"].concat(),
        [&b"}("[..], &text("w"), &tensor, &text("trap"), &trap, b"u"].concat(),
        [&b"]"[..], &text("0"), b"a"].concat(),
    ];
    let pickles = pickles.map(|pickle| [&b"\x80\x02"[..], &pickle, b"."].concat()).concat();
    [&pickles[..], &2i64.to_le_bytes(), bytemuck::cast_slice(&[1.5f32, -2.0])].concat()
}

#[test]
fn a_pickle_is_read_and_never_executed() {
    let folder = tempfile::tempdir().unwrap();
    let (path, trap) = (folder.path().join("params.pkl"), folder.path().join("executed"));
    let bytes = pickle_with_a_trap(&trap);
    let read = |bytes: &[u8]| fs::write(&path, bytes).map(|()| WeightsFile::read(&path)).unwrap();
    assert_eq!(
        read(&bytes).unwrap().network().entries,
        [Entry { key: "w".into(), shape: vec![2], values: vec![1.5, -2.0] }]
    );
    assert!(!trap.exists());
    assert!((0..bytes.len()).all(|cut| read(&bytes[..cut]).is_err_and(|error| error.is_mistake())));
}

#[test]
fn any_damage_to_a_file_is_at_worst_a_refusal() {
    let (file, mut rng) = (tempfile::NamedTempFile::new().unwrap(), Seed::new(0).rng());
    let model = build(&small().channels(vec![1; 3]).hidden_sizes(vec![1]).dueling(true), [84, 84], 0);
    let ours = Weights::new("dqn", Default::default(), model.export(), &screens([84, 84])).to_bytes().unwrap();
    for whole in [ours, pickle_with_a_trap(Path::new("never"))] {
        for _ in 0..1500 {
            let mut bytes = whole.clone();
            bytes[rng.random_range(0..whole.len())] =
                if rng.random() { rng.random() } else { rng.random_range(b'0'..=b'9') };
            fs::write(&file, bytes).unwrap();
            let mut target = model.clone();
            let load = |file: WeightsFile| file.recognise(&Hints::default()).and_then(|_| file.load_all(&mut target));
            if let Err(error) = WeightsFile::read(&file).and_then(load) {
                assert!(error.is_mistake() && target.export() == model.export(), "{error}");
            }
        }
    }
}

fn numbers(value: &Value) -> Vec<f32> {
    let number = || vec![value.as_f64().unwrap() as f32];
    value.as_array().map_or_else(number, |items| items.iter().flat_map(numbers).collect())
}

#[test]
#[ignore = "reads the reference data"]
fn rlpyts_recurrent_network_carries_its_state_action_and_reward_into_a_second_step() {
    let folder = PathBuf::from(std::env::var_os("RLBURN_FIXTURES").expect("set RLBURN_FIXTURES")).join("checkpoints");
    let expected: Value = serde_json::from_slice(&fs::read(folder.join("r2d1.json")).unwrap()).unwrap();
    let [actions, rewards, expected] =
        ["prev_action", "prev_reward", "q"].map(|key| numbers(&expected["second_step"][key]));
    let actions: Vec<i64> = actions.into_iter().map(|action| action as i64).collect();
    let (file, npy) =
        (WeightsFile::read(folder.join("r2d1.pkl")).unwrap(), fs::read(folder.join("r2d1.obs.npy")).unwrap());
    let found = file.recognise(&Hints::default()).unwrap();
    let spec = EnvSpec::new("screens", found.observation, Space::Discrete { count: found.actions });
    let pixels = &npy[npy.len() - actions.len() * spec.observation.elements()..];

    for device in ["cpu", "ndarray"].into_iter().flat_map(device) {
        let mut model = found.model.init_q(&spec, Seed::new(0), &device).unwrap();
        file.load_all(&mut model).unwrap();
        let observation = Observation::new(&spec.observation, Values::new(pixels), &device).unwrap();
        let state = model.forward((&observation).into()).state.unwrap();
        let history = History::new(Values::new(&actions), &rewards, found.actions, state).unwrap();
        let q = values(model.forward(QInput::after(&history, &observation)).q);
        assert!(q.len() == expected.len() && q.iter().zip(&expected).all(|(q, expected)| (q - expected).abs() < 1e-4));
    }
}
