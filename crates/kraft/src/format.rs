//! Prepares a directory as `kafka-storage format` does. A broker's first start imports it.

use std::fs;
use std::path::Path;

use klamm_protocol::messages::kraft::MetadataRecord;
use klamm_protocol::records::{BatchBuilder, Compression};
use klamm_protocol::{BrokerId, Clock, SystemClock, TopicId};

use crate::error::{KraftError, Result};
use crate::files;
use crate::identity::{Identity, Stage};
use crate::metadata_log::BOOTSTRAP;

/// `first_records` are what a new cluster begins with. They belong in the directory for KRaft's
/// log, and any other gets none. Blocks.
pub fn format_directory(
    dir: &Path,
    cluster_id: &str,
    node: BrokerId,
    directory_id: TopicId,
    first_records: &[MetadataRecord],
) -> Result<()> {
    fs::create_dir_all(dir).map_err(KraftError::io("create", dir))?;
    if !first_records.is_empty() {
        let mut batch = BatchBuilder::new(Compression::None, SystemClock.now());
        for record in first_records {
            let value = record.write().map_err(|error| KraftError::unusable(dir, error))?;
            batch.push(None, Some(&value));
        }
        // It may hold SCRAM credentials.
        files::replace(dir, BOOTSTRAP, &batch.finish().to_vec(), 0o600)?;
    }
    let mut identity = Identity {
        stage: Stage::Kraft,
        cluster_id: Some(cluster_id.to_owned()),
        node: Some(node),
        properties: [("directory.id".into(), directory_id.to_string())].into(),
    };
    identity.write(dir, Stage::Kraft)
}
