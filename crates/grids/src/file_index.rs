//! Opens a file of any format, and indexes its headers.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use store::{Content, RangeReader, ZarrStore};
use table::Query;

use crate::archive::{self, Container, Member};
use crate::cf::{CfIndex, Dataset};
use crate::detect::{Detected, detect_format};
use crate::error::bad_input;
use crate::file_scan::{FileScan, run_decoder};
use crate::format::Format;
use crate::grib::GribIndex;
use crate::labels::FileLabels;
use crate::periods::Cubes;
use crate::summary::Splits;
use crate::{FileSummary, Result, Selection, geotiff, grid_file, netcdf, providers, zarr};

/// Extensions that promise data, so that such a member of an archive is never passed over.
const DATA_EXTENSIONS: &str = "grib grib1 grib2 grb grb1 grb2 nc nc4 cdf tif tiff gz bz2 xz zst zip hdf h5 he5";

/// A file or a Zarr store.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// Labels may be taken from it.
    pub uri: &'a str,
    /// Its bytes.
    pub content: &'a Content,
}

/// An input whose headers have been read, or several that are merged. Any number of scans can be made of it.
pub struct FileIndex {
    contents: Arc<[Content]>,
    /// What is known before anything is selected.
    summary: FileSummary,
    grib: Option<GribIndex>,
    cf: Option<CfIndex>,
    unpacked_bytes: u64,
}

impl FileIndex {
    /// Reads the headers of `inputs`, of which there is at least one. Several are read as the members of an archive are.
    ///
    /// Only those settings of `selection` matter here that say how files are read: its options, conventions and labels,
    /// its GRIB layout, its grid file and its GeoTIFF tags. Of a remote GRIB file, it may read only the selected variables.
    pub fn open(inputs: &[Input], selection: &Selection) -> Result<Self> {
        let contents: Arc<[_]> = inputs.iter().map(|input| input.content.clone()).collect();
        run_decoder(&contents, || {
            let mut builder = IndexBuilder::new(selection);
            for input in inputs {
                let name = if inputs.len() > 1 { input.uri } else { "" };
                builder.add_input(input, name).map_err(|error| Member::name_in_error(name, error))?;
            }
            builder.finish(contents.clone())
        })
    }

    /// The rows that `selection` takes, without the columns and, as far as coordinates tell, the rows that `query`
    /// does not want.
    pub fn scan(&self, selection: &Selection, query: &Query) -> Result<FileScan> {
        run_decoder(&self.contents, || {
            let mut summary = self.summary.clone();
            let mut readers = Vec::<Arc<dyn Splits>>::new();
            if let Some(grib) = &self.grib {
                readers.push(Arc::new(grib.scan(selection, query, &mut summary)?));
            }
            if let Some(cf) = &self.cf {
                readers.push(Arc::new(cf.scan(selection, query, &mut summary)?));
            }

            let mut cube_readers = Vec::new();
            if !selection.periods.is_off() && summary.rows > 0 {
                let mut cubes = Cubes::default();
                readers.iter().try_for_each(|reader| reader.clone().add_cubes(selection, &mut cubes))?;
                cube_readers = cubes.finish(&selection.periods, &mut summary)?;
            }

            add_label_fields(selection, &mut summary)?;
            summary.finish();
            Ok(FileScan::new(self.contents.clone(), summary, readers, cube_readers, query))
        })
    }

    /// The bytes of its first input.
    pub fn content(&self) -> &Content {
        &self.contents[0]
    }

    /// How much temporary space it takes while it is open.
    pub fn unpacked_bytes(&self) -> u64 {
        self.unpacked_bytes
    }
}

fn add_label_fields(selection: &Selection, summary: &mut FileSummary) -> Result<()> {
    for field in selection.labels.fields().filter(|_| summary.rows > 0).collect::<Vec<_>>() {
        if summary.fields.iter().any(|own| own.key == field.key) {
            return Err(bad_input!("it has a column {} of its own, so no label can have that name", field.key));
        }
        summary.add_field(field)?;
    }
    Ok(())
}

/// Gathers what a file holds. The members for each reader are then indexed together, so that they can share rows.
struct IndexBuilder<'a> {
    selection: &'a Selection,
    gribs: Vec<Member>,
    datasets: Vec<Dataset>,
    summary: FileSummary,
    unpacked_bytes: u64,
}

impl<'a> IndexBuilder<'a> {
    fn new(selection: &'a Selection) -> Self {
        Self { selection, gribs: Vec::new(), datasets: Vec::new(), summary: FileSummary::default(), unpacked_bytes: 0 }
    }

    /// Adds the members of `input`. Its `name` goes before theirs, unless it is empty.
    fn add_input(&mut self, input: &Input, name: &str) -> Result<()> {
        let FileLabels { values: labels, time } = self.selection.labels.of_file(input.uri)?;
        self.summary.file_labels =
            labels.iter().map(|(_, value)| value.to_string()).chain(time.map(|it| it.to_string())).collect();
        let gribs_before = self.gribs.len();
        let datasets_before = self.datasets.len();
        match input.content {
            Content::File(reader) => self.add_file(reader)?,
            Content::Zarr(store) => self.add_store("", store.clone())?,
        }

        let full_name = |own: &str| [name, own].into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join("/");
        for member in &mut self.gribs[gribs_before..] {
            member.name = full_name(&member.name);
            member.labels = labels.clone();
        }
        for dataset in &mut self.datasets[datasets_before..] {
            if !self.selection.conventions.is_legacy {
                providers::era5::move_monthly_means_to_midnight(dataset)?;
            }
            dataset.name = full_name(&dataset.name);
            dataset.labels =
                self.selection.labels.with_attributes(&labels, |name| dataset.global_attributes().spelled(name));
            if let Some(time) = time {
                dataset.add_time_unless_it_has_one(time);
            }
        }
        Ok(())
    }

    fn add_file(&mut self, reader: &RangeReader) -> Result<()> {
        reader.prefetch_start(false);
        let members = archive::members(reader)?;
        if Container::of(reader)?.is_some() {
            self.unpacked_bytes += members.iter().map(|member| member.reader.size()).sum::<u64>();
        }

        let ArchiveContents { stores, files } = ArchiveContents::of(members);
        for (name, store) in stores {
            self.add_store(&name, Arc::new(store)).map_err(|error| Member::name_in_error(&name, error))?;
        }
        for member in files {
            let name = member.name.clone();
            self.add_member(member).map_err(|error| Member::name_in_error(&name, error))?;
        }
        Ok(())
    }

    fn add_store(&mut self, name: &str, store: Arc<ZarrStore>) -> Result<()> {
        self.check_engine(Format::Zarr)?;
        self.add_cf_dataset(zarr::open(name, store)?)
    }

    fn add_member(&mut self, member: Member) -> Result<()> {
        if Container::of(&member.reader)?.is_some() {
            return Err(bad_input!("archives cannot be nested, nor files compressed twice"));
        }
        let format = match detect_format(&member.reader)? {
            Detected::Supported(format) => format,
            Detected::Unsupported(cause) if must_be_data(&member) => return Err(bad_input!("{cause}")),
            Detected::Unsupported(_) => {
                self.summary.add_note(&format!("its member {} is not weather data", member.name));
                return Ok(());
            }
        };

        self.check_engine(format)?;
        match format {
            Format::Grib => self.gribs.push(member),
            Format::GeoTiff => self.datasets.push(geotiff::open(&member, self.selection)?),
            _ => self.add_cf_dataset(netcdf::open(&member)?)?,
        }
        Ok(())
    }

    fn add_cf_dataset(&mut self, mut dataset: Dataset) -> Result<()> {
        providers::rewrite_as_cf(&mut dataset)?;
        if let Some(path) = &self.selection.grid_file {
            grid_file::add_positions(&mut dataset, path)?;
        }
        self.datasets.push(dataset);
        Ok(())
    }

    fn check_engine(&self, format: Format) -> Result<()> {
        match self.selection.options.engine {
            Some(engine) if engine != format => {
                Err(bad_input!("it is {format}, but the engine that was asked for reads {engine}"))
            }
            _ => Ok(()),
        }
    }

    fn finish(self, contents: Arc<[Content]>) -> Result<FileIndex> {
        let Self { selection, gribs, datasets, summary, unpacked_bytes } = self;
        if gribs.is_empty() && datasets.is_empty() {
            return Err(bad_input!("the zip archive holds no GRIB, NetCDF, Zarr or GeoTIFF"));
        }

        let mut index = FileIndex { contents, summary, grib: None, cf: None, unpacked_bytes };
        if !gribs.is_empty() {
            index.grib = Some(GribIndex::new(gribs, selection, &mut index.summary)?);
        }
        if !datasets.is_empty() {
            index.cf = Some(CfIndex::new(datasets, selection, &mut index.summary)?);
        }
        Ok(index)
    }
}

/// Whether it is a file of its own, or has a name that promises data.
fn must_be_data(member: &Member) -> bool {
    let extension = member.name.rsplit('.').next().unwrap_or_default();
    member.name.is_empty() || DATA_EXTENSIONS.split(' ').any(|known| known.eq_ignore_ascii_case(extension))
}

/// The members of an archive, with those of each Zarr store taken together.
struct ArchiveContents {
    /// Each store with its name, the shortest name first.
    stores: Vec<(String, ZarrStore)>,
    files: Vec<Member>,
}

impl ArchiveContents {
    fn of(members: Vec<Member>) -> Self {
        let zarr_folders: HashSet<String> =
            members.iter().filter_map(|member| zarr_folder(&member.name)).map(str::to_owned).collect();

        let mut files = Vec::new();
        let mut entries_by_root = BTreeMap::<&str, Vec<_>>::new();
        for member in members {
            // Groups and arrays have markers too, so the outermost folder with one is the root of the store.
            let root = enclosing_folders(&member.name).find_map(|folder| zarr_folders.get(folder));
            match root {
                Some(root) => {
                    let key = member.name[root.len()..].to_owned();
                    entries_by_root.entry(root).or_default().push((key, member.reader));
                }
                None => files.push(member),
            }
        }

        let mut stores = Vec::new();
        for (root, entries) in entries_by_root {
            stores.push((root.trim_end_matches('/').to_owned(), ZarrStore::of_files(entries)));
        }
        stores.sort_by_key(|(name, _)| name.len());
        Self { stores, files }
    }
}

/// The folder, with its slash, that a member of this name marks as a Zarr store or a part of one.
fn zarr_folder(name: &str) -> Option<&str> {
    let (folder, file) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
    ZarrStore::is_marker(file).then_some(folder)
}

/// The folders around a member, from the outermost: for `a/b/c`, the empty one, `a/` and `a/b/`.
fn enclosing_folders(name: &str) -> impl Iterator<Item = &str> {
    std::iter::once("").chain(name.match_indices('/').map(|(slash, _)| &name[..=slash]))
}
