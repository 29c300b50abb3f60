//! Jobs and queries. A job has an id of the caller's choosing, and BigQuery runs only one job under each.

use std::time::Duration;

use google_cloud_bigquery_v2::model::{
    self, JobConfiguration, JobConfigurationLoad, JobConfigurationQuery, JobReference, QueryParameter,
    QueryParameterType, QueryParameterValue, QueryRequest,
};
use net::{Error, ErrorKind, Result};
use serde_json::{Map, Value};

use super::client::{Client, call};
use super::name::TableName;

/// The reasons of failures that another job may not meet.
const PASSING_REASONS: [&str; 6] = [
    "backendError",
    "internalError",
    "rateLimitExceeded",
    "jobBackendError",
    "jobInternalError",
    "jobRateLimitExceeded",
];
/// The pauses between the polls of a running job grow from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const MAX_PAUSE: Duration = Duration::from_secs(5);

/// A job that has ended.
pub struct Job(model::Job);

/// The name and the text of a query's parameter.
pub type Parameter<'a> = (&'a str, &'a str);

impl Job {
    /// The value of one of its labels.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.0.configuration.as_ref()?.labels.get(key).map(String::as_str)
    }

    /// Why it has failed, and so has changed nothing.
    pub fn failure(&self) -> Option<Error> {
        let error = self.0.status.as_ref()?.error_result.as_ref()?;
        let kind = match error.reason.as_str() {
            reason if PASSING_REASONS.contains(&reason) => ErrorKind::Transient,
            "accessDenied" => ErrorKind::Denied,
            _ => ErrorKind::Refused,
        };
        let id = self.0.job_reference.as_ref().map_or("", |reference| &reference.job_id);
        Some(Error::new(kind, &error.message).during(format_args!("the job {id} failed")))
    }

    /// The configuration of a job that runs `sql`.
    pub fn query(sql: &str, parameters: &[Parameter]) -> JobConfiguration {
        let query = JobConfigurationQuery::new().set_query(sql).set_use_legacy_sql(false);
        JobConfiguration::new().set_query(query.set_query_parameters(parameters.iter().map(query_parameter)))
    }

    /// The configuration of a job that appends to a table. Without `uris`, it needs a file to be uploaded.
    pub fn load(table: &TableName, format: &str, uris: Vec<String>) -> JobConfiguration {
        let load = JobConfigurationLoad::new()
            .set_destination_table(table.reference())
            .set_source_format(format)
            .set_source_uris(uris)
            .set_create_disposition("CREATE_NEVER")
            .set_write_disposition("WRITE_APPEND");
        JobConfiguration::new().set_load(load)
    }
}

fn query_parameter(&(name, value): &Parameter) -> QueryParameter {
    QueryParameter::new()
        .set_name(name)
        .set_parameter_type(QueryParameterType::new().set_type("STRING"))
        .set_parameter_value(QueryParameterValue::new().set_value(value))
}

impl Client {
    /// A job that is to be started.
    pub(super) fn new_job(&self, id: &str, configuration: JobConfiguration) -> model::Job {
        let reference = JobReference::new().set_project_id(self.project()).set_job_id(id).set_location(self.location());
        model::Job::new().set_job_reference(reference).set_configuration(configuration)
    }

    fn insert(&self, job: model::Job) -> Result<()> {
        call(self.jobs.insert_job().set_project_id(self.project()).set_job(job), |request| request.send())?;
        Ok(())
    }

    /// Starts a job, unless there is one with this id.
    pub fn submit(&self, id: &str, configuration: JobConfiguration) -> Result<()> {
        Error::unless(ErrorKind::Conflict, self.insert(self.new_job(id, configuration)))?;
        Ok(())
    }

    /// Fails unless the caller may run jobs.
    pub fn check_may_run_jobs(&self) -> Result<()> {
        self.insert(model::Job::new().set_configuration(Job::query("SELECT 1", &[]).set_dry_run(true)))
    }

    /// Waits for the job with this id to end, if there is one.
    pub fn wait_for(&self, id: &str) -> Result<Option<Job>> {
        let mut pause = FIRST_PAUSE;
        while let Some(job) = self.get_job(id)? {
            if job.status.as_ref().is_some_and(|status| status.state == "DONE") {
                return Ok(Some(Job(job)));
            }
            std::thread::sleep(pause);
            pause = MAX_PAUSE.min(pause * 3 / 2);
        }
        Ok(None)
    }

    /// Whether a job with this id has been submitted.
    pub fn has_job(&self, id: &str) -> Result<bool> {
        Ok(self.get_job(id)?.is_some())
    }

    fn get_job(&self, id: &str) -> Result<Option<model::Job>> {
        let request = self.jobs.get_job().set_project_id(self.project()).set_job_id(id).set_location(self.location());
        let job = Error::unless(ErrorKind::Missing, call(request, |request| request.send()));
        let advice = "the jobs of another account need bigquery.jobs.get, which roles/bigquery.resourceViewer has";
        job.map_err(|error| error.advised(ErrorKind::Denied, advice))
    }

    /// Runs a query that changes nothing, and gives each row to `visit` as text.
    pub fn query(&self, sql: &str, parameters: &[Parameter], mut visit: impl FnMut(&[&str])) -> Result<()> {
        let query = QueryRequest::new()
            .set_query(sql)
            .set_use_legacy_sql(false)
            .set_query_parameters(parameters.iter().map(query_parameter))
            .set_location(self.location())
            .set_use_query_cache(false);
        let request = self.jobs.query().set_project_id(self.project()).set_query_request(query);
        let first = call(request, |request| request.send())?;
        first.rows.iter().for_each(|row| visit(&cells_of(row)));

        let id = first.job_reference.unwrap_or_default().job_id;
        let results = self.jobs.get_query_results().set_project_id(self.project()).set_job_id(id);
        let results = results.set_location(self.location());
        // While the query runs, the next page is the first again.
        let mut is_complete = first.job_complete == Some(true);
        let mut token = first.page_token;
        while !is_complete || !token.is_empty() {
            let page = call(results.clone().set_page_token(token), |request| request.send())?;
            page.rows.iter().for_each(|row| visit(&cells_of(row)));
            is_complete = page.job_complete == Some(true);
            token = page.page_token;
        }
        Ok(())
    }
}

/// The API spells a row as `{"f": [{"v": "text"}, …]}`. NULL becomes an empty text.
fn cells_of(row: &Map<String, Value>) -> Vec<&str> {
    let cells = row.get("f").and_then(Value::as_array).into_iter().flatten();
    cells.map(|cell| cell["v"].as_str().unwrap_or_default()).collect()
}
