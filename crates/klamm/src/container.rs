//! What a process owes its container: to give up root, and to say when it serves.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::{Path, PathBuf};

use klamm_config::Endpoint;
use klamm_protocol::BrokerId;
use rustix::process::{getgroups, getuid};

use crate::Outcome;

/// The uid and gid for data that root owns. Confluent's and Apache's images use it too.
const DEFAULT_ID: u32 = 1000;

/// For the image's health check: empty while a broker starts, and then its host and port. This
/// directory is writable in a read-only container, and empty after a restart.
const ADDRESS_FILE: &str = "/dev/shm/klamm-address";

#[derive(Clone, Copy)]
struct User {
    uid: u32,
    gid: u32,
}

/// Becomes the owner of the data, so that the image which wrote it can still open it. Only what
/// belongs to root, or to a second user, changes hands. Returns the uid.
pub(crate) fn drop_root(log_dirs: &[PathBuf]) -> Outcome<u32> {
    if !getuid().is_root() {
        return Ok(getuid().as_raw());
    }
    let user = owner(log_dirs).unwrap_or(User { uid: DEFAULT_ID, gid: DEFAULT_ID });
    for dir in log_dirs {
        // Some shared file systems refuse, and yet let anyone write.
        if let Err(error) = hand_over(dir, user) {
            tracing::warn!("Cannot give {dir:?} to uid {}: {error}", user.uid);
        }
    }
    become_user(user).map(|()| user.uid).map_err(|error| {
        let uid = user.uid;
        format!("cannot change from root to uid {uid}: {error}. Run the container as that user")
            .into()
    })
}

/// Whoever wrote the data, or else owns the place for it.
fn owner(log_dirs: &[PathBuf]) -> Option<User> {
    log_dirs.iter().find_map(|dir| {
        let identity = dir.join("meta.properties");
        let nearest = identity.ancestors().find_map(|path| path.metadata().ok())?;
        (nearest.uid() != 0).then(|| User { uid: nearest.uid(), gid: nearest.gid() })
    })
}

fn hand_over(dir: &Path, user: User) -> io::Result<()> {
    // Whoever can write a volume could otherwise have root give away any directory.
    let is_users_link = |it: Metadata| it.is_symlink() && it.uid() != 0;
    let leads_astray = |path: &&Path| path.symlink_metadata().is_ok_and(is_users_link);
    if let Some(link) = dir.components().as_path().ancestors().find(leads_astray) {
        return Err(io::Error::other(format!("{link:?} is a link that root does not own")));
    }
    fs::create_dir_all(dir)?;
    let dir = dir.canonicalize()?;
    let bars_the_way = |above: Metadata| above.uid() == 0 && above.mode() & 0o011 == 0;
    for above in dir.ancestors().skip(1).filter(|path| path.metadata().is_ok_and(bars_the_way)) {
        give(above, user, 0)?;
    }
    // The partitions' directories, and their files.
    give(&dir, user, 2)
}

/// Follows no link.
fn give(path: &Path, user: User, depth: u8) -> io::Result<()> {
    let metadata = path.symlink_metadata()?;
    if metadata.is_dir() && depth > 0 {
        fs::read_dir(path)?.try_for_each(|entry| give(&entry?.path(), user, depth - 1))?;
    }
    if metadata.uid() == user.uid { Ok(()) } else { lchown(path, Some(user.uid), Some(user.gid)) }
}

/// Keeps the groups that the container was given, and adds the user's own.
#[expect(unsafe_code, reason = "the standard library changes users only for a child")]
fn become_user(User { uid, gid }: User) -> io::Result<()> {
    let groups: Vec<_> = getgroups()?.iter().map(|group| group.as_raw()).chain([uid]).collect();
    // SAFETY: the pointer and the length are those of a live vector, and the rest are integers.
    let has_failed = unsafe {
        libc::setgroups(groups.len(), groups.as_ptr()) != 0
            || libc::setgid(gid) != 0
            || libc::setuid(uid) != 0
    };
    if has_failed { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Tells the image's health check, and whoever reads the log, when the broker serves.
pub(crate) struct Readiness(io::Result<File>);

impl Readiness {
    pub(crate) fn starting() -> Self {
        Self(File::create(ADDRESS_FILE))
    }

    pub(crate) fn serving(self, id: BrokerId, bound: &Endpoint) {
        tracing::info!(
            "For those who wait for Kafka's words: Transitioning from RECOVERY to RUNNING. \
             Kafka Server started. [KafkaServer id={id}] started (kafka.server.KafkaServer)"
        );
        let host = if bound.host.is_empty() { "127.0.0.1" } else { &bound.host };
        if let Err(error) = self.0.and_then(|mut file| writeln!(file, "{host} {}", bound.port)) {
            tracing::warn!("Cannot write {ADDRESS_FILE} for the health check: {error}");
        }
    }
}
