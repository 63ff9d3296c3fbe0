//! A broker's connections to the others, which a test can cut.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};

use async_trait::async_trait;
use klamm_config::Endpoint;
use klamm_peer::{Network, Stream, Tcp};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

#[derive(Clone, Default)]
pub(super) struct Link(Arc<Faults>);

#[derive(Default)]
struct Faults {
    is_cut: AtomicBool,
    panics: AtomicBool,
}

impl Link {
    /// Nothing that is sent after this call arrives.
    pub(super) fn cut(&self) {
        self.0.is_cut.store(true, Ordering::SeqCst);
    }

    pub(super) fn heal(&self) {
        self.0.is_cut.store(false, Ordering::SeqCst);
    }

    /// Whoever uses the link from now on panics.
    pub(super) fn make_panic(&self) {
        self.0.panics.store(true, Ordering::SeqCst);
    }

    fn check(&self) -> io::Result<()> {
        assert!(!self.0.panics.load(Ordering::SeqCst), "the network panics");
        if self.0.is_cut.load(Ordering::SeqCst) {
            Err(io::ErrorKind::NetworkDown.into())
        } else {
            Ok(())
        }
    }
}

#[async_trait]
impl Network for Link {
    async fn connect(&self, endpoint: &Endpoint) -> io::Result<Box<dyn Stream>> {
        self.check()?;
        Ok(Box::new(Linked(self.clone(), Tcp.connect(endpoint).await?)))
    }
}

struct Linked(Link, Box<dyn Stream>);

impl AsyncRead for Linked {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let filled = buffer.filled().len();
        ready!(Pin::new(&mut self.1).poll_read(task, buffer))?;
        Poll::Ready(self.0.check().inspect_err(|_| buffer.set_filled(filled)))
    }
}

impl AsyncWrite for Linked {
    fn poll_write(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.0.check()?;
        Pin::new(&mut self.1).poll_write(task, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.1).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.1).poll_shutdown(task)
    }
}
