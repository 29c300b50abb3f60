//! The rows of rainfall records as Arrow record batches.

use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatch;
use rainfall::{Files, Kind};
use table::Query;

use crate::scan::Scan;
use crate::scan::rainfall::RainfallScan;
use crate::{Cancel, Error, Result, paths};

/// Gives `visit` the rows of the rainfall records below `root`, each batch with the name of its table.
///
/// Files that are bad are rows of the table of errors, as in a [`RainfallLoad`](crate::RainfallLoad).
pub fn rainfall_batches(kind: Kind, root: &Path, mut visit: impl FnMut(&'static str, RecordBatch)) -> Result<()> {
    let files = Files::list(kind, &paths::location(root)?, usize::MAX, &paths::is_of_a_dataset)?;
    let scan = Arc::new(RainfallScan::new(files, Cancel::default()));
    let query = Query::default();
    let failed = |cause| Error::decoding(&root.to_string_lossy(), cause);
    for chunk in scan.clone().read(scan.splits(&query)?, &query) {
        for (table, batches) in kind.tables().iter().zip(chunk?.tables) {
            for batch in batches {
                for rows in batch.into_record_batches(&table.schema()).map_err(failed)? {
                    visit(table.name, rows.map_err(failed)?);
                }
            }
        }
    }
    Ok(())
}
