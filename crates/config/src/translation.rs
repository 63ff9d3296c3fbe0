//! For a program that rewrites the entries of its sources before it resolves them.

use crate::BrokerConfig;
pub use crate::key::identity;
pub use crate::listeners::host_name;
use crate::setting::Kind;
pub use crate::setting::list_items;
pub use crate::sources::{Entry, key_of, resolve};
use crate::table::BROKER;
use crate::unknown::Unknown;

/// Whether an empty text can be meant as this key's value, as it cannot for a number or a flag.
pub fn can_be_empty(key: &str) -> bool {
    BROKER.get(key).is_none_or(|setting| {
        matches!(setting.kind, Kind::String | Kind::List) && setting.parse("").is_ok()
    })
}

/// The value of a broker setting, whether it was given or is the default. It may be a secret.
pub fn value_of(config: &BrokerConfig, key: &str) -> Option<String> {
    config.layers.get(key).to_text()
}

/// Whether some value of this key protects access or data.
pub fn is_security(key: &str) -> bool {
    key.starts_with("listener.name.") || Unknown::new(key).may_protect()
}
