//! All that an agent remembers of an episode, as one input and one output.

use super::graph::{Graph, Value};
use super::proto::FLOAT;

const NAME: &str = "state";

/// Hands out consecutive columns of `state`, which is all zeros when an episode starts, and gathers `next_state`.
pub(super) struct State<'g> {
    graph: &'g Graph,
    input: Option<Value<'g>>,
    size: usize,
    next: Vec<Value<'g>>,
}

impl<'g> State<'g> {
    pub(super) fn new(graph: &'g Graph) -> Self {
        Self { graph, input: None, size: 0, next: Vec::new() }
    }

    /// Gives `step` the next `size` columns. It gives a result, and what those columns become.
    pub(super) fn carry<R>(&mut self, size: usize, step: impl FnOnce(Value<'g>) -> (R, Value<'g>)) -> R {
        let (columns, place) = self.take(size);
        let (result, next) = step(columns);
        self.keep(place, next);
        result
    }

    /// The next `size` columns, and their place. They stay as they are, unless others are [kept](Self::keep) there.
    pub(super) fn take(&mut self, size: usize) -> (Value<'g>, usize) {
        let input = *self.input.get_or_insert_with(|| self.graph.value(Some(NAME)));
        let columns = input.columns(self.size..self.size + size);
        self.size += size;
        self.next.push(columns);
        (columns, self.next.len() - 1)
    }

    pub(super) fn keep(&mut self, place: usize, next: Value<'g>) {
        self.next[place] = next;
    }

    /// Declares the input and the output, if anything is remembered.
    pub(super) fn finish(self) {
        if self.size > 0 {
            self.graph.input(NAME, FLOAT, &[self.size]);
            self.graph.output("next_state", FLOAT, &[self.size], self.graph.cat(&self.next));
        }
    }
}
