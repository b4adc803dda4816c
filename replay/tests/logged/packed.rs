//! Compressed columns. Those in `packed.json` were made for these tests, with Python's `lz4` and, unless a name
//! says otherwise, NumPy 2.

use rlburn_core::{EnvSpec, Space};
use rlburn_replay::DatasetConfig;
use serde_json::{Value, json};

use crate::{assert_refused, contents, line, read, read_with};

pub(crate) fn packed(name: &str) -> String {
    serde_json::from_str::<Value>(include_str!("packed.json")).unwrap()[name].as_str().unwrap().into()
}

/// The column `obs` of [`line`], in each form that it may be packed in.
pub(crate) const OBSERVATIONS: [&str; 12] = [
    "protocol 2",
    "protocol 3",
    "protocol 4",
    "protocol 5",
    "NumPy 1, protocol 5",
    "Python 2",
    "Ray 0.8",
    "float16",
    "big-endian float64",
    "Fortran, protocol 4",
    "Fortran, protocol 5",
    "packed rows",
];

#[test]
fn a_packed_column_means_what_a_plain_one_does() {
    let plain = contents(&read(line(json!({ "rewards": [-1, 0, 1] }))).unwrap());
    for name in OBSERVATIONS {
        let columns = json!({ "obs": packed(name), "rewards": packed("int8"), "dones": packed("bool") });
        assert_eq!(contents(&read(line(columns)).unwrap()), plain, "{name}");
    }
}

#[test]
fn each_row_may_be_packed_by_itself() {
    let rows = ["row 0", "row 1", "row 2"].map(packed);
    assert_eq!(contents(&read(line(json!({ "obs": rows }))).unwrap()), contents(&read(line(json!({}))).unwrap()));
    let unlike = ["row 0", "row 1", "int8"].map(packed);
    assert_refused(read(line(json!({ "obs": unlike }))), "column `obs`, row 3: it is ragged");

    let step = |seen: Value, action: Value| {
        let columns = json!({ "obs": seen, "new_obs": [0, 0], "actions": action, "rewards": 1, "dones": true });
        contents(&read(columns.to_string()).unwrap())
    };
    assert_eq!(step(packed("row 2").into(), packed("a scalar").into()), step(json!([4, 5.25]), json!(1)));
}

/// NumPy 2.4 writes such an array as it lies in memory, with the order of its axes.
#[test]
fn a_transposed_array_is_read_in_its_own_order() {
    let image = Space::Image { frames: 1, channels: 2, height: 2, width: 3 };
    let spec = EnvSpec::new("any", image, Space::Discrete { count: 2 });
    let seen = packed("transposed images");
    let text = json!({ "obs": seen, "new_obs": seen, "actions": [0, 0], "rewards": [0, 0], "dones": [0, 1] });
    let data = read_with(&DatasetConfig::default(), &spec, text.to_string()).unwrap();
    let seen = data.observations(data.steps().iter().map(|step| step.observation));
    assert_eq!(seen.values().as_bytes(), Vec::from_iter(0..24));
}

#[test]
fn an_array_may_be_empty_and_an_unsigned_number_keeps_its_sign() {
    let none = packed("no rows, protocol 2");
    let empty = json!({ "obs": none, "new_obs": none, "actions": [], "rewards": [], "dones": [] });
    let data = read(format!("{empty}\n{}", line(json!({ "rewards": packed("the largest uint64") })))).unwrap();
    assert_eq!(Vec::from_iter(data.steps().iter().map(|step| step.reward)), [0.0, 1.0, u64::MAX as f64]);
}

#[test]
fn large_ids_and_packed_names_stay_apart() {
    let large = json!([(1u64 << 62) + 1, (1u64 << 62) + 1, (1u64 << 62) + 2]);
    for ids in [json!(packed("ids")), json!(packed("names")), large, json!([2e38, 2e38, 3e38])] {
        let data = read(line(json!({ "eps_id": ids, "t": null }))).unwrap();
        assert_eq!((data.episodes().len(), data.unfinished_episodes()), (1, 1));
    }
}

#[test]
fn a_long_column_spans_linked_blocks() {
    let (seen, zeros) = (packed("linked blocks"), vec![0; 10_000]);
    let text = json!({ "obs": seen, "new_obs": seen, "actions": zeros, "rewards": zeros, "dones": zeros }).to_string();
    let data = read(text).unwrap();
    let seen = data.observations(data.steps().iter().map(|step| step.observation));
    assert!(seen.values().as_slice::<f32>().unwrap() == Vec::from_iter((0..20_000).map(|index| (index % 7) as f32)));
}

#[test]
fn what_is_no_array_or_is_too_large_is_refused() {
    let too_large = "would unpack to 1099511627776 bytes, which is past the limit";
    for (text, words) in [
        ("1.5".into(), "is a number in quotes"),
        ("a b".into(), "is text, but not base64"),
        (packed("protocol 5")[..80].into(), "is not a whole LZ4 frame of a pickle"),
        (packed("no pickle"), "is not a whole LZ4 frame of a pickle (it is in none of protocols 2 to 5"),
        (packed("a list"), "is the pickle of a Python list"),
        (packed("objects"), "is the pickle of a Python list or an array of objects"),
        (packed("a dict"), "is the pickle of a dict, as of a `Dict` space"),
        (packed("a tuple"), "is the pickle of a tuple, as of a `Tuple` space"),
        (packed("a call"), "is a pickle, but not of a NumPy array"),
        (packed("complex64"), "has the dtype `c8`"),
        (packed("a terabyte, by its frame"), too_large),
        (packed("a terabyte, by its pickle"), too_large),
    ] {
        assert_refused(read(line(json!({ "obs": text }))), &format!("log.json, line 1: column `obs` {words}"));
    }
}
