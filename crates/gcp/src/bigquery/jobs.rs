//! Jobs and queries. A job has an id of the caller's choosing, and BigQuery runs only one job under each.

use std::time::Duration;

use net::{Error, ErrorKind, Result};
use reqwest::Method;
use serde_json::{Value, json};

use super::client::Client;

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
pub struct Job(Value);

/// The name and the text of a query's parameter.
pub type Parameter<'a> = (&'a str, &'a str);

impl Job {
    /// The value of one of its labels.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.0["configuration"]["labels"][key].as_str()
    }

    /// Why it has failed, and so has changed nothing.
    pub fn failure(&self) -> Option<Error> {
        let error = self.0["status"].get("errorResult").filter(|error| !error.is_null())?;
        let kind = match error["reason"].as_str().unwrap_or_default() {
            reason if PASSING_REASONS.contains(&reason) => ErrorKind::Transient,
            "accessDenied" => ErrorKind::Denied,
            _ => ErrorKind::Refused,
        };
        let id = self.0["jobReference"]["jobId"].as_str().unwrap_or_default();
        let message = error["message"].as_str().unwrap_or_default();
        Some(Error::new(kind, message).during(format_args!("the job {id} failed")))
    }

    /// The configuration of a job that runs `sql`.
    pub fn query(sql: &str, parameters: &[Parameter]) -> Value {
        let parameters: Vec<_> = parameters.iter().map(query_parameter).collect();
        json!({ "query": { "query": sql, "useLegacySql": false, "queryParameters": parameters } })
    }
}

fn query_parameter((name, value): &Parameter) -> Value {
    json!({ "name": name, "parameterType": { "type": "STRING" }, "parameterValue": { "value": value } })
}

impl Client {
    /// The body of a request that starts a job.
    pub(super) fn job_body(&self, id: &str, configuration: &Value) -> Value {
        let reference = json!({ "projectId": self.project(), "jobId": id, "location": self.location() });
        json!({ "jobReference": reference, "configuration": configuration })
    }

    /// Starts a job, unless there is one with this id.
    pub fn submit(&self, id: &str, configuration: &Value) -> Result<()> {
        let submitted = self.post(&[self.project(), "jobs"], &self.job_body(id, configuration));
        Error::unless(ErrorKind::Conflict, submitted)?;
        Ok(())
    }

    /// Fails unless the caller may run jobs.
    pub fn check_may_run_jobs(&self) -> Result<()> {
        let mut configuration = Job::query("SELECT 1", &[]);
        configuration["dryRun"] = true.into();
        self.post(&[self.project(), "jobs"], &json!({ "configuration": configuration }))?;
        Ok(())
    }

    /// Waits for the job with this id to end, if there is one.
    pub fn wait_for(&self, id: &str) -> Result<Option<Job>> {
        let mut pause = FIRST_PAUSE;
        while let Some(job) = self.get_job(id)? {
            if job["status"]["state"] == "DONE" {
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

    fn get_job(&self, id: &str) -> Result<Option<Value>> {
        let request = self.request(Method::GET, &[self.project(), "jobs", id])?.query(&[("location", self.location())]);
        let advice = "the jobs of another account need bigquery.jobs.get, which roles/bigquery.resourceViewer has";
        Error::unless(ErrorKind::Missing, self.call(request)).map_err(|error| error.advised(ErrorKind::Denied, advice))
    }

    /// Runs a query that changes nothing, and gives each row to `visit` as text.
    pub fn query(&self, sql: &str, parameters: &[Parameter], mut visit: impl FnMut(&[&str])) -> Result<()> {
        let mut body = Job::query(sql, parameters)["query"].take();
        body["location"] = self.location().into();
        body["useQueryCache"] = false.into();

        let mut page = self.post(&[self.project(), "queries"], &body)?;
        loop {
            for row in page["rows"].as_array().into_iter().flatten() {
                visit(&cells_of(row));
            }
            match self.page_after(&page)? {
                Some(next) => page = next,
                None => return Ok(()),
            }
        }
    }

    /// The next page of a query's results. While the query runs, that is the first page again.
    fn page_after(&self, page: &Value) -> Result<Option<Value>> {
        let token = page["pageToken"].as_str();
        if token.is_none() && page["jobComplete"] == true {
            return Ok(None);
        }
        let id = page["jobReference"]["jobId"].as_str().unwrap_or_default();
        let request = self.request(Method::GET, &[self.project(), "queries", id])?;
        self.call(request.query(&[("location", Some(self.location())), ("pageToken", token)])).map(Some)
    }
}

/// The API spells a row as `{"f": [{"v": "text"}, …]}`. NULL becomes an empty text.
fn cells_of(row: &Value) -> Vec<&str> {
    let cells = row["f"].as_array().into_iter().flatten();
    cells.map(|cell| cell["v"].as_str().unwrap_or_default()).collect()
}
