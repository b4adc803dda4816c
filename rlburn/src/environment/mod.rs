//! From an environment's id and the `[env]` table to environments.

mod blank;
pub(crate) mod python;
mod registered;
mod stepping;
mod switching;

use std::collections::BTreeMap;
use std::sync::Arc;

use blank::Blank;
use python::PythonEnvs;
#[cfg(feature = "atari")]
use rlburn_atari::{AtariConfig, Preprocessing};
use rlburn_core::{Env, EnvSpec, Error, Result};
use rlburn_envs::{FourRoomsConfig, HiddenVelocities, MinAtarConfig, TimeLimit};
use rlburn_gym::Gym;
use rlburn_samplers::EvalConfig;
pub(crate) use stepping::Wrap;

use crate::named::Named;
use crate::settings::Settings;

/// Builds a registered environment.
type Make = Arc<dyn Fn() -> Result<Box<dyn Env>> + Send + Sync>;
type Take = Arc<dyn Fn(&mut Settings) -> Result<Make> + Send + Sync>;

/// The built-in environments, and any others.
#[derive(Clone, Default)]
pub(crate) struct Environments {
    registered: Named<Take>,
    pub(crate) python: PythonEnvs,
}

/// What an id names.
#[derive(Debug, PartialEq)]
enum Name<'a> {
    Small(&'a str),
    Python,
    /// A game, and the sticky probability that this way of naming it implies.
    Game(&'a str, Option<f64>),
}

impl<'a> Name<'a> {
    /// `id` is in lower case.
    fn of(id: &'a str) -> Self {
        if python::is_python(id) {
            return Self::Python;
        }
        let gymnasium = [
            ("ale/", "-v5", 0.25),
            ("", "noframeskip-v4", 0.0),
            ("", "noframeskip-v0", 0.25),
            ("", "deterministic-v4", 0.0),
            ("", "deterministic-v0", 0.25),
        ];
        let known = |(start, end, sticky)| Some(Self::Game(id.strip_prefix(start)?.strip_suffix(end)?, Some(sticky)));
        let ours = id.strip_prefix("atari:").map(|game| Self::Game(game, None));
        ours.or_else(|| gymnasium.into_iter().find_map(known)).unwrap_or(Self::Small(id))
    }
}

/// Whether `settings` name an Atari game.
pub(crate) fn is_game(settings: &Settings) -> Result<bool> {
    let id = settings.peek::<String>("env.id")?.unwrap_or_default();
    Ok(matches!(Name::of(&id.trim().to_lowercase()), Name::Game(..)))
}

/// Whether `id` names a small environment or an Atari game.
pub fn is_built_in(id: &str) -> bool {
    match Name::of(&id.trim().to_lowercase()) {
        Name::Small(id) => rlburn_envs::make(id).is_ok(),
        Name::Game(..) => true,
        Name::Python => false,
    }
}

/// An environment's settings.
pub(crate) struct Environment {
    kind: Kind,
    pub(crate) spec: EnvSpec,
}

#[derive(Clone)]
enum Kind {
    Own(Make),
    Python(Box<Gym>),
    Small {
        id: String,
        step_limit: u64,
        hide_velocities: bool,
    },
    FourRooms {
        config: FourRoomsConfig,
        step_limit: u64,
    },
    MinAtar {
        game: String,
        config: MinAtarConfig,
        step_limit: u64,
    },
    #[cfg(feature = "atari")]
    Atari {
        game: String,
        config: AtariConfig,
    },
}

impl Environments {
    /// Takes the table `[env]`.
    pub(crate) fn take(&self, settings: &mut Settings) -> Result<Environment> {
        let missing = || Error::setting("env.id", "is missing: name an environment with it, or with --env");
        let typed: String = settings.peek("env.id")?.ok_or_else(missing)?;
        // The id's place in the file is the first.
        settings.resolve("env", "id", "");
        let kind = Kind::take(self, settings, &typed)?;
        let spec = kind.make()?.spec();
        settings.resolve("env", "id", spec.id.as_str());
        Ok(Environment { kind, spec })
    }
}

impl Environment {
    pub(crate) fn make(&self) -> Result<Box<dyn Env>> {
        self.kind.make()
    }

    /// One with the same spec that costs nothing, to check other parts with.
    pub(crate) fn blank(&self) -> Self {
        let spec = self.spec.clone();
        Self { kind: Kind::Own(Arc::new(move || Ok(Box::new(Blank(spec.clone()))))), spec: self.spec.clone() }
    }

    /// The table `[eval]`.
    pub(crate) fn take_evaluation(&self, settings: &mut Settings) -> Result<EvalConfig> {
        let episodes = if self.spec.id.starts_with("atari:") { 20 } else { 100 };
        settings.take("eval", EvalConfig::default().episodes(episodes))
    }
}

impl Kind {
    /// Takes the settings of the environment whose id was `typed`.
    fn take(envs: &Environments, settings: &mut Settings, typed: &str) -> Result<Self> {
        match (envs.registered.get(typed), Name::of(&typed.trim().to_lowercase())) {
            (Some((_, take)), _) => take(settings).map(Self::Own),
            (None, Name::Small(id)) => {
                Self::take_small(settings, rlburn_envs::make(id).map_err(|_| unknown(envs, typed))?.spec())
            }
            (None, Name::Python) => Ok(Self::Python(Box::new(envs.python.take(settings, typed)?))),
            (None, Name::Game(game, sticky)) => Self::take_game(settings, game, sticky),
        }
    }

    /// `usual` is the environment's spec when nothing is set.
    fn take_small(settings: &mut Settings, usual: EnvSpec) -> Result<Self> {
        let step_limit = settings.take_one("env", "step_limit", usual.settings["step_limit"].as_u64().unwrap_or(1))?;
        Ok(match usual.id.as_str() {
            "fourrooms" => Self::FourRooms { config: settings.take("env", FourRoomsConfig::default())?, step_limit },
            id if id.starts_with("minatar:") => Self::MinAtar {
                game: id["minatar:".len()..].into(),
                config: settings.take("env", MinAtarConfig::default())?,
                step_limit,
            },
            _ => Self::Small {
                id: usual.id,
                step_limit,
                hide_velocities: settings.take_one("env", "hide_velocities", false)?,
            },
        })
    }

    #[cfg(feature = "atari")]
    fn take_game(settings: &mut Settings, game: &str, sticky: Option<f64>) -> Result<Self> {
        let mut defaults = AtariConfig::like(settings.peek("env.preprocessing")?.unwrap_or(Preprocessing::Gymnasium));
        defaults.sticky_probability = sticky.unwrap_or(defaults.sticky_probability);
        Ok(Self::Atari { game: game.into(), config: settings.take("env", defaults)? })
    }

    #[cfg(not(feature = "atari"))]
    fn take_game(_: &mut Settings, game: &str, _: Option<f64>) -> Result<Self> {
        Err(Error::Invalid(format!("the game `{game}` needs a build with the cargo feature `atari`")))
    }

    fn make(&self) -> Result<Box<dyn Env>> {
        Ok(match self {
            Self::Own(make) => make()?,
            Self::Python(gym) => Box::new(gym.workers(1).env(0)),
            Self::Small { id, step_limit, hide_velocities } => {
                let env = rlburn_envs::make(id)?.with_limit(*step_limit)?;
                if *hide_velocities { Box::new(HiddenVelocities::new(env)?) } else { Box::new(env) }
            }
            Self::MinAtar { game, config, step_limit } => Box::new(TimeLimit::new(config.init(game)?, *step_limit)?),
            Self::FourRooms { config, step_limit } => Box::new(TimeLimit::new(config.init()?, *step_limit)?),
            #[cfg(feature = "atari")]
            Self::Atari { game, config } => Box::new(config.init(game)?),
        })
    }
}

fn unknown(envs: &Environments, typed: &str) -> Error {
    #[cfg(feature = "atari")]
    let games = rlburn_atari::games();
    #[cfg(not(feature = "atari"))]
    let games = std::iter::empty::<&str>();
    let small = Vec::from_iter(envs.registered.names().chain(rlburn_envs::ids()));
    let ids = small.iter().map(|id| (*id, id.to_string())).chain(games.map(|game| (game, format!("atari:{game}"))));
    let ids: BTreeMap<&str, String> = ids.collect();
    // Bare names are compared, so that `Pong-v4` finds `atari:pong`.
    let is_minatar = typed.to_lowercase().starts_with("minatar");
    let bare = typed.rsplit([':', '/']).next().filter(|_| !is_minatar).unwrap_or(typed);
    let bare = bare.rsplit_once("-v").map_or(bare, |(name, _)| name);
    let hint = match Error::suggestion(bare, ids.keys().copied()) {
        Some(name) => format!("; the nearest is `{}`", ids[name]),
        None => format!(" (choose from {}, atari:GAME or gym:ID)", small.join(", ")),
    };
    let has_version = typed.rsplit_once("-v").is_some_and(|(_, version)| version.parse::<u32>().is_ok());
    let of_gymnasium = if has_version { format!(". For Gymnasium's own, write `gym:{typed}`") } else { String::new() };
    Error::Invalid(format!("unknown environment `{typed}`{hint}{of_gymnasium}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gymnasiums_names_imply_their_sticky_actions() {
        assert_eq!(Name::of("ale/pong-v5"), Name::Game("pong", Some(0.25)));
        assert_eq!(Name::of("pongnoframeskip-v4"), Name::Game("pong", Some(0.0)));
        assert_eq!(Name::of("atari:pong"), Name::Game("pong", None));
        assert_eq!(Name::of("cartpole-v1"), Name::Small("cartpole-v1"));
    }
}
