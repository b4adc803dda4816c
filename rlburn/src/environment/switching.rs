//! Naming another environment than a preset or a file does.

use rlburn_core::{Env, Result};

use super::python::{PythonEnvs, is_handed_over, is_python};
use super::{Environments, Kind, Name};
use crate::settings::{Settings, keyword};

impl Environments {
    /// Has `settings` name another environment, which keeps those of the old one's settings that it has too. A preset's
    /// pass only from one Atari game to another. Gives what to tell the user.
    pub(crate) fn switch(&self, settings: &mut Settings, id: Option<&str>) -> Result<Vec<String>> {
        let Some(id) = id else { return Ok(Vec::new()) };
        let old = settings.peek::<String>("env.id")?.unwrap_or_default().to_lowercase();
        let new = id.to_lowercase();
        let own_id = |id: &str| rlburn_envs::make(id).ok().map(|env| env.spec().id);
        settings.set("env.id", id, "--env");
        let mut notes = Vec::new();
        match (Name::of(&old), Name::of(&new)) {
            (Name::Game(..), Name::Game(..)) => {}
            _ if is_handed_over(&old) && is_handed_over(&new) => return Ok(Vec::new()),
            _ if old.is_empty() || old == new || own_id(&old).is_some_and(|old| own_id(&new) == Some(old)) => {
                return Ok(Vec::new());
            }
            _ => notes = keep_shared_settings(self, settings, id)?,
        }
        notes.extend(imply_sticky_actions(settings, id)?);
        Ok(notes)
    }
}

/// Gymnasium's name for a game says how sticky its actions are, and a flag wins over a file.
fn imply_sticky_actions(settings: &mut Settings, id: &str) -> Result<Option<String>> {
    const STICKY: &str = "env.sticky_probability";
    let Name::Game(_, Some(sticky)) = Name::of(&id.to_lowercase()) else { return Ok(None) };
    let replaced = settings.peek::<f64>(STICKY)?.filter(|given| *given != sticky);
    settings.set(STICKY, sticky, "--env");
    Ok(replaced.map(|given| format!("{id} has `{STICKY}` = {sticky}, in place of the {given} that was set")))
}

fn keep_shared_settings(envs: &Environments, settings: &mut Settings, id: &str) -> Result<Vec<String>> {
    let mut of_new = Settings::default();
    if is_python(id) && envs.registered.get(id).is_none() {
        PythonEnvs::take_config(&mut of_new)?;
    } else {
        Kind::take(envs, &mut of_new, id)?;
    }
    // A function that was handed over has chosen its own arguments.
    let has = |name: &str| match keyword(name) {
        Some(_) => is_python(id) && !is_handed_over(id),
        None => of_new.known().any(|own| own == name),
    };
    let mut kept = Vec::new();
    let mut dropped = Vec::new();
    for (name, is_the_users) in settings.given().filter(|(name, _)| name.starts_with("env.") && *name != "env.id") {
        let is_kept = is_the_users && has(name);
        if is_kept { &mut kept } else { &mut dropped }.push(name.to_string());
    }
    settings.remove(|name| dropped.iter().any(|own| own == name));
    let note = |(verb, names): (&str, Vec<String>)| {
        (!names.is_empty()).then(|| format!("{id} {verb} the other environment's `{}`", names.join("`, `")))
    };
    Ok([("keeps", kept), ("does not take", dropped)].into_iter().filter_map(note).collect())
}
