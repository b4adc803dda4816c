//! Declaring settings, and checking their values.

use std::fmt::Display;
use std::ops::{Bound, RangeBounds};

use crate::{Error, Result};

/// Declares a settings struct, with each default beside its field.
///
/// The struct is `#[non_exhaustive]`, reads from and writes to `serde`, refuses unknown keys, and has one chainable
/// setter per field, under the field's name. The calling crate must depend on `serde`.
///
/// ```
/// rlburn_core::settings! {
///     /// Settings of a corridor.
///     pub struct CorridorConfig {
///         /// Cells from end to end.
///         length: usize = 10,
///     }
/// }
/// assert_eq!(CorridorConfig::default().length, 10);
/// assert_eq!(CorridorConfig::default().length(3).length, 3);
/// ```
#[macro_export]
macro_rules! settings {
    ($(#[$struct_attribute:meta])* $visibility:vis struct $($rest:tt)*) => {
        $crate::settings! {
            @deriving [#[derive(::serde::Serialize, ::serde::Deserialize)]]
            $(#[$struct_attribute])*
            $visibility struct $($rest)*
        }
    };
    // The crate `rlburn` names its own re-export of serde.
    (
        @deriving [$(#[$serde_attribute:meta])*]
        $(#[$struct_attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_attribute:meta])* $field:ident: $type:ty = $default:expr,)*
        }
    ) => {
        $(#[$struct_attribute])*
        #[derive(Clone, Debug, PartialEq)]
        $(#[$serde_attribute])*
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        $visibility struct $name {
            $(
                $(#[$field_attribute])*
                #[doc = concat!("\nDefault: `", stringify!($default), "`.")]
                $visibility $field: $type,
            )*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        #[allow(dead_code)]
        impl $name {
            $(
                #[doc = concat!("Sets `", stringify!($field), "`.")]
                #[must_use]
                $visibility fn $field(mut self, value: $type) -> Self {
                    self.$field = value;
                    self
                }
            )*
        }
    };
}

/// Settings by name, as they are saved with weights.
pub type Table = serde_json::Map<String, serde_json::Value>;

/// The fields of a settings struct. Anything but a struct gives an empty table.
pub fn to_table(settings: &impl serde::Serialize) -> Table {
    match serde_json::to_value(settings) {
        Ok(serde_json::Value::Object(table)) => table,
        _ => Table::new(),
    }
}

/// Checks that the setting `name` lies in `range`. NaN lies in none.
pub fn within<T: PartialOrd + Display>(name: &str, value: T, range: impl RangeBounds<T>) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    let describe = |bound: Bound<&T>, included: &str, excluded: &str| match bound {
        Bound::Included(limit) => Some(format!("{included} {limit}")),
        Bound::Excluded(limit) => Some(format!("{excluded} {limit}")),
        Bound::Unbounded => None,
    };
    let limits = [describe(range.start_bound(), "at least", "above"), describe(range.end_bound(), "at most", "below")];
    let limits: Vec<String> = limits.into_iter().flatten().collect();
    Err(Error::setting(name, format!("must be {}, but is {value}", limits.join(" and "))))
}

/// Checks that the setting `name` is above 0 and at most `limit`.
pub fn positive(name: &str, value: f64, limit: f64) -> Result<()> {
    let upper = if limit.is_finite() { Bound::Included(limit) } else { Bound::Unbounded };
    within(name, value, (Bound::Excluded(0.0), upper))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_names_the_setting_the_range_and_the_value() {
        let message = within("algo.discount", 1.5, 0.0..=1.0).unwrap_err().to_string();
        assert_eq!(message, "setting `algo.discount` must be at least 0 and at most 1, but is 1.5");
    }

    #[test]
    fn nan_and_zero_are_not_positive_but_infinity_may_be() {
        assert!(positive("x", f64::NAN, f64::INFINITY).is_err());
        assert!(positive("x", 0.0, 1.0).is_err());
        assert!(positive("x", f64::INFINITY, 1.0).is_err());
        assert!(positive("x", f64::INFINITY, f64::INFINITY).is_ok());
    }
}
