//! `rlburn resume`

use rlburn::internal::Settings;
use rlburn::runners::{Console, Stop};
use rlburn::{Error, Experiment, Result};

use super::{Answer, Context, train};
use crate::arguments::Resume;

pub(super) fn run(arguments: &Resume, context: &Context<'_>) -> Result<Answer> {
    if !arguments.common.assignments.is_empty() {
        let advice = "to go on with others, start a new run with `train --load-all`";
        return Err(Error::Invalid(format!(
            "a run is resumed with the settings that it had, so --set is refused: {advice}"
        )));
    }
    let mut flags = Settings::default();
    flags.set_flag("run.steps", arguments.steps, "--steps");
    arguments.housekeeping.apply(&mut flags);
    let experiment = Experiment::from_arguments(context.registry, None, None, flags, &context.machine);

    let stop = Stop::on_signals()?;
    let outcome = experiment.with_stop(&stop).with_logger(Console::new()).resume(&arguments.folder)?;
    train::answer(outcome, &arguments.folder, &stop, context)
}
