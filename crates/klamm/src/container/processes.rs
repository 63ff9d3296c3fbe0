//! Tells a container whose broker has yet to start from one that only runs tools.
//!
//! Both may be a shell that sleeps, with the same variables. What differs is whether a command, or
//! a script that it names, goes on to `klamm serve`. All of the image's start scripts do.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

const MAX_SCRIPT_BYTES: u64 = 64 << 10;
/// A shell, its entry point, a script that waits, and the image's start script.
const MAX_DEPTH: usize = 4;

/// Whether any process of this container is a broker, or will start one.
pub(super) fn lead_to_a_broker() -> bool {
    let own_root = root_mount(Path::new("/proc/self"));
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let processes =
        entries.filter(|entry| entry.file_name().to_string_lossy().parse::<u32>().is_ok());
    // With `pid: host` or the like, other containers' processes are listed too.
    let mut processes = processes.map(|entry| entry.path()).filter(|it| root_mount(it) == own_root);
    processes.any(|process| {
        let arguments = fs::read(process.join("cmdline")).unwrap_or_default();
        let command = String::from_utf8_lossy(&arguments).replace('\0', " ");
        let mut search = Search { working_dir: process.join("cwd"), seen: BTreeSet::new() };
        search.starts_broker(&command, MAX_DEPTH)
    })
}

/// A line that differs from one container to the next, and that any user may read.
fn root_mount(process: &Path) -> Option<String> {
    Some(fs::read_to_string(process.join("mountinfo")).ok()?.lines().next()?.into())
}

struct Search {
    working_dir: PathBuf,
    seen: BTreeSet<PathBuf>,
}

impl Search {
    fn starts_broker(&mut self, script: &str, depth: usize) -> bool {
        commands(script).any(|words| {
            is_serve(&words)
                || (depth > 0 && programs(&words).any(|it| self.follow(&it, depth - 1)))
        })
    }

    fn follow(&mut self, program: &str, depth: usize) -> bool {
        let path = env::var_os("PATH").unwrap_or_default();
        let dirs = [self.working_dir.clone()].into_iter().chain(env::split_paths(&path));
        let Some(file) = dirs.map(|dir| dir.join(program)).find(|file| file.is_file()) else {
            // Testcontainers has a shell wait for a start script that it copies in later.
            return program.starts_with('/') && program.ends_with(".sh") && has_listeners();
        };
        let is_small = file.metadata().is_ok_and(|it| (1..=MAX_SCRIPT_BYTES).contains(&it.len()));
        is_small
            && self.seen.insert(file.clone())
            && fs::read_to_string(file).is_ok_and(|script| self.starts_broker(&script, depth))
    }
}

fn has_listeners() -> bool {
    env::vars_os().any(|(name, _)| {
        name.to_str().is_some_and(|name| name.starts_with("KAFKA_") && name.ends_with("_LISTENERS"))
    })
}

/// The words of each simple command in a shell script, without comments or quotes.
fn commands(script: &str) -> impl Iterator<Item = Vec<&str>> {
    let lines = script.lines().map(|line| line.split(" #").next().unwrap_or(line));
    let lines = lines.filter(|line| !line.trim_start().starts_with('#'));
    lines.flat_map(|line| line.split([';', '&', '|', '(', ')', '`'])).map(|command| {
        let words = command.split(|c: char| c.is_whitespace() || "\"'=".contains(c));
        words.filter(|word| !word.is_empty()).collect()
    })
}

/// Whether a command is `klamm serve`, or `klamm` alone, which is the same.
fn is_serve(words: &[&str]) -> bool {
    (0..words.len()).any(|index| {
        let is_klamm = words[index].rsplit('/').next() == Some("klamm");
        is_klamm && words.get(index + 1).map_or(is_run(words, index), |next| *next == "serve")
    })
}

/// The words of a command that may name a script, with the container's variables filled in.
fn programs(words: &[&str]) -> impl Iterator<Item = String> {
    // Debezium's start script is named `start`, which is also a word in messages and arguments.
    let indexes =
        (0..words.len()).filter(|index| words[*index] != "start" || is_run(words, *index));
    indexes.map(|index| words[index].split('/').map(expanded).collect::<Vec<_>>().join("/"))
}

/// Whether the word at `index` stands where a program's name does.
fn is_run(words: &[&str], index: usize) -> bool {
    words[..index].last().is_none_or(|before| {
        ["exec", "-c", "--", "then", "do"].contains(before) || before.ends_with("entrypoint.sh")
    })
}

fn expanded(part: &str) -> String {
    let name = part.strip_prefix('$').map(|name| name.trim_matches(['{', '}']));
    name.and_then(|name| env::var(name).ok()).unwrap_or_else(|| part.into())
}
