//! What each verb of the shell does.

use zookeeper_client::{Acls, Client, CreateMode, Error, Stat};

use super::stat::describe;

#[derive(clap::Parser)]
#[command(multicall = true)]
pub(super) enum Verb {
    /// Print a znode's children
    Ls {
        /// Print its stat too
        #[arg(short = 's')]
        with_stat: bool,
        /// Print every path at and below it instead
        #[arg(short = 'R')]
        recursive: bool,
        path: String,
    },
    /// Print a znode's data
    Get {
        /// Print its stat too
        #[arg(short = 's')]
        with_stat: bool,
        path: String,
    },
    /// Print a znode's versions, times and sizes
    Stat { path: String },
    /// Create a znode that is open to all
    Create {
        /// Append a number to its name
        #[arg(short = 's')]
        sequential: bool,
        /// Delete it when this shell ends
        #[arg(short = 'e')]
        ephemeral: bool,
        path: String,
        #[arg(allow_negative_numbers = true)]
        data: Option<String>,
    },
    /// Replace a znode's data
    Set {
        /// Print the new stat
        #[arg(short = 's')]
        with_stat: bool,
        /// Only if it has this version
        #[arg(short = 'v', allow_negative_numbers = true)]
        version: Option<i32>,
        path: String,
        #[arg(allow_negative_numbers = true)]
        data: String,
    },
    /// Delete a znode that has no children
    Delete {
        /// Only if it has this version
        #[arg(short = 'v', allow_negative_numbers = true)]
        version: Option<i32>,
        path: String,
    },
    /// Delete a znode and everything below it
    #[command(visible_alias = "rmr")]
    Deleteall { path: String },
}

impl Verb {
    /// Returns what goes to standard output.
    pub(super) async fn run(&self, client: &Client) -> Result<String, Error> {
        let stat_if =
            |is_wanted: &bool, stat: Stat| if *is_wanted { describe(&stat) } else { String::new() };
        Ok(match self {
            Self::Ls { recursive: true, path, .. } => {
                subtree(client, path).await?.join("\n") + "\n"
            }
            Self::Ls { with_stat, path, .. } => {
                let (mut children, stat) = client.get_children(path).await?;
                children.sort();
                format!("[{}]\n{}", children.join(", "), stat_if(with_stat, stat))
            }
            Self::Get { with_stat, path } => {
                let (data, stat) = client.get_data(path).await?;
                format!("{}\n{}", String::from_utf8_lossy(&data), stat_if(with_stat, stat))
            }
            Self::Stat { path } => describe(&client.check_stat(path).await?.ok_or(Error::NoNode)?),
            Self::Create { sequential, ephemeral, path, data } => {
                let mode = match (ephemeral, sequential) {
                    (false, false) => CreateMode::Persistent,
                    (false, true) => CreateMode::PersistentSequential,
                    (true, false) => CreateMode::Ephemeral,
                    (true, true) => CreateMode::EphemeralSequential,
                };
                let data = data.as_deref().unwrap_or_default().as_bytes();
                let options = mode.with_acls(Acls::anyone_all());
                let (_, number) = client.create(path, data, &options).await?;
                let suffix = if *sequential { number.to_string() } else { String::new() };
                eprintln!("Created {path}{suffix}");
                String::new()
            }
            Self::Set { with_stat, version, path, data } => {
                stat_if(with_stat, client.set_data(path, data.as_bytes(), *version).await?)
            }
            Self::Delete { version, path } => {
                client.delete(path, *version).await?;
                String::new()
            }
            Self::Deleteall { path } => {
                if path == "/" {
                    return Err(Error::BadArguments(&"the root cannot be deleted"));
                }
                for path in subtree(client, path).await?.iter().rev() {
                    match client.delete(path, None).await {
                        Ok(()) | Err(Error::NoNode) => {}
                        Err(error) => return Err(error),
                    }
                }
                String::new()
            }
        })
    }

    /// In the words of ZooKeeper's shell, which scripts look for.
    pub(super) fn explain(&self, error: Error) -> String {
        let (Self::Ls { path, .. }
        | Self::Get { path, .. }
        | Self::Stat { path }
        | Self::Create { path, .. }
        | Self::Set { path, .. }
        | Self::Delete { path, .. }
        | Self::Deleteall { path }) = self;
        match error {
            Error::NoNode => format!("Node does not exist: {path}"),
            Error::NodeExists => format!("Node already exists: {path}"),
            Error::NotEmpty => format!("Node not empty: {path}"),
            Error::NoChildrenForEphemerals => format!("Ephemerals cannot have children: {path}"),
            Error::NoAuth => format!("Insufficient permission : {path}"),
            Error::BadVersion => format!("version No is not valid : {path}"),
            other => format!("{path}: {other}"),
        }
    }
}

/// The root, and then the children of each znode together, before any of their own.
async fn subtree(client: &Client, root: &str) -> Result<Vec<String>, Error> {
    let mut paths = vec![root.to_owned()];
    let mut unlisted = paths.clone();
    while let Some(parent) = unlisted.pop() {
        let mut names = match client.list_children(&parent).await {
            Err(Error::NoNode) if parent != root => continue,
            listed => listed?,
        };
        names.sort();
        let children = names.iter().map(|name| format!("{}/{name}", parent.trim_end_matches('/')));
        paths.extend(children.clone());
        unlisted.extend(children.rev());
    }
    Ok(paths)
}
