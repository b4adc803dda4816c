//! From the table `[optimizer]` to optimizers.

use rlburn_algos::{AdamConfig, DataParallel, Optimizer, RmsPropConfig, SharedOptimizer};
use rlburn_core::{Error, Ranks, Result, Schedule};
use serde::{Deserialize, Serialize};

use crate::settings::Settings;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Name {
    Adam,
    AdamW,
    RmsProp,
}

#[derive(Clone)]
enum Config {
    Adam(AdamConfig),
    AdamW(AdamConfig),
    RmsProp(RmsPropConfig),
}

impl Config {
    fn learning_rate_mut(&mut self) -> &mut Schedule {
        match self {
            Self::Adam(adam) | Self::AdamW(adam) => &mut adam.learning_rate,
            Self::RmsProp(rms_prop) => &mut rms_prop.learning_rate,
        }
    }
}

/// The main optimizer's settings. Each further parameter group has those too, but a learning rate of its own.
pub(crate) struct OptimizerSettings {
    main: Config,
    learning_rates: Vec<(String, Schedule)>,
    /// Whether the groups are those that the user named, which only the loss can tell to be real.
    has_unchecked_groups: bool,
}

impl OptimizerSettings {
    /// `groups` has the default learning rate of each. Any optimizer takes its rate and its clipping from `defaults`.
    pub(crate) fn take(settings: &mut Settings, defaults: AdamConfig, groups: &[(&str, f64)]) -> Result<Self> {
        let main = match settings.take_one("optimizer", "name", Name::Adam)? {
            Name::Adam => Config::Adam(settings.take("optimizer", defaults)?),
            Name::AdamW => Config::AdamW(settings.take("optimizer", defaults)?),
            Name::RmsProp => {
                let rms_prop = RmsPropConfig::default().learning_rate(defaults.learning_rate);
                Config::RmsProp(settings.take("optimizer", rms_prop.max_gradient_norm(defaults.max_gradient_norm))?)
            }
        };
        let learning_rates =
            groups.iter().map(|&(group, rate)| take_learning_rate(settings, group, Schedule::constant(rate)));
        Ok(Self { main, learning_rates: learning_rates.collect::<Result<_>>()?, has_unchecked_groups: false })
    }

    /// Takes the learning rate of each of these further `groups`, which is the main one by default.
    pub(crate) fn take_groups(&mut self, settings: &mut Settings, groups: &[&str]) -> Result<()> {
        for group in groups {
            self.learning_rates.push(take_learning_rate(settings, group, self.main.learning_rate_mut().clone())?);
        }
        Ok(())
    }

    /// For a loss whose groups are not known yet: takes every `GROUP_learning_rate` that was given.
    pub(crate) fn take_any_groups(&mut self, settings: &mut Settings) -> Result<()> {
        let group = |name: &str| Some(name.strip_prefix("optimizer.")?.strip_suffix("_learning_rate")?.to_string());
        let groups = Vec::from_iter(settings.untaken().filter_map(group));
        self.has_unchecked_groups = true;
        self.take_groups(settings, &Vec::from_iter(groups.iter().map(String::as_str)))
    }

    /// Refuses a learning rate for a group that is not among the loss's.
    pub(crate) fn check_groups(&self, groups: &[&str]) -> Result<()> {
        match self
            .learning_rates
            .iter()
            .find(|(group, _)| self.has_unchecked_groups && !groups.contains(&group.as_str()))
        {
            Some((group, _)) => {
                let problem = format!("is for a parameter group that this algorithm has not: it has {groups:?}");
                Err(Error::setting(&format!("optimizer.{group}_learning_rate"), problem))
            }
            None => Ok(()),
        }
    }

    /// The settings of a group's optimizer or, with none, of the main one.
    fn config(&self, group: Option<&str>) -> Config {
        let mut config = self.main.clone();
        if let Some((_, rate)) = self.learning_rates.iter().find(|(own, _)| Some(own.as_str()) == group) {
            config.learning_rate_mut().clone_from(rate);
        }
        config
    }

    /// The optimizer of a group or, with none, the main one. It steps down the mean gradient of all `ranks`.
    pub(crate) fn init(&self, group: Option<&str>, ranks: &Ranks) -> Result<DataParallel<Box<dyn Optimizer>>> {
        let optimizer: Box<dyn Optimizer> = match self.config(group) {
            Config::Adam(adam) => Box::new(adam.init()?),
            Config::AdamW(adam) => Box::new(adam.init_adamw()?),
            Config::RmsProp(rms_prop) => Box::new(rms_prop.init()?),
        };
        Ok(DataParallel::new(optimizer, ranks))
    }

    /// As `init`, with a handle on one shared optimizer for each of A3C's `workers`.
    pub(crate) fn init_shared(&self, group: Option<&str>, workers: usize) -> Result<Vec<Box<dyn Optimizer>>> {
        fn boxed(handles: Vec<impl Optimizer + 'static>) -> Vec<Box<dyn Optimizer>> {
            handles.into_iter().map(|handle| Box::new(handle) as _).collect()
        }
        Ok(match self.config(group) {
            Config::Adam(adam) => boxed(adam.init_shared(workers)?),
            _ => boxed(SharedOptimizer::for_workers(self.init(group, &Ranks::default())?, workers)),
        })
    }
}

fn take_learning_rate(settings: &mut Settings, group: &str, default: Schedule) -> Result<(String, Schedule)> {
    let key = format!("{group}_learning_rate");
    let rate = settings.take_one("optimizer", &key, default)?;
    rate.check(&format!("optimizer.{key}"), 10.0)?;
    Ok((group.into(), rate))
}
