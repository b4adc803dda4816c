//! TensorBoard's event file: TFRecords that each hold an `Event` protocol buffer.

use crate::Row;
use crate::logger::STATISTICS;

/// The record that opens a file.
pub(crate) fn header(unix_seconds: f64) -> Vec<u8> {
    event(unix_seconds, 0, &bytes_field(3, b"brain.Event:2"))
}

/// The record of a row's metrics. As in rlpyt, `lossAverage` is tagged `loss/Average`, so that its kin stand together.
pub(crate) fn scalars(unix_seconds: f64, row: &Row) -> Vec<u8> {
    let mut summary = Vec::new();
    for (name, value) in row.columns.iter().filter(|(_, value)| value.is_finite()) {
        let grouped =
            STATISTICS.iter().find_map(|statistic| Some(format!("{}/{statistic}", name.strip_suffix(statistic)?)));
        let tag = bytes_field(1, grouped.as_ref().unwrap_or(name).as_bytes());
        summary.extend(bytes_field(1, &[&tag[..], &[2 << 3 | 5], &(*value as f32).to_le_bytes()].concat()));
    }
    event(unix_seconds, row.steps, &bytes_field(5, &summary))
}

/// A field's key is its number times 8, plus 0 for a varint, 1 for 8 bytes, 2 for bytes of any length, or 5 for 4.
fn event(unix_seconds: f64, step: u64, content: &[u8]) -> Vec<u8> {
    let event = [&[1 << 3 | 1][..], &unix_seconds.to_le_bytes(), &[2 << 3], &varint(step), content].concat();
    let length = (event.len() as u64).to_le_bytes();
    [&length[..], &checksum(&length), &event, &checksum(&event)].concat()
}

fn bytes_field(number: u8, bytes: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2][..], &varint(bytes.len() as u64), bytes].concat()
}

fn varint(value: u64) -> Vec<u8> {
    if value < 0x80 { vec![value as u8] } else { [vec![value as u8 | 0x80], varint(value >> 7)].concat() }
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected bytes are what TensorBoard's own writer makes of the same event.
    #[test]
    fn a_record_is_byte_for_byte_tensorboards() {
        let row = Row { steps: 300, columns: vec![("lossAverage".into(), 0.5), ("lossMax".into(), f64::NAN)] };
        let hex: String = scalars(2.0, &row).iter().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(
            hex,
            "2300000000000000b09f774309000000000000004010ac022a150a130a0c6c6f73732f41766572616765150000003fd2fed961"
        );
    }
}
