//! The usual sets of Atari games, and the scores that have been published on them.

use std::collections::BTreeMap;

/// The scores of random play and of a human tester, after up to 30 no-ops (Wang et al. 2016).
const HUMAN: &str = include_str!("human.csv");

/// Training scores with sticky actions from Dopamine's baselines (Castro et al. 2018): the mean of 5 seeds, over the
/// 250,000 steps up to each column's. Its DQN is the one with Adam.
const DOPAMINE: &str = include_str!("dopamine.csv");

/// Evaluation scores after 100,000 steps without sticky actions (van Hasselt et al. 2019; Agarwal et al. 2021).
const ATARI_100K: &str = include_str!("atari_100k.csv");

/// The names that [`suite`] knows.
pub(crate) const SUITES: [&str; 3] = ["atari-5", "atari-100k", "atari-57"];

/// The games of Atari-5, and their weights (Aitchison et al. 2023).
const ATARI_5: [(&str, f64); 5] = [
    ("battle_zone", 0.3820),
    ("double_dunk", 0.0679),
    ("name_this_game", 0.3108),
    ("phoenix", 0.1241),
    ("qbert", 0.0805),
];

/// One agent's published scores on one game.
pub(crate) struct PublishedCurve {
    pub(crate) label: String,
    /// Steps, and the score there.
    pub(crate) points: Vec<[f64; 2]>,
}

/// The games of the set with this `name`, if it is one.
pub(crate) fn suite(name: &str) -> Option<Vec<String>> {
    let mut games = match name.trim().to_lowercase().replace(['-', '_', ' '], "").as_str() {
        "atari5" => Vec::from(ATARI_5.map(|(game, _)| game.into())),
        "atari100k" => rows(ATARI_100K).map(|row| row[0].into()).collect(),
        "atari57" => rows(HUMAN).map(|row| row[0].into()).collect(),
        _ => return None,
    };
    games.dedup();
    Some(games)
}

/// From a score in `env` to one that is 0 for random play and 1 for the human, if it is one of the 57 usual games.
pub(crate) fn human_scale(env: &str) -> Option<impl Fn(f64) -> f64> {
    let row = rows(HUMAN).find(|row| is_of(row, env))?;
    let random: f64 = row[1].parse().ok()?;
    let human: f64 = row[2].parse().ok()?;
    Some(move |score| (score - random) / (human - random))
}

/// The median normalised score over 57 games, as estimated from those in `normalised`, by environment, if it has all of
/// Atari-5. With scores in percent, `log(1 + median) = Σ weight · log(1 + max(score, 0))`.
pub(crate) fn atari_5_estimate(normalised: &BTreeMap<&str, f64>) -> Option<f64> {
    let term = |(game, weight): (&str, f64)| {
        let percent = 100.0 * normalised.get(format!("atari:{game}").as_str())?;
        Some(weight * percent.max(0.0).ln_1p())
    };
    Some(ATARI_5.into_iter().map(term).sum::<Option<f64>>()?.exp_m1() / 100.0)
}

/// The curves of Dopamine's agents in `env`.
pub(crate) fn dopamine_curves(env: &str) -> Vec<PublishedCurve> {
    curves(DOPAMINE, env, "Dopamine, sticky actions")
}

/// The final scores of some agents of the Atari 100k benchmark in `env`.
pub(crate) fn atari_100k_scores(env: &str) -> Vec<PublishedCurve> {
    curves(ATARI_100K, env, "published, Atari 100k")
}

/// A `table` has a game and an agent in each row, and then a column for each number of steps.
fn curves(table: &'static str, env: &str, source: &str) -> Vec<PublishedCurve> {
    let header = csv::Reader::from_reader(table.as_bytes()).headers().cloned().unwrap_or_default();
    let curve = |row: csv::StringRecord| {
        let point = |(steps, score): (&str, &str)| Some([steps.parse().ok()?, score.parse().ok()?]);
        let points = header.iter().zip(&row).filter_map(point).collect();
        PublishedCurve { label: format!("{} ({source})", &row[1]), points }
    };
    rows(table).filter(|row| is_of(row, env)).map(curve).collect()
}

fn rows(table: &'static str) -> impl Iterator<Item = csv::StringRecord> {
    csv::Reader::from_reader(table.as_bytes()).into_records().flatten()
}

fn is_of(row: &csv::StringRecord, env: &str) -> bool {
    env.strip_prefix("atari:") == Some(&row[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_suite_has_its_number_of_games_and_each_game_a_human_score() {
        for (name, count) in SUITES.into_iter().zip([5, 26, 57]).chain([("Atari 100k", 26), ("atari_57", 57)]) {
            let games = suite(name).unwrap();
            assert_eq!(games.len(), count);
            assert!(games.iter().all(|game| human_scale(&format!("atari:{game}")).is_some()), "{name}");
        }
    }

    /// The Atari-5 estimate is 42% for QR-DQN at 1M steps, and 56% for DQN at 10M.
    #[test]
    fn dopamines_curves_give_the_known_estimates() {
        let envs = ATARI_5.map(|(game, _)| format!("atari:{game}"));
        for (agent, steps, expected) in [("QR-DQN", 1e6, 0.42), ("DQN", 1e7, 0.56)] {
            let normalised = |env: &String| {
                let curve = dopamine_curves(env).into_iter().find(|curve| curve.label.starts_with(agent)).unwrap();
                human_scale(env).unwrap()(curve.points.iter().find(|[own, _]| *own == steps).unwrap()[1])
            };
            let mut scores = BTreeMap::from_iter(envs.iter().map(|env| (env.as_str(), normalised(env))));
            assert!((atari_5_estimate(&scores).unwrap() - expected).abs() < 0.005);
            scores.remove("atari:qbert");
            assert_eq!(atari_5_estimate(&scores), None);
        }
    }
}
