//! The input is a JAAS file.

use klamm_security::Jaas;

pub fn check(input: &[u8]) -> Option<()> {
    let text = str::from_utf8(input).ok()?.replace('\r', "");
    let parsed = Jaas::parse(&text);
    assert!(Jaas::parse(&text.replace('\n', "\r\n")) == parsed, "line ends matter");
    let commented = format!("/* \" */ {}", text.trim_start_matches('\u{feff}'));
    assert!(Jaas::parse(&commented) == parsed, "a comment matters");

    let Err(error) = parsed else { return Some(()) };
    let line: usize = error.split(' ').find_map(|word| word.parse().ok()).expect("it has a line");
    assert!((1..=text.split('\n').count()).contains(&line), "{error}");
    None
}

pub fn seeds() -> Vec<Vec<u8>> {
    let files = [
        "KafkaServer {\n  a.PlainLoginModule required\n  user_a=\"se\\\"cret\\n\";\n};\n",
        "\u{feff}// users\nA { b.C OPTIONAL /* d\n */ e=f \\\n g='h'; i.J sufficient; };\nK {};",
    ];
    files.map(Vec::from).into()
}
