//! BigQuery's REST API, version 2, and its Storage Write API.
//!
//! `name` and `columns` have BigQuery's rules for names and types. A [`Client`] makes the REST calls of `tables`,
//! `jobs` and `upload`. A [`WriteClient`] makes the gRPC calls of `write`.

mod client;
mod columns;
mod jobs;
mod name;
mod tables;
mod upload;
mod write;

pub use client::Client;
pub use columns::{Type, column_names};
pub use google_cloud_bigquery_v2::model::JobConfiguration;
pub use jobs::{Job, Parameter};
pub use name::TableName;
pub use tables::{Column, Table, TableSettings};
pub use write::{BadRow, Stream, WriteClient, united_schema};
