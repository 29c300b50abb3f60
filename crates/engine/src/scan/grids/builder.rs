//! Unites the columns of many files into the schema of one scan.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use grids::{Conformed, FileSummary, LongitudeRange, columns, conform_units};
use jiff::Timestamp;
use store::{FileMeta, Listing};
use table::{Field, Role, Schema, SchemaError};

use super::{GridScan, GridSource, OpenFile, OpenFiles, read_headers};
use crate::{Error, Event, Notice, Observer, Result, Summary, suggestions};

/// A scan, and what else the headers have told.
pub(crate) struct Headers {
    pub scan: GridScan,
    /// All but the figures of what will be written.
    pub summary: Summary,
    /// The keys of the variables and positions that the sources have, each with the first source that has it.
    pub variables: BTreeMap<Arc<str>, usize>,
}

impl Headers {
    /// Reads the headers of all listed files. Each file that has rows is given to `visit` while it is open.
    pub fn read(
        listing: &Listing,
        files: Arc<OpenFiles>,
        observer: Observer,
        visit: impl Fn(&FileMeta, &Arc<OpenFile>) -> grids::Result<()> + Sync,
    ) -> Result<Self> {
        let mut builder = ScanBuilder::new(listing, files.clone(), None, Schema::default(), observer)?;
        let examine = |file: &FileMeta| {
            let opened = files.open(file)?;
            files.drop_fetched(file);
            if opened.scan.summary().rows > 0 {
                visit(file, &opened)?;
            }
            Ok((GridSource::of(file, &opened, &files.selection.conventions)?, opened.scan.summary().clone()))
        };
        let accept = |file: &FileMeta, finding: std::result::Result<(GridSource, FileSummary), Notice>| match finding {
            Ok((source, summary)) => builder.add_or_reject(source, summary, &file.uri),
            Err(notice) => {
                builder.reject(notice);
                Ok(())
            }
        };
        read_headers(&listing.files, &files, observer, |_| false, examine, accept)?;
        builder.check_selection()?;
        Ok(builder.finish())
    }

    /// Takes sources out of the scan. They must have no column that the others lack.
    pub fn retain_sources(&mut self, is_kept: &[bool]) {
        for first_source in self.variables.values_mut() {
            *first_source = is_kept[..*first_source].iter().filter(|&&is_kept| is_kept).count();
        }
        let mut is_kept = is_kept.iter();
        for source in self.scan.sources.extract_if(.., |_| is_kept.next() == Some(&false)) {
            self.scan.files.close(&source.file);
            self.scan.files.drop_fetched(&source.file);
        }
    }
}

/// Why a file cannot join a scan.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unfit {
    #[error(transparent)]
    Columns(#[from] SchemaError),
    /// A column cannot get the units that the user has asked for.
    #[error("{0}")]
    Units(String),
}

/// Gathers files, in their order, into [`Headers`].
pub(crate) struct ScanBuilder<'a> {
    pub headers: Headers,
    /// The columns that the scan had before any file.
    first_schema: Schema,
    observer: Observer<'a>,
    /// The columns of the file before, which the next one usually has too.
    last_fields: Vec<Field>,
    /// What those have become.
    last_conformed: Arc<[grids::ColumnChange]>,
    /// The columns that are asked for in certain units, and that some file has.
    converted: BTreeSet<String>,
    /// The variables of all files, selected or not.
    known_variables: BTreeSet<String>,
    /// The selected variables that some file has.
    found_variables: BTreeSet<String>,
    notes: BTreeSet<String>,
}

impl<'a> ScanBuilder<'a> {
    /// Starts a scan that has the columns of `schema`. Its `import_time` is now by default.
    pub fn new(
        listing: &Listing,
        files: Arc<OpenFiles>,
        import_time: Option<Timestamp>,
        mut schema: Schema,
        observer: Observer<'a>,
    ) -> Result<Self> {
        let now = || Timestamp::from_microsecond(Timestamp::now().as_microsecond()).expect("now is a time");
        let import_time = import_time.unwrap_or_else(now);
        schema.unite(&columns::provenance()).map_err(|error| Error::Selection(error.to_string()))?;
        let first_schema = schema.clone();
        let conventions = files.selection.conventions.clone();
        let headers = Headers {
            scan: GridScan {
                files,
                import_time,
                schema,
                conventions,
                sources: Vec::new(),
                earlier_files: Vec::new(),
                open_inputs: Default::default(),
            },
            summary: Summary { import_time, ..Summary::default() },
            variables: BTreeMap::new(),
        };
        let mut builder = Self {
            headers,
            observer,
            first_schema,
            last_fields: Vec::new(),
            last_conformed: Arc::default(),
            converted: BTreeSet::new(),
            known_variables: BTreeSet::new(),
            found_variables: BTreeSet::new(),
            notes: BTreeSet::new(),
        };
        builder.report_listing(listing);
        Ok(builder)
    }

    fn report_listing(&mut self, listing: &Listing) {
        (self.observer)(Event::Listed { files: listing.files.len() });
        for (uri, cause) in &listing.unreadable {
            self.reject(Notice::new(uri, cause));
        }
        if let [first, others @ ..] = &listing.unfinished[..] {
            let others = if others.is_empty() { String::new() } else { format!(", as are {} more", others.len()) };
            let note = format!(
                "it is named like an unfinished download and is passed over{others}; name it exactly to load it"
            );
            self.add_note(first, note);
        }
    }

    pub fn reject(&mut self, notice: Notice) {
        (self.observer)(Event::Rejected(&notice));
        self.headers.summary.rejected.push(notice);
    }

    /// Counts a file that the table already holds.
    pub fn skip(&mut self) {
        self.headers.summary.files_skipped += 1;
        let selection = &self.headers.scan.files.selection;
        self.found_variables.extend(selection.variables.iter().cloned());
    }

    /// Adds a file as the next source, or counts it as outside the selection if it has no rows.
    pub fn add(&mut self, mut source: GridSource, mut summary: FileSummary) -> std::result::Result<(), Unfit> {
        if source.rows > 0 && summary.fields != self.last_fields {
            let Conformed { fields, changes, notes, found } = self.conform(&summary.fields)?;
            self.unite_columns(&fields)?;
            summary.notes.extend(notes);
            self.converted.extend(found);
            self.last_conformed = changes.into();
            self.last_fields = summary.fields;
        }
        source.changes = self.last_conformed.clone();
        for note in summary.notes {
            self.add_note(&source.file.uri, note);
        }
        self.known_variables.extend(summary.variables);
        self.found_variables.extend(summary.found);

        if source.rows > 0 {
            self.headers.scan.sources.push(source);
            return Ok(());
        }
        self.headers.summary.files_outside += 1;
        self.headers.summary.fields_read += source.fields_read;
        let reason = summary.left_out.unwrap_or_else(|| "it has none of the selected variables".to_owned());
        self.headers.summary.outside.push(Notice::new(&source.file.uri, reason));
        Ok(())
    }

    /// Units that cannot be had fail the whole scan, because the user must ask for others.
    fn add_or_reject(&mut self, source: GridSource, summary: FileSummary, uri: &str) -> Result<()> {
        match self.add(source, summary) {
            Err(Unfit::Units(cause)) => return Err(Error::Selection(format!("{uri}: {cause}"))),
            Err(cause) => self.reject(Notice::new(uri, cause)),
            Ok(()) => {}
        }
        Ok(())
    }

    fn conform(&self, fields: &[Field]) -> std::result::Result<Conformed, Unfit> {
        let GridScan { schema, conventions, .. } = &self.headers.scan;
        if conventions.is_legacy {
            return Ok(Conformed {
                fields: fields.to_vec(),
                notes: schema.other_units(fields),
                ..Conformed::default()
            });
        }
        conform_units(fields, schema, conventions).map_err(Unfit::Units)
    }

    /// Takes all sources out, with their columns, so that they can be added again in groups.
    pub fn take_sources(&mut self) -> Vec<GridSource> {
        self.headers.scan.schema = self.first_schema.clone();
        self.headers.variables.clear();
        self.last_fields.clear();
        std::mem::take(&mut self.headers.scan.sources)
    }

    fn unite_columns(&mut self, fields: &[Field]) -> std::result::Result<(), SchemaError> {
        let Headers { scan, variables, .. } = &mut self.headers;
        scan.schema.unite(fields)?;
        for field in fields.iter().filter(|field| matches!(field.role, Role::Variable | Role::Position)) {
            variables.entry(field.key.clone()).or_insert(scan.sources.len());
        }
        Ok(())
    }

    /// A note is given once, with the first file that it is true of.
    fn add_note(&mut self, uri: &str, note: String) {
        if self.notes.insert(note.clone()) {
            self.headers.summary.notes.push(Notice::new(uri, note));
        }
    }

    /// Fails if a selected variable is in no file, or if no file has any selected row.
    pub fn check_selection(&self) -> Result<()> {
        let Headers { scan, summary, .. } = &self.headers;
        let selected = scan.files.selection.variables.iter();
        let unknown: Vec<_> = selected.filter(|name| !self.found_variables.contains(*name)).cloned().collect();
        if !unknown.is_empty() && !self.known_variables.is_empty() {
            let known: Vec<_> = self.known_variables.iter().map(String::as_str).collect();
            return Err(Error::Selection(format!("no input has {}", suggestions::unknown_variables(&unknown, &known))));
        }
        self.check_converted_columns()?;
        let is_unknown =
            |name: &&String| !scan.sources.is_empty() && scan.schema.columns().iter().all(|it| it.name != **name);
        let unknown: Vec<_> = scan.files.selection.periods.accumulations.keys().filter(is_unknown).cloned().collect();
        if !unknown.is_empty() {
            let known: Vec<_> = scan.schema.columns().iter().map(|column| column.name.as_str()).collect();
            return Err(Error::Selection(format!(
                "--accumulation: no input has {}",
                suggestions::unknown_variables(&unknown, &known)
            )));
        }
        if scan.sources.is_empty() && summary.files_skipped == 0 && summary.files_outside > 0 {
            let why = summary.outside.first().map(|Notice { uri, message }| format!("; in {uri}, {message}"));
            return Err(Error::Selection(format!("the selection matches no rows{}", why.unwrap_or_default())));
        }
        Ok(())
    }

    /// Fails if units are asked for a column that neither the table nor a file has, or that the table has in others.
    fn check_converted_columns(&self) -> Result<()> {
        let GridScan { schema, conventions, sources, .. } = &self.headers.scan;
        let fields: Vec<_> = schema.columns().iter().map(|column| column.field.clone()).collect();
        let in_table = conform_units(&fields, schema, conventions).map_err(Error::Selection)?.found;
        let is_missing = |name: &&str| !self.converted.contains(*name) && !in_table.iter().any(|found| found == name);
        let missing: Vec<_> = conventions.converted_columns().filter(is_missing).map(str::to_owned).collect();
        if missing.is_empty() || sources.is_empty() {
            return Ok(());
        }
        let known: Vec<_> = schema.columns().iter().map(|column| column.name.as_str()).collect();
        Err(Error::Selection(format!("--units: no input has {}", suggestions::unknown_variables(&missing, &known))))
    }

    pub fn finish(mut self) -> Headers {
        let GridScan { conventions, sources, .. } = &mut self.headers.scan;
        // Files that disagree get the range that sorts first, which is that from −180 to 180.
        let needed: Option<LongitudeRange> =
            sources.iter().flat_map(|source| source.longitude_ranges.first()).min().copied();
        conventions.longitude_range = conventions.longitude_range.or(needed);
        self.headers.summary.schema = self.headers.scan.schema.clone();
        self.headers
    }
}
