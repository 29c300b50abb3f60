//! Reads and decodes the values of one column, over the dimensions that its variable has.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow_array::{Array, ArrayRef};
use table::{Column, ColumnType};

use super::conversion::Conversion;
use super::shared_chunks::SharedChunks;
use super::time_units::{calendar_of, decode_times};
use super::unpacking::Unpacking;
use super::variable::Variable;
use crate::boxes::{full_box, take_box, volume};
use crate::calendars::Calendar;
use crate::error::bad_input;
use crate::missing::MissingValues;
use crate::{DecodingNotes, ReadOptions, Result};

/// A coordinate of up to this many values is decoded once and cached.
const MOST_CACHED_VALUES: usize = 8 << 20;
/// Scaling leaves a value up to this share away from the decimal that a user types for it.
const SCALING_ERROR: f64 = 1e-12;

pub(super) struct ColumnReader {
    pub variable: Arc<Variable>,
    unpacking: Unpacking,
    missing: Option<Arc<MissingValues>>,
    conversion: Conversion,
    /// All decoded values, once [`read_all`](Self::read_all) has been called.
    cached: OnceLock<ArrayRef>,
    shared_chunks: SharedChunks,
}

impl ColumnReader {
    /// A coordinate is always unpacked, whatever the options say.
    pub fn for_coordinate(variable: &Arc<Variable>, conversion: Conversion) -> Result<Self> {
        Ok(Self::new(variable, Unpacking::of(variable)?.without_valid_range(), conversion))
    }

    pub fn for_data(
        variable: &Arc<Variable>,
        conversion: Conversion,
        options: &ReadOptions,
        notes: &DecodingNotes,
    ) -> Result<Self> {
        let unpacking = if options.mask_and_scale { Unpacking::of(variable)? } else { Unpacking::none(variable) };
        let missing = MissingValues::choose(variable.undeclared_missing, SCALING_ERROR, options, notes);
        Ok(Self { missing, ..Self::new(variable, unpacking, conversion) })
    }

    fn new(variable: &Arc<Variable>, unpacking: Unpacking, conversion: Conversion) -> Self {
        Self {
            variable: variable.clone(),
            unpacking: if conversion == Conversion::None { unpacking } else { unpacking.keeping_integers() },
            missing: None,
            conversion,
            cached: OnceLock::new(),
            shared_chunks: SharedChunks::new(),
        }
    }

    pub fn column_type(&self) -> ColumnType {
        self.conversion.output_type(self.unpacking.decoded_type)
    }

    /// All values, which are then cached. This is for coordinates, so very large variables are refused.
    pub fn read_all(&self) -> Result<&ArrayRef> {
        if let Some(values) = self.cached.get() {
            return Ok(values);
        }
        self.variable.check_coordinate_size()?;
        let ranges = full_box(&self.variable.shape());
        let values = self.read(&ranges, &ranges)?.expand(self.variable.size())?;
        Ok(self.cached.get_or_init(|| values))
    }

    /// Like [`read`](Self::read), for values that many blocks need. They are cached unless they are too many.
    pub fn read_cached(&self, ranges: &[Range<usize>], enclosing: &[Range<usize>]) -> Result<Column> {
        if self.variable.size() <= MOST_CACHED_VALUES {
            self.read_all()?;
        }
        self.read(ranges, enclosing)
    }

    /// The values in a box. Other reads will ask for the rest of the `enclosing` box.
    pub fn read(&self, ranges: &[Range<usize>], enclosing: &[Range<usize>]) -> Result<Column> {
        if let Some(values) = self.cached.get() {
            return Ok(Column::Plain(take_box(values, &self.variable.shape(), ranges)?));
        }
        self.decode(ranges, enclosing).map_err(|error| error.within(format_args!("variable {}", self.variable.path())))
    }

    /// Starts to fetch a box that is not cached, and returns about how many bytes that is.
    pub fn prefetch(&self, ranges: &[Range<usize>]) -> u64 {
        if self.cached.get().is_some() {
            return 0;
        }
        self.variable.data.prefetch(ranges)
    }

    fn decode(&self, ranges: &[Range<usize>], enclosing: &[Range<usize>]) -> Result<Column> {
        let count = volume(ranges);
        let stored = self.shared_chunks.read(&self.variable, ranges, enclosing)?;
        if stored.len() != count {
            return Err(bad_input!("it gave {} values in place of {count}", stored.len()));
        }

        let mut column = self.unpacking.apply(&stored)?;
        if let Some(missing) = &self.missing {
            column = missing.apply(column)?;
        }

        // Without a conversion, packed integers stay packed.
        if self.conversion == Conversion::None {
            return Ok(column);
        }
        Ok(Column::Plain(self.conversion.apply(&self.variable, &column.expand(count)?)?))
    }
}

/// How far timestamps can stand for the values of a time coordinate.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TimeReadability {
    /// They say all that the values do.
    Timestamps,
    /// The values are dates of a model's calendar or from before the Gregorian reform, and so need a label.
    OtherCalendar,
    /// Some of the values cannot be read as times.
    Unreadable,
}

impl TimeReadability {
    pub fn of(variable: &Arc<Variable>) -> Result<Self> {
        let unpacking = Unpacking::of(variable)?.without_valid_range().keeping_integers();
        let reader = ColumnReader::new(variable, unpacking, Conversion::None);
        let values = reader.read_all()?;

        let is_real = calendar_of(&variable.attributes).is_some_and(Calendar::is_real);
        let mut readability = if is_real { Self::Timestamps } else { Self::OtherCalendar };
        for (index, time) in decode_times(&variable.attributes, values).enumerate() {
            match time {
                None if values.is_valid(index) => return Ok(Self::Unreadable),
                Some(time) if is_real && !time.fits_timestamp() => readability = Self::OtherCalendar,
                _ => {}
            }
        }
        Ok(readability)
    }
}
