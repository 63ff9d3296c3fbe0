//! The load generator and the bare loop that `scripts/bench` runs. Neither is part of the broker.
//!
//! The generator shares its cores with the broker that it measures, so it encodes each request
//! once and then only writes bytes. It checks every reply, and any error ends the run.

mod bare;
mod consume;
mod frames;
mod load;
mod produce;
mod shape;

use std::error::Error;
use std::process::ExitCode;

use clap::Parser;
use tokio::runtime::Builder;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

#[derive(Parser)]
enum Command {
    /// Sends the same batch to each partition again and again, with acks=all.
    Produce(produce::Options),
    /// Fetches what `produce` wrote, again and again.
    Consume(consume::Options),
    /// Answers the other two with the least work that a broker could do.
    Bare(bare::Options),
}

fn run(command: Command) -> Result<()> {
    let one_thread = || Builder::new_current_thread().enable_all().build();
    match command {
        Command::Produce(options) => one_thread()?.block_on(produce::run(options)),
        Command::Consume(options) => one_thread()?.block_on(consume::run(options)),
        Command::Bare(options) => tokio::runtime::Runtime::new()?.block_on(bare::run(options)),
    }
}

fn main() -> ExitCode {
    match run(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("klamm-bench: {error}");
            ExitCode::FAILURE
        }
    }
}
