//! Opens source files, and keeps a few open from the plan to the run.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use grids::{Selection, Source};
use jiff::Timestamp;
use store::{Content, Object};

/// The first few files stay open, which saves a small load from reading their headers twice.
const KEPT_FILES: usize = 4;
/// Archives stay open up to these limits, which saves unpacking them twice.
const KEPT_ARCHIVES: usize = 32;
const KEPT_UNPACKED_BYTES: u64 = 8 << 30;

pub(crate) struct Opened {
    pub content: Content,
    pub source: Source,
    from: Option<Timestamp>,
}

pub(crate) struct Sources<'a> {
    selection: &'a Selection,
    kept: Mutex<HashMap<String, Arc<Opened>>>,
}

impl<'a> Sources<'a> {
    pub fn new(selection: &'a Selection) -> Self {
        Self { selection, kept: Mutex::default() }
    }

    /// With `from`, times before that are left out.
    pub fn open(&self, object: &Object, from: Option<Timestamp>) -> grids::Result<Arc<Opened>> {
        if let Some(opened) = self.kept().get(&object.uri).filter(|opened| opened.from == from) {
            return Ok(opened.clone());
        }
        let mut selection = Cow::Borrowed(self.selection);
        if from > selection.dates.start {
            selection.to_mut().dates.start = from;
        }
        let content = object.open()?;
        Ok(Arc::new(Opened { source: Source::open(&content, &selection)?, content, from }))
    }

    /// Keeps the file open until it is [released](Self::release).
    pub fn keep(&self, object: &Object, opened: &Arc<Opened>) {
        self.kept().insert(object.uri.clone(), opened.clone());
    }

    /// Keeps the file open if there is room.
    pub fn offer(&self, object: &Object, opened: &Arc<Opened>) {
        let mut kept = self.kept();
        let unpacked = opened.source.unpacked_bytes();
        let total = unpacked + kept.values().map(|it| it.source.unpacked_bytes()).sum::<u64>();
        let most = if unpacked > 0 { KEPT_ARCHIVES } else { KEPT_FILES };
        if kept.is_empty() || kept.len() < most && total <= KEPT_UNPACKED_BYTES {
            kept.insert(object.uri.clone(), opened.clone());
        }
    }

    pub fn release(&self, object: &Object) {
        let released = self.kept().remove(&object.uri);
        drop(released);
    }

    fn kept(&self) -> MutexGuard<'_, HashMap<String, Arc<Opened>>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
