//! An opened file of any format.

use store::Blob;
use table::Slice;

use crate::archive::{self, Member};
use crate::error::{contained, content};
use crate::format::Format;
use crate::outline::Rows;
use crate::{Outline, Result, Selection, cf, grib, netcdf};

/// Endings that promise data, so that such a member of an archive is never passed over.
const DATA_ENDINGS: [&str; 13] =
    ["grib", "grib1", "grib2", "grb", "grb1", "grb2", "nc", "nc4", "cdf", "gz", "bz2", "zst", "zip"];

/// A file whose headers are indexed.
pub struct Source {
    outline: Outline,
    parts: Vec<Box<dyn Rows>>,
    unpacked_bytes: u64,
}

impl Source {
    /// Reads the headers of `blob`, and works out what `selection` takes from it.
    pub fn open(blob: &Blob, selection: &Selection) -> Result<Self> {
        contained(|| {
            let mut source = Self { outline: Outline::default(), parts: Vec::new(), unpacked_bytes: 0 };
            let members = source.members(blob)?;
            source.index(members, selection)?;
            Ok(source)
        })
    }

    /// What the file would load as.
    pub fn outline(&self) -> &Outline {
        &self.outline
    }

    /// How much temporary space the file takes while it is open.
    pub fn unpacked_bytes(&self) -> u64 {
        self.unpacked_bytes
    }

    /// The slice at `index`, below [`Outline::slices`]. It may have no rows.
    pub fn slice(&self, mut index: usize) -> Result<Slice> {
        for part in &self.parts {
            match index.checked_sub(part.slice_count()) {
                Some(rest) => index = rest,
                None => return contained(|| part.slice(index)),
            }
        }
        Err(content!("it has fewer slices than were asked for"))
    }

    fn members(&mut self, blob: &Blob) -> Result<Vec<(Format, Member)>> {
        let format = Format::of(blob)?.map_err(|cause| content!("{cause}"))?;
        if format != Format::Zip {
            return Ok(vec![(format, Member { name: String::new(), blob: blob.clone() })]);
        }
        let mut members = Vec::new();
        for member in archive::unpack(blob)? {
            self.unpacked_bytes += member.blob.size();
            let ending = member.name.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
            match Format::of(&member.blob)? {
                Ok(Format::Zip) => return Err(Member::blame(&member.name, content!("archives cannot be nested"))),
                Ok(format) => members.push((format, member)),
                Err(cause) if DATA_ENDINGS.contains(&&*ending) => {
                    return Err(Member::blame(&member.name, content!("{cause}")));
                }
                Err(_) => self.outline.notes.push(format!("its member {} is not weather data", member.name)),
            }
        }
        if members.is_empty() {
            return Err(content!("the zip archive holds no GRIB or NetCDF file"));
        }
        Ok(members)
    }

    /// The members of each format are indexed together, so that they can share rows.
    fn index(&mut self, members: Vec<(Format, Member)>, selection: &Selection) -> Result<()> {
        let (mut messages, mut datasets) = (Vec::new(), Vec::new());
        for (format, member) in members {
            let blame = |error| Member::blame(&member.name, error);
            match (format, selection.options.engine) {
                (_, Some(engine)) if engine != format => {
                    return Err(blame(content!("it is {format}, but the engine that was asked for reads {engine}")));
                }
                (Format::Grib, _) => messages.push(member),
                _ => datasets.push(netcdf::open(&member).map_err(blame)?),
            }
        }
        if !messages.is_empty() {
            self.parts.push(Box::new(grib::index(messages, selection, &mut self.outline)?));
        }
        if !datasets.is_empty() {
            self.parts.push(Box::new(cf::index(datasets, selection, &mut self.outline)?));
        }
        Ok(())
    }
}
