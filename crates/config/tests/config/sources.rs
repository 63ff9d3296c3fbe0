use std::io::Write;
use std::path::PathBuf;

use klamm_config::{BrokerConfig, Sources};
use tempfile::NamedTempFile;

use crate::properties;

/// The settings or the error, and the warnings.
fn load(
    file: Option<&[u8]>,
    variables: &str,
    overrides: &str,
) -> (Result<BrokerConfig, String>, Vec<String>) {
    let mut saved = NamedTempFile::new().unwrap();
    saved.write_all(file.unwrap_or_default()).unwrap();
    let sources = Sources {
        file: file.map(|_| saved.path().into()),
        variables: properties(variables),
        overrides: properties(overrides).into_iter().collect(),
    };
    let mut warnings = Vec::new();
    let config = sources.load(|warning| warnings.push(warning.to_string()));
    (config.map_err(|error| error.to_string()), warnings)
}

#[test]
fn an_override_beats_a_variable_which_beats_the_file() {
    let file = b"num.partitions=1\nbroker.rack=file\ngroup.max.size=1";
    let variables = "KAFKA_NUM_PARTITIONS=2 KAFKA_BROKER_RACK=variable";
    let config = load(Some(file), variables, "num.partitions=3").0.unwrap();
    assert_eq!((config.num_partitions, config.group_max_size), (3, 1));
    assert_eq!(config.broker_rack.as_deref(), Some("variable"));
}

#[test]
fn the_order_of_sources_decides_between_spellings_of_a_listeners_key() {
    let file = b"listeners=SASL_SSL://host:1\ninter.broker.listener.name=SASL_SSL";
    let demand = |variables: &str, overrides: &str| {
        let config = load(Some(file), variables, overrides).0?;
        let listener = config.authentication().of_listener(&config.inter_broker_listener);
        Ok::<_, String>(listener.unwrap().ssl_client_auth.clone())
    };
    let variable = "KAFKA_LISTENER_NAME_SASL_SSL_SSL_CLIENT_AUTH=none";
    assert_eq!(demand(variable, "").unwrap(), "none");
    let key = "listener.name.sasl_ssl.ssl.client.auth=required";
    assert_eq!(demand(variable, key).unwrap(), "required");
    let both = format!("{variable} KAFKA_LISTENER_NAME_SASL__SSL_SSL_CLIENT_AUTH=required");
    assert!(demand(&both, "").unwrap_err().contains("keep one of the two"));
}

#[test]
fn without_a_file_the_broker_is_local_until_told_otherwise() {
    let config = load(None, "", "").0.unwrap();
    assert_eq!(config.listeners[0].to_string(), "PLAINTEXT://localhost:9092");
    assert_eq!(config.advertised_listeners, config.listeners);
    assert_eq!(config.log_dirs, [PathBuf::from("./klamm-data")]);

    for dir in ["log.dir=/data", "log.dirs=/data"] {
        let config = load(None, "KAFKA_LISTENERS=PLAINTEXT://host:1", dir).0.unwrap();
        assert_eq!(config.advertised_listeners[0].to_string(), "PLAINTEXT://host:1");
        assert_eq!(config.log_dirs, [PathBuf::from("/data")]);
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = "\u{feff}num.partitions : 4 \r\n# é\r\n\r\n  log.dirs = /é, \\\r\n   /b\t";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &text.as_bytes()[3..], &utf16] {
        let (config, warnings) = load(Some(bytes), "", "");
        let config = config.unwrap();
        assert_eq!((config.num_partitions, warnings.len()), (4, 0));
        assert_eq!(config.log_dirs, ["/é", "/b"].map(PathBuf::from));
    }
    let latin1 = load(Some(b"# \xe9\nlog.dirs=/\xe9"), "", "").0.unwrap_err();
    assert!(latin1.ends_with("line 2 is not UTF-8 text"), "{latin1}");
}

#[test]
fn an_error_names_the_source_of_the_value_that_won() {
    let error = |variables, overrides| {
        load(Some(b"\nnum.partitions=a"), variables, overrides).0.unwrap_err()
    };
    assert!(
        error("", "")
            .starts_with("Invalid value a for configuration num.partitions (from line 2 of")
    );
    assert!(
        error("KAFKA_NUM_PARTITIONS=b", "").contains("(from the variable KAFKA_NUM_PARTITIONS)")
    );
    assert!(error("", "num.partitions=c").contains("(from --override)"));
}

#[test]
fn an_unknown_key_warns_once_with_the_nearest_key_and_no_value() {
    let overrides = "num.partition=secret retention.ms=1 zzz=secret";
    let (_, warnings) = load(Some(b"num.partition=1"), "KAFKA_A__B___C_D=secret", overrides);
    assert_eq!(
        warnings,
        [
            r#"Ignoring the unknown setting "a_b-c.d" (from the variable KAFKA_A__B___C_D)"#,
            r#"Ignoring the unknown setting "num.partition" (from --override): did you mean num.partitions?"#,
            r#"Ignoring the unknown setting "retention.ms" (from --override): did you mean log.retention.ms?"#,
            r#"Ignoring the unknown setting "zzz" (from --override)"#,
        ]
    );
}

#[test]
fn a_private_key_that_was_pasted_without_backslashes_is_not_shown() {
    let file = b"ssl.keystore.key=-----BEGIN PRIVATE KEY-----\nMIIEsecret\nsecret==\n-----END";
    let (config, warnings) = load(Some(file), "", "");
    assert!(config.unwrap_err().contains("ssl.keystore.key (from line 1"));
    assert!(!warnings.concat().contains("secret"), "{warnings:?}");
}

#[test]
fn an_empty_variable_does_not_switch_a_protection_off() {
    let file = b"authorizer.class.name=kafka.security.authorizer.AclAuthorizer";
    let error = load(Some(file), "KAFKA_AUTHORIZER_CLASS_NAME=", "").0.unwrap_err();
    assert!(error.contains("would undo line 1"), "{error}");
    assert!(load(Some(file), "", "authorizer.class.name=").0.is_ok());
}

#[test]
fn kafkas_other_keys_and_jvm_variables_pass_in_silence() {
    let variables = "KAFKA_HEAP_OPTS=-Xmx1g KAFKA_JMX_PORT=1 KAFKA_LOG4J_LOGGERS=a KAFKA_OPTS=b \
                     PATH=/bin KAFKA_NUM_IO_THREADS=4 KAFKA_SHARE_COORDINATOR_THREADS=1 \
                     KAFKA_ZOOKEEPER_CLIENTCNXNSOCKET=c";
    let (config, warnings) = load(None, variables, "");
    assert!(config.is_ok());
    assert_eq!(warnings, [""; 0]);
}

#[test]
fn jvm_options_name_the_jaas_file() {
    let config = load(None, "KAFKA_OPTS=-Djava.security.auth.login.config=/jaas", "").0.unwrap();
    assert_eq!(config.authentication().klamm_jaas_file, Some("/jaas".into()));
    let config = load(None, "KAFKA_OPTS=-Dzookeeper.sasl.client=false", "").0.unwrap();
    assert_eq!(config.authentication().klamm_zookeeper_jaas_section, None);
}
