//! Several networks of one type as one, so that one optimizer can train them and one file hold them.

use rlburn_core::settings::Table;
use rlburn_core::{Error, Result, StateReader, StateWriter, Values};

use crate::burn::module::ModuleDisplay;
use crate::{ConvStack, Network, Precision, StateDict};

/// The keys of each start with its index.
impl<N: Network + ModuleDisplay> Network for Vec<N> {
    fn key(&self, path: &str) -> String {
        let member = path.split_once('.').and_then(|(index, rest)| Some((index.parse::<usize>().ok()?, rest)));
        member.map_or(path.into(), |(index, rest)| format!("{index}.{}", self[index].key(rest)))
    }

    fn settings(&self) -> Table {
        self.first().map(N::settings).unwrap_or_default()
    }

    fn calibrate(&mut self, observations: Values<'_>) {
        self.iter_mut().for_each(|member| member.calibrate(observations));
    }

    fn precision(&self) -> Option<Precision> {
        self.first()?.precision()
    }

    fn convolutions_mut(&mut self) -> Vec<&mut ConvStack> {
        self.iter_mut().flat_map(N::convolutions_mut).collect()
    }

    fn export(&self) -> StateDict {
        StateDict::join(self.iter().enumerate().map(|(index, member)| (index.to_string(), member.export())))
    }

    fn import(&mut self, tensors: &StateDict) -> Result<()> {
        if !tensors.under(&format!("{}.", self.len())).entries.is_empty() {
            return Err(Error::Invalid(format!("the weights are of more networks than {}", self.len())));
        }
        let mut members = self.clone();
        for (index, member) in members.iter_mut().enumerate() {
            member.import(&tensors.under(&format!("{index}.")))?;
        }
        *self = members;
        Ok(())
    }

    fn save_constants(&self, state: &mut StateWriter) -> Result<()> {
        self.iter().try_for_each(|member| member.save_constants(state))
    }

    fn restore_constants(&mut self, state: &mut StateReader) -> Result<()> {
        self.iter_mut().try_for_each(|member| member.restore_constants(state))
    }
}
