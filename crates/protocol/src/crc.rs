//! The checksums of Kafka's formats.

/// The CRC-32C of `parts`, end to end, as in record batches and producer snapshots.
pub fn crc32c(parts: &[&[u8]]) -> u32 {
    parts.iter().fold(0, |crc, part| crc32c::crc32c_append(crc, part))
}

/// The CRC-32 of messages from before Kafka 0.11, which is also gzip's.
pub fn legacy_crc32(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checksums_have_their_standard_check_values() {
        assert_eq!(crc32c(&[b"123456789"]), 0xe306_9283);
        assert_eq!(crc32c(&[b"1234", b"", b"56789"]), 0xe306_9283);
        assert_eq!(legacy_crc32(b"123456789"), 0xcbf4_3926);
    }
}
