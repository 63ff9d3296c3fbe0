//! Gives up root, for the user who owns the data.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use rustix::process::getuid;

use super::data::IDENTITY_FILE;
use super::ownership::give_to_user;
use super::user::User;
use crate::result::CliResult;

/// Becomes the owner of the data, so that the image which wrote it can still open it. Returns the
/// uid.
pub(super) fn drop_root(log_dirs: &[PathBuf]) -> CliResult<u32> {
    if !getuid().is_root() {
        return Ok(getuid().as_raw());
    }
    let user = owner(log_dirs);
    let uid = user.uid;
    for dir in log_dirs {
        // Some shared file systems refuse, and yet let anyone write.
        if let Err(error) = give_to_user(dir, user) {
            tracing::warn!("Cannot give {dir:?} to uid {uid}: {error}");
        }
    }
    become_user(user).map_err(|error| {
        format!("cannot change from root to uid {uid}: {error}. Run the container as that user")
    })?;
    Ok(uid)
}

/// Whoever wrote the data, or else owns the place for it.
pub(super) fn owner(log_dirs: &[PathBuf]) -> User {
    let found = log_dirs.iter().find_map(|dir| {
        let identity = dir.join(IDENTITY_FILE).symlink_metadata().ok();
        let nearest = identity.or_else(|| dir.ancestors().find_map(|path| path.metadata().ok()))?;
        // Volumes often have group 0, which would open all that root's group may read or write.
        let gid = if nearest.gid() == 0 { nearest.uid() } else { nearest.gid() };
        (nearest.uid() != 0).then(|| User { uid: nearest.uid(), gid })
    });
    found.unwrap_or(User::DEFAULT)
}

/// Keeps none of root's groups. The one group besides `gid` is the user's own.
#[expect(unsafe_code, reason = "the standard library changes users only for a child")]
fn become_user(User { uid, gid }: User) -> io::Result<()> {
    let groups = [uid];
    // SAFETY: the pointer and the length are those of a live array, and the rest are integers.
    let has_failed = unsafe {
        libc::setgroups(groups.len(), groups.as_ptr()) != 0
            || libc::setgid(gid) != 0
            || libc::setuid(uid) != 0
    };
    if has_failed { Err(io::Error::last_os_error()) } else { Ok(()) }
}
