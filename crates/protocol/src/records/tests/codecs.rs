//! The framings that clients write, and the limits on what they expand to.

use std::io::Write;

use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};

use super::*;

/// Three records that span several blocks of every codec. The last does not compress.
fn body() -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(1);
    let noise: String = (0..140_000).map(|_| rng.alphanumeric()).collect();
    body_of(&["first", &"ab".repeat(100_000), &noise])
}

#[track_caller]
fn assert_reads(compression: Compression, compressed: &[u8]) {
    let rules = ProduceRules { compression: Some(Compression::None), ..LENIENT };
    let valid = validate(with_body(compression, 3, compressed).into(), &rules).unwrap();
    assert!(valid.slices()[1] == body(), "{compression}");
}

fn lz4(frame: FrameInfo) -> Vec<u8> {
    let mut encoder = FrameEncoder::with_frame_info(frame, Vec::new());
    encoder.write_all(&body()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn streams_may_be_concatenated_in_the_middle_of_a_record() {
    let body = body();
    for compression in [Compression::Gzip, Compression::Snappy, Compression::Zstd] {
        let parts =
            [&body[..3], &[], &body[3..]].map(|part| compress(compression, part.to_vec(), None));
        assert_reads(compression, &parts.concat());
    }
}

#[test]
fn snappy_may_be_one_bare_block() {
    assert_reads(Compression::Snappy, &snap::raw::Encoder::new().compress_vec(&body()).unwrap());
}

#[test]
fn a_snappy_block_cannot_claim_more_than_it_could_hold() {
    let error =
        accept(with_body(Compression::Snappy, 1, &[0xff, 0xff, 0xff, 0x1f, 0])).unwrap_err();
    assert!(error.to_string().contains("claims more"), "{error}");
}

#[test]
fn lz4_frames_may_have_any_block_size_and_option() {
    let size = Some(body().len() as u64);
    for frame in [
        FrameInfo::new().block_size(BlockSize::Max64KB).block_checksums(true),
        FrameInfo::new().block_size(BlockSize::Max256KB).content_size(size),
        FrameInfo::new().block_size(BlockSize::Max1MB),
        FrameInfo::new().block_size(BlockSize::Max4MB).content_checksum(true),
    ] {
        assert_reads(Compression::Lz4, &lz4(frame));
    }
}

#[test]
fn lz4_frames_that_java_cannot_read_are_refused() {
    let linked = lz4(FrameInfo::new().block_mode(BlockMode::Linked));
    let mut bad_header = lz4(FrameInfo::new());
    bad_header[6] ^= 1;
    let mut bad_block = lz4(FrameInfo::new().block_checksums(true));
    let block_checksum = bad_block.len() - 5;
    bad_block[block_checksum] ^= 1;
    for frame in [linked, bad_header, bad_block] {
        let verdict = accept(with_body(Compression::Lz4, 3, &frame));
        assert!(matches!(verdict, Err(InvalidBatch::Undecodable(..))));
    }
}

#[test]
fn an_lz4_block_that_ends_too_near_a_match_is_refused_and_is_read_if_stored() {
    let body = body_of(&[&"a".repeat(18)]);
    let frame_ending_in = |literals: usize| {
        let (head, tail) = (&body[..7], &body[body.len() - literals..]);
        let matched = (body.len() - head.len() - literals) as u8;
        let block = [&[0x70 | (matched - 4)], head, &[1, 0, (literals as u8) << 4], tail].concat();
        let header = &compress(Compression::Lz4, Vec::new(), None)[..7];
        let frame = [header, &(block.len() as u32).to_le_bytes(), &block, &[0; 4]].concat();
        with_body(Compression::Lz4, 1, &frame)
    };
    accept(frame_ending_in(5)).unwrap();
    for batch in (1..5).map(frame_ending_in) {
        assert_eq!(testing::values(&batch), [(0, "a".repeat(18))]);
        assert!(matches!(accept(batch), Err(InvalidBatch::Undecodable(..))));
    }
}

#[test]
fn a_snappy_stream_of_version_0_is_refused() {
    let mut stream = compress(Compression::Snappy, body_of(&["a"]), None);
    stream[11] = 0;
    let verdict = accept(with_body(Compression::Snappy, 1, &stream));
    assert!(matches!(verdict, Err(InvalidBatch::Undecodable(..))));
}

#[test]
fn a_zstd_window_may_be_as_large_as_kafka_allows() {
    let frame = |window_log: u8, size| {
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        // Smaller than the body, or a frame of known size would name no window.
        encoder.window_log(17).unwrap();
        encoder.set_pledged_src_size(size).unwrap();
        encoder.write_all(&body()).unwrap();
        let mut frame = encoder.finish().unwrap();
        frame[5] = (window_log - 10) << 3;
        frame
    };
    for size in [None, Some(body().len() as u64)] {
        assert_reads(Compression::Zstd, &frame(27, size));
        let verdict = accept(with_body(Compression::Zstd, 3, &frame(28, size)));
        assert!(matches!(verdict, Err(InvalidBatch::Undecodable(..))), "{size:?}");
    }
}

#[test]
fn a_body_cut_anywhere_is_refused_and_spoils_no_later_one() {
    for compression in Compression::ALL {
        let whole = compress(compression, body_of(&["one", "two"]), None);
        for length in 0..whole.len() {
            let cut = with_body(compression, 2, &whole[..length]);
            assert!(accept(cut).is_err(), "{compression} cut at {length}");
            accept(with_body(compression, 2, &whole)).unwrap();
        }
    }
}

#[test]
fn a_batch_may_not_expand_past_the_limit() {
    let record = body_of(&[&"a".repeat(1 << 20)]);
    let count = MAX_DECOMPRESSED_SIZE / record.len() + 1;
    let frames = compress(Compression::Zstd, record, None).repeat(count);
    let verdict = accept(with_body(Compression::Zstd, count as i32, &frames));
    assert_eq!(verdict, Err(InvalidBatch::ExpandsTooFar));
}

#[test]
fn one_record_may_take_a_quarter_of_the_limit_unless_its_topic_allows_more() {
    let body = compress(Compression::Zstd, body_of(&[&"a".repeat(3000)]), None);
    let verdict = |limit, max_message_bytes| {
        let batch = with_body(Compression::Zstd, 1, &body).into();
        validate_up_to(batch, &ProduceRules { max_message_bytes, ..LENIENT }, limit).map(drop)
    };
    assert_eq!(verdict(8000, 1000), Err(InvalidBatch::ExpandsTooFar));
    assert_eq!(verdict(8000, 4000), Ok(()));
    assert_eq!(verdict(16_000, 1000), Ok(()));
}
