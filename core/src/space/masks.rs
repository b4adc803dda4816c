//! Choices of which only some are legal. A mask has a byte for each choice of each element, which is 0 if it is not.

use rand::RngExt;

use super::Space;
use crate::{Error, Result, Rng, Values, ValuesMut};

impl Space {
    /// Samples a member uniformly among those that an action `mask` allows. With no mask, it is
    /// [`sample`](Self::sample).
    pub fn sample_legal(&self, mask: Option<&[u8]>, rng: &mut Rng, member: ValuesMut<'_>) -> Result<()> {
        let Some(mask) = mask else { return self.sample(rng, member) };
        self.check_mask(mask)?;
        let sample = |mask: &[u8]| {
            let legal: Vec<i64> = (0..).zip(mask).filter(|(_, flag)| **flag != 0).map(|(choice, _)| choice).collect();
            legal[rng.random_range(0..legal.len() as i64) as usize]
        };
        member.write(&Vec::from_iter(self.masks_of_elements(mask).map(sample)))
    }

    /// Whether `mask` allows every element of `member`.
    #[doc(hidden)]
    pub fn is_legal(&self, mask: &[u8], member: Values<'_>) -> Result<bool> {
        let allows = |(mask, &choice): (&[u8], &i64)| mask.get(choice as usize).is_some_and(|flag| *flag != 0);
        Ok(self.masks_of_elements(mask).zip(member.as_slice::<i64>()?).all(allows))
    }

    /// Refuses a mask of another length, or one that leaves an element no choice.
    #[doc(hidden)]
    pub fn check_mask(&self, mask: &[u8]) -> Result<()> {
        if mask.len() != self.choices().sum::<usize>() {
            return Err(Error::Invalid(format!("an action mask of {} entries does not fit {self}", mask.len())));
        }
        match self.masks_of_elements(mask).position(|mask| mask.iter().all(|flag| *flag == 0)) {
            None => Ok(()),
            Some(_) if self.elements() == 1 => Err(Error::Invalid("the action mask allows no action".into())),
            Some(element) => Err(Error::Invalid(format!("the action mask allows no choice for element {element}"))),
        }
    }

    fn masks_of_elements<'a>(&self, mut mask: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        self.choices().map_while(move |count| mask.split_off(..count))
    }
}
