//! The built binary, run as an operator runs it.

mod dump_log;
mod serve;
mod supervision;

use std::io::{BufRead, BufReader, Lines};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

/// `klamm` with these arguments, in `home`, with an empty environment and no fixed HTTP port.
fn klamm(home: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_klamm"));
    command.current_dir(home).env_clear().env("KAFKA_KLAMM_HTTP_LISTENER", "").args(arguments);
    command
}

/// `klamm serve` on a free port, with its data in `home`.
fn serve(home: &Path, overrides: &[&str]) -> Command {
    let mut command = klamm(home, &["serve", "--override", "listeners=PLAINTEXT://127.0.0.1:0"]);
    command.args(overrides.iter().flat_map(|setting| ["--override", setting]));
    command
}

/// A process whose standard output is being read. Dropping it kills it.
struct Running {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    log: Vec<String>,
}

impl Running {
    const READY: &str = " is serving as broker ";

    fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self { child, lines, log: Vec::new() }
    }

    /// Returns once the broker serves.
    fn start(command: &mut Command) -> Self {
        let mut running = Self::spawn(command);
        assert!(running.logs(Self::READY), "it ended after {:#?}", running.log);
        running
    }

    /// Reads up to a line that contains `text`, or else to the end.
    fn logs(&mut self, text: &str) -> bool {
        self.lines.by_ref().map(Result::unwrap).any(|line| {
            self.log.push(line.clone());
            line.contains(text)
        })
    }

    /// The id and the address in the line that says it serves.
    fn identity(&self) -> (&str, &str) {
        let (_, rest) = self.log.iter().find_map(|line| line.split_once(Self::READY)).unwrap();
        rest.split_once(" on PLAINTEXT://").unwrap()
    }

    /// Checks that the signal ends it with success, and returns its whole log.
    fn stop(mut self, signal: Signal) -> Vec<String> {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self.log.extend(self.lines.by_ref().map(Result::unwrap));
        assert!(self.child.wait().unwrap().success(), "{:#?}", self.log);
        std::mem::take(&mut self.log)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
