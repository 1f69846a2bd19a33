//! MQTT, NATS and RabbitMQ, each under the same faults.

use crate::common::{Scratch, TIMEOUT, repository_path};
use crate::jobs::*;
use crate::proxy;
use crate::servers::{Kind, PASSWORD, Server};
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

fn broker(kind: Kind) -> Server {
    let server = Server::new(kind);
    if kind == Kind::Nats {
        server.ask("STREAM.CREATE.plant", r#"{"name": "plant", "subjects": ["plant.>"]}"#);
    }
    server
}

/// Where to write, and where to read that again.
fn urls(kind: Kind, port: u16, name: &str) -> [String; 2] {
    let url = match kind {
        Kind::Mqtt => format!("mqtt://127.0.0.1:{port}/{name}?"),
        Kind::Nats => format!("nats://127.0.0.1:{port}/plant.{name}?"),
        _ => format!("amqp://127.0.0.1:{port}/{name}?"),
    };
    [url.clone(), url + &if kind == Kind::Mqtt { format!("clientID={name}") } else { String::new() }]
}

/// MQTT keeps nothing for a client that has never subscribed.
fn subscribe(server: &Server, name: &str) {
    if server.kind == Kind::Mqtt {
        let words = format!("-h 127.0.0.1 -p {} -V 5 -c -x 3600 -q 1 -E -i {name} -t {name}", server.port);
        assert!(std::process::Command::new("mosquitto_sub").args(words.split(' ')).status().unwrap().success());
    }
}

fn survives_crashes_on_both_sides(server: &mut Server) {
    let ((count, kind), port) = ((20_000, server.kind), server.port);
    let (scratch, [to, from]) = (scratch(count), urls(kind, port, "crashes"));
    subscribe(server, "crashes");
    server.kill();
    let writer = keep_copying(&scratch, "writer", "numbers.csv", &to);
    await_log(&scratch, "writer", "trying again in");
    server.start();
    let reader = keep_copying(&scratch, "reader", &from, "out.csv");
    eventually(&scratch, "a first number", || !numbers(&scratch, "out.csv").is_empty());
    drop((writer, reader));
    let _jobs =
        [keep_copying(&scratch, "writer", "numbers.csv", &to), keep_copying(&scratch, "reader", &from, "out.csv")];
    std::thread::sleep(Duration::from_millis(300));
    server.kill();
    await_log(&scratch, "reader", "trying again in");
    std::thread::sleep(outage());
    server.start();
    await_all(&scratch, "out.csv", count);
}

fn names_a_poison_message(server: &Server) {
    let scratch = scratch(0);
    scratch.write(
        "lines.sql",
        "CREATE TABLE source (t STRING); CREATE TABLE target (t STRING); INSERT INTO target SELECT t FROM source;",
    );
    scratch.write("lines.csv", "t\n\"{\"\"n\"\": 0}\"\n\"{\"\"n\"\": \"\n\"{\"\"n\"\": 1}\"\n");
    let [to, from] = urls(server.kind, server.port, "poison");
    subscribe(server, "poison");
    scratch.run(copying("lines.csv", &format!("{to}format=raw")).replace("copy.sql", "lines.sql").split(' ')).output();
    assert_fails(&copy(&scratch, &from, "strict.csv"), ", offset ");
    let reader = start(&scratch, "reader", &copying(&format!("{from}&onError=skip"), "out.csv"));
    eventually(&scratch, "the message after the bad one", || numbers(&scratch, "out.csv").contains(&1));
    await_log(&scratch, "reader", "the message is skipped");
    stop(reader);
}

/// The source waits, memory stays flat, the job can be stopped, and what was owed is sent later.
fn waits_for_a_silent_network(server: &Server) {
    let (scratch, (port, faults)) = (scratch(3_000_000), proxy::start(server.port));
    let [to, _] = urls(server.kind, port, "silence");
    faults.is_silent.store(true, SeqCst);
    let writer = keep_copying(&scratch, "writer", "numbers.csv", &to);
    await_log(&scratch, "writer", "has kept the job waiting");
    assert!(writer.peak_mebibytes() < 250, "{} MiB", writer.peak_mebibytes());
    writer.signal("TERM");
    writer.finish(b"", TIMEOUT).unwrap();
    assert!(
        scratch.read("writer.log").contains("they are sent when the job is resumed"),
        "{}",
        scratch.read("writer.log")
    );
    faults.is_silent.store(false, SeqCst);
    let [_, from] = urls(server.kind, server.port, "silence");
    subscribe(server, "silence");
    let _jobs =
        [keep_copying(&scratch, "writer", "numbers.csv", &to), keep_copying(&scratch, "reader", &from, "out.csv")];
    eventually(&scratch, "the first numbers", || numbers(&scratch, "out.csv").starts_with(&[0, 1, 2]));
}

fn keeps_its_secrets(kind: Kind, scheme: &str) {
    let (server, scratch) = (Server::with(kind, true), scratch(3));
    let certificate = server.folder.path().join("cert.pem").display().to_string();
    let url = |password: &str, more: &str| {
        format!("{scheme}://plant:{password}@localhost:{}/a?attempts=1{more}", server.secure_port)
    };
    let trusting = format!("&caFile={certificate}");
    let [right, wrong, untrusted] = [url(PASSWORD, &trusting), url("wrong-secret", &trusting), url(PASSWORD, "")]
        .map(|to| copy(&scratch, "numbers.csv", &to));
    if kind == Kind::Nats {
        assert_fails(&right, "no stream holds")
    } else {
        _ = right.output()
    }
    assert_fails(&untrusted, "TLS failed");
    assert!(
        wrong.status == Some(3) && !wrong.stderr.contains("secret") && !wrong.stderr.contains("no stream"),
        "{}",
        wrong.stderr
    );
    let explain = copying("numbers.csv", &url(PASSWORD, "")).replace("run", "explain") + " --show graph,regions,core";
    assert!(!scratch.run(explain.split(' ')).output().contains(PASSWORD));
}

fn suite(kind: Kind, name: &str, [scheme, secure]: [&str; 2]) {
    let mut server = broker(kind);
    try_example(name, &format!("{scheme}://127.0.0.1:{}", server.port));
    names_a_poison_message(&server);
    survives_crashes_on_both_sides(&mut server);
    waits_for_a_silent_network(&server);
    keeps_its_secrets(kind, secure);
}

#[test]
#[ignore = "needs Mosquitto"]
fn mqtt() {
    suite(Kind::Mqtt, "mqtt", ["tcp", "mqtts"]);
}

#[test]
#[ignore = "needs NATS"]
fn nats() {
    suite(Kind::Nats, "nats", ["nats", "natss"]);
}

#[test]
#[ignore = "needs RabbitMQ"]
fn rabbitmq() {
    suite(Kind::Rabbit, "rabbitmq", ["amqp", "amqps"]);
}

#[test]
#[ignore = "needs RabbitMQ"]
fn a_sink_waits_out_an_alarm_of_rabbitmq() {
    let (mut server, scratch) = (broker(Kind::Rabbit), scratch(50_000));
    let (usual, [url, _]) = (server.folder.read("server.conf"), urls(Kind::Rabbit, server.port, "alarm"));
    let mut restart = |setting: &str| {
        server.kill();
        server.folder.write("server.conf", format!("{usual}{setting}\n"));
        server.start();
    };
    restart("vm_memory_high_watermark.absolute = 1MB");
    let job = start(&scratch, "job", &copying("numbers.csv", &url));
    await_log(&scratch, "job", "low on memory");
    std::thread::sleep(outage());
    let log = text(&scratch, "job.log");
    assert!(!log.split_once("low on memory").unwrap().1.contains("trying again"), "{log}");
    restart("");
    job.finish(b"", TIMEOUT).unwrap().output();
}

#[test]
#[ignore = "needs NATS"]
fn nats_is_read_exactly_once_and_a_gap_is_reported() {
    let (server, scratch) = (broker(Kind::Nats), scratch(30_000));
    let [url, _] = urls(Kind::Nats, server.port, "exact");
    copy(&scratch, "numbers.csv", &url).output();
    for length in [1, 10_000, 20_000, 30_000] {
        let _killed = keep_copying(&scratch, "reader", &url, "out.csv");
        eventually(&scratch, "more numbers", || numbers(&scratch, "out.csv").len() >= length);
    }
    let resume = format!("{} --state reader.state", copying(&format!("{url}bounded=true"), "out.csv"));
    stop({
        let job = keep_copying(&scratch, "reader", &url, "out.csv");
        std::thread::sleep(Duration::from_secs(1));
        await_all(&scratch, "out.csv", 30_000);
        job
    });
    assert!(numbers(&scratch, "out.csv").into_iter().eq(0..30_000));
    copy(&scratch, "numbers.csv", &url).output();
    server.ask("STREAM.PURGE.plant", "");
    let resumed = scratch.run(resume.split(' '));
    assert!(
        resumed.stderr.contains("messages were deleted, which may all have had other subjects"),
        "{}",
        resumed.stderr
    );
}

#[test]
#[ignore = "needs NATS"]
fn nats_notices_a_stream_that_was_emptied_or_made_anew() {
    for (loss, words) in [("STREAM.PURGE.one", "but holds 7 to 6"), ("STREAM.DELETE.one", "has been made anew")] {
        let (server, scratch) = (Server::new(Kind::Nats), scratch(3));
        let create = || server.ask("STREAM.CREATE.one", r#"{"name": "one", "subjects": ["one"]}"#);
        let url = format!("nats://127.0.0.1:{}/one", server.port);
        create();
        copy(&scratch, "numbers.csv", &url).output();
        let job = keep_copying(&scratch, "reader", &url, "out.csv");
        await_all(&scratch, "out.csv", 3);
        stop(job);
        copy(&scratch, "numbers.csv", &url).output();
        server.ask(loss, "");
        create();
        assert_fails(&scratch.run(format!("{} --state reader.state", copying(&url, "out.csv")).split(' ')), words);
    }
}

#[test]
#[ignore = "needs NATS"]
fn a_consumer_that_exists_keeps_its_limits_and_must_have_the_subject() {
    let (server, scratch) = (broker(Kind::Nats), scratch(50));
    let config = r#"{"durable_name": "c", "filter_subject": "plant.a", "ack_policy": "explicit", "max_batch": 10}"#;
    server.ask("CONSUMER.DURABLE.CREATE.plant.c", &format!(r#"{{"stream_name": "plant", "config": {config}}}"#));
    let url = |name| urls(Kind::Nats, server.port, name)[0].clone();
    copy(&scratch, "numbers.csv", &url("a")).output();
    assert_fails(&copy(&scratch, &(url("b") + "consumer=c&bounded=true"), "out.csv"), "and not `plant.b`");
    copy(&scratch, &(url("a") + "consumer=c&bounded=true"), "out.csv").output();
    assert!(numbers(&scratch, "out.csv").into_iter().eq(0..50));
}

#[test]
#[ignore = "needs NATS"]
fn rules_end_with_a_bounded_source() {
    let (server, scratch) = (broker(Kind::Nats), Scratch::copy_of(&repository_path("examples/marketer-alerts")));
    let [url, _] = urls(Kind::Nats, server.port, "events");
    scratch
        .write("raw.sql", "CREATE TABLE a (line STRING); CREATE TABLE b (line STRING); INSERT INTO b SELECT * FROM a");
    let quoted: String =
        scratch.read("events.jsonl").lines().map(|it| format!("\"{}\"\n", it.replace('"', "\"\""))).collect();
    scratch.write("lines.csv", format!("line\n{quoted}"));
    scratch.run(["run", "raw.sql", "--input=a=lines.csv", &format!("--output=b={url}format=raw")]).output();
    std::fs::remove_file(scratch.path().join("raw.sql")).unwrap();
    let run = |from: &str| scratch.run(["run", ".", &format!("--input=events={from}"), "--output=events=-"]).output();
    assert_eq!(run(&format!("{url}bounded=true")), run("events.jsonl"));
}

#[test]
#[ignore = "needs NATS"]
fn a_bounded_consumer_waits_for_what_a_crash_left_unacknowledged() {
    let (server, scratch) = (Server::new(Kind::Nats), scratch(50));
    server.ask("STREAM.CREATE.one", r#"{"name": "one", "subjects": ["one"], "retention": "interest"}"#);
    let config = r#"{"durable_name": "c", "ack_policy": "explicit", "ack_wait": 2000000000}"#;
    server.ask("CONSUMER.DURABLE.CREATE.one.c", &format!(r#"{{"stream_name": "one", "config": {config}}}"#));
    let url = format!("nats://127.0.0.1:{}/one", server.port);
    copy(&scratch, "numbers.csv", &url).output();
    assert_fails(&copy(&scratch, &url, "out.csv"), "needs a durable `consumer`");
    server.ask("CONSUMER.MSG.NEXT.one.c", "1");
    copy(&scratch, &format!("{url}?consumer=c&bounded=true"), "out.csv").output();
    let mut all = numbers(&scratch, "out.csv");
    all.sort();
    all.dedup();
    assert!(all.into_iter().eq(0..50));
}

#[test]
#[ignore = "needs NATS"]
fn nats_notices_messages_that_go_while_it_is_connected() {
    let (server, scratch) = (Server::new(Kind::Nats), scratch(3));
    server.ask("STREAM.CREATE.one", r#"{"name": "one", "subjects": ["one"], "max_msgs": 10}"#);
    let url = format!("nats://127.0.0.1:{}/one", server.port);
    copy(&scratch, "numbers.csv", &url).output();
    server.ask("STREAM.MSG.DELETE.one", r#"{"seq": 2}"#);
    let reader = keep_copying(&scratch, "reader", &url, "out.csv");
    eventually(&scratch, "the numbers that are left", || numbers(&scratch, "out.csv") == [0, 2]);
    await_log(&scratch, "reader", "deleted one by one");
    reader.signal("STOP");
    copy(&crate::jobs::scratch(10_000), "numbers.csv", &url).output();
    reader.signal("CONT");
    await_log(&scratch, "reader", "messages were deleted (in");
}

#[test]
#[ignore = "needs Mosquitto"]
fn mqtt_warns_of_a_forgotten_session() {
    let (server, scratch) = (broker(Kind::Mqtt), scratch(3));
    let [to, from] = urls(Kind::Mqtt, server.port, "forgotten");
    subscribe(&server, "forgotten");
    copy(&scratch, "numbers.csv", &to).output();
    let reader = keep_copying(&scratch, "reader", &from, "out.csv");
    await_all(&scratch, "out.csv", 3);
    copy(&scratch, "numbers.csv", &to).output();
    eventually(&scratch, "the numbers again", || numbers(&scratch, "out.csv").len() >= 6);
    stop(reader);
    // A client with the same name and a clean start ends the session.
    copy(&scratch, "numbers.csv", &from).output();
    let _reader = keep_copying(&scratch, "reader", &from, "out.csv");
    await_log(&scratch, "reader", "has forgotten this client");
}
