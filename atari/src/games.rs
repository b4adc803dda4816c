//! The embedded games, by name.

use rlburn_core::{Error, Result};

/// The name and the ROM of each game in ALE's source package, sorted by name.
static ROMS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/roms.rs"));

/// In the package for other programs' sake: they need two players, and ALE cannot score them.
const TWO_PLAYER: [&str; 4] = ["combat", "joust", "maze_craze", "warlords"];

/// The names of all games, such as `pong` and `space_invaders`.
pub fn games() -> impl Iterator<Item = &'static str> {
    playable().map(|(name, _)| name)
}

fn playable() -> impl Iterator<Item = (&'static str, &'static [u8])> {
    ROMS.iter().copied().filter(|(name, _)| !TWO_PLAYER.contains(name))
}

/// Finds a game whatever its letter case and word breaks, so that `SpaceInvaders` is `space_invaders`.
pub(crate) fn find(typed: &str) -> Result<(&'static str, &'static [u8])> {
    let letters = |name: &str| name.to_lowercase().replace(['_', '-', ' ', '.', '*'], "");
    playable().find(|(name, _)| letters(name) == letters(typed)).ok_or_else(|| Error::unknown("game", typed, games()))
}
