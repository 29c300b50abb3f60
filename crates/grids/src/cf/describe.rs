//! The coordinates and the grid of a sheet.

use std::collections::BTreeSet;
use std::ops::Range;

use table::{Role, Value};

use super::dataset::doubles;
use super::rows::bands;
use super::sheet::{Sheet, SheetColumn};
use crate::Result;
use crate::columns::{LATITUDE, LONGITUDE};
use crate::contents::{Contents, GridExtent, span};

pub(super) fn describe(sheet: &Sheet, contents: &mut Contents) -> Result<()> {
    let position = sheet.coordinate(LATITUDE).zip(sheet.coordinate(LONGITUDE));
    let spatial: BTreeSet<usize> = position.iter().flat_map(|(a, b)| a.axes.iter().chain(&b.axes)).copied().collect();
    if let Some((latitude, longitude)) = position {
        let kind = match spatial.len() {
            0 | 1 => "points",
            _ if latitude.axes == longitude.axes => "curvilinear",
            _ => "regular",
        };
        let shape = spatial.iter().map(|&axis| sheet.shape[axis]).collect();
        contents.grids.insert(GridExtent::new(kind, shape, &extremes(latitude)?, &extremes(longitude)?));
    }
    let axes = contents.variables.entry(sheet.variables.iter().map(|it| it.field.key.clone()).collect()).or_default();
    for SheetColumn { field, axes: along, series, .. } in &sheet.coordinates {
        if field.role == Role::Time || field.role == Role::Coordinate && !along.iter().any(|it| spatial.contains(it)) {
            let values = axes.entry(field.key.clone()).or_default();
            match series.as_ref().map(|series| series.whole()).transpose()? {
                Some(whole) => values.extend((0..whole.len()).filter_map(|row| Value::at(whole, row))),
                None => values.extend((0..sheet.shape[along[0]]).map(|index| Value::Number(index as f64))),
            }
        }
    }
    Ok(())
}

/// Those of each band.
fn extremes(column: &SheetColumn) -> Result<Vec<f64>> {
    let mut extremes = Vec::new();
    if let Some(series) = &column.series {
        for band in bands(&series.variable.shape()) {
            extremes.extend(span(&doubles(&series.read_kept(&band)?.expand(band.iter().map(Range::len).product())?)));
        }
    }
    Ok(extremes)
}
