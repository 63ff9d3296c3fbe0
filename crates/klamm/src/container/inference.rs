//! Infers which vendor's image a container's set-up was written for. `docs/migrating.md` has the
//! same table of signs.

use std::path::Path;

use klamm_config::ConfigError;
use klamm_config::translation::{key_of, list_items};

use super::variables::Variables;
use super::vendor::{VARIABLE, Vendor};
use super::{bitnami, confluent, data, debezium, init_scripts};

/// The image's start scripts put their own path here.
const START_SCRIPT: &str = "KLAMM_START_SCRIPT";

pub(super) struct Inference {
    pub(super) vendor: Vendor,
    /// The variable or the path that decided. `None` if nothing did.
    pub(super) sign: Option<String>,
    /// The operator has named the vendor, and so accepts what its image ignores.
    pub(super) is_named: bool,
    /// Others that the set-up may be for.
    pub(super) rivals: Vec<Vendor>,
}

pub(super) fn infer(variables: &Variables) -> Result<Inference, ConfigError> {
    if let Some(named) = variables.get(VARIABLE) {
        let name = named.text.to_lowercase().replace("apache", "confluent");
        let vendor = Vendor::ALL.into_iter().find(|vendor| vendor.name() == name);
        let vendor = vendor.ok_or_else(|| {
            named.refuse("It must be apache, bitnami, confluent, debezium or wurstmeister")
        })?;
        return Ok(Inference {
            vendor,
            sign: Some(VARIABLE.into()),
            is_named: true,
            rivals: vec![],
        });
    }
    let signs = Signs(variables);
    let shown_by = |sign_of: &dyn Fn(Vendor) -> Option<String>| {
        Vec::from_iter(Vendor::ALL.into_iter().filter_map(|it| Some((it, Some(sign_of(it)?)))))
    };
    let mut found = shown_by(&|vendor| signs.start_script(vendor));
    if found.is_empty() {
        found = shown_by(&|vendor| signs.strong(vendor));
    }
    if found.is_empty() {
        found = shown_by(&|vendor| signs.weak(vendor));
        if found.is_empty() || signs.would_start_confluent() {
            found.push((Vendor::Confluent, None));
        }
    }
    let (vendor, sign) = found.remove(0);
    let rivals = found.into_iter().map(|(rival, _)| rival).filter(|it| *it != vendor).collect();
    Ok(Inference { vendor, sign, is_named: false, rivals })
}

struct Signs<'a>(&'a Variables);

impl Signs<'_> {
    fn start_script(&self, vendor: Vendor) -> Option<String> {
        let path = self.0.get(START_SCRIPT)?.text;
        let is_its_own = match vendor {
            Vendor::Bitnami => path.starts_with("/opt/bitnami/scripts/") || path == "/run.sh",
            Vendor::Debezium => path.ends_with("/start"),
            Vendor::Wurstmeister => path.ends_with("/start-kafka.sh"),
            Vendor::Confluent => path.starts_with("/etc/"),
        };
        is_its_own.then_some(path)
    }

    /// What a set-up needs in order to work with this vendor's image, and no other image acts on.
    fn strong(&self, vendor: Vendor) -> Option<String> {
        match vendor {
            Vendor::Bitnami => settings_file(&bitnami::mounted_dir(self.0)).or_else(|| {
                self.first_of(&[
                    "KAFKA_CFG_ZOOKEEPER_CONNECT",
                    "KAFKA_CFG_PROCESS_ROLES",
                    "KAFKA_CFG_LISTENERS",
                    "KAFKA_CFG_ADVERTISED_LISTENERS",
                ])
            }),
            Vendor::Debezium if self.has("KAFKA_ZOOKEEPER_CONNECT") => {
                self.first_of(&["NODE_ROLE"])
            }
            Vendor::Debezium => self.first_of(&["NODE_ROLE", "ZOOKEEPER_CONNECT"]),
            Vendor::Wurstmeister => {
                let is_used = |name: &&str| {
                    self.0.all().values().any(|text| text.contains(&format!("_{{{name}}}")))
                };
                ["HOSTNAME_COMMAND", "PORT_COMMAND"].into_iter().find(is_used).map(String::from)
            }
            Vendor::Confluent => self.strong_for_confluent(),
        }
    }

    fn strong_for_confluent(&self) -> Option<String> {
        if self.has("KAFKA_SSL_KEYSTORE_FILENAME") {
            return Some("KAFKA_SSL_KEYSTORE_FILENAME".into());
        }
        if self.has("KAFKA_PROCESS_ROLES") && self.has("CLUSTER_ID") && !self.has("NODE_ROLE") {
            return Some("CLUSTER_ID with KAFKA_PROCESS_ROLES".into());
        }
        if !self.would_start_confluent() {
            return None;
        }
        let advertised = self.0.get("KAFKA_ADVERTISED_LISTENERS")?;
        let is_bound = self.first_of(&["KAFKA_LISTENERS", "KAFKA_CFG_LISTENERS"]).is_some();
        if list_items(&advertised.text).count() > 1 && !is_bound {
            return Some("KAFKA_ADVERTISED_LISTENERS without KAFKA_LISTENERS".into());
        }
        let is_data_placed = self.first_of(&["KAFKA_LOG_DIRS", "KAFKA_CFG_LOG_DIRS"]).is_some();
        let is_mounted = data::volume_of(Path::new(data::DEFAULT)).is_some();
        (is_mounted && !is_data_placed).then(|| format!("the volume on {}", data::DEFAULT))
    }

    /// What only this vendor's image acts on, and files for the others often have as a leftover.
    fn weak(&self, vendor: Vendor) -> Option<String> {
        match vendor {
            Vendor::Bitnami => {
                let is_bitnamis = |name: &&str| {
                    *name == bitnami::ALLOW_PLAINTEXT
                        || name.strip_suffix("_FILE").is_some_and(bitnami::has_file_form)
                        || key_of(name).is_some_and(|key| bitnami::is_own_key(&key))
                };
                let variable = self.0.names().find(is_bitnamis).map(String::from);
                variable.or(init_scripts::bitnamis().first().map(|it| it.display().to_string()))
            }
            Vendor::Debezium => {
                // That image overwrites these, or does not start with them.
                let others = [
                    "KAFKA_ZOOKEEPER_CONNECT",
                    "KAFKA_PROCESS_ROLES",
                    "KAFKA_BROKER_ID",
                    "KAFKA_NODE_ID",
                ];
                let own = self.first_of(&debezium::VARIABLES);
                let own = own.or_else(|| settings_file(Path::new(debezium::CONFIG_DIR)));
                own.filter(|_| self.first_of(&others).is_none())
            }
            Vendor::Wurstmeister if self.would_stop_wurstmeister() => None,
            Vendor::Wurstmeister => self.first_of(&[
                "KAFKA_ADVERTISED_HOST_NAME",
                "KAFKA_ADVERTISED_PORT",
                "KAFKA_HOST_NAME",
                "KAFKA_PORT",
                "KAFKA_CREATE_TOPICS",
                "HOSTNAME_COMMAND",
                "PORT_COMMAND",
                "BROKER_ID_COMMAND",
                "RACK_COMMAND",
                "CUSTOM_INIT_SCRIPT",
            ]),
            Vendor::Confluent => settings_file(Path::new(confluent::CONFIG_DIR)),
        }
    }

    fn would_start_confluent(&self) -> bool {
        self.has("KAFKA_ADVERTISED_LISTENERS")
            && self.first_of(&["KAFKA_ZOOKEEPER_CONNECT", "KAFKA_PROCESS_ROLES"]).is_some()
    }

    /// That image has no KRaft, and does not work its listeners out from the advertised ones.
    fn would_stop_wurstmeister(&self) -> bool {
        let is_bound = self.first_of(&["KAFKA_LISTENERS", "KAFKA_ADVERTISED_HOST_NAME"]).is_some();
        self.has("KAFKA_PROCESS_ROLES") || (self.would_start_confluent() && !is_bound)
    }

    /// Kubernetes sets KAFKA_PORT to the URL of a service named kafka.
    fn has(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|variable| !variable.text.starts_with("tcp://"))
    }

    fn first_of(&self, names: &[&str]) -> Option<String> {
        names.iter().find(|name| self.has(name)).map(|name| (*name).into())
    }
}

fn settings_file(dir: &Path) -> Option<String> {
    let path = dir.join("server.properties");
    path.is_file().then(|| path.display().to_string())
}
