//! For a program that rewrites the entries of its sources before it resolves them.

pub use crate::entry::Entry;
use crate::ignored::Ignored;
pub use crate::key::identity;
use crate::listener_key::ListenerKey;
pub use crate::listeners::host_name;
pub use crate::setting::list_items;
use crate::setting::{Kind, Protection};
pub use crate::sources::{check_not_emptied, check_spellings_agree, key_of, resolve};
use crate::table::{BROKER, Refused};
use crate::unknown::Unknown;
pub use crate::unknown::is_known;
use crate::{BrokerConfig, protection};

/// Whether an empty text can be meant as this key's value, as it cannot for a number or a flag.
pub fn can_be_empty(key: &str) -> bool {
    BROKER.get(key).is_none_or(|setting| {
        matches!(setting.kind, Kind::String | Kind::List) && setting.parse("").is_ok()
    })
}

/// Whether giving this value is the same as leaving the key out.
pub fn is_default(key: &str, text: &str) -> bool {
    let default = BROKER.get(key).and_then(|setting| setting.default.as_ref());
    default.is_some_and(|default| default.eq_ignore_ascii_case(text.trim()))
}

/// Whether some value of this key protects access or data.
pub fn is_security(key: &str) -> bool {
    key.starts_with("listener.name.") || Unknown::new(key).may_protect()
}

/// Whether this key protects by degrees, so that its default may protect less than was meant.
pub fn is_limit(key: &str) -> bool {
    let protection = BROKER.get(key).map(|setting| setting.protection);
    matches!(protection, Some(Protection::Higher | Protection::Lower))
}

/// Whether this value, which `config` was resolved without, may protect access or data better.
pub fn would_protect_more(config: &BrokerConfig, key: &str, text: &str) -> bool {
    if let Some(refused) = Refused::of(key) {
        refused.check(key, text).is_err()
    } else if let Some(setting) = BROKER.get(key) {
        protection::would_protect_more(&config.layers, setting, text)
    } else if let Some(key) = ListenerKey::parse(key) {
        key.restricts(text)
    } else {
        Ignored::find(&config.layers, key, text).is_some_and(|ignored| ignored.protects)
    }
}
