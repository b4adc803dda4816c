//! Settings that hold only for some observations, so that one preset can serve any environment.

use rlburn_core::{EnvSpec, Space};

use super::{Given, Settings, Source};

const WITH_IMAGES: &str = "with_images.";
const WITH_SMALL_IMAGES: &str = "with_small_images.";

/// The shortest side that the Nature DQN's convolutions take.
const MIN_SIDE: usize = 36;

/// Whether `name` is a whole table within such a section, as `with_images.model` is.
pub(super) fn is_table_in_section(name: &str) -> bool {
    [WITH_IMAGES, WITH_SMALL_IMAGES].iter().filter_map(|start| name.strip_prefix(start)).any(|rest| !rest.contains('.'))
}

impl Settings {
    /// Gives the values of the sections that hold for `spec`, where no later value replaces them. Forgets the others.
    pub(crate) fn choose_sections(&mut self, spec: &EnvSpec) {
        let is_small = |image: &Space| image.shape()[1..].iter().any(|&side| side < MIN_SIDE);
        let sections =
            [(WITH_IMAGES, spec.images().next().is_some()), (WITH_SMALL_IMAGES, spec.images().any(is_small))];
        for given in std::mem::take(&mut self.given) {
            let in_section = sections.iter().find_map(|(start, holds)| Some((given.name.strip_prefix(start)?, *holds)));
            let given = match in_section {
                None => given,
                Some((_, false)) => continue,
                Some((name, true)) => {
                    // The user may have chosen an algorithm that lacks the preset's setting.
                    let source = if given.source == Source::Preset { Source::Offer } else { given.source };
                    Given { name: name.into(), source, ..given }
                }
            };
            self.remove(|name| name == given.name);
            self.given.push(given);
        }
    }
}
