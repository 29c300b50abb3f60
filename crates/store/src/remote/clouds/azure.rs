//! Azure Blob Storage, whose account is in `AZURE_STORAGE_ACCOUNT_NAME`.

use std::env;

use net::{Error, ErrorKind, Result};
use object_store::azure::{AzureConfigKey as Setting, MicrosoftAzure, MicrosoftAzureBuilder};

use super::client::Client;
use super::options::{METADATA_TIMEOUT, client_options, misconfigured, retry_config};
use super::transport::Connector;
use crate::access::Access;

/// With any of these, the user has chosen how to sign in.
const SIGN_IN_SETTINGS: [Setting; 9] = [
    Setting::AccessKey,
    Setting::SasKey,
    Setting::Token,
    Setting::ClientId,
    Setting::MsiEndpoint,
    Setting::FabricSessionToken,
    Setting::UseEmulator,
    Setting::SkipSignature,
    Setting::UseAzureCli,
];
/// The variables that Azure's own command line reads, and object_store does not.
const COMMAND_LINE_VARIABLES: [(&str, Setting); 2] =
    [("AZURE_STORAGE_ACCOUNT", Setting::AccountName), ("AZURE_STORAGE_KEY", Setting::AccessKey)];

const SIGNED_IN_ADVICE: &str =
    "assign the role Storage Blob Data Reader to read, or Storage Blob Data Contributor to write";
const ANONYMOUS_ADVICE: &str =
    "no credentials were sent; run `az login`, or set AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_TOKEN";

pub(super) async fn connect(container: &str, access: &Access) -> Result<Client> {
    let builder = builder_from_env()
        .with_container_name(container)
        .with_client_options(client_options())
        .with_http_connector(Connector::default())
        .with_retry(retry_config());
    let is_set = |setting: &Setting| builder.get_config_value(setting).is_some_and(|value| value != "false");
    if !is_set(&Setting::AccountName) && !is_set(&Setting::UseEmulator) {
        return Err(Error::new(ErrorKind::Refused, "set AZURE_STORAGE_ACCOUNT_NAME to the account of the container"));
    }

    if !access.is_anonymous && SIGN_IN_SETTINGS.iter().any(is_set) {
        let store = builder.build().map_err(misconfigured)?;
        return Ok(Client::new(store, SIGNED_IN_ADVICE));
    }

    let endpoint = builder.get_config_value(&Setting::Endpoint);
    let may_be_on_azure = endpoint.is_none_or(|endpoint| endpoint.contains(".windows.net"));
    if !access.is_anonymous
        && may_be_on_azure
        && let Some(store) = with_ambient_credentials(&builder).await
    {
        return Ok(Client::new(store, SIGNED_IN_ADVICE));
    }

    let store = builder.with_skip_signature(true).build().map_err(misconfigured)?;
    Ok(Client::new(store, ANONYMOUS_ADVICE))
}

fn builder_from_env() -> MicrosoftAzureBuilder {
    let mut builder = MicrosoftAzureBuilder::from_env();
    for (variable, setting) in COMMAND_LINE_VARIABLES {
        if builder.get_config_value(&setting).is_none()
            && let Ok(value) = env::var(variable)
        {
            builder = builder.with_config(setting, value);
        }
    }
    builder
}

/// A store that signs in with the login of Azure's command line, or else with the machine's managed identity.
async fn with_ambient_credentials(builder: &MicrosoftAzureBuilder) -> Option<MicrosoftAzure> {
    for uses_login in [true, false] {
        let store = builder.clone().with_use_azure_cli(uses_login).build().ok()?;
        if let Ok(Ok(_)) = tokio::time::timeout(METADATA_TIMEOUT, store.credentials().get_credential()).await {
            return Some(store);
        }
    }
    None
}
