//! Rows as the Storage Write API takes them: in Arrow's IPC format, with wide numbers, and with shapes as text.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{ArrayRef, RecordBatch, new_null_array};
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use bytes::Bytes;
use table::ColumnType;

use super::BadRow;

/// The columns of all these schemas, each once, with the types in which they are sent.
pub fn united_schema(schemas: impl IntoIterator<Item = SchemaRef>) -> SchemaRef {
    let mut fields = Vec::new();
    let mut seen = HashSet::new();
    for schema in schemas {
        for field in schema.fields() {
            if seen.insert(field.name().clone()) {
                fields.push(Field::new(field.name(), sent_as(field.data_type()).arrow(), true));
            }
        }
    }
    Arc::new(Schema::new(fields))
}

fn sent_as(stored: &DataType) -> ColumnType {
    match stored {
        DataType::Utf8 | DataType::Binary => ColumnType::Text,
        DataType::Timestamp(..) => ColumnType::Timestamp,
        DataType::Date32 => ColumnType::Date,
        _ if stored.is_floating() => ColumnType::Float64,
        _ => ColumnType::Int64,
    }
}

/// The first row with an unsigned number that INT64 cannot hold.
pub(super) fn row_out_of_range(batch: &RecordBatch) -> Option<BadRow> {
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let Some(numbers) = column.as_primitive_opt::<UInt64Type>() else { continue };
        if let Some(index) = numbers.iter().position(|number| number > Some(i64::MAX as u64)) {
            let cause = format!("{} is {}, which is too large for INT64", field.name(), numbers.value(index));
            return Some(BadRow { row: batch.slice(index, 1), cause });
        }
    }
    None
}

/// `batch` with the columns of a [`united_schema`].
pub(super) fn conformed(batch: &RecordBatch, schema: &SchemaRef) -> table::Result<RecordBatch> {
    let mut columns = Vec::new();
    for field in schema.fields() {
        columns.push(match batch.column_by_name(field.name()) {
            None => new_null_array(field.data_type(), batch.num_rows()),
            Some(shapes) if *shapes.data_type() == DataType::Binary => shapes_as_text(shapes),
            Some(values) => table::cast(values, sent_as(values.data_type()))?,
        });
    }
    Ok(RecordBatch::try_new(schema.clone(), columns)?)
}

/// A batch as two messages of Arrow's IPC format.
pub(super) struct IpcMessages {
    pub schema: Bytes,
    pub rows: Bytes,
}

pub(super) fn serialize(batch: &RecordBatch) -> Result<IpcMessages, ArrowError> {
    let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
    let schema_length = writer.get_ref().len();
    writer.write(batch)?;

    // The writer is not finished, as that would append the marker for the end of a stream.
    let bytes = Bytes::from(std::mem::take(writer.get_mut()));
    Ok(IpcMessages { schema: bytes.slice(..schema_length), rows: bytes.slice(schema_length..) })
}

fn shapes_as_text(shapes: &ArrayRef) -> ArrayRef {
    let mut texts = StringBuilder::new();
    let mut text = String::new();
    for shape in shapes.as_binary::<i32>() {
        text.clear();
        if let Some(wkb) = shape
            && table::write_wkt(&mut text, wkb).is_some()
        {
            texts.append_value(&text);
        } else {
            texts.append_null();
        }
    }
    Arc::new(texts.finish())
}
