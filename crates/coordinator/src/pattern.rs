//! The regular expressions with which clients pick out names.

use regex::bytes::{Regex, RegexBuilder};

/// Matching takes time in proportion to this and to the length of the name.
const MAX_PROGRAM_BYTES: usize = 1 << 20;

/// What the names to be matched are made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alphabet {
    Ascii,
    Unicode,
}

impl Alphabet {
    /// Before a pattern is compiled, a class as short as `\pL` is expanded to thousands of bytes.
    fn max_pattern_bytes(self) -> usize {
        match self {
            Self::Ascii => 32_000,
            Self::Unicode => 1024,
        }
    }
}

/// Has nearly RE2's syntax, and must match a whole name. It may be too slow for a shard's lock.
pub struct Pattern(Regex);

impl Pattern {
    /// Fails with a reason for the client.
    pub fn compile(pattern: &str, alphabet: Alphabet) -> Result<Self, String> {
        let max = alphabet.max_pattern_bytes();
        if pattern.len() > max {
            return Err(format!("it has more than {max} bytes"));
        }
        let pattern = unquote(pattern);
        if alphabet == Alphabet::Ascii && may_turn_on_unicode(&pattern) {
            return Err("the flags u and x are not supported".into());
        }
        // Alone first, or `a)|(b` would pass.
        build(&pattern, alphabet)?;
        build(&format!("^(?:{pattern})$"), alphabet).map(Self)
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name.as_bytes())
    }
}

fn build(pattern: &str, alphabet: Alphabet) -> Result<Regex, String> {
    let unicode = alphabet == Alphabet::Unicode;
    let built = RegexBuilder::new(pattern).unicode(unicode).size_limit(MAX_PROGRAM_BYTES).build();
    built.map_err(|error| {
        let error = error.to_string();
        let reason = error.lines().last().unwrap_or_default();
        reason.trim_start_matches("error: ").trim_end_matches('.').to_owned()
    })
}

/// RE2 has neither flag. Under `x`, spaces could hide a `u` from this search.
fn may_turn_on_unicode(pattern: &str) -> bool {
    pattern.split("(?").skip(1).any(|group| {
        let mut flags = group.chars().take_while(char::is_ascii_alphabetic);
        flags.any(|flag| matches!(flag, 'u' | 'x'))
    })
}

/// Escapes what stands between `\Q` and `\E`, as Java's `Pattern.quote` writes it.
fn unquote(mut rest: &str) -> String {
    let mut pattern = String::new();
    while let Some((plain, escaped)) = rest.split_once('\\') {
        pattern.push_str(plain);
        let mut after = escaped.chars();
        let letter = after.next();
        rest = after.as_str();
        if letter == Some('Q') {
            let (quoted, tail) = rest.split_once("\\E").unwrap_or((rest, ""));
            pattern.push_str(&regex::escape(quoted));
            rest = tail;
        } else {
            pattern.push('\\');
            pattern.extend(letter);
        }
    }
    pattern + rest
}
