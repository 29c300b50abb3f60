//! The columns and the rows that a reader of a table wants, so that a scan can skip the rest.

use std::collections::BTreeSet;
use std::ops::{Bound, RangeBounds, RangeInclusive};
use std::sync::Arc;

use crate::Value;

/// A projection and filters. The default wants everything.
///
/// A scan uses the filters to skip files, fields and chunks. It may still give rows that they rule out.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// The keys of the columns to read, or `None` for all. Leaving a column out changes no row.
    pub columns: Option<BTreeSet<Arc<str>>>,
    /// The conditions that a row must all meet.
    pub filters: Vec<Filter>,
}

/// The values that one column may have.
#[derive(Clone, Debug)]
pub struct Filter {
    /// The key of the column.
    pub column: Arc<str>,
    /// A value passes if it is in any of these.
    pub ranges: Vec<(Bound<Value>, Bound<Value>)>,
    /// Whether NULL passes.
    pub keeps_null: bool,
}

impl Query {
    /// Whether it has neither a projection nor filters.
    pub fn wants_everything(&self) -> bool {
        self.columns.is_none() && self.filters.is_empty()
    }

    /// Whether the column with this key is to be read.
    pub fn wants(&self, key: &str) -> bool {
        self.columns.as_ref().is_none_or(|columns| columns.contains(key))
    }
}

impl Filter {
    /// Keeps the rows that have this value, or NULL for `None`.
    pub fn equal_to(column: impl Into<Arc<str>>, value: Option<Value>) -> Self {
        let keeps_null = value.is_none();
        let ranges = match value {
            Some(value) => vec![(Bound::Included(value.clone()), Bound::Included(value))],
            None => Vec::new(),
        };
        Self { column: column.into(), ranges, keeps_null }
    }

    /// Whether a row with this value passes. `None` is NULL.
    pub fn passes(&self, value: Option<&Value>) -> bool {
        match value {
            Some(value) => self.ranges.iter().any(|range| range.contains(value)),
            None => self.keeps_null,
        }
    }

    /// Whether some value from the least to the greatest of `values` would pass.
    pub fn may_pass(&self, values: &RangeInclusive<Value>) -> bool {
        self.ranges.iter().any(|(low, high)| {
            let from_low = (low.as_ref(), Bound::Unbounded);
            let up_to_high = (Bound::Unbounded, high.as_ref());
            from_low.contains(values.end()) && up_to_high.contains(values.start())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_open_end_rules_out_its_own_value() {
        let above_five = (Bound::Excluded(Value::Number(5.0)), Bound::Unbounded);
        let filter = Filter { column: "x".into(), ranges: vec![above_five], keeps_null: false };
        assert!(filter.passes(Some(&Value::Number(5.5))));
        assert!(!filter.passes(Some(&Value::Number(5.0))) && !filter.passes(None));
        assert!(filter.may_pass(&(Value::Number(0.0)..=Value::Number(6.0))));
        assert!(!filter.may_pass(&(Value::Number(0.0)..=Value::Number(5.0))));
    }
}
