//! The flags that say how to ask for remote inputs.

use engine::Access;

#[derive(clap::Args)]
#[command(rename_all = "snake_case")]
pub struct AccessFlags {
    /// Read the inputs' buckets without credentials, as when they are public and a login has expired
    #[arg(long, conflicts_with = "requester_pays", help_heading = "Remote inputs")]
    anonymous: bool,

    /// Pay for the requests to the inputs' buckets. Cloud Storage needs the project that pays
    #[arg(long, value_name = "PROJECT", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    #[arg(help_heading = "Remote inputs")]
    requester_pays: Option<String>,

    /// The most requests to each web server in a minute, or 0 for no limit [default: 100 for NCEP, else 600]
    #[arg(long, value_name = "COUNT", help_heading = "Remote inputs")]
    requests_per_minute: Option<u32>,
}

impl AccessFlags {
    pub fn to_access(&self) -> Access {
        let mut access = Access::default();
        access.is_anonymous = self.anonymous;
        access.payer = self.requester_pays.clone();
        access.requests_per_minute = self.requests_per_minute;
        access
    }
}
