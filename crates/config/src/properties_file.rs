//! Reads a file in Java's properties syntax.

use std::fs;
use std::path::Path;

use encoding_rs::UTF_8;
use java_properties::{LineContent, PropertiesIter};

use crate::{ConfigError, Properties};

pub(crate) struct Line {
    pub number: usize,
    pub name: String,
    pub text: String,
}

/// A client's settings file, read by the same rules as a broker's.
pub fn read_properties(path: &Path) -> Result<Properties, ConfigError> {
    Ok(read_lines(path)?.into_iter().map(|line| (line.name, line.text)).collect())
}

pub(crate) fn read_lines(path: &Path) -> Result<Vec<Line>, ConfigError> {
    let unreadable = |reason| ConfigError::UnreadableFile { path: path.into(), reason };
    let bytes = fs::read(path).map_err(|error| unreadable(error.to_string()))?;
    // Decoded first, because the parser panics on input that ends inside a character.
    let (text, ..) = UTF_8.decode(&bytes);
    let mut lines = Vec::new();
    for line in PropertiesIter::new_with_encoding(text.as_bytes(), UTF_8) {
        let line = line.map_err(|error| unreadable(error.to_string()))?;
        let number = line.line_number();
        if let LineContent::KVPair(name, text) = line.consume_content() {
            if [&name, &text].iter().any(|part| part.contains([char::REPLACEMENT_CHARACTER, '\0']))
            {
                return Err(unreadable(format!("line {number} is not UTF-8 text")));
            }
            lines.push(Line { number, name: name.trim().into(), text });
        }
    }
    Ok(lines)
}
