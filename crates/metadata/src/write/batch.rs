//! Packs changes into as few multis as it can, so that one refused change holds up no other.

use std::collections::{BTreeMap, BTreeSet};

use klamm_store::{MAX_MULTI_BYTES, Op, Refusal, Store, StoreError, descendants, until_answered};
use tracing::warn;

use super::listing::{AddedBytes, Listings, named_by_client};
use super::{Change, WriteOutcome, empty_configs};
use crate::MetadataError;

/// Writes `changes` in order. Every multi starts with `fence`.
pub(crate) async fn commit(
    store: &dyn Store,
    fence: Option<Op>,
    changes: &[Change],
) -> Result<Vec<WriteOutcome>, MetadataError> {
    let outcomes = write(store, fence, changes, true).await?;
    // A refused change counts too, as it may have applied in a try whose reply was lost.
    let candidates: BTreeSet<_> =
        changes.iter().flat_map(|change| &change.deleted_if_empty).cloned().collect();
    if !candidates.is_empty()
        && let Err(error) = empty_configs::delete(store, candidates).await
    {
        warn!("Cannot delete config znodes that hold no settings, so they stay: {error}");
    }
    Ok(outcomes)
}

/// Writes a copy of another tree, whose listings may be longer than a client can make them.
pub(crate) async fn commit_copy(
    store: &dyn Store,
    fence: Option<Op>,
    changes: &[Change],
) -> Result<Vec<WriteOutcome>, MetadataError> {
    write(store, fence, changes, false).await
}

impl Change {
    /// Whether it adds to a listing that has a limit.
    pub(crate) fn grows_a_listing(&self) -> bool {
        self.ops.iter().any(|op| named_by_client(op).is_some())
    }
}

async fn write(
    store: &dyn Store,
    fence: Option<Op>,
    changes: &[Change],
    limits_listings: bool,
) -> Result<Vec<WriteOutcome>, MetadataError> {
    let preparations = until_answered(|| preparations(store, changes)).await?;
    let singles = preparations.iter().map(std::slice::from_ref);
    let units: Vec<_> = singles.chain(changes.iter().map(|change| change.ops.as_slice())).collect();
    let outcomes = vec![WriteOutcome::Applied; units.len()];
    let listings = Listings::default();
    let mut batch = MultiWriter { store, fence, units, outcomes, limits_listings, listings };
    let mut waiting = batch.pack();
    waiting.reverse();
    while let Some(group) = waiting.pop() {
        let rest = batch.send(group).await?;
        // A refused multi names only its first failure. Splitting the rest in halves keeps the work
        // near linear when many changes are refused.
        let (first, second) = rest.split_at(rest.len() / 2);
        waiting.extend([second, first].into_iter().filter(|half| !half.is_empty()).map(Vec::from));
    }
    let mut outcomes = batch.outcomes.split_off(preparations.len());
    // A change whose parent can never be created fails for that reason, and is not tried again.
    let impossible: BTreeMap<_, _> = (preparations.iter().map(Op::path).zip(batch.outcomes))
        .filter(|(_, outcome)| {
            matches!(outcome, WriteOutcome::TooLarge | WriteOutcome::ListingFull { .. })
        })
        .collect();
    for (change, outcome) in changes.iter().zip(&mut outcomes) {
        let cause = change.parents.iter().find_map(|parent| impossible.get(parent.as_str()));
        if let Some(cause) = cause
            && *outcome != WriteOutcome::Applied
        {
            *outcome = cause.clone();
        }
    }
    Ok(outcomes)
}

/// The parents to create and the descendants to delete before the changes can apply.
async fn preparations(store: &dyn Store, changes: &[Change]) -> Result<Vec<Op>, StoreError> {
    let mut ops = Vec::new();
    let emptied: Vec<_> = changes.iter().flat_map(|change| &change.emptied).cloned().collect();
    if !emptied.is_empty() {
        let below = descendants(store, &emptied).await?;
        ops.extend(below.into_iter().rev().map(|path| Op::delete(path, None)));
    }
    let parents: BTreeSet<_> = changes.iter().flat_map(|change| &change.parents).collect();
    if !parents.is_empty() {
        let parents: Vec<_> = parents.into_iter().cloned().collect();
        let found = store.read(&parents).await?;
        let missing = parents.into_iter().zip(found).filter(|(_, found)| found.is_none());
        ops.extend(missing.map(|(path, _)| Op::create(path, [])));
    }
    Ok(ops)
}

struct MultiWriter<'a> {
    store: &'a dyn Store,
    fence: Option<Op>,
    /// A unit is a list of operations that apply together. A group is the units of one multi, as
    /// indexes into this list.
    units: Vec<&'a [Op]>,
    outcomes: Vec<WriteOutcome>,
    limits_listings: bool,
    listings: Listings<'a>,
}

impl<'a> MultiWriter<'a> {
    fn pack(&self) -> Vec<Vec<usize>> {
        let mut groups = Vec::<Vec<usize>>::new();
        let mut room = 0;
        for (unit, ops) in self.units.iter().enumerate().filter(|(_, ops)| !ops.is_empty()) {
            let request_bytes = ops.iter().map(Op::request_bytes).sum();
            match groups.last_mut() {
                Some(group) if request_bytes <= room => group.push(unit),
                _ => {
                    groups.push(vec![unit]);
                    room = MAX_MULTI_BYTES / 2;
                }
            }
            room = room.saturating_sub(request_bytes);
        }
        groups
    }

    /// Takes the units that would make a listing too long out of `group`.
    async fn reserve_room(&mut self, group: &mut Vec<usize>) -> Result<AddedBytes<'a>, StoreError> {
        let mut growth = AddedBytes::new();
        if !self.limits_listings {
            return Ok(growth);
        }
        self.listings.forget_missing();
        for unit in std::mem::take(group) {
            let ops = self.units[unit];
            self.listings.load(self.store, ops).await?;
            match self.listings.reserve(ops, &mut growth) {
                Ok(()) => group.push(unit),
                Err(parent) => {
                    self.outcomes[unit] = WriteOutcome::ListingFull { parent: parent.into() }
                }
            }
        }
        Ok(growth)
    }

    /// Sends one multi until it is answered, and returns the units that are still to be decided.
    async fn send(&mut self, mut group: Vec<usize>) -> Result<Vec<usize>, MetadataError> {
        let growth = self.reserve_room(&mut group).await?;
        if group.is_empty() {
            return Ok(group);
        }
        let mut checked = BTreeSet::new();
        let (owners, mut ops): (Vec<_>, Vec<_>) = (self.fence.iter().map(|op| (None, op)))
            .chain(
                group
                    .iter()
                    .flat_map(|&unit| self.units[unit].iter().map(move |op| (Some(unit), op))),
            )
            .filter(|(_, op)| !matches!(op, Op::Check { .. }) || checked.insert(*op))
            .map(|(unit, op)| (unit, op.clone()))
            .unzip();
        // The guards go last, so that a refusal names a change's own fault first.
        ops.extend(self.listings.guards(&growth));
        match until_answered(|| self.store.multi(&ops)).await {
            Ok(()) => {
                self.listings.forget(&growth);
                group.clear();
            }
            Err(StoreError::Refused { op, reason }) if op >= owners.len() => {
                if !matches!(reason, Refusal::BadVersion | Refusal::NoNode) {
                    let parent = ops[op].path();
                    let message = format!("cannot write {parent:.200}: {reason}");
                    return Err(StoreError::Unusable(message).into());
                }
                self.listings.forget(&growth);
            }
            Err(StoreError::Refused { op, reason }) => {
                let refused = owners[op].ok_or(MetadataError::ControllerMoved)?;
                self.outcomes[refused] =
                    WriteOutcome::Refused { path: ops[op].path().to_owned(), reason };
                group.retain(|&unit| unit != refused);
                self.refuse_alike(&mut group, &ops[op], refused);
            }
            Err(StoreError::TooLarge) if group.len() == 1 => {
                self.outcomes[group.remove(0)] = WriteOutcome::TooLarge;
            }
            Err(StoreError::TooLarge) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(group)
    }

    /// Refuses all units that hold the check which just failed. A broker's death fails thousands of
    /// the controller's changes on one check. The controller needs no exact outcomes, since it
    /// decides again from the next image.
    fn refuse_alike(&mut self, group: &mut Vec<usize>, failed: &Op, refused: usize) {
        if self.fence.is_some() && matches!(failed, Op::Check { .. }) {
            for unit in group.extract_if(.., |unit| self.units[*unit].contains(failed)) {
                self.outcomes[unit] = self.outcomes[refused].clone();
            }
        }
    }
}
