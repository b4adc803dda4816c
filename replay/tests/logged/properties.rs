//! What holds of the readers for seeded random input: any valid form is read, and any damage is read whole or refused.

use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lz4_flex::frame::{FrameDecoder, FrameEncoder};
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use rlburn_core::{EnvSpec, Rng, Seed, Space};
use rlburn_replay::DatasetConfig;
use serde_json::{Value, json};

use crate::layouts::{of_policy, steps_of, under_value};
use crate::packed::{OBSERVATIONS, packed};
use crate::{assert_refused, contents, line, read, read_with};

fn pack(pickle: &[u8]) -> String {
    let mut encoder = FrameEncoder::new(Vec::new());
    encoder.write_all(pickle).unwrap();
    BASE64_STANDARD.encode(encoder.finish().unwrap())
}

fn pickle_of(packed: &str) -> Vec<u8> {
    let mut pickle = Vec::new();
    FrameDecoder::new(&BASE64_STANDARD.decode(packed).unwrap()[..]).read_to_end(&mut pickle).unwrap();
    pickle
}

/// The pickle of `frombuffer(bytes, uint8).reshape(shape).transpose(axes)`.
fn transposed(bytes: &[u8], shape: &[usize], axes: &[usize]) -> Vec<u8> {
    let int = |value: &usize| [&b"J"[..], &(*value as u32).to_le_bytes()].concat();
    let tuple = |values: &[usize]| [b"(".to_vec(), values.iter().flat_map(int).collect(), b"t".to_vec()].concat();
    [
        &b"\x80\x05cnumpy._core.numeric\n_frombuffer\n(B"[..],
        &(bytes.len() as u32).to_le_bytes(),
        bytes,
        b"cnumpy\ndtype\n\x8c\x02u1\x85RK\x03\x8c\x01|\x86b",
        &tuple(shape),
        b"\x8c\x01K",
        &tuple(axes),
        b"tR.",
    ]
    .concat()
}

/// Makes a few changes, each of which sets a byte, cuts out or repeats some, or inserts one of the `words`.
fn damage(original: &[u8], words: &[&[u8]], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..rng.random_range(1..=3) {
        let start = rng.random_range(0..bytes.len());
        let range = start..bytes.len().min(start + rng.random_range(0..8));
        let replacement = match rng.random_range(0..4) {
            0 => [&[rng.random()], &bytes[range.clone()][range.len().min(1)..]].concat(),
            1 => Vec::new(),
            2 => bytes[range.clone()].repeat(2),
            _ => words.choose(rng).unwrap().to_vec(),
        };
        bytes.splice(range, replacement);
    }
    bytes
}

/// Each text gives a data set that keeps its promises, or a refusal that names the file. Both must happen.
fn assert_read_or_refused(texts: impl Iterator<Item = Vec<u8>>) {
    let mut read_count = 0;
    let mut refused_count = 0;
    for text in texts {
        let shown = String::from_utf8_lossy(&text);
        match read(&text) {
            Ok(data) => {
                let seen = data.observations(0..data.distinct_observations());
                let actions = data.actions().values().as_slice::<i64>().unwrap();
                assert!(seen.values().as_slice::<f32>().unwrap().iter().all(|value| value.is_finite()), "{shown}");
                assert!(
                    actions.len() == data.steps().len() && actions.iter().all(|own| (0..2).contains(own)),
                    "{shown}"
                );
                assert!(data.steps().iter().all(|step| step.reward.is_finite()), "{shown}");
                read_count += 1;
            }
            Err(error) => {
                assert!(error.is_mistake() && error.to_string().contains("log.json"), "{error}: {shown}");
                refused_count += 1;
            }
        }
    }
    assert!(read_count > 20 && refused_count > 20, "{read_count} were read, and {refused_count} refused");
}

#[test]
fn a_damaged_pickle_is_read_or_refused() {
    let words: [&[u8]; 10] =
        [b"J\xff\xff\xff\x7f", b"K\0", b"(", b"t", b"h\x01", b"\x94", b"R", b"b", b"\x87", b"\x8a\x08"];
    let pickles = OBSERVATIONS.map(|name| pickle_of(&packed(name)));
    let mut rng = Seed::new(0).rng();
    assert_read_or_refused((0..1500).map(|_| {
        let pickle = damage(pickles.choose(&mut rng).unwrap(), &words, &mut rng);
        line(json!({ "obs": pack(&pickle) })).into_bytes()
    }));
}

#[test]
fn a_damaged_file_is_read_or_refused() {
    let words = ["[", "]", "[]", "{}", ",", "\"", "\\", "\n", "null", "NaN", "-1", "1e308", "18446744073709551615"];
    let clean = line(json!({}));
    let files = [
        steps_of(&clean).join("\n"),
        under_value(&of_policy("cart", &clean)),
        line(json!({ "obs": packed("protocol 5"), "eps_id": packed("names") })),
        clean,
    ];
    let mut rng = Seed::new(0).rng();
    assert_read_or_refused(
        (0..1500).map(|_| damage(files.choose(&mut rng).unwrap().as_bytes(), &words.map(str::as_bytes), &mut rng)),
    );
}

#[test]
fn an_array_in_any_order_of_axes_is_read_by_its_indices() {
    let mut rng = Seed::new(0).rng();
    for _ in 0..200 {
        let stored = Vec::from_iter((0..rng.random_range(1..=4)).map(|_| rng.random_range(1..=4usize)));
        let mut axes = Vec::from_iter(0..stored.len());
        axes.shuffle(&mut rng);
        // Each element holds its own place in memory.
        let bytes = Vec::from_iter((0..stored.iter().product()).map(|place: usize| place as u8));
        let mut expected = vec![0];
        for &axis in &axes {
            let stride: usize = stored[axis + 1..].iter().product();
            expected =
                expected.iter().flat_map(|start| (0..stored[axis]).map(move |index| start + index * stride)).collect();
        }

        let steps = stored[axes[0]];
        let spec =
            EnvSpec::new("any", Space::symmetric(&vec![255.0; bytes.len() / steps]), Space::Discrete { count: 1 });
        let seen = pack(&transposed(&bytes, &stored, &axes));
        let zeros = vec![0; steps];
        let text = json!({ "obs": seen, "new_obs": seen, "actions": zeros, "rewards": zeros, "dones": zeros });
        let data = read_with(&DatasetConfig::default(), &spec, text.to_string()).unwrap();
        let seen = data.observations(data.steps().iter().map(|step| step.observation));
        let found = Vec::from_iter(seen.values().as_slice::<f32>().unwrap().iter().map(|&place| place as usize));
        assert_eq!(found, expected, "{stored:?} as {axes:?}");
    }
}

#[test]
fn steps_may_be_cut_into_lines_of_any_layouts() {
    let mut rng = Seed::new(0).rng();
    let step = |index: usize| {
        json!({
            "eps_id": index / 5, "obs": [index, 0], "new_obs": [index + 1, 0], "actions": rng.random_range(0..2),
            "rewards": rng.random_range(-9..9), "dones": index % 5 == 4,
        })
    };
    let steps = Vec::from_iter((0..30).map(step));
    let batch = |steps: &[Value]| {
        let column = |name: &String| (name.clone(), Value::from_iter(steps.iter().map(|step| step[name].clone())));
        Value::from_iter(steps[0].as_object().unwrap().keys().map(column)).to_string()
    };
    let expected = contents(&read(batch(&steps)).unwrap());
    for _ in 0..100 {
        let lines = steps.chunks(rng.random_range(1..8)).map(batch).map(|batch| match rng.random_range(0..4) {
            0 => steps_of(&batch).join("\n"),
            1 => under_value(&batch),
            2 => of_policy("default_policy", &batch),
            _ => batch,
        });
        let text = Vec::from_iter(lines).join("\n");
        assert_eq!(contents(&read(&text).unwrap()), expected, "{text}");
    }
}

#[test]
fn shapes_and_nesting_past_any_bound_are_refused() {
    const HUGE: usize = i32::MAX as usize;
    let with_rewards = |pickle: &[u8]| read(line(json!({ "rewards": pack(pickle) })));
    assert_refused(with_rewards(&transposed(&[], &[0, HUGE, HUGE, HUGE], &[0, 1, 2, 3])), "is damaged: it has 0 bytes");
    assert_refused(with_rewards(&transposed(&[], &[HUGE, 0], &[0, 1])), "past the limit of 16777216 for a line");
    assert_refused(with_rewards(&transposed(&[1, 2, 3], &[3, 1], &[0, 0])), "[0, 0] is no order of the axes");
    assert_refused(
        with_rewards(&[&b"\x80\x02N"[..], &[0x85; 100_000], b"."].concat()),
        "what the pickle of plain data does not",
    );
    for opening in ["[", r#"{"value":"#, r#"{"policy_batches":{"a":"#] {
        assert_refused(read(format!(r#"{{"obs":{}"#, opening.repeat(100_000))), "is not one whole JSON object");
    }
}
