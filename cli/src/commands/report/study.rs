//! Runs, sorted by environment and by variant. Runs of one variant differ only in seed and environment.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use super::runs::Run;

/// The most differing settings that are spelt out to tell two variants of one name apart.
const MAX_SPELT_OUT: usize = 3;

pub(super) struct Study {
    /// Each with the index of its variant.
    pub(super) runs: Vec<(Run, usize)>,
    /// By environment and variant, the indices of the runs that count.
    envs: BTreeMap<String, BTreeMap<usize, Vec<usize>>>,
    pub(super) variants: Vec<String>,
}

type Settings<'a> = BTreeMap<&'a str, &'a str>;

impl Study {
    pub(super) fn of(runs: Vec<Run>) -> Self {
        let labels = labels(&runs);
        let settings = telling_settings(&runs);
        let mut groups: Vec<Vec<usize>> = Vec::new();
        let mut by_identity = HashMap::new();
        let mut variant_of = Vec::new();
        for (index, run) in runs.iter().enumerate() {
            // Settings that are known only in part cannot show that two folders hold the same variant.
            let identity = (&settings[index], (!run.has_all_settings).then(|| &labels[index]));
            let variant = *by_identity.entry(identity).or_insert(groups.len());
            groups.resize(groups.len().max(variant + 1), Vec::new());
            groups[variant].push(index);
            variant_of.push(variant);
        }
        let name = |group: &Vec<usize>| {
            let originals = group.iter().filter(|&&run| run == group[0] || !runs[run].is_copy);
            match shared_start(originals.map(|&run| labels[run].as_str())) {
                "" => settings[group[0]].get("algo.name").unwrap_or(&"runs").to_string(),
                start => start.into(),
            }
        };
        let named = Vec::from_iter(groups.iter().map(|group| (name(group), &settings[group[0]])));
        let variants = told_apart(&named).iter().map(|name| printable(name)).collect();

        let mut envs: BTreeMap<String, BTreeMap<usize, Vec<usize>>> = BTreeMap::new();
        for (index, run) in runs.iter().enumerate().filter(|(_, run)| !run.is_copy) {
            envs.entry(run.env.clone()).or_default().entry(variant_of[index]).or_default().push(index);
        }
        Self { runs: runs.into_iter().zip(variant_of).collect(), envs, variants }
    }

    /// The environments, in the order of their names.
    pub(super) fn envs(&self) -> impl Iterator<Item = &str> {
        self.envs.keys().map(String::as_str)
    }

    /// Each variant that has runs in `env`, and those of them that count.
    pub(super) fn variants_in(&self, env: &str) -> Vec<(usize, Vec<&Run>)> {
        let runs = |indices: &[usize]| indices.iter().map(|&index| &self.runs[index].0).collect();
        self.envs[env].iter().map(|(&variant, indices)| (variant, runs(indices))).collect()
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

/// The name of each variant. If others have it too, then with the settings that differ among them, or else a number.
fn told_apart(named: &[(String, &Settings<'_>)]) -> Vec<String> {
    let mut namesakes: HashMap<&str, Vec<usize>> = HashMap::new();
    for (variant, (name, _)) in named.iter().enumerate() {
        namesakes.entry(name).or_default().push(variant);
    }
    let mut names = Vec::from_iter(named.iter().map(|(name, _)| name.clone()));
    for variants in namesakes.values().filter(|variants| variants.len() > 1) {
        let first = named[variants[0]].1;
        let mut differing = BTreeSet::new();
        for own in variants.iter().map(|&variant| named[variant].1) {
            differing.extend(first.keys().chain(own.keys()).filter(|key| first.get(*key) != own.get(*key)));
        }
        for (number, &variant) in (1..).zip(variants) {
            let spell = |key: &&&str| format!("{key}={}", named[variant].1.get(*key).unwrap_or(&"unset"));
            names[variant] += &match differing.len() {
                1..=MAX_SPELT_OUT => format!(" ({})", Vec::from_iter(differing.iter().map(spell)).join(", ")),
                _ => format!(" ({number})"),
            };
        }
    }
    names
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
