//! A step that waits for what the policy will record next.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::layout::{Entry, Layout};

/// A step that ended no episode. Checkpoints hold it as it is.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WaitingV1 {
    now: Vec<Vec<u8>>,
    next: Vec<Vec<u8>>,
    action: Vec<u8>,
    reward: f32,
}

impl WaitingV1 {
    pub(crate) fn new(entry: Entry<'_>) -> Self {
        let owned = |items: Vec<Cow<'_, [u8]>>| items.into_iter().map(Cow::into_owned).collect();
        Self { now: owned(entry.now), next: owned(entry.next), action: entry.action.into(), reward: entry.reward }
    }

    /// The whole step, given the one `following` it.
    pub(crate) fn complete<'a>(&'a self, following: &'a Entry<'_>, layout: &Layout) -> Entry<'a> {
        let borrowed = |items: &'a [Vec<u8>]| items.iter().map(Cow::from).collect::<Vec<_>>();
        let mut next = borrowed(&self.next);
        for place in layout.recorded_places() {
            next[place] = Cow::Borrowed(&following.now[place]);
        }
        Entry { now: borrowed(&self.now), next, action: Cow::from(&self.action), reward: self.reward, end: None }
    }

    /// Whether a restored step has the sizes of `layout`, and an action of its space.
    pub(crate) fn fits(&self, layout: &Layout) -> bool {
        let stacks = layout.stacks();
        let fit = |items: &[Vec<u8>]| items.iter().map(Vec::len).eq(stacks.iter().map(|stack| stack.bytes));
        fit(&self.now)
            && fit(&self.next)
            && self.action.len() == layout.action_bytes()
            && layout.has_actions(&self.action)
    }
}
