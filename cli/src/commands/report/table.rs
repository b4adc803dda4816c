//! The final scores of each variant in each environment, and over the Atari games.

use rlburn_core::{Error, InterquartileMean, Result, Seed, Summary};
use serde::Serialize;

use super::study::{Study, printable};

/// What stands for the environment in the rows that sum up the Atari games.
pub(super) const ALL_GAMES: &str = "interquartile mean";

/// The scores of random play and of a human tester, after up to 30 no-ops (Wang et al. 2016).
const HUMAN: &str = include_str!("human.csv");

/// The runs of one variant in one environment, or in [`ALL_GAMES`].
#[derive(Clone, Default, Serialize)]
pub(super) struct Cell {
    pub(super) environment: String,
    pub(super) variant: String,
    /// Those that have a score.
    pub(super) runs: usize,
    pub(super) unfinished: usize,
    pub(super) score_mean: Option<f64>,
    pub(super) score_std: Option<f64>,
    /// 0 for random play, and 1 for the human.
    pub(super) human_normalised: Option<f64>,
    pub(super) low: Option<f64>,
    pub(super) high: Option<f64>,
}

pub(super) fn cells(study: &Study) -> Vec<Cell> {
    let (mut cells, mut summaries) = (Vec::new(), Vec::new());
    for (index, variant) in study.variants.iter().enumerate() {
        let empty = |environment: &str| Cell {
            environment: printable(environment),
            variant: variant.clone(),
            ..Cell::default()
        };
        let (mut games, mut summary) = (Vec::new(), empty(ALL_GAMES));
        for env in study.envs.iter().filter(|env| study.runs_of(env, index).next().is_some()) {
            let scores: Vec<f64> = study.runs_of(env, index).filter_map(|run| run.final_score()).collect();
            let unfinished = study.runs_of(env, index).filter(|run| run.unfinished.is_some()).count();
            let mut cell = Cell { runs: scores.len(), unfinished, ..empty(env) };
            if !scores.is_empty() {
                let Summary { mean, std, .. } = Summary::of(scores.iter().copied());
                (cell.score_mean, cell.score_std) = (Some(mean), Some(std).filter(|_| scores.len() > 1));
                cell.human_normalised = human_scale(env).map(|normalise| normalise(mean));
            }
            if let Some(normalise) = human_scale(env) {
                (summary.runs, summary.unfinished) = (summary.runs + cell.runs, summary.unfinished + unfinished);
                games.push(scores.into_iter().map(normalise).collect());
            }
            cells.push(cell);
        }
        if summary.runs > 0 {
            let InterquartileMean { value, interval, .. } = InterquartileMean::of(&games, Seed::new(0));
            let [low, high] = interval.map_or([None; 2], |ends| ends.map(Some));
            summaries.push(Cell { human_normalised: Some(value), low, high, ..summary });
        }
    }
    cells.sort_by(|one, other| one.environment.cmp(&other.environment));
    [cells, summaries].concat()
}

fn human_scale(env: &str) -> Option<impl Fn(f64) -> f64> {
    let game = env.strip_prefix("atari:")?;
    let mut rows = csv::Reader::from_reader(HUMAN.as_bytes()).into_deserialize::<(String, f64, f64)>().flatten();
    rows.find(|(own, ..)| own == game).map(|(_, random, human)| move |score| (score - random) / (human - random))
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
