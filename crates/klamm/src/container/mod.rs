//! Takes the place of the Confluent, Apache, Bitnami, wurstmeister and Debezium images' scripts.
//! Nothing outside this module knows of those images' variables and paths.
//!
//! A variable that protects access or data takes effect, or stops start-up. Code that drops an
//! entry hands it to [`IgnoredEntries`], which decides between a warning and a stop.

mod bitnami;
mod commands;
mod confluent;
mod data;
mod debezium;
mod drop_root;
pub(crate) mod health;
mod ignored;
mod image;
mod listeners;
mod ownership;
mod preset;
mod processes;
mod protocols;
mod settings;
mod user;
mod variables;
mod wurstmeister;

use std::path::{Path, PathBuf};

use klamm_config::translation::{Entry, resolve};
use klamm_config::{BrokerConfig, Sources, UnknownKey};

use self::ignored::IgnoredEntries;
use self::image::Image;
use self::settings::Settings;
use self::variables::Variables;
use crate::result::CliResult;

/// Resolves the settings as the container's image would, and then gives up root.
pub(crate) fn load(sources: Sources, warn: impl FnMut(UnknownKey)) -> CliResult<BrokerConfig> {
    let config = translate(sources, warn)?;
    let uid = drop_root::drop_root(&config.log_dirs)?;
    tracing::info!("Using the data in {:?} as uid {uid}", config.log_dirs);
    Ok(config)
}

fn translate(sources: Sources, warn: impl FnMut(UnknownKey)) -> CliResult<BrokerConfig> {
    let variables = Variables::new(sources.variables, bitnami::has_file_form)?;
    commands::refuse_init_scripts(&variables)?;
    let is_file_named = sources.file.is_some();
    let file = sources.file.or_else(|| mounted_file(&variables));
    let image = bitnami::recognize(&variables, file.as_deref());
    let image = image.or(debezium::recognize(&variables)).unwrap_or(Image::Other);

    // First, which of the given entries count, and in what order.
    let mut ignored = IgnoredEntries::default();
    let mut entries = variables.entries_between(file, sources.overrides)?;
    if !is_file_named {
        wurstmeister::drop_overwritten_lines(&mut entries, &mut ignored);
        debezium::drop_overwritten_lines(&mut entries, &mut ignored);
    }
    let mut entries = bitnami::select(entries, image, &mut ignored);
    if image == Image::Debezium {
        debezium::drop_overwritten_keys(&mut entries, &variables);
    }
    let for_scripts = entries.extract_if(.., |entry| is_for_a_script(entry)).collect();
    let (mut script, mut settings) = (Settings::of(for_scripts)?, Settings::of(entries)?);

    // Then, what the images work out where those entries are silent.
    commands::run(&variables, &mut settings)?;
    debezium::fill_in(&variables, image, &mut settings);
    let mut preset = preset::take(&variables, &mut settings)?;
    listeners::complete(&mut settings, image);
    data::choose(&mut settings)?;

    // TLS and SASL depend on the listeners. No certificate is asked for until the stores are known.
    let without_client_auth = settings.iter().filter(|it| !it.name.ends_with("ssl.client.auth"));
    let listening = resolve(without_client_auth, variables.all(), warn)?;
    confluent::add_stores(&mut script, &mut settings, &listening)?;
    preset.users =
        bitnami::add_security(&mut script, &mut settings, &listening, &variables, image)?;

    let mut config = resolve(settings.iter(), variables.all(), |_| ())?;
    config.preset = preset;
    bitnami::check(script, &settings, &config, &variables)?;
    ignored.check(&settings, &config)?;
    Ok(config)
}

fn mounted_file(variables: &Variables) -> Option<PathBuf> {
    let dirs = [
        Path::new(confluent::CONFIG_DIR),
        &bitnami::mounted_dir(variables),
        Path::new(bitnami::CONFIG_DIR),
        Path::new(wurstmeister::CONFIG_DIR),
        Path::new(debezium::CONFIG_DIR),
    ];
    dirs.iter().map(|dir| dir.join("server.properties")).find(|path| path.is_file())
}

/// Whether an entry steers an image's script, and is no setting of Kafka's.
fn is_for_a_script(entry: &Entry) -> bool {
    bitnami::is_script_key(&entry.name) || confluent::is_script_key(&entry.name)
}
