//! The embedded store's file: a redb database of the znodes that are not ephemeral.

use std::collections::BTreeSet;
use std::error::Error;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;

use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition, TableError};

use super::copy;
use crate::local::{Tree, written};
use crate::{Op, Stat, StoreError, Znode};

/// By path: czxid, mzxid, version and data.
const ZNODES: TableDefinition<&str, (i64, i64, i32, &[u8])> = TableDefinition::new("znodes");
const META: TableDefinition<&str, i64> = TableDefinition::new("meta");
const FORMAT_KEY: &str = "format";
const FORMAT: i64 = 1;
/// The high half of every zxid, raised by each run. Incarnations therefore keep rising, although
/// a multi of ephemeral znodes is not saved.
const RUN_KEY: &str = "run";

/// The file is read only at start-up, so a larger cache would buy nothing.
const CACHE_BYTES: usize = 256 * 1024;

/// The file holds SCRAM credentials, so only its owner may read it.
const MODE: u32 = 0o600;

type FileError = Box<dyn Error>;

#[derive(Clone, Copy)]
pub(super) enum Access {
    Exclusive,
    /// To a copy in memory, of a file that another process may have open.
    Copy,
}

pub(super) struct TreeFile {
    path: PathBuf,
    /// `None` before the file exists and after an error, from which redb recovers by reopening.
    database: Option<Database>,
    saved_run: Option<i64>,
    /// Paths at which the file may differ from memory. A failed commit leaves its own here.
    unsaved: BTreeSet<String>,
}

impl TreeFile {
    pub(super) fn open(path: PathBuf, access: Access) -> Result<(Self, Tree), StoreError> {
        let mut file = Self { path, database: None, saved_run: None, unsaved: BTreeSet::new() };
        let mut tree = Tree::default();
        let last_run = file.load(&mut tree, access).map_err(|error| {
            StoreError::Unusable(format!("cannot open {:?}: {error}", file.path))
        })?;
        tree.zxid = (last_run + 1) << 32;
        Ok((file, tree))
    }

    /// Fills `tree` and returns the number of the last run.
    fn load(&mut self, tree: &mut Tree, access: Access) -> Result<i64, FileError> {
        if !self.path.try_exists()? {
            return Ok(0);
        }
        let database = match access {
            Access::Exclusive => self.open_database()?,
            Access::Copy => copy::open(&self.path)?,
        };
        let transaction = self.database.insert(database).begin_read()?;
        let meta = match transaction.open_table(META) {
            Err(TableError::TableDoesNotExist(_)) => return Ok(0),
            meta => meta?,
        };
        let format = meta.get(FORMAT_KEY)?.ok_or("it names no format")?.value();
        if format != FORMAT {
            return Err(format!("its format is {format}, and this Klamm reads {FORMAT}").into());
        }
        for row in transaction.open_table(ZNODES)?.iter()? {
            let (path, value) = row?;
            let (czxid, mzxid, version, data) = value.value();
            let stat = Stat { czxid, mzxid, version, owner: None };
            tree.insert(path.value(), Znode { data: data.to_vec(), stat });
        }
        Ok(meta.get(RUN_KEY)?.ok_or("it names no run")?.value())
    }

    fn open_database(&self) -> Result<Database, FileError> {
        let mut options = File::options();
        let file = options.read(true).write(true).create(true).mode(MODE).open(&self.path)?;
        if file.metadata()?.permissions().mode() & 0o777 & !MODE != 0 {
            file.set_permissions(Permissions::from_mode(MODE)).map_err(|error| {
                format!(
                    "it holds credentials, and its mode cannot be set to 0600: {error}. Make the \
                     user who runs Klamm its owner"
                )
            })?;
        }
        Ok(Database::builder().set_cache_size(CACHE_BYTES).create(&self.path)?)
    }

    /// Makes a multi durable.
    pub(super) fn save(
        &mut self,
        ops: &[Op],
        before: &Tree,
        after: &Tree,
    ) -> Result<(), StoreError> {
        let paths =
            written(ops).filter(|path| lasting(before, path).or(lasting(after, path)).is_some());
        self.unsaved.extend(paths.map(str::to_owned));
        let run = after.zxid >> 32;
        if self.unsaved.is_empty() && self.saved_run == Some(run) {
            return Ok(());
        }
        let was_working = self.database.is_some();
        if let Err(error) = self.commit(after, run) {
            let message = format!("cannot write {:?}: {error}", self.path);
            if self.saved_run.is_none() {
                return Err(StoreError::Unusable(message));
            }
            if was_working {
                tracing::error!("{message}; topics and leaders cannot change until that is mended");
            }
            return Err(StoreError::Unavailable(message));
        }
        self.unsaved.clear();
        self.saved_run = Some(run);
        Ok(())
    }

    fn commit(&mut self, tree: &Tree, run: i64) -> Result<(), FileError> {
        let database = match self.database.take() {
            Some(database) => database,
            None if self.saved_run.is_none() => self.create_database()?,
            None => Database::builder().set_cache_size(CACHE_BYTES).open(&self.path)?,
        };
        let transaction = database.begin_write()?;
        let mut znodes = transaction.open_table(ZNODES)?;
        for path in &self.unsaved {
            match lasting(tree, path) {
                Some(Znode { data, stat }) => {
                    znodes.insert(&**path, (stat.czxid, stat.mzxid, stat.version, &**data))?
                }
                None => znodes.remove(&**path)?,
            };
        }
        drop(znodes);
        if self.saved_run != Some(run) {
            let mut meta = transaction.open_table(META)?;
            meta.insert(FORMAT_KEY, FORMAT)?;
            meta.insert(RUN_KEY, run)?;
        }
        transaction.commit()?;
        self.database = Some(database);
        Ok(())
    }

    fn create_database(&self) -> Result<Database, FileError> {
        let directory = self.path.parent().ok_or("it has no directory")?;
        fs::create_dir_all(directory)?;
        let directory = File::open(directory)?;
        // A command may be about to create the file too.
        directory.lock()?;
        let database =
            if self.path.try_exists()? { self.open_database()? } else { self.create_file()? };
        directory.sync_all()?;
        Ok(database)
    }

    /// redb cannot open a file whose creation was cut short, so a new one gets its name last.
    fn create_file(&self) -> Result<Database, FileError> {
        let temporary = self.path.with_added_extension("tmp");
        File::options().write(true).create(true).truncate(true).mode(MODE).open(&temporary)?;
        let database = Database::builder().set_cache_size(CACHE_BYTES).create(&temporary)?;
        fs::rename(&temporary, &self.path)?;
        Ok(database)
    }

    pub(super) fn close(&mut self) {
        self.database = None;
    }
}

fn lasting<'a>(tree: &'a Tree, path: &str) -> Option<&'a Znode> {
    tree.get(path).filter(|znode| znode.stat.owner.is_none())
}
