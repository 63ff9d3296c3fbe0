//! Batches that stock clients compressed, as Kafka stored them. Each client sent the same two
//! values, which are larger than one block of snappy or lz4, once with each codec.

use super::*;
use crate::records::testing::values;

const CLIENTS: [(&str, &[u8]); 4] = [
    ("Java 4.3.1", include_bytes!("clients/java.batches")),
    ("librdkafka 2.0.2", include_bytes!("clients/librdkafka.batches")),
    ("franz-go 1.22.3", include_bytes!("clients/franz-go.batches")),
    ("Sarama 1.62.0", include_bytes!("clients/sarama.batches")),
];

#[test]
fn what_stock_clients_compress_is_accepted_as_it_is() {
    let expected = [0, 1].map(|offset| (offset, format!("value-{offset} ").repeat(5000)));
    for (client, log) in CLIENTS {
        let mut codecs = Vec::new();
        for batch in batches(log).map(Result::unwrap) {
            let sent = patched(batch.as_bytes().to_vec(), 0, &[0; 8]);
            let compression = batch.header().compression();
            assert!(accept(sent.clone()).unwrap().to_vec() == sent, "{client}, {compression}");
            assert!(values(&sent) == expected, "{client}, {compression}");
            codecs.push(compression);
        }
        assert_eq!(codecs, Compression::ALL[1..], "{client}");
    }
}
