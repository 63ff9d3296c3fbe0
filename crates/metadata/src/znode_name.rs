//! What ZooKeeper accepts as the name of a znode.

pub(crate) fn is_znode_name(name: &str) -> bool {
    let is_illegal =
        |c: char| c.is_control() || matches!(c, '/' | '\u{e000}'..='\u{f8ff}' | '\u{fff0}'..);
    !matches!(name, "" | "." | "..") && !name.contains(is_illegal)
}
