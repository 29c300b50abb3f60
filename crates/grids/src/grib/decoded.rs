//! Reads the rows of a field, and keeps a large field that cannot be read in parts for its other bands.

use std::sync::{Arc, OnceLock};

use table::Column;

use super::field::Field;
use super::layout::Picks;
use crate::archive::Member;
use crate::error::{contained, content};
use crate::memo::Memo;
use crate::{Error, Result};

/// The fields that are kept have up to this many points together.
pub(super) const KEPT_POINTS: usize = 48 << 20;

/// Decoded fields, by their member and their place in it.
pub(super) type Kept = Memo<(usize, u64), OnceLock<std::result::Result<Column, String>>>;

/// A function that reads the `picks` of `field`. With `kept`, the field is decoded once for all its bands.
pub(super) fn reader(
    field: &Field,
    name: &Arc<str>,
    member: &Arc<Member>,
    picks: Arc<Picks>,
    kept: Option<Arc<Kept>>,
) -> impl Fn() -> Result<Column> + use<> {
    let (Ok(grid), Ok(data)) = (field.grid.clone(), field.data.clone()) else {
        unreachable!("unsupported fields were refused")
    };
    let (name, member, place) = (name.clone(), member.clone(), (field.member, field.extent.start));
    let kept = kept.filter(|_| !data.is_seekable());
    move || {
        let read = contained(|| {
            let stored = match &kept {
                None => data.read(&member.blob, &grid, picks.stored.clone())?,
                Some(kept) => {
                    let slot = kept.get_or_make(place, grid.points(), || Ok::<_, Error>(OnceLock::new()))?;
                    let whole = slot.get_or_init(|| {
                        data.read(&member.blob, &grid, 0..grid.points()).map_err(|error| error.to_string())
                    });
                    whole
                        .as_ref()
                        .map_err(|cause| content!("{cause}"))?
                        .slice(picks.stored.start, picks.stored.len())?
                }
            };
            Ok(if let Some(order) = &picks.order { stored.take(order)? } else { stored })
        });
        read.map_err(|error| {
            Member::blame(&member.name, error.within(format_args!("field {name} at byte {}", place.1)))
        })
    }
}
