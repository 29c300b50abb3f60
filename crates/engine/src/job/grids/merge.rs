//! Plans `--merge`: files that share rows load as one source.
//!
//! When such a file is new or has changed, all its rows are made again. So the files that the table already has on
//! those rows, which are called its partners here, load again with it.

use std::collections::{HashMap, HashSet};

use grids::TimeRanges;
use rayon::prelude::*;
use store::{FileMeta, Share};

use super::rerun::{Decision, PlannedFile, Rerun};
use super::{NewVersion, copies};
use crate::log::{Deletion, Snapshot, Source, SourceId, SourceTimes, Version};
use crate::scan::grids::{GridSource, OpenFiles, groups_sharing_keys};

/// The new files and the partners that share rows.
pub(super) struct Group<'a> {
    new: Vec<(GridSource, NewVersion)>,
    partners: Vec<Version<'a>>,
}

impl Group<'_> {
    /// The URIs of its new files.
    pub fn uris(&self) -> impl Iterator<Item = &str> {
        self.new.iter().map(|(source, _)| source.file.uri.as_str())
    }
}

/// Groups the new `sources`, with the partners that they have in the table.
pub(super) fn groups(sources: Vec<GridSource>, versions: Vec<NewVersion>, snapshot: &Snapshot) -> Vec<Group<'_>> {
    let superseded: HashSet<_> = versions.iter().flat_map(|version| &version.supersedes).map(|it| it.source).collect();
    let is_current = |version: &Version| {
        let times = version.source.times.ranges();
        let is_deleted = |(_, deletion): &(u32, Deletion)| {
            deletion.sources.contains(version.id) && deletion.times.as_ref().is_none_or(|gone| gone.covers(&times))
        };
        if snapshot.deletions.iter().any(is_deleted) {
            return false;
        }
        let later = snapshot.versions_of(&version.source.file.uri).into_iter().filter(|it| it.id > version.id);
        !superseded.contains(&version.id) && !later.filter(|it| !it.is_copy()).any(|it| it.overlaps(&times))
    };
    let loaded: Vec<_> = snapshot.versions().filter(|version| !version.source.row_keys.is_empty()).collect();

    // A new version also takes the place of its old rows, whoever shares those.
    let keys_of_new = sources.iter().zip(&versions).map(|(source, version)| {
        let old = version.supersedes.iter().filter_map(|it| snapshot.version(it.source));
        old.flat_map(|old| old.source.row_keys.iter()).chain(&source.row_keys).copied().collect::<Vec<_>>()
    });
    let indices = groups_sharing_keys(keys_of_new.chain(loaded.iter().map(|it| it.source.row_keys.to_vec())));

    let mut new: Vec<_> = sources.into_iter().zip(versions).map(Some).collect();
    let new_count = new.len();
    let mut groups = Vec::new();
    for indices in indices.iter().filter(|indices| indices[0] < new_count) {
        let (of_new, of_loaded) = indices.split_at(indices.partition_point(|&index| index < new_count));
        groups.push(Group {
            new: of_new.iter().filter_map(|&index| new[index].take()).collect(),
            partners: of_loaded.iter().map(|index| loaded[index - new_count]).filter(is_current).collect(),
        });
    }
    groups
}

pub(super) struct Merger<'a, 'r> {
    /// It loads files again.
    rerun: &'a Rerun<'r>,
    files: &'a OpenFiles,
    /// The files that are known as copies of each source, in which it may be found after a move.
    copies: HashMap<SourceId, Vec<&'a FileMeta>>,
}

impl<'a, 'r> Merger<'a, 'r> {
    /// `new_copies` are the records of copies that the table does not have yet.
    pub fn new(rerun: &'a Rerun<'r>, files: &'a OpenFiles, snapshot: &'a Snapshot, new_copies: &'a [Source]) -> Self {
        Self { rerun, files, copies: copies::by_original(snapshot, new_copies) }
    }

    /// The one source that a group becomes. It fails as bad input if the rows cannot be made again.
    pub fn merge(&self, group: &Group) -> grids::Result<PlannedFile> {
        if let ([(source, version)], []) = (&group.new[..], &group.partners[..]) {
            let (source, summary) = self.files.merge(source, Vec::new(), &source.skipped_times)?;
            return Ok(PlannedFile { source, summary, version: version.clone() });
        }
        let mut members = self.plan_members(group)?;
        let mut skipped = TimeRanges::default();
        for (source, _) in &members {
            skipped.add(&source.skipped_times);
        }

        let (first, mut version) = members.remove(0);
        let others = members.iter().map(|(source, _)| source.file.clone()).collect();
        let (source, summary) = self.files.merge(&first, others, &skipped)?;
        version.merged =
            members.par_iter().map(|(source, version)| self.record(source, version)).collect::<grids::Result<_>>()?;
        // All rows bear the name of the first file, so its record must cover all their times.
        version.times = SourceTimes::of(&summary);
        version.supersedes.extend(members.into_iter().flat_map(|(_, version)| version.supersedes));
        for superseded in &mut version.supersedes {
            superseded.is_at_all_times &= skipped.is_empty();
        }
        Ok(PlannedFile { source, summary, version })
    }

    /// The plan of each file by itself, in the order of their URIs. They skip no times but those that were deleted.
    fn plan_members(&self, group: &Group) -> grids::Result<Vec<(GridSource, NewVersion)>> {
        let plan_new = |(source, version): &(GridSource, NewVersion)| {
            if source.skipped_times.is_empty() {
                return Ok(Some((source.clone(), version.clone())));
            }
            let planned = self.plan_again(&source.file)?;
            Ok(planned.map(|(source, again)| (source, NewVersion { copies: version.copies.clone(), ..again })))
        };
        let new = group.new.par_iter().map(plan_new);
        let planned = new.chain(group.partners.par_iter().map(|partner| self.plan_partner(partner)));
        let mut members: Vec<_> = planned.collect::<grids::Result<Vec<_>>>()?.into_iter().flatten().collect();
        members.sort_by(|(a, _), (b, _)| a.file.uri.cmp(&b.file.uri));
        members.dedup_by(|(a, _), (b, _)| a.file.uri == b.file.uri);
        if members.is_empty() {
            return Err(grids::Error::BadInput("all its rows have been deleted".to_owned()));
        }
        Ok(members)
    }

    /// `None` if all its rows have been deleted.
    fn plan_again(&self, file: &FileMeta) -> grids::Result<Option<(GridSource, NewVersion)>> {
        let cause = match self.rerun.examine(file)?.decision {
            Decision::Skip => return Ok(None),
            Decision::Load(planned) if planned.source.rows > 0 => return Ok(Some((planned.source, planned.version))),
            Decision::Load(_) => "of which this selection takes nothing; select the variables of both".to_owned(),
            Decision::Clash(advice) => format!("which was loaded with another selection; {advice}"),
        };
        Err(grids::Error::BadInput(format!("it shares its rows with {}, {cause}", file.uri)))
    }

    fn plan_partner(&self, partner: &Version) -> grids::Result<Option<(GridSource, NewVersion)>> {
        let recorded = &partner.source.file;
        for known in std::iter::once(recorded).chain(self.copies.get(&partner.id).into_iter().flatten().rev().copied())
        {
            let Some(file) = store::find_again(known).map_err(|cause| grids::Error::Environment(cause.to_string()))?
            else {
                continue;
            };
            let planned = self.plan_again(&file)?;
            if planned.as_ref().is_none_or(|(_, version)| version.supersedes.iter().any(|it| it.source == partner.id)) {
                return Ok(planned);
            }
        }
        Err(grids::Error::BadInput(format!(
            "it shares its rows with {}, which is gone or holds other times now; put that back, or give it up with \
             `weather-mv delete --source`",
            recorded.uri
        )))
    }

    /// A task works out the digest of only the first file, so those of the others are worked out here.
    fn record(&self, source: &GridSource, version: &NewVersion) -> grids::Result<Source> {
        let content = self.files.content(&source.file)?.digest(&source.file, &Share::WHOLE)?;
        Ok(version.record(source, content))
    }
}
