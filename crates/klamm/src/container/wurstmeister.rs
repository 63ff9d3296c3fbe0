//! wurstmeister's image. Its commands are in `commands`, and its topics in `preset`.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use klamm_config::Origin;
use klamm_config::translation::{Entry, host_name};

use super::ignored::IgnoredEntries;
use super::settings::Settings;
use super::variables::is_line_in;

pub(super) const CONFIG_DIR: &str = "/opt/kafka/config";
const ENGINE_SOCKET: &str = "/var/run/docker.sock";
const ENGINE_TIMEOUT: Duration = Duration::from_secs(10);

/// Its variables that have no prefix.
pub(super) const VARIABLES: [&str; 5] =
    ["HOSTNAME_COMMAND", "PORT_COMMAND", "BROKER_ID_COMMAND", "RACK_COMMAND", "CUSTOM_INIT_SCRIPT"];

/// The image rewrites these lines of its settings file at every start, so what they say is stale.
pub(super) fn drop_overwritten_lines(entries: &mut Vec<Entry>, ignored: &mut IgnoredEntries) {
    let is_overwritten = |entry: &mut Entry| {
        is_line_in(entry, CONFIG_DIR) && matches!(entry.name.as_str(), "log.dirs" | "broker.id")
    };
    for line in entries.extract_if(.., is_overwritten) {
        ignored.add_overwritten(line);
    }
}

/// Where the engine's socket is mounted and nothing names a port, the broker advertises the one that
/// its own is published on.
pub(super) fn find_published_port(settings: &mut Settings) {
    let is_named =
        ["advertised.port", "listeners", "advertised.listeners"].map(|it| settings.has(it));
    if is_named.contains(&true) || !Path::new(ENGINE_SOCKET).exists() {
        return;
    }
    match published_port(settings.text("port").unwrap_or("9092")) {
        Ok(port) => settings.set("advertised.port", port, Origin::BuiltIn),
        Err(error) => tracing::warn!(
            "Cannot learn the published port from {ENGINE_SOCKET}: {error}. If it is not the \
             broker's own, set KAFKA_ADVERTISED_PORT"
        ),
    }
}

fn published_port(own_port: &str) -> io::Result<String> {
    let mut engine = UnixStream::connect(ENGINE_SOCKET)?;
    engine.set_read_timeout(Some(ENGINE_TIMEOUT))?;
    // In HTTP 1.0 the body is all that follows the headers.
    write!(engine, "GET /containers/{}/json HTTP/1.0\r\n\r\n", host_name())?;
    let response = io::read_to_string(engine)?;
    let body = response.split_once("\r\n\r\n").map_or("", |(_, body)| body);
    let container: serde_json::Value = serde_json::from_str(body)?;
    let port = &container["NetworkSettings"]["Ports"][format!("{own_port}/tcp")][0]["HostPort"];
    let unknown = || io::Error::other("the engine knows none for this host name");
    port.as_str().map(String::from).ok_or_else(unknown)
}
