//! What callers of any store need: repeating a call, and walking the tree.

use std::time::Duration;

use crate::{Store, StoreError};

/// How long to wait before asking an unavailable store again.
pub(crate) const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// Repeats a call until the store answers it.
pub async fn until_answered<T, F>(mut call: impl FnMut() -> F) -> Result<T, StoreError>
where
    F: Future<Output = Result<T, StoreError>>,
{
    loop {
        match call().await {
            Err(StoreError::Unavailable(_)) => tokio::time::sleep(RETRY_PAUSE).await,
            answer => return answer,
        }
    }
}

/// The paths of all the children of these znodes.
pub async fn children(store: &dyn Store, parents: &[String]) -> Result<Vec<String>, StoreError> {
    let names = store.list(parents).await?;
    let paths = parents.iter().zip(names).flat_map(|(parent, mut names)| {
        names.sort_unstable();
        names.into_iter().map(move |name| format!("{}/{name}", parent.trim_end_matches('/')))
    });
    Ok(paths.collect())
}

/// The paths of everything below these znodes, each after its parent.
pub async fn descendants(store: &dyn Store, roots: &[String]) -> Result<Vec<String>, StoreError> {
    let mut found = Vec::new();
    let mut level = children(store, roots).await?;
    while !level.is_empty() {
        let below = children(store, &level).await?;
        found.append(&mut level);
        level = below;
    }
    Ok(found)
}
