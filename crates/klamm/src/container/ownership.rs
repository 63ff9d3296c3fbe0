//! Gives a log directory and the broker's files in it to the broker's user, and nothing else.
//!
//! Root does this in directories that other users can write. So each file is opened once, without
//! following a link, and is judged and changed through that descriptor.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Component, Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::Regex;
use rustix::fs::{self, AtFlags, FileType, Gid, Mode, OFlags, Stat, Uid};
use rustix::io::Errno;

use super::data::volume_of;
use super::quorum::ZOOKEEPER_DIR;
use super::user::User;

/// Where root finds the programs that it runs, and their settings.
const SYSTEM_DIRS: [&str; 3] = ["/etc", "/root", "/usr"];
/// Linux follows no more than this in one path.
const MAX_LINKS: usize = 40;

static LOG_DIR_FILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(meta\.properties|bootstrap\.checkpoint|\.lock|\.kafka_cleanshutdown|[a-z-]+-offset-checkpoint|klamm-metadata\.(redb|moving|moved)|klamm-seen-writes)(\.tmp)?",
    )
});
/// Klamm's own directories are named like a partition's.
static PARTITION_DIR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"[A-Za-z0-9._-]+-[0-9]+(\.([0-9a-f]+|only-kafka-may|unfinished)-(delete|future|stray))?",
    )
});
static PARTITION_FILE: LazyLock<Regex> = LazyLock::new(|| {
    let kafka = r"[0-9]{20}(-[0-9]{10})?|quorum-state|leader-epoch-checkpoint|partition\.metadata";
    let own = r"truncating|klamm-[a-z]+|[ab]\.journal|(checkpoints|ballast)\.deleted";
    pattern(&format!(r"({kafka}|{own})(\.[a-z]+(-[0-9]+)?)*"))
});
static ZOOKEEPER_FILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(myid|voters|zoo\.cfg|loopback\.(p12|pem)|(accepted|current)Epoch|(log|snapshot)\.[0-9a-f]+)(\.tmp)?",
    )
});

fn pattern(whole_name: &str) -> Regex {
    Regex::new(&format!("^{whole_name}$")).expect("the pattern is valid")
}

/// Creates the directory if it is missing.
pub(super) fn give_to_user(log_dir: &Path, user: User) -> io::Result<()> {
    let mut ancestors = open_ancestors(log_dir)?;
    let dir = ancestors.pop().expect("the root directory is always open");
    dir.refuse_system_dir()?;
    for above in ancestors.iter().filter(|above| above.denies_entry_to(user)) {
        if above.names()?.len() > 1 {
            let path = &above.path;
            return Err(io::Error::other(format!(
                "only root may enter {path:?}, which holds other files too"
            )));
        }
        above.give(user)?;
    }
    let mut is_shared = false;
    for name in dir.names()?.iter().filter(|name| *name != "lost+found") {
        let entry = dir.open(name)?;
        if entry.is_file(&LOG_DIR_FILE) {
            entry.give(user)?;
        } else if name == ZOOKEEPER_DIR {
            give_zookeeper(&entry, user)?;
        } else if !give_partition(&entry, user)? {
            is_shared |= entry.stat.st_uid != user.uid;
        }
    }
    if is_shared { dir.share(user) } else { dir.give(user) }
}

/// Returns whether `dir` is a partition's directory.
fn give_partition(dir: &Opened, user: User) -> io::Result<bool> {
    if dir.kind() != FileType::Directory || !dir.is_named(&PARTITION_DIR) {
        return Ok(false);
    }
    let names = dir.names()?;
    let mut is_partition = names.is_empty();
    for name in names {
        let file = dir.open(&name)?;
        if file.is_file(&PARTITION_FILE) {
            file.give(user)?;
            is_partition = true;
        }
    }
    if is_partition {
        dir.give(user)?;
    }
    Ok(is_partition)
}

/// Its snapshots and logs are one directory further down.
fn give_zookeeper(dir: &Opened, user: User) -> io::Result<()> {
    if dir.kind() != FileType::Directory {
        return Ok(());
    }
    for name in dir.names()? {
        let entry = dir.open(&name)?;
        if entry.is_file(&ZOOKEEPER_FILE) {
            entry.give(user)?;
        } else if name == "version-2" && dir.path.ends_with(ZOOKEEPER_DIR) {
            give_zookeeper(&entry, user)?;
        }
    }
    dir.give(user)
}

/// Opens every directory from the root to `path`. It follows only links that root owns, since
/// whoever can write a volume could otherwise have root give away any directory.
fn open_ancestors(path: &Path) -> io::Result<Vec<Opened>> {
    let mut ancestors = vec![Opened::at(fs::CWD, Path::new("/"), "/".into())?];
    let (mut rest, mut links) = (path::absolute(path)?, 0);
    while let Some(step) = rest.components().next() {
        let mut after: PathBuf = rest.components().skip(1).collect();
        match step {
            Component::Normal(name) => {
                let next = ancestors[ancestors.len() - 1].open_or_create(name)?;
                if next.kind() != FileType::Symlink {
                    ancestors.push(next);
                } else if next.stat.st_uid != 0 {
                    let link = next.path;
                    return Err(io::Error::other(format!(
                        "{link:?} is a link that root does not own"
                    )));
                } else if links == MAX_LINKS {
                    return Err(Errno::LOOP.into());
                } else {
                    let target = fs::readlinkat(&next.fd, "", Vec::new())?;
                    after = Path::new(OsStr::from_bytes(target.as_bytes())).join(after);
                    links += 1;
                }
            }
            Component::RootDir => ancestors.truncate(1),
            Component::ParentDir if ancestors.len() > 1 => drop(ancestors.pop()),
            _ => {}
        }
        rest = after;
    }
    Ok(ancestors)
}

/// A file, a directory or a link itself.
struct Opened {
    fd: OwnedFd,
    stat: Stat,
    path: PathBuf,
}

impl Opened {
    fn at(dir: impl AsFd, name: &Path, path: PathBuf) -> io::Result<Self> {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let fd = fs::openat(dir, name, flags, Mode::empty())?;
        Ok(Self { stat: fs::fstat(&fd)?, fd, path })
    }

    fn open(&self, name: &OsStr) -> io::Result<Self> {
        Self::at(&self.fd, Path::new(name), self.path.join(name))
    }

    fn open_or_create(&self, name: &OsStr) -> io::Result<Self> {
        match self.open(name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.refuse_system_dir()?;
                match fs::mkdirat(&self.fd, name, Mode::from(0o755)) {
                    // Brokers that share a volume may start together.
                    Ok(()) | Err(Errno::EXIST) => self.open(name),
                    Err(error) => Err(error.into()),
                }
            }
            opened => opened,
        }
    }

    /// The settings that name a log directory may be in a file that the broker's user can edit.
    fn refuse_system_dir(&self) -> io::Result<()> {
        let Some(system) = SYSTEM_DIRS.iter().find(|dir| self.path.starts_with(dir)) else {
            return Ok(());
        };
        if volume_of(&self.path).is_some_and(|volume| volume != Path::new(system)) {
            return Ok(());
        }
        Err(io::Error::other(format!("{system} is the system's: mount a volume for the data")))
    }

    fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.stat.st_mode)
    }

    fn is_named(&self, pattern: &Regex) -> bool {
        self.path.file_name().is_some_and(|name| pattern.is_match(name.as_bytes()))
    }

    /// A file with a second name may be any other file of its volume.
    fn is_file(&self, pattern: &Regex) -> bool {
        self.kind() == FileType::RegularFile && self.stat.st_nlink == 1 && self.is_named(pattern)
    }

    fn denies_entry_to(&self, user: User) -> bool {
        let entering = if self.stat.st_gid == user.gid { Mode::XGRP } else { Mode::XOTH };
        self.stat.st_uid == 0 && !Mode::from_raw_mode(self.stat.st_mode).contains(entering)
    }

    fn readable(&self) -> io::Result<OwnedFd> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(fs::openat(&self.fd, ".", flags, Mode::empty())?)
    }

    fn names(&self) -> io::Result<Vec<OsString>> {
        let mut names = Vec::new();
        for entry in fs::Dir::new(self.readable()?)? {
            names.push(OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned());
        }
        names.retain(|name| name != "." && name != "..");
        Ok(names)
    }

    fn give(&self, user: User) -> io::Result<()> {
        if self.stat.st_uid != user.uid {
            let (uid, gid) = (Uid::from_raw(user.uid), Gid::from_raw(user.gid));
            fs::chownat(&self.fd, "", Some(uid), Some(gid), AtFlags::EMPTY_PATH)?;
        }
        Ok(())
    }

    /// Lets the user add files to a directory. The sticky bit keeps it from replacing the others.
    fn share(&self, user: User) -> io::Result<()> {
        let is_open_to_all = self.stat.st_mode & 0o007 == 0o007;
        if self.stat.st_uid != user.uid && !is_open_to_all {
            let dir = self.readable()?;
            fs::fchmod(&dir, Mode::from_raw_mode(self.stat.st_mode) | Mode::RWXG | Mode::SVTX)?;
            fs::fchown(&dir, None, Some(Gid::from_raw(user.gid)))?;
        }
        Ok(())
    }
}
