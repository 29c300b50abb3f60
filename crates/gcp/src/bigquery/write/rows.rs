//! Rows as the Storage Write API takes them: in Arrow's IPC format, with wide numbers, and with shapes as text.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, new_null_array};
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use bytes::Bytes;
use table::ColumnType;

/// The columns of all these schemas, each once, with the types in which they are sent.
pub fn united_schema(schemas: impl IntoIterator<Item = SchemaRef>) -> SchemaRef {
    let (mut fields, mut seen) = (Vec::new(), std::collections::HashSet::new());
    for schema in schemas {
        let new = schema.fields().iter().filter(|field| seen.insert(field.name().clone()));
        fields.extend(new.map(|field| Field::new(field.name(), sent_as(field.data_type()).arrow(), true)));
    }
    Arc::new(Schema::new(fields))
}

fn sent_as(stored: &DataType) -> ColumnType {
    match stored {
        DataType::Utf8 | DataType::Binary => ColumnType::Text,
        DataType::Timestamp(..) => ColumnType::Timestamp,
        _ if stored.is_floating() => ColumnType::Float64,
        _ => ColumnType::Int64,
    }
}

/// `batch` with the columns of a [`united_schema`].
pub(super) fn conformed(batch: &RecordBatch, schema: &SchemaRef) -> table::Result<RecordBatch> {
    let column = |field: &Arc<Field>| match batch.column_by_name(field.name()) {
        None => Ok(new_null_array(field.data_type(), batch.num_rows())),
        Some(shapes) if *shapes.data_type() == DataType::Binary => Ok(as_text(shapes)),
        Some(values) => table::cast(values, sent_as(values.data_type())),
    };
    Ok(RecordBatch::try_new(schema.clone(), schema.fields().iter().map(column).collect::<table::Result<_>>()?)?)
}

/// The message of the schema, and that of the rows.
pub(super) fn serialized(batch: &RecordBatch) -> Result<(Bytes, Bytes), ArrowError> {
    let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
    let schema_length = writer.get_ref().len();
    writer.write(batch)?;
    let mut rows = Bytes::from(std::mem::take(writer.get_mut()));
    Ok((rows.split_to(schema_length), rows))
}

fn as_text(shapes: &ArrayRef) -> ArrayRef {
    let (mut texts, mut text) = (StringBuilder::new(), String::new());
    for shape in shapes.as_binary::<i32>() {
        text.clear();
        texts.append_option(shape.and_then(|mut shape| put_shape(&mut text, &mut shape, true)).map(|()| &text));
    }
    Arc::new(texts.finish())
}

/// Turns the little-endian well-known binary of a point, a polygon or several into well-known text.
fn put_shape(text: &mut String, bytes: &mut &[u8], is_named: bool) -> Option<()> {
    let [_, kind, ..] = take::<5>(bytes)?;
    let name = match kind {
        1 => "POINT",
        3 => "POLYGON",
        _ => "MULTIPOLYGON",
    };
    text.extend(is_named.then_some(name));
    match kind {
        1 => put_list(text, bytes, Some(1), put_vertex),
        3 => put_list(text, bytes, None, |text, bytes| put_list(text, bytes, None, put_vertex)),
        _ => put_list(text, bytes, None, |text, bytes| put_shape(text, bytes, false)),
    }
}

/// Without a `count`, the bytes start with one.
fn put_list(
    text: &mut String,
    bytes: &mut &[u8],
    count: Option<u32>,
    put: fn(&mut String, &mut &[u8]) -> Option<()>,
) -> Option<()> {
    for index in 0..count.or_else(|| take(bytes).map(u32::from_le_bytes))? {
        text.push(if index == 0 { '(' } else { ',' });
        put(text, bytes)?;
    }
    text.push(')');
    Some(())
}

fn put_vertex(text: &mut String, bytes: &mut &[u8]) -> Option<()> {
    for before in ["", " "] {
        text.extend([before, ryu::Buffer::new().format(f64::from_le_bytes(take(bytes)?))]);
    }
    Some(())
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}
