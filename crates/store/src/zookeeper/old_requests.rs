//! Rewrites the requests of the ZooKeeper client for a server before 3.6.
//!
//! Whatever the server's version, the client asks for two things that 3.4 answers by closing the
//! connection: `create2` inside a multi, and the removal of a watch. Each has an older request that
//! takes the same bytes, so the relay changes only those numbers.
//!
//! After a reconnect the client also sets its former watches again. Past 128 KiB of paths it sends
//! several requests, which grow without limit, and takes a second reply for an error. The store has
//! no more use for those watches, so the relay sends one empty request in place of them all.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, sink};

/// Twice what ZooKeeper takes.
const MAX_REQUEST_BYTES: usize = 2 << 20;

const CREATE: i32 = 1;
const DELETE: i32 = 2;
const EXISTS: i32 = 3;
const SET_DATA: i32 = 5;
const CHECK: i32 = 13;
const MULTI: i32 = 14;
const CREATE_2: i32 = 15;
const REMOVE_WATCHES: i32 = 18;
const SET_WATCHES: i32 = 101;

/// A request starts with its id and its operation.
const HEADER_BYTES: usize = 8;
/// The body of a request that sets no watches: a zxid and three empty lists.
const NO_WATCHES_BYTES: usize = 20;

/// Copies requests until either connection fails.
pub(super) async fn forward(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    // The first frame opens the session, and has no request header.
    let mut has_header = false;
    let mut held_set_watches = None;
    loop {
        let size = from.read_u32().await? as usize;
        let body_bytes = size.checked_sub(HEADER_BYTES).ok_or(io::ErrorKind::InvalidData)?;
        let mut header = [0; HEADER_BYTES];
        from.read_exact(&mut header).await?;
        if has_header && header.ends_with(&SET_WATCHES.to_be_bytes()) {
            tokio::io::copy(&mut (&mut from).take(body_bytes as u64), &mut sink()).await?;
            held_set_watches = Some(header);
            continue;
        }
        // The reply must follow the last of those requests. The client always sends a ping after it.
        if let Some(header) = held_set_watches.take() {
            to.write_all(&frame(header, NO_WATCHES_BYTES)).await?;
        }
        if size > MAX_REQUEST_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut frame = frame(header, body_bytes);
        from.read_exact(&mut frame[4 + HEADER_BYTES..]).await?;
        if std::mem::replace(&mut has_header, true) {
            RequestBody(&mut frame[4..]).translate().ok_or(io::ErrorKind::InvalidData)?;
        }
        to.write_all(&frame).await?;
    }
}

/// A request with its size in front, and a body of zeros.
fn frame(header: [u8; HEADER_BYTES], body_bytes: usize) -> Vec<u8> {
    let size = HEADER_BYTES + body_bytes;
    let mut frame = (size as u32).to_be_bytes().to_vec();
    frame.extend(header);
    frame.resize(4 + size, 0);
    frame
}

/// The rest of a request. A method gives `None` if that is cut short.
struct RequestBody<'a>(&'a mut [u8]);

impl<'a> RequestBody<'a> {
    fn translate(mut self) -> Option<()> {
        let _xid = self.int()?;
        // The kind of watch begins with a zero byte, which `exists` reads as "set no watch". The
        // watch stays on the server, where it fires once more and is ignored.
        if self.operation(REMOVE_WATCHES, EXISTS)? != MULTI {
            return Some(());
        }
        while self.translate_step()? {}
        Some(())
    }

    /// Passes one operation of a multi. Says whether there was one.
    fn translate_step(&mut self) -> Option<bool> {
        let operation = self.operation(CREATE_2, CREATE)?;
        let _is_last_and_error = self.take(5)?;
        let (byte_strings, has_acls) = match operation {
            CREATE => (2, true),
            SET_DATA => (2, false),
            DELETE | CHECK => (1, false),
            _ => return Some(false),
        };
        self.skip_byte_strings(byte_strings)?;
        for _ in 0..if has_acls { self.int()? } else { 0 } {
            let _permissions = self.int()?;
            self.skip_byte_strings(2)?;
        }
        let _flags_or_version = self.int()?;
        Some(true)
    }

    /// Reads an operation's number, after replacing `newer` with `older`.
    fn operation(&mut self, newer: i32, older: i32) -> Option<i32> {
        let field = self.take(4)?.first_chunk_mut()?;
        if *field == newer.to_be_bytes() {
            *field = older.to_be_bytes();
        }
        Some(i32::from_be_bytes(*field))
    }

    fn skip_byte_strings(&mut self, count: usize) -> Option<()> {
        (0..count).try_for_each(|_| {
            let size = self.int()?.max(0);
            self.take(size as usize).map(drop)
        })
    }

    fn int(&mut self) -> Option<i32> {
        Some(i32::from_be_bytes(*self.take(4)?.first_chunk()?))
    }

    fn take(&mut self, size: usize) -> Option<&'a mut [u8]> {
        self.0.split_off_mut(..size)
    }
}
