//! Connects to a bucket with its cloud's standard credentials, or without any if the machine has none.

mod aws;
mod azure;
mod client;
mod google;
mod memory;
pub(super) mod odd_keys;
mod options;
mod transport;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use net::{Error, ErrorKind, Result};
use tokio::sync::Mutex;

pub(super) use self::client::Client;
use crate::access::Access;
use crate::uri::BucketUri;

/// The client of each bucket that has been used, by `scheme://bucket`.
static CLIENTS: net::PerProcess<Mutex<HashMap<String, Arc<Client>>>> = net::PerProcess::new(Mutex::default);

/// The client of the bucket that `uri` is in. The first call for a bucket connects to it.
pub(super) async fn client_for(uri: &BucketUri<'_>) -> Result<Arc<Client>> {
    let root = uri.root();
    let mut clients = CLIENTS.lock().await;
    let access = Access::of_root(&root);
    if let Some(client) = clients.get(&root).filter(|client| client.access == access && !client.is_stale()) {
        return Ok(client.clone());
    }

    // Boxing keeps this large future out of that of every request.
    let client = Box::pin(connect(uri.scheme, uri.bucket, &access)).await?;
    let client = Arc::new(Client { access, ..client });
    clients.insert(root, client.clone());
    Ok(client)
}

/// Makes an empty bucket in memory, and returns its URI.
pub(crate) async fn create_memory_bucket() -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let number = COUNT.fetch_add(1, Relaxed);

    let root = format!("memory://bucket-{number}");
    CLIENTS.lock().await.insert(root.clone(), Arc::new(memory::create()));
    root
}

async fn connect(scheme: &str, bucket: &str, access: &Access) -> Result<Client> {
    match scheme {
        "gs" => google::connect(bucket, access).await,
        "s3" => aws::connect(bucket, access).await,
        "az" => azure::connect(bucket, access).await,
        _ => {
            let cause = format!("{scheme}: is not supported; these are: gs, s3, az and https");
            Err(Error::new(ErrorKind::Refused, cause))
        }
    }
}
