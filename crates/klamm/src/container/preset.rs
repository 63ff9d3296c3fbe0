//! The topics and the cluster id that the images' variables ask for.

use std::str::FromStr;

use klamm_config::{ConfigError, Preset, PresetTopic, TopicConfig};

use super::settings::Settings;
use super::variables::Variables;
use super::vendor::Vendor;

pub(super) fn take(
    vendor: Vendor,
    variables: &Variables,
    settings: &mut Settings,
) -> Result<Preset, ConfigError> {
    let [bitnami_id, id] = ["kraft.cluster.id", "cluster.id"].map(|key| settings.take(key));
    let id = bitnami_id.or(id).or(variables.get("CLUSTER_ID"));
    let separator = settings.remove("create.topics.separator");
    let separator = separator.as_ref().map_or(",", |entry| &entry.text);
    let debeziums = variables.get("CREATE_TOPICS").filter(|_| vendor == Vendor::Debezium);
    let topics = match settings.take("create.topics").or(debeziums) {
        Some(list) => parse_topics(&list.text, separator).map_err(|reason| list.refuse(reason))?,
        None => Vec::new(),
    };
    // As in Kafka, a cluster on ZooKeeper chooses its own id.
    let cluster_id = if settings.has("zookeeper.connect") { None } else { id.map(|id| id.text) };
    Ok(Preset { cluster_id, topics, ..Preset::default() })
}

/// Any character of `separator` parts two topics, as does the end of a line.
fn parse_topics(list: &str, separator: &str) -> Result<Vec<PresetTopic>, String> {
    let separator = if separator == r"$'\n'" { "" } else { separator };
    // In Compose's list form, quotes around a value stay part of it.
    let items =
        list.trim_matches(['"', '\'']).split(|c| c == '\n' || separator.contains(c)).map(str::trim);
    items.filter(|item| !item.is_empty()).map(parse_topic).collect()
}

fn parse_topic(item: &str) -> Result<PresetTopic, String> {
    let malformed = || format!("{item:?} is not name:partitions:replicas[:cleanup.policy]");
    let mut fields = item.splitn(4, ':').map(str::trim);
    let mut next = || fields.next().filter(|field| !field.is_empty());
    let name = next().ok_or_else(malformed)?.to_owned();
    let partitions = next().map(|it| positive(it).ok_or_else(malformed)).transpose()?;
    let replication_factor = next().map(|it| positive(it).ok_or_else(malformed)).transpose()?;
    let config = next().map(|policy| ("cleanup.policy".into(), policy.to_lowercase()));
    let config = config.into_iter().collect();
    TopicConfig::validate(&config).map_err(|error| error.to_string())?;
    Ok(PresetTopic { name, partitions, replication_factor, config })
}

fn positive<T: FromStr + Default + Ord>(text: &str) -> Option<T> {
    text.parse().ok().filter(|number| *number > T::default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_topics_is_the_same_however_it_is_spaced_or_separated() {
        let clean = parse_topics("a:2:1,b:1:3:compact", ",").unwrap();
        assert_eq!((clean[0].partitions, clean[1].replication_factor), (Some(2), Some(3)));
        assert_eq!(clean[1].config["cleanup.policy"], "compact");
        for (list, separator) in [
            (" a : 2 : 1 ,, b:1:3:Compact,", ","),
            ("a:2:1,\r\nb:1:3:compact\r\n", ","),
            ("\"a:2:1,b:1:3:compact\"", ","),
            ("a:2:1 b:1:3:compact", " "),
            ("a:2:1\nb:1:3:compact", r"$'\n'"),
        ] {
            assert_eq!(parse_topics(list, separator).unwrap(), clean, "{list:?}");
        }
    }

    #[test]
    fn a_malformed_topic_is_quoted() {
        assert!(parse_topics("a:1:1,b:two:1", ",").unwrap_err().contains("\"b:two:1\""));
        assert!(parse_topics("a:1:0", ",").unwrap_err().contains("\"a:1:0\""));
        assert!(parse_topics("a:1:1:tidy", ",").unwrap_err().contains("cleanup.policy"));
    }
}
