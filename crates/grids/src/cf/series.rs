//! The values of one column, over the dimensions that it has.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, StringArray, TimestampMicrosecondArray};
use table::{Column, ColumnType, cast};

use super::calendar::Calendar;
use super::dataset::Variable;
use super::decimals::widen;
use super::shape::{cut, full_box, volume};
use super::shared_chunks::SharedChunks;
use super::time::{Clock, Moment, Moments};
use super::unpacking::Unpacking;
use crate::columns::usual_longitude;
use crate::error::content;
use crate::{ReadOptions, Result};

/// A coordinate of up to this many values is decoded once and kept.
const KEPT_VALUES: usize = 8 << 20;

/// What is done to a variable after it is unpacked.
#[derive(Clone, Copy)]
pub(super) enum Finish {
    Nothing,
    Latitude,
    Longitude,
    /// From a unit of this many nanoseconds.
    Seconds(i64),
    /// ECMWF's experiment version, as four digits.
    Experiment,
    Timestamp,
    /// Times as text.
    Label,
    /// What to compare with a range of dates.
    NearestTimestamp,
}

pub(super) struct Series {
    pub variable: Arc<Variable>,
    unpacking: Unpacking,
    finish: Finish,
    whole: OnceLock<ArrayRef>,
    shared_chunks: SharedChunks,
}

impl Series {
    pub fn new(
        variable: &Arc<Variable>,
        finish: Finish,
        is_coordinate: bool,
        options: &ReadOptions,
    ) -> Result<Arc<Self>> {
        let mut unpacking =
            if options.mask_and_scale || is_coordinate { Unpacking::of(variable)? } else { Unpacking::none(variable) };
        if is_coordinate {
            unpacking = unpacking.without_valid_range();
        }
        if !matches!(finish, Finish::Nothing) {
            unpacking = unpacking.keeping_integers();
        }
        Ok(Arc::new(Self {
            variable: variable.clone(),
            unpacking,
            finish,
            whole: OnceLock::new(),
            shared_chunks: SharedChunks::new(),
        }))
    }

    pub fn kind(&self) -> ColumnType {
        match self.finish {
            Finish::Nothing => self.unpacking.kind,
            Finish::Latitude | Finish::Longitude | Finish::Seconds(_) => ColumnType::Float64,
            Finish::Experiment | Finish::Label => ColumnType::Text,
            Finish::Timestamp | Finish::NearestTimestamp => ColumnType::Timestamp,
        }
    }

    /// The number of values, unless they are too many to go through for a coordinate.
    pub fn checked_size(&self) -> Result<usize> {
        const MAX_VALUES: usize = 1 << 30;
        let (name, size) = (&self.variable.name, self.variable.size());
        if size > MAX_VALUES {
            return Err(content!("its coordinate {name} has {size} values, and the limit is {MAX_VALUES}"));
        }
        Ok(size)
    }

    /// All values.
    pub fn whole(&self) -> Result<&ArrayRef> {
        if let Some(whole) = self.whole.get() {
            return Ok(whole);
        }
        let size = self.checked_size()?;
        let ranges = full_box(&self.variable.shape());
        let whole = self.read(&ranges, &ranges)?.expand(size)?;
        Ok(self.whole.get_or_init(|| whole))
    }

    /// Like [`read`](Self::read), for values that many blocks need.
    pub fn read_kept(&self, ranges: &[Range<usize>], around: &[Range<usize>]) -> Result<Column> {
        if self.variable.size() <= KEPT_VALUES {
            self.whole()?;
        }
        self.read(ranges, around)
    }

    /// Starts to fetch a box that is not kept already, and returns about how many bytes that is.
    pub fn prefetch(&self, ranges: &[Range<usize>]) -> u64 {
        if self.whole.get().is_some() { 0 } else { self.variable.data.prefetch(ranges) }
    }

    /// The values in a box. Other reads will ask for the rest of the box `around` it.
    pub fn read(&self, ranges: &[Range<usize>], around: &[Range<usize>]) -> Result<Column> {
        if let Some(whole) = self.whole.get() {
            return Ok(Column::Plain(cut(whole, &self.variable.shape(), ranges)?));
        }
        let count = volume(ranges);
        let read = || {
            let stored = self.shared_chunks.read(&self.variable, ranges, around)?;
            if stored.len() != count {
                return Err(content!("it gave {} values in place of {count}", stored.len()));
            }
            let column = self.unpacking.apply(&stored)?;
            Ok(if let Finish::Nothing = self.finish {
                column
            } else {
                Column::Plain(self.finish(&column.expand(count)?)?)
            })
        };
        read().map_err(|error| error.within(format_args!("variable {}", self.variable.path())))
    }

    fn finish(&self, values: &ArrayRef) -> Result<ArrayRef> {
        let timestamps = |micros: fn(Moment) -> Option<i64>| -> ArrayRef {
            let micros = self.moments(values).map(|moment| micros(moment?));
            Arc::new(micros.collect::<TimestampMicrosecondArray>().with_timezone("UTC"))
        };
        Ok(match self.finish {
            Finish::Nothing => values.clone(),
            Finish::Latitude => Arc::new(decimals(values)?),
            Finish::Longitude => Arc::new(decimals(values)?.unary::<_, Float64Type>(usual_longitude)),
            Finish::Seconds(nanos) => {
                Arc::new(decimals(values)?.unary::<_, Float64Type>(|count| (count * nanos as f64 / 1e3).round() / 1e6))
            }
            Finish::Experiment => Arc::new(
                texts(values)?.into_iter().map(|text| Some(format!("{:0>4}", text?.trim()))).collect::<StringArray>(),
            ),
            Finish::Timestamp => timestamps(Moment::timestamp),
            Finish::NearestTimestamp => timestamps(|moment| Some(moment.nearest_timestamp())),
            Finish::Label => {
                let units =
                    if self.variable.kind == ColumnType::Text { "" } else { self.variable.attributes.text("units") };
                let label = |(moment, text): (Option<Moment>, Option<String>)| {
                    moment
                        .map(|moment| moment.to_string())
                        .or_else(|| Some(format!("{} {units}", text?).trim_end().to_owned()))
                };
                Arc::new(self.moments(values).zip(texts(values)?).map(label).collect::<StringArray>())
            }
        })
    }

    fn moments<'a>(&self, values: &'a ArrayRef) -> Moments<'a> {
        let attributes = &self.variable.attributes;
        match (values.as_string_opt::<i32>(), Clock::of(attributes)) {
            (Some(texts), _) => {
                let calendar = Calendar::named(attributes.text("calendar"));
                Box::new(texts.iter().map(move |text| Moment::parse(text?, calendar?)))
            }
            (None, Some(clock)) => clock.moments(values),
            (None, None) => Box::new(std::iter::repeat_n(None, values.len())),
        }
    }

    /// Whether timestamps alone would lose something of these times.
    pub fn needs_label(variable: &Arc<Variable>, options: &ReadOptions) -> Result<bool> {
        if !Calendar::named(variable.attributes.text("calendar")).is_some_and(Calendar::is_real) {
            return Ok(true);
        }
        let mut counts = Self::new(variable, Finish::Timestamp, true, options)?;
        Arc::get_mut(&mut counts).expect("it is new").finish = Finish::Nothing;
        let values = counts.whole()?;
        let is_lost =
            |(place, moment): (usize, Option<Moment>)| values.is_valid(place) && !moment.is_some_and(Moment::is_plain);
        Ok(counts.moments(values).enumerate().any(is_lost))
    }
}

/// The numbers as doubles.
fn decimals(numbers: &ArrayRef) -> Result<Float64Array> {
    Ok(match numbers.as_primitive_opt::<Float32Type>() {
        Some(singles) => Float64Array::new(widen(singles.values()).into(), singles.nulls().cloned()),
        None => cast(numbers, ColumnType::Float64)?.as_primitive().clone(),
    })
}

fn texts(values: &ArrayRef) -> Result<Vec<Option<String>>> {
    Ok(match values.as_string_opt::<i32>() {
        Some(texts) => texts.iter().map(|text| text.map(str::to_owned)).collect(),
        None => decimals(values)?.iter().map(|number| number.map(|number| number.to_string())).collect(),
    })
}

/// The index along a dimension without values.
pub(super) fn indices(range: &Range<usize>) -> Column {
    Column::Plain(Arc::new(Int64Array::from_iter_values(range.start as i64..range.end as i64)))
}
