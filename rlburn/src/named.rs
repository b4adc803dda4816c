//! Parts by the names that settings give them.

/// A list in which a later part hides an earlier one of the same name. Names are compared in any letter case.
#[derive(Clone)]
pub(crate) struct Named<T>(Vec<(&'static str, T)>);

impl<T> Named<T> {
    pub(crate) fn add(&mut self, name: &'static str, part: T) {
        self.0.retain(|(own, _)| !own.eq_ignore_ascii_case(name));
        self.0.push((name, part));
    }

    /// The part that `typed` names, and its name as it was registered.
    pub(crate) fn get(&self, typed: &str) -> Option<(&'static str, &T)> {
        self.iter().find(|(name, _)| name.eq_ignore_ascii_case(typed.trim()))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&'static str, &T)> {
        self.0.iter().map(|(name, part)| (*name, part))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> {
        self.iter().map(|(name, _)| name)
    }
}

impl<T> Default for Named<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> FromIterator<(&'static str, T)> for Named<T> {
    fn from_iter<I: IntoIterator<Item = (&'static str, T)>>(parts: I) -> Self {
        Self(parts.into_iter().collect())
    }
}
