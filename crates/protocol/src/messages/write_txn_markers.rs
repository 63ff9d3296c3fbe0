//! WriteTxnMarkers. The library lacks versions 0 and 2.

use super::declare::*;

api!(27: WriteTxnMarkersRequest -> WriteTxnMarkersResponse, versions 0..=2, flexible from 1);

structures! {
    struct WriteTxnMarkersRequest {
        markers: Vec<WritableTxnMarker>,
    }
    struct WritableTxnMarker {
        producer_id: ProducerId,
        producer_epoch: i16,
        transaction_result: bool,
        topics: Vec<WritableTxnMarkerTopic>,
        coordinator_epoch: i32,
        transaction_version: i8 [2..],
        /// Klamm's own. It says `transaction_version` 2 to and from a broker without version 2,
        /// during a rolling upgrade.
        is_v2: Flag [1, tag 100],
    }
    struct WritableTxnMarkerTopic {
        name: TopicName,
        partition_indexes: Vec<i32>,
    }

    struct WriteTxnMarkersResponse {
        markers: Vec<WritableTxnMarkerResult>,
    }
    struct WritableTxnMarkerResult {
        producer_id: ProducerId,
        topics: Vec<WritableTxnMarkerTopicResult>,
    }
    struct WritableTxnMarkerTopicResult {
        name: TopicName,
        partitions: Vec<WritableTxnMarkerPartitionResult>,
    }
    struct WritableTxnMarkerPartitionResult {
        partition_index: i32,
        error_code: i16,
    }
}
