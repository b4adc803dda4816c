//! The one error type of the workspace.

use std::any::Any;
use std::collections::HashSet;
use std::fmt::{self, Debug, Display};
use std::path::{Path, PathBuf};

/// The result of anything in rlburn that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Each message is complete by itself.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting has a value that cannot work.
    #[error("setting `{name}` {problem}")]
    Setting {
        /// The setting, as `table.key`.
        name: String,
        /// The rest of the sentence.
        problem: String,
    },
    /// What the caller gave is unknown, malformed, or does not fit the other parts.
    #[error("{0}")]
    Invalid(String),
    /// Work that started properly could not go on.
    #[error("{0}")]
    Failed(String),
    /// Saved state could not be written, or does not fit the part that reads it.
    #[error("saved state: {0}")]
    State(String),
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
}

/// The message, since this is what a `main` that returns an error prints.
impl Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, formatter)
    }
}

impl Error {
    /// An error that reads "setting `name` problem".
    pub fn setting(name: &str, problem: impl Display) -> Self {
        Self::Setting { name: name.into(), problem: problem.to_string() }
    }

    /// The failure that a caught panic with this `payload` is.
    #[doc(hidden)]
    pub fn panic(payload: &(dyn Any + Send)) -> Self {
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Self::Failed(format!("panicked: {}", message.unwrap_or("no message")))
    }

    /// An error for a `name` that is none of the `known` names of its `kind`. It suggests the nearest one, if that is
    /// near.
    pub fn unknown<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        const MAX_LISTED: usize = 24;
        let mut seen = HashSet::new();
        let known: Vec<&str> = known.into_iter().filter(|own| seen.insert(*own)).collect();
        let mut message = format!("unknown {kind} `{name}`");
        if let Some(nearest) = Self::suggestion(name, known.iter().copied()) {
            message += &format!("; the nearest is `{nearest}`");
        }
        if (2..=MAX_LISTED).contains(&known.len()) {
            message += &format!(" (choose from {})", known.join(", "));
        }
        Self::Invalid(message)
    }

    /// The one of the `known` names that is most like `name`, whatever the letter case.
    #[doc(hidden)]
    pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        let typed = name.to_lowercase();
        let likeness = |candidate: &str| strsim::jaro_winkler(&typed, &candidate.to_lowercase());
        known.into_iter().min_by(|one, other| likeness(other).total_cmp(&likeness(one)))
    }

    /// As `nearest`, among the names that `name` could be a misspelling or a short form of.
    #[doc(hidden)]
    pub fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        Self::nearest(name, known.into_iter().filter(|own| is_near(name, own)))
    }

    /// Names the file in an I/O error: `File::open(path).map_err(Error::file(path))`.
    pub fn file<E: Into<std::io::Error>>(path: &Path) -> impl Fn(E) -> Self + '_ {
        move |cause| Self::File { path: path.into(), cause: cause.into() }
    }

    /// Whether the caller can mend this by changing what they gave.
    pub fn is_mistake(&self) -> bool {
        matches!(self, Self::Setting { .. } | Self::Invalid(_))
    }
}

/// Whether `typed` could be a misspelling or a short form of `known`.
fn is_near(typed: &str, known: &str) -> bool {
    let words = |name: &str| -> Vec<String> {
        name.split(|letter: char| !letter.is_alphanumeric()).map(str::to_lowercase).collect()
    };
    let (typed, known) = (words(typed), words(known));
    let is_within = |part: &[String], whole: &[String]| part.iter().all(|word| whole.contains(word));
    if is_within(&typed, &known) || is_within(&known, &typed) {
        return true;
    }
    // Words that both start with, such as a setting's table, are no evidence.
    let shared = typed.iter().zip(&known).take_while(|(one, other)| one == other).count();
    let (typed, known) = (typed[shared..].concat(), known[shared..].concat());
    let slips = strsim::damerau_levenshtein(&typed, &known);
    match typed.len().max(known.len()) {
        // One letter tells `iqn` from `dqn`.
        ..=3 => slips <= 1 && typed.chars().next() == known.chars().next(),
        letters => slips <= letters / 4 || typed.len() >= 3 && known.starts_with(&typed),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_slip_or_a_short_form_is_near() {
        let near = [("dqm", "dqn"), ("sac", "sac-v"), ("algo.nstep", "algo.n_step"), ("Seaq", "seaquest")];
        let far =
            [("td3", "r2d1"), ("cql", "sql"), ("Hopper", "gopher"), ("ant", "atlantis"), ("algo.lr", "algo.name")];
        assert!(near.iter().all(|(typed, known)| is_near(typed, known)));
        assert!(!far.iter().any(|(typed, known)| is_near(typed, known)));
        let message = Error::unknown("algorithm", "td3", ["r2d1", "dqn", "dqn"]).to_string();
        assert_eq!(message, "unknown algorithm `td3` (choose from r2d1, dqn)");
    }

    #[test]
    fn an_unknown_name_suggests_the_nearest_not_the_first() {
        let message = Error::unknown("game", "Brakeout", ["boxing", "breakout", "pong"]).to_string();
        assert_eq!(message, "unknown game `Brakeout`; the nearest is `breakout` (choose from boxing, breakout, pong)");
    }
}
