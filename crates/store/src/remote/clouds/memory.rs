//! A bucket in the memory of this process, on which tests run quickly and leave nothing behind.

use std::sync::Arc;

use futures::TryStreamExt;
use object_store::list::{PaginatedListOptions, PaginatedListResult, PaginatedListStore};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{ListResult, ObjectStore};

use super::client::Client;

/// The client of a new, empty bucket.
pub(super) fn create() -> Client {
    let store = Arc::new(InMemory::new());
    let lister = Arc::new(Lister(store.clone()));
    Client::of_parts(store, lister, String::new())
}

/// Lists by any prefix, as the clouds do. [`InMemory`] itself lists only whole folders.
struct Lister(Arc<InMemory>);

#[async_trait::async_trait]
impl PaginatedListStore for Lister {
    async fn list_paginated(
        &self,
        prefix: Option<&str>,
        options: PaginatedListOptions,
    ) -> object_store::Result<PaginatedListResult> {
        let prefix = prefix.unwrap_or_default();
        let folder = Path::parse(prefix.rsplit_once('/').map_or("", |(folder, _)| folder))?;

        let mut result: ListResult = self.0.list_with_delimiter(Some(&folder)).await?;
        if options.delimiter.is_none() {
            result.objects = self.0.list(Some(&folder)).try_collect().await?;
            result.common_prefixes.clear();
        }

        result.objects.retain(|object| object.location.as_ref().starts_with(prefix));
        result.common_prefixes.retain(|folder| folder.as_ref().starts_with(prefix));
        Ok(PaginatedListResult { result, page_token: None })
    }
}
