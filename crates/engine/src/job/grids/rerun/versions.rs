//! Finds the earlier loads of a file. This is where a file that has changed, moved or been copied is recognised.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::sync::OnceLock;

use grids::{Dates, Fingerprint, Selection};
use store::{Content, Digest, FileMeta, Share};

use super::earlier::{Earlier, growth_of};
use crate::job::grids::copies;
use crate::log::{Origin, Snapshot, Source, SourceId, SourceTimes, Version, ZarrGrowth};
use crate::scan::grids::{OpenFile, OpenFiles};

pub(super) struct VersionFinder<'a> {
    pub snapshot: &'a Snapshot,
    files: &'a OpenFiles,
    /// The URIs of the files that were loaded from web servers with a query, by the rest of their URLs.
    urls: OnceLock<HashMap<&'a str, Vec<&'a str>>>,
    /// The sample and the id of each source that gave rows, in order.
    samples: OnceLock<Vec<(u64, SourceId)>>,
}

impl<'a> VersionFinder<'a> {
    pub fn new(snapshot: &'a Snapshot, files: &'a OpenFiles) -> Self {
        Self { snapshot, files, urls: OnceLock::new(), samples: OnceLock::new() }
    }

    /// What the log says of the file. Its `content` is asked for only if nothing else tells whether it has changed.
    pub fn recorded(&self, file: &FileMeta, content: impl FnOnce() -> io::Result<Content>) -> io::Result<Earlier<'a>> {
        let mut earlier = Earlier::default();
        let mut older = self.snapshot.versions_of(&file.uri);
        if older.is_empty() {
            older = self.versions_under_another_token(file);
        }
        let Some(newest) = older.last().map(|version| version.source) else { return Ok(earlier) };
        let is_same_name = newest.file.uri == file.uri;

        let mut unchanged = Vec::new();
        if has_content_of(newest, file, content)? {
            let last_change = older.iter().rposition(|version| version.source.content != newest.content);
            unchanged = older.split_off(last_change.map_or(0, |index| index + 1));
            earlier.is_touched = is_same_name && newest.file != *file;
        } else if !is_same_name {
            return Ok(earlier);
        }

        for version in older {
            match self.original_of(&version) {
                Some(original) => earlier.former_originals.push(original),
                None => earlier.other.push(version),
            }
        }
        self.add_unchanged(&mut earlier, &unchanged);
        if file.is_zarr {
            let known: Vec<_> = earlier.other.iter().chain(&earlier.same).copied().collect();
            for loads in by_selection(known) {
                if earlier.same.iter().any(|version| version.id == loads[loads.len() - 1].id) {
                    earlier.add_intact(&loads);
                }
            }
        }
        Ok(earlier)
    }

    /// Adds the records that have the file's present content, and the loads of that content under other names.
    fn add_unchanged(&self, earlier: &mut Earlier<'a>, unchanged: &[Version<'a>]) {
        for version in unchanged {
            match self.original_of(version) {
                Some(original) => self.add_original(earlier, original),
                None => earlier.add_same([*version]),
            }
        }
        let Some(first) = earlier.same.first().copied() else { return };
        let is_later_twin = |version: &Version| {
            let is_elsewhere = version.source.file.uri != first.source.file.uri;
            version.id > first.id && is_elsewhere && copies::are_equal(version.source, first.source)
        };
        earlier.add_same(self.with_sample(first.source.sample).filter(is_later_twin));
    }

    /// Adds what only the file's headers, or a look at other files, can tell.
    pub fn complete(
        &self,
        earlier: &mut Earlier<'a>,
        file: &FileMeta,
        opened: &OpenFile,
        sample: Option<u64>,
    ) -> grids::Result<()> {
        let mut of_originals_that_remain = Vec::new();
        for original in std::mem::take(&mut earlier.former_originals) {
            let loads = if self.has_moved(&original)? { &mut earlier.other } else { &mut of_originals_that_remain };
            loads.extend(self.loads_like(&original));
        }
        earlier.other.sort_by_key(|version| version.id);
        earlier.other.dedup_by_key(|version| version.id);
        if file.is_zarr {
            self.add_intact_loads(earlier, of_originals_that_remain, opened)?;
        }

        // A file that supersedes rows must load, even if another file has the same content.
        let times = SourceTimes::of(opened.scan.summary());
        if earlier.same.is_empty()
            && sample.is_some()
            && !earlier.other.iter().any(|version| version.overlaps(&times.ranges()))
        {
            let is_unlabelled = opened.scan.summary().file_labels.is_empty();
            let old_sample = Source::old_sample(file.size, times.span).filter(|_| is_unlabelled);
            let mut alike: Vec<_> = self.with_sample(old_sample).chain(self.with_sample(sample)).collect();
            alike.retain(|version| version.source.file.uri != file.uri);
            earlier.new_original = self.find_original(file, opened, &alike)?;
            if let Some(original) = earlier.new_original {
                self.add_original(earlier, original);
            }
        }
        Ok(())
    }

    fn original_of(&self, version: &Version) -> Option<Version<'a>> {
        let Origin::CopyOf(id) = version.source.origin else { return None };
        self.snapshot.version(id)
    }

    fn add_original(&self, earlier: &mut Earlier<'a>, original: Version<'a>) {
        let times = original.source.times.ranges();
        let corrects_it = |later: &Version| {
            let has_other_content = later.source.content != original.source.content;
            later.id > original.id && !later.is_copy() && has_other_content && later.overlaps(&times)
        };
        earlier.is_outdated_copy |= self.snapshot.versions_of(&original.source.file.uri).iter().any(corrects_it);

        let loads = self.loads_like(&original);
        if !original.source.file.is_zarr {
            return earlier.add_same(loads);
        }
        for loads in by_selection(loads) {
            if loads.iter().any(|version| version.id == original.id) {
                earlier.add_intact(&loads);
            }
        }
    }

    /// The loads of the same file that had its content. Those of a Zarr store include the ones before it grew.
    fn loads_like(&self, original: &Version) -> Vec<Version<'a>> {
        let Source { file, content, .. } = original.source;
        let mut loads = self.snapshot.versions_of(&file.uri);
        loads.retain(|it| {
            !it.is_copy() && if file.is_zarr { it.id <= original.id } else { it.source.content == *content }
        });
        loads
    }

    fn with_sample(&self, sample: Option<u64>) -> impl Iterator<Item = Version<'a>> {
        let samples = self.samples.get_or_init(|| {
            let with_rows = self.snapshot.versions().filter(|version| !version.is_copy());
            let mut samples: Vec<_> = with_rows.filter_map(|it| Some((it.source.sample?, it.id))).collect();
            samples.sort_unstable();
            samples
        });
        let first = samples.partition_point(|&(own, _)| Some(own) < sample);
        let matching = samples[first..].iter().take_while(move |&&(own, _)| Some(own) == sample);
        matching.filter_map(|&(_, id)| self.snapshot.version(id))
    }

    /// The newest of the sources that look `alike` whose content the file has.
    fn find_original(
        &self,
        file: &FileMeta,
        opened: &OpenFile,
        alike: &[Version<'a>],
    ) -> grids::Result<Option<Version<'a>>> {
        let of_equal_size = || alike.iter().rev().filter(|version| version.source.file.size == file.size);
        if let Some(original) = of_equal_size().find(|version| copies::have_one_etag(&version.source.file, file)) {
            return Ok(Some(*original));
        }
        if of_equal_size().any(|version| version.source.true_content().is_some()) {
            let content = digest_of(file, opened.index.content())?;
            if let Some(original) = of_equal_size().find(|version| version.source.true_content() == Some(content)) {
                return Ok(Some(*original));
            }
        }
        if file.is_zarr { self.find_original_store(opened, alike) } else { Ok(None) }
    }

    /// The same by fingerprints, for a Zarr store that is remote or that has grown.
    fn find_original_store(&self, opened: &OpenFile, alike: &[Version<'a>]) -> grids::Result<Option<Version<'a>>> {
        let selection = &self.files.selection;
        let mut fingerprints = HashMap::<_, Fingerprint>::new();
        for version in alike.iter().rev().filter(|version| self.selection_of(version) == **selection) {
            let ZarrGrowth { last_time, fingerprint: Some(theirs) } = growth_of(version) else { continue };
            let ours = match fingerprints.entry(last_time) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(opened.scan.fingerprint(last_time)?),
            };
            // A fingerprint covers only what is selected, in which two different stores may agree.
            if ours.matches(&theirs) && (selection.takes_everything() || self.has_moved(version)?) {
                return Ok(Some(*version));
            }
        }
        Ok(None)
    }

    /// Whether the content that was loaded is no longer at its URI.
    fn has_moved(&self, original: &Version) -> grids::Result<bool> {
        let Source { file, content, .. } = original.source;
        let newest = self.snapshot.versions_of(&file.uri).pop();
        if !file.is_zarr && newest.is_some_and(|newest| newest.source.content != *content) {
            return Ok(true);
        }
        if file.is_zarr && file.is_remote() {
            return match OpenFile::of(file, &self.files.selection) {
                Err(grids::Error::BadInput(_)) => Ok(true),
                opened => opened.map(|_| false),
            };
        }
        let now = store::find_again(file).map_err(|cause| grids::Error::Environment(cause.to_string()))?;
        Ok(now.is_none_or(|now| !file.is_zarr && now.size != file.size))
    }

    /// Finds those earlier loads of a Zarr store, and those of its originals, whose values it still has.
    fn add_intact_loads(
        &self,
        earlier: &mut Earlier<'a>,
        mut candidates: Vec<Version<'a>>,
        now: &OpenFile,
    ) -> grids::Result<()> {
        let summary = now.scan.summary();
        let times = SourceTimes::of(summary).ranges();
        candidates.extend(earlier.other.iter().chain(&earlier.same));
        for loads in by_selection(candidates) {
            let newest = &loads[loads.len() - 1];
            let selection = self.selection_of(newest);
            let ZarrGrowth { last_time: until, fingerprint } = growth_of(newest);
            let is_intact = match fingerprint {
                _ if earlier.same.iter().any(|version| version.id == newest.id) => true,
                Some(fingerprint) if selection == *self.files.selection => now.scan.still_has(until, fingerprint)?,
                Some(_) if !loads.iter().any(|version| version.overlaps(&times)) => false,
                Some(fingerprint) => now.scan_with(&self.files.selection, &selection)?.still_has(until, fingerprint)?,
                // Format 1 tells only how far the store had grown.
                None => until.is_some() && until < summary.last_time,
            };
            if is_intact {
                earlier.add_intact(&loads);
            }
            if is_intact && fingerprint.is_none() {
                earlier.note = Some("its earlier times have no fingerprint, and are taken to be unchanged".to_owned());
            }
        }
        Ok(())
    }

    /// The selection of a version, with its dates.
    fn selection_of(&self, version: &Version) -> Selection {
        let mut selection = self.snapshot.selection_of(version.load).map(|it| Selection::clone(it)).unwrap_or_default();
        selection.dates = version.load.dates;
        selection.conventions = self.files.selection.conventions.clone();
        // The file of its regions may be gone. Means have the fingerprint of the whole grid, whatever their regions.
        if selection.regions == self.files.selection.regions {
            selection.regions.clone_from(&self.files.selection.regions);
        } else if selection.regions.take_if(|regions| !regions.keep_cells).is_some() {
            selection.area = None;
        }
        selection
    }

    /// The versions of a file at the same URL but for its query, which may be this file under a new token.
    fn versions_under_another_token(&self, file: &FileMeta) -> Vec<Version<'a>> {
        let without_query = |uri: &'a str| uri.split('#').next().unwrap_or(uri);
        let Some((url, _)) = file.uri.split_once('#').filter(|_| store::is_web(&file.uri)) else { return Vec::new() };
        let urls = self.urls.get_or_init(|| {
            let mut urls = HashMap::<_, Vec<_>>::new();
            let uris = self.snapshot.versions().map(|version| version.source.file.uri.as_str());
            for uri in uris.filter(|uri| store::is_web(uri)) {
                urls.entry(without_query(uri)).or_default().push(uri);
            }
            urls
        });
        let is_alike = |newest: &Version| newest.source.file.size == file.size && newest.source.file.etag == file.etag;
        let mut candidates = urls.get(url).into_iter().flatten().map(|uri| self.snapshot.versions_of(uri));
        candidates.find(|versions| versions.last().is_some_and(is_alike)).unwrap_or_default()
    }
}

/// Groups loads by their selection and dates. Each group is in the order of commits.
fn by_selection(mut versions: Vec<Version>) -> Vec<Vec<Version>> {
    let key = |version: &Version| {
        let Dates { start, end, .. } = version.load.dates;
        (version.load.selection, start, end)
    };
    versions.sort_by_key(|version| (key(version), version.id));
    versions.dedup_by_key(|version| version.id);
    versions.chunk_by(|a, b| key(a) == key(b)).map(<[_]>::to_vec).collect()
}

pub(crate) fn has_content_of(
    known: &Source,
    file: &FileMeta,
    content: impl FnOnce() -> io::Result<Content>,
) -> io::Result<bool> {
    // A Zarr store in a bucket has neither a size nor an etag.
    if known.file.size != file.size || file.is_zarr && file.is_remote() {
        return Ok(false);
    }
    if known.file == *file {
        return Ok(true);
    }
    match known.true_content() {
        Some(digest) => Ok(digest_of(file, &content()?)? == digest),
        None => Ok(known.file.etag == file.etag),
    }
}

fn digest_of(file: &FileMeta, content: &Content) -> io::Result<Digest> {
    match content {
        Content::File(reader) => Digest::of_content(reader, &Share::WHOLE),
        Content::Zarr(_) => content.digest(file, &Share::WHOLE),
    }
}
