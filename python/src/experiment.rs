//! Training, resuming and evaluating.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use rlburn::core::Ranks;
use rlburn::gym::internal::{Interpreter, Maker};
use rlburn::internal::{Destination, Machine, Settings, usual_folder};
use rlburn::runners::{Console, Flow, Logger, Row, Stop};
use rlburn::{Error, Registry, Result};

use crate::errors::exception;
use crate::host::{self, Host};
use crate::local_link::LocalLink;

/// What `rlburn._environments.Env` has, of which at most one is set.
#[derive(FromPyObject)]
struct Env {
    id: Option<String>,
    function: Option<Vec<u8>>,
    serve: Option<Py<PyAny>>,
}

/// What `rlburn._training.Options` has.
#[derive(FromPyObject)]
struct Options {
    env: Env,
    /// Each is `table.key=value`, as after `--set`.
    assignments: Vec<String>,
    python: PathBuf,
    device: String,
    threads: usize,
    verbose: bool,
    /// Is given each row as a dictionary, and says whether to go on.
    on_row: Option<Py<PyAny>>,
    /// Is given each warning, where nothing is printed.
    warn: Py<PyAny>,
}

/// One call of the package, which `stop` can end early.
#[pyclass(frozen)]
pub(crate) struct Experiment {
    stop: Stop,
}

#[pymethods]
impl Experiment {
    #[new]
    fn new() -> Self {
        Self { stop: Stop::default() }
    }

    fn stop(&self) {
        self.stop.request();
    }

    /// Gives the run's folder.
    fn train(&self, py: Python<'_>, recipe: PathBuf, out: Option<PathBuf>, options: Options) -> PyResult<PathBuf> {
        let base = Registry::new().read_settings(&recipe, None).map_err(exception)?;
        self.run(py, Some(base), options, move |experiment| {
            let default = usual_folder(&recipe);
            let destination = out.as_deref().map_or(Destination::Numbered(&default), Destination::Exactly);
            Ok(experiment.train_in(destination)?.folder)
        })
    }

    fn resume(&self, py: Python<'_>, folder: PathBuf, options: Options) -> PyResult<()> {
        self.run(py, None, options, move |experiment| experiment.resume(folder).map(drop))
    }

    fn evaluate(&self, py: Python<'_>, path: PathBuf, options: Options) -> PyResult<Scores> {
        let stop = self.stop.clone();
        self.run(py, None, options, move |experiment| {
            let mut plan = experiment.plan_evaluation(&path)?;
            let mut evaluator = plan.evaluator(&|_, env| env)?;
            let go_on = || if stop.is_requested() { Err(Error::Failed("it was stopped".into())) } else { Ok(()) };
            let episodes = evaluator.watch(&mut plan.agent, 0, |_| go_on())?;
            Ok(Scores {
                scores: episodes.iter().map(|episode| episode.score).collect(),
                lengths: episodes.iter().map(|episode| episode.length).collect(),
                truncated: evaluator.latest().truncated,
                metrics: evaluator.latest().metrics.iter().copied().collect(),
            })
        })
    }
}

/// The fields of `rlburn.Evaluation`, as a dictionary.
#[derive(IntoPyObject)]
struct Scores {
    scores: Vec<f64>,
    lengths: Vec<u64>,
    truncated: usize,
    metrics: BTreeMap<&'static str, f64>,
}

impl Experiment {
    fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        base: Option<Settings>,
        options: Options,
        work: impl FnOnce(rlburn::Experiment) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let stop = self.stop.clone();
        let python = Interpreter::new(options.python.clone());
        host::run(py, options.threads, &self.stop, &python.clone(), move |host| {
            work(options.experiment(base, python, host)?.with_stop(&stop))
        })
    }
}

impl Options {
    fn experiment(self, base: Option<Settings>, python: Interpreter, host: Host) -> Result<rlburn::Experiment> {
        let machine = Machine::new(&self.device, Ranks::default())?;
        let mut changes = Settings::default();
        changes.assign_from(&self.assignments, "`settings`")?;
        let mut experiment =
            rlburn::Experiment::from_arguments(&Registry::new(), base, self.env.id.as_deref(), changes, &machine);
        experiment = experiment.in_python(python, self.env.maker(&host));
        if let Some(on_row) = self.on_row.map(Arc::new) {
            let host = host.clone();
            experiment = experiment.on_row(move |_, row| Ok(report(&host, on_row.clone(), row.clone())));
        }
        Ok(match self.verbose {
            true => experiment.with_logger(Console::new()),
            false => experiment.with_logger(Warnings { host, warn: Arc::new(self.warn) }),
        })
    }
}

impl Env {
    fn maker(self, host: &Host) -> Option<Maker> {
        let Some(serve) = self.serve.map(Arc::new) else {
            return self.function.map(|pickle| Maker::Function(pickle.into()));
        };
        let host = host.clone();
        Some(Maker::Vector(Arc::new(move || Box::new(LocalLink::new(host.clone(), serve.clone())))))
    }
}

fn report(host: &Host, on_row: Arc<Py<PyAny>>, row: Row) -> Flow {
    let goes_on = host.call(move |py| {
        let fields = PyDict::new(py);
        fields.set_item("steps", row.steps)?;
        row.columns.iter().try_for_each(|(name, value)| fields.set_item(name, value))?;
        on_row.bind(py).call1((fields,))?.is_truthy()
    });
    Flow::stop_if(goes_on != Some(true))
}

/// Passes a run's warnings on to Python.
struct Warnings {
    host: Host,
    warn: Arc<Py<PyAny>>,
}

impl Logger for Warnings {
    fn note(&mut self, text: &str) -> Result<()> {
        if let Some(warning) = text.strip_prefix("warning: ").map(String::from) {
            let warn = self.warn.clone();
            self.host.call(move |py| warn.call1(py, (warning,)).map(drop));
        }
        Ok(())
    }
}
