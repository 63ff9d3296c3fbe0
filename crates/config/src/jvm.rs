//! The few Java system properties in `KAFKA_OPTS` that decide how a broker authenticates.

/// The settings that these JVM options stand for. A later one wins.
pub(crate) fn settings(options: &str) -> Vec<(String, String)> {
    let words = options.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
    let properties = words.filter_map(|word| word.strip_prefix("-D")?.split_once('='));
    let mut settings: Vec<_> = properties.filter_map(setting).collect();
    // Turning the login off wins over naming its section, in whatever order they come.
    settings.sort_by_key(|(_, text)| text.is_empty());
    settings
}

fn setting((property, text): (&str, &str)) -> Option<(String, String)> {
    let is_false = text.eq_ignore_ascii_case("false");
    let (name, text) = match property {
        "java.security.auth.login.config" => {
            ("klamm.jaas.file", text.trim_start_matches(['=', '"']).trim_start_matches("file:"))
        }
        "zookeeper.sasl.clientconfig" => ("klamm.zookeeper.jaas.section", text),
        "zookeeper.sasl.client" if is_false => ("klamm.zookeeper.jaas.section", ""),
        "zookeeper.client.secure" => ("zookeeper.ssl.client.enable", text),
        "zookeeper.ssl.hostnameVerification" => {
            ("zookeeper.ssl.endpoint.identification.algorithm", if is_false { "" } else { "HTTPS" })
        }
        "zookeeper.ssl.ciphersuites" => ("zookeeper.ssl.cipher.suites", text),
        "zookeeper.ssl.enabledProtocols" => ("zookeeper.ssl.enabled.protocols", text),
        "zookeeper.ssl.crl" => ("zookeeper.ssl.crl.enable", text),
        "zookeeper.ssl.ocsp" => ("zookeeper.ssl.ocsp.enable", text),
        _ if property.starts_with("zookeeper.ssl.") => (property, text),
        _ => return None,
    };
    Some((name.to_lowercase(), text.into()))
}
