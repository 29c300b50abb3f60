//! The Storage Write API. Rows go into pending streams, and appear when those are committed together.
//!
//! Google's own crate commits only one stream at a time, and knows no proxy, so the calls are made here.
//! `proto` has the messages, and `grpc` sends them. `rows` puts batches into the form that the API takes.

mod grpc;
mod proto;
mod rows;

use std::cell::Cell;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use net::{Error, ErrorKind, Result};
use tonic::{Code, Status};

use self::grpc::{AppendCall, Route, Transport};
use self::proto::{
    AppendRowsRequest, ArrowData, BatchCommitWriteStreamsRequest, BatchCommitWriteStreamsResponse,
    CreateWriteStreamRequest, FinalizeWriteStreamResponse, Named, PENDING, RowError, Serialized, WriteStream,
};
pub use self::rows::united_schema;
use super::name::TableName;

/// Google takes 10 MB in an append, and the emulator 4 MiB.
const MAX_APPEND_BYTES: usize = 3 << 20;

/// Writes to one table.
pub struct WriteClient {
    transport: Transport,
    /// `projects/PROJECT/datasets/DATASET/tables/TABLE`.
    table: String,
}

/// A row that BigQuery refuses, and why.
pub struct BadRow {
    /// The row alone.
    pub row: RecordBatch,
    /// What is wrong with it.
    pub cause: String,
}

impl WriteClient {
    /// It connects with its first call. `BIGQUERY_EMULATOR_GRPC_HOST` names an emulator.
    pub fn new(table: &TableName) -> Result<Self> {
        let TableName { project, dataset, table } = table;
        Ok(Self {
            transport: Transport::new()?,
            table: format!("projects/{project}/datasets/{dataset}/tables/{table}"),
        })
    }

    /// A new stream for rows with a [`united_schema`]. One that is never committed has no effect.
    pub fn open_stream(&self, schema: SchemaRef) -> Result<Stream<'_>> {
        let write_stream = Some(WriteStream { kind: PENDING, ..Default::default() });
        let request = CreateWriteStreamRequest { parent: self.table.clone(), write_stream };
        let stream: WriteStream = self.transport.call("CreateWriteStream", self.table_route(), request)?;
        Ok(Stream { client: self, name: stream.name, schema, row_count: 0, call: None })
    }

    /// Makes the rows of all these finished streams appear at once. The inner error says why that is refused.
    pub fn commit(&self, streams: &[String]) -> Result<Result<()>> {
        let request = BatchCommitWriteStreamsRequest { parent: self.table.clone(), write_streams: streams.to_vec() };
        let reply = self.transport.call("BatchCommitWriteStreams", self.table_route(), request);
        let reply: BatchCommitWriteStreamsResponse = match reply {
            Ok(reply) => reply,
            Err(error) if is_refusal(&error) => return Ok(Err(error)),
            Err(error) => return Err(error),
        };

        if reply.commit_time.is_some() {
            return Ok(Ok(()));
        }
        let cause = reply.stream_errors.first().map_or("the commit was refused", |error| &error.error_message);
        Ok(Err(Error::new(ErrorKind::Refused, cause)))
    }

    /// Whether the stream has been committed; `None` if BigQuery has forgotten it, as it does after some days.
    pub fn is_committed(&self, stream: &str) -> Result<Option<bool>> {
        match self.call_on_stream::<WriteStream>("GetWriteStream", stream) {
            Ok(stream) => Ok(Some(stream.commit_time.is_some())),
            Err(error) if is_refusal(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Makes a call whose request holds only the name of a stream.
    fn call_on_stream<R: prost::Message + Default + 'static>(&self, method: &str, stream: &str) -> Result<R> {
        self.transport.call(method, Route { field: "name", value: stream }, Named { name: stream.to_owned() })
    }

    fn table_route(&self) -> Route<'_> {
        Route { field: "parent", value: &self.table }
    }
}

/// Whether the error is BigQuery's answer about a stream, and not a failure to ask.
fn is_refusal(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Missing | ErrorKind::Refused)
}

/// A pending stream.
pub struct Stream<'a> {
    client: &'a WriteClient,
    name: String,
    schema: SchemaRef,
    /// How many rows have been sent, which is the offset of the next.
    row_count: i64,
    call: Option<AppendCall>,
}

impl Stream<'_> {
    /// Appends the rows, unless one of them is refused.
    pub fn append(&mut self, batch: &RecordBatch) -> Result<Option<BadRow>> {
        if let Some(bad_row) = rows::row_out_of_range(batch) {
            return Ok(Some(bad_row));
        }
        let batch = rows::conformed(batch, &self.schema).map_err(|error| Error::new(ErrorKind::Refused, error))?;
        self.append_conformed(&batch)
    }

    fn append_conformed(&mut self, batch: &RecordBatch) -> Result<Option<BadRow>> {
        let messages = rows::serialize(batch).map_err(|error| Error::new(ErrorKind::Refused, error))?;
        if messages.rows.len() > MAX_APPEND_BYTES && batch.num_rows() > 1 {
            return self.append_in_slices(batch, messages.rows.len() / MAX_APPEND_BYTES + 1);
        }

        let data = ArrowData {
            writer_schema: Some(Serialized { bytes: messages.schema }),
            rows: Some(Serialized { bytes: messages.rows }),
        };
        let request =
            AppendRowsRequest { write_stream: self.name.clone(), offset: Some(self.row_count), arrow_rows: Some(data) };

        // The offset makes it harmless to send rows again.
        let open_call = Cell::new(self.call.take());
        let row_error = net::wait(net::retry(|| self.send(request.clone(), &open_call)))?;
        self.call = open_call.into_inner();
        self.row_count += batch.num_rows() as i64;

        let Some(RowError { index, message }) = row_error else { return Ok(None) };
        let index = (index as usize).min(batch.num_rows() - 1);
        Ok(Some(BadRow { row: batch.slice(index, 1), cause: message }))
    }

    fn append_in_slices(&mut self, batch: &RecordBatch, slice_count: usize) -> Result<Option<BadRow>> {
        let rows_per_slice = batch.num_rows().div_ceil(slice_count);
        for start in (0..batch.num_rows()).step_by(rows_per_slice) {
            let slice = batch.slice(start, rows_per_slice.min(batch.num_rows() - start));
            if let Some(bad_row) = self.append_conformed(&slice)? {
                return Ok(Some(bad_row));
            }
        }
        Ok(None)
    }

    /// Makes one attempt, in `open_call` or else in a new call. The call is left there only if all goes well.
    async fn send(&self, request: AppendRowsRequest, open_call: &Cell<Option<AppendCall>>) -> Result<Option<RowError>> {
        let mut call = match open_call.take() {
            Some(call) => {
                call.send(request);
                call
            }
            None => self.client.transport.start_appending(request).await?,
        };
        let mut reply = call.next_reply().await?;

        if let Some(error) = reply.error {
            let status = Status::new(error.code.into(), error.message);
            // Rows that exist already are those of an earlier attempt, whose reply was lost.
            if reply.row_errors.is_empty() && status.code() != Code::AlreadyExists {
                return Err(grpc::classify(status));
            }
        }
        open_call.set(Some(call));
        Ok(reply.row_errors.pop())
    }

    /// Ends the stream, and returns the name by which to commit it.
    pub fn finish(mut self) -> Result<String> {
        self.call = None;
        let reply: FinalizeWriteStreamResponse = self.client.call_on_stream("FinalizeWriteStream", &self.name)?;

        if reply.row_count != self.row_count {
            let cause = format!("a stream has {} rows in place of {}", reply.row_count, self.row_count);
            return Err(Error::new(ErrorKind::Transient, cause));
        }
        Ok(self.name)
    }
}
