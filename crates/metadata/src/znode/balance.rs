//! The format of `/klamm/balance`.

use std::collections::BTreeMap;

use klamm_protocol::{PartitionId, Timestamp, TopicId};
use serde::{Deserialize, Serialize};

use super::kafka::{to_brokers, to_numbers};
use super::klamm;
use crate::balance::{Balance, BalanceState, Move, Pace};

/// A plan as the image holds it.
pub(crate) struct StoredBalance {
    pub(crate) balance: Balance,
    /// The place of each partition's move.
    pub(crate) places: BTreeMap<PartitionId, usize>,
}

#[derive(Serialize, Deserialize)]
struct BalanceJson {
    id: i64,
    purpose: String,
    automatic: bool,
    started: i64,
    #[serde(flatten)]
    pace: Pace,
    state: BalanceState,
    moves: Vec<MoveJson>,
    made: usize,
    skipped: usize,
}

/// The topic's id, the partition, its replicas before and after, and its bytes.
type MoveJson = (String, i32, Vec<i32>, Vec<i32>, u64);

impl StoredBalance {
    pub(crate) fn decode(data: &[u8]) -> Result<Self, String> {
        let BalanceJson { id, purpose, automatic, started, pace, state, moves, made, skipped } =
            klamm::decode(data)?;
        let read = |(topic, index, from, to, bytes): MoveJson| {
            let topic: TopicId = topic.parse().map_err(|_| format!("{topic:?} is no topic id"))?;
            if to.is_empty() || from.is_empty() {
                return Err("a move has no replicas".to_owned());
            }
            Ok(Move {
                partition: (topic, index),
                from: to_brokers(from)?,
                to: to_brokers(to)?,
                bytes,
            })
        };
        let moves: Vec<Move> = moves.into_iter().map(read).collect::<Result<_, _>>()?;
        let places = moves.iter().map(|it| it.partition).zip(0..).collect();
        let (is_automatic, started) = (automatic, Timestamp(started));
        let balance =
            Balance { id, purpose, is_automatic, started, pace, state, moves, made, skipped };
        Ok(Self { balance, places })
    }

    pub(crate) fn encode(balance: &Balance) -> Vec<u8> {
        let write = |it: &Move| {
            let (topic, index) = it.partition;
            (topic.to_string(), index, to_numbers(&it.from), to_numbers(&it.to), it.bytes)
        };
        let json = BalanceJson {
            id: balance.id,
            purpose: balance.purpose.clone(),
            automatic: balance.is_automatic,
            started: balance.started.0,
            pace: balance.pace,
            state: balance.state,
            moves: balance.moves.iter().map(write).collect(),
            made: balance.made,
            skipped: balance.skipped,
        };
        klamm::encode(json)
    }
}
