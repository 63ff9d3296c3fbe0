//! Reads a value of `--add-scram`, such as `SCRAM-SHA-256=[name=alice,password=secret]`.
//!
//! No error quotes it: after a comma in a password, any part of it may be secret.

use std::collections::BTreeMap;

use base64::engine::DecodePaddingMode;
use base64::engine::general_purpose::{GeneralPurpose, PAD};
use base64::{Engine, alphabet};
use klamm_protocol::messages::kraft::UserScramCredentialRecord;
use klamm_protocol::messages::text;
use klamm_security::sasl::scram::{Credential, Hash, ITERATIONS, NewCredential};

use crate::result::CliResult;

const KEYS: [&str; 5] = ["name", "password", "iterations", "salt", "saltedpassword"];
/// Java's decoder does not insist on padding.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    PAD.with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// Blocks, to derive the keys.
pub(super) fn parse(argument: &str) -> CliResult<UserScramCredentialRecord> {
    let (mechanism, list) =
        argument.trim().split_once('=').ok_or("Failed to find equals sign in SCRAM argument")?;
    let hash = Hash::ALL.into_iter().find(|hash| hash.mechanism() == mechanism);
    let hash = hash.ok_or("The add-scram mechanism must be SCRAM-SHA-256 or SCRAM-SHA-512.")?;
    let list = list.strip_prefix('[').ok_or("Expected configuration string to start with [")?;
    let list = list.strip_suffix(']').ok_or("Expected configuration string to end with ]")?;
    let fields = fields(list)?;
    let name = fields.get("name").filter(|name| !name.is_empty());
    let name = name.ok_or("You must supply 'name' to add-scram")?;
    let new = new_credential(hash, &fields)?;
    let credential = Credential::new(hash, &new.salted_password, &new.salt, new.iterations);
    Ok(UserScramCredentialRecord {
        name: text(name),
        mechanism: hash as i8,
        salt: credential.salt.into(),
        stored_key: credential.stored_key.into(),
        server_key: credential.server_key.into(),
        iterations: credential.iterations as i32,
    })
}

fn fields(list: &str) -> CliResult<BTreeMap<&str, &str>> {
    let mut fields = BTreeMap::new();
    for field in list.trim_end_matches(',').split(',') {
        let (key, value) =
            field.split_once('=').ok_or("No equals sign found in SCRAM component")?;
        if !KEYS.contains(&key) {
            return Err(
                format!("Unknown SCRAM configuration. Known are: {}", KEYS.join(", ")).into()
            );
        }
        let unquoted = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        fields.insert(key, unquoted.unwrap_or(value));
    }
    Ok(fields)
}

fn new_credential(hash: Hash, fields: &BTreeMap<&str, &str>) -> CliResult<NewCredential> {
    let (least, most) = ITERATIONS.into_inner();
    let iterations = fields.get("iterations").map_or(Some(least), |text| text.parse().ok());
    let iterations = iterations.filter(|count| ITERATIONS.contains(count)).ok_or_else(|| {
        format!("The 'iterations' value must be >= {least} and <= {most} for add-scram")
    })?;
    let bytes = |key: &str| {
        let decoded = fields.get(key).map(|text| BASE64.decode(text)).transpose();
        decoded.map_err(|_| format!("Failed to decode given {key}"))
    };
    match (fields.get("password"), bytes("salt")?, bytes("saltedpassword")?) {
        (Some(password), None, _) => Ok(NewCredential::from_password(hash, password, iterations)),
        (Some(password), Some(salt), _) => {
            let salted_password = hash.salt_password(password, &salt, iterations);
            Ok(NewCredential { salt, salted_password, iterations })
        }
        (None, Some(salt), Some(salted_password)) => {
            Ok(NewCredential { salt, salted_password, iterations })
        }
        (None, None, Some(_)) => {
            Err("You must supply 'salt' with 'saltedpassword' to add-scram".into())
        }
        (None, _, None) => {
            Err("You must supply one of 'password' or 'saltedpassword' to add-scram".into())
        }
    }
}
