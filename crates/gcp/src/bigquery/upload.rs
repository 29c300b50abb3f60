//! Load jobs that bring their file along, by Google's protocol for resumable uploads, which its own crate lacks.

use std::cell::{Cell, RefCell};

use bytes::Bytes;
use google_cloud_bigquery_v2::model::{Job, JobConfiguration};
use net::{Error, ErrorKind, Result};
use reqwest::header::{CONTENT_LENGTH, CONTENT_RANGE, LOCATION, RANGE};
use reqwest::{Method, Response, StatusCode};
use table::ReadAt;

use super::client::Client;

/// A multiple of 256 KiB, as the protocol demands.
const CHUNK_BYTES: u64 = 32 << 20;

impl Client {
    /// Starts a job that loads `file`, unless there is one with this id.
    pub fn submit_with(&self, id: &str, configuration: JobConfiguration, file: &impl ReadAt) -> Result<()> {
        let job = self.new_job(id, configuration);
        let upload = Upload { client: self, job, session_url: RefCell::default(), next_offset: Cell::default() };
        Error::unless(ErrorKind::Conflict, net::wait(upload.send_all(file)))?;
        Ok(())
    }
}

/// The state of an upload. It is in cells because it outlasts the attempts of a retry.
struct Upload<'a> {
    client: &'a Client,
    job: Job,
    /// `None` before the upload has begun, and after the server has forgotten it.
    session_url: RefCell<Option<String>>,
    /// The first byte that the server lacks. It is not known after a failure.
    next_offset: Cell<Option<u64>>,
}

/// How much of the file the server has.
#[derive(PartialEq)]
enum Received {
    /// The bytes before this offset.
    Before(u64),
    All,
}

impl Upload<'_> {
    async fn send_all(&self, file: &impl ReadAt) -> Result<()> {
        loop {
            // Each chunk is tried again for the whole retry timeout.
            let received = net::retry(|| self.send_next_chunk(file)).await?;
            if received == Received::All {
                return Ok(());
            }
        }
    }

    async fn send_next_chunk(&self, file: &impl ReadAt) -> Result<Received> {
        let size = file.size();
        let Received::Before(start) = self.begin_or_resume(size).await? else { return Ok(Received::All) };

        let end = size.min(start + CHUNK_BYTES);
        let chunk = file.read(start, (end - start) as usize)?;
        let received = self.put(format!("{start}-{}/{size}", end - 1), chunk).await?;

        if let Received::Before(offset) = received {
            if offset <= start || offset >= size {
                return Err(Error::new(ErrorKind::Transient, "the upload does not advance"));
            }
            self.next_offset.set(Some(offset));
        }
        Ok(received)
    }

    /// Finds out where the next chunk starts.
    async fn begin_or_resume(&self, size: u64) -> Result<Received> {
        let known_offset = self.next_offset.take();
        if self.session_url.borrow().is_none() {
            self.begin().await?;
            return Ok(Received::Before(0));
        }
        match known_offset {
            Some(offset) => Ok(Received::Before(offset)),
            // A request without bytes asks how many have arrived.
            None => self.put(format!("*/{size}"), Bytes::new()).await,
        }
    }

    async fn begin(&self) -> Result<()> {
        let service = &self.client.service;
        let path = ["upload", "bigquery", "v2", "projects", self.client.project(), "jobs"];
        let request = service.request(Method::POST, &path)?.query(&[("uploadType", "resumable")]).json(&self.job);
        let reply = service.send(request).await?;

        let Some(url) = reply.headers().get(LOCATION).and_then(|url| url.to_str().ok()) else {
            return Err(Error::new(ErrorKind::Refused, "the upload was given no address"));
        };
        self.session_url.replace(Some(url.to_owned()));
        Ok(())
    }

    async fn put(&self, range: String, bytes: Bytes) -> Result<Received> {
        let url = self.session_url.borrow().clone().expect("the upload has begun");
        let request = net::upload_client()?
            .put(url)
            .timeout(net::upload_timeout(bytes.len() as u64))
            .header(CONTENT_RANGE, format!("bytes {range}"))
            .header(CONTENT_LENGTH, bytes.len())
            .body(bytes);

        match self.client.service.send(request).await {
            Ok(reply) => Ok(Received::in_reply(&reply)),
            Err(error) if error.kind == ErrorKind::Missing => {
                self.session_url.replace(None);
                Err(Error::new(ErrorKind::Transient, "the upload was forgotten"))
            }
            Err(error) => Err(error),
        }
    }
}

impl Received {
    /// The status 308 means that the upload is incomplete. If any bytes have arrived, `Range` reads `bytes=0-LAST`.
    fn in_reply(reply: &Response) -> Self {
        if reply.status() != StatusCode::PERMANENT_REDIRECT {
            return Self::All;
        }
        Self::Before(last_byte_in(reply).map_or(0, |last| last + 1))
    }
}

fn last_byte_in(reply: &Response) -> Option<u64> {
    let range = reply.headers().get(RANGE)?.to_str().ok()?;
    let (_, last) = range.rsplit_once('-')?;
    last.parse().ok()
}
