//! Keeps reads within what ZooKeeper takes and what it can afford to answer.
//!
//! A server closes the connection over a request above `jute.maxbuffer`. Neither the server nor the
//! client library limits a reply, but the server builds each one whole on its heap.

/// The default of `jute.maxbuffer`.
const MAX_REQUEST_BYTES: usize = 0xf_ffff;
/// What a multi-read of one znode takes besides the path.
const SINGLE_READ_FRAMING: usize = 31;
/// What each znode adds to a multi-read besides its path.
const READ_FRAMING: usize = 14;

/// The paths of a batch take at most this much, unless it has only one.
const BATCH_REQUEST_BYTES: usize = 128 * 1024;
/// The replies to a batch take at most this much, if no znode or listing is above its estimate.
const BATCH_REPLY_BYTES: usize = 16 << 20;
/// How many batches await their replies at once.
pub(super) const BATCHES_IN_FLIGHT: usize = 4;

/// The estimate for a znode that a client can fill, which no request can make larger.
const LARGE_REPLY_BYTES: usize = 1 << 20;
/// The estimate for a znode of one partition, which holds a few lists of its replicas.
const SMALL_REPLY_BYTES: usize = 32 * 1024;

/// A reply's size is not known before it arrives, so the path has to tell.
fn estimated_reply_bytes(path: &str) -> usize {
    let is_of_a_partition = ["/brokers/topics/", "/klamm/topics/"]
        .iter()
        .filter_map(|topics| path.strip_prefix(topics))
        .any(|below| below.contains('/') && !below.ends_with("/partitions"));
    if is_of_a_partition { SMALL_REPLY_BYTES } else { LARGE_REPLY_BYTES }
}

/// A znode whose path does not fit in a read cannot exist, as creating it takes a larger request.
pub(super) fn can_exist(chroot: &str, path: &str) -> bool {
    SINGLE_READ_FRAMING + chroot.trim_end_matches('/').len() + path.len() <= MAX_REQUEST_BYTES
}

/// Splits `items`, in order, into batches whose znodes can be read together.
pub(super) fn batches<'a, T>(
    chroot: &str,
    items: &'a [T],
    path_of: fn(&T) -> &str,
) -> Vec<&'a [T]> {
    let mut batches = Vec::new();
    let (mut start, mut request_bytes, mut reply_bytes) = (0, 0, 0);
    for (index, item) in items.iter().enumerate() {
        let path = path_of(item);
        let request = READ_FRAMING + chroot.len() + path.len();
        let reply = estimated_reply_bytes(path);
        let overflows = request_bytes + request > BATCH_REQUEST_BYTES
            || reply_bytes + reply > BATCH_REPLY_BYTES;
        if overflows && index > start {
            batches.push(&items[start..index]);
            (start, request_bytes, reply_bytes) = (index, 0, 0);
        }
        request_bytes += request;
        reply_bytes += reply;
    }
    if start < items.len() {
        batches.push(&items[start..]);
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    fn batch_sizes(path: &str, count: usize) -> Vec<usize> {
        let paths = vec![path.to_owned(); count];
        batches("/", &paths, String::as_str).iter().map(|batch| batch.len()).collect()
    }

    #[test]
    fn only_the_znodes_of_partitions_are_read_by_the_hundred() {
        assert_eq!(batch_sizes("/brokers/topics/a/partitions/0/state", 600), [512, 88]);
        assert_eq!(batch_sizes("/klamm/topics/id/0", 600), [512, 88]);
        for path in ["/brokers/topics/a", "/brokers/topics/a/partitions", "/kafka-acl/Topic/a"] {
            assert_eq!(batch_sizes(path, 20), [16, 4]);
        }
    }

    #[test]
    fn batches_keep_every_path_in_order_and_stay_within_their_bytes() {
        for seed in 0..50 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let chroot = format!("/{}", "c".repeat(rng.usize(..2000)));
            let longest = 1 << rng.usize(..19);
            let paths: Vec<_> = (0..rng.usize(..200))
                .map(|_| format!("/klamm/topics/id/{}", "x".repeat(rng.usize(..longest))))
                .collect();

            let batches = batches(&chroot, &paths, String::as_str);

            assert!(batches.concat() == paths, "seed {seed}");
            for batch in batches.iter().filter(|batch| batch.len() != 1) {
                let bytes: usize = batch.iter().map(|path| chroot.len() + path.len()).sum();
                assert!((1..=BATCH_REQUEST_BYTES).contains(&bytes), "seed {seed}");
            }
        }
    }
}
