//! See `simulate --help`.

fn main() -> std::process::ExitCode {
    klamm_simulation::main()
}
