//! From logged steps in any order to episodes.

use std::collections::HashMap;

use rlburn_core::{Array, End, EnvSpec, Error, Result};
use xxhash_rust::xxh3::Xxh3Default;

use super::observed::Observed;
use super::pool::Interner;
use super::{Dataset, LoggedColumns, LoggedStep};

/// A step, and what was logged about its place.
struct Row {
    step: LoggedStep,
    /// Episodes are numbered as they are first met.
    episode: usize,
    time: Option<u64>,
    /// Its index among the rows as they were logged.
    arrival: usize,
    /// Whether the log would have said if its end were a time limit.
    tells_limits: bool,
}

/// Rows that were logged together.
struct Line {
    first_arrival: usize,
    source: usize,
    number: Option<usize>,
}

/// A data set that is being put together.
pub(super) struct Assembly {
    spec: EnvSpec,
    time_limit: Option<u64>,
    observations: Interner,
    rows: Vec<Row>,
    actions: Array,
    by_id: HashMap<u64, usize>,
    episodes: usize,
    /// The last row that had no id, unless it ended its episode.
    open_row: Option<usize>,
    sources: Vec<String>,
    lines: Vec<Line>,
    pub(super) notes: Vec<String>,
}

impl Assembly {
    /// An end that may be a time limit is one if it comes with step number `time_limit`.
    pub(super) fn new(spec: &EnvSpec, time_limit: Option<u64>) -> Result<Self> {
        spec.check()?;
        Ok(Self {
            spec: spec.clone(),
            time_limit,
            observations: Interner::new(spec.images().next().is_some()),
            rows: Vec::new(),
            actions: spec.action.zeros(0),
            by_id: HashMap::new(),
            episodes: 0,
            open_row: None,
            sources: Vec::new(),
            lines: Vec::new(),
            notes: Vec::new(),
        })
    }

    /// Names where the next columns come from.
    pub(super) fn start_source(&mut self, name: String) {
        self.sources.push(name);
    }

    pub(super) fn add(&mut self, columns: &LoggedColumns<'_>, number: Option<usize>, tells_limits: bool) -> Result<()> {
        let (start, len, source) = (self.rows.len(), columns.rewards.len(), self.sources.len() - 1);
        let starts_source = self.lines.last().is_none_or(|line| line.source != source);
        let line = Line { first_arrival: start, source, number };
        let in_line = |problem| Error::Invalid(format!("{}: {problem}", self.name_of(&line)));
        columns.check(&self.spec).map_err(in_line)?;
        let [now, next] = Observed::now_and_next(columns, &self.spec).map_err(in_line)?;
        self.lines.push(line);
        self.actions.resize(start + len);
        self.actions.items_mut(start..start + len).copy_from(columns.actions)?;

        let mut bytes = Vec::new();
        for index in 0..len {
            let mut intern = |observed: &Observed<'_>| {
                observed.write(index, &mut bytes);
                self.observations.index_of(&bytes)
            };
            let observation = intern(&now);
            let next_observation = intern(&next);
            let (reward, end, time) =
                (columns.rewards[index], columns.ends[index], columns.times.map(|all| all[index]));
            let probability = columns.probabilities.map(|all| all[index]);
            let episode = match columns.episode_ids {
                Some(ids) => *self.by_id.entry(ids[index]).or_insert(self.episodes),
                None => {
                    // An episode may run on into the next file, or that may be another worker's.
                    let follows =
                        |last: &&Row| !(starts_source && index == 0) || last.step.next_observation == observation;
                    let last = std::mem::replace(&mut self.open_row, end.is_none().then_some(start + index));
                    let last = last.map(|last| &self.rows[last]).filter(|_| time != Some(0)).filter(follows);
                    last.map_or(self.episodes, |last| last.episode)
                }
            };
            self.episodes = self.episodes.max(episode + 1);
            let step = LoggedStep { observation, next_observation, reward, end, probability };
            self.rows.push(Row { step, episode, time, arrival: start + index, tells_limits });
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Dataset> {
        let mut rows = std::mem::take(&mut self.rows);
        if rows.is_empty() {
            return Err(Error::Invalid(format!("there is no step in {}", self.sources.join(", "))));
        }
        self.note_missing_probabilities(&rows);
        rows.sort_unstable_by_key(|row| (row.episode, row.time, row.arrival));
        let mut episodes: Vec<&mut [Row]> = rows.chunk_by_mut(|one, other| one.episode == other.episode).collect();
        episodes.iter_mut().try_for_each(|rows| self.check_order(rows).and_then(|()| self.apply_time_limit(rows)))?;
        self.note_breaks(&episodes);
        self.note_likely_limit(&episodes);
        episodes.sort_by_cached_key(|rows| self.digest(rows));

        let (mut steps, mut actions) =
            (Vec::with_capacity(self.actions.len()), self.spec.action.zeros(self.actions.len()));
        let (mut whole, mut unfinished, mut headless) = (Vec::new(), 0, 0);
        for rows in episodes {
            match (rows[0].time, rows[rows.len() - 1].step.end) {
                (Some(1..), _) => headless += 1,
                (_, None) => unfinished += 1,
                _ => whole.push(steps.len()..steps.len() + rows.len()),
            }
            for row in rows {
                actions.item_mut(steps.len()).copy_from(self.actions.item(row.arrival))?;
                steps.push(row.step);
            }
        }
        let Self { spec, observations, mut notes, .. } = self;
        for (count, what) in [(unfinished, "unfinished"), (headless, "logged without their start (`t` = 0)")] {
            notes.extend((count > 0).then(|| format!("episodes that are {what}, and so have no return: {count}")));
        }
        let uses = steps.iter_mut().flat_map(|step| [&mut step.observation, &mut step.next_observation]);
        let observations = observations.finish(uses);
        Ok(Dataset { spec, observations, steps, actions, episodes: whole, unfinished, headless, notes })
    }

    /// Refuses an episode that has a step twice, lacks one, or goes on after its end.
    fn check_order(&self, rows: &[Row]) -> Result<()> {
        for [before, row] in rows.array_windows() {
            let (column, problem) = match (before.time, row.time) {
                (Some(last), Some(time)) if last == time => ("t", format!("has step {time} twice; the other is at")),
                (Some(last), Some(time)) if last + 1 < time => {
                    ("t", format!("has a gap: this is step {time}, and the one before is step {last}, at"))
                }
                (None, Some(_)) => ("t", "has times for only some steps; one without is at".into()),
                _ if before.step.end.is_some() => ("eps_id", "is logged twice, or goes on after its end at".into()),
                _ => continue,
            };
            return Err(self.refusal(row, column, format!("its episode {problem} {}", self.place_of(before))));
        }
        Ok(())
    }

    fn apply_time_limit(&self, rows: &mut [Row]) -> Result<()> {
        let (length, last) = (length_of(rows), &mut rows[rows.len() - 1]);
        match self.time_limit {
            Some(limit) if length > limit => Err(self.refusal(
                last,
                "dones",
                format!("its episode has {length} steps, past the time limit of {limit}"),
            )),
            Some(limit) if length == limit && !last.tells_limits => {
                last.step.end = Some(End::Truncated);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn note_missing_probabilities(&mut self, rows: &[Row]) {
        let lacks = |row: &&Row| row.step.probability.is_none();
        if let Some(row) = rows.iter().find(lacks).filter(|_| !rows.iter().all(|row| lacks(&row))) {
            self.notes
                .push(format!("only some steps have a probability; the first without is at {}", self.place_of(row)));
        }
    }

    /// Without times, this is the only sign of a step that is lost or out of order.
    fn note_breaks(&mut self, episodes: &[&mut [Row]]) {
        let pairs = episodes.iter().flat_map(|rows| rows.array_windows());
        let mut breaks = pairs.filter(|[before, row]| before.step.next_observation != row.step.observation);
        if let Some([_, first]) = breaks.next() {
            self.notes.push(format!(
                "steps whose `obs` is not the `new_obs` before it, as if some were lost or out of order: {}, such as \
                 {}",
                1 + breaks.count(),
                self.place_of(first)
            ));
        }
    }

    fn note_likely_limit(&mut self, episodes: &[&mut [Row]]) {
        let may_be_cut = |row: &Row| row.step.end.is_some() && !row.tells_limits;
        let longest = episodes.iter().map(|rows| length_of(rows)).max().unwrap_or(0);
        let ended = episodes.iter().filter(|rows| length_of(rows) == longest && rows.last().is_some_and(may_be_cut));
        if let (count @ 3.., 2.., None) = (ended.count(), longest, self.time_limit) {
            self.notes.push(format!(
                "{count} episodes end with step {longest}, and none later. They count as terminated: if that is a time \
                 limit, give it as one"
            ));
        }
    }

    /// A hash of all that an episode holds, but for its id.
    fn digest(&self, rows: &[Row]) -> u128 {
        let (mut hash, digests) = (Xxh3Default::new(), &self.observations.digests);
        for Row { step, arrival, time, .. } in rows {
            let words = [
                digests[step.observation],
                digests[step.next_observation],
                step.reward.to_bits(),
                step.probability.map_or(0, f64::to_bits),
                step.end.map_or(0, |end| 1 + end as u64),
                u64::from(time.is_some() && rows[0].time != Some(0)),
            ];
            hash.update(words.map(u64::to_le_bytes).as_flattened());
            hash.update(self.actions.item(*arrival).as_bytes());
        }
        hash.digest128()
    }

    fn name_of(&self, line: &Line) -> String {
        let source = &self.sources[line.source];
        line.number.map_or(source.clone(), |number| format!("{source}, line {number}"))
    }

    /// The line that a row was logged in, and its number there.
    fn origin(&self, row: &Row) -> (String, usize) {
        let line = &self.lines[self.lines.partition_point(|line| line.first_arrival <= row.arrival) - 1];
        (self.name_of(line), row.arrival - line.first_arrival + 1)
    }

    fn place_of(&self, row: &Row) -> String {
        let (line, number) = self.origin(row);
        format!("{line}, row {number}")
    }

    fn refusal(&self, row: &Row, column: &str, problem: String) -> Error {
        let (line, number) = self.origin(row);
        Error::Invalid(format!("{line}: column `{column}`, row {number}: {problem}"))
    }
}

/// The steps that an episode had taken by its last row, those that were not logged included.
fn length_of(rows: &[Row]) -> u64 {
    rows[0].time.unwrap_or(0).saturating_add(rows.len() as u64)
}
