//! The grid of a sheet as a mesh, for sites and shapes.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::UInt32Array;
use store::Digest;
use table::{Column, Pattern, Slice};

use super::blocks::Condition;
use super::dataset::doubles;
use super::shape::{broadcast, places};
use super::sheet::{Sheet, SheetColumn};
use crate::columns::{LATITUDE, LONGITUDE};
use crate::error::content;
use crate::geo::{Matches, Mesh, Positions};
use crate::memo::Memo;
use crate::{Error, Geometry, Outline, Result, Selection};

pub(super) struct Places {
    mesh: Mesh,
    /// Stands for the positions.
    identity: Digest,
    /// The dimensions of the sheet that the mesh spans, and their lengths.
    axes: Vec<usize>,
    shape: Vec<usize>,
    geometry: Geometry,
    matches: Option<Matches>,
}

impl Places {
    /// `None` if the selection has no use for them, or the sheet has no positions.
    pub fn of(sheet: &Sheet, selection: &Selection) -> Result<Option<Arc<Self>>> {
        static KNOWN: Memo<Digest, Places> = Memo::new(8 << 20);
        let is_wanted = !selection.sites.is_empty() || selection.geometry != Geometry::None;
        let (true, Some(latitude), Some(longitude)) =
            (is_wanted, sheet.coordinate(LATITUDE), sheet.coordinate(LONGITUDE))
        else {
            return Ok(None);
        };
        let (mesh, axes, identity) = mesh_of(sheet, latitude, longitude)?;
        if axes.len() > 2 && !selection.sites.is_empty() {
            return Err(content!("its grid moves, so sites cannot be matched to it"));
        }
        let shape: Vec<_> = axes.iter().map(|&axis| sheet.shape[axis]).collect();
        let key = Digest::of_json(&(identity, &axes, &shape, &selection.sites, selection.area, selection.geometry));
        let places = KNOWN.get_or_make(key, mesh.len(), || {
            let matches = (!selection.sites.is_empty()).then(|| Matches::find(&mesh, &selection.sites, selection.area));
            Ok::<_, Error>(Self { mesh, identity: key, axes, shape, geometry: selection.geometry, matches })
        });
        places.map(Some)
    }

    /// Tells `outline` which sites the grid has, and why it may have no rows.
    pub fn report(&self, outline: &mut Outline) {
        let Some(matches) = &self.matches else { return };
        outline.add_sites(matches);
        if matches.inside.is_empty() {
            let (latitudes, longitudes) = self.mesh.extent();
            outline.leave_out_grid(&latitudes, &longitudes);
        }
    }

    /// Gives each point as many rows as it has sites.
    pub fn condition(&self) -> Option<Condition> {
        let mut copies = vec![0; self.mesh.len()];
        self.matches.as_ref()?.inside.iter().for_each(|found| copies[found.point as usize] += 1);
        Some(Condition { axes: self.axes.clone(), copies })
    }

    /// Adds the columns of sites and shapes for the `selected` rows of a block.
    pub fn add_columns(self: &Arc<Self>, slice: &mut Slice, block: &Arc<(Vec<Range<usize>>, Option<UInt32Array>)>) {
        let (ranges, selected) = &**block;
        let own: Vec<_> = self.axes.iter().map(|&axis| &ranges[axis]).collect();
        let lengths: Vec<_> = ranges.iter().map(Range::len).collect();
        let rows = selected.as_ref().map(|rows| Digest::of_bytes(rows.values().inner()));
        let identity = Digest::of_json(&(self.identity, own, &lengths, rows));
        for &(key, shapes) in self.geometry.columns() {
            let (this, block, lengths) = (self.clone(), block.clone(), lengths.clone());
            slice.share(key.into(), identity.into(), move || -> Result<Column> {
                let (ranges, selected) = &*block;
                if let Some(selected) = selected {
                    return Ok(Column::Pattern(Pattern {
                        values: shapes(&this.mesh, &this.points(ranges, selected)),
                        repeat: 1,
                    }));
                }
                let own: Vec<_> = this.axes.iter().map(|&axis| ranges[axis].clone()).collect();
                let points = places(&own, &(0..own.len()).collect::<Vec<_>>(), &this.shape);
                let values = shapes(&this.mesh, &points.into_iter().map(|point| point as u32).collect::<Vec<_>>());
                broadcast(Column::Plain(values), &this.axes, &lengths)
            });
        }
        if let Some(matches) = self.matches.as_ref().filter(|_| slice.rows() > 0) {
            let selected = &selected.clone().unwrap_or_else(|| (0..slice.rows() as u32).collect());
            // The copies of a row follow one another, in the order of the point's sites.
            let copies = selected.values().chunk_by(|a, b| a == b).flat_map(|same| 0..same.len());
            let found = |(point, copy): (u32, usize)| {
                &matches.inside[matches.inside.partition_point(|it| it.point < point) + copy]
            };
            let found: Vec<_> = self.points(ranges, selected).into_iter().zip(copies).map(found).collect();
            Matches::columns(found.into_iter()).into_iter().for_each(|(key, column)| slice.push(key.into(), column));
        }
    }

    /// The point of each of some rows of a block.
    fn points(&self, ranges: &[Range<usize>], rows: &UInt32Array) -> Vec<u32> {
        let inner = |axis: usize| ranges[axis + 1..].iter().map(Range::len).product::<usize>();
        let axes: Vec<_> =
            self.axes.iter().zip(&self.shape).map(|(&axis, &length)| (&ranges[axis], inner(axis), length)).collect();
        let point = |&row: &u32| {
            axes.iter().fold(0, |point, (range, inner, length)| {
                point * length + range.start + row as usize / inner % range.len()
            })
        };
        rows.values().iter().map(|row| point(row) as u32).collect()
    }
}

/// The mesh, the dimensions that it spans, and a digest of its positions.
fn mesh_of(sheet: &Sheet, latitude: &SheetColumn, longitude: &SheetColumn) -> Result<(Mesh, Vec<usize>, Digest)> {
    let values =
        |column: &SheetColumn| Ok::<_, Error>(doubles(column.series.as_ref().expect("positions have values").whole()?));
    let (latitudes, longitudes) = (values(latitude)?, values(longitude)?);
    let digest = |values: &[f64]| Digest::of_bytes(arrow_buffer::ToByteSlice::to_byte_slice(values));
    let identity = Digest::of_json(&(digest(&latitudes), digest(&longitudes)));
    let mut axes = latitude.axes.clone();
    axes.extend(longitude.axes.iter().filter(|axis| !latitude.axes.contains(axis)));
    if (latitude.axes.len(), longitude.axes.len(), axes.len()) == (1, 1, 2) {
        return Ok((Mesh::Lattice { latitudes, longitudes }, axes, identity));
    }
    let ranges: Vec<_> = axes.iter().map(|&axis| 0..sheet.shape[axis]).collect();
    let spread = |column: &SheetColumn, values: Vec<f64>| {
        let own: Vec<_> = column.axes.iter().filter_map(|axis| axes.iter().position(|it| it == axis)).collect();
        let shape: Vec<_> = column.axes.iter().map(|&axis| sheet.shape[axis]).collect();
        if column.axes == axes {
            values
        } else {
            places(&ranges, &own, &shape).into_iter().map(|it| values[it as usize]).collect()
        }
    };
    let (mut latitudes, mut longitudes) = (spread(latitude, latitudes), spread(longitude, longitudes));
    // WRF repeats its positions for every time.
    while axes.len() > 2 {
        let layer = latitudes.len() / sheet.shape[axes[0]];
        let repeats = |all: &[f64]| {
            let mut layers = all.chunks(layer).map(digest);
            layers.next().is_none_or(|first| layers.all(|next| next == first))
        };
        if !(repeats(&latitudes) && repeats(&longitudes)) {
            break;
        }
        latitudes.truncate(layer);
        longitudes.truncate(layer);
        axes.remove(0);
    }
    let positions = Positions { latitudes: latitudes.into(), longitudes: longitudes.into() };
    let mesh = if let [_, columns] = axes[..] {
        Mesh::Curved(sheet.shape[columns], positions)
    } else {
        Mesh::Scattered(positions)
    };
    Ok((mesh, axes, identity))
}
