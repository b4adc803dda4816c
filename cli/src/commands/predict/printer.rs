//! Printing predictions a batch at a time, so that memory does not grow with their number.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Seek, Stdout, Write, stdout};

use tempfile::SpooledTempFile;

use super::Fields;

/// The most bytes of a waiting field that stay in memory.
const MAX_BYTES_IN_MEMORY: usize = 1 << 20;

/// Standard output, and the form that the result takes there.
pub(super) struct Printer {
    output: BufWriter<Stdout>,
    form: Form,
}

enum Form {
    /// For each observation, a line with its item of this field.
    Lines(&'static str),
    /// For each observation, a line with an object of its items.
    Objects,
    /// One object, with a list for each field. The first is printed as it grows, and the others wait in temporary
    /// files.
    Json { is_open: bool, waiting: BTreeMap<&'static str, SpooledTempFile> },
}

impl Printer {
    pub(super) fn lines_of(field: &'static str) -> Self {
        Self::new(Form::Lines(field))
    }

    pub(super) fn lines_of_objects() -> Self {
        Self::new(Form::Objects)
    }

    pub(super) fn json() -> Self {
        Self::new(Form::Json { is_open: false, waiting: BTreeMap::new() })
    }

    fn new(form: Form) -> Self {
        Self { output: BufWriter::new(stdout()), form }
    }

    /// Adds a batch, which has the same fields as every other.
    pub(super) fn push(&mut self, fields: &Fields) -> io::Result<()> {
        match &mut self.form {
            Form::Lines(name) => fields[name].iter().try_for_each(|item| writeln!(self.output, "{item}")),
            Form::Objects => (0..fields.values().next().map_or(0, Vec::len)).try_for_each(|index| {
                let object: BTreeMap<_, _> = fields.iter().map(|(name, items)| (name, &items[index])).collect();
                writeln!(self.output, "{}", serde_json::to_string(&object)?)
            }),
            Form::Json { is_open, waiting } => {
                for (place, (name, items)) in fields.iter().enumerate() {
                    let list = serde_json::to_string(items)?;
                    let before = match (*is_open, place) {
                        (true, _) => ",".into(),
                        (false, 0) => format!("{{\"{name}\":["),
                        (false, _) => format!("],\"{name}\":["),
                    };
                    let sink: &mut dyn Write = match place {
                        0 => &mut self.output,
                        _ => waiting.entry(name).or_insert_with(|| SpooledTempFile::new(MAX_BYTES_IN_MEMORY)),
                    };
                    write!(sink, "{before}{}", &list[1..list.len() - 1])?;
                }
                *is_open = true;
                Ok(())
            }
        }
    }

    /// Prints what is left.
    pub(super) fn finish(mut self) -> io::Result<()> {
        if let Form::Json { waiting, .. } = self.form {
            for mut field in waiting.into_values() {
                field.rewind()?;
                io::copy(&mut field, &mut self.output)?;
            }
            writeln!(self.output, "]}}")?;
        }
        self.output.flush()
    }
}
