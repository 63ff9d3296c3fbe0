use crate::messages::fetch_request::{FetchPartition, FetchTopic};
use crate::messages::fetch_response::{FetchableTopicResponse, PartitionData};
use crate::messages::produce_request::{PartitionProduceData, TopicProduceData};
use crate::messages::{
    FetchRequest, FetchResponse, JoinGroupRequest, MetadataRequest, ProduceRequest,
};
use bytes::BufMut;
use kafka_protocol::protocol::{Encodable, Message};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::limits::{MAX_FIELDS, MAX_REPLACED};
use super::*;
use crate::messages::MetadataResponse;
use crate::messages::metadata_response::{MetadataResponsePartition, MetadataResponseTopic};

fn encoded(message: &impl Encodable, version: i16) -> Vec<u8> {
    let mut bytes = Vec::new();
    message.encode(&mut bytes, version).unwrap();
    bytes
}

fn fetch(max_bytes: i32, partitions: usize) -> FetchRequest {
    let partition = FetchPartition::default().with_partition_max_bytes(max_bytes);
    let topic = FetchTopic::default().with_partitions(vec![partition; partitions]);
    FetchRequest::default().with_max_bytes(max_bytes).with_topics(vec![topic])
}

fn fetched(records: impl Iterator<Item = Bytes>) -> FetchResponse {
    let partitions = records.map(|records| PartitionData::default().with_records(Some(records)));
    let topic = FetchableTopicResponse::default().with_partitions(partitions.collect());
    FetchResponse::default().with_responses(vec![topic])
}

#[test]
fn a_size_outside_the_limit_is_refused_from_its_prefix() {
    assert_eq!(frame_length(&[0, 0, 0], 10).unwrap(), None);
    assert_eq!(frame_length(&10i32.to_be_bytes(), 10).unwrap(), Some(14));
    assert!(frame_length(&11i32.to_be_bytes(), 10).is_err());
    assert!(frame_length(&(-1i32).to_be_bytes(), 10).is_err());
}

#[test]
fn a_header_cut_short_is_an_error() {
    for header in [&[][..], &[0, 3, 0], &[0, 3, 0, 1, 0]] {
        assert!(decode_request_header(&mut Bytes::copy_from_slice(header)).is_err());
    }
}

#[test]
fn the_header_of_an_unknown_api_names_its_client() {
    let mut frame = Bytes::from_static(b"\x7f\0\0\0\0\0\0\x01\0\x03old");
    assert_eq!(decode_request_header(&mut frame).unwrap().client_id.as_deref(), Some("old"));
}

#[test]
fn text_in_latin_1_is_read_with_replacement_characters_and_bytes_stay_as_they_are() {
    let mut header = Bytes::from_static(b"\0\x03\0\x01\0\0\0\x01\0\x04caf\xe9rest");
    let client_id = decode_request_header(&mut header).unwrap().client_id;
    assert_eq!((client_id.as_deref(), &header[..]), (Some("caf\u{fffd}"), &b"rest"[..]));

    let body = b"\0\x01\xe9\0\x7f\0\0\0\0\0\x01\xe8\0\0\0\x01\0\x01p\0\0\0\x01\xe9";
    let join: JoinGroupRequest = decode(Bytes::from_static(body), 0).unwrap();
    assert_eq!((&**join.group_id, &*join.protocol_type), ("\u{fffd}", "\u{fffd}"));
    assert_eq!((join.session_timeout_ms, &*join.protocols[0].metadata), (0x7f_0000, &b"\xe9"[..]));
}

#[test]
fn a_message_with_very_many_strings_in_latin_1_is_refused() {
    let topics =
        |count: i32| [&count.to_be_bytes(), &*b"\0\x01\xe9".repeat(count as usize)].concat();
    assert!(decode::<MetadataRequest>(topics(MAX_REPLACED as i32).into(), 1).is_ok());
    assert!(decode::<MetadataRequest>(topics(MAX_REPLACED as i32 + 1).into(), 1).is_err());
}

#[test]
fn a_huge_array_count_is_refused_without_reserving_for_it() {
    let classic = Bytes::copy_from_slice(&i32::MAX.to_be_bytes());
    assert!(decode::<MetadataRequest>(classic, 1).is_err());
    let compact = Bytes::from_static(&[0xff, 0xff, 0xff, 0xff, 0x0f, 0, 0, 0]);
    assert!(matches!(
        decode::<MetadataRequest>(compact, 12),
        Err(FrameError::TooManyFields(MAX_FIELDS))
    ));
}

#[test]
fn a_message_that_really_has_too_many_fields_is_refused() {
    let mut bytes = Vec::new();
    bytes.put_i32(MAX_FIELDS as i32 + 2);
    bytes.put_bytes(0, 2 * (MAX_FIELDS + 2));
    assert!(matches!(
        decode::<MetadataRequest>(bytes.into(), 1),
        Err(FrameError::TooManyFields(MAX_FIELDS))
    ));
}

#[test]
fn a_long_reply_may_have_more_fields_than_other_messages_but_no_more_than_it_has_bytes() {
    let brokers = vec![1.into(), 2.into(), 3.into()];
    let partition = MetadataResponsePartition::default()
        .with_replica_nodes(brokers.clone())
        .with_isr_nodes(brokers);
    let topic = MetadataResponseTopic::default().with_partitions(vec![partition; 60_000]);
    let listing = MetadataResponse::default().with_topics(vec![topic]);
    let frame = Bytes::from([&[0; 5], &*encoded(&listing, 12)].concat());
    assert!(decode_long_response::<MetadataRequest>(frame.clone(), 12).unwrap().1 == listing);

    // After the header and the throttle time, a count of 2^20 brokers.
    let short = Bytes::from([&[0; 9], &[0x80, 0x80, 0x40][..]].concat());
    for refused in [
        decode_response::<MetadataRequest>(frame, 12),
        decode_long_response::<MetadataRequest>(short, 12),
    ] {
        assert!(matches!(refused, Err(FrameError::TooManyFields(MAX_FIELDS))));
    }
}

#[test]
fn records_longer_than_the_field_limit_decode_whole() {
    let records = Some(Bytes::from(vec![7; 3 * MAX_FIELDS]));
    let partitions = vec![PartitionProduceData::default().with_records(records); 2];
    let topic = TopicProduceData::default().with_partition_data(partitions);
    let request = ProduceRequest::default().with_topic_data(vec![topic]);
    for version in ProduceRequest::VERSIONS.min..=ProduceRequest::VERSIONS.max {
        let decoded: ProduceRequest = decode(encoded(&request, version).into(), version).unwrap();
        assert!(decoded == request, "version {version}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_guard_changes_no_value(max_bytes: i32, partitions in 0..200usize, version in 0..=18i16) {
        let mut request = fetch(max_bytes, partitions);
        if version < 3 {
            request.max_bytes = i32::MAX;
        }
        let decoded: FetchRequest = decode(encoded(&request, version).into(), version).unwrap();
        prop_assert_eq!(decoded, request);
    }

    #[test]
    fn a_mutated_request_is_refused_or_decodes_as_it_would_unguarded(
        edits in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..6),
        version in 0..=18i16,
    ) {
        let mut bytes = encoded(&fetch(1 << 20, 3), version);
        for (at, value) in edits {
            *at.get_mut(&mut bytes) = value;
        }
        if let Ok(decoded) = decode::<FetchRequest>(bytes.clone().into(), version) {
            prop_assert_eq!(decoded, FetchRequest::decode(&mut &bytes[..], version).unwrap());
        }
    }

    #[test]
    fn filling_the_holes_gives_the_frame_with_its_records(
        sizes in prop::collection::vec(1..40_000usize, 0..4),
        version in 0..=18i16,
    ) {
        let mut expected = Vec::new();
        let whole = fetched(sizes.iter().map(|size| vec![9; *size].into()));
        encode_response(&mut expected, 5, version, &whole, &[]).unwrap();

        let mut frame = Vec::new();
        let hollow = fetched(sizes.iter().map(|_| records_placeholder()));
        let holes = encode_response(&mut frame, 5, version, &hollow, &sizes).unwrap();
        for (Hole(at), size) in holes.into_iter().zip(sizes).rev() {
            frame.splice(at..at, vec![9; size]);
        }
        prop_assert!(frame == expected);
    }
}
