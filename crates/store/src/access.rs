//! How to ask for the files of a bucket or a web server.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use crate::uri::{BucketUri, is_remote, is_web};

/// The settings of each bucket and server that has some, by its root.
static BY_ROOT: Mutex<BTreeMap<String, Access>> = Mutex::new(BTreeMap::new());

/// How to ask for remote inputs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Access {
    /// Sends no credentials to their buckets, and looks for none.
    pub is_anonymous: bool,
    /// Pays for the requests to their buckets. It names the project that pays in Cloud Storage, and S3 ignores the name.
    pub payer: Option<String>,
    /// The most requests that this process makes to each of their web servers in a minute. 0 is no limit.
    pub requests_per_minute: Option<u32>,
}

impl Access {
    /// Makes this process use these settings for the buckets and the servers of `inputs`, until others are applied.
    pub fn apply(&self, inputs: &[String]) {
        let settings = roots_of(inputs).into_iter().map(|root| (root, self.clone()));
        BY_ROOT.lock().unwrap_or_else(PoisonError::into_inner).extend(settings);
    }

    pub(crate) fn of_root(root: &str) -> Self {
        BY_ROOT.lock().unwrap_or_else(PoisonError::into_inner).get(root).cloned().unwrap_or_default()
    }
}

/// `scheme://bucket` or `scheme://host:port` of the remote inputs, each once.
pub fn roots_of(inputs: &[String]) -> Vec<String> {
    let root_of = |input: &String| {
        if !is_web(input) {
            return Some(BucketUri::parse(input).ok()?.root());
        }
        Some(reqwest::Url::parse(&net::without_secrets(input)).ok()?.origin().ascii_serialization())
    };
    let mut roots: Vec<_> = inputs.iter().filter(|input| is_remote(input)).filter_map(root_of).collect();
    roots.sort();
    roots.dedup();
    roots
}
