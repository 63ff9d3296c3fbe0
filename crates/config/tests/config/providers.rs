//! References to config providers in the settings that a broker is started with.

use klamm_config::Sources;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::properties;

/// What `broker.rack` becomes, where the variables A and B are set.
fn rack(written: &str) -> Result<Option<String>, String> {
    let provider = "config.providers=env \
        config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider";
    let mut overrides = Vec::from_iter(properties(provider));
    overrides.push(("broker.rack".into(), written.into()));
    let sources = Sources { file: None, variables: properties("A=é B=${env:A}"), overrides };
    sources.load(drop).map(|config| config.broker_rack).map_err(|error| error.to_string())
}

#[test]
fn a_provided_value_is_not_resolved_again() {
    assert_eq!(rack("${env:A}/${env:B}"), Ok(Some("é/${env:A}".into())));
}

#[test]
fn a_reference_to_a_provider_that_is_not_listed_is_text() {
    assert_eq!(rack("${vault:a:b}"), Ok(Some("${vault:a:b}".into())));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn the_text_around_references_is_kept(parts in prop::collection::vec("[a-zé:{}]{1,4}", 1..5)) {
        prop_assert_eq!(rack(&parts.join("${env:A}")), Ok(Some(parts.join("é"))));
    }
}
