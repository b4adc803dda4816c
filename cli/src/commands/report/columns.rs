//! Reading columns of numbers from a log that may have been cut off.

use std::collections::BTreeMap;
use std::path::Path;

use csv::{ReaderBuilder, StringRecord, Trim};
use rlburn::core::{Error, Result};
use rlburn::internal::read_text;

const MAX_BYTES: u64 = 1 << 28;

/// Each column has a value in every row, which is NaN where there is none.
#[derive(Default)]
pub(super) struct Columns {
    /// rlpyt's `Diagnostics/X` is `X` here, and its `X/Average` is `XAverage`.
    pub(super) by_name: BTreeMap<String, Vec<f64>>,
    /// What a reader should know of the file.
    pub(super) remark: Option<String>,
}

impl Columns {
    /// Reads those that are `wanted`. A file that is empty has none, and any other must have the `required` one.
    pub(super) fn read(path: &Path, required: &str, wanted: impl Fn(&str) -> bool) -> Result<Self> {
        let (text, file) = (read_text(path, MAX_BYTES)?, path.file_name().unwrap_or_default().display());
        let refusal = |problem: String| Error::Invalid(format!("{}: {problem}", path.display()));
        let mut numbers = Numbers::of(&text, required);
        let mut reader = ReaderBuilder::new();
        reader.delimiter(numbers.delimiter).has_headers(false).flexible(true).trim(Trim::All);
        let reader = reader.from_reader(text.as_bytes());
        let is_blank = |row: &csv::Result<StringRecord>| row.as_ref().is_ok_and(|row| row.iter().all(str::is_empty));
        // A spreadsheet may have put a title, or its line `sep=;`, above the names.
        let has_names = text.contains(required);
        let is_title = |row: &csv::Result<StringRecord>| {
            has_names && row.as_ref().is_ok_and(|row| !row.iter().any(|cell| cell.contains(required)))
        };
        let rows = reader.into_records().skip_while(is_title).filter(|row| !is_blank(row));
        let mut rows = rows.map(|row| row.map_err(|cause| refusal(cause.to_string()))).peekable();
        let (Some(header), mut columns) = (rows.next().transpose()?, Self::default()) else {
            return Ok(Self::default());
        };

        let names: Vec<String> =
            header.iter().map(|name| name.trim_start_matches("Diagnostics/").replace('/', "")).collect();
        let is_read = |name: &str| name == required || wanted(name);
        let read: Vec<(usize, &String)> = names.iter().enumerate().filter(|(_, name)| is_read(name)).collect();
        if let Some((_, name)) = read.iter().find(|(index, name)| names[..*index].contains(name)) {
            return Err(refusal(format!("two columns are called `{name}`: remove one")));
        } else if !names.iter().any(|name| name == required) && (rows.peek().is_some() || text.ends_with('\n')) {
            return Err(refusal(format!("a line must name the columns, `{required}` among them")));
        }

        while let Some(row) = rows.next().transpose()? {
            let (line, is_last) = (line_of(&row, &text), rows.peek().is_none());
            let is_open = is_last && !text.ends_with(['\n', '\r']);
            let number = |&(index, name): &(usize, &String)| {
                numbers
                    .read(&row[index], name == required)
                    .map_err(|problem| format!("line {line}: `{name}` {problem}"))
            };
            let values: Result<Vec<f64>, String> = match row.len() == names.len() {
                true => read.iter().map(number).collect(),
                false => Err(format!("line {line} has {} cells, but the first has {}", row.len(), names.len())),
            };
            match values {
                Err(_) if is_last && row.len() < names.len() || is_open && row.len() == names.len() => {
                    columns.remark = Some(format!("the last row of {file} is cut, and is left out"));
                }
                Err(problem) => return Err(refusal(problem)),
                Ok(values) => {
                    for ((_, name), value) in read.iter().zip(values) {
                        columns.by_name.entry(name.to_string()).or_default().push(value);
                    }
                    if let Some(name) = names.last().filter(|name| is_open && is_read(name)) {
                        columns.remark =
                            Some(format!("{file} ends with no line break, so its last `{name}` may be cut"));
                    }
                }
            }
        }
        Ok(columns)
    }

    /// The rows in which both are finite, in the order of `x`.
    pub(super) fn points(&self, x: &str, y: &str) -> Vec<[f64; 2]> {
        let [xs, ys] = [x, y].map(|name| self.by_name.get(name).into_iter().flatten().copied());
        let is_finite = |point: &[f64; 2]| point.iter().all(|value| (*value as f32).is_finite());
        let mut points: Vec<[f64; 2]> = xs.zip(ys).map(Into::into).filter(is_finite).collect();
        points.sort_by(|one, other| one[0].total_cmp(&other[0]));
        points
    }
}

/// How a file spells its numbers. A spreadsheet whose decimal mark is a comma puts semicolons or tabs between cells.
struct Numbers {
    delimiter: u8,
    /// The decimal mark that has been seen.
    decimal_mark: Option<char>,
}

impl Numbers {
    /// Judges by the line that names the `required` column.
    fn of(text: &str, required: &str) -> Self {
        let header = text.lines().find(|line| line.contains(required)).unwrap_or_default();
        let delimiter = [b'\t', b';', b','].into_iter().max_by_key(|own| header.matches(char::from(*own)).count());
        Self { delimiter: delimiter.unwrap_or(b','), decimal_mark: None }
    }

    /// An empty cell is NaN.
    fn read(&mut self, cell: &str, is_count: bool) -> Result<f64, String> {
        let spelt = if self.delimiter == b',' { cell.into() } else { cell.replacen(',', ".", 1) };
        let number = if cell.is_empty() { Ok(f64::NAN) } else { spelt.parse() };
        let number = number.map_err(|_| format!("must be a number, but is {cell:?}"))?;
        let Some(mark) = cell.chars().find(|letter| ",.".contains(*letter)) else { return Ok(number) };
        let may_mark_thousands = is_count
            && cell.split(mark).nth(1).is_some_and(|digits| digits.len() == 3 && digits.parse::<u16>().is_ok());
        if self.delimiter != b',' && (may_mark_thousands || *self.decimal_mark.get_or_insert(mark) != mark) {
            return Err(format!("is {cell:?}, whose `{mark}` may mark thousands: save the file without such marks"));
        }
        Ok(number)
    }
}

/// A row's own position is before any line ends that lead up to it, such as the second half of a CRLF.
fn line_of(row: &StringRecord, text: &str) -> u64 {
    row.position().map_or(0, |position| {
        let skipped = text.bytes().skip(position.byte() as usize).take_while(|byte| b"\r\n".contains(byte));
        position.line() + skipped.filter(|byte| *byte == b'\n').count() as u64
    })
}
