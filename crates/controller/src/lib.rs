//! The elected broker's decisions: leaders, assignments, deletions.
