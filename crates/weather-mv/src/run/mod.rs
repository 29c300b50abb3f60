//! The second step of a load: turning a unit into one Parquet part.

mod ahead;

use std::collections::HashSet;
use std::io::{self, Seek, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use grids::columns::{FIRST_STEP, IMPORT_TIME, URI};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use store::{AtPath, CHANGED, Digest, Draft};
use table::{Column, Format, SourceError, Writer};

use self::ahead::Ahead;
use crate::output::staging::{Staging, Stated};
use crate::plan::{Piece, Plan, PlannedSource, Unit};
use crate::sources::{Opened, Sources, on_fitting_threads};
use crate::{Error, Event, Observer, Result};

/// Files are opened in batches, on all threads: this many at once, unless they are larger than this together.
const BATCH_FILES: usize = 32;
const BATCH_BYTES: u64 = 64 << 20;
/// The first bytes of remote files are fetched this many batches ahead.
const BATCHES_AHEAD: usize = 4;

/// What became of a unit.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub rows: u64,
    /// The size of the part.
    pub bytes: u64,
    /// One for each piece of the unit.
    pub outcomes: Vec<Outcome>,
}

impl Stated for Receipt {
    fn sizes(&self) -> &[u64] {
        std::slice::from_ref(&self.bytes)
    }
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
        Self { plan, sources, observer, format: plan.format(), pieces_left }
    }

    /// Runs the units, but not those that an earlier run has `begun` and finished.
    ///
    /// Each thread takes the next unit, and helps the others when none is left. Meanwhile its last part is synced or
    /// uploaded, and the first bytes of the unit that it will probably take next are fetched.
    pub fn run_all(&self, staging: &Staging, begun: &HashSet<Digest>, most_at_once: usize) -> Result<Vec<Receipt>> {
        let (units, names, next) = (&self.plan.units, &self.plan.unit_names(), AtomicUsize::new(0));
        let (is_remote, threads) =
            (self.plan.sources.iter().any(|it| it.object.is_remote()), rayon::current_num_threads().min(most_at_once));
        let work = || {
            std::thread::scope(|scope| {
                let (mut receipts, mut keeping) = (Vec::new(), None);
                let finish =
                    |task: std::thread::ScopedJoinHandle<Result<_>>| task.join().expect("keeping does not panic");
                for turn in std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&turn| turn < units.len())
                {
                    if is_remote && names.get(turn + threads).is_some_and(|name| !begun.contains(name)) {
                        scope.spawn(move || store::on_waiting_threads(|| self.fetch_start(&units[turn + threads])));
                    }
                    if begun.contains(&names[turn])
                        && let Some(receipt) = self.finished(staging, &units[turn], names[turn])?
                    {
                        receipts.push((turn, receipt));
                        continue;
                    }
                    let drafts = staging.drafts(names[turn])?;
                    let receipt = self.run(&units[turn], &drafts[0])?;
                    receipts.extend(keeping.take().map(finish).transpose()?);
                    keeping = Some(
                        scope.spawn(move || staging.keep(names[turn], drafts, &receipt).map(|()| (turn, receipt))),
                    );
                }
                receipts.extend(keeping.map(finish).transpose()?);
                Ok::<_, Error>(receipts)
            })
        };
        let mut receipts = Vec::new();
        for done in rayon::broadcast(|thread| {
            (thread.index() < threads).then(|| work().inspect_err(|_| next.store(units.len(), Relaxed)))
        }) {
            receipts.extend(done.transpose()?.into_iter().flatten());
        }
        receipts.sort_by_key(|(turn, _)| *turn);
        Ok(receipts.into_iter().map(|(_, receipt)| receipt).collect())
    }

    /// The receipt of an earlier run, unless a file was rejected, which gets another chance.
    fn finished(&self, staging: &Staging, unit: &Unit, name: Digest) -> Result<Option<Receipt>> {
        let receipt = staging.finished::<Receipt>(name)?;
        let receipt = receipt.filter(|it| it.outcomes.iter().all(|outcome| matches!(outcome, Outcome::Loaded(_))));
        Ok(receipt.inspect(|receipt| self.conclude(unit, receipt.rows, Told::default())))
    }

    /// Writes the unit's part. If a file turns out to be bad, the part is begun again without it.
    pub fn run(&self, unit: &Unit, draft: &Draft) -> Result<Receipt> {
        let (mut file, path) = (draft.file(), draft.place().path());
        let mut causes: Vec<Option<String>> = vec![None; unit.pieces.len()];
        let mut told = Told::default();
        loop {
            let (places, pieces): (Vec<_>, Vec<_>) =
                unit.pieces.iter().enumerate().filter(|(place, _)| causes[*place].is_none()).unzip();
            let written = self.write(&pieces, file, &mut told);
            self.sources.check_reachable()?;
            let is_input_suspect = matches!(written, Err(table::Error::Source(_) | table::Error::Mismatch(_)));
            let faults: Vec<_> = pieces.par_iter().map(|piece| self.fault_of(piece, is_input_suspect)).collect();
            self.sources.check_reachable()?;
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
                self.sources.close(&self.plan.sources[piece.source].object);
                self.sources.set_aside(&self.plan.sources[piece.source].object, false);
                files += 1;
            }
        }
        told.reach(files, rows, self.observer);
    }

    fn write(&self, pieces: &[&Piece], sink: impl Write + Send, told: &mut Told) -> table::Result<(u64, Vec<Digest>)> {
        let mut writer = Writer::new(&self.format, sink)?;
        let (mut rows, mut digests, mut rest) = (0, Vec::new(), pieces);
        while !rest.is_empty() {
            let (batch, opened) = self.open_batch(rest).map_err(table::Error::Source)?;
            rest = &rest[batch.len()..];
            let mut ahead = Ahead::start(self.fetches(batch, &opened));
            let digest = |(piece, opened): (&&Piece, &Arc<Opened>)| {
                opened.content.digest(&self.plan.sources[piece.source].object, &self.plan.share(piece))
            };
            let shares: io::Result<Vec<_>> = batch.par_iter().zip(&opened).map(digest).collect();
            for ((piece, opened), digest) in
                batch.iter().zip(&opened).zip(shares.map_err(|it| table::Error::Source(it.into()))?)
            {
                let provenance = provenance(self.plan, piece.source);
                for index in piece.slices.clone() {
                    ahead.advance();
                    let mut slice = opened.source.slice(index).map_err(|cause| table::Error::Source(cause.into()))?;
                    provenance.iter().for_each(|(key, column)| slice.push(key.clone(), column.clone()));
                    rows += slice.rows() as u64;
                    writer.push(slice)?;
                    told.reach(digests.len(), writer.rows_written(), self.observer);
                }
                digests.push(digest);
                self.sources.set_aside(&self.plan.sources[piece.source].object, true);
            }
        }
        writer.finish()?;
        Ok((rows, digests))
    }

    /// Opens the first batch of `pieces`, and asks for the first bytes of the next few.
    fn open_batch<'p>(
        &self,
        pieces: &'p [&'p Piece],
    ) -> std::result::Result<(&'p [&'p Piece], Vec<Arc<Opened>>), SourceError> {
        let (batch, mut are_at_hand) = (self.batches(pieces, 1), true);
        for (index, piece) in self.batches(pieces, BATCHES_AHEAD).iter().enumerate() {
            let source = &self.plan.sources[piece.source];
            let is_at_hand = self.sources.fetch_for_run(&source.object, piece.slices.len() == source.slices);
            are_at_hand &= is_at_hand || index >= batch.len();
        }
        let open_all = || batch.par_iter().map(|piece| self.open(piece)).collect::<std::result::Result<_, _>>();
        Ok((batch, on_fitting_threads(are_at_hand, open_all)?))
    }

    /// As many of `pieces` as make `count` batches.
    fn batches<'p>(&self, pieces: &'p [&'p Piece], count: usize) -> &'p [&'p Piece] {
        let mut bytes = 0;
        let fitting = pieces.iter().take(count * BATCH_FILES).take_while(|piece| {
            let PlannedSource { object, values, is_packed, .. } = &self.plan.sources[piece.source];
            bytes += if object.is_remote() && !is_packed { object.size.min(4 * values) } else { object.size };
            bytes <= count as u64 * BATCH_BYTES
        });
        &pieces[..fitting.count().max(1)]
    }

    /// Each step starts to fetch one more slice, and gives its size.
    fn fetches(&self, pieces: &[&Piece], opened: &[Arc<Opened>]) -> impl Iterator<Item = u64> {
        let remote = pieces.iter().zip(opened).filter(|(piece, _)| self.plan.sources[piece.source].object.is_remote());
        remote.flat_map(|(piece, opened)| piece.slices.clone().map(|index| opened.source.prefetch(index)))
    }

    fn fetch_start(&self, unit: &Unit) {
        let is_due = |source: usize| !self.plan.sources[source].is_packed && self.pieces_left[source].load(Relaxed) > 0;
        let pieces: Vec<_> = unit.pieces.iter().filter(|piece| is_due(piece.source)).collect();
        if !pieces.is_empty()
            && let Ok((batch, opened)) = self.open_batch(&pieces)
        {
            Ahead::start(self.fetches(batch, &opened));
        }
    }

    fn open(&self, piece: &Piece) -> std::result::Result<Arc<Opened>, SourceError> {
        let PlannedSource { object, growth, slices, rows, .. } = &self.plan.sources[piece.source];
        let opened = self.sources.open(object, growth.from)?;
        if self.pieces_left[piece.source].load(Relaxed) > 1 {
            self.sources.keep(object, &opened);
        } else {
            self.sources.close(object);
        }
        let outline = opened.source.outline();
        if (outline.slices, outline.rows) == (*slices, *rows) { Ok(opened) } else { Err(CHANGED.into()) }
    }

    /// Why the piece cannot be loaded. Unless it `is_suspect`, it has just been read without error.
    fn fault_of(&self, piece: &Piece, is_suspect: bool) -> Option<String> {
        let read_all = || -> std::result::Result<(), SourceError> {
            let opened = self.open(piece)?;
            opened.content.digest(&self.plan.sources[piece.source].object, &self.plan.share(piece))?;
            for index in piece.slices.clone() {
                opened.source.slice(index)?.columns().try_for_each(|column| column.map(drop))?;
            }
            Ok(())
        };
        let damage = is_suspect.then(read_all).and_then(std::result::Result::err);
        // A source in several pieces is checked once, when they are tallied.
        let source = &self.plan.sources[piece.source];
        let change = (is_suspect || piece.slices.len() == source.slices)
            .then(|| self.sources.check_unchanged(source).err())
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
