//! Turns lines into records: `headers`, a delimiter, `key`, a separator, `value`.

use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};

use bytes::Bytes;
use klamm_client::NewRecord;
use klamm_protocol::{Clock, SystemClock, Timestamp};
use memchr::memmem;
use tokio::sync::mpsc::Sender;

use crate::result::CliResult;
use crate::tools::settings::ToolSettings;

const BUFFER_SIZE: usize = 512 << 10;
/// Well below the 100 MB at which a broker hangs up.
const LONGEST_LINE: usize = 64 << 20;

/// The records of lines that came together, or why there will be no more.
pub(super) type Chunk = Result<Vec<NewRecord>, String>;

type Headers = Vec<(Bytes, Option<Bytes>)>;

pub(super) struct LineFormat {
    /// `None` where lines have no such part.
    headers_delimiter: Option<String>,
    key_separator: Option<String>,
    headers_separator: regex::bytes::Regex,
    headers_key_separator: String,
    null_marker: Option<String>,
    /// Whether a line may lack a part.
    is_lenient: bool,
}

impl LineFormat {
    pub(super) fn new(mut settings: ToolSettings) -> CliResult<Self> {
        let has_headers = settings.parsed("parse.headers")? == Some(true);
        let has_key = settings.parsed("parse.key")? == Some(true);
        let mut text = |key, default: &str| settings.text(key).unwrap_or(default.into());
        let format = Self {
            headers_delimiter: Some(text("headers.delimiter", "\t")).filter(|_| has_headers),
            key_separator: Some(text("key.separator", "\t")).filter(|_| has_key),
            headers_separator: text("headers.separator", ",").parse()?,
            headers_key_separator: text("headers.key.separator", ":"),
            null_marker: settings.text("null.marker"),
            is_lenient: settings.parsed("ignore.error")? == Some(true),
        };
        settings.finish();
        Ok(format)
    }

    /// Blocks until standard input ends, or until nobody takes the chunks.
    pub(super) fn read_input(&self, chunks: &Sender<Chunk>) {
        let mut input = BufReader::with_capacity(BUFFER_SIZE, io::stdin());
        let prompts = io::stdin().is_terminal() && io::stdout().is_terminal();
        let (mut number, mut is_open) = (0, true);
        while is_open {
            if prompts {
                io::stdout().write_all(b">").and_then(|()| io::stdout().flush()).ok();
            }
            let mut records = Vec::new();
            let read = self.read_ready(&mut input, &mut number, &mut records);
            is_open = !records.is_empty() && chunks.blocking_send(Ok(records)).is_ok();
            if let Err(error) = read {
                chunks.blocking_send(Err(error)).ok();
                return;
            }
        }
    }

    /// Waits for one line, and takes with it those that need no wait.
    fn read_ready(
        &self,
        input: &mut BufReader<impl Read>,
        number: &mut u64,
        records: &mut Vec<NewRecord>,
    ) -> Result<(), String> {
        let mut now = None;
        while records.is_empty() || input.buffer().contains(&b'\n') {
            *number += 1;
            let Some(line) = read_line(input).map_err(|error| format!("Line {number}: {error}"))?
            else {
                break;
            };
            records.push(self.parse(
                line,
                *number,
                *now.get_or_insert_with(|| SystemClock.now()),
            )?);
        }
        Ok(())
    }

    fn parse(
        &self,
        mut line: Bytes,
        number: u64,
        timestamp: Timestamp,
    ) -> Result<NewRecord, String> {
        let mut part =
            |mark: &Option<String>, name| match mark.as_ref().map(|it| cut(&mut line, it)) {
                Some(None) if !self.is_lenient => {
                    Err(format!("No {name} found on line number {number}"))
                }
                part => Ok(part.flatten().and_then(|part| self.unless_null(part))),
            };
        let headers = part(&self.headers_delimiter, "headers delimiter")?;
        let key = part(&self.key_separator, "key separator")?;
        let headers =
            headers.map(|text| self.headers(&text, number)).transpose()?.unwrap_or_default();
        Ok(NewRecord { timestamp, key, value: self.unless_null(line), headers })
    }

    fn headers(&self, text: &Bytes, number: u64) -> Result<Headers, String> {
        let pairs = self.headers_separator.split(text).filter(|pair| !pair.is_empty());
        let headers = pairs.map(|pair| {
            let mut pair = text.slice_ref(pair);
            match cut(&mut pair, &self.headers_key_separator) {
                Some(key) => Ok((key, self.unless_null(pair))),
                None if self.is_lenient => Ok((pair, None)),
                None => Err(format!("No header key separator found on line number {number}")),
            }
        });
        headers.collect()
    }

    fn unless_null(&self, part: Bytes) -> Option<Bytes> {
        Some(part)
            .filter(|part| self.null_marker.as_ref().is_none_or(|marker| marker.as_bytes() != part))
    }
}

/// Without its LF or CRLF.
fn read_line(input: &mut impl BufRead) -> io::Result<Option<Bytes>> {
    let mut line = Vec::new();
    match input.take(LONGEST_LINE as u64).read_until(b'\n', &mut line)? {
        0 => return Ok(None),
        LONGEST_LINE => return Err(io::Error::other("it is longer than 64 MiB")),
        _ => {}
    }
    line.pop_if(|last| *last == b'\n');
    line.pop_if(|last| *last == b'\r');
    Ok(Some(line.into()))
}

/// Takes the bytes before the first `mark` off the front of `rest`, and drops the mark.
fn cut(rest: &mut Bytes, mark: &str) -> Option<Bytes> {
    let front = rest.split_to(memmem::find(rest, mark.as_bytes())?);
    *rest = rest.slice(mark.len()..);
    Some(front)
}
