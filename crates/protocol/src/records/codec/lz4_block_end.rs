//! The rules for the end of an LZ4 block, which Java's reader enforces and our library does not.
//!
//! A block is a series of sequences: a token with two lengths, literals, and the distance of a
//! match. The last has only literals. Finding it takes a walk over all the others, so a block is
//! walked only if its last bytes could be those of a bad end.

/// A block with a match ends in at least this many literals.
const LAST_LITERALS: usize = 5;
/// No match starts this near to the end of the reader's buffer, which has the frame's block size.
const MATCH_MARGIN: usize = 12;
const MIN_MATCH: usize = 4;
/// A length of this value in a token goes on in further bytes.
const EXTENDED: usize = 15;

/// Whether `block`, which has decompressed to `output`, ends as a frame of `block_size` must.
pub(super) fn is_valid(block: &[u8], output: &[u8], block_size: usize) -> bool {
    let is_suspect = (0..MATCH_MARGIN - MIN_MATCH)
        .any(|literals| may_end_badly(block, output, block_size, literals) == Some(true));
    !is_suspect || walk(block, block_size) == Some(true)
}

/// Whether the last sequence may have exactly `literals`, and break a rule.
fn may_end_badly(block: &[u8], output: &[u8], block_size: usize, literals: usize) -> Option<bool> {
    let (&token, before) = block[..block.len().checked_sub(literals)?].split_last()?;
    if usize::from(token >> 4) != literals {
        return Some(false);
    }
    let matched = &output[..output.len().checked_sub(literals)?];
    if literals < LAST_LITERALS {
        // The match's distance comes before the token, or before the bytes that extend its length.
        let (_, unextended) = before.split_last()?;
        let is_long = unextended.last() == Some(&u8::MAX);
        return Some(is_long || repeats(before, matched) || repeats(unextended, matched));
    }
    let before_distance = &before[..before.len().checked_sub(2)?];
    let is_too_late = |length: &usize| matched.len() + MATCH_MARGIN > block_size + length;
    let mut lengths = (MIN_MATCH..MATCH_MARGIN).take_while(is_too_late);
    Some(lengths.any(|length| may_have_match_of(length, before_distance, matched)))
}

/// Whether `input` ends in a distance at which the last bytes of `output` occurred before.
fn repeats(input: &[u8], output: &[u8]) -> bool {
    let distance = input.last_chunk().map(|bytes| usize::from(u16::from_le_bytes(*bytes)));
    let source = distance.and_then(|distance| output.len().checked_sub(distance));
    source.is_some_and(|end| output[..end].last_chunk::<MIN_MATCH>() == output.last_chunk())
}

/// Whether `input` may end in the token and literals of the match of `length` that ends `output`.
fn may_have_match_of(length: usize, input: &[u8], output: &[u8]) -> bool {
    let mut tokens = input.iter().rev().take(EXTENDED).enumerate();
    let before_match = &output[..output.len().saturating_sub(length)];
    tokens.any(|(literals, token)| usize::from(*token) == literals << 4 | (length - MIN_MATCH))
        || input.last_chunk::<EXTENDED>() == before_match.last_chunk()
}

fn walk(mut block: &[u8], block_size: usize) -> Option<bool> {
    let (mut written, mut last_match) = (0, None);
    loop {
        let token = usize::from(*block.split_off_first()?);
        let literals = take_length(token >> 4, &mut block)?;
        block.split_off(..literals)?;
        if block.is_empty() {
            let is_valid = |start| literals >= LAST_LITERALS && start + MATCH_MARGIN <= block_size;
            return Some(last_match.is_none_or(is_valid));
        }
        block.split_off(..2)?;
        last_match = Some(written + literals);
        written += literals + MIN_MATCH + take_length(token & EXTENDED, &mut block)?;
    }
}

fn take_length(in_token: usize, input: &mut &[u8]) -> Option<usize> {
    let (mut length, mut goes_on) = (in_token, in_token == EXTENDED);
    while goes_on {
        let byte = *input.split_off_first()?;
        length += usize::from(byte);
        goes_on = byte == u8::MAX;
    }
    Some(length)
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn put_sequence(block: &mut Vec<u8>, rng: &mut Rng, literals: usize, matched: Option<usize>) {
        let extend = |block: &mut Vec<u8>, length: usize| {
            if let Some(rest) = length.checked_sub(EXTENDED) {
                block.extend(std::iter::repeat_n(u8::MAX, rest / 255).chain([(rest % 255) as u8]));
            }
        };
        let extra = matched.map_or(0, |length| length - MIN_MATCH);
        block.push((literals.min(EXTENDED) << 4 | extra.min(EXTENDED)) as u8);
        extend(block, literals);
        block.extend((0..literals).map(|_| rng.u8(..)));
        if matched.is_some() {
            block.extend(rng.u16(1..=256).to_le_bytes());
            extend(block, extra);
        }
    }

    #[test]
    fn a_block_is_valid_exactly_if_its_end_keeps_both_rules() {
        let mut rng = Rng::with_seed(1);
        for _ in 0..20_000 {
            let (mut block, before, last) = (Vec::new(), rng.usize(..40), rng.usize(..10));
            let longest = if rng.bool() { 10 } else { 700 };
            let matched = rng.usize(MIN_MATCH..longest);
            put_sequence(&mut block, &mut rng, 256, Some(MIN_MATCH));
            put_sequence(&mut block, &mut rng, before, Some(matched));
            put_sequence(&mut block, &mut rng, last, None);
            let output = lz4_flex::block::decompress(&block, 2000).unwrap();
            let spare = rng.usize(..4);

            let keeps_rules = last >= 5 && matched + last + spare >= 12;
            assert_eq!(is_valid(&block, &output, output.len() + spare), keeps_rules, "{block:?}");
        }
    }

    #[test]
    fn a_block_without_a_match_may_be_short() {
        assert!(is_valid(b"\x20ab", b"ab", 64 << 10));
    }
}
