//! Environments whose best scores are known.

use rlburn::prelude::*;

pub(crate) fn registry() -> Registry {
    Registry::new()
        .with_env("fork", |config: &ForkConfig| Ok(Fork { shows_door: config.shows_door, place: Place::Start }))
        .with_env("parts", |_: &()| Ok(Parts([0; 3])))
        .with_env("lamp", |_: &()| Ok(Lamp([0; 2])))
        .with_env("dial", |_: &()| Ok(Dial(false)))
        .with_env("recall", |_: &()| Ok(Recall::default()))
        .with_env("far", |_: &()| Ok(Far(0)))
        .with_env("locks", |config: &LocksConfig| Ok(Locks { config: config.clone(), key: [0; 2] }))
}

macro_rules! saves {
    ($env:ty, $field:tt) => {
        impl Stateful for $env {
            fn save(&self, state: &mut StateWriter) -> Result<()> {
                state.value(&self.$field)
            }

            fn restore(&mut self, state: &mut StateReader) -> Result<()> {
                state.value().map(|saved| self.$field = saved)
            }
        }
    };
}

settings! {
    struct ForkConfig {
        /// Whether the observation tells the two rooms apart.
        shows_door: bool = false,
    }
}

#[derive(Clone, Copy, PartialEq, rlburn::serde::Serialize, rlburn::serde::Deserialize)]
#[serde(crate = "rlburn::serde")]
enum Place {
    Start,
    Locked,
    Open,
    End,
}

/// Action 0 pays 0.4, and leads to a room whose door is locked. Action 1 leads to one that looks the same, where action
/// 2 opens the door and pays 1. That is the best score. A target that overlooks the mask takes the first way, for 0.4.
struct Fork {
    shows_door: bool,
    place: Place,
}

saves!(Fork, place);

impl Fork {
    fn legal(&self) -> [bool; 3] {
        match self.place {
            Place::Start | Place::Locked => [true, true, false],
            Place::Open => [false, true, true],
            Place::End => [false; 3],
        }
    }

    fn observe(&self, observation: ValuesMut<'_>) -> Result<()> {
        observation
            .write(&[i64::from(self.place != Place::Start) + i64::from(self.shows_door && self.place == Place::Open)])
    }
}

impl Env for Fork {
    fn spec(&self) -> EnvSpec {
        let three = Space::Discrete { count: 3 };
        EnvSpec::new("fork", three.clone(), three).with_action_mask().with_metric("was_open")
    }

    fn reset(&mut self, _: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.place = Place::Start;
        self.observe(observation)
    }

    fn step(&mut self, action: Values<'_>, _: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        let action = action.choice(3)?;
        assert!(self.legal()[action]);
        let reward;
        (self.place, reward) = match (self.place, action) {
            (Place::Start, 0) => (Place::Locked, 0.4),
            (Place::Start, _) => (Place::Open, 0.0),
            (_, action) => (Place::End, f32::from(action == 2)),
        };
        self.observe(observation)?;
        Ok(Step::new(reward).terminated_if(self.place == Place::End))
    }

    fn write_columns(&self, columns: &mut ColumnWriter) -> Result<()> {
        if matches!(self.place, Place::Locked | Place::Open) {
            columns.metric("was_open", f32::from(self.place == Place::Open))?;
        }
        columns.action_mask(self.legal())
    }
}

/// Three bits are shown: as a vector, an image and a choice. The action that most of them name pays 1, so a network
/// that lacks any part scores 0.75 at best. The step is cut off, and new bits are its last observation.
struct Parts([u8; 3]);

saves!(Parts, 0);

impl Env for Parts {
    fn spec(&self) -> EnvSpec {
        EnvSpec::new("parts", Space::symmetric(&[1.0]), Space::Discrete { count: 2 })
            .with_part("image", Space::Image { frames: 1, channels: 1, height: 1, width: 2 })
            .with_part("choice", Space::Discrete { count: 2 })
    }

    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.0 = [(); 3].map(|()| rng.random_range(0..2));
        observation.write(&[f32::from(self.0[0]) * 2.0 - 1.0])
    }

    fn step(&mut self, action: Values<'_>, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        let is_right = action.choice(2)? == usize::from(self.0.iter().sum::<u8>() >= 2);
        self.reset(rng, observation)?;
        Ok(Step::new(f32::from(is_right)).truncated_if(true))
    }

    fn write_columns(&self, columns: &mut ColumnWriter) -> Result<()> {
        columns.part("image", &[255 * self.0[1], 255 - 255 * self.0[1]])?;
        columns.part("choice", &[i64::from(self.0[2])])
    }
}

/// A bit is shown as an image, and one in a further part. The action that their sum names pays 1, and the action
/// after it is illegal. The step is cut off.
struct Lamp([u8; 2]);

saves!(Lamp, 0);

impl Lamp {
    fn sum(&self) -> usize {
        usize::from(self.0[0] + self.0[1])
    }
}

impl Env for Lamp {
    fn spec(&self) -> EnvSpec {
        let image = Space::Image { frames: 1, channels: 1, height: 1, width: 2 };
        EnvSpec::new("lamp", image, Space::Discrete { count: 3 })
            .with_part("bit", Space::MultiBinary { len: 1 })
            .with_action_mask()
    }

    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.0 = [(); 2].map(|()| rng.random_range(0..2));
        observation.write(&[255 * self.0[0], 255 - 255 * self.0[0]])
    }

    fn step(&mut self, action: Values<'_>, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        let is_right = action.choice(3)? == self.sum();
        self.reset(rng, observation)?;
        Ok(Step::new(f32::from(is_right)).truncated_if(true))
    }

    fn write_columns(&self, columns: &mut ColumnWriter) -> Result<()> {
        columns.part("bit", &[i64::from(self.0[1])])?;
        columns.action_mask((0..3).map(|action| action != (self.sum() + 1) % 3))
    }
}

/// A bit is shown as 1,000 or 1,000.1, in a further part. The action that it names pays 1.
struct Far(u8);

saves!(Far, 0);

impl Env for Far {
    fn spec(&self) -> EnvSpec {
        EnvSpec::new("far", Space::Discrete { count: 1 }, Space::Discrete { count: 2 })
            .with_part("bit", Space::symmetric(&[2000.0]))
    }

    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.0 = rng.random_range(0..2);
        observation.write(&[0i64])
    }

    fn step(&mut self, action: Values<'_>, _: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        observation.write(&[0i64])?;
        Ok(Step::new(f32::from(action.choice(2)? == usize::from(self.0))).terminated_if(true))
    }

    fn write_columns(&self, columns: &mut ColumnWriter) -> Result<()> {
        columns.part("bit", &[1000.0 + 0.1 * f32::from(self.0)])
    }
}

settings! {
    struct LocksConfig {
        /// Whether keys and actions are two bits, rather than a choice of two and one of three.
        is_binary: bool = false,
        /// Whether the first element of an action must be 1.
        is_masked: bool = false,
    }
}

/// Each element of the action that equals the key's pays a half.
struct Locks {
    config: LocksConfig,
    key: [i64; 2],
}

saves!(Locks, key);

impl Env for Locks {
    fn spec(&self) -> EnvSpec {
        let space = if self.config.is_binary {
            Space::MultiBinary { len: 2 }
        } else {
            Space::MultiDiscrete { counts: vec![2, 3] }
        };
        let spec = EnvSpec::new("locks", space.clone(), space);
        if self.config.is_masked { spec.with_action_mask() } else { spec }
    }

    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.spec().observation.sample(rng, ValuesMut::new(&mut self.key))?;
        observation.write(&self.key)
    }

    fn step(&mut self, action: Values<'_>, _: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        let action = action.as_slice::<i64>()?;
        assert!(!self.config.is_masked || action[0] == 1);
        observation.write(&self.key)?;
        let right = action.iter().zip(self.key).filter(|(own, key)| **own == *key).count();
        Ok(Step::new(right as f32 / 2.0).terminated_if(true))
    }

    fn write_columns(&self, columns: &mut ColumnWriter) -> Result<()> {
        columns.action_mask((0..self.spec().action.choices().sum()).map(|choice: usize| choice > 0))
    }
}

/// −1 or 1 is shown. A step pays 1, less half the distance of its action from 3 or from 5.5, and is cut off.
struct Dial(bool);

saves!(Dial, 0);

impl Env for Dial {
    fn spec(&self) -> EnvSpec {
        EnvSpec::new("dial", Space::symmetric(&[1.0]), Space::Continuous { low: vec![2.0], high: vec![6.0] })
    }

    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        self.0 = rng.random();
        observation.write(&[if self.0 { 1.0f32 } else { -1.0 }])
    }

    fn step(&mut self, action: Values<'_>, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        let distance = (action.as_slice::<f32>()?[0] - if self.0 { 5.5 } else { 3.0 }).abs();
        self.reset(rng, observation)?;
        Ok(Step::new(1.0 - distance / 2.0).truncated_if(true))
    }
}

/// A cue of 0 or 1 is shown once. Each step pays the cue, and 1 more if its action names that. The fourth is cut off.
#[derive(Default)]
struct Recall {
    cue_and_steps: [u8; 2],
}

saves!(Recall, cue_and_steps);

impl Env for Recall {
    fn spec(&self) -> EnvSpec {
        EnvSpec::new("recall", Space::Discrete { count: 3 }, Space::Discrete { count: 2 })
    }

    fn reset(&mut self, rng: &mut Rng, observation: ValuesMut<'_>) -> Result<()> {
        let cue = rng.random_range(0..2);
        self.cue_and_steps = [cue, 0];
        observation.write(&[i64::from(cue)])
    }

    fn step(&mut self, action: Values<'_>, _: &mut Rng, observation: ValuesMut<'_>) -> Result<Step> {
        let [cue, steps] = &mut self.cue_and_steps;
        *steps += 1;
        observation.write(&[2i64])?;
        let is_right = action.choice(2)? == usize::from(*cue);
        Ok(Step::new(f32::from(*cue) + f32::from(is_right)).truncated_if(*steps == 4))
    }
}
