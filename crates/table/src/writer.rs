//! Gathers slices into row groups, and encodes their columns on all threads.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use crate::encode::{Chunk, ColumnEncoder, Identity, Segment};
use crate::file::{FileLayout, ParquetFile};
use crate::slice::Supply;
use crate::{Column, Error, Result, Schema, Slice};

/// Small slices are gathered until a row group has this many rows,
const GROUP_ROWS: usize = 1_000_000;
/// or until they take this much memory.
const GROUP_BYTES: usize = 32 << 20;
/// A slice of this many rows is a row group of its own: packed integers need a dictionary to themselves.
const OWN_GROUP_ROWS: usize = 400_000;
/// Small slices are read in batches of this many, so that few files are held open.
const BATCH_SLICES: usize = 64;
/// Large slices are encoded in batches of this many, so that idle threads find work.
const BATCH_GROUPS: usize = 8;

/// What the Parquet files of one table share: the schema, and patterns that are already encoded.
pub struct Format {
    layout: FileLayout,
    places: foldhash::HashMap<Arc<str>, usize>,
    encoders: Vec<ColumnEncoder>,
}

impl Format {
    /// The format of files with these columns.
    pub fn new(schema: &Schema) -> Self {
        Self::with_encodings(schema, true)
    }

    /// The same with only the plain and dictionary encodings, which are all that BigQuery documents.
    pub fn basic(schema: &Schema) -> Self {
        Self::with_encodings(schema, false)
    }

    fn with_encodings(schema: &Schema, may_split: bool) -> Self {
        let fields = || schema.columns().iter().map(|column| &column.field);
        Self {
            layout: FileLayout::new(schema),
            places: fields().enumerate().map(|(place, field)| (field.key.clone(), place)).collect(),
            encoders: fields().map(|field| ColumnEncoder::new(field.kind, may_split)).collect(),
        }
    }
}

/// Writes one Parquet file. Rows keep their order. After an error, the file must be thrown away.
///
/// ```
/// use weather_mv_table::{Column, ColumnType, Field, Format, Role, Schema, Slice, Writer};
///
/// let mut schema = Schema::default();
/// schema.unite(&[Field::new("level", ColumnType::Float64, Role::Coordinate)])?;
/// let format = Format::new(&schema);
///
/// let mut slice = Slice::new(1_000_000);
/// slice.push("level".into(), Column::double(500.0));
/// let mut writer = Writer::new(&format, Vec::new())?;
/// writer.push(slice)?;
/// assert!(writer.finish()?.len() < 1000);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Writer<'a, W: Write> {
    format: &'a Format,
    file: ParquetFile<'a, W>,
    /// Row groups that are complete but not yet written.
    closed: Vec<Vec<Slice>>,
    gathered: Gathered,
}

/// The small slices of the row group that is still growing.
#[derive(Default)]
struct Gathered {
    slices: Vec<Slice>,
    loaded: usize,
    rows: usize,
    bytes: usize,
}

impl<'a, W: Write + Send> Writer<'a, W> {
    /// Starts a file in `sink`, which needs no buffer of its own.
    pub fn new(format: &'a Format, sink: W) -> Result<Self> {
        Ok(Self {
            format,
            file: ParquetFile::new(&format.layout, sink)?,
            closed: vec![],
            gathered: Gathered::default(),
        })
    }

    /// Appends the rows of `slice`. Its deferred columns may be read by a later call.
    pub fn push(&mut self, slice: Slice) -> Result<()> {
        let (rows, bytes) = (slice.rows(), slice.estimated_bytes());
        if rows >= OWN_GROUP_ROWS || (rows > 0 && bytes >= GROUP_BYTES) {
            self.write_gathered()?;
            self.closed.push(vec![slice]);
            if self.closed.len() >= BATCH_GROUPS {
                self.write_closed()?;
            }
        } else if rows > 0 {
            let gathered = &mut self.gathered;
            gathered.slices.push(slice);
            gathered.rows += rows;
            gathered.bytes += bytes;
            if gathered.rows >= GROUP_ROWS || gathered.bytes >= GROUP_BYTES {
                self.write_gathered()?;
            } else if gathered.slices.len() - gathered.loaded >= BATCH_SLICES {
                gathered.slices[gathered.loaded..].par_iter_mut().try_for_each(Slice::load)?;
                gathered.loaded = gathered.slices.len();
            }
        }
        Ok(())
    }

    /// The number of rows that have reached the sink.
    pub fn rows_written(&self) -> u64 {
        self.file.rows()
    }

    /// Writes the remaining rows and the footer, and gives the sink back.
    pub fn finish(mut self) -> Result<W> {
        self.write_gathered()?;
        self.write_closed()?;
        self.file.finish()
    }

    fn write_gathered(&mut self) -> Result<()> {
        if self.gathered.slices.is_empty() {
            return Ok(());
        }
        self.closed.push(std::mem::take(&mut self.gathered).slices);
        self.write_closed()
    }

    /// Threads take the column chunks in file order, so few wait in memory for their turn.
    fn write_closed(&mut self) -> Result<()> {
        let closed = std::mem::take(&mut self.closed);
        let groups = closed.iter().map(|slices| RowGroup::new(self.format, slices)).collect::<Result<Vec<_>>>()?;
        let encoders = &self.format.encoders;
        let (total, next) = (groups.len() * encoders.len(), AtomicUsize::new(0));
        let turns = Mutex::new(InOrder { file: &mut self.file, due: 0, early: BTreeMap::new() });
        let work = || loop {
            let task = next.fetch_add(1, Relaxed);
            if task >= total {
                return Ok(());
            }
            let (group, column) = (&groups[task / encoders.len()], task % encoders.len());
            let chunk = match group.shared_identity(column) {
                Some(identity) => encoders[column].encode_once(identity, || group.segments(column))?,
                None => encoders[column].encode(group.segments(column)?)?,
            };
            turns.lock().expect("no thread panics while it writes").offer(task, chunk)?;
        };
        (0..rayon::current_num_threads())
            .into_par_iter()
            .try_for_each(|_| work().inspect_err(|_| next.store(total, Relaxed)))
    }
}

/// The slices of a row group, indexed by column.
struct RowGroup<'a> {
    slices: &'a [Slice],
    /// For each column of the table, the slices that have it and its place in them.
    holders: Vec<Vec<(usize, usize)>>,
    /// The first row of each slice, and the number of rows.
    starts: Vec<usize>,
}

impl<'a> RowGroup<'a> {
    fn new(format: &Format, slices: &'a [Slice]) -> Result<Self> {
        let mut holders = vec![Vec::<(usize, usize)>::new(); format.encoders.len()];
        let mut starts = vec![0];
        for (index, slice) in slices.iter().enumerate() {
            for (place, (key, _)) in slice.columns.iter().enumerate() {
                let column = format.places.get(key).map(|&column| &mut holders[column]);
                column
                    .filter(|column| column.last().is_none_or(|&(holder, _)| holder != index))
                    .ok_or_else(|| Error::Mismatch(format!("column {key} is given twice or is not in the schema")))?
                    .push((index, place));
            }
            starts.push(starts[index] + slice.rows());
        }
        Ok(Self { slices, holders, starts })
    }

    /// Stands for the column's chunk, if all slices that have the column share it.
    fn shared_identity(&self, column: usize) -> Option<u128> {
        let mut identity = Identity::default();
        for &(index, place) in self.holders.get(column).filter(|holders| !holders.is_empty())? {
            let Supply::Shared(shared, _) = self.slices[index].columns[place].1 else { return None };
            identity.add_numbers(&[self.starts[index], self.starts[index + 1], self.starts[self.slices.len()]]);
            identity.add(&shared.to_le_bytes());
        }
        Some(identity.finish())
    }

    fn segments(&self, column: usize) -> Result<Vec<Segment>> {
        let (mut segments, mut row, mut made) = (Vec::new(), 0, foldhash::HashMap::default());
        for &(index, place) in &self.holders[column] {
            let slice = &self.slices[index];
            Segment::absent(self.starts[index] - row).append_to(&mut segments);
            let supply = &slice.columns[place].1;
            let read = || supply.read(slice.rows()).map(Cow::into_owned);
            let column = match supply {
                Supply::Shared(identity, _) => match made.entry(*identity) {
                    Entry::Occupied(known) => Column::clone(known.get()),
                    Entry::Vacant(room) => room.insert(read()?).clone(),
                },
                _ => read()?,
            };
            Segment { rows: slice.rows(), column: Some(column) }.append_to(&mut segments);
            row = self.starts[index + 1];
        }
        Segment::absent(self.starts[self.slices.len()] - row).append_to(&mut segments);
        Ok(segments)
    }
}

/// Puts chunks that are finished in any order into the file in their own order.
struct InOrder<'f, 'a, W: Write> {
    file: &'f mut ParquetFile<'a, W>,
    due: usize,
    early: BTreeMap<usize, Arc<Chunk>>,
}

impl<W: Write + Send> InOrder<'_, '_, W> {
    fn offer(&mut self, turn: usize, chunk: Arc<Chunk>) -> Result<()> {
        self.early.insert(turn, chunk);
        while let Some(chunk) = self.early.remove(&self.due) {
            self.file.append(&chunk)?;
            self.due += 1;
        }
        Ok(())
    }
}
