//! What tells a stream of files.

use std::time::Duration;

use jiff::Timestamp;
use store::FileMeta;

use crate::{Notice, Result};

pub(super) struct Arrival {
    pub event: FileEvent,
    /// When it was sent or seen.
    pub since: Timestamp,
    /// What to acknowledge it by, if its source needs that.
    pub ack_id: Option<String>,
}

#[derive(Clone)]
pub(super) enum FileEvent {
    /// The file at this URI has been written. The version that loads is the one that is there when it is looked up.
    Written(String),
    /// A listing has shown this version of a file.
    Listed(FileMeta),
    /// It cannot be loaded.
    Bad(Notice),
    /// It is about something else.
    Other,
}

impl FileEvent {
    /// The URI of the file that it asks to load.
    pub fn uri(&self) -> Option<&str> {
        match self {
            Self::Written(uri) | Self::Listed(FileMeta { uri, .. }) => Some(uri),
            Self::Bad(_) | Self::Other => None,
        }
    }
}

pub(super) trait EventSource {
    /// What it listens to.
    fn name(&self) -> String;

    /// What has come, or comes within `timeout`. After a failure it goes on, and answers once it works again.
    fn next(&mut self, timeout: Duration) -> Option<Result<Vec<Arrival>>>;

    fn acknowledge(&mut self, _ack_ids: &[String]) -> Result<()> {
        Ok(())
    }
}
