//! Named polygons, over which values are averaged.
//!
//! `geojson`, `shapefile` and `geoparquet` each read a format, and `features` makes regions of what they give.

mod features;
mod geojson;
mod geoparquet;
mod shapefile;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use store::{Digest, FileMeta, RangeReader};

use crate::archive::Container;
use crate::error::{bad_input, catch_panic};
use crate::geo::rings::Ring;
use crate::means::Raster;
use crate::{InvalidOption, Result};

/// The file is read whole. The districts of all countries take about half of this.
const MOST_BYTES: u64 = 4 << 30;

/// A file of regions, and how their cells are used. Two are equal if they give the same rows, wherever their files are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Regions {
    /// An absolute path, from which other processes read the polygons again.
    path: String,
    id_property: Option<String>,
    /// Identifies the names and the polygons.
    content: Digest,
    pub(crate) weights: Option<Raster>,
    /// Whether each cell keeps its row for each region that it meets, in place of the means.
    pub keep_cells: bool,
    /// Whether the cells are added up, each by the share of it that a region has.
    #[serde(skip)]
    pub(crate) adds_up: bool,
    #[serde(skip)]
    read: Arc<OnceLock<Arc<[Region]>>>,
}

/// See [`Regions::outlines`].
pub type Outlines = std::collections::HashMap<String, Vec<Vec<[f32; 2]>>>;

/// All features that have one name.
#[derive(Debug)]
pub(crate) struct Region {
    pub name: Arc<str>,
    pub rings: Vec<Ring>,
}

impl Regions {
    /// Reads GeoJSON, a shapefile, which may be zipped, or GeoParquet.
    ///
    /// `id_property` names each region, in any letter case. By default it is `name`.
    pub fn read(path: &Path, id_property: Option<&str>) -> std::result::Result<Self, InvalidOption> {
        let read = || {
            let file = FileMeta::at(&std::path::absolute(path)?)?;
            let regions = read_regions(&file, id_property)?;
            Ok(Self { path: file.uri, id_property: id_property.map(str::to_owned), ..Self::of(regions) })
        };
        catch_panic(read).map_err(|cause| InvalidOption(cause.to_string()))
    }

    /// Weights the cells by a raster on any grid, such as one of population, in place of their areas.
    pub fn weigh_by(&mut self, raster: &Path) -> std::result::Result<(), InvalidOption> {
        self.weights = Some(Raster::at(raster).map_err(|cause| InvalidOption(cause.to_string()))?);
        Ok(())
    }

    /// The files that another process needs to read.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&*self.path).chain(self.weights.iter().map(|raster| &*raster.file.uri))
    }

    /// Each name with its rings of longitudes and latitudes, if the file is still as it was. Holes run clockwise.
    pub fn outlines(&self) -> Option<Outlines> {
        let vertices = |ring: &Ring| ring.iter().map(|vertex| [vertex.x as f32, vertex.y as f32]).collect();
        let outline = |region: &Region| (region.name.to_string(), region.rings.iter().map(vertices).collect());
        Some(self.all().ok()?.iter().map(outline).collect())
    }

    /// Regions that have no file.
    pub(crate) fn of(regions: Vec<Region>) -> Self {
        Self {
            path: String::new(),
            id_property: None,
            content: digest_of(&regions),
            weights: None,
            keep_cells: false,
            adds_up: false,
            read: Arc::new(OnceLock::from(Arc::from(regions))),
        }
    }

    /// The regions, in the order of their file.
    pub(crate) fn all(&self) -> Result<&[Region]> {
        if let Some(regions) = self.read.get() {
            return Ok(regions);
        }
        let read_again = || {
            let regions = read_regions(&FileMeta::at(self.path.as_ref())?, self.id_property.as_deref())?;
            if digest_of(&regions) == self.content { Ok(regions) } else { Err(bad_input!("it has changed")) }
        };
        let regions = read_again().map_err(|error| error.within(format_args!("the regions in {}", self.path)))?;
        Ok(self.read.get_or_init(|| regions.into()))
    }
}

impl PartialEq for Regions {
    fn eq(&self, other: &Self) -> bool {
        self.content == other.content && self.weights == other.weights && self.keep_cells == other.keep_cells
    }
}

fn read_regions(file: &FileMeta, id_property: Option<&str>) -> Result<Vec<Region>> {
    let reader = RangeReader::open(file)?;
    let head = reader.read_up_to(0, 4)?;
    let features = if Container::of(&reader)? == Some(Container::Zip) {
        shapefile::read_zipped(&reader)?
    } else if head == shapefile::MAGIC[..] {
        shapefile::read_beside(file.uri.as_ref())?
    } else if head == geoparquet::MAGIC[..] {
        geoparquet::read(read_whole(&reader)?)?
    } else {
        geojson::read(&read_whole(&reader)?)?
    };
    features.into_regions(id_property)
}

fn read_whole(reader: &RangeReader) -> Result<bytes::Bytes> {
    if reader.size() > MOST_BYTES {
        return Err(bad_input!("it is larger than the limit of {} GiB", MOST_BYTES >> 30));
    }
    Ok(reader.read(0, reader.size() as usize)?)
}

fn digest_of(regions: &[Region]) -> Digest {
    let of_region = |(index, region): (usize, &Region)| {
        let mut bytes = [&index.to_le_bytes(), region.name.as_bytes()].concat();
        for ring in &region.rings {
            bytes.extend(ring.len().to_le_bytes());
            for vertex in ring {
                bytes.extend_from_slice([vertex.x, vertex.y].map(f64::to_le_bytes).as_flattened());
            }
        }
        Digest::of_bytes(&bytes)
    };
    regions.iter().enumerate().map(of_region).sum()
}
