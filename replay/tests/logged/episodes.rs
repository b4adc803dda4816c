//! From steps to episodes.

use std::fs;

use rand::seq::SliceRandom;
use rlburn_core::{End, Seed};
use rlburn_replay::DatasetConfig;
use serde_json::json;

use crate::{assert_refused, contents, ends, line, read, read_with, spec};

/// A line of one step.
fn step(episode: u64, time: u64, is_last: bool) -> String {
    let columns = json!({
        "eps_id": [episode], "t": [time], "obs": [[episode, time]], "new_obs": [[episode, time + 1]],
        "actions": [time % 2], "rewards": [time], "dones": [is_last],
    });
    format!("{columns}\n")
}

#[test]
fn steps_may_come_in_any_order_and_in_any_file() {
    let episode = |id| (0..=id).map(move |time| step(id, time, time == id));
    let mut steps: Vec<String> = (1..6).flat_map(episode).collect();
    let in_order = read(steps.concat()).unwrap();
    assert_eq!(in_order.episodes().len(), 5);
    for range in in_order.episodes() {
        assert!(in_order.steps()[range.clone()].iter().zip(0..).all(|(step, time)| step.reward == f64::from(time)));
    }

    let folder = tempfile::tempdir().unwrap();
    steps.shuffle(&mut Seed::new(0).rng());
    for (name, steps) in ["a.json", "b.JSONL", "c.json"].iter().zip(steps.chunks(7)) {
        fs::write(folder.path().join(name), steps.concat()).unwrap();
    }
    fs::write(folder.path().join("._a.json"), [0, 5, 22]).unwrap();
    fs::write(folder.path().join("README.txt"), "logs").unwrap();
    let shuffled = DatasetConfig::default().read(folder.path(), &spec()).unwrap();
    assert_eq!(contents(&shuffled), contents(&in_order));
    assert!(shuffled.notes().len() == 1 && shuffled.notes()[0].contains("README.txt"));

    fs::write(folder.path().join("d.zip"), "PK").unwrap();
    assert_refused(DatasetConfig::default().read(folder.path(), &spec()), "d.zip: this is an archive");
}

#[test]
fn doubles_and_gaps_are_refused() {
    let steps = |all: &[(u64, bool)]| read(String::from_iter(all.iter().map(|&(time, end)| step(1, time, end))));
    assert_refused(
        steps(&[(0, false), (1, false), (0, false)]),
        "line 3: column `t`, row 1: its episode has step 0 twice",
    );
    assert_refused(steps(&[(0, false), (2, true)]), "line 2: column `t`, row 1: its episode has a gap");
    assert_refused(steps(&[(0, true), (1, true)]), "goes on after its end");
    let untimed = line(json!({ "t": null }));
    assert_refused(
        read(format!("{untimed}\n{untimed}")),
        "line 2: column `eps_id`, row 1: its episode is logged twice",
    );
}

#[test]
fn parts_of_episodes_are_kept_and_reported_but_are_not_episodes() {
    let data = read([step(1, 0, true), step(2, 0, false), step(3, 4, true), step(4, 0, false)].concat()).unwrap();
    assert_eq!((data.steps().len(), data.episodes().len()), (4, 1));
    assert_eq!((data.unfinished_episodes(), data.episodes_without_start(), data.notes().len()), (2, 1, 2));
}

#[test]
fn without_ids_an_episode_runs_on_over_lines_until_its_end() {
    let part = |dones| line(json!({ "eps_id": null, "t": null, "dones": dones }));
    let data = read([part([0, 1, 0]), part([0, 0, 1])].join("\n")).unwrap();
    let mut lengths = Vec::from_iter(data.episodes().iter().map(|range| range.len()));
    lengths.sort_unstable();
    assert_eq!(lengths, [2, 4]);
    assert!(data.notes()[0].contains("is not the `new_obs` before it"));
}

#[test]
fn a_time_limit_is_told_by_the_file_or_else_by_the_setting() {
    let last_end =
        |limit: u64, columns| read_with(&DatasetConfig::default().time_limit(Some(limit)), &spec(), line(columns));
    let (never, last) = ([false; 3], [false, false, true]);
    for (limit, columns, end) in [
        (3, json!({}), End::Truncated),
        (4, json!({}), End::Terminated),
        (3, json!({ "dones": never }), End::Truncated),
        (3, json!({ "terminateds": last, "truncateds": never }), End::Terminated),
        (3, json!({ "terminateds": last, "truncateds": last }), End::Terminated),
        (4, json!({ "terminateds": never }), End::Truncated),
        (4, json!({ "dones": null, "terminateds": never, "truncateds": last }), End::Truncated),
    ] {
        assert_eq!(ends(&last_end(limit, columns).unwrap()), [None, None, Some(end)]);
    }
    assert_refused(last_end(2, json!({})), "has 3 steps, past the time limit of 2");
}
