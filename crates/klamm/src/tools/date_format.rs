//! Times in the patterns of Java's `SimpleDateFormat`, always in UTC.

use std::str::FromStr;
use std::time::Duration;

use klamm_protocol::Timestamp;
use time::OffsetDateTime;

const LETTERS: &str = "yMdEHmsSzZX";

#[derive(Clone)]
pub(super) struct DateFormat(Vec<Part>);

#[derive(Clone)]
enum Part {
    Literal(char),
    /// A letter, and how often it is repeated.
    Field(char, usize),
}

impl FromStr for DateFormat {
    type Err = String;

    fn from_str(pattern: &str) -> Result<Self, String> {
        let (mut parts, mut is_quoted) = (Vec::new(), false);
        let mut chars = pattern.chars().peekable();
        while let Some(char) = chars.next() {
            if char == '\'' && chars.next_if_eq(&'\'').is_none() {
                is_quoted = !is_quoted;
            } else if is_quoted || !char.is_ascii_alphabetic() {
                parts.push(Part::Literal(char));
            } else if LETTERS.contains(char) {
                let repeats = std::iter::from_fn(|| chars.next_if_eq(&char)).count();
                parts.push(Part::Field(char, repeats + 1));
            } else {
                return Err(format!("the letter {char} is not supported, only {LETTERS}"));
            }
        }
        Ok(Self(parts))
    }
}

impl DateFormat {
    pub(super) fn format(&self, time: Timestamp) -> String {
        let since_1970 = Duration::from_millis(time.0.max(0).unsigned_abs());
        let time =
            since_1970.try_into().ok().and_then(|it| OffsetDateTime::UNIX_EPOCH.checked_add(it));
        let time = time.unwrap_or(OffsetDateTime::UNIX_EPOCH);
        let parts = self.0.iter().map(|part| match *part {
            Part::Literal(char) => char.to_string(),
            Part::Field(letter, width) => field(time, letter, width),
        });
        parts.collect()
    }
}

fn field(time: OffsetDateTime, letter: char, width: usize) -> String {
    let name = |name: String| if width < 4 { format!("{name:.3}") } else { name };
    let number: i32 = match letter {
        'E' => return name(time.weekday().to_string()),
        'M' if width > 2 => return name(time.month().to_string()),
        'z' => return "UTC".into(),
        'Z' => return "+0000".into(),
        'X' => return "Z".into(),
        'y' if width == 2 => time.year() % 100,
        'y' => time.year(),
        'M' => u8::from(time.month()).into(),
        'd' => time.day().into(),
        'H' => time.hour().into(),
        'm' => time.minute().into(),
        's' => time.second().into(),
        _ => time.millisecond().into(),
    };
    format!("{number:0width$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letters_are_fields_unless_quoted() {
        let format = |pattern: &str| {
            pattern.parse().map(|it: DateFormat| it.format(Timestamp(1_700_000_000_007)))
        };
        assert_eq!(format("yyyy-MM-dd'T'HH:mm:ss.SSSX").unwrap(), "2023-11-14T22:13:20.007Z");
        assert_eq!(format("EEE, d MMMM ''yy").unwrap(), "Tue, 14 November '23");
        assert!(format("hh a").unwrap_err().contains("letter h"));
    }
}
