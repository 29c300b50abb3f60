//! The second step of a load: turning a unit into one Parquet part.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use grids::columns::{FIRST_STEP, IMPORT_TIME, URI};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use store::{AtPath, Digest};
use table::{Column, Format, SourceError, Writer};

use crate::output::staging::Staging;
use crate::plan::{Piece, Plan, PlannedSource, Unit};
use crate::sources::{Opened, Sources};
use crate::{Error, Event, Observer, Result};

/// Files are opened in batches, on all threads: this many at once, unless they are larger than this together.
const BATCH_FILES: usize = 32;
const BATCH_BYTES: u64 = 64 << 20;

/// What became of a unit.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub rows: u64,
    /// The size of the part.
    pub bytes: u64,
    /// One for each piece of the unit.
    pub outcomes: Vec<Outcome>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    /// With the digest of the piece's share of its file.
    Loaded(Digest),
    /// The part has none of the piece's rows, for this reason.
    Rejected(String),
}

/// Runs the units of one plan, on any number of threads at once.
pub(crate) struct Runner<'a> {
    plan: &'a Plan,
    sources: &'a Sources<'a>,
    observer: Observer<'a>,
    format: Format,
    /// For each source, how many of its pieces are still to come.
    pieces_left: Vec<AtomicUsize>,
}

impl<'a> Runner<'a> {
    pub fn new(plan: &'a Plan, sources: &'a Sources, observer: Observer<'a>) -> Self {
        let pieces_left: Vec<_> = plan.sources.iter().map(|_| AtomicUsize::new(0)).collect();
        for piece in plan.units.iter().flat_map(|unit| &unit.pieces) {
            pieces_left[piece.source].fetch_add(1, Relaxed);
        }
        observer(Event::Planned {
            files: plan.sources.len(),
            rows: plan.sources.iter().map(|source| source.rows).sum(),
        });
        Self { plan, sources, observer, format: Format::new(&plan.schema), pieces_left }
    }

    /// Runs the units that have no receipt yet. Each thread takes the next unit, and helps the others when none is left.
    pub fn run_all(&self, staging: &Staging, names: &[Digest]) -> Result<Vec<Receipt>> {
        let (units, next) = (&self.plan.units, AtomicUsize::new(0));
        let work = || -> Result<Vec<(usize, Receipt)>> {
            let turns = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&turn| turn < units.len());
            turns.map(|turn| Ok((turn, self.run_once(staging, &units[turn], names[turn])?))).collect()
        };
        let mut receipts = Vec::new();
        for done in rayon::broadcast(|_| work().inspect_err(|_| next.store(units.len(), Relaxed))) {
            receipts.extend(done?);
        }
        receipts.sort_by_key(|(turn, _)| *turn);
        staging.sync()?;
        Ok(receipts.into_iter().map(|(_, receipt)| receipt).collect())
    }

    /// Keeps the part of an earlier run, unless a file was rejected, which gets another chance.
    fn run_once(&self, staging: &Staging, unit: &Unit, name: Digest) -> Result<Receipt> {
        match staging.finished(name, |receipt: &Receipt| vec![receipt.bytes]) {
            Some(receipt) if receipt.outcomes.iter().all(|outcome| matches!(outcome, Outcome::Loaded(_))) => {
                self.conclude(unit, receipt.rows, Told::default());
                Ok(receipt)
            }
            _ => staging.write(name, |drafts| self.run(unit, &drafts[0].file, &drafts[0].path)),
        }
    }

    /// Writes the unit's part to `file`, which is at `path`. It does not sync it.
    ///
    /// If a file turns out to be bad, the part is begun again without it.
    pub fn run(&self, unit: &Unit, mut file: &File, path: &Path) -> Result<Receipt> {
        let mut causes: Vec<Option<String>> = vec![None; unit.pieces.len()];
        let mut told = Told::default();
        loop {
            let (places, pieces): (Vec<_>, Vec<_>) =
                unit.pieces.iter().enumerate().filter(|(place, _)| causes[*place].is_none()).unzip();
            let written = self.write(&pieces, file, &mut told);
            let is_input_suspect = matches!(written, Err(table::Error::Source(_) | table::Error::Mismatch(_)));
            let faults: Vec<_> = pieces.par_iter().map(|piece| self.fault_of(piece, is_input_suspect)).collect();
            if faults.iter().all(Option::is_none) {
                let (rows, digests) = written.map_err(|cause| Error::Write { path: path.to_owned(), cause })?;
                let mut digests = digests.into_iter();
                let mut loaded = || Outcome::Loaded(digests.next().expect("each written piece has a digest"));
                let outcomes =
                    causes.into_iter().map(|cause| cause.map_or_else(&mut loaded, Outcome::Rejected)).collect();
                self.conclude(unit, rows, told);
                return Ok(Receipt { rows, bytes: file.stream_position().at(path)?, outcomes });
            }
            for (place, fault) in places.into_iter().zip(faults) {
                causes[place] = fault;
            }
            file.set_len(0).and_then(|()| file.rewind()).at(path)?;
        }
    }

    fn conclude(&self, unit: &Unit, rows: u64, mut told: Told) {
        let mut files = 0;
        for piece in &unit.pieces {
            if self.pieces_left[piece.source].fetch_sub(1, Relaxed) == 1 {
                self.sources.release(&self.plan.sources[piece.source].object);
                files += 1;
            }
        }
        told.reach(files, rows, self.observer);
    }

    fn write(&self, pieces: &[&Piece], sink: impl Write + Send, told: &mut Told) -> table::Result<(u64, Vec<Digest>)> {
        let mut writer = Writer::new(&self.format, sink)?;
        let (mut rows, mut digests, mut rest) = (0, Vec::new(), pieces);
        while !rest.is_empty() {
            let batch = rest.split_off(..self.batch_length(rest)).expect("a batch is no longer than the rest");
            let opened: Vec<_> = batch.par_iter().map(|piece| self.open(piece)).collect();
            for (piece, opened) in batch.iter().zip(opened) {
                let (opened, digest) = opened.map_err(table::Error::Source)?;
                let provenance = provenance(self.plan, piece.source);
                for index in piece.slices.clone() {
                    let mut slice = opened.source.slice(index).map_err(|cause| table::Error::Source(cause.into()))?;
                    provenance.iter().for_each(|(key, column)| slice.push(key.clone(), column.clone()));
                    rows += slice.rows() as u64;
                    writer.push(slice)?;
                    told.reach(digests.len(), writer.rows_written(), self.observer);
                }
                digests.push(digest);
            }
        }
        writer.finish()?;
        Ok((rows, digests))
    }

    fn batch_length(&self, pieces: &[&Piece]) -> usize {
        let mut bytes = 0;
        let fitting = pieces.iter().take(BATCH_FILES).take_while(|piece| {
            bytes += self.plan.sources[piece.source].object.size;
            bytes <= BATCH_BYTES
        });
        fitting.count().max(1)
    }

    fn open(&self, piece: &Piece) -> std::result::Result<(Arc<Opened>, Digest), SourceError> {
        let PlannedSource { object, growth, .. } = &self.plan.sources[piece.source];
        let opened = self.sources.open(object, growth.from)?;
        if self.pieces_left[piece.source].load(Relaxed) > 1 {
            self.sources.keep(object, &opened);
        } else {
            self.sources.release(object);
        }
        let digest = opened.content.digest(&self.plan.share(piece))?;
        Ok((opened, digest))
    }

    /// Why the piece cannot be loaded. Unless it `is_suspect`, it has just been read without error.
    fn fault_of(&self, piece: &Piece, is_suspect: bool) -> Option<String> {
        let read_all = || -> std::result::Result<(), SourceError> {
            let (opened, _) = self.open(piece)?;
            for index in piece.slices.clone() {
                opened.source.slice(index)?.columns().try_for_each(|column| column.map(drop))?;
            }
            Ok(())
        };
        let damage = is_suspect.then(read_all).and_then(std::result::Result::err);
        // A source in several pieces is checked once, when they are tallied.
        let source = &self.plan.sources[piece.source];
        let change = (is_suspect || piece.slices.len() == source.slices)
            .then(|| source.object.check_unchanged().err())
            .flatten();
        change.map(|cause| cause.to_string()).or(damage.map(|cause| cause.to_string()))
    }
}

/// The columns that say where the rows of a source came from.
pub(crate) fn provenance(plan: &Plan, source: usize) -> Vec<(Arc<str>, Column)> {
    let source = &plan.sources[source];
    let columns = [
        (IMPORT_TIME, Some(Column::timestamp(plan.import_time.as_microsecond()))),
        (URI, Some(Column::text(&source.object.uri))),
        (FIRST_STEP, source.first_time.map(Column::timestamp)),
    ];
    columns.into_iter().filter_map(|(key, column)| Some((key.into(), column?))).collect()
}

/// The progress within a unit that the observer knows of, so that a second attempt is not counted again.
#[derive(Default)]
struct Told {
    files: usize,
    rows: u64,
}

impl Told {
    fn reach(&mut self, files: usize, rows: u64, observer: Observer) {
        let (files, rows) = (files.saturating_sub(self.files), rows.saturating_sub(self.rows));
        if files > 0 || rows > 0 {
            (self.files, self.rows) = (self.files + files, self.rows + rows);
            observer(Event::Advanced { files, rows });
        }
    }
}
