//! Settings as a user gives them, in TOML and on the command line, on their way into each part's struct.

mod kwargs;
mod names;
mod sections;
mod text;
mod values;

use std::collections::BTreeMap;
use std::path::Path;

pub(crate) use kwargs::keyword;
pub use names::by_name;
use names::spread;
use rlburn_core::settings::to_table;
use rlburn_core::{Error, Result};
use rlburn_runners::RunConfig;
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use text::{read_settings_text, read_text};
use toml::de::DeTable;
use toml::{Table, Value};
pub use values::parse_count;

/// The settings of a part of your own: a struct of [`settings!`](crate::settings!), or `()` if it has none.
pub trait PartSettings: Default + Serialize + DeserializeOwned + Send + Sync + 'static {}

impl<T: Default + Serialize + DeserializeOwned + Send + Sync + 'static> PartSettings for T {}

/// One value that was given.
#[derive(Clone)]
struct Given {
    /// `table.key`
    name: String,
    value: Value,
    /// Such as `run.toml, line 3`.
    origin: String,
    source: Source,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    User,
    Preset,
    /// It holds only if some part has such a setting.
    Offer,
}

/// Given values, and what the parts have made of them so far.
#[derive(Clone, Default)]
pub struct Settings {
    /// No two have one name.
    given: Vec<Given>,
    /// The name of every setting that some part has.
    known: Vec<String>,
    /// Their values, given or default.
    resolved: Table,
    /// What a preset gave, by `table.key`.
    preset: Table,
}

impl Settings {
    /// Reads a TOML file.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&read_settings_text(path)?, &path.display().to_string())
    }

    /// `source` names the text in errors.
    pub fn parse(text: &str, source: &str) -> Result<Self> {
        let invalid = |cause: toml::de::Error| Error::Invalid(format!("{source}: {}", cause.to_string().trim_end()));
        let values = text.parse::<Table>().map_err(invalid)?;
        let places = DeTable::parse(text).map_err(invalid)?;
        let origin = |offset: usize| format!("{source}, line {}", 1 + text[..offset].matches('\n').count());
        let mut settings = Self::default();
        for (table, keys) in places.get_ref() {
            let name = table.get_ref();
            let value = &values[table.get_ref().as_ref()];
            let Some(keys) = keys.get_ref().as_table() else {
                settings.set(name, value.clone(), &origin(table.span().start));
                continue;
            };
            for key in keys.keys() {
                let value = value[key.get_ref().as_ref()].clone();
                settings.set(&format!("{name}.{}", key.get_ref()), value, &origin(key.span().start));
            }
        }
        Ok(settings)
    }

    /// Reads settings that are built in.
    pub fn preset(text: &str, source: &str) -> Result<Self> {
        let mut settings = Self::parse(text, source)?;
        settings.given.iter_mut().for_each(|given| given.source = Source::Preset);
        settings.preset = settings.given.iter().map(|given| (given.name.clone(), given.value.clone())).collect();
        Ok(settings)
    }

    /// Only what the user gave.
    pub fn without_preset(&self) -> Self {
        Self {
            given: self.given.iter().filter(|given| given.source == Source::User).cloned().collect(),
            ..Self::default()
        }
    }

    /// Gives each of the values of `changes`, in place of any earlier one.
    pub(crate) fn overlay(&mut self, changes: &Self) {
        self.remove(|name| changes.has(name));
        self.given.extend_from_slice(&changes.given);
    }

    /// The same values, each of which holds only if some part has such a setting.
    pub(crate) fn into_offers(mut self) -> Self {
        self.given.iter_mut().for_each(|given| given.source = Source::Offer);
        self
    }

    /// The given values of one table, by their keys.
    pub(crate) fn values_of(&self, table: &str) -> Table {
        let entry =
            |given: &Given| Some((given.name.strip_prefix(table)?.strip_prefix('.')?.into(), given.value.clone()));
        self.given.iter().filter_map(entry).collect()
    }

    /// Only the given values whose names match.
    pub(crate) fn only(&self, matches: impl Fn(&str) -> bool) -> Self {
        let mut some = self.clone();
        some.remove(|name| !matches(name));
        some
    }

    /// Whether the value of this setting is a preset's.
    pub(crate) fn is_from_preset(&self, name: &str) -> bool {
        self.given.iter().any(|given| given.name == name && given.source == Source::Preset)
    }

    /// What a preset gave for this setting, even if that has been replaced since.
    pub(crate) fn preset_value(&self, name: &str) -> Option<&Value> {
        self.preset.get(name)
    }

    /// The given settings that no part has taken so far.
    pub(crate) fn untaken(&self) -> impl Iterator<Item = &str> {
        self.given.iter().map(|given| given.name.as_str()).filter(|name| self.known().all(|own| own != *name))
    }

    /// Gives a value, in place of any earlier one.
    pub fn set(&mut self, name: &str, value: impl Into<Value>, origin: &str) {
        for (name, value) in spread(name, value.into()) {
            self.remove(|given| given == name);
            let value = if keyword(&name).is_some() { value } else { values::whole_numbers(value) };
            self.given.push(Given { name, value, origin: origin.into(), source: Source::User });
        }
    }

    /// Gives the value of a flag, if it was used.
    pub fn set_flag(&mut self, name: &str, value: Option<impl Into<Value>>, flag: &str) {
        value.into_iter().for_each(|value| self.set(name, value, flag));
    }

    /// Gives a value from a file of weights, unless the user has given one.
    pub fn suggest(&mut self, name: &str, value: &serde_json::Value, origin: &str) {
        if !self.given.iter().any(|given| given.name == name && given.source == Source::User) {
            // JSON's null, which TOML lacks, is a setting that was left unset.
            self.set_flag(name, Value::try_from(value).ok(), origin);
        }
    }

    /// Gives the value of each `table.key=value`.
    pub fn assign(&mut self, assignments: &[String]) -> Result<()> {
        self.assign_from(assignments, "--set")
    }

    /// As `assign`, where errors call the assignments `origin`.
    pub fn assign_from(&mut self, assignments: &[String], origin: &str) -> Result<()> {
        for assignment in assignments {
            let malformed =
                || Error::Invalid(format!("--set needs the form table.key=value, but was given `{assignment}`"));
            let (name, value) = assignment.split_once('=').ok_or_else(malformed)?;
            let name = name.trim();
            let value = if keyword(name).is_some() { kwargs::parse(name, value)? } else { values::parse(value) };
            self.set(name, value, origin);
        }
        Ok(())
    }

    /// As `assign`, for words of which those that no part has are passed over.
    pub fn offer(&mut self, assignments: &str) -> Result<()> {
        for assignment in assignments.split_whitespace() {
            self.assign(&[assignment.into()])?;
            self.given.last_mut().into_iter().for_each(|given| given.source = Source::Offer);
        }
        Ok(())
    }

    /// Forgets the given values whose names match.
    pub fn remove(&mut self, matches: impl Fn(&str) -> bool) {
        self.given.retain(|given| !matches(&given.name));
    }

    /// Whether a value was given for this setting.
    pub fn has(&self, name: &str) -> bool {
        self.given.iter().any(|given| given.name == name)
    }

    /// The value that was given for one setting, which this does not make a known one.
    pub fn peek<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let given = self.given.iter().find(|given| given.name == name);
        given.map(|given| given.read(Value::try_into)).transpose()
    }

    /// The length of the run, given or default, for schedules that follow it.
    pub(crate) fn run_steps(&self) -> Result<u64> {
        Ok(self.peek("run.steps")?.unwrap_or(RunConfig::default().steps))
    }

    /// A part's settings: the given values of `table`, over `defaults`. Several parts may share one table.
    pub fn take<T: Serialize + DeserializeOwned>(&mut self, table: &str, defaults: T) -> Result<T> {
        let failed = |cause| Error::Failed(format!("the settings of [{table}] cannot be written as TOML: {cause}"));
        let keys = to_table(&defaults);
        let mut settings = defaults;
        if keys.is_empty() {
            return Ok(settings);
        }
        let mut values = Table::try_from(&settings).map_err(failed)?;
        for key in keys.keys() {
            let name = format!("{table}.{key}");
            // One at a time, so that it is known which is at fault.
            if let Some(given) = self.take_given(&name)? {
                settings = given.read(|value| {
                    values.insert(key.clone(), value);
                    values.clone().try_into()
                })?;
            }
            self.known.push(name);
        }
        Table::try_from(&settings)
            .map_err(failed)?
            .into_iter()
            .for_each(|(key, value)| self.resolve(table, &key, value));
        Ok(settings)
    }

    /// What was given for a setting, as its part reads it: a schedule's percentages are steps, and keywords one table.
    fn take_given(&mut self, name: &str) -> Result<Option<Given>> {
        let mut found = self.given.iter().find(|given| given.name == name).cloned();
        if let Some(given) = found.as_mut().filter(|given| given.value.is_array()) {
            values::resolve_percentages(&mut given.value, self.run_steps()?);
        }
        if name != kwargs::NAME || found.is_some() {
            return Ok(found);
        }
        let mut table = Table::new();
        for given in self.given.iter().filter(|given| keyword(&given.name).is_some()) {
            kwargs::insert(&mut table, &given.name, given.value.clone())?;
            self.known.push(given.name.clone());
            found = Some(Given { name: name.into(), value: table.clone().into(), ..given.clone() });
        }
        Ok(found)
    }

    /// As `take`, for a single setting.
    pub fn take_one<T: Serialize + DeserializeOwned>(&mut self, table: &str, key: &str, default: T) -> Result<T> {
        let taken = self.take(table, BTreeMap::from([(key.to_string(), default)]))?.into_values().next();
        taken.ok_or_else(|| Error::Failed(format!("the setting `{table}.{key}` was lost")))
    }

    /// Makes one setting a known one, with this value.
    pub fn resolve(&mut self, table: &str, key: &str, value: impl Into<Value>) {
        self.known.push(format!("{table}.{key}"));
        if let Value::Table(table) = self.resolved.entry(table).or_insert(Table::new().into()) {
            table.insert(key.into(), value.into());
        }
    }

    /// Leaves out of the resolved settings one that another stands in for.
    pub(crate) fn unresolve(&mut self, table: &str, key: &str) {
        if let Some(Value::Table(table)) = self.resolved.get_mut(table) {
            table.retain(|own, _| own != key);
        }
    }

    /// The names of the settings that some part has.
    pub fn known(&self) -> impl Iterator<Item = &str> + Clone {
        self.known.iter().map(String::as_str)
    }

    /// The names that values were given for, and whether each came from the user.
    pub fn given(&self) -> impl Iterator<Item = (&str, bool)> {
        self.given.iter().map(|given| (given.name.as_str(), given.source == Source::User))
    }

    /// Refuses any given value that no part took. Gives every setting, resolved, in its table.
    pub fn finish(self) -> Result<Table> {
        self.finish_explaining(|_| None)
    }

    /// As `finish`. `explain` may say why a name is unknown here, which is better than a guess at what was meant.
    pub fn finish_explaining(self, explain: impl Fn(&str) -> Option<String>) -> Result<Table> {
        let is_unknown = |given: &&Given| given.source != Source::Offer && !self.known.contains(&given.name);
        let Some(Given { name, origin, .. }) = self.given.iter().find(is_unknown) else {
            return Ok(self.resolved);
        };
        let problem =
            explain(name).map_or_else(|| self.suggest_for(name), |why| format!("unknown setting `{name}`: {why}"));
        Err(Error::Invalid(format!("{origin}: {problem}")))
    }

    fn suggest_for(&self, unknown: &str) -> String {
        let (table, key) = unknown.rsplit_once('.').unwrap_or(("", unknown));
        // A key in the wrong table, or in none, is nearer to its namesake than to a neighbour with a like spelling.
        let is_namesake = |name: &&str| name.rsplit('.').next().is_some_and(|own| own.eq_ignore_ascii_case(key));
        // Outside its table, an ε is exploration's or PPO's clip, and never Adam's.
        let is_plausible = |name: &&str| *name != "optimizer.epsilon" || table.to_lowercase().starts_with("opt");
        if let Some(namesake) = Error::nearest(unknown, self.known().filter(is_namesake).filter(is_plausible)) {
            return format!("unknown setting `{unknown}`; the nearest is `{namesake}`");
        }
        let is_neighbour = |name: &&str| name.split('.').next() == Some(table);
        let has_neighbours = self.known().any(|name| is_neighbour(&name));
        Error::unknown(
            "setting",
            unknown,
            self.known().filter(is_plausible).filter(|name| !has_neighbours || is_neighbour(name)),
        )
        .to_string()
    }
}

impl Given {
    /// Takes the first reading of the value that `convert` accepts.
    fn read<T>(&self, mut convert: impl FnMut(Value) -> Result<T, toml::de::Error>) -> Result<T> {
        convert(self.value.clone()).or_else(|cause| {
            values::readings(&self.value).find_map(|reading| convert(reading).ok()).ok_or_else(|| self.refusal(&cause))
        })
    }

    fn refusal(&self, cause: &toml::de::Error) -> Error {
        let cause = cause.message().replace("usize", "a count").replace("u64", "a count").replace("f64", "a number");
        Error::Invalid(format!("{}: setting `{}` cannot be {}: {cause}", self.origin, self.name, self.value))
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rlburn_core::Seed;

    use super::*;

    #[test]
    fn every_spelling_of_a_count_is_that_count() {
        let mut rng = Seed::new(0).rng();
        for _ in 0..500 {
            let (digits, zeros) = (rng.random_range(1..1000i64), rng.random_range(0..10));
            let count = digits * 10i64.pow(zeros);
            let grouped = format!("{digits}{}", "_0".repeat(zeros as usize));
            for text in [count.to_string(), format!(" +{count}.0"), format!("{digits}E{zeros}"), grouped] {
                let file = Settings::parse(&format!("[run]\r\nsteps = {text} # typed\r\n"), "file").unwrap();
                assert_eq!(
                    (values::parse(&text).as_integer(), file.peek("run.steps").unwrap()),
                    (Some(count), Some(count))
                );
            }
        }
    }
}
