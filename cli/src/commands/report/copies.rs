//! Runs that are no further seed of their variant.

use std::collections::HashMap;
use std::path::PathBuf;

use super::runs::{Run, SECONDS, STEPS};

/// Remarks on each run that has the seed or the log of an earlier one with its settings, and marks those that repeat
/// it.
pub(super) fn mark(runs: &mut [Run]) {
    let mut by_log: HashMap<_, PathBuf> = HashMap::new();
    let mut by_seed: HashMap<_, PathBuf> = HashMap::new();
    for run in runs.iter_mut().filter(|run| run.final_score().is_some()) {
        let settings = (run.env.clone(), run.settings.clone(), run.seed.clone());
        // Two seeds may well score alike, but never at the same times. A run that is done again has only its seed.
        let times = if run.seed.is_some() { Vec::new() } else { run.scores(SECONDS) };
        let is_certain = run.seed.is_some() || !times.is_empty();
        let evaluation = run.evaluation.map(|score| [score.steps as f64, score.value]);
        let log: Vec<u64> =
            run.scores(STEPS).into_iter().chain(times).chain(evaluation).flatten().map(f64::to_bits).collect();

        let same_seed = by_seed.entry(settings.clone()).or_insert(run.path.clone());
        let same_log = by_log.entry((settings, log)).or_insert(run.path.clone());
        if *same_log != run.path {
            run.is_copy = is_certain;
            let verdict = if is_certain { "so it is a copy, and is not counted" } else { "so it may be a copy" };
            run.remarks.push(format!("it has the settings and the scores of {}, {verdict}", same_log.display()));
        } else if *same_seed != run.path && run.seed.is_some() && run.has_all_settings {
            run.remarks
                .push(format!("it has the settings and the seed of {}, so it may be a copy", same_seed.display()));
        }
    }
}
