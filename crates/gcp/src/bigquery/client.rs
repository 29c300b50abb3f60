//! The client of the REST API, around Google's own. `tables`, `jobs` and `upload` add its calls.

use google_cloud_bigquery_v2::client::{DatasetService, JobService, TableService};
use google_cloud_gax::error::rpc::StatusDetails;
use google_cloud_gax::options::RequestOptionsBuilder;
use google_cloud_gax::retry_policy::NeverRetry;
use net::google::Service;
use net::{Error, ErrorKind, Result};

use super::name::TableName;

/// Works on the tables of one dataset.
#[derive(Clone)]
pub struct Client {
    /// It makes the few calls that Google's clients lack.
    pub(super) service: Service,
    pub(super) tables: TableService,
    pub(super) jobs: JobService,
    /// The project that runs the jobs, and pays for them.
    project: String,
    location: String,
    expires_partitions: bool,
}

impl Client {
    /// A client for the dataset of `table`, which must exist. Jobs run in `project`.
    pub fn connect(table: &TableName, project: &str) -> Result<Self> {
        let service = Service::at("https://bigquery.googleapis.com", "BIGQUERY_EMULATOR_HOST");
        // Asking for the headers once gives a login that has expired its advice.
        net::wait(net::retry(|| service.headers()))?;
        let credentials = net::wait(service.credentials())?;
        macro_rules! build {
            ($client:ty) => {
                net::wait(
                    <$client>::builder().with_endpoint(&service.root).with_credentials(credentials.clone()).build(),
                )
                .map_err(|error| Error::of(ErrorKind::Refused, &error))?
            };
        }

        let request =
            build!(DatasetService).get_dataset().set_project_id(&table.project).set_dataset_id(&table.dataset);
        let dataset = call(request, |request| request.send())?;
        Ok(Self {
            tables: build!(TableService),
            jobs: build!(JobService),
            service,
            project: project.to_owned(),
            location: if dataset.location.is_empty() { "US".to_owned() } else { dataset.location },
            expires_partitions: dataset.default_partition_expiration_ms.is_some(),
        })
    }

    /// The same client, for the jobs of another project.
    pub fn in_project(&self, project: &str) -> Self {
        Self { project: project.to_owned(), ..self.clone() }
    }

    /// The project that runs the jobs.
    pub fn project(&self) -> &str {
        &self.project
    }

    /// Where the dataset is.
    pub fn location(&self) -> &str {
        &self.location
    }

    /// Whether the dataset has its new tables delete old partitions.
    pub fn expires_partitions(&self) -> bool {
        self.expires_partitions
    }
}

/// Sends a request, which must be harmless to repeat, with the retries and the timeout that all other requests have.
pub(super) fn call<R, T, F>(request: R, send: impl Fn(R) -> F) -> Result<T>
where
    R: RequestOptionsBuilder + Clone,
    F: Future<Output = google_cloud_gax::Result<T>>,
{
    let request = request.with_retry_policy(NeverRetry).with_attempt_timeout(net::read_timeout());
    let request = request.with_user_agent(net::USER_AGENT);
    net::wait(net::retry(|| async { send(request.clone()).await.map_err(classify) }))
}

fn classify(error: google_cloud_gax::error::Error) -> Error {
    // BigQuery answers too many requests with 403.
    let is_throttling = |details: &StatusDetails| matches!(details, StatusDetails::ErrorInfo(info) if matches!(&*info.reason, "rateLimitExceeded" | "RATE_LIMIT_EXCEEDED"));
    let kind = match error.http_status_code() {
        _ if error.status().is_some_and(|status| status.details.iter().any(is_throttling)) => ErrorKind::Transient,
        Some(status) => ErrorKind::of_status(status),
        None if error.is_authentication() && !error.is_transient_and_before_rpc() => ErrorKind::Denied,
        None if error.is_binding() || error.is_serialization() => ErrorKind::Refused,
        None => ErrorKind::Transient,
    };
    match error.status() {
        Some(status) => Error::new(kind, &status.message),
        None => Error::of(kind, &error),
    }
}
