//! The seeds that CI runs, and what makes a seed worth keeping: it replays exactly.

use std::process::Command;

fn simulate(arguments: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_simulate")).args(arguments).output().unwrap();
    let (printed, errors) = (String::from_utf8(output.stdout).unwrap(), output.stderr);
    assert!(output.status.success(), "{printed}{}", String::from_utf8_lossy(&errors));
    printed
}

#[test]
fn the_first_seeds_pass() {
    assert_eq!(simulate(&["0..12"]), "12 seeds passed, and 0 failed\n");
}

#[test]
fn every_seed_that_has_failed_passes() {
    let lines = include_str!("seeds.txt").lines().filter(|line| !line.starts_with('#'));
    let seeds: Vec<_> = lines.filter_map(|line| line.split_whitespace().next()).collect();
    assert_eq!(simulate(&seeds), format!("{} seeds passed, and 0 failed\n", seeds.len()));
}

#[test]
fn a_seed_gives_the_same_trace_in_every_process() {
    let [first, second] = ["0", "0"].map(|seed| simulate(&["--replay", seed]));
    let quiet = simulate(&["--replay", "0", "--quiet"]);

    assert!(first.contains("FAULT") && first.contains("acknowledges"));
    assert_eq!(first.lines().zip(second.lines()).find(|(one, other)| one != other), None);
    assert_eq!(first.lines().last(), quiet.lines().last());
    assert_ne!(quiet, simulate(&["--replay", "1", "--quiet"]));
}
