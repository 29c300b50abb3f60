//! The parts of Google Cloud's APIs that a load uses. Every call blocks, and is tried again after a passing failure.
//!
//! An emulator that `BIGQUERY_EMULATOR_HOST`, `PUBSUB_EMULATOR_HOST` or `STORAGE_EMULATOR_HOST` names stands in for its service.

pub mod bigquery;
pub mod pubsub;
pub mod storage;
