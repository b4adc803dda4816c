//! A setting's value, as people type it.

use toml::Value;

/// Reads a value as TOML. A list needs no brackets, and a word no quotes, since a shell would eat them.
pub(crate) fn parse(text: &str) -> Value {
    let text = text.trim();
    whole_numbers(from_toml(text).unwrap_or_else(|| Value::from(text)))
}

/// Reads one value of TOML, or a list of them without its brackets.
pub(super) fn from_toml(text: &str) -> Option<Value> {
    text.parse().or_else(|_| format!("[{text}]").parse()).ok()
}

/// Reads a count as a settings file would, so that `1e6` and `1_000_000` work.
pub fn parse_count(text: &str) -> Option<i64> {
    readings(&parse(text)).find_map(|value| value.as_integer()).filter(|count| *count >= 0)
}

/// Makes `1e6` a count. A setting that is a float takes a count too.
pub(crate) fn whole_numbers(value: Value) -> Value {
    match value {
        Value::Float(float) if float.fract() == 0.0 && float.abs() < 2f64.powi(63) => Value::Integer(float as i64),
        Value::Array(values) => Value::Array(values.into_iter().map(whole_numbers).collect()),
        other => other,
    }
}

/// Turns each point of a schedule such as `["10%", 0.05]` into one at that share of a run's `steps`. Rising shares
/// get rising steps, however short the run.
pub(super) fn resolve_percentages(schedule: &mut Value, steps: u64) {
    let points = schedule.as_array_mut().into_iter().flatten().filter_map(Value::as_array_mut);
    let mut last = None;
    for step in points.filter(|point| point.len() == 2).map(|point| &mut point[0]) {
        let percent = step.as_str().and_then(|text| text.strip_suffix('%')?.trim().parse::<f64>().ok());
        if let Some(percent @ 0.0..=1e6) = percent {
            let earliest =
                last.filter(|&(before, _)| before < percent).map_or(0, |(_, step)| i64::saturating_add(step, 1));
            let resolved = ((percent * steps.max(1) as f64 / 100.0).ceil() as i64).max(earliest);
            last = Some((percent, resolved));
            *step = Value::Integer(resolved);
        }
    }
}

/// What `value` may stand for, the most literal first: text may be in Python's spelling, and a lone value a list of
/// one.
pub(crate) fn readings(value: &Value) -> impl Iterator<Item = Value> {
    let spellings = [Some(value.clone()), value.as_str().and_then(from_python)];
    let lone = spellings.clone().into_iter().flatten().filter(|value| !value.is_array());
    spellings.into_iter().flatten().chain(lone.map(|value| vec![value].into()))
}

/// Reads what Python allows and TOML does not, such as `True`, `.99`, `3.e-4` and `(64, 64)`.
pub(super) fn from_python(text: &str) -> Option<Value> {
    const PUNCTUATION: [char; 3] = ['[', ']', ','];
    let text = text.replace('(', "[").replace(')', "]").to_lowercase();
    let mut toml = String::new();
    for piece in text.split_inclusive(PUNCTUATION) {
        let word = piece.trim_end_matches(PUNCTUATION);
        toml += &respelt(word.trim())?;
        toml += &piece[word.len()..];
    }
    Some(parse(&toml))
}

fn respelt(word: &str) -> Option<String> {
    match word.as_bytes() {
        b"" | b"true" | b"false" => Some(word.into()),
        // As in `1,024` or `0,001`, where the comma was not meant to part a list.
        [b'0', b'0'..=b'9', ..] => None,
        _ => word.replace('_', "").parse::<f64>().ok().map(|number| Value::from(number).to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pythons_spellings_are_read_and_a_comma_within_a_number_is_not() {
        for (typed, toml) in [
            ("True", "true"),
            ("FALSE", "false"),
            (".99", "0.99"),
            ("-.5", "-0.5"),
            ("3.e-4", "0.0003"),
            ("5.", "5"),
            ("Inf", "inf"),
            ("(64, 64,)", "[64, 64]"),
            (".9,.999", "[0.9, 0.999]"),
            ("[(0, 1.), (1_000., .05)]", "[[0, 1], [1000, 0.05]]"),
        ] {
            assert_eq!(from_python(typed), Some(parse(toml)), "{typed}");
        }
        assert_eq!(["1,024", "0,001", "relu"].map(from_python), [None, None, None]);
    }

    /// `[[1.0, 0.05]]` would be a schedule of one point.
    #[test]
    fn a_list_is_never_read_as_one_item_of_another() {
        assert_eq!(Vec::from_iter(readings(&parse("1.0, 0.05"))), [parse("[1, 0.05]")]);
        assert_eq!(Vec::from_iter(readings(&parse("64"))), [parse("64"), parse("[64]")]);
    }
}
