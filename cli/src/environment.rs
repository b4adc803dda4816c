//! From an environment's id and the `[env]` table to environments.

use std::collections::BTreeMap;
use std::sync::Arc;

#[cfg(feature = "atari")]
use rlburn_atari::{AtariConfig, Preprocessing};
use rlburn_core::{Env, EnvSpec, Error, Result, Rng, Seed, Stateful, Step, Values, ValuesMut};
use rlburn_envs::{FourRoomsConfig, HiddenVelocities, MinAtarConfig, TimeLimit};
use rlburn_samplers::{EvalConfig, Evaluator};

use crate::program::{Program, named};
use crate::settings::Settings;
use crate::video::Camera;

/// Builds an environment of the program's own.
pub(crate) type Make = Arc<dyn Fn() -> Result<Box<dyn Env>> + Send + Sync>;

/// What an id names.
#[derive(Debug, PartialEq)]
enum Name<'a> {
    Small(&'a str),
    /// A game, and the sticky probability that this way of naming it implies.
    Game(&'a str, Option<f64>),
}

impl<'a> Name<'a> {
    /// `id` is in lower case.
    fn of(id: &'a str) -> Self {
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

/// Has `settings` name another environment, which keeps those of the old one's settings that it has too. A preset's pass
/// only from one Atari game to another. Gives what to tell the user.
pub(crate) fn switch(settings: &mut Settings, id: Option<&str>) -> Result<Vec<String>> {
    let Some(id) = id else { return Ok(Vec::new()) };
    let old = settings.peek::<String>("env.id")?.unwrap_or_default().to_lowercase();
    let new = id.to_lowercase();
    let own_id = |id: &str| rlburn_envs::make(id).ok().map(|env| env.spec().id);
    settings.set("env.id", id, "--env");
    let mut notes = Vec::new();
    match (Name::of(&old), Name::of(&new)) {
        (Name::Game(..), Name::Game(..)) => {}
        _ if old.is_empty() || old == new || own_id(&old).is_some_and(|old| own_id(&new) == Some(old)) => {
            return Ok(Vec::new());
        }
        _ => notes = keep_shared_settings(settings, id)?,
    }
    notes.extend(imply_sticky_actions(settings, id)?);
    Ok(notes)
}

/// Gymnasium's name for a game says how sticky its actions are, and a flag wins over a file.
fn imply_sticky_actions(settings: &mut Settings, id: &str) -> Result<Option<String>> {
    const STICKY: &str = "env.sticky_probability";
    let Name::Game(_, Some(sticky)) = Name::of(&id.to_lowercase()) else { return Ok(None) };
    let replaced = settings.peek::<f64>(STICKY)?.filter(|given| *given != sticky);
    settings.set(STICKY, sticky, "--env");
    Ok(replaced.map(|given| format!("{id} has `{STICKY}` = {sticky}, in place of the {given} that was set")))
}

fn keep_shared_settings(settings: &mut Settings, id: &str) -> Result<Vec<String>> {
    let mut of_new = Settings::default();
    Kind::take(&mut of_new, id)?;
    let (mut kept, mut dropped) = (Vec::new(), Vec::new());
    for (name, is_the_users) in settings.given().filter(|(name, _)| name.starts_with("env.") && *name != "env.id") {
        let is_kept = is_the_users && of_new.known().any(|own| own == name);
        if is_kept { &mut kept } else { &mut dropped }.push(name.to_string());
    }
    settings.remove(|name| dropped.iter().any(|own| own == name));
    let note = |(verb, names): (&str, Vec<String>)| {
        (!names.is_empty()).then(|| format!("{id} {verb} the other environment's `{}`", names.join("`, `")))
    };
    Ok([("keeps", kept), ("does not take", dropped)].into_iter().filter_map(note).collect())
}

/// Whether `settings` name an Atari game.
pub(crate) fn is_game(settings: &Settings) -> Result<bool> {
    let id = settings.peek::<String>("env.id")?.unwrap_or_default();
    Ok(matches!(Name::of(&id.trim().to_lowercase()), Name::Game(..)))
}

/// An environment's settings.
pub(crate) struct Environment {
    kind: Kind,
    pub(crate) spec: EnvSpec,
}

#[derive(Clone)]
enum Kind {
    Own(Make),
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

impl Environment {
    pub(crate) fn take(settings: &mut Settings) -> Result<Self> {
        let missing = || Error::setting("env.id", "is missing: name an environment with it, or with --env");
        let typed: String = settings.peek("env.id")?.ok_or_else(missing)?;
        // The id's place in the file is the first.
        settings.resolve("env", "id", "");
        let kind = Kind::take(settings, &typed)?;
        let spec = kind.make()?.spec();
        settings.resolve("env", "id", spec.id.as_str());
        Ok(Self { kind, spec })
    }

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

    /// A goal that moves in training is scored where it ends up. The `camera` films the first game.
    pub(crate) fn evaluator(&self, config: &EvalConfig, seed: Seed, camera: Option<&Camera>) -> Result<Evaluator> {
        let mut kind = self.kind.clone();
        if let Kind::FourRooms { config, .. } = &mut kind {
            config.goal_moves_after = config.goal_moves_after.and(Some(0));
        }
        let make = |index| match camera.filter(|_| index == 0) {
            Some(camera) => kind.make().map(|env| camera.point_at(env)),
            None => kind.make(),
        };
        config.init(make, seed)
    }
}

impl Kind {
    /// Takes the settings of the environment whose id was `typed`.
    fn take(settings: &mut Settings, typed: &str) -> Result<Self> {
        match (named(&Program::running().envs, typed), Name::of(&typed.trim().to_lowercase())) {
            (Some((_, take)), _) => take(settings).map(Self::Own),
            (None, Name::Small(id)) => {
                Self::take_small(settings, rlburn_envs::make(id).map_err(|_| unknown(typed))?.spec())
            }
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

/// An environment in which nothing happens.
struct Blank(EnvSpec);

impl Env for Blank {
    fn spec(&self) -> EnvSpec {
        self.0.clone()
    }

    fn reset(&mut self, _: &mut Rng, _: ValuesMut<'_>) -> Result<()> {
        Ok(())
    }

    fn step(&mut self, _: Values<'_>, _: &mut Rng, _: ValuesMut<'_>) -> Result<Step> {
        Ok(Step::new(0.0))
    }
}

impl Stateful for Blank {}

fn unknown(typed: &str) -> Error {
    #[cfg(feature = "atari")]
    let games = rlburn_atari::games();
    #[cfg(not(feature = "atari"))]
    let games = std::iter::empty::<&str>();
    let small = Vec::from_iter(Program::running().envs.iter().map(|(id, _)| *id).chain(rlburn_envs::ids()));
    let ids = small.iter().map(|id| (*id, id.to_string())).chain(games.map(|game| (game, format!("atari:{game}"))));
    let ids: BTreeMap<&str, String> = ids.collect();
    // Bare names are compared, so that `Pong-v4` finds `atari:pong`.
    let is_minatar = typed.to_lowercase().starts_with("minatar");
    let bare = typed.rsplit([':', '/']).next().filter(|_| !is_minatar).unwrap_or(typed);
    let bare = bare.rsplit_once("-v").map_or(bare, |(name, _)| name);
    let hint = match Error::suggestion(bare, ids.keys().copied()) {
        Some(name) => format!("; the nearest is `{}`", ids[name]),
        None => format!(" (choose from {}, or atari:GAME)", small.join(", ")),
    };
    Error::Invalid(format!("unknown environment `{typed}`{hint}"))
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
