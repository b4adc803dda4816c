//! The Q-network's names, layouts and files.

use rand::RngExt;
use rlburn_core::settings::Table;
use rlburn_core::{EnvSpec, Seed, Space, StateReader, StateWriter, Summary, Values};
use rlburn_models::burn::module::{Module, Param};
use rlburn_models::{
    Device, Entry, Init, ModelConfig, Network, Observation, QModel, QNetwork, StateDict, Tensor, Weights, WeightsFile,
    burn, soft_update, values,
};

fn screens(height: usize, width: usize) -> EnvSpec {
    EnvSpec::new("screens", Space::Image { frames: 4, channels: 1, height, width }, Space::Discrete { count: 6 })
}

fn build(config: &ModelConfig, spec: &EnvSpec, seed: u64) -> QModel {
    config.init_q(spec, Seed::new(seed), &Device::flex()).unwrap()
}

fn q(model: &QModel, spec: &EnvSpec, observations: Values<'_>) -> Vec<f32> {
    values(model.forward((&Observation::new(&spec.observation, observations, &Device::flex()).unwrap()).into()).q)
}

fn shapes(model: &QModel) -> Vec<String> {
    model.export().entries.iter().map(|entry| format!("{} {:?}", entry.key, entry.shape)).collect()
}

fn small() -> ModelConfig {
    ModelConfig::default().channels(vec![4, 5, 6]).hidden_sizes(vec![7])
}

#[test]
fn sizes_and_keys_are_rlpyts() {
    let rlpyt = ModelConfig::default().paddings(vec![0, 1, 1]);
    assert_eq!(build(&rlpyt, &screens(104, 80), 0).num_params(), 3_620_518);
    assert_eq!(build(&ModelConfig::default(), &screens(84, 84), 0).num_params(), 1_687_206);
    let dueling = shapes(&build(&rlpyt.dueling(true), &screens(104, 80), 0));
    let expected = [
        "conv.conv.4.weight [64, 64, 3, 3]",
        "conv.conv.4.bias [64]",
        "head.advantage_hidden.model.0.weight [512, 6912]",
        "head.advantage_hidden.model.0.bias [512]",
        "head.advantage_out.weight [6, 512]",
        "head.advantage_bias [1]",
        "head.value.model.0.weight [512, 6912]",
        "head.value.model.0.bias [512]",
        "head.value.model.2.weight [1, 512]",
        "head.value.model.2.bias [1]",
    ];
    assert_eq!(dueling[4..], expected);
}

fn entry(key: &str, shape: &[usize], values: &[f32]) -> Entry {
    Entry { key: key.into(), shape: shape.to_vec(), values: values.to_vec() }
}

/// Every weight is a different power of ten or of two, so any wrong axis or flattening changes the result.
#[test]
fn imported_weights_mean_what_they_mean_in_pytorch() {
    let image = Space::Image { frames: 2, channels: 1, height: 2, width: 3 };
    let spec = EnvSpec::new("tiny", image, Space::Discrete { count: 2 });
    let config =
        small().channels(vec![2]).kernel_sizes(vec![2]).strides(vec![1]).paddings(vec![0]).hidden_sizes(vec![]);
    let filters: Vec<f32> = (0..16).map(|index| if index < 8 { (1 << index) as f32 } else { 1.0 }).collect();
    let entries = vec![
        entry("conv.conv.0.weight", &[2, 2, 2, 2], &filters),
        entry("conv.conv.0.bias", &[2], &[0.0, 2.0]),
        entry("head.model.0.weight", &[2, 4], &[1.0, 10.0, 100.0, 1000.0, 0.0, 1.0, 0.0, 0.0]),
        entry("head.model.0.bias", &[2], &[0.0, 0.5]),
    ];
    let mut model = build(&config, &spec, 0);
    model.import(&StateDict { entries: entries.clone() }).unwrap();
    assert_eq!(model.export().entries, entries);
    // One white pixel, in the middle of the second plane's top row. The features are (32, 16, 3, 3).
    let pixels = [0, 0, 0, 0, 0, 0, 0, 255u8, 0, 0, 0, 0];
    assert_eq!(q(&model, &spec, Values::new(&pixels)), [3492.0, 16.5]);
}

#[test]
fn a_centred_network_exports_a_plain_one_with_the_same_outputs() {
    let (spec, mut rng) = (screens(44, 40), Seed::new(0).rng());
    let pixels: Vec<u8> = (0..2 * 4 * 44 * 40).map(|_| if rng.random_bool(0.8) { 87 } else { rng.random() }).collect();
    let (mut centred, mut plain) =
        (build(&small().centre(true).init(Init::Kaiming), &spec, 0), build(&small(), &spec, 1));
    centred.calibrate(Values::new(&pixels));
    // Kaiming's biases are 0, so a network that sees only zeros gives zeros.
    assert_eq!(q(&centred, &spec, Values::new(&[87u8; 4 * 44 * 40])), [0.0; 6]);

    plain.import(&centred.export()).unwrap();
    let (expected, found) = (q(&centred, &spec, Values::new(&pixels)), q(&plain, &spec, Values::new(&pixels)));
    assert!(expected.iter().any(|q| q.abs() > 0.01));
    assert!(expected.iter().zip(&found).all(|(expected, found)| (expected - found).abs() < 1e-5));

    let (mut bytes, mut restored) = (Vec::new(), build(&small().centre(true).init(Init::Kaiming), &spec, 2));
    centred.save_state(&mut StateWriter::new(&mut bytes)).unwrap();
    restored.restore_state(&mut StateReader::new(&mut &bytes[..])).unwrap();
    assert_eq!(q(&restored, &spec, Values::new(&pixels)), expected);
}

#[test]
fn first_weights_have_the_standard_deviation_that_their_scheme_names() {
    let spec = EnvSpec::new("wide", Space::symmetric(&[1.0; 200]), Space::Discrete { count: 100 });
    let std = |config: ModelConfig, key: &str| {
        let tensors = build(&config.hidden_sizes(vec![50]), &spec, 0).export();
        Summary::of(tensors.get(key).unwrap().values.iter().map(|&value| value.into())).std
    };
    let kaiming = ModelConfig::default().init(Init::Kaiming).output_scale(0.1);
    for (found, expected) in [
        (std(ModelConfig::default(), "model.0.weight"), (1.0f64 / 600.0).sqrt()),
        (std(kaiming.clone(), "model.0.weight"), 0.1),
        (std(kaiming, "model.2.weight"), 0.02),
    ] {
        assert!((found / expected - 1.0).abs() < 0.05, "{found} is not {expected}");
    }
}

#[test]
fn tau_weights_the_online_network() {
    let [mut target, online] = [0, 1].map(|seed| build(&small(), &screens(44, 40), seed));
    let flat = |model: &QModel| model.export().entries.into_iter().flat_map(|entry| entry.values).collect::<Vec<_>>();
    let expected: Vec<f32> =
        flat(&target).iter().zip(flat(&online)).map(|(own, online)| 0.25 * online + 0.75 * own).collect();
    soft_update(&mut target, &online, 0.25);
    soft_update(&mut target, &online, 0.0);
    assert_eq!(flat(&target), expected);
    soft_update(&mut target, &online, 1.0);
    assert_eq!(flat(&target), flat(&online));
}

#[test]
fn weights_that_do_not_fit_are_named_and_change_nothing() {
    let spec = screens(44, 40);
    let (mut model, good) = (build(&small(), &spec, 0), build(&small(), &spec, 1).export());
    let before = model.export();
    let wider = build(&small().hidden_sizes(vec![8]), &spec, 1).export();
    let cut = StateDict { entries: good.entries[..9].to_vec() };
    let longer = StateDict { entries: [good.entries, vec![entry("extra", &[1], &[0.0])]].concat() };
    for (tensors, message) in [
        (wider, "`head.model.0.weight` is [8, 12] in the weights, but [7, 12] in the network"),
        (cut, "the weights lack `head.model.2.bias` [6]"),
        (longer, "the weights have `extra` [1], but the network has not"),
    ] {
        assert_eq!(model.import(&tensors).unwrap_err().to_string(), message);
        assert_eq!(model.export(), before);
    }
}

#[test]
fn a_file_reads_back_unless_it_is_cut() {
    let (spec, folder) = (screens(44, 40), tempfile::tempdir().unwrap());
    let model = build(&small(), &spec, 0);
    let mut weights = Weights::new("dqn", [Table::new(), model.settings()], model.export(), &spec);
    weights.tensors.entries.sort_by(|one, other| one.key.cmp(&other.key));
    let (bytes, path) = (weights.to_bytes().unwrap(), folder.path().join("model.safetensors"));
    let read = |bytes: &[u8]| std::fs::write(&path, bytes).map(|()| Weights::read(&path)).unwrap();
    assert_eq!(read(&bytes).unwrap(), weights);
    assert!([0, 7, 100, bytes.len() - 1].iter().all(|&cut| read(&bytes[..cut]).is_err_and(|error| error.is_mistake())));
    assert!(weights.check_fits(&spec).is_ok() && weights.check_fits(&screens(84, 84)).is_err());
}

#[test]
fn impossible_shapes_are_refused_with_the_setting() {
    for (config, words) in [
        (small().strides(vec![4, 2]), "`model.strides` has 2 entries"),
        (small().kernel_sizes(vec![8, 4, 9]), "convolution 3"),
        (small().hidden_sizes(vec![0]), "`model.hidden_sizes`"),
        (small().hidden_sizes(vec![60_000; 2]), "past 268435456 weights"),
        (small().centre(true).paddings(vec![1, 0, 0]), "`model.centre`"),
    ] {
        let error = config.init_q(&screens(44, 40), Seed::new(0), &Device::flex()).unwrap_err();
        assert!(error.is_mistake() && error.to_string().contains(words), "{error}");
    }
}

/// A user's own, which shares only its name with one of our layers.
#[derive(Module, Debug)]
struct ConvLayer {
    weight: Param<Tensor<4>>,
}

impl Network for ConvLayer {}

impl ConvLayer {
    fn new(values: [f32; 16]) -> Self {
        Self { weight: Param::from_tensor(rlburn_models::tensor(&values, [2; 4], &Device::flex())) }
    }
}

#[test]
fn a_users_struct_keeps_its_layout_whatever_its_name_and_what_was_stored_by_name_still_loads() {
    let ours: [f32; 16] = std::array::from_fn(|index| index as f32);
    let exported = ConvLayer::new(ours).export();
    assert_eq!(exported.entries[0].values, ours);

    // 0.1.0 stored the axes in the order 3, 2, 0, 1.
    let by_name = [0, 4, 8, 12, 2, 6, 10, 14, 1, 5, 9, 13, 3, 7, 11, 15].map(|index| ours[index]);
    let mut checkpoint = Vec::new();
    let state = &mut StateWriter::new(&mut checkpoint);
    state.section("network", 1).and(state.settings(&())).unwrap();
    state.value(&vec![("weight", vec![2usize; 4])]).and(state.value(&by_name[..])).unwrap();
    let mut restored = ConvLayer::new([0.0; 16]);
    restored.restore_state(&mut StateReader::new(&mut &checkpoint[..])).unwrap();
    assert_eq!(restored.export(), exported);

    let path = tempfile::NamedTempFile::new().unwrap();
    for (values, has_checksum) in [(ours, true), (by_name, false)] {
        let weights = Weights::new("dqn", Default::default(), ConvLayer::new(values).export(), &screens(44, 40));
        let mut bytes = weights.to_bytes().unwrap();
        if !has_checksum {
            let start = bytes.windows(2).position(|pair| pair == br#"{\"#).unwrap() + 1;
            let end = start + bytes[start..].iter().position(|byte| *byte == b',').unwrap();
            bytes[start..=end].fill(b' ');
        }
        std::fs::write(&path, bytes).unwrap();
        let mut loaded = ConvLayer::new([0.0; 16]);
        WeightsFile::read(&path).unwrap().load_all(&mut loaded).unwrap();
        assert_eq!(loaded.export(), exported);
    }
}

/// The checkpoint is edited, since few processors can build a network in bf16.
#[test]
fn a_network_is_not_restored_in_another_precision() {
    let mut model = build(&small(), &screens(44, 40), 0);
    let mut saved = Vec::new();
    model.save_state(&mut StateWriter::new(&mut saved)).unwrap();
    let place = saved.windows(3).position(|bytes| bytes == b"f32").unwrap();
    saved[place..place + 3].copy_from_slice(b"f16");
    let refusal = model.restore_state(&mut StateReader::new(&mut &saved[..])).unwrap_err();
    assert!(refusal.to_string().contains("`model.precision` was \"f16\" when saved"));
}
