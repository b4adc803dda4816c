//! RLlib's files of logged steps: on each line, one JSON object, which is a batch of steps or a single step.

mod batch;
mod column;
mod element;
mod files;
mod line;
mod members;
mod packed;
mod rows;
mod writer;

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use batch::BatchParser;
use line::Line;
use rlburn_core::settings::within;
use rlburn_core::{EnvSpec, Error, Result, settings};
pub use writer::DatasetWriter;

use super::{Assembly, Dataset};

const MAX_LINE_BYTES: u64 = 1 << 30;

settings! {
    /// How RLlib's files are read.
    pub struct DatasetConfig {
        /// The most steps in an episode. Where a file has only `dones`, an episode of this length was cut off, and not
        /// terminated.
        time_limit: Option<u64> = None,
    }
}

impl DatasetConfig {
    /// Reads a file, or every `.json` and `.jsonl` file in a folder, of steps in environments like `spec`. In a
    /// folder that has none, its subfolders are read, as RLlib's recordings have one for each environment runner.
    ///
    /// No step is ever skipped: anything wrong is an error that names its file, line and column.
    pub fn read(&self, path: impl AsRef<Path>, spec: &EnvSpec) -> Result<Dataset> {
        within("ope.time_limit", self.time_limit.unwrap_or(1), 1..)?;
        let mut assembly = Assembly::new(spec, self.time_limit)?;
        let mut parser = BatchParser::default();
        for file in files::list(path.as_ref(), &mut assembly.notes)? {
            read_file(&file, spec, &mut parser, &mut assembly)?;
        }
        assembly.finish()
    }
}

fn read_file(path: &Path, spec: &EnvSpec, parser: &mut BatchParser, assembly: &mut Assembly) -> Result<()> {
    let mut file = BufReader::with_capacity(1 << 16, files::open(path)?);
    assembly.start_source(path.display().to_string());
    let mut bytes = Vec::new();
    for number in 1.. {
        let refuse = |problem| Error::Invalid(format!("{}, line {number}: {problem}", path.display()));
        bytes.clear();
        match (&mut file).take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut bytes) {
            Ok(0) => break,
            Ok(len) if len as u64 > MAX_LINE_BYTES => Err(format!("it is over the limit of {MAX_LINE_BYTES} bytes")),
            read => read.map_err(|cause| cause.to_string()),
        }
        .map_err(refuse)?;
        if let Some(batch) = parser.parse(&mut bytes).map_err(refuse)? {
            let line = Line::new(batch, spec).map_err(refuse)?;
            assembly.add(&line.columns(), Some(number), line.tells_limits)?;
        }
    }
    Ok(())
}
