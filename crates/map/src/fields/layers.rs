//! The columns that tell the fields of a variable apart, and the words that the controls show for their values.

use std::collections::BTreeSet;
use std::ops::Bound;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef};
use grids::columns::{DATE, LATITUDE, LONGITUDE, NUMBER, REGION_NAME, SITE_NAME, TIME, TIME_LABEL, VALID_TIME};
use table::{ColumnType, Filter, NamedField, Result, Role, Value};

use crate::Table;
use crate::rows::{Rows, query_of};

/// The value of each of the [`Axes`].
pub(super) type Layer = Vec<Option<Value>>;

/// The times and the coordinates of a table, without those that tell places apart.
pub(super) struct Axes(Vec<NamedField>);

/// Which control chooses the value of an axis.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Control<'a> {
    Time,
    Level,
    Member,
    /// A column of text has a control of its own.
    Label(&'a str),
}

impl<'a> Control<'a> {
    fn of(NamedField { name, field }: &'a NamedField) -> Self {
        match field.kind {
            _ if field.role == Role::Time => Self::Time,
            _ if name == NUMBER => Self::Member,
            ColumnType::Text => Self::Label(name),
            _ => Self::Level,
        }
    }
}

impl Axes {
    /// Judges which coordinates tell places apart by the first rows that have one of the `variables`.
    pub fn of(table: &dyn Table, variables: &[&NamedField]) -> Result<Self> {
        let mut axes = table.schema().columns().to_vec();
        axes.retain(|it| it.field.role <= Role::Coordinate && it.name != SITE_NAME && it.name != REGION_NAME);

        let names = axes.iter().chain(variables.iter().copied()).map(|column| column.name.as_str());
        for batch in table.batches(&query_of(names.chain([LATITUDE, LONGITUDE])))? {
            let batch = batch?;
            let rows = Rows::of(&batch);
            for variable in variables {
                let Some(row) = rows.first_value(&variable.name, 0..rows.count)? else { continue };
                let mut kept = Vec::new();
                for axis in axes {
                    if axis.field.role == Role::Time || !is_spatial(&rows, &axis.name, row)? {
                        kept.push(axis);
                    }
                }
                return Ok(Self(kept));
            }
        }
        Ok(Self(axes))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|axis| axis.name.as_str())
    }

    /// The name and the control of each axis, with its value in `layer`.
    pub fn in_layer<'a>(&'a self, layer: &'a Layer) -> impl Iterator<Item = (&'a str, Control<'a>, &'a Option<Value>)> {
        self.0.iter().zip(layer).map(|(axis, value)| (axis.name.as_str(), Control::of(axis), value))
    }

    /// The names of the axes that have this control.
    pub fn names_with(&self, control: Control) -> Vec<&str> {
        self.0.iter().filter(|axis| Control::of(axis) == control).map(|axis| axis.name.as_str()).collect()
    }

    fn distinct_controls(&self) -> Vec<Control<'_>> {
        let mut controls = Vec::new();
        for control in self.0.iter().map(Control::of) {
            if !controls.contains(&control) {
                controls.push(control);
            }
        }
        controls
    }

    /// The name of each control.
    pub fn controls(&self) -> Vec<String> {
        let name_of = |control| match control {
            Control::Time => "Time",
            Control::Level => "Level",
            Control::Member => "Member",
            Control::Label(name) => name,
        };
        self.distinct_controls().into_iter().map(|control| name_of(control).to_owned()).collect()
    }

    /// What each control shows for a layer. It is empty if the layer has no value for it.
    pub fn choices(&self, layer: &Layer) -> Vec<String> {
        let words_for = |control: Control| {
            if control == Control::Time {
                return self.time_in_words(layer);
            }
            let axes = self.0.iter().zip(layer).filter(|(axis, _)| Control::of(axis) == control);
            let words: Vec<_> = axes.filter_map(|(axis, value)| Some(in_words(axis, value.as_ref()?))).collect();
            words.join(", ")
        };
        self.distinct_controls().into_iter().map(words_for).collect()
    }

    fn time_in_words(&self, layer: &Layer) -> String {
        let value_of = |name: &str| self.in_layer(layer).find(|(own, ..)| *own == name)?.2.as_ref();
        let time_of = |name: &str| if let Some(&Value::Time(time)) = value_of(name) { Some(time) } else { None };
        let spelled = |time: jiff::Timestamp| {
            time.strftime(if time.as_second() % 60 == 0 { "%Y-%m-%d %H:%M" } else { "%Y-%m-%d %H:%M:%S%.f" })
                .to_string()
        };

        let Some(valid_time) = time_of(VALID_TIME).or(time_of(TIME)).filter(|_| value_of(TIME_LABEL).is_none()) else {
            return value_of(TIME_LABEL).map(Value::to_string).unwrap_or_default();
        };
        let mut words = format!("{} UTC", spelled(valid_time));
        if let Some(date) = time_of(DATE) {
            words = format!("{} (from {words})", date.strftime("%Y-%m-%d"));
        }
        if let Some(run) = time_of(TIME).filter(|&run| run != valid_time) {
            let hours = valid_time.duration_since(run).as_secs_f64() / 3600.0;
            words += &format!(" ({:+} h from the run of {})", (hours * 100.0).round() / 100.0, spelled(run));
        }
        words
    }

    /// Filters that the rows of all these layers pass.
    pub fn filters_for<'a>(&self, layers: impl Iterator<Item = &'a Layer> + Clone) -> Vec<Filter> {
        let filter_on = |(index, name): (usize, &str)| {
            let values: BTreeSet<_> = layers.clone().map(|layer| layer[index].clone()).collect();
            let keeps_null = values.contains(&None);
            let ranges = values.into_iter().flatten().map(|it| (Bound::Included(it.clone()), Bound::Included(it)));
            Filter { column: name.into(), ranges: ranges.collect(), keeps_null }
        };
        self.names().enumerate().map(filter_on).collect()
    }

    /// The indices of the rows in each layer, in the order of their first rows.
    pub fn group(&self, rows: &Rows) -> Result<Vec<(Layer, Vec<usize>)>> {
        let mut groups = vec![0; rows.count];
        for name in self.names() {
            if let Some(column) = rows.unless_constant(name)? {
                split_groups(&mut groups, &column);
            }
        }

        let mut layers = Vec::<(Layer, Vec<usize>)>::new();
        for (row, group) in groups.into_iter().enumerate() {
            if group == layers.len() {
                layers.push((self.names().map(|name| rows.value(name, row)).collect::<Result<_>>()?, Vec::new()));
            }
            layers[group].1.push(row);
        }
        Ok(layers)
    }
}

fn in_words(NamedField { name, field }: &NamedField, value: &Value) -> String {
    match (name.as_str(), &field.units) {
        (NUMBER, _) => format!("member {value}"),
        ("isobaricInhPa", _) => format!("{value} hPa"),
        (_, Some(units)) if units != "1" => format!("{name} {value} {units}"),
        _ => format!("{name} {value}"),
    }
}

/// Renumbers the `groups` of the rows from 0, so that two rows share one only if they also have the same value.
fn split_groups(groups: &mut [usize], column: &ArrayRef) {
    let data = column.to_data();
    let bytes = |row: usize| match column.data_type().primitive_width() {
        Some(width) => &data.buffers()[0][(data.offset() + row) * width..][..width],
        None => column.as_string::<i32>().value(row).as_bytes(),
    };

    let mut numbers = foldhash::HashMap::default();
    let mut previous = None;
    for (row, group) in groups.iter_mut().enumerate() {
        let key = (*group, column.is_valid(row).then(|| bytes(row)));
        let next_number = numbers.len();
        *group = match previous {
            Some((previous_key, number)) if previous_key == key => number,
            _ => *numbers.entry(key).or_insert(next_number),
        };
        previous = Some((key, *group));
    }
}

/// Whether a coordinate tells places apart, as `x` or a station's name do, and not fields, as a level does.
///
/// It does if its value in this row leaves out at least half of the places.
fn is_spatial(rows: &Rows, name: &str, row: usize) -> Result<bool> {
    let Some(column) = rows.unless_constant(name)?.filter(|column| column.is_valid(row)) else { return Ok(false) };
    let mut groups = vec![0; rows.count];
    split_groups(&mut groups, &column);

    let position = [rows.typed(LATITUDE, ColumnType::Float64)?, rows.typed(LONGITUDE, ColumnType::Float64)?];
    let count_places = |is_counted: &dyn Fn(usize) -> bool| {
        let place = |row: usize| position.each_ref().map(|it| it.as_primitive::<Float64Type>().value(row).to_bits());
        (0..rows.count).filter(|&row| is_counted(row)).map(place).collect::<foldhash::HashSet<_>>().len()
    };
    let has_other_values = groups.iter().any(|&group| group != groups[row]);
    Ok(has_other_values && 2 * count_places(&|it| groups[it] == groups[row]) <= count_places(&|it| column.is_valid(it)))
}
