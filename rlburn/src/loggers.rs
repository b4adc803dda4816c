//! From the table `[log]` to registered loggers.

use std::path::Path;
use std::sync::Arc;

use rlburn_core::{Error, Result};
use rlburn_runners::Logger;

use crate::named::Named;
use crate::settings::{PartSettings, Settings};

/// Builds a logger for the run in a folder.
pub(crate) type MakeLogger = Box<dyn Fn(&Path) -> Result<Box<dyn Logger>> + Sync>;
type Take = Arc<dyn Fn(&mut Settings) -> Result<MakeLogger> + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Loggers {
    registered: Named<Take>,
}

impl Loggers {
    pub(crate) fn add<C: PartSettings, L: Logger + 'static>(
        &mut self,
        name: &'static str,
        build: impl Fn(&C, &Path) -> Result<L> + Send + Sync + 'static,
    ) {
        let build = Arc::new(build);
        let take = move |settings: &mut Settings| -> Result<MakeLogger> {
            let config = settings.take("log", C::default())?;
            let build = build.clone();
            Ok(Box::new(move |folder| Ok(Box::new(build(&config, folder)?))))
        };
        self.registered.add(name, Arc::new(take));
    }

    /// The table `[log]` that a run has `stored`, as far as these loggers have it. Gives a warning too, if it names one
    /// that is not registered.
    pub(crate) fn adopt(&self, stored: &Settings) -> Result<(Settings, Option<String>)> {
        let mut adopted = stored.clone().into_offers();
        let Some(named) = stored.peek::<Vec<String>>("log.loggers")? else { return Ok((adopted, None)) };
        let (known, unknown): (Vec<_>, Vec<_>) =
            named.into_iter().partition(|name| self.registered.get(name).is_some());
        adopted.set("log.loggers", known, "the run");
        let warning =
            format!("warning: the run goes on without `{}`, which this program has not", unknown.join("`, `"));
        Ok((adopted, (!unknown.is_empty()).then_some(warning)))
    }

    /// The loggers that `log.loggers` names, which are all by default. With none registered, a run's settings have no
    /// `[log]`.
    pub(crate) fn take(&self, settings: &mut Settings) -> Result<Vec<MakeLogger>> {
        let all: Vec<String> = self.registered.names().map(String::from).collect();
        if all.is_empty() && !settings.has("log.loggers") {
            return Ok(Vec::new());
        }
        let wanted = settings.take_one("log", "loggers", all)?;
        if let Some(unknown) = wanted.iter().find(|name| self.registered.get(name).is_none()) {
            return Err(Error::unknown("logger", unknown, self.registered.names()));
        }
        let mut loggers = Vec::new();
        for (name, take) in self.registered.iter() {
            // One that is off keeps its settings.
            let make = take(settings)?;
            loggers.extend(wanted.iter().any(|own| own.trim().eq_ignore_ascii_case(name)).then_some(make));
        }
        Ok(loggers)
    }
}
