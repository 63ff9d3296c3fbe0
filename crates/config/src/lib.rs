//! Kafka's settings, and the sources they are read from.
//!
//! Each setting is declared once, in `table/`. Parsing, validation, DescribeConfigs and
//! `docs/configuration.md` all come from that declaration.
//!
//! A [`BrokerConfig`] that exists is valid as a whole. A setting that protects access or data takes
//! effect or stops start-up, whether it is given or stored. Any other stored value that is bad falls
//! back to the next source. No error or description holds a secret.

mod alter;
mod authentication;
mod broker;
mod checks;
mod connections;
mod data_dir;
mod describe;
mod error;
mod field;
mod group;
mod http;
mod ignored;
mod jvm;
mod key;
mod layers;
mod listener_key;
mod listeners;
mod preset;
mod properties_file;
mod protection;
mod reference;
mod replicas;
mod setting;
mod sources;
mod stored;
mod table;
mod topic;
pub mod translation;
mod unknown;
mod value;

pub use alter::{Alteration, BrokerScope};
pub use connections::*;
pub use describe::{Described, Synonym, describe_client_metrics};
pub use error::{ConfigError, Origin};
pub use field::{CleanupPolicy, ReplicaSelector, Secret, ThrottledReplicas};
pub use group::{Assignor, GroupConfig, GroupProtocols, MigrationPolicy};
pub use http::*;
pub use ignored::UnknownKey;
pub use jvm::tool_jvm_variables;
pub use layers::Source;
pub use listeners::{Endpoint, ListenerName, SecurityProtocol};
pub use preset::{Preset, PresetTopic};
pub use properties_file::read_properties;
pub use reference::reference;
pub use replicas::*;
pub use sources::Sources;
pub use table::{AuthConfig, BrokerConfig, TopicConfig};

/// Settings as text, by key.
pub type Properties = std::collections::BTreeMap<String, String>;
