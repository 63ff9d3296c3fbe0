//! Turns a container's completed settings into those of its broker and of its controller's listener.

use klamm_config::translation::resolve as resolve_entries;
use klamm_config::{BrokerConfig, ConfigError, Preset, UnknownKey};

use super::quorum::{self, Brokers, ClientRelays, ControllerListener, Member, Quorum, Voters};
use super::reading::Reading;
use super::settings::Settings;
use super::setup::Setup;
use super::vendor::Vendor;
use super::{bitnami, confluent, data};
use crate::controller_config::controller_config;
use crate::result::CliResult;

pub(super) fn resolve(
    reading: Reading,
    preset: Preset,
    mut warn: impl FnMut(UnknownKey),
) -> CliResult<Setup> {
    let settings = &reading.settings;
    let log_dirs = data::log_dirs(settings);
    let data_dir = data::metadata_dir(settings).or(log_dirs.first().cloned()).unwrap_or_default();
    let has_voted = quorum::find_store(&log_dirs).is_some() || quorum::is_formed(&data_dir);
    let Some(voters) = Voters::of(settings, has_voted)? else {
        let config = checked_broker(&reading, settings.clone(), &preset, warn)?;
        return Ok(Setup::Broker(config));
    };

    let is_alone = voters.is_lone() && !quorum::is_formed(&data_dir);
    if !is_alone {
        quorum::check_can_vote(&voters)?;
    }
    let relays = ClientRelays::bind(voters.count())?;
    let mut on_zookeeper = settings.clone();
    quorum::use_zookeeper(&mut on_zookeeper, &relays);
    let listener = match controller_listener(&reading, &voters) {
        Err(error) if !is_alone => return Err(error.into()),
        listener => listener,
    };
    let brokers = if is_alone {
        let embedded = checked_broker(&reading, settings.clone(), &preset, &mut warn)?;
        let joined = broker(&reading, on_zookeeper, &preset, |_| ()).map(|it| it.config);
        Brokers::Alone { embedded, joined: joined.map_err(Into::into) }
    } else if voters.is_broker {
        Brokers::OnZooKeeper(checked_broker(&reading, on_zookeeper, &preset, &mut warn)?)
    } else {
        Brokers::None(Box::new(controller_config(on_zookeeper.iter(), reading.variables.all())?))
    };
    match (&brokers, &listener) {
        (Brokers::None(_), Ok(listener)) => reading.ignored.check(settings, &listener.0)?,
        (_, Ok(listener)) => reading.ignored.check_protocols(settings, &listener.0)?,
        (_, Err(_)) => {}
    }
    let is_new = !log_dirs.iter().any(|dir| data::holds_data(dir));
    let log_dirs = brokers.first().map_or(log_dirs, |config| config.log_dirs.clone());
    let (node_id, cluster_id) = (settings.node_id(), preset.cluster_id);
    let member = Member { voters, node_id, cluster_id, log_dirs, data_dir, is_new };
    let listener = listener.map_err(Into::into);
    Ok(Setup::Node(Box::new(Quorum { member, listener, relays, brokers })))
}

struct Resolved {
    config: Box<BrokerConfig>,
    settings: Settings,
    /// The script's keys that nothing has acted on.
    script: Settings,
}

/// Refuses what asks for more protection than the result has.
fn checked_broker(
    reading: &Reading,
    settings: Settings,
    preset: &Preset,
    warn: impl FnMut(UnknownKey),
) -> Result<Box<BrokerConfig>, ConfigError> {
    let Resolved { config, settings, script } = broker(reading, settings, preset, warn)?;
    if reading.vendor == Vendor::Bitnami {
        bitnami::check(script, &settings, &config, &reading.variables)?;
    }
    reading.ignored.check(&settings, &config)?;
    Ok(config)
}

fn broker(
    reading: &Reading,
    mut settings: Settings,
    preset: &Preset,
    warn: impl FnMut(UnknownKey),
) -> Result<Resolved, ConfigError> {
    let (mut script, mut preset) = (reading.script.clone(), preset.clone());
    let listening = add_stores(reading, &mut script, &mut settings, warn)?;
    if reading.vendor == Vendor::Bitnami {
        let container = bitnami::Container {
            variables: &reading.variables,
            has_mounted_file: reading.has_bitnamis_file,
            names_zookeeper: reading.settings.has("zookeeper.connect"),
        };
        bitnami::add_logins(&container, &mut script, &mut settings, &listening, &mut preset)?;
    }
    let mut config = resolve_entries(settings.iter(), reading.variables.all(), |_| ())?;
    config.preset = preset;
    Ok(Resolved { config: Box::new(config), settings, script })
}

fn controller_listener(
    reading: &Reading,
    voters: &Voters,
) -> Result<ControllerListener, ConfigError> {
    let mut script = reading.script.clone();
    let mut settings = ControllerListener::settings(&reading.settings, voters)?;
    let listening = add_stores(reading, &mut script, &mut settings, |_| ())?;
    if reading.vendor == Vendor::Bitnami {
        bitnami::add_controller_login(&mut script, &mut settings, &listening, &reading.variables)?;
    }
    resolve_entries(settings.iter(), reading.variables.all(), |_| ()).map(ControllerListener)
}

/// TLS and SASL depend on the listeners, which this returns. No certificate is asked for in those
/// settings, since the stores were not yet known.
fn add_stores(
    reading: &Reading,
    script: &mut Settings,
    settings: &mut Settings,
    warn: impl FnMut(UnknownKey),
) -> Result<BrokerConfig, ConfigError> {
    let without_client_auth = settings.iter().filter(|it| !it.name.ends_with("ssl.client.auth"));
    let listening = resolve_entries(without_client_auth, reading.variables.all(), warn)?;
    match reading.vendor {
        Vendor::Confluent => confluent::add_stores(script, settings, &listening)?,
        Vendor::Bitnami => bitnami::add_stores(script, settings, &listening, &reading.variables)?,
        Vendor::Debezium | Vendor::Wurstmeister => {}
    }
    Ok(listening)
}
