//! gzip: one or more members, end to end.

use std::cell::Cell;
use std::io::{self, BufRead, Cursor, Read, Write};
use std::mem;

use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;

use super::step::{DecodeError, StreamState};
use super::window::{CHUNK_SIZE, Window};

/// It owns a copy of its input, so that it can outlive a batch. Inflating costs far more.
type Inflater = Box<GzDecoder<Cursor<Vec<u8>>>>;

thread_local! {
    static SPARE: Cell<Option<Inflater>> = const { Cell::new(None) };
}

pub(super) struct Decoder(Option<Inflater>);

impl Decoder {
    pub(super) fn new(input: &[u8]) -> Self {
        let mut inflater = SPARE.take().unwrap_or_else(|| GzDecoder::new(Cursor::default()).into());
        inflater.reset(Cursor::new(input.to_vec()));
        Self(Some(inflater))
    }

    pub(super) fn step(&mut self, window: &mut Window) -> Result<StreamState, DecodeError> {
        let Some(inflater) = &mut self.0 else { return Ok(StreamState::Done) };
        let written = inflater.read(window.room(CHUNK_SIZE))?;
        window.commit(written)?;
        if written == 0 {
            let mut input = mem::take(inflater.get_mut());
            if input.fill_buf()?.is_empty() {
                SPARE.set(self.0.take());
                return Ok(StreamState::Done);
            }
            inflater.reset(input);
        }
        Ok(StreamState::More)
    }
}

pub(super) fn compress(body: &[u8], level: Option<i32>) -> io::Result<Vec<u8>> {
    // Kafka writes the default as -1.
    let level = level.and_then(|level| u32::try_from(level.min(9)).ok());
    let level = level.map(flate2::Compression::new).unwrap_or_default();
    let mut encoder = GzEncoder::new(Vec::new(), level);
    encoder.write_all(body)?;
    encoder.finish()
}
