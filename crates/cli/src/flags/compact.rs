//! The flags of `compact`.

use engine::Compact;

use super::common::CommonFlags;
use super::layout::LayoutFlags;

#[derive(clap::Args)]
#[command(rename_all = "snake_case")]
pub struct CompactFlags {
    /// A folder that a load has written, on a disk or in a bucket
    #[arg(value_name = "DIR")]
    folder: String,

    /// Delete the rows that later loads have superseded, for good
    #[arg(long)]
    drop_history: bool,

    #[command(flatten)]
    layout: LayoutFlags,

    #[command(flatten)]
    pub common: CommonFlags,
}

impl CompactFlags {
    pub fn to_compact(&self) -> Compact {
        let mut compact = Compact::new(store::local_path(&self.folder));
        compact.layout = self.layout.to_layout();
        compact.drop_history = self.drop_history;
        compact.threads = Some(self.common.threads());
        compact
    }
}
