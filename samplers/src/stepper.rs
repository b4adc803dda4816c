//! The two ways of holding environments, as a group sees them.

use rlburn_core::{Array, Inputs, Result, StateReader, StateWriter};

use crate::slot::Slot;

/// Environments, one for each of the `slots`. They write what a policy will be shown next into `inputs`.
pub(crate) trait Stepper: Send {
    /// Whether one of them can stand still, or be reset, while the others go on.
    fn steps_singly(&self) -> bool;

    /// Starts a new episode in each.
    fn reset(&mut self, slots: &mut [Slot], inputs: &mut Inputs) -> Result<()>;

    /// Has each take its action, and start anew if that ends its episode.
    fn step(&mut self, slots: &mut [Slot], actions: &Array, inputs: &mut Inputs) -> Result<()>;

    /// Saves the slots too.
    fn save(&self, slots: &[Slot], state: &mut StateWriter) -> Result<()>;

    fn restore(&mut self, slots: &mut [Slot], state: &mut StateReader) -> Result<()>;
}
