//! Refusing saved state that no replay could have had, since it would index out of range or never end a search.

use rlburn_core::{Error, Result};

/// Far more than any run takes, and far from overflowing.
pub(crate) const MAX_COUNT: u64 = 1 << 56;

/// `parts` names what must fit together.
pub(crate) fn require(holds: bool, parts: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::State(format!("replay's {parts} do not fit together"))) }
}
