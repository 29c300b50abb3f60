//! Record batches have the rows that the Parquet library reads from a load.

use std::fs::{self, File};

use arrow_select::concat::concat_batches;
use table::Reader;
use weather_mv::{Batches, Error, Geometry, Load, Output};

#[test]
fn batches_equal_a_load_and_a_bad_file_is_one_error() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let (bad, out) = (folder.path().join("bad.grib"), folder.path().join("out.parquet"));
    fs::write(&bad, "GRIB")?;
    let samples = concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples");
    let mut load = Load::new([samples, &bad.to_string_lossy()], Output::File(out.clone()));
    load.selection.geometry = Geometry::Polygon;
    load.run(&|_| {})?;
    let reader = Reader::of(File::open(out)?)?;
    let groups = (0..reader.row_groups()).map(|group| reader.batches(group)).collect::<Result<Vec<_>, _>>()?;
    let stored = concat_batches(&reader.schema(), &groups.into_iter().flatten().collect::<Result<Vec<_>, _>>()?)?;

    let mut batches = Batches::open(&load.inputs, &load.selection)?;
    assert!(matches!(batches.next(), Some(Err(Error::Rejected(notice))) if notice.uri.ends_with("bad.grib")));
    let given = concat_batches(&batches.schema().arrow().into(), &batches.collect::<Result<Vec<_>, _>>()?)?;
    assert_eq!((given.num_columns(), given.num_rows() > 0), (stored.num_columns(), true));
    for field in stored.schema().fields().iter().filter(|field| field.name() != "data_import_time") {
        assert_eq!(&given[field.name()], &stored[field.name()], "{}", field.name());
    }
    Ok(())
}
