//! Builds a broker's settings from text.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use klamm_protocol::BrokerId;

use crate::layers::Layers;
use crate::listeners::Listeners;
use crate::table::BROKER;
use crate::{
    BrokerConfig, ConfigError, HttpConfig, Preset, Properties, TopicConfig, checks, ignored,
};

impl BrokerConfig {
    /// Checks and resolves the settings given at start-up. An unknown key is kept and ignored,
    /// unless it looks as if it were to protect access or data.
    pub fn from_properties(properties: &Properties) -> Result<Self, ConfigError> {
        let layers = Layers::given(properties);
        for (name, text) in layers.fixed.iter() {
            if let Some(setting) = BROKER.get(name) {
                setting.parse(text)?;
            }
        }
        checks::supported(&layers)?;
        ignored::check(&layers)?;
        let listeners = Listeners::resolve(&layers)?;
        let http = HttpConfig::resolve(&layers, &listeners.bound)?;
        let resolved = (
            broker_id(&layers)?,
            listeners.bound,
            listeners.advertised,
            listeners.inter_broker,
            log_dirs(&layers)?,
            TopicConfig::inherited(&layers),
            Preset::default(),
            http,
            layers.clone(),
        );
        let config = Self::read(|setting| layers.value(setting), resolved);
        checks::consistent(&config)?;
        Ok(config)
    }

    /// These settings under the ones stored for every broker and for this one, which replace any
    /// stored ones applied before. A stored key that is bad or not dynamic is passed over.
    pub fn with_dynamic(&self, cluster_defaults: &Properties, own: &Properties) -> Self {
        self.with_layers(Layers {
            own: Arc::new(own.clone()),
            cluster: Arc::new(cluster_defaults.clone()),
            ..self.layers.clone()
        })
    }

    /// These settings with Kafka 3.9's defaults, where its clients could tell them from Kafka 4's.
    pub fn after_takeover(&self) -> Self {
        self.with_layers(Layers { is_taken_over: true, ..self.layers.clone() })
    }

    fn with_layers(&self, layers: Layers) -> Self {
        let mut config = self.clone();
        config.update(|setting| setting.dynamic.then(|| layers.value(setting)));
        config.topic_defaults = TopicConfig::inherited(&layers);
        config.layers = layers;
        config
    }
}

impl Default for BrokerConfig {
    fn default() -> Self {
        Self::from_properties(&Properties::new()).expect("the defaults are valid")
    }
}

fn broker_id(layers: &Layers) -> Result<Option<BrokerId>, ConfigError> {
    let id = |name| layers.get(name).as_integer().try_into().ok().and_then(BrokerId::from_wire);
    match (id("broker.id"), id("node.id")) {
        (Some(broker), Some(node)) if broker != node => {
            Err(layers.refuse("node.id", format!("It must equal broker.id, which is {broker}")))
        }
        (broker, node) => Ok(broker.or(node)),
    }
}

fn log_dirs(layers: &Layers) -> Result<Vec<PathBuf>, ConfigError> {
    let name = if layers.get("log.dirs").is_none() { "log.dir" } else { "log.dirs" };
    let dirs: Vec<PathBuf> = layers.get(name).items().iter().map(PathBuf::from).collect();
    if dirs.is_empty() {
        return Err(layers.refuse(name, "At least one directory is needed"));
    }
    // These would silently make a new, empty directory beside the one that was meant.
    let is_mistyped = |dir: &String| dir.starts_with(['"', '\'']) || dir.contains(" #");
    if layers.get(name).items().iter().any(is_mistyped) {
        return Err(layers.refuse(name, "Write the path alone, without quotes or a comment"));
    }
    if dirs.iter().collect::<BTreeSet<_>>().len() < dirs.len() {
        return Err(layers.refuse(name, "Each directory may be listed only once"));
    }
    Ok(dirs)
}
