//! Tells that two files have the same content, and keeps one job from loading both.
//!
//! Equal samples make two files worth comparing. Only equal digests of all their bytes, or equal etags in buckets, make
//! them copies.

use std::collections::HashMap;

use grids::columns::TIME_LABEL;
use rayon::prelude::*;
use store::{Content, Digest, FileMeta, Share};

use super::NewVersion;
use crate::log::{Origin, Snapshot, Source, SourceId};
use crate::scan::grids::{GridSource, Headers, OpenFile, OpenFiles};

const SAMPLED_BYTES: usize = 2048;

/// See [`Source::sample`]. That of a Zarr store stays the same while the store grows.
pub(super) fn sample_of(file: &FileMeta, opened: &OpenFile) -> grids::Result<Option<u64>> {
    let summary = opened.scan.summary();
    let has_time_labels = summary.fields.iter().any(|field| &*field.key == TIME_LABEL);
    if summary.first_time.is_none() && !has_time_labels {
        return Ok(None);
    }
    let digest = match opened.index.content() {
        Content::File(reader) => {
            let start = Digest::of_bytes(&reader.read_up_to(0, SAMPLED_BYTES)?);
            Digest::of_json(&(file.size, start, summary.first_time, summary.last_time, &summary.file_labels))
        }
        Content::Zarr(_) => Digest::of_json(&(summary.first_time, &summary.variables, &summary.file_labels)),
    };
    Ok(Some(digest.short()))
}

/// Only a bucket's etags tell content apart. A web server's or a disk's may be no more than a time.
fn has_telling_etag(file: &FileMeta) -> bool {
    file.is_remote() && !store::is_web(&file.uri) && !file.is_zarr && !file.etag.is_empty()
}

pub(super) fn have_one_etag(a: &FileMeta, b: &FileMeta) -> bool {
    has_telling_etag(a) && has_telling_etag(b) && a.etag == b.etag
}

/// The digests of which any one shows that another file with the same sample has the same content.
pub(super) fn proofs(file: &FileMeta, content: Digest) -> impl Iterator<Item = Digest> + use<> {
    let of_etag = file.stand_in();
    let of_bytes = Some(content).filter(|&content| content != of_etag);
    has_telling_etag(file).then_some(of_etag).into_iter().chain(of_bytes)
}

/// Whether two sources with the same sample have the same content.
pub(super) fn are_equal(a: &Source, b: &Source) -> bool {
    have_one_etag(&a.file, &b.file)
        || a.content == b.content && a.true_content().is_some() && b.true_content().is_some()
}

/// The files that are known as copies of each source. `new` are the records of those that the table does not have yet.
pub(super) fn by_original<'a>(snapshot: &'a Snapshot, new: &'a [Source]) -> HashMap<SourceId, Vec<&'a FileMeta>> {
    let mut copies = HashMap::<_, Vec<_>>::new();
    for source in snapshot.versions().map(|version| version.source).chain(new) {
        if let Origin::CopyOf(original) = source.origin {
            copies.entry(original).or_default().push(&source.file);
        }
    }
    copies
}

/// Leaves one of each set of equal sources in the scan, and makes the others its copies.
///
/// Returns the URI of each copy, with that of its original.
pub(super) fn take_out_copies(headers: &mut Headers, versions: &mut Vec<NewVersion>) -> Vec<(String, String)> {
    let sources = &headers.scan.sources;
    let mut is_kept = vec![true; sources.len()];
    let mut pairs = Vec::new();
    for (copy, original) in find_copies(sources, versions, &headers.scan.files) {
        let supersedes = std::mem::take(&mut versions[copy].supersedes);
        versions[original].supersedes.extend(supersedes);
        versions[original].copies.push(sources[copy].file.clone());
        is_kept[copy] = false;
        pairs.push((sources[copy].file.uri.clone(), sources[original].file.uri.clone()));
    }

    if !pairs.is_empty() {
        headers.retain_sources(&is_kept);
        let mut is_kept = is_kept.into_iter();
        versions.retain(|_| is_kept.next() == Some(true));
    }
    pairs
}

/// The index of each copy, with that of its original.
fn find_copies(sources: &[GridSource], versions: &[NewVersion], files: &OpenFiles) -> Vec<(usize, usize)> {
    let look = |index: usize| (versions[index].sample, sources[index].file.size);
    // The original is one that the table knows, or else the one whose name is shortest, as `a.nc` beside `a (1).nc`.
    let rank = |index: usize| (versions[index].supersedes.is_empty(), sources[index].file.uri.len(), index);
    let mut sampled: Vec<_> = (0..sources.len()).filter(|&index| versions[index].sample.is_some()).collect();
    sampled.sort_by_key(|&index| (look(index), rank(index)));
    let groups = sampled.chunk_by(|&a, &b| look(a) == look(b)).filter(|group| group.len() > 1);
    let suspects: Vec<_> = groups.flatten().copied().collect();

    // A file that cannot be read is no copy, and is rejected when it is loaded.
    let proofs_of = |&index: &usize| {
        let file = &sources[index].file;
        let content = files.content(file).and_then(|content| content.digest(file, &Share::WHOLE));
        content.map(|content| proofs(file, content).collect()).unwrap_or_default()
    };
    let all_proofs: Vec<Vec<_>> = suspects.par_iter().map(proofs_of).collect();

    let mut originals = HashMap::new();
    let mut copies = Vec::new();
    for (index, proofs) in suspects.into_iter().zip(all_proofs) {
        match proofs.iter().find_map(|&proof| originals.get(&(look(index), proof))) {
            Some(&original) => copies.push((index, original)),
            None => originals.extend(proofs.into_iter().map(|proof| ((look(index), proof), index))),
        }
    }
    copies
}
