//! Runs, sorted by environment and by variant. Runs of one variant differ only in seed and environment.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::runs::Run;

/// The most differing settings that are spelt out to tell two variants of one name apart.
const MOST_SPELT_OUT: usize = 3;

pub(super) struct Study {
    /// Each with the index of its variant.
    pub(super) runs: Vec<(Run, usize)>,
    pub(super) envs: BTreeSet<String>,
    pub(super) variants: Vec<String>,
}

type Settings<'a> = BTreeMap<&'a str, &'a str>;

impl Study {
    pub(super) fn of(runs: Vec<Run>) -> Self {
        let (labels, settings) = (labels(&runs), telling_settings(&runs));
        // Settings that are known only in part cannot show that two folders hold the same variant.
        let identity = |run: usize| (&settings[run], (!runs[run].has_all_settings).then(|| &labels[run]));
        let (mut groups, mut variant_of) = (Vec::<Vec<usize>>::new(), Vec::new());
        for run in 0..runs.len() {
            let variant = groups.iter().position(|group| identity(group[0]) == identity(run)).unwrap_or(groups.len());
            groups.resize(groups.len().max(variant + 1), Vec::new());
            groups[variant].push(run);
            variant_of.push(variant);
        }
        let name = |group: &Vec<usize>| match shared_start(group.iter().map(|&run| labels[run].as_str())) {
            "" => settings[group[0]].get("algo.name").unwrap_or(&"runs").to_string(),
            start => start.into(),
        };
        let named: Vec<(String, &Settings<'_>)> =
            groups.iter().map(|group| (name(group), &settings[group[0]])).collect();
        let variants = (0..named.len()).map(|variant| printable(&told_apart(&named, variant))).collect();
        let envs = runs.iter().map(|run| run.env.clone()).collect();
        Self { runs: runs.into_iter().zip(variant_of).collect(), envs, variants }
    }

    pub(super) fn runs_of(&self, env: &str, variant: usize) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(move |(run, own)| run.env == env && *own == variant).map(|(run, _)| run)
    }
}

/// A control character has no place in a label, and SVG forbids most.
pub(super) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Each run's path below the folder that holds them all, without the parts that name its seed or its environment.
fn labels(runs: &[Run]) -> Vec<String> {
    let holds_all = |folder: &&Path| runs.iter().all(|run| run.path.starts_with(folder) && run.path != *folder);
    let root = runs.first().and_then(|run| run.path.ancestors().find(holds_all)).unwrap_or(Path::new(""));
    let label = |run: &Run| {
        let is_seed = |part: &str| {
            ["seed", "run"]
                .contains(&part.trim_end_matches(|own: char| own.is_ascii_digit()).trim_end_matches(['-', '_']))
        };
        let env = run.env.trim_start_matches("atari:").replace(':', "_");
        let parts = run.path.strip_prefix(root).unwrap_or(&run.path).iter().map(|part| part.to_string_lossy());
        Vec::from_iter(parts.filter(|part| !is_seed(part) && *part != env)).join("/")
    };
    runs.iter().map(label).collect()
}

/// Each environment has defaults of its own, so `[env]` and `[eval]` count only where they differ within one.
fn telling_settings(runs: &[Run]) -> Vec<Settings<'_>> {
    let (mut first, mut varying) = (BTreeMap::new(), BTreeSet::new());
    for run in runs {
        let usual: &BTreeMap<_, _> = first.entry((&run.env, run.has_all_settings)).or_insert(&run.settings);
        varying
            .extend(usual.keys().chain(run.settings.keys()).filter(|name| usual.get(*name) != run.settings.get(*name)));
    }
    let is_of_env = |name: &str| ["env.", "eval.", "eval_env."].iter().any(|table| name.starts_with(table));
    let tells = |(name, _): &(&String, &String)| !is_of_env(name) || varying.contains(name);
    runs.iter()
        .map(|run| run.settings.iter().filter(tells).map(|(name, value)| (&**name, &**value)).collect())
        .collect()
}

/// The whole words that all `labels` start with.
fn shared_start<'a>(mut labels: impl Iterator<Item = &'a str> + Clone) -> &'a str {
    const BREAKS: [char; 4] = ['/', '-', '_', ' '];
    let (others, first) = (labels.clone(), labels.next().unwrap_or_default());
    let ends = first.match_indices(BREAKS).map(|(end, _)| end).chain([first.len()]);
    let starts = |label: &str, end| {
        label.strip_prefix(&first[..end]).is_some_and(|rest: &str| rest.is_empty() || rest.starts_with(BREAKS))
    };
    &first[..ends.filter(|&end| others.clone().all(|label| starts(label, end))).last().unwrap_or(0)]
}

/// The name of one variant. If others have it too, then with the settings that differ among them, or else a number.
fn told_apart(named: &[(String, &Settings<'_>)], variant: usize) -> String {
    let (name, own) = &named[variant];
    let namesakes: Vec<&Settings<'_>> = named.iter().filter(|(other, _)| other == name).map(|(_, own)| *own).collect();
    let keys: BTreeSet<&str> = namesakes.iter().flat_map(|settings| settings.keys().copied()).collect();
    let differing = keys.into_iter().filter(|key| namesakes.iter().any(|other| other.get(key) != own.get(key)));
    let differences: Vec<String> = differing.map(|key| format!("{key}={}", own.get(key).unwrap_or(&"unset"))).collect();
    match differences.len() {
        _ if namesakes.len() == 1 => name.clone(),
        1..=MOST_SPELT_OUT => format!("{name} ({})", differences.join(", ")),
        _ => format!("{name} ({})", named[..=variant].iter().filter(|(other, _)| other == name).count()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_start_ends_with_a_whole_word() {
        let of = |labels: [&'static str; 2]| shared_start(labels.into_iter());
        assert_eq!(of(["key-ceer-s0", "key-ceer-s1"]), "key-ceer");
        assert_eq!(of(["pole-dqn-2", "pole-dqn"]), "pole-dqn");
        assert_eq!(of(["first", "fifth"]), "");
    }
}
