use std::fs;
use std::io::read_to_string;
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::process::{Command, Stdio};

use rustix::process::Signal;
use tempfile::tempdir;

use crate::{Running, klamm, serve};

/// Start-up must fail, with one line on standard error that holds each of `parts`.
#[track_caller]
fn assert_refuses(command: &mut Command, parts: &[&str]) {
    let mut running = Running::spawn(command.stderr(Stdio::piped()));
    assert!(!running.logs(Running::READY), "it started");
    let message = read_to_string(running.child.stderr.take().unwrap()).unwrap();
    assert_eq!(running.child.wait().unwrap().code(), Some(1), "{message}");
    assert_eq!(message.lines().count(), 1, "{message}");
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn with_no_arguments_it_serves_on_every_address_of_localhost() {
    let home = tempdir().unwrap();
    let mut command = klamm(home.path(), &[]);
    let broker = Running::start(command.env("KAFKA_LISTENERS", "PLAINTEXT://localhost:0"));

    let has_address = |address: &SocketAddr| TcpListener::bind((address.ip(), 0)).is_ok();
    for address in broker.identity().1.to_socket_addrs().unwrap().filter(has_address) {
        TcpStream::connect(address).unwrap();
    }
    assert!(home.path().join("klamm-data/meta.properties").exists());
}

#[test]
fn either_signal_stops_it_cleanly_and_a_restart_keeps_its_id() {
    let home = tempdir().unwrap();
    let marker = home.path().join("klamm-data/.kafka_cleanshutdown");
    for (signal, overrides) in [(Signal::TERM, &["broker.id=7"][..]), (Signal::INT, &[])] {
        let broker = Running::start(&mut serve(home.path(), overrides));
        let _idle_client = TcpStream::connect(broker.identity().1).unwrap();
        assert_eq!(broker.identity().0, "7");
        assert!(!marker.exists());

        let log = broker.stop(signal);

        assert!(marker.exists());
        assert!(log.iter().all(|line| line.contains(" INFO ")), "{log:#?}");
    }
}

#[test]
fn a_signal_ends_the_wait_for_zookeeper() {
    let home = tempdir().unwrap();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("zookeeper.connect={}", silent.local_addr().unwrap());
    let broker = Running::spawn(&mut serve(home.path(), &[&connect]));
    let _attempt = silent.accept().unwrap();

    let log = broker.stop(Signal::TERM);

    assert!(!log.concat().contains(Running::READY));
}

#[test]
fn settings_come_from_a_file_variables_and_overrides() {
    let home = tempdir().unwrap();
    fs::write(home.path().join("s.properties"), "broker.id=1\r\nlog.dirs = here \r\n").unwrap();
    let mut command = serve(home.path(), &[]);
    command.arg("s.properties").env("KAFKA_BROKER_ID", "2");

    assert_eq!(Running::start(&mut command).identity().0, "2");
    assert!(home.path().join("here/meta.properties").exists());
}

#[test]
fn an_unknown_key_warns_once_and_it_serves() {
    let home = tempdir().unwrap();
    let mut command = serve(home.path(), &["num.partition=secret"]);

    let log = Running::start(command.env("KAFKA_NUM_PARTITION", "3")).stop(Signal::TERM);

    let warnings: Vec<_> = log.iter().filter(|line| line.contains("WARN")).collect();
    assert!(matches!(warnings[..], [line] if line.ends_with("did you mean num.partitions?")));
    assert!(!log.concat().contains("secret"));
}

#[test]
fn the_log_level_comes_from_the_environment() {
    let home = tempdir().unwrap();
    let at_level = |level| {
        let mut command = serve(home.path(), &["nope=1", "num.partitions=0"]);
        command.env("KAFKA_LOG4J_ROOT_LOGLEVEL", level);
        command
    };
    assert!(!at_level("warn").output().unwrap().stdout.is_empty());
    assert!(at_level("ERROR").output().unwrap().stdout.is_empty());
    assert_refuses(&mut at_level("loud"), &["KAFKA_LOG4J_ROOT_LOGLEVEL", "loud", "DEBUG"]);
}

#[test]
fn json_logs_have_one_object_on_each_line() {
    let home = tempdir().unwrap();
    let mut command = serve(home.path(), &["a\"b\nc=1"]);
    let log = Running::start(command.env("KLAMM_LOG_FORMAT", " JSON")).stop(Signal::TERM);
    let lines: Vec<serde_json::Value> =
        log.iter().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines[0]["level"], "WARN");
    assert_eq!(lines.last().unwrap()["message"], "Stopped");
    assert!(lines.iter().all(|line| line["timestamp"].is_string()));
    assert_refuses(command.env("KLAMM_LOG_FORMAT", "xml"), &["KLAMM_LOG_FORMAT", "xml", "json"]);
}

#[test]
fn a_bad_setting_is_refused_before_anything_is_written() {
    let home = tempdir().unwrap();
    assert_refuses(
        &mut serve(home.path(), &["num.partitions=six"]),
        &["num.partitions", "six", "--override"],
    );
    assert_refuses(
        serve(home.path(), &[]).env("KAFKA_LISTENER_SECURITY_PROTOCOL_MAP", "x"),
        &["KAFKA_LISTENER_SECURITY_PROTOCOL_MAP"],
    );
    assert_refuses(serve(home.path(), &[]).arg("absent.properties"), &["absent.properties"]);
    assert_eq!(fs::read_dir(home.path()).unwrap().count(), 0);
}

#[test]
fn a_taken_port_is_named() {
    let home = tempdir().unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let listeners = format!("listeners=PLAINTEXT://{address}");
    assert_refuses(&mut serve(home.path(), &[&listeners]), &[&address, "in use"]);
}

#[test]
fn a_data_directory_is_locked_until_its_broker_dies() {
    let home = tempdir().unwrap();
    let first = Running::start(&mut serve(home.path(), &[]));
    assert_refuses(&mut serve(home.path(), &[]), &["klamm-data", "another"]);
    drop(first);
    Running::start(&mut serve(home.path(), &[]));
}

/// Permissions would not stop root, so the directory is put under a file.
#[test]
fn an_unwritable_data_directory_is_named() {
    let home = tempdir().unwrap();
    fs::write(home.path().join("file"), "").unwrap();
    assert_refuses(
        &mut serve(home.path(), &["log.dirs=file/data"]),
        &["file/data", "Not a directory"],
    );
}

#[test]
fn data_of_another_broker_is_refused() {
    let home = tempdir().unwrap();
    Running::start(&mut serve(home.path(), &["broker.id=41"])).stop(Signal::TERM);
    assert_refuses(&mut serve(home.path(), &["broker.id=42"]), &["klamm-data", "41", "42"]);
    assert!(home.path().join("klamm-data/.kafka_cleanshutdown").exists());
}

#[test]
fn data_of_another_cluster_is_refused() {
    let home = tempdir().unwrap();
    for dir in ["log.dirs=ours", "log.dirs=theirs"] {
        Running::start(&mut serve(home.path(), &[dir])).stop(Signal::TERM);
    }
    assert_refuses(&mut serve(home.path(), &["log.dirs=ours,theirs"]), &["theirs", "cluster"]);

    let identity = |dir: &str| home.path().join(dir).join("meta.properties");
    fs::copy(identity("theirs"), identity("ours")).unwrap();
    assert_refuses(&mut serve(home.path(), &["log.dirs=ours"]), &["cluster", "log.dirs"]);
}

#[test]
fn the_limit_on_open_files_is_raised_to_the_hard_one() {
    let home = tempdir().unwrap();
    let serve = serve(home.path(), &[]);
    let mut limited = Command::new("sh");
    limited.current_dir(home.path()).env_clear().env("KAFKA_KLAMM_HTTP_LISTENER", "");
    limited.args(["-c", r#"ulimit -Sn 64 && ulimit -Hn 512 && exec "$0" "$@""#]);
    let broker = Running::start(limited.arg(serve.get_program()).args(serve.get_args()));

    let limits = fs::read_to_string(format!("/proc/{}/limits", broker.child.id())).unwrap();
    let line = limits.lines().find(|line| line.starts_with("Max open files")).unwrap();
    assert_eq!(line.matches(" 512 ").count(), 2, "{line}");
}

#[test]
fn help_and_version_are_printed_without_serving() {
    let home = tempdir().unwrap();
    let print = |arguments: &[&str]| {
        let output = klamm(home.path(), arguments).output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(print(&["--version"]), concat!("klamm ", env!("CARGO_PKG_VERSION"), "\n"));
    assert!(print(&["--help"]).contains("serve"));
    assert!(print(&["serve", "--help"]).contains("--override <KEY=VALUE>"));
}
