//! What the files of a run, ours or rlpyt's, say of it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use rlburn::Registry;
use rlburn::core::{Error, Result, Summary};
use rlburn::internal::{Recipe, Settings, deciding, is_python, read_settings_text};
use rlburn::models::WeightsFile;
use rlburn::runners::{RunFolder, RunState};
use serde_json::Value;

use super::columns::Columns;
use crate::files::find_folders;

pub(super) const STEPS: &str = "CumSteps";
pub(super) const SECONDS: &str = "CumTime (s)";
pub(super) const SPEED: &str = "StepsPerSecond";
/// rlpyt logs the first only on Atari, where the second is clipped.
const SCORES: [&str; 2] = ["GameScoreAverage", "ReturnAverage"];

const UNKNOWN_ENV: &str = "unknown environment";

pub(super) struct Run {
    /// Its folder, or its log if that was named and has a name of its own.
    pub(super) path: PathBuf,
    pub(super) log_path: PathBuf,
    pub(super) env: String,
    /// Its settings by `table.key`, without its seed and the name of its environment.
    pub(super) settings: BTreeMap<String, String>,
    /// Whether those are all that decide its results.
    pub(super) has_all_settings: bool,
    /// Its seed, or rlpyt's number for it.
    pub(super) seed: Option<String>,
    /// Whether it repeats another run, and so counts in no score or curve.
    pub(super) is_copy: bool,
    pub(super) log: Columns,
    pub(super) steps: u64,
    /// The mean score of its last evaluation, if no training followed that.
    pub(super) evaluation: Option<Score>,
    /// Why not, if it is known not to have finished.
    pub(super) unfinished: Option<String>,
    pub(super) remarks: Vec<String>,
}

/// A score, and the step that it is of.
#[derive(Clone, Copy)]
pub(super) struct Score {
    pub(super) value: f64,
    pub(super) steps: u64,
}

/// Every run that the `paths` are or hold, once, and what is wrong with each that cannot be read. Some run must be.
pub(super) fn find(paths: &[PathBuf], registry: &Registry) -> Result<(Vec<Run>, Vec<String>)> {
    let is_run = |folder: &Path| {
        let is_waiting =
            || read_settings_text(&RunFolder::config_path(folder)).is_ok_and(|text| text.starts_with("[run]"));
        RunFolder::progress_path(folder).exists() || is_waiting()
    };
    let mut runs = Vec::new();
    let mut problems = Vec::new();
    let mut seen = HashSet::new();
    for path in paths {
        let mut logs: Vec<PathBuf> =
            find_folders(path, is_run)?.iter().map(|own| RunFolder::progress_path(own)).collect();
        logs.extend(path.is_file().then(|| path.clone()));
        if logs.is_empty() {
            let problem =
                if path.exists() { "holds no run: a run's folder has a progress.csv" } else { "does not exist" };
            return Err(Error::Invalid(format!("{} {problem}", path.display())));
        }
        for log in logs {
            if seen.insert(log.canonicalize().unwrap_or(log.clone())) {
                match Run::read(log) {
                    Ok(run) => runs.push(run),
                    Err(error) => problems.push(error.to_string()),
                }
            }
        }
    }
    if runs.is_empty() {
        return Err(Error::Invalid(problems.join("\n")));
    }
    fill_in_defaults(&mut runs, registry);

    Ok((runs, problems))
}

/// A run of an earlier release lacks the newer settings, and is no other variant for that.
fn fill_in_defaults(runs: &mut [Run], registry: &Registry) {
    let mut by_kind = HashMap::new();
    for run in runs.iter_mut().filter(|run| run.has_all_settings) {
        let kind = (run.env.clone(), run.settings.get("algo.name").cloned());
        let defaults: &BTreeMap<_, _> = by_kind.entry(kind).or_insert_with_key(|(env, algorithm)| {
            let mut settings = Settings::default();
            // Reading a run starts no Python, and imports nothing.
            let stand_in = is_python(env).then_some("cartpole");
            settings.set("env.id", stand_in.unwrap_or(env), "a run");
            settings.set_flag("algo.name", algorithm.as_deref(), "a run");
            // A run of another program's may have parts that this one lacks.
            let mut defaults =
                Recipe::resolve(registry, settings).map(|own| as_texts(&own.resolved)).unwrap_or_default();
            defaults.retain(|name, _| stand_in.is_none() || !name.starts_with("env."));
            defaults
        });
        for (name, value) in defaults.iter().filter(|(name, _)| !["env.id", "run.seed"].contains(&name.as_str())) {
            run.settings.entry(name.clone()).or_insert_with(|| value.clone());
        }
    }
}

/// The settings that decide a run's results, by `table.key`.
fn as_texts(resolved: &toml::Table) -> BTreeMap<String, String> {
    let text = |value: toml::Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    deciding(resolved).into_iter().map(|(name, value)| (name, text(value))).collect()
}

pub(super) fn is_loss(column: &str) -> bool {
    column.to_lowercase().ends_with("lossaverage")
}

impl Run {
    fn read(log_path: PathBuf) -> Result<Self> {
        let is_wanted = |name: &str| name == SECONDS || name == SPEED || SCORES.contains(&name) || is_loss(name);
        let mut log = if log_path.exists() { Columns::read(&log_path, STEPS, is_wanted)? } else { Columns::default() };
        let folder = log_path.parent().filter(|folder| RunFolder::progress_path(folder) == log_path);
        let mut run = Self {
            path: folder.filter(|folder| *folder != Path::new("")).unwrap_or(&log_path).into(),
            env: UNKNOWN_ENV.into(),
            settings: BTreeMap::new(),
            has_all_settings: false,
            seed: None,
            is_copy: false,
            steps: log.points(STEPS, STEPS).last().map_or(0, |[steps, _]| *steps as u64),
            evaluation: None,
            unfinished: None,
            remarks: Vec::from_iter(log.remark.take()),
            log,
            log_path: log_path.clone(),
        };
        if let Some(folder) = folder {
            run.read_rlpyts(folder);
            run.read_ours(folder)?;
        }
        if let Some(Score { steps, .. }) = run.final_score().filter(|score| score.steps < run.steps) {
            run.remarks
                .push(format!("its last score is that of step {steps}, though its log goes on to step {}", run.steps));
        }
        Ok(run)
    }

    fn read_ours(&mut self, folder: &Path) -> Result<()> {
        let (config, evaluations) = (RunFolder::config_path(folder), RunFolder::evaluations_path(folder));
        if config.exists() {
            let invalid = |cause: toml::de::Error| Error::Invalid(format!("{}: {}", config.display(), cause.message()));
            self.settings = as_texts(&read_settings_text(&config)?.parse().map_err(invalid)?);
            self.env = self.settings.remove("env.id").unwrap_or(UNKNOWN_ENV.into());
            self.seed = self.settings.remove("run.seed");
            self.has_all_settings = true;
        } else if let Some(own) =
            WeightsFile::read(RunFolder::weights_path(folder)).ok().as_ref().and_then(|file| file.own())
        {
            self.env.clone_from(&own.env.id);
        }
        if evaluations.exists() {
            let episodes = Columns::read(&evaluations, "steps", |name| name == "score")?;
            let scores = episodes.points("steps", "score");
            let last = scores.last().map(|[steps, _]| *steps).filter(|last| *last >= self.steps as f64);
            let of_last =
                |last| Summary::of(scores.iter().filter(|[steps, _]| *steps == last).map(|[_, score]| *score));
            self.evaluation = last.map(|last| Score { value: of_last(last).mean, steps: last as u64 });
            self.remarks.extend(episodes.remark);
        }
        match RunFolder::status_of(folder) {
            Some(status) if !status.is_finished() => {
                let state = match status.state {
                    _ if RunFolder::is_in_use(folder) => "running",
                    RunState::Failed => "failed",
                    RunState::Running => "killed",
                    _ => "stopped",
                };
                self.unfinished = Some(format!("{state} at step {} of {}", status.steps, status.total_steps));
            }
            None if self.has_all_settings && self.steps == 0 => self.unfinished = Some("not started".into()),
            None => self.check_length("run.steps", 0),
            Some(_) => {}
        }
        Ok(())
    }

    fn read_rlpyts(&mut self, folder: &Path) {
        let Ok(text) = read_settings_text(&folder.join("params.json")) else { return };
        match serde_json::from_str(&text) {
            Ok(params) => flatten("", &params, &mut self.settings),
            Err(cause) => self.remarks.push(format!("params.json is left out: {cause}")),
        }
        for (key, family) in [("env.game", "atari:"), ("game", "atari:"), ("env.id", ""), ("env_id", "")] {
            if let Some(name) = self.settings.remove(key) {
                self.env = format!("{family}{name}");
            }
        }
        self.settings.remove("name");
        let ids = ["seed", "runner.seed", "run_ID"].map(|name| self.settings.remove(name));
        self.seed = ids.into_iter().flatten().find(|id| id != "null");
        // It logs only at intervals, and rounds its length to one.
        let interval = self.settings.get("runner.log_interval_steps").and_then(|steps| steps.parse::<f64>().ok());
        self.check_length("runner.n_steps", interval.unwrap_or(1e5) as u64);
    }

    /// Flags a log that ends more than `slack` before the steps in that `setting`.
    fn check_length(&mut self, setting: &str, slack: u64) {
        let total = self.settings.get(setting).and_then(|steps| steps.parse::<f64>().ok()).unwrap_or(0.0) as u64;
        if self.steps.saturating_add(slack) < total {
            self.unfinished = Some(format!("its log ends at step {} of {total}", self.steps));
        }
    }

    /// The score of each row, against the column `x`.
    pub(super) fn scores(&self, x: &str) -> Vec<[f64; 2]> {
        let column = SCORES.into_iter().find(|name| self.log.by_name.contains_key(*name));
        column.map_or(Vec::new(), |column| self.log.points(x, column))
    }

    /// The score of its last evaluation, or else of its last row that has one.
    pub(super) fn final_score(&self) -> Option<Score> {
        self.evaluation
            .or_else(|| self.scores(STEPS).last().map(|&[steps, value]| Score { value, steps: steps as u64 }))
    }
}

fn flatten(name: &str, value: &Value, settings: &mut BTreeMap<String, String>) {
    match value {
        Value::Object(table) => table
            .iter()
            .for_each(|(key, value)| flatten(format!("{name}.{key}").trim_start_matches('.'), value, settings)),
        _ => _ = settings.insert(name.into(), value.as_str().map_or_else(|| value.to_string(), String::from)),
    }
}
