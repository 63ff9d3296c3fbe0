//! Kafka's command-line tools, under their own names and as subcommands.
//!
//! Each has the flags, the standard output and the exit status of Kafka 4's. Its errors never hold
//! an argument that could be a password.

mod api_versions;
mod cluster;
mod configs;
mod connect;
mod consume;
mod cub;
mod groups;
mod java;
mod produce;
mod settings;
mod storage;
mod topics;
mod zookeeper;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::error::{ContextKind, ErrorKind};
use clap::{ArgMatches, Command, CommandFactory};
use tokio::signal::unix::{SignalKind, signal};

use crate::result::CliResult;

struct Tool {
    subcommand: &'static str,
    script: &'static str,
    flags: fn() -> Command,
    run: fn(&ArgMatches) -> CliResult<ExitCode>,
}

macro_rules! tool {
    ($subcommand:literal, $script:literal, $module:ident) => {
        Tool {
            subcommand: $subcommand,
            script: $script,
            flags: $module::Args::command,
            run: $module::run,
        }
    };
}

const TOOLS: [Tool; 9] = [
    tool!("topics", "kafka-topics", topics),
    tool!("produce", "kafka-console-producer", produce),
    tool!("consume", "kafka-console-consumer", consume),
    tool!("groups", "kafka-consumer-groups", groups),
    tool!("configs", "kafka-configs", configs),
    tool!("api-versions", "kafka-broker-api-versions", api_versions),
    tool!("cluster", "kafka-cluster", cluster),
    tool!("storage", "kafka-storage", storage),
    tool!("cub", "cub", cub),
];

/// The tools, for `klamm --help`.
pub(crate) fn subcommands() -> impl Iterator<Item = Command> {
    TOOLS.iter().map(|tool| (tool.flags)().name(tool.subcommand))
}

/// Prints each name under which a link to the binary runs a tool.
pub(crate) fn print_names() -> CliResult {
    for Tool { script, .. } in TOOLS {
        writeln!(io::stdout(), "{script}")?;
        if script.starts_with("kafka-") {
            writeln!(io::stdout(), "{script}.sh")?;
        }
    }
    Ok(())
}

/// Runs a tool, if the program's name or its first argument is that of one.
pub(crate) fn run_if_named(arguments: &[OsString]) -> Option<ExitCode> {
    let program = Path::new(arguments.first()?).file_name()?.to_string_lossy();
    if let Some(tool) = TOOLS.iter().find(|it| it.script == program.trim_end_matches(".sh")) {
        return Some(tool.start(&program, &arguments[1..]));
    }
    let tool =
        TOOLS.iter().find(|it| arguments.get(1).is_some_and(|first| first == it.subcommand))?;
    Some(tool.start(&format!("klamm {}", tool.subcommand), &arguments[2..]))
}

impl Tool {
    fn start(&self, name: &str, arguments: &[OsString]) -> ExitCode {
        let flags = (self.flags)()
            .name(self.script)
            .bin_name(name)
            .no_binary_name(true)
            .version(env!("CARGO_PKG_VERSION"));
        let arguments: Vec<_> = arguments.iter().map(|it| with_two_dashes(&flags, it)).collect();
        let outcome = match flags.try_get_matches_from(arguments) {
            Ok(matches) => crate::logging::init(io::stderr).and_then(|()| (self.run)(&matches)),
            Err(error) => report_usage(&error),
        };
        outcome.unwrap_or_else(|error| {
            // A reader such as `head` has seen enough.
            if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
                return ExitCode::SUCCESS;
            }
            eprintln!("{error}");
            ExitCode::FAILURE
        })
    }
}

/// Kafka's tools take `-topic` for `--topic`.
fn with_two_dashes(flags: &Command, argument: &OsString) -> OsString {
    let name = argument.to_str().and_then(|text| text.strip_prefix('-')?.split('=').next());
    let spellings = flags.get_arguments().filter_map(|flag| flag.get_long_and_visible_aliases());
    let is_flag = spellings.flatten().any(|long| Some(long) == name);
    let mut spelled = OsString::from(if is_flag { "-" } else { "" });
    spelled.push(argument);
    spelled
}

fn report_usage(error: &clap::Error) -> CliResult<ExitCode> {
    if error.kind() == ErrorKind::UnknownArgument {
        let argument = error.get(ContextKind::InvalidArg).map(ToString::to_string);
        return Err(match argument.filter(|it| it.starts_with('-')) {
            Some(flag) => format!("{} is not a supported option: see --help.", flag.escape_debug()),
            // The unknown argument is not shown, as it may be the rest of a password that contains
            // a space.
            None => "An argument follows no option. Put a value with spaces in quotes.".into(),
        }
        .into());
    }
    error.print()?;
    Ok(if error.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Runs `work` on this thread, where it may block on standard output. What it spawns runs on another.
fn block_on<T>(work: impl Future<Output = CliResult<T>>) -> CliResult<T> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let outcome = runtime.block_on(work);
    // A name lookup cannot be interrupted.
    runtime.shutdown_background();
    outcome
}

/// Ends at SIGINT or SIGTERM, with the status that a shell gives a program killed by it.
fn interruption() -> io::Result<impl Future<Output = ExitCode>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => ExitCode::from(130),
            _ = terminate.recv() => ExitCode::from(143),
        }
    })
}
