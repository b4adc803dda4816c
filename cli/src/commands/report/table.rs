//! The final scores of each variant in each environment, and over the Atari games.

use std::collections::BTreeMap;

use rlburn::core::{Error, InterquartileMean, Result, Seed, Summary};
use serde::Serialize;

use super::runs::Score;
use super::study::{Study, printable};
use crate::atari_benchmarks::{atari_5_estimate, human_scale};

/// What stands for the environment in the rows that sum up the Atari games.
pub(super) const ALL_GAMES: &str = "interquartile mean";

/// The runs of one variant in one environment, or in [`ALL_GAMES`].
#[derive(Clone, Default, Serialize)]
pub(super) struct Cell {
    pub(super) environment: String,
    pub(super) variant: String,
    /// The runs that have a score.
    pub(super) runs: usize,
    pub(super) unfinished: usize,
    pub(super) score_mean: Option<f64>,
    pub(super) score_std: Option<f64>,
    /// 0 for random play, and 1 for the human.
    pub(super) human_normalised: Option<f64>,
    pub(super) low: Option<f64>,
    pub(super) high: Option<f64>,
    /// The step of the earliest of those scores.
    pub(super) score_step: Option<u64>,
    /// In [`ALL_GAMES`], the median of `human_normalised` over 57 games, as Atari-5 estimates it.
    pub(super) atari_5: Option<f64>,
}

pub(super) fn cells(study: &Study) -> Vec<Cell> {
    let empty = |environment: &str, variant: usize| Cell {
        environment: printable(environment),
        variant: study.variants[variant].clone(),
        ..Cell::default()
    };
    let mut cells = Vec::new();
    // For each variant that played on Atari, its last row and the normalised scores of each game.
    let mut summaries: BTreeMap<usize, (Cell, Vec<Vec<f64>>)> = BTreeMap::new();
    for env in study.envs() {
        let normalise = human_scale(env);
        for (variant, runs) in study.variants_in(env) {
            let finals: Vec<Score> = runs.iter().filter_map(|run| run.final_score()).collect();
            let scores = finals.iter().map(|score| score.value);
            let unfinished = runs.iter().filter(|run| run.unfinished.is_some()).count();
            let score_step = finals.iter().map(|score| score.steps).min();
            let mut cell = Cell { runs: finals.len(), unfinished, score_step, ..empty(env, variant) };
            if !finals.is_empty() {
                let Summary { mean, std, .. } = Summary::of(scores.clone());
                cell.score_mean = Some(mean);
                cell.score_std = Some(std).filter(|_| finals.len() > 1);
                cell.human_normalised = normalise.as_ref().map(|normalise| normalise(mean));
            }
            if let Some(normalise) = &normalise {
                let (summary, games) =
                    summaries.entry(variant).or_insert_with(|| (empty(ALL_GAMES, variant), Vec::new()));
                summary.runs += cell.runs;
                summary.unfinished += unfinished;
                summary.score_step = summary.score_step.into_iter().chain(score_step).min();
                games.push(scores.map(normalise).collect());
            }
            cells.push(cell);
        }
    }
    for (summary, games) in summaries.into_values().filter(|(summary, _)| summary.runs > 0) {
        let InterquartileMean { value, interval, .. } = InterquartileMean::of(&games, Seed::new(0));
        let [low, high] = interval.map_or([None; 2], |ends| ends.map(Some));
        let own = cells.iter().filter(|cell| cell.variant == summary.variant);
        let normalised = own.filter_map(|cell| Some((cell.environment.as_str(), cell.human_normalised?))).collect();
        let atari_5 = atari_5_estimate(&normalised);
        cells.push(Cell { human_normalised: Some(value), low, high, atari_5, ..summary });
    }
    cells
}

/// A spreadsheet would run a name that starts like a formula, so that gets an apostrophe.
pub(super) fn to_csv(cells: &[Cell]) -> Result<Vec<u8>> {
    let as_text =
        |name: &str| format!("{}{name}", if name.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" });
    let failure = |cause: &dyn std::fmt::Display| Error::Failed(format!("cannot write the table: {cause}"));
    let mut csv = csv::Writer::from_writer(Vec::new());
    for cell in cells {
        let cell = Cell { environment: as_text(&cell.environment), variant: as_text(&cell.variant), ..cell.clone() };
        csv.serialize(cell).map_err(|cause| failure(&cause))?;
    }
    csv.into_inner().map_err(|cause| failure(&cause))
}
