//! What an output already holds, and what that means for a file that is offered again.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use jiff::Timestamp;
use store::{Digest, Object, Share};
use table::Schema;

use super::{Extract, Growth, Request};

/// The loads of an output so far.
#[derive(Default)]
pub(crate) struct History {
    /// The columns of the latest parts.
    pub schema: Schema,
    /// For each file, its versions from the oldest to the newest.
    pub versions: HashMap<String, Vec<Version>>,
    /// The import time of the run that this one finishes, if it was interrupted.
    pub resumed: Option<Timestamp>,
}

/// One load of one file.
pub(crate) struct Version {
    /// The file as it was last seen with this content.
    pub object: Object,
    pub content: Digest,
    pub extract: Extract,
    pub growth: Growth,
    pub import_time: Timestamp,
    pub request: Arc<Request>,
}

/// How a file compares with its earlier versions.
pub(super) struct Comparison<'a> {
    /// All of them.
    pub versions: &'a [Version],
    /// Those that have the present content, and that the request does not ask to supersede.
    pub standing: Vec<&'a Version>,
    /// The content is the same but the stamp is not, as after `touch`.
    pub is_restamped: bool,
}

/// What to do with what a selection takes from a file.
#[derive(PartialEq)]
pub(super) enum Verdict {
    Load,
    Skip,
    /// Loading would repeat some rows and not others.
    Clash,
}

impl History {
    pub(super) fn compare(&self, object: &Object, request: &Request) -> io::Result<Comparison<'_>> {
        let versions = self.versions.get(&object.uri).map_or(&[][..], Vec::as_slice);
        let mut comparison = Comparison { versions, standing: Vec::new(), is_restamped: false };
        let Some(newest) = versions.last().filter(|newest| newest.object.size == object.size) else {
            return Ok(comparison);
        };
        if newest.object != *object {
            if object.open()?.digest(&Share::WHOLE)? != newest.content {
                return Ok(comparison);
            }
            comparison.is_restamped = true;
        }
        comparison.standing = self.standing(versions, request);
        Ok(comparison)
    }

    /// The versions since the content last changed other than by growing, unless the request supersedes them.
    fn standing<'a>(&self, versions: &'a [Version], request: &Request) -> Vec<&'a Version> {
        let unchanged =
            versions.chunk_by(|older, newer| older.content == newer.content || newer.growth.from.is_some()).next_back();
        let wanted_time = request.import_time.or(self.resumed.filter(|_| request.reload));
        let stands = |version: &&Version| {
            wanted_time.map_or(!request.reload, |time| {
                time == version.import_time && (!request.reload || self.resumed.is_some())
            })
        };
        unchanged.into_iter().flatten().filter(stands).collect()
    }

    /// For a store that has had times appended since it was loaded, the earlier loads, which then still stand.
    pub(super) fn before_growth(&self, object: &Object, last_time: Option<i64>, request: &Request) -> Vec<&Version> {
        let versions = self.versions.get(&object.uri).filter(|_| object.is_tree).map_or(&[][..], Vec::as_slice);
        let has_grown =
            versions.last().and_then(|newest| newest.growth.last_time).is_some_and(|before| Some(before) < last_time);
        if has_grown { self.standing(versions, request) } else { Vec::new() }
    }
}

impl Comparison<'_> {
    /// Whether the file can be skipped without a look at its headers.
    pub fn was_loaded_by(&self, request: &Request) -> bool {
        self.same_selection(request).next().is_some()
    }

    pub fn same_selection(&self, request: &Request) -> impl Iterator<Item = &&Version> {
        self.standing.iter().filter(|version| version.request.selection == request.selection)
    }

    pub fn verdict(&self, extract: &Extract) -> Verdict {
        if self.standing.iter().any(|version| version.extract == *extract) {
            Verdict::Skip
        } else if self.standing.iter().any(|version| version.overlaps(extract)) {
            Verdict::Clash
        } else {
            Verdict::Load
        }
    }
}

impl Version {
    pub(super) fn overlaps(&self, extract: &Extract) -> bool {
        self.extract.times.zip(extract.times).is_none_or(|(ours, theirs)| ours.0 <= theirs.1 && theirs.0 <= ours.1)
    }
}
