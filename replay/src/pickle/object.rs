//! What a pickle describes, and ways of looking into it.

use std::rc::Rc;

/// A Python object. A copy shares its memory, so naming one many times costs nothing.
#[derive(Clone)]
pub enum Object {
    /// `None`, or an integer of over 64 bits.
    None,
    /// A boolean too.
    Int(i64),
    /// A float.
    Float(f64),
    /// Bytes, or text as UTF-8: Python 2 has one type for both. A global is the text `module.name`.
    Bytes(Rc<Vec<u8>>),
    /// A list or a set too.
    Tuple(Rc<[Object]>),
    /// Each key, and then its value.
    Dict(Rc<[Object]>),
    /// What calling a function or a class would give.
    Call {
        /// Its `module.name`, which is empty if it has none.
        function: Rc<Vec<u8>>,
        /// What it is called with.
        arguments: Rc<[Object]>,
        /// The state that the result is then handed: the items of a tuple, or else one object.
        state: Rc<[Object]>,
    },
}

impl Object {
    /// Its text, or the name of a global.
    pub fn text(&self) -> Option<&str> {
        if let Self::Bytes(bytes) = self { str::from_utf8(bytes).ok() } else { None }
    }

    /// The `module.name` of the class or the function that makes it.
    pub fn class(&self) -> Option<&str> {
        if let Self::Call { function, .. } = self { str::from_utf8(function).ok() } else { None }
    }

    /// The entries of a dict or the attributes of an instance, in order, as far as their keys are text.
    pub fn entries(&self) -> Vec<(&str, &Self)> {
        match self {
            Self::Dict(items) => {
                items.as_chunks().0.iter().filter_map(|[key, value]| Some((key.text()?, value))).collect()
            }
            Self::Call { state, .. } => state.first().map(Self::entries).unwrap_or_default(),
            _ => Vec::new(),
        }
    }

    /// One of its [entries](Self::entries).
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().into_iter().find(|(own, _)| *own == key).map(|(_, value)| value)
    }
}
