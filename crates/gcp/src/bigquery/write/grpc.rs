//! The gRPC calls of the service `BigQueryWrite`, with credentials, timeouts and our kinds of errors.

use futures::stream::poll_fn;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use net::google::Service;
use net::{Error, ErrorKind, Result};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::metadata::MetadataMap;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tonic::{Code, Request, Status, Streaming};
use tonic_prost::ProstCodec;

use super::proto::{AppendRowsRequest, AppendRowsResponse};

/// The field of a request that names its table or its stream. Google finds the region by it.
#[derive(Clone, Copy)]
pub(super) struct Route<'a> {
    pub field: &'static str,
    pub value: &'a str,
}

pub(super) struct Transport {
    service: Service,
    channel: Channel,
}

impl Transport {
    /// It connects with its first call.
    pub fn new() -> Result<Self> {
        let service = Service::at("https://bigquerystorage.googleapis.com", "BIGQUERY_EMULATOR_GRPC_HOST");
        if !service.is_emulated && net::emulator("BIGQUERY_EMULATOR_HOST").is_some() {
            let cause = "with BIGQUERY_EMULATOR_HOST, streams need BIGQUERY_EMULATOR_GRPC_HOST too";
            return Err(Error::new(ErrorKind::Refused, cause));
        }

        let endpoint = endpoint_of(&service).map_err(|error| Error::of(ErrorKind::Refused, &error))?;
        // Even a lazy channel can be made only within the runtime.
        let channel = net::wait(async { channel_to(&endpoint) });
        Ok(Self { service, channel })
    }

    /// Makes a call that has one request and one reply, and is harmless to repeat.
    pub fn call<T, R>(&self, method: &str, route: Route, message: T) -> Result<R>
    where
        T: prost::Message + Clone + 'static,
        R: prost::Message + Default + 'static,
    {
        net::wait(net::retry(|| async {
            let request = self.request(message.clone(), route).await?;
            let mut grpc = self.ready().await?;
            let reply = with_timeout(grpc.unary(request, path_of(method), ProstCodec::default())).await?;
            Ok(reply.into_inner())
        }))
    }

    /// Starts a call of `AppendRows`, and sends its first request.
    pub async fn start_appending(&self, first: AppendRowsRequest) -> Result<AppendCall> {
        let stream_name = first.write_stream.clone();
        let (requests, mut receiver) = unbounded_channel();
        requests.send(first).ok();

        let outgoing = poll_fn(move |context| receiver.poll_recv(context));
        let request = self.request(outgoing, Route { field: "write_stream", value: &stream_name }).await?;
        let mut grpc = self.ready().await?;
        let replies = with_timeout(grpc.streaming(request, path_of("AppendRows"), ProstCodec::default())).await?;
        Ok(AppendCall { requests, replies: replies.into_inner() })
    }

    async fn request<T>(&self, message: T, route: Route<'_>) -> Result<Request<T>> {
        let route = form_urlencoded::Serializer::new(String::new()).append_pair(route.field, route.value).finish();
        let mut headers = self.service.headers().await?;
        headers.insert("x-goog-request-params", route.parse().expect("it is encoded as ASCII"));
        Ok(Request::from_parts(MetadataMap::from_headers(headers), Default::default(), message))
    }

    async fn ready(&self) -> Result<Grpc<Channel>> {
        let mut grpc = Grpc::new(self.channel.clone());
        grpc.ready().await.map_err(|error| Error::of(ErrorKind::Transient, &error))?;
        Ok(grpc)
    }
}

/// An open call of `AppendRows`, in which each request gets one reply.
pub(super) struct AppendCall {
    requests: UnboundedSender<AppendRowsRequest>,
    replies: Streaming<AppendRowsResponse>,
}

impl AppendCall {
    /// If the call has ended, that shows when the reply is awaited.
    pub fn send(&self, request: AppendRowsRequest) {
        self.requests.send(request).ok();
    }

    pub async fn next_reply(&mut self) -> Result<AppendRowsResponse> {
        let reply = with_timeout(self.replies.message()).await?;
        reply.ok_or_else(|| Error::new(ErrorKind::Transient, "the connection was closed"))
    }
}

fn endpoint_of(service: &Service) -> std::result::Result<Endpoint, tonic::transport::Error> {
    let endpoint = Endpoint::from_shared(service.root.clone())?.connect_timeout(net::CONNECT_TIMEOUT);
    if service.is_emulated {
        return Ok(endpoint);
    }
    endpoint.tls_config(ClientTlsConfig::new().with_native_roots())
}

/// The channel goes through the proxy that the environment names, by the same rules as all other requests.
fn channel_to(endpoint: &Endpoint) -> Channel {
    let Some(proxy) = Matcher::from_env().intercept(endpoint.uri()) else { return endpoint.connect_lazy() };
    let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    endpoint.connect_with_connector_lazy(tunnel)
}

fn path_of(method: &str) -> PathAndQuery {
    format!("/google.cloud.bigquery.storage.v1.BigQueryWrite/{method}").parse().expect("it is a path")
}

async fn with_timeout<T>(call: impl Future<Output = std::result::Result<T, Status>>) -> Result<T> {
    match tokio::time::timeout(net::read_timeout(), call).await {
        Ok(reply) => reply.map_err(classify),
        Err(_) => Err(Error::new(ErrorKind::Transient, "the Storage Write API does not answer")),
    }
}

/// The error that a gRPC status stands for.
pub(super) fn classify(status: Status) -> Error {
    let kind = match status.code() {
        Code::NotFound => ErrorKind::Missing,
        Code::PermissionDenied | Code::Unauthenticated => ErrorKind::Denied,
        // A column that was just added takes a while to become known.
        Code::InvalidArgument if status.message().contains("more fields than") => ErrorKind::Transient,
        Code::InvalidArgument | Code::FailedPrecondition | Code::OutOfRange | Code::Unimplemented => ErrorKind::Refused,
        _ => ErrorKind::Transient,
    };
    Error::new(kind, format!("{}: {}", status.code(), status.message()))
}
