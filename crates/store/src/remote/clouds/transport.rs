//! Sends the requests of object_store, with a timeout that fits each.

use std::sync::OnceLock;

use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use reqwest::header::{ACCEPT_ENCODING, HeaderValue};

use super::odd_keys;

/// A request with a larger body than this is an upload.
const SMALL_BODY_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Connector {
    /// Without this, Cloud Storage unpacks an object that has `Content-Encoding: gzip`, and then ignores ranges.
    pub accepts_gzip: bool,
}

#[derive(Debug)]
struct Transport {
    connector: Connector,
    usual: HttpClient,
    /// It has no read timeout, because that would also run while a request is sent.
    uploading: OnceLock<HttpClient>,
    options: ClientOptions,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let usual = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(Transport { connector: *self, usual, uploading: OnceLock::new(), options: options.clone() }))
    }
}

#[async_trait::async_trait]
impl HttpService for Transport {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let reads_object = request.method().is_safe() && request.uri().query().is_none();
        if self.connector.accepts_gzip && reads_object {
            request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        }

        let is_listing = |query: &str| query.contains("list-type=2") || query.contains("comp=list");
        if request.uri().query().is_some_and(is_listing) {
            return with_odd_keys_disguised(self.usual.execute(request).await?).await;
        }

        let bytes = request.body().content_length();
        if bytes <= SMALL_BODY_BYTES {
            return self.usual.execute(request).await;
        }
        let uploading = self.uploading.get_or_init(|| {
            let options = self.options.clone().with_read_timeout_disabled();
            ReqwestConnector::default().connect(&options).expect("these options have made the usual client")
        });
        let reply = tokio::time::timeout(net::upload_timeout(bytes as u64), uploading.execute(request)).await;
        reply.map_err(|elapsed| HttpError::new(HttpErrorKind::Timeout, elapsed))?
    }
}

async fn with_odd_keys_disguised(listing: HttpResponse) -> Result<HttpResponse, HttpError> {
    let (head, body) = listing.into_parts();
    let xml = body.bytes().await?;
    let disguised = str::from_utf8(&xml).ok().and_then(odd_keys::disguise_in);
    Ok(HttpResponse::from_parts(head, disguised.map_or(xml, Into::into).into()))
}
