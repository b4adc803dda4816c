//! The stack and the memo that a pickle's opcodes work on.

use std::collections::HashMap;

use super::Object;

/// How deeply objects may nest. They are dropped by recursion.
const MAX_DEPTH: usize = 200;

/// The most items that may be copied in all. A container is copied each time that it grows.
const MAX_COPIES: usize = 1 << 20;

#[derive(Clone)]
struct Entry {
    object: Object,
    depth: usize,
    /// Where the memo has it.
    key: Option<u64>,
}

/// Every method gives nothing if the pickle makes no sense.
#[derive(Default)]
pub(super) struct Stack {
    entries: Vec<Entry>,
    marks: Vec<usize>,
    memo: HashMap<u64, Entry>,
    copies: usize,
}

impl Stack {
    pub(super) fn push(&mut self, object: Object) -> Option<()> {
        self.combine(0, |_| Some(object))
    }

    pub(super) fn pop(&mut self) -> Option<Object> {
        self.entries.pop().map(|entry| entry.object)
    }

    pub(super) fn mark(&mut self) -> Option<()> {
        self.marks.push(self.entries.len());
        Some(())
    }

    /// Forgets the last mark, and counts the objects above it.
    pub(super) fn since_mark(&mut self) -> Option<usize> {
        self.entries.len().checked_sub(self.marks.pop()?)
    }

    /// Keeps the top object under `key` or, with none, under the next number.
    pub(super) fn memoize(&mut self, key: Option<u64>) -> Option<()> {
        let key = key.unwrap_or(self.memo.len() as u64);
        let top = self.entries.last_mut()?;
        top.key = Some(key);
        self.memo.insert(key, top.clone());
        Some(())
    }

    pub(super) fn recall(&mut self, key: u64) -> Option<()> {
        self.entries.push(self.memo.get(&key)?.clone());
        Some(())
    }

    /// Replaces the top `count` objects by what `make` makes of them.
    pub(super) fn combine(&mut self, count: usize, make: impl FnOnce(&[Object]) -> Option<Object>) -> Option<()> {
        let parts = self.entries.split_off(self.entries.len().checked_sub(count)?);
        let depth = parts.iter().map(|part| part.depth + 1).max().unwrap_or(0);
        let object = make(&Vec::from_iter(parts.into_iter().map(|part| part.object)))?;
        (depth <= MAX_DEPTH).then(|| self.entries.push(Entry { object, depth, key: None }))
    }

    /// Hands the top `count` objects to the one below them, which becomes what `change` gives, in the memo too. What
    /// has named it already keeps it as it was, so no object ever holds itself.
    pub(super) fn change(
        &mut self,
        count: usize,
        change: impl FnOnce(&Object, &[Object]) -> Option<Object>,
    ) -> Option<()> {
        let Entry { ref object, key, .. } = *self.entries.iter().nth_back(count)?;
        self.copies = Some(self.copies + items_in(object)).filter(|copies| *copies <= MAX_COPIES)?;
        self.combine(count + 1, |objects| change(&objects[0], &objects[1..]))?;
        key.map_or(Some(()), |key| self.memoize(Some(key)))
    }
}

fn items_in(container: &Object) -> usize {
    match container {
        Object::Tuple(items) | Object::Dict(items) => items.len(),
        Object::Call { state, .. } => state.first().map_or(0, items_in),
        _ => 0,
    }
}
