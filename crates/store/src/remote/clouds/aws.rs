//! Amazon S3 and its clones. The credentials of object_store lack profiles, single sign-on and roles.

use std::sync::Arc;

use net::{Error, ErrorKind, Result};
use object_store::CredentialProvider;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Setting, AwsCredential, resolve_bucket_region};
use reqsign_aws_core::{Credential, DefaultCredentialProvider, IMDSv2CredentialProvider, SharedConfig};
use reqsign_core::{Context, OsEnv, ProvideCredential, SigningCredential};
use tokio::sync::Mutex;

use super::client::Client;
use super::options::{IF_PUBLIC, METADATA_TIMEOUT, client_options, credentials_error, misconfigured, retry_config};
use super::transport::Connector;
use crate::access::Access;

pub(super) async fn connect(bucket: &str, access: &Access) -> Result<Client> {
    let context = reqsign_context()?;
    let profile = SharedConfig::new().load(&context).await.map_err(unreadable_credentials)?;
    let mut builder = AmazonS3Builder::from_env();

    let endpoint = builder
        .get_config_value(&Setting::S3Endpoint)
        .or(builder.get_config_value(&Setting::Endpoint))
        .or(profile.endpoint_url().map(str::to_owned));
    if let Some(endpoint) = &endpoint {
        builder = builder.with_endpoint(endpoint);
    }

    // Public buckets are seldom in the user's own region, so Amazon is asked first.
    let bucket_region = match endpoint {
        None => resolve_bucket_region(bucket, &client_options()).await.ok(),
        Some(_) => None,
    };
    let own_region = builder.get_config_value(&Setting::Region).or(profile.region().map(str::to_owned));
    if let Some(region) = bucket_region.or(own_region) {
        builder = builder.with_region(region);
    }

    let may_be_on_ec2 = endpoint.is_none_or(|endpoint| endpoint.contains(".amazonaws.com"));
    let credentials = Credentials { context, may_be_on_ec2, cached: Mutex::default() };
    let skip_signature = builder.get_config_value(&Setting::SkipSignature).unwrap_or_default();
    let needs_none = access.is_anonymous || skip_signature.eq_ignore_ascii_case("true");
    let is_anonymous = needs_none || credentials.current().await?.is_none();
    if access.payer.is_some() {
        builder = builder.with_request_payer(true);
    }

    let store = builder
        .with_bucket_name(bucket)
        .with_client_options(client_options())
        .with_http_connector(Connector::default())
        .with_retry(retry_config())
        .with_credentials(Arc::new(credentials))
        .with_skip_signature(is_anonymous)
        .build()
        .map_err(misconfigured)?;
    Ok(Client::new(store, advice(is_anonymous)))
}

fn advice(is_anonymous: bool) -> &'static str {
    if is_anonymous {
        "no credentials were sent; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
    } else {
        "allow s3:ListBucket and s3:GetObject to read, and s3:PutObject and s3:DeleteObject to write"
    }
}

/// Lets reqsign look for credentials in the environment, in files, from commands and over HTTP.
fn reqsign_context() -> Result<Context> {
    Ok(Context::new()
        .with_env(OsEnv)
        .with_file_read(reqsign_file_read_tokio::TokioFileRead)
        .with_command_execute(reqsign_command_execute_tokio::TokioCommandExecute)
        .with_http_send(reqsign_http_send_reqwest::ReqwestHttpSend::new(net::http()?))
        .with_crypto(reqsign_crypto_rustcrypto::RustCryptoProvider::new()))
}

fn unreadable_credentials(error: reqsign_core::Error) -> Error {
    Error::of(ErrorKind::Denied, &error)
        .during("the AWS credentials cannot be had")
        .advised(ErrorKind::Denied, IF_PUBLIC)
}

/// Hands the credentials that reqsign finds to object_store, and renews them when they expire.
#[derive(Debug)]
struct Credentials {
    context: Context,
    may_be_on_ec2: bool,
    cached: Mutex<Option<Credential>>,
}

impl Credentials {
    async fn current(&self) -> Result<Option<Credential>> {
        let mut cached = self.cached.lock().await;
        if !cached.as_ref().is_some_and(Credential::is_valid) {
            *cached = self.find().await?;
        }
        Ok(cached.clone())
    }

    async fn find(&self) -> Result<Option<Credential>> {
        let chain = DefaultCredentialProvider::builder().no_imds().build();
        let found = chain.provide_credential(&self.context).await.map_err(unreadable_credentials)?;
        if found.is_some() || !self.may_be_on_ec2 {
            return Ok(found);
        }

        let instance = IMDSv2CredentialProvider::default();
        match tokio::time::timeout(METADATA_TIMEOUT, instance.provide_credential(&self.context)).await {
            Ok(Ok(found)) => Ok(found),
            _ => Ok(None),
        }
    }
}

#[async_trait::async_trait]
impl CredentialProvider for Credentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let Some(found) = self.current().await.map_err(credentials_error)? else {
            let cause = "the AWS credentials have expired, and no new ones can be had";
            return Err(credentials_error(Error::new(ErrorKind::Transient, cause)));
        };
        Ok(Arc::new(AwsCredential {
            key_id: found.access_key_id,
            secret_key: found.secret_access_key,
            token: found.session_token,
        }))
    }
}
