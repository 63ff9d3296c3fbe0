//! What DescribeLogDirs has no field for. It travels as a tagged field, which other clients skip.

use bytes::Bytes;

/// What is wrong with one log directory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DirTrouble {
    pub offline_reason: Option<String>,
    /// Produces there are refused.
    pub is_full: bool,
    /// What is wrong with each damaged replica.
    pub damaged: Vec<String>,
}

impl DirTrouble {
    /// Far above the tags that Kafka gives out.
    pub const TAG: i32 = 10_000;

    /// A line of UTF-8 for each fault: `offline REASON`, `full` or `damaged CAUSE`.
    pub fn encode(&self) -> Bytes {
        let line = |kind, text: &String| format!("{kind} {}\n", text.replace('\n', " "));
        let offline = self.offline_reason.iter().map(|reason| line("offline", reason));
        let full = self.is_full.then(|| "full\n".to_owned());
        let damaged = self.damaged.iter().map(|cause| line("damaged", cause));
        offline.chain(full).chain(damaged).collect::<String>().into()
    }

    /// Passes over lines of other kinds.
    pub fn decode(bytes: &[u8]) -> Self {
        let mut trouble = Self::default();
        for line in String::from_utf8_lossy(bytes).lines() {
            match line.split_once(' ').unwrap_or((line, "")) {
                ("offline", reason) => trouble.offline_reason = Some(reason.to_owned()),
                ("full", _) => trouble.is_full = true,
                ("damaged", cause) => trouble.damaged.push(cause.to_owned()),
                _ => {}
            }
        }
        trouble
    }
}

#[cfg(test)]
mod tests {
    use super::DirTrouble;

    #[test]
    fn a_cause_stays_one_fault_whatever_its_text() {
        let trouble = DirTrouble { damaged: vec!["a\nfull".into()], ..DirTrouble::default() };
        let expected = DirTrouble { damaged: vec!["a full".into()], ..DirTrouble::default() };
        assert_eq!(DirTrouble::decode(&trouble.encode()), expected);
        let all = DirTrouble { offline_reason: Some("it hangs".into()), is_full: true, ..expected };
        assert_eq!(DirTrouble::decode(&all.encode()), all);
    }
}
