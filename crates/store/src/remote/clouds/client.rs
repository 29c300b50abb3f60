//! The connection to one bucket, whichever cloud it is in.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use net::{Error, ErrorKind, Result};
use object_store::ObjectStore;
use object_store::list::PaginatedListStore;

use crate::access::Access;

pub(crate) struct Client {
    pub store: Arc<dyn ObjectStore>,
    /// The same store, through the trait that lists by any prefix.
    pub lister: Arc<dyn PaginatedListStore>,
    /// Whether the server is trusted to copy. Emulators of Cloud Storage may answer by making an empty object.
    pub can_copy: bool,
    /// What the user can do when access is denied.
    pub advice: String,
    pub access: Access,
    /// Whether credentials were looked for in vain.
    pub lacks_credentials: bool,
    pub was_denied: AtomicBool,
}

impl Client {
    pub fn new(store: impl ObjectStore + PaginatedListStore, advice: impl ToString) -> Self {
        let store = Arc::new(store);
        Self::of_parts(store.clone(), store, advice.to_string())
    }

    pub fn of_parts(store: Arc<dyn ObjectStore>, lister: Arc<dyn PaginatedListStore>, advice: String) -> Self {
        Self {
            store,
            lister,
            can_copy: true,
            advice,
            access: Access::default(),
            lacks_credentials: false,
            was_denied: AtomicBool::new(false),
        }
    }

    /// Whether to look for credentials again, as a metadata server may have been down.
    pub fn is_stale(&self) -> bool {
        self.lacks_credentials && self.was_denied.load(Relaxed)
    }

    /// Repeats a call to the store while its failures are passing.
    pub async fn retry<T, F: Future<Output = object_store::Result<T>>>(&self, attempt: impl Fn() -> F) -> Result<T> {
        net::retry(|| async { attempt().await.map_err(|error| self.classify(error)) }).await
    }

    /// Gives an error of object_store its kind, and advice if access was denied.
    pub fn classify(&self, error: object_store::Error) -> Error {
        use object_store::Error::{AlreadyExists, Generic, NotFound, PermissionDenied, Precondition, Unauthenticated};

        if let Generic { source, .. } = &error
            && let Some(ours) = source.downcast_ref::<Error>()
        {
            return ours.clone();
        }
        let kind = match &error {
            NotFound { .. } => ErrorKind::Missing,
            AlreadyExists { .. } | Precondition { .. } => ErrorKind::Conflict,
            PermissionDenied { .. } | Unauthenticated { .. } => ErrorKind::Denied,
            Generic { .. } => status_in_message(&error).map_or(ErrorKind::Transient, ErrorKind::of_status),
            _ => ErrorKind::Refused,
        };
        self.was_denied.fetch_or(kind == ErrorKind::Denied, Relaxed);
        Error::of(kind, &error).advised(ErrorKind::Denied, &self.advice)
    }
}

/// The HTTP status of a failed listing, which object_store keeps only in its message.
fn status_in_message(error: &object_store::Error) -> Option<u16> {
    let message = error.to_string();
    let (_, rest) = message.split_once("status code: ")?;
    rest.get(..3)?.parse().ok()
}
