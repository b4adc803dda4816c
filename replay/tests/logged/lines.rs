//! One line of plain columns.

use rlburn_core::{End, EnvSpec, Space};
use rlburn_replay::DatasetConfig;
use serde_json::json;

use crate::{assert_refused, contents, ends, line, read, read_with};

#[test]
fn a_line_gives_its_steps() {
    let data = read(line(json!({}))).unwrap();
    let values = Vec::from_iter(data.steps().iter().map(|step| (step.reward, step.probability.unwrap())));
    assert_eq!(values, [(1.0, 0.5), (2.0, 0.25), (3.0, 1.0)]);
    assert_eq!(ends(&data), [None, None, Some(End::Terminated)]);
    assert_eq!(data.actions().values().as_slice::<i64>().unwrap(), [0, 1, 0]);
    let last = data.observations([data.steps()[2].observation, data.steps()[2].next_observation].into_iter());
    assert_eq!(last.values().as_slice::<f32>().unwrap(), [4.0, 5.25, 6.0, 7.0]);
    assert_eq!((data.episodes().len(), data.distinct_observations(), data.notes().len()), (1, 4, 0));
}

#[test]
fn how_a_file_was_saved_changes_nothing() {
    let clean = line(json!({}));
    for text in [
        format!("\u{feff}{clean}"),
        format!("\r\n  \r\n{clean}\r\n\r\n"),
        line(json!({ "infos": [{ "NaN": "\"" }, {}, null], "vf_preds": "not base64" })),
        clean.replacen('{', r#"{"advantages": [NaN, -Infinity, Infinity], "#, 1),
        line(json!({ "actions": [[0.0], [1.0], [0.0]], "dones": [0, 0, 1], "eps_id": ["a", "a", "a"] })),
        line(json!({ "type": null, "eps_id": null, "t": null })),
        line(json!({ "dones": null, "terminateds": [false, false, true], "truncateds": [false, false, false] })),
        line(json!({ "action_prob": null, "action_logp": [0.5f64.ln(), 0.25f64.ln(), 0] })),
        format!(r#"{{"type": "MultiAgentBatch", "count": 3, "policy_batches": {{"default_policy": {clean}}}}}"#),
    ] {
        assert_eq!(contents(&read(&text).unwrap()), contents(&read(&clean).unwrap()), "{text}");
    }
}

#[test]
fn what_is_wrong_is_refused_with_its_file_line_and_column() {
    let clean = line(json!({}));
    for (text, words) in [
        (clean[..50].to_string(), "it is not one whole JSON object of columns"),
        (format!("{clean}{clean}"), "it is not one whole JSON object of columns"),
        (line(json!({ "actions": [0, 1] })), "column `actions` has 2 rows, but `rewards` has 3"),
        (line(json!({ "eps_id": [1] })), "column `eps_id` has 1 rows, but `rewards` has 3"),
        (line(json!({ "obs": [[0, 0], [1], [2, 2]] })), "column `obs`, row 2: it is ragged"),
        (line(json!({ "obs": [[0, 0], [1, 1], 2] })), "column `obs`, row 3: it is ragged"),
        (clean.replace("[1,2,3]", "[1,NaN,3]"), "column `rewards`, row 2: a value is NaN"),
        (clean.replace("[6,7]", "[6,-Infinity]"), "column `new_obs`, row 3: a value is NaN, infinite"),
        (line(json!({ "rewards": [1, null, 3] })), "column `rewards`, row 2: a value is NaN"),
        (line(json!({ "rewards": [1, 2, 1e300] })), "column `rewards`, row 3: 1e300 is not a finite number"),
        (line(json!({ "actions": [0, 2, 0] })), "column `actions`, row 2: 2 is not in the range of choices"),
        (line(json!({ "actions": [0, 0, -1] })), "column `actions`, row 3: -1 is not in the range of choices"),
        (line(json!({ "actions": [0.5, 1, 0] })), "column `actions`, row 1: 0.5 is not a whole number"),
        (line(json!({ "obs": [[0], [1], [2]] })), "column `obs` has rows of shape [1], but the policy is for"),
        (line(json!({ "action_prob": [1, 0, 1] })), "column `action_prob`, row 2: 0.0 is not a probability"),
        (line(json!({ "action_prob": [1, 1, 1.5] })), "column `action_prob`, row 3: 1.5 is not a probability"),
        (line(json!({ "dones": [0, 2, 1] })), "column `dones`, row 2: 2.0 is not true or false"),
        (line(json!({ "t": [0, 1, -2] })), "column `t`, row 3: -2.0 is not a count of steps"),
        (line(json!({ "new_obs": null })), "column `new_obs` is missing"),
        (line(json!({ "dones": null })), "column `dones` is missing"),
        (line(json!({ "dones": true })), "column `dones` is not a list, but `rewards` is"),
        (line(json!({ "obs": { "position": [0, 1, 2] } })), "column `obs` holds a JSON object, as of a `Dict` space"),
        (line(json!({ "agent_index": [0, 0, 1] })), "column `agent_index`, row 3: its episode has several agents"),
    ] {
        let first = line(json!({ "eps_id": [1, 1, 1] }));
        assert_refused(read(format!("{first}\n\n{text}\n")), &format!("log.json, line 3: {words}"));
    }
    assert_refused(read("\n\n"), "there is no step in");
}

#[test]
fn a_choice_may_be_one_hot_and_an_image_may_have_its_channels_last() {
    let read = |space: &Space, seen| {
        let spec = EnvSpec::new("any", space.clone(), Space::Discrete { count: 2 });
        let text = json!({ "obs": seen, "new_obs": seen, "actions": [0], "rewards": [0], "dones": [true] });
        read_with(&DatasetConfig::default(), &spec, text.to_string())
    };
    let (choice, image) = (Space::Discrete { count: 3 }, Space::Image { frames: 1, channels: 2, height: 1, width: 3 });
    let grey = Space::Image { frames: 1, channels: 1, height: 2, width: 3 };
    for (space, ours, theirs) in [
        (&grey, json!([[[[1, 2, 3], [4, 5, 6]]]]), json!([[[1, 2, 3], [4, 5, 6]]])),
        (&choice, json!([2]), json!([[0, 0, 1]])),
        (&image, json!([[[[1, 2, 3]], [[4, 5, 6]]]]), json!([[[[1, 4], [2, 5], [3, 6]]]])),
    ] {
        assert_eq!(contents(&read(space, ours).unwrap()), contents(&read(space, theirs).unwrap()));
    }
    assert_refused(read(&choice, json!([3])), "column `obs`, row 1: 3 is not in the range of choices");
    assert_refused(read(&choice, json!([[0, 1, 1]])), "is not one-hot");
    assert_refused(read(&image, json!([[[[1, 2, 3]], [[4, 5, 0.5]]]])), "is not a pixel");
}
