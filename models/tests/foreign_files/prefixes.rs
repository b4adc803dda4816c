//! Networks under the keys that other libraries and wrappers give them.

use rlburn_core::{EnvSpec, Seed, Space};
use rlburn_models::burn::module::Module;
use rlburn_models::{
    Device, Entry, Hints, Init, Initializer, Linear, ModelConfig, Network, QModel, Recognition, StateDict, WeightsFile,
    burn,
};

use crate::{build, save, small};

const CNN: [&str; 5] = ["conv.conv.0", "conv.conv.2", "conv.conv.4", "head.model.0", "head.model.2"];
const MLP: [&str; 3] = ["model.0", "model.2", "model.4"];

fn mlp(seed: u64) -> QModel {
    let spec = EnvSpec::new("robot", Space::symmetric(&[1.0; 4]), Space::Discrete { count: 2 });
    ModelConfig::default().hidden_sizes(vec![8, 8]).init_q(&spec, Seed::new(seed), &Device::flex()).unwrap()
}

/// The model's tensors, with its `layers` called by the words of `names`, each after `prefix`.
fn renamed(model: &QModel, layers: &[&str], prefix: &str, names: &str) -> Vec<Entry> {
    let tensors = model.export();
    let named = layers.iter().zip(names.split(' '));
    StateDict::join(named.map(|(layer, name)| (format!("{prefix}{name}"), tensors.under(&format!("{layer}."))))).entries
}

fn zeros(key: &str, shape: &[usize]) -> Entry {
    Entry { key: key.into(), shape: shape.into(), values: vec![0.0; shape.iter().product()] }
}

/// Dense layers, each given as its name, its inputs and its outputs.
fn dense(layers: &[(&str, usize, usize)]) -> Vec<Entry> {
    let tensors = |&(name, inputs, outputs): &(&str, usize, usize)| {
        [zeros(&format!("{name}.weight"), &[outputs, inputs]), zeros(&format!("{name}.bias"), &[outputs])]
    };
    layers.iter().flat_map(tensors).collect()
}

/// Loads the file into the network that it is recognised as.
fn load(file: &WeightsFile) -> (Recognition, StateDict) {
    let found = file.recognise(&Hints::default()).unwrap();
    let spec = EnvSpec::new("file", found.observation.clone(), Space::Discrete { count: found.actions });
    let mut model = found.model.init_q(&spec, Seed::new(9), &Device::flex()).unwrap();
    file.load_all(&mut model).unwrap();
    (found, model.export())
}

#[track_caller]
fn assert_refused(entries: &[Entry], words: &str) {
    let error = save(entries).recognise(&Hints::default()).unwrap_err();
    assert!(error.is_mistake() && error.to_string().contains(words), "{error}");
}

#[test]
fn an_mlp_loads_under_any_names() {
    let model = mlp(0);
    for (prefix, names) in [
        ("", "0 2 4"),
        ("", "1 4 7"),
        ("_orig_mod.model.", "0 2 4"),
        ("module._orig_mod.net.", "0 2 4"),
        ("state_dict.net._orig_mod.net.", "0 2 4"),
        ("model_state_dict.module.", "fc1 fc2 fc3"),
        ("model.model.model.", "0 2 4"),
        ("layers.", "0 1 2"),
        ("", "layer8 layer9 layer10"),
        ("policy.", "input hidden a_output"),
        ("", "encoder.0 encoder.2 head"),
        ("", "model.fc1 model.fc2 head"),
    ] {
        let (found, tensors) = load(&save(&renamed(&model, &MLP, prefix, names)));
        assert!(tensors == model.export(), "{prefix}{names}");
        assert_eq!(found.assumed, ["model.activation"]);
        assert!(found.notes[0].contains(&format!("{}.weight`, of", names.rsplit(' ').next().unwrap())), "{found:?}");
    }
}

#[test]
fn a_cnn_loads_under_any_names_whole_or_in_part() {
    let model = build(&small(), [84, 84], 0);
    for (prefix, names) in [
        ("_orig_mod.", "conv.conv.0 conv.conv.2 conv.conv.4 head.model.0 head.model.2"),
        ("agent.net.", "conv._orig_mod.conv.0 conv._orig_mod.conv.2 conv._orig_mod.conv.4 head.model.0 head.model.2"),
        ("network.", "0 2 4 7 9"),
        ("q_net.", "features.cnn.0 features.cnn.2 features.cnn.4 features.linear.0 q_net.0"),
        ("model.net.", "0.0 0.2 0.4 1 3"),
        ("", "conv1 conv2 conv3 fc4 head"),
    ] {
        let file = save(&renamed(&model, &CNN, prefix, names));
        assert!(load(&file).1 == model.export(), "{prefix}{names}");
        let mut other = build(&small(), [84, 84], 1);
        file.load_conv(None, &mut other).unwrap();
        assert!(other.export().under("conv.") == model.export().under("conv."), "{prefix}{names}");
    }
}

#[test]
fn the_online_network_is_taken_and_its_target_named() {
    for (online, target) in [
        ("q_net.q_net", "q_net_target"),
        ("model.model.model", "model_old"),
        ("z", "a_target"),
        ("policy_net", "targetNet"),
    ] {
        let entries = [
            renamed(&mlp(0), &MLP, &format!("{online}."), "0 2 4"),
            renamed(&mlp(1), &MLP, &format!("{target}.net."), "0 2 4"),
            vec![zeros("loss", &[]), zeros("optim.state.0.exp_avg", &[8, 4]), zeros("episode_rewards", &[9])],
        ];
        let (found, tensors) = load(&save(&entries.concat()));
        assert!(tensors == mlp(0).export(), "{online}");
        assert!(found.notes.len() == 1 && found.notes[0].contains(&format!("`{target}` is a target")), "{found:?}");
    }
}

#[test]
fn a_support_in_the_file_makes_the_network_categorical() {
    let mut entries = dense(&[("model_weights.network.0", 4, 8), ("model_weights.network.2", 8, 6)]);
    entries.push(Entry { values: vec![-100.0, 0.0, 100.0], ..zeros("model_weights.atoms", &[3]) });
    let Recognition { model, actions, assumed, .. } = load(&save(&entries)).0;
    assert_eq!(
        model,
        ModelConfig::default().hidden_sizes(vec![8]).categorical(true).atoms(3).v_min(-100.0).v_max(100.0)
    );
    assert!(actions == 2 && assumed == ["model.activation"]);
}

#[test]
fn a_tensor_beside_a_checkpoints_network_is_a_warning() {
    let entries = [renamed(&mlp(0), &MLP, "state_dict.model.", "0 2 4"), vec![zeros("obs_rms.mean", &[4])]].concat();
    let (found, tensors) = load(&save(&entries));
    assert!(tensors == mlp(0).export());
    assert!(found.notes[1].starts_with("warning:") && found.notes[1].contains("`obs_rms.mean`"), "{found:?}");
}

#[test]
fn what_is_not_one_sequence_of_layers_is_refused_with_the_cause() {
    let with = |extra: &[Entry]| [&dense(&[("net.0", 4, 8), ("net.3", 8, 2)])[..], extra].concat();
    let batch_norm = ["weight", "bias", "running_mean"].map(|name| zeros(&format!("net.1.{name}"), &[8]));
    assert_refused(&with(&batch_norm), "`net.1.running_mean` [8] is a BatchNorm's");
    assert_refused(&with(&batch_norm[..2]), "`net.1.weight` [8] is a normalisation layer's");
    assert_refused(&with(&[zeros("obs_mean", &[4])]), "`obs_mean` [4] is not the weight or bias");
    assert_refused(&with(&[zeros("scale", &[])]), "`scale` [] is not the weight or bias");
    assert_refused(&with(&[zeros("log_std", &[2])]), "an actor");
    assert_refused(&with(&[zeros("net.5.weight", &[2, 2])]), "`net.5.weight` [2, 2] has no bias");
    assert_refused(&with(&dense(&[("module.net.0", 4, 8)])), "twice");

    for (layers, words) in [
        (&[("actor.0", 4, 8), ("actor.2", 8, 2), ("critic", 4, 1)][..], "`actor` (4 → 2), `critic` (4 → 1)"),
        // With as many actions as inputs, one would fit after the other.
        (&[("actor", 4, 4), ("critic", 4, 1)], "an actor and a critic"),
        (&[("q1.0", 4, 8), ("q1.2", 8, 4), ("q2.0", 4, 8), ("q2.2", 8, 4)], "several networks or one"),
        (&[("torso", 4, 8), ("value", 8, 1), ("advantage", 8, 2)], "one that branches"),
        (&[("fc1", 4, 8), ("fc2", 9, 2)], "`fc1` has 8 outputs, but `fc2` has 9 inputs"),
        (&[("0", 4, 8), ("1", 8, 2)], "no activation between `0` and `1`"),
        (&[("0", 4, 8), ("4", 8, 2)], "more than an activation"),
        (&[("quantile_net.0", 4, 400)], "quantiles"),
    ] {
        assert_refused(&dense(layers), words);
    }
    let cnn = build(&small(), [84, 84], 0);
    assert_refused(&renamed(&cnn, &CNN, "", "0 3 6 9 11"), "max-pooling");
}

#[test]
fn convolutions_are_not_taken_without_their_batch_norm() {
    let mut model = build(&small(), [84, 84], 0);
    let mut entries = renamed(&model, &CNN, "", "conv1 conv2 conv3 fc4 head");
    entries.push(zeros("bn1.running_mean", &[4]));
    let refusal = save(&entries).load_conv(Some("conv"), &mut model).unwrap_err().to_string();
    assert!(refusal.contains("`bn1.running_mean` [4] is a BatchNorm's"), "{refusal}");
}

#[test]
fn of_an_actors_and_a_critics_convolutions_only_shared_ones_are_taken_unasked() {
    let actor = build(&small(), [84, 84], 0);
    let both = |critic| save(&[renamed(&actor, &CNN, "pi.", "0 2 4"), renamed(critic, &CNN, "vf.", "0 2 4")].concat());
    let other = build(&small(), [84, 84], 1);
    assert_eq!(both(&actor).convolutions(None).unwrap(), ["pi.0.", "pi.2.", "pi.4."]);
    assert!(both(&other).convolutions(None).unwrap_err().to_string().contains("name one of `pi`, `vf`"));
}

#[derive(Module, Debug)]
struct OwnNetwork {
    fc1: Linear,
}

impl Network for OwnNetwork {}

#[test]
fn a_network_with_keys_of_its_own_loads_by_those() {
    let build = |seed| {
        let mut initializer = Initializer::new(Init::Pytorch, Seed::new(seed), &Device::flex());
        OwnNetwork { fc1: Linear::new(3, 2, 1.0, &mut initializer).unwrap() }
    };
    let tensors = build(0).export();
    for entries in [tensors.entries.clone(), StateDict::join([("_orig_mod", tensors.clone())]).entries] {
        let mut network = build(1);
        save(&entries).load_all(&mut network).unwrap();
        assert!(network.export() == tensors);
    }
}
