//! A sweep's file, and the settings of each run that it asks for.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rlburn::Registry;
use rlburn::core::{Error, Result};
use rlburn::internal::{Recipe, by_name, read_settings_text};
use serde::Deserialize;
use toml::{Table, Value};

use crate::{atari_benchmarks, files};

const MAX_RUNS: usize = 10_000;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Grid {
    base: Option<PathBuf>,
    games: Option<Games>,
    envs: Vec<String>,
    seeds: Vec<u32>,
    set: Table,
    grid: Table,
    variants: Vec<Table>,
}

/// The names of games, or of suites of them.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a list of games, or a suite such as \"atari-5\"")]
enum Games {
    One(String),
    Several(Vec<String>),
}

impl Games {
    /// The ids of their environments.
    fn ids(self) -> Result<Vec<String>, String> {
        let names = match self {
            Self::One(name) => vec![name],
            Self::Several(names) => names,
        };
        let games = names.into_iter().flat_map(|name| atari_benchmarks::suite(&name).unwrap_or(vec![name]));
        let id = |game: String| {
            if game.to_lowercase().strip_prefix("atari-").is_some_and(|size| size.starts_with(char::is_numeric)) {
                return Err(format!("there is no suite `{game}`, only `{}`", atari_benchmarks::SUITES.join("`, `")));
            }
            let is_id = game.contains([':', '/', '-']);
            Ok(if is_id { game } else { format!("atari:{game}") })
        };
        games.map(id).collect()
    }
}

/// One of the rows of a level, of which a run takes one each.
struct Row {
    /// The name of its folder.
    name: String,
    origin: String,
    values: Vec<(String, Value)>,
}

/// One run of the grid.
pub(super) struct Cell {
    /// Its folder within the sweep's, unless another run has that.
    pub(super) name: PathBuf,
    pub(super) resolved: Table,
    /// What to tell the user of its settings.
    pub(super) notes: Vec<String>,
}

/// Every run's settings. Seeds are outermost, so that a sweep that is cut short has some of every variant.
pub(super) fn read(path: &Path, registry: &Registry) -> Result<Vec<Cell>> {
    let refusal = |problem: String| Error::Invalid(format!("{}: {problem}", path.display()));
    let grid: Grid =
        toml::from_str(&read_settings_text(path)?).map_err(|cause| refusal(cause.to_string().trim_end().into()))?;
    let levels = grid.levels(&path.display().to_string()).map_err(refusal)?;
    if levels.iter().try_fold(1usize, |runs, level| runs.checked_mul(level.len())).is_none_or(|runs| runs > MAX_RUNS) {
        return Err(refusal(format!("it asks for more runs than the limit of {MAX_RUNS}")));
    }
    let combinations = levels.iter().fold(vec![vec![]], |sofar: Vec<Vec<&Row>>, level| {
        sofar.iter().flat_map(|rows| level.iter().map(move |row| [rows, &[row][..]].concat())).collect()
    });
    let cells: Vec<Result<Cell>> = combinations.par_iter().map(|rows| cell(rows, path, registry)).collect();
    cells.into_iter().collect()
}

impl Grid {
    fn levels(self, file: &str) -> Result<Vec<Vec<Row>>, String> {
        let row =
            |name: &str, place: &str, values| Row { name: name.into(), origin: format!("{file}, {place}"), values };
        let base = self.base.map(|base| ("base".into(), base.to_string_lossy().as_ref().into()));
        let seed = |seed: u32| row("", "`seeds`", vec![("run.seed".into(), seed.into())]);
        let mut levels = vec![
            vec![row("", "[set]", base.into_iter().chain(by_name(&self.set)).collect())],
            self.seeds.into_iter().map(seed).collect(),
        ];
        for level in self.variants {
            let variant = |(name, values): (String, Value)| match values {
                Value::Table(values) => {
                    Ok(row(&name, &format!("variant `{name}`"), by_name(&values).into_iter().collect()))
                }
                _ => {
                    Err(format!("variant `{name}` must be a table of settings, as in `{name} = {{ algo.n_step = 3 }}`"))
                }
            };
            levels.push(level.into_iter().map(variant).collect::<Result<_, _>>()?);
        }
        for (name, values) in by_name(&self.grid) {
            let values = values.as_array().filter(|values| !values.is_empty());
            let values = values.ok_or_else(|| format!("`{name}` in [grid] must be a list of values to try"))?;
            let label = |value: &Value| format!("{}={value}", name.rsplit('.').next().unwrap_or_default());
            levels
                .push(values.iter().map(|own| row(&label(own), "[grid]", vec![(name.clone(), own.clone())])).collect());
        }
        let env =
            |id: String| row(id.trim_start_matches("atari:"), "`envs`", vec![("env.id".into(), id.as_str().into())]);
        levels.push(self.games.map_or(Ok(Vec::new()), Games::ids)?.into_iter().chain(self.envs).map(env).collect());
        levels.retain(|level| !level.is_empty());
        Ok(levels)
    }
}

fn cell(rows: &[&Row], file: &Path, registry: &Registry) -> Result<Cell> {
    let values = || rows.iter().flat_map(|row| row.values.iter().map(move |(name, value)| (name.as_str(), value, row)));
    let last = |wanted: &str| values().rfind(|(name, ..)| *name == wanted).and_then(|(_, value, _)| value.as_str());
    let mut name: PathBuf =
        rows.iter().filter(|row| !row.name.is_empty()).map(|row| files::plain_name(&row.name)).collect();
    let mut notes = Vec::new();
    let mut resolve = || {
        let missing = || Error::Invalid(format!("{}: `base` must name a preset or a file of settings", file.display()));
        let mut settings = registry.read_settings(last("base").ok_or_else(missing)?.as_ref(), file.parent())?;
        notes = registry.switch_env(&mut settings, last("env.id"))?;
        for (name, value, row) in values().filter(|(name, ..)| *name != "base") {
            settings.set(name, value.clone(), &row.origin);
        }
        Recipe::for_new_run(registry, settings)
    };
    let recipe = resolve().map_err(|error| match name.as_os_str().is_empty() {
        true => error,
        false => Error::Invalid(format!("in the run {}: {error}", name.display())),
    })?;
    name.push(format!("seed-{}", recipe.run.seed));
    notes.extend(recipe.notes);
    Ok(Cell { name, resolved: recipe.resolved, notes })
}
