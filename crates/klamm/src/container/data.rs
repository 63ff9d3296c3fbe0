//! Finds the data directory among those of the images.

use std::fs;
use std::path::{Path, PathBuf};

use klamm_config::translation::{host_name, list_items};
use klamm_config::{Origin, read_properties};

use super::quorum::ZOOKEEPER_DIR;
use super::settings::Settings;
use crate::result::CliResult;

pub(super) const DEFAULT: &str = "/var/lib/kafka/data";
pub(super) const IDENTITY_FILE: &str = "meta.properties";

/// Where an image keeps its data.
struct DataLocation {
    path: PathBuf,
    /// Directories above the path, a volume on which is meant for it.
    volumes: &'static [&'static str],
    /// If the directory's name holds a broker id or a host name, the prefix that it has under any
    /// other.
    name_start: Option<&'static str>,
}

fn locations(broker_id: Option<&str>) -> [DataLocation; 6] {
    let location =
        |path: &str, volumes, name_start| DataLocation { path: path.into(), volumes, name_start };
    [
        location(DEFAULT, &["/var/lib/kafka"], None),
        location("/bitnami/kafka/data", &["/bitnami/kafka", "/bitnami"], None),
        location(&format!("/kafka/data/{}", broker_id.unwrap_or("1")), &["/kafka/data"], Some("")),
        location(&format!("/kafka/kafka-logs-{}", host_name()), &["/kafka"], Some("kafka-logs-")),
        location("/tmp/kafka-logs", &[], None),
        location("/tmp/kraft-combined-logs", &[], None),
    ]
}

/// Takes the directory that holds data, or else the one that is mounted. Starting empty beside the
/// real data would hand clients empty topics, so any doubt is an error.
pub(super) fn choose(settings: &mut Settings) -> CliResult {
    let id = settings.node_id().map(|id| id.to_string());
    let id = id.as_deref();
    let locations = locations(id);
    if let Some(given) = settings.get("log.dirs").or(settings.get("log.dir")) {
        let mut own_dirs = log_dirs(settings).into_iter().chain(metadata_dir(settings));
        let is_new = !own_dirs.any(|dir| holds_data(&dir));
        let is_usable = |dir: &Path| holds_data(dir) && is_of(dir, id);
        let used = locations.iter().find(|location| is_usable(&location.path));
        return match used.filter(|_| is_new) {
            Some(DataLocation { path, .. }) => Err(given
                .refuse(format!(
                    "It holds no data, but {path:?} does: set it to that, or move that data away"
                ))
                .into()),
            None => Ok(()),
        };
    }
    let mut found: Vec<_> = locations.iter().flat_map(|location| location.with_data(id)).collect();
    let mut state = "holds data";
    if found.is_empty() {
        (found, state) = (mounted(&locations), "is mounted");
    }
    if found.len() > 1 {
        let remedy = "set KAFKA_LOG_DIRS to the one that this broker is to use";
        return Err(format!("Each of {found:?} {state}: {remedy}").into());
    }
    let dir = found.first().map_or(DEFAULT.into(), |path| path.to_string_lossy());
    settings.set("log.dirs", dir, Origin::BuiltIn);
    Ok(())
}

pub(super) fn log_dirs(settings: &Settings) -> Vec<PathBuf> {
    let list = settings.text("log.dirs").or(settings.text("log.dir")).unwrap_or_default();
    list_items(list).filter(|dir| !dir.is_empty()).map(PathBuf::from).collect()
}

/// Where a KRaft node keeps its metadata, if that is not its first log directory.
pub(super) fn metadata_dir(settings: &Settings) -> Option<PathBuf> {
    settings.text("metadata.log.dir").map(PathBuf::from)
}

/// Whether the directories in `list` hold data that `used` lacks, or would outlive the container
/// where `used` does not.
pub(super) fn would_keep_more(list: &str, used: &[PathBuf]) -> bool {
    let is_kept = |dir: &Path| holds_data(dir) || volume_of(dir).is_some();
    let is_used_kept = used.iter().all(|dir| is_kept(dir));
    let mut unused = list_items(list).map(Path::new).filter(|dir| !used.iter().any(|it| it == dir));
    unused.any(|dir| holds_data(dir) || (is_kept(dir) && !is_used_kept))
}

/// The mount point of the volume that a path lies on, unless that is an anonymous one.
pub(super) fn volume_of(path: &Path) -> Option<PathBuf> {
    let volumes = mount_points().into_iter().filter(|point| point != "/").map(PathBuf::from);
    volumes.filter(|point| path.starts_with(point)).max()
}

impl DataLocation {
    fn with_data(&self, broker_id: Option<&str>) -> Vec<PathBuf> {
        if holds_data(&self.path) {
            return vec![self.path.clone()];
        }
        let Some((start, parent)) = self.name_start.zip(self.path.parent()) else { return vec![] };
        let mut earlier: Vec<_> = (fs::read_dir(parent).into_iter().flatten().flatten())
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(start))
            .map(|entry| entry.path())
            .filter(|path| holds_data(path) && is_of(path, broker_id))
            .collect();
        earlier.sort();
        earlier
    }
}

/// A node that is only a controller has ZooKeeper's data and no other.
pub(super) fn holds_data(dir: &Path) -> bool {
    dir.join(IDENTITY_FILE).exists() || dir.join(ZOOKEEPER_DIR).exists()
}

/// False only if the data is known to be that of another broker, which may share the volume.
fn is_of(dir: &Path, broker_id: Option<&str>) -> bool {
    let stored = stored(dir, "broker.id").or_else(|| stored(dir, "node.id"));
    stored.zip(broker_id).is_none_or(|(stored, id)| stored.trim() == id)
}

fn stored(dir: &Path, key: &str) -> Option<String> {
    read_properties(&dir.join(IDENTITY_FILE)).ok()?.remove(key)
}

fn mounted(locations: &[DataLocation]) -> Vec<PathBuf> {
    let mut points = mount_points();
    // Debezium's volume may lie within one for its whole home, which is then not wurstmeister's.
    if points.iter().any(|point| point == "/kafka/data") {
        points.retain(|point| point != "/kafka");
    }
    let is_mounted = |location: &&DataLocation| {
        points.iter().any(|point| {
            location.path == Path::new(point) || location.volumes.contains(&point.as_str())
        })
    };
    locations.iter().filter(is_mounted).map(|location| location.path.clone()).collect()
}

fn mount_points() -> Vec<String> {
    let table = fs::read_to_string("/proc/self/mountinfo").unwrap_or_default();
    table.lines().filter_map(chosen_mount_point).map(String::from).collect()
}

/// The mount point in a line of `mountinfo`, unless that is an anonymous volume. The engine makes
/// those by itself, and names them with 64 hexadecimal digits.
fn chosen_mount_point(line: &str) -> Option<&str> {
    let mut fields = line.split(' ').skip(3);
    let (source, point) = (fields.next()?, fields.next()?);
    let name = source.trim_end_matches("/_data").rsplit('/').next()?;
    let is_anonymous = name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    (!is_anonymous).then_some(point)
}
