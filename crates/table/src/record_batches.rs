//! Expands batches into Arrow record batches, which share the memory of the columns that repeat.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array, new_null_array};
use arrow_schema::{DataType, SchemaRef};
use arrow_select::concat::concat;
use arrow_select::take::take;
use rayon::prelude::*;

use crate::batch::ColumnSource;
use crate::encode::IdentityHasher;
use crate::{Batch, Cache, Column, ColumnType, Field, Pattern, Result, Schema, cast};

/// A record batch has no more than this many values that it shares with no other.
const MOST_OWN_VALUES: usize = 8 << 20;
/// The columns that repeat are remembered up to this size. Those of a grid of two million points take 80 MB.
const SHARED_BYTES: usize = 128 << 20;

/// The Arrow type of texts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum TextLayout {
    /// `Utf8`, which has a copy of the text for each row.
    #[default]
    Plain,
    /// A dictionary with 32-bit keys, which pandas makes a categorical of.
    Dictionary,
    /// `Utf8View`, which is how Polars holds strings.
    View,
}

/// Makes record batches that have all the columns of one schema. It may be used from many threads at once.
pub struct Expander {
    schema: Schema,
    arrow_schema: SchemaRef,
    /// Whole columns, by a hash of their content and their type.
    shared: Cache<u128, ArrayRef>,
}

/// A column of a batch that has been read.
enum Decoded {
    Expanded(ArrayRef),
    /// It is smaller as it is, so it is expanded only a part at a time.
    Packed(Column),
}

impl Expander {
    /// Nothing is remembered yet.
    pub fn new(schema: Schema, texts: TextLayout) -> Self {
        let text_type = match texts {
            TextLayout::Plain => DataType::Utf8,
            TextLayout::Dictionary => DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()),
            TextLayout::View => DataType::Utf8View,
        };
        let mut fields: Vec<_> = schema.arrow().fields().iter().map(|field| field.as_ref().clone()).collect();
        for field in fields.iter_mut().filter(|field| *field.data_type() == DataType::Utf8) {
            field.set_data_type(text_type.clone());
        }
        let arrow_schema = Arc::new(arrow_schema::Schema::new(fields));
        Self { schema, arrow_schema, shared: Cache::new(SHARED_BYTES, |array| array.get_buffer_memory_size()) }
    }

    /// The schema of the record batches.
    pub fn arrow_schema(&self) -> SchemaRef {
        self.arrow_schema.clone()
    }

    /// Reads the columns of a batch on all threads. One that has many values is expanded only as its rows are asked for.
    pub fn expand(&self, batch: &Batch) -> Result<Box<dyn Iterator<Item = Result<RecordBatch>> + Send>> {
        let rows = batch.rows();
        let sources: foldhash::HashMap<_, _> = batch.columns.iter().map(|(key, source)| (key, source)).collect();
        let has_own_values = |source: &&&ColumnSource| source.holds_each_row();
        let own_columns =
            self.schema.columns().iter().filter_map(|it| sources.get(&it.field.key)).filter(has_own_values).count();
        let step = (MOST_OWN_VALUES / own_columns.max(1)).max(1);

        let decode = |index: usize| {
            let field = &self.schema.columns()[index].field;
            self.decode(
                sources.get(&field.key).copied(),
                field,
                self.arrow_schema.field(index).data_type(),
                rows,
                rows <= step,
            )
        };
        let columns = (0..self.schema.columns().len()).into_par_iter().map(decode).collect::<Result<Vec<_>>>()?;

        let arrow_schema = self.arrow_schema.clone();
        Ok(Box::new((0..rows).step_by(step).map(move |start| {
            let length = step.min(rows - start);
            let array_of = |(column, field): (&Decoded, &Arc<arrow_schema::Field>)| match column {
                Decoded::Expanded(array) => Ok(array.slice(start, length)),
                Decoded::Packed(column) => {
                    Ok(arrow_cast::cast(&column.slice(start, length)?.expand(length)?, field.data_type())?)
                }
            };
            record_batch(
                &arrow_schema,
                columns.iter().zip(arrow_schema.fields()).map(array_of).collect::<Result<_>>()?,
                length,
            )
        })))
    }

    /// One record batch of several small batches, whose deferred columns are read in turn.
    pub fn join(&self, batches: &[Batch]) -> Result<RecordBatch> {
        let rows = batches.iter().map(Batch::rows).sum();
        let sources: Vec<foldhash::HashMap<_, _>> =
            batches.iter().map(|batch| batch.columns.iter().map(|(key, source)| (key, source)).collect()).collect();

        let mut arrays = Vec::new();
        for (column, arrow_field) in self.schema.columns().iter().zip(self.arrow_schema.fields()) {
            let Field { key, kind, .. } = &column.field;
            let pieces = batches.iter().zip(&sources).map(|(batch, sources)| (sources.get(key).copied(), batch.rows()));
            let pieces: Vec<_> = if *kind == ColumnType::Text {
                arrays.push(joined_texts(pieces, arrow_field.data_type())?);
                continue;
            } else {
                let expand = |(source, rows)| self.decode(source, &column.field, &kind.arrow(), rows, true);
                pieces.map(expand).collect::<Result<_>>()?
            };
            let expanded = pieces
                .iter()
                .filter_map(|piece| if let Decoded::Expanded(array) = piece { Some(&**array) } else { None });
            arrays.push(concat(&Vec::from_iter(expanded))?);
        }
        record_batch(&self.arrow_schema, arrays, rows)
    }

    /// A packed column stays so unless it `is_small`. A column that a batch lacks is NULL.
    fn decode(
        &self,
        source: Option<&ColumnSource>,
        field: &Field,
        arrow_type: &DataType,
        rows: usize,
        is_small: bool,
    ) -> Result<Decoded> {
        let mut hasher = IdentityHasher::default();
        hasher.add_numbers(&[field.kind as usize, rows]);
        let mut shared = |identity: &dyn Fn(&mut IdentityHasher), make: &dyn Fn() -> Result<ArrayRef>| {
            identity(&mut hasher);
            Ok(Decoded::Expanded(ArrayRef::clone(&*self.shared.get_or_make(hasher.finish(), make)?)))
        };
        let expanded = |column: &Column| expanded(column, field.kind, arrow_type, rows);

        let Some(source) = source else { return shared(&|_| {}, &|| Ok(new_null_array(arrow_type, rows))) };
        if let Some(identity) = source.identity() {
            let add_identity = |hasher: &mut IdentityHasher| {
                hasher.add_bytes(&[&identity.to_le_bytes(), field.key.as_bytes()].concat())
            };
            return shared(&add_identity, &|| expanded(&*source.read(rows)?));
        }
        let column = source.read(rows)?;
        match &*column {
            Column::Pattern(pattern) if pattern.values.len() < rows => {
                shared(&|hasher| hasher.add_pattern(pattern, rows), &|| expanded(&column))
            }
            Column::Packed(_) if !is_small => Ok(Decoded::Packed(column.into_owned())),
            _ => expanded(&column).map(Decoded::Expanded),
        }
    }
}

/// The values of a pattern get their type before they are repeated, so that no text is copied for each row.
fn expanded(column: &Column, kind: ColumnType, arrow_type: &DataType, rows: usize) -> Result<ArrayRef> {
    let typed = |values: &ArrayRef| Ok::<_, crate::Error>(arrow_cast::cast(&cast(values, kind)?, arrow_type)?);
    match column {
        Column::Pattern(Pattern { values, repeat }) => {
            Column::Pattern(Pattern { values: typed(values)?, repeat: *repeat }).expand(rows)
        }
        other => typed(&other.expand(rows)?),
    }
}

/// Joining dictionaries would repeat their texts, which pandas refuses. So the texts are joined before they get their type.
fn joined_texts<'a>(
    pieces: impl Iterator<Item = (Option<&'a ColumnSource>, usize)>,
    arrow_type: &DataType,
) -> Result<ArrayRef> {
    let mut texts = Vec::new();
    let mut indices = Vec::new();
    let mut count = 0;
    for (source, rows) in pieces {
        let pattern = match source.map(|source| source.read(rows)).transpose()?.as_deref() {
            Some(Column::Pattern(pattern)) => pattern.clone(),
            Some(other) => Pattern { values: other.expand(rows)?, repeat: 1 },
            None => Pattern { values: new_null_array(&DataType::Utf8, 1), repeat: 1 },
        };
        indices.extend(pattern.runs(rows).flat_map(|run| std::iter::repeat_n((count + run.index) as u32, run.rows)));
        count += pattern.values.len();
        texts.push(pattern.values);
    }
    let texts = concat(&Vec::from_iter(texts.iter().map(AsRef::as_ref)))?;
    Ok(take(&arrow_cast::cast(&texts, arrow_type)?, &UInt32Array::from(indices), None)?)
}

fn record_batch(schema: &SchemaRef, arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        arrays,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )?)
}

impl Batch {
    /// Reads its columns, and expands them into record batches that have all the columns of `schema`.
    pub fn into_record_batches(
        self,
        schema: &Schema,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        Expander::new(schema.clone(), TextLayout::Plain).expand(&self)
    }
}
