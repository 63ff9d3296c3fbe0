//! The byte stream under a connection: a socket, TLS over a socket, or a simulated pipe.

use std::io;

use klamm_log::FileRange;
use rustix::net::SendFlags;
use tokio::io::Interest;
use tokio::net::TcpStream;

/// A byte stream to one client. Every method is cancel-safe: if it has not returned, it has moved
/// no bytes, or it accounts for them when it is called again with the same ones.
pub(crate) trait Transport: Send + Sync {
    fn readable(&self) -> impl Future<Output = io::Result<()>> + Send;

    /// Reads what has arrived, or fails with `WouldBlock`.
    fn try_receive(&self, buffer: &mut impl bytes::BufMut) -> io::Result<usize>;

    fn send(&self, bytes: &[u8], more: More) -> impl Future<Output = io::Result<usize>> + Send;

    /// Sends part of `range`, past its first `skip` bytes.
    fn send_file(
        &self,
        range: &FileRange,
        skip: usize,
    ) -> impl Future<Output = io::Result<usize>> + Send;
}

/// Whether another write comes at once, so that the two can share a packet.
#[derive(Clone, Copy)]
pub(crate) enum More {
    Follows,
    Nothing,
}

impl Transport for TcpStream {
    async fn readable(&self) -> io::Result<()> {
        TcpStream::readable(self).await
    }

    fn try_receive(&self, buffer: &mut impl bytes::BufMut) -> io::Result<usize> {
        // Tokio learns that a socket is drained from a read that fails. A short read proves the
        // same, and reporting it as a failure saves that system call on every request.
        let room = buffer.chunk_mut().len();
        let mut received = None;
        let drained = self.try_io(Interest::READABLE, || {
            let count = *received.insert(self.try_read_buf(buffer)?);
            if count > 0 && count < room {
                Err(io::ErrorKind::WouldBlock.into())
            } else {
                Ok(count)
            }
        });
        received.map_or(drained, Ok)
    }

    async fn send(&self, bytes: &[u8], more: More) -> io::Result<usize> {
        let flags = match more {
            More::Follows => SendFlags::NOSIGNAL | SendFlags::MORE,
            More::Nothing => SendFlags::NOSIGNAL,
        };
        self.async_io(Interest::WRITABLE, || Ok(rustix::net::send(self, bytes, flags)?)).await
    }

    async fn send_file(&self, range: &FileRange, skip: usize) -> io::Result<usize> {
        let file = range.fd().ok_or(io::ErrorKind::Unsupported)?;
        let send = || {
            let mut position = range.position() + skip as u64;
            Ok(rustix::fs::sendfile(self, file, Some(&mut position), range.len() - skip)?)
        };
        self.async_io(Interest::WRITABLE, send).await
    }
}
