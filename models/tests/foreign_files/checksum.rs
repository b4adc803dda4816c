//! Damage to a file that rlburn wrote.

use std::io::{Seek, Write};

use rlburn_core::settings::Table;
use rlburn_core::{EnvSpec, Seed, Space};
use rlburn_models::{Activation, Device, ModelConfig, Network, Weights, WeightsFile};

fn weights(config: ModelConfig) -> Weights {
    let spec = EnvSpec::new("robot", Space::symmetric(&[1.0; 2]), Space::Discrete { count: 2 });
    let model = config.hidden_sizes(vec![2]).init_q(&spec, Seed::new(0), &Device::flex()).unwrap();
    Weights::new("dqn", [Table::new(), model.settings()], model.export(), &spec)
}

#[test]
fn every_flipped_bit_gives_a_refusal_a_warning_or_the_same_weights() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let mut read = |bytes: &[u8]| {
        file.rewind().and_then(|()| file.write_all(bytes)).unwrap();
        WeightsFile::read(&file)
    };
    let bytes = weights(ModelConfig::default()).to_bytes().unwrap();
    let whole = read(&bytes).unwrap();
    assert_eq!(whole.warning(), None);

    let mut warnings = 0;
    for bit in 0..8 * bytes.len() {
        let mut flipped = bytes.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        match read(&flipped) {
            Err(error) => assert!(error.is_mistake() && !error.to_string().contains("this release"), "{bit}: {error}"),
            Ok(found) if found.warning().is_some() => warnings += 1,
            Ok(found) => assert!(found.own() == whole.own() && found.network() == whole.network(), "{bit}"),
        }
    }
    let values: usize = whole.network().entries.iter().map(|entry| entry.values.len()).sum();
    assert!(warnings > 32 * values);
}

#[test]
fn the_order_of_the_tensors_changes_no_byte() {
    let mut weights = weights(ModelConfig::default());
    let bytes = weights.to_bytes().unwrap();
    weights.tensors.entries.reverse();
    assert!(weights.to_bytes().unwrap() == bytes);
}

/// Release 0.1.0 refuses a file with a setting that it lacks.
#[test]
fn a_file_with_default_settings_has_only_those_of_format_1() {
    let settings = "atoms categorical centre channels dueling fc_size hidden_sizes init kernel_sizes lstm_size \
        noise_scale noisy normalize_conv_out output_scale paddings precision recurrent stop_conv_grad strides v_max \
        v_min layer_norm";
    let stored = weights(ModelConfig::default()).model;
    assert!(stored.keys().all(|key| settings.split_whitespace().any(|known| known == key)), "{stored:?}");
    assert_eq!(weights(ModelConfig::default().activation(Activation::Tanh)).model["activation"], "tanh");
}
