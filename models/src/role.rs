//! What a network is for, within an agent that has several.

/// What an agent wants of one of its networks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Role {
    /// The width of its output.
    pub outputs: usize,
    /// The width of what it is shown beside the observation, such as an action.
    pub extra_inputs: usize,
    /// Whether each output is the value of one action or option, so that a dueling head suits it.
    pub values_choices: bool,
    /// Whether it is the critic beside an actor, which may have settings of its own.
    pub is_critic: bool,
}

impl Role {
    /// A network with this many outputs.
    pub fn new(outputs: usize) -> Self {
        Self { outputs, extra_inputs: 0, values_choices: false, is_critic: false }
    }

    /// The role of an actor's critic with this many outputs.
    pub fn critic(outputs: usize) -> Self {
        Self { is_critic: true, ..Self::new(outputs) }
    }

    /// The role of a network that values each of some actions or options.
    pub fn valuing(choices: usize) -> Self {
        Self { values_choices: true, ..Self::new(choices) }
    }

    /// Shows it this many more inputs.
    #[must_use]
    pub fn with_extra_inputs(self, extra_inputs: usize) -> Self {
        Self { extra_inputs, ..self }
    }
}
