//! Compressed columns. Those in `packed.json` were made for these tests, with NumPy 2 and Python's `lz4`.

use serde_json::{Value, json};

use crate::{assert_refused, contents, line, read};

fn packed(name: &str) -> String {
    serde_json::from_str::<Value>(include_str!("packed.json")).unwrap()[name].as_str().unwrap().into()
}

#[test]
fn a_packed_column_means_what_a_plain_one_does() {
    let [protocols, orders] = [
        &["protocol 2", "protocol 3", "protocol 4", "protocol 5"][..],
        &["big-endian float64", "Fortran, protocol 4", "Fortran, protocol 5"],
    ];
    let plain = contents(&read(line(json!({ "rewards": [-1, 0, 1] }))).unwrap());
    for name in [protocols, orders].concat() {
        let columns = json!({ "obs": packed(name), "rewards": packed("int8"), "dones": packed("bool") });
        assert_eq!(contents(&read(line(columns)).unwrap()), plain, "{name}");
    }
}

#[test]
fn ids_that_are_one_float_stay_apart() {
    for ids in [json!(packed("ids")), json!([(1u64 << 62) + 1, (1u64 << 62) + 1, (1u64 << 62) + 2])] {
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
        ("a b".into(), "is text, but not base64"),
        (packed("protocol 5")[..80].into(), "is not a whole LZ4 frame of a pickle"),
        (packed("no pickle"), "is not a whole LZ4 frame of a pickle"),
        (packed("a list"), "is not a whole LZ4 frame of a pickle"),
        (packed("a call"), "is a pickle, but not of a NumPy array"),
        (packed("float16"), "has the dtype `f2`"),
        (packed("a terabyte, by its frame"), too_large),
        (packed("a terabyte, by its pickle"), too_large),
    ] {
        assert_refused(read(line(json!({ "obs": text }))), &format!("log.json, line 1: column `obs` {words}"));
    }
}
