//! Finds the field that a page opens at, and those that it has besides. No search reads further than it must.

use std::collections::BTreeSet;
use std::ops::{Bound, RangeInclusive};

use grids::columns::{LATITUDE, TIME, VALID_TIME};
use table::{Filter, NamedField, Result, Value};

use super::layers::{Axes, Control, Layer};
use super::{Choice, MOST_FIELDS};
use crate::Table;
use crate::rows::{Rows, query_of};

/// Names a field.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FieldKey {
    pub layer: Layer,
    /// Its index among the variables of the search.
    pub variable: usize,
}

impl FieldKey {
    pub fn all_in(layer: Layer) -> RangeInclusive<Self> {
        Self { layer: layer.clone(), variable: 0 }..=Self { layer, variable: usize::MAX }
    }
}

pub(super) struct Search<'a> {
    pub table: &'a dyn Table,
    pub axes: &'a Axes,
    pub variables: &'a [&'a NamedField],
}

impl Search<'_> {
    /// The first field of the first of the `wanted` variables that has one which fits the choice.
    pub fn first(&self, wanted: &[&NamedField], choice: &Choice) -> Result<Option<FieldKey>> {
        // A time may be in either of two columns, and a level in any column of levels.
        let in_any = |names: &[&str], value: Option<Value>| match value {
            Some(value) => names.iter().map(|&name| Some(Filter::equal_to(name, Some(value.clone())))).collect(),
            None => vec![None],
        };
        let times = in_any(&[TIME, VALID_TIME], choice.time.clone());
        let levels = in_any(&self.axes.names_with(Control::Level), choice.level.map(Value::Number));
        let others =
            choice.coordinates.iter().map(|(name, value)| Filter::equal_to(name.as_str(), Some(value.clone())));

        for variable in (0..self.variables.len()).filter(|&index| wanted.contains(&self.variables[index])) {
            for (time, level) in times.iter().flat_map(|time| levels.iter().map(move |level| (time, level))) {
                let filters = others.clone().chain(time.clone()).chain(level.clone()).collect();
                if let Some(found) = self.find(&[variable], filters, 1)?.pop() {
                    return Ok(Some(found));
                }
            }
        }
        Ok(None)
    }

    /// The other fields of a page that has up to `most`, and whether the table has more.
    ///
    /// If not all fit, those come first that one control leads to: the later times, the levels and members, and the
    /// other variables, in turn.
    pub fn around(&self, opening: &FieldKey, most: usize) -> Result<(Vec<FieldKey>, bool)> {
        let all_variables: Vec<_> = (0..self.variables.len()).collect();
        let from_the_start = self.find(&all_variables, Vec::new(), most + 1)?;
        let is_partial = from_the_start.len() > most;

        let mut nearest = Vec::new();
        if is_partial {
            let values = || self.axes.in_layer(&opening.layer);
            let same = |(name, _, value): (&str, _, &Option<Value>)| Filter::equal_to(name, value.clone());
            let same_time = values().filter(|(_, control, _)| *control == Control::Time).map(same);
            let same_level = values().filter(|(_, control, _)| *control != Control::Time).map(same);
            let is_valid_time = |(name, ..): &(&str, _, _)| *name == VALID_TIME;
            let not_earlier = values().filter(is_valid_time).filter_map(|(name, _, time)| {
                let ranges = vec![(Bound::Included(time.clone()?), Bound::Unbounded)];
                Some(Filter { column: name.into(), ranges, keeps_null: false })
            });

            let lists = [
                self.find(&[opening.variable], same_level.chain(not_earlier).collect(), most)?,
                self.find(&[opening.variable], same_time.collect(), most)?,
                self.find(&all_variables, values().map(same).collect(), most)?,
            ];
            nearest = (0..most).flat_map(|rank| lists.iter().filter_map(move |list| list.get(rank).cloned())).collect();
        }

        let mut seen = BTreeSet::from([opening.clone()]);
        let others = nearest.into_iter().chain(from_the_start).filter(|key| seen.insert(key.clone()));
        Ok((others.take(most.saturating_sub(1)).collect(), is_partial))
    }

    /// The first fields of these variables that pass the filters and have a value, up to `most`.
    fn find(&self, variables: &[usize], filters: Vec<Filter>, most: usize) -> Result<Vec<FieldKey>> {
        let name_of = |variable: usize| self.variables[variable].name.as_str();
        let mut query = query_of(self.axes.names().chain([LATITUDE]).chain(variables.iter().map(|&it| name_of(it))));
        query.filters = filters.clone();
        if let &[only] = variables {
            let any_value = vec![(Bound::Unbounded, Bound::Unbounded)];
            query.filters.push(Filter { column: name_of(only).into(), ranges: any_value, keeps_null: false });
        }

        let mut found = Vec::new();
        let mut seen = BTreeSet::new();
        for batch in self.table.batches(&query)? {
            let batch = batch?;
            let rows = Rows::of(&batch);
            for (layer, indices) in self.axes.group(&rows)? {
                let value_of = |name: &str| self.axes.in_layer(&layer).find(|(own, ..)| *own == name)?.2.as_ref();
                if !filters.iter().all(|filter| filter.passes(value_of(&filter.column))) {
                    continue;
                }
                for &variable in variables {
                    let key = FieldKey { layer: layer.clone(), variable };
                    if seen.contains(&key) || rows.first_value(name_of(variable), indices.iter().copied())?.is_none() {
                        continue;
                    }
                    seen.insert(key.clone());
                    found.push(key);
                    if found.len() == most {
                        return Ok(found);
                    }
                }
            }
        }
        Ok(found)
    }
}

/// Each time and coordinate of some variables, with the values that it has in their first 2,000 fields.
pub fn values_of(table: &dyn Table, variables: &[&NamedField]) -> Result<Vec<(String, BTreeSet<Value>)>> {
    let axes = Axes::of(table, variables)?;
    let all_variables: Vec<_> = (0..variables.len()).collect();
    let fields = Search { table, axes: &axes, variables }.find(&all_variables, Vec::new(), MOST_FIELDS)?;
    let values_at = |index: usize| fields.iter().filter_map(|key| key.layer[index].clone()).collect();
    Ok(axes.names().enumerate().map(|(index, name)| (name.to_owned(), values_at(index))).collect())
}
