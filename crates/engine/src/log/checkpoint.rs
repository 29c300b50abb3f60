//! A snapshot in a binary form that is quick to read, and that is never in memory whole beside it.
//!
//! Two bytes give the versions of the format and of checkpoints. Blocks follow, each after its length and its checksum.
//! The first block has the small fields as JSON. Each long list then has a block with its length, and blocks of items.

use std::io::Read;

use serde::Serialize;
use serde::de::DeserializeOwned;
use store::Digest;

use super::Snapshot;
use super::snapshot::key_of;
use crate::format_version::FORMAT_VERSION;

/// Raise the second whenever the fields of a snapshot change.
const VERSIONS: [u8; 2] = [FORMAT_VERSION as u8, 2];
const ITEMS_PER_BLOCK: usize = 1024;
/// Lists get room for this many more items, so that the commits after a checkpoint do not make them move.
const SPARE_ITEMS: usize = 4096;

impl Snapshot {
    /// Whether reading the commits since the last checkpoint costs enough to make a new one worthwhile.
    pub fn needs_checkpoint(&self, most_commits: u32) -> bool {
        const LEAST_ACTIONS: usize = 1000;
        let has_many_actions = self.actions_since_checkpoint >= LEAST_ACTIONS.max(self.sources.len() / 4);
        has_many_actions || self.version - self.checkpoint >= most_commits
    }

    pub fn make_checkpoint(&mut self) -> Vec<u8> {
        self.checkpoint = self.version;
        self.actions_since_checkpoint = 0;

        let mut bytes = VERSIONS.to_vec();
        write_block(&mut bytes, &serde_json::to_vec(self).expect("all keys are text or numbers"));
        write_list(&mut bytes, &self.loads);
        write_list(&mut bytes, &self.sources);
        write_list(&mut bytes, &self.parts);
        write_list(&mut bytes, &self.history);
        bytes
    }

    /// `None` if the checkpoint is damaged or of another version. That only costs time, because all commits stay.
    pub fn from_checkpoint(stream: &mut dyn Read) -> Option<Self> {
        if read_array(stream)? != VERSIONS {
            return None;
        }
        let mut snapshot: Self = serde_json::from_slice(&read_block(stream)?).ok()?;
        snapshot.loads = read_list(stream)?;
        snapshot.sources = read_list(stream)?;
        snapshot.parts = read_list(stream)?;
        snapshot.history = read_list(stream)?;

        snapshot.checkpoint = snapshot.version;
        snapshot.newest = snapshot.sources.iter().map(|entry| key_of(&entry.source.file.uri)).zip(0..).collect();
        Some(snapshot)
    }
}

fn write_list<T: Serialize>(bytes: &mut Vec<u8>, items: &[T]) {
    write_block(bytes, &(items.len() as u64).to_le_bytes());
    for block in items.chunks(ITEMS_PER_BLOCK) {
        write_block(bytes, &postcard::to_vec(block).expect("all lengths are known"));
    }
}

fn write_block(bytes: &mut Vec<u8>, block: &[u8]) {
    bytes.extend((block.len() as u64).to_le_bytes());
    bytes.extend(Digest::of_bytes(block).short().to_le_bytes());
    bytes.extend(block);
}

fn read_list<T: DeserializeOwned>(stream: &mut dyn Read) -> Option<Vec<T>> {
    let length = u64::from_le_bytes(read_block(stream)?.try_into().ok()?) as usize;
    let mut items = Vec::new();
    items.try_reserve_exact(length.checked_add(SPARE_ITEMS)?).ok()?;
    while items.len() < length {
        items.append(&mut postcard::from_bytes(&read_block(stream)?).ok()?);
    }
    Some(items)
}

fn read_block(stream: &mut dyn Read) -> Option<Vec<u8>> {
    let length = u64::from_le_bytes(read_array(stream)?);
    let checksum = u64::from_le_bytes(read_array(stream)?);
    let mut block = Vec::with_capacity(length.min(1 << 20) as usize);
    stream.take(length).read_to_end(&mut block).ok()?;
    (Digest::of_bytes(&block).short() == checksum).then_some(block)
}

fn read_array<const LENGTH: usize>(stream: &mut dyn Read) -> Option<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    stream.read_exact(&mut bytes).ok()?;
    Some(bytes)
}
