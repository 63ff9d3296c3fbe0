//! Tells a harmless unknown key from a mistyped one that was to protect access or data.

use crate::key::as_variable;
use crate::layers::Layers;
use crate::protection::would_protect_more;
use crate::providers::is_provider_key;
use crate::setting::Setting;
use crate::table::{BROKER, REFUSED, Refused, TOPIC, is_in_a_family};

/// A key that starts with one of these words, or with a word like it, is about protection.
const PROTECTIVE_WORDS: &[&str] = &[
    "acl",
    "acls",
    "auth",
    "authentication",
    "authorization",
    "authorizer",
    "jaas",
    "keystore",
    "principal",
    "retention",
    "sasl",
    "security",
    "ssl",
    "super",
    "tls",
    "truststore",
];

/// After one of these first words, a protective word counts anywhere. A key with any other first
/// word is another product's, such as `rest.ssl.client.auth`.
const BROKERS_FIRST_WORDS: &[&str] = &[
    "allow",
    "broker",
    "enable",
    "inter",
    "java",
    "javax",
    "log",
    "offsets",
    "server",
    "zookeeper",
];

/// What people write for a key.
const SHORT_FORMS: &[(&str, &str)] =
    &[("client.auth", "ssl.client.auth"), ("min.isr", "min.insync.replicas")];

/// How the keys start that look like those, and are not a broker's protection. They belong to
/// clients (Java's, librdkafka and kafka-python) or to an image's scripts, or they only set a pace.
const HARMLESS_STARTS: &[&str] = &[
    "log.retention.check",
    "offsets.retention.check",
    "sasl.oauthbearer.client.",
    "sasl.oauthbearer.config",
    "sasl.oauthbearer.extensions",
    "sasl.oauthbearer.grant.",
    "sasl.oauthbearer.header.",
    "sasl.oauthbearer.method",
    "sasl.password",
    "sasl.plain.password",
    "sasl.plain.username",
    "sasl.user",
    "ssl.ca.",
    "ssl.cafile",
    "ssl.certfile",
    "ssl.certificate.",
    "ssl.check.hostname",
    "ssl.crl.location",
    "ssl.curves.list",
    "ssl.engine.id",
    "ssl.engine.location",
    "ssl.key.location",
    "ssl.key.pem",
    "ssl.keyfile",
    "ssl.password",
    "ssl.secrets.dir",
    "ssl.sigalgs.list",
    "zookeeper.sasl.",
];

/// Clients' keys with which some key of a broker starts.
const CLIENT_KEYS: &[&str] = &["sasl.mechanism", "sasl.mechanisms", "security.protocol"];

/// From this similarity, of 1, a key is suggested.
const SIMILAR: f64 = 0.6;
/// From this similarity, a key is taken for a mistyped one.
const MISTYPED: f64 = 0.8;
/// No key of Kafka is half as long, and comparing takes time for each letter.
const MAX_COMPARED_BYTES: usize = 128;

/// Whether Kafka or Klamm has this key, without a listener's prefix.
pub fn is_known(name: &str) -> bool {
    BROKER.get(name).is_some()
        || Refused::of(name).is_some()
        || is_in_a_family(name)
        || is_provider_key(name)
}

/// A key that no broker has.
pub(crate) struct Unknown {
    /// The key that was most likely meant.
    pub nearest: Option<&'static str>,
    resemblance: Resemblance,
}

enum Resemblance {
    Nothing,
    /// It is among the keys that protect, whichever was meant.
    Protection,
    MistypedFormOf(&'static Setting),
}

impl Unknown {
    pub(crate) fn new(key: &str) -> Self {
        let folded = as_variable(key);
        // A variable's name may have been copied into a file, or be meant for Bitnami's image.
        let name = folded.trim_matches(['"', '\'']);
        let name = name.trim_start_matches("kafka.").trim_start_matches("cfg.");
        let nearest = nearest(name);
        let meant = nearest.filter(|(similarity, _)| *similarity >= MISTYPED);
        let is_certain = meant.is_some_and(|(similarity, _)| similarity == 1.0);
        let resemblance = match meant {
            _ if is_someone_elses(name) => Resemblance::Nothing,
            _ if is_about_protection(name) && !is_certain => Resemblance::Protection,
            Some((_, meant)) => {
                BROKER.get(meant).map_or(Resemblance::Protection, Resemblance::MistypedFormOf)
            }
            None if name.starts_with("klamm.") => Resemblance::Protection,
            None => Resemblance::Nothing,
        };
        Self { nearest: nearest.map(|(_, name)| name), resemblance }
    }

    /// Whether some value of this key must not be ignored.
    pub(crate) fn may_protect(&self) -> bool {
        match self.resemblance {
            Resemblance::Nothing => false,
            Resemblance::Protection => true,
            Resemblance::MistypedFormOf(setting) => setting.is_protective(),
        }
    }

    /// Whether ignoring this value could leave the broker less safe than its operator believes.
    pub(crate) fn protects(&self, layers: &Layers, key: &str, text: &str) -> bool {
        let is_switch = as_variable(key).trim_end_matches('d').ends_with(".enable");
        let is_switched_off = is_switch && text.trim().eq_ignore_ascii_case("false");
        let asks_for_nothing =
            ["", "PLAINTEXT"].iter().any(|word| text.trim().eq_ignore_ascii_case(word));
        match self.resemblance {
            Resemblance::Nothing => false,
            Resemblance::Protection => !asks_for_nothing && !is_switched_off,
            Resemblance::MistypedFormOf(setting) => would_protect_more(layers, setting, text),
        }
    }
}

fn is_someone_elses(name: &str) -> bool {
    // Kubernetes makes variables such as KAFKA_SSL_PORT_9093_TCP for a service named kafka-ssl.
    let has_port_number =
        name.split_once(".port.").is_some_and(|(_, rest)| rest.starts_with(char::is_numeric));
    let is_address = has_port_number || name.ends_with(".port") || name.contains(".service.");
    is_address
        || CLIENT_KEYS.contains(&name)
        || HARMLESS_STARTS.iter().any(|start| name.starts_with(start))
}

fn is_about_protection(name: &str) -> bool {
    let is_protective = |word: &str| {
        PROTECTIVE_WORDS.iter().any(|protective| similarity(word, protective) >= MISTYPED)
    };
    let mut words = name.split('.');
    let first = words.next().unwrap_or_default();
    is_protective(first)
        || (BROKERS_FIRST_WORDS.contains(&first) && words.take(16).any(is_protective))
        || has_mistyped_prefix(name)
}

/// As in `listeners.name.outside.ssl.client.auth`, or `listener.outside.ssl.client.auth`.
fn has_mistyped_prefix(name: &str) -> bool {
    let start = name.get(.."listener".len()).unwrap_or_default();
    similarity(start, "listener") >= 0.75 && ends_like_a_protective_key(name)
}

pub(crate) fn ends_like_a_protective_key(name: &str) -> bool {
    let ends_like = |setting: &Setting| {
        // Something must come before the ending.
        let start = name.len().checked_sub(setting.name.len()).filter(|start| *start > 4);
        let ending = start.and_then(|start| name.get(start..));
        ending.is_some_and(|ending| similarity(ending, setting.name) >= MISTYPED)
    };
    BROKER.iter().filter(|setting| setting.is_protective()).any(ends_like)
}

/// The broker's key for a topic's key or a short form, or else the most similar key, if any is close.
fn nearest(name: &str) -> Option<(f64, &'static str)> {
    if let Some(form) = TOPIC.get(name).and_then(|setting| setting.synonyms.first()) {
        return Some((1.0, form));
    }
    if let Some((_, meant)) = SHORT_FORMS.iter().find(|(short, _)| *short == name) {
        return Some((1.0, meant));
    }
    if let Some(setting) = BROKER.get(&format!("log.{name}")) {
        return Some((1.0, setting.name));
    }
    (BROKER.iter().map(|setting| setting.name))
        .chain(REFUSED.iter().map(|refused| refused.name))
        .map(|known| (similarity(name, known), known))
        .filter(|(similarity, _)| *similarity >= SIMILAR)
        .max_by(|(left, _), (right, _)| left.total_cmp(right))
}

fn similarity(given: &str, known: &str) -> f64 {
    if given.len() > MAX_COMPARED_BYTES {
        return 0.0;
    }
    1.0 - strsim::osa_distance(given, known) as f64 / given.len().max(known.len()) as f64
}
