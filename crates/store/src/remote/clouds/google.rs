//! Google Cloud Storage. The credentials of object_store lack workload identity federation.

use std::sync::Arc;

use net::google::{LOG_IN, authorization};
use net::{Error, ErrorKind, Result};
use object_store::CredentialProvider;
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::client::Client;
use super::options::{IF_PUBLIC, client_options, credentials_error, misconfigured, retry_config};
use super::transport::Connector;
use crate::access::Access;

pub(super) async fn connect(bucket: &str, access: &Access) -> Result<Client> {
    let emulator = net::emulator("STORAGE_EMULATOR_HOST");
    let needs_none = emulator.is_some() || access.is_anonymous;
    let with_advice = |error: Error| error.advised(ErrorKind::Denied, IF_PUBLIC);
    let lacks_credentials = !needs_none && net::retry(authorization).await.map_err(with_advice)?.is_none();
    let is_anonymous = needs_none || lacks_credentials;

    let mut builder = GoogleCloudStorageBuilder::new()
        .with_bucket_name(bucket)
        .with_client_options(client_options().with_default_headers(billing_headers(access)?))
        .with_http_connector(Connector { accepts_gzip: true })
        .with_retry(retry_config())
        .with_credentials(Arc::new(DefaultCredentials))
        .with_skip_signature(is_anonymous)
        .with_disable_bulk_delete(true);
    if let Some(url) = &emulator {
        builder = builder.with_base_url(url);
    }
    let store = builder.build().map_err(misconfigured)?;

    let advice = if is_anonymous {
        format!("no credentials were sent; {LOG_IN}")
    } else {
        format!("grant roles/storage.objectViewer on gs://{bucket} to read, or roles/storage.objectUser to write")
    };
    Ok(Client { can_copy: emulator.is_none(), lacks_credentials, ..Client::new(store, advice) })
}

fn billing_headers(access: &Access) -> Result<HeaderMap> {
    let Some(project) = &access.payer else { return Ok(HeaderMap::new()) };
    let Some(project) = HeaderValue::from_str(project).ok().filter(|project| !project.is_empty()) else {
        return Err(Error::new(ErrorKind::Refused, "name the project that pays, as in --requester_pays=PROJECT"));
    };
    Ok(HeaderMap::from_iter([(HeaderName::from_static("x-goog-user-project"), project)]))
}

/// Hands Google's application default credentials to object_store.
#[derive(Debug)]
struct DefaultCredentials;

#[async_trait::async_trait]
impl CredentialProvider for DefaultCredentials {
    type Credential = GcpCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<GcpCredential>> {
        let headers = authorization().await.map_err(credentials_error)?.unwrap_or_default();
        let bearer = headers.get("authorization").and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        Ok(Arc::new(GcpCredential { bearer: bearer.unwrap_or_default().to_owned() }))
    }
}
