//! HTTP in and out. One job serves, and others call it.

use crate::common::Scratch;
use crate::common::ports::free_port;
use crate::jobs::*;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

fn curl(words: &[&str]) -> Command {
    let mut command = Command::new("curl");
    command.args(["--silent", "--no-buffer", "--noproxy", "*", "--max-time", "60"]).args(words);
    command
}

fn await_port(scratch: &Scratch, port: u16) {
    eventually(scratch, "the listener", || TcpStream::connect(("127.0.0.1", port)).is_ok());
}

#[test]
#[ignore = "needs curl"]
fn the_example_takes_posts_and_shows_them() {
    let (scratch, port) = (example("http"), free_port());
    let job = start(&scratch, "job", &format!("run main.spl -P port={port}"));
    let [readings, hot] = ["readings", "hot"].map(|path| format!("http://localhost:{port}/{path}"));
    let call = |words: &[&str]| {
        String::from_utf8(curl(words).args(["--write-out", "%{http_code}"]).output().unwrap().stdout).unwrap()
    };
    eventually(&scratch, "the view", || call(&[&hot]) == "[]\n200");
    assert!(["503", "404"].iter().any(|status| call(&[&format!("{hot}/other")]).ends_with(status)));
    let mut watcher = curl(&[&hot, "-H", "Accept: text/event-stream"]).stdout(Stdio::piped()).spawn().unwrap();
    eventually(&scratch, "a post", || call(&[&readings, "--json", r#"{"sensor": "<b>\n", "celsius": 84.5}"#]) == "204");
    assert_eq!(call(&[&readings, "--data", "sensor=a+pump&celsius=90"]), "204");
    assert!(call(&[&readings, "--json", r#"{"sensor": 1}"#]).ends_with("400"));
    assert!(call(&[&readings, "-H", "Origin: http://localhost:1", "--data", "celsius=99"]).ends_with("403"));
    let shown = [r#"{"sensor":"<b>\n","celsius":84.5}"#, r#"{"sensor":"a pump","celsius":90.0}"#];
    let events = BufReader::new(watcher.stdout.take().unwrap()).lines().map(Result::unwrap).filter(|it| it.len() > 1);
    assert!(events.take(2).eq(shown.map(|it| format!("data: {it}"))));
    assert_eq!(call(&[&hot]), format!("[{}]\n200", shown.join(",")));
    stop(job);
    watcher.wait().unwrap();
}

#[test]
fn a_post_is_answered_only_once_it_is_safe() {
    let (scratch, port) = (scratch(60), free_port());
    let listen = || {
        keep_copying(
            &scratch,
            "listener",
            &format!("listen://127.0.0.1:{port}/in?token=only-for-tests-only"),
            "out.csv",
        )
    };
    let url = format!("http://127.0.0.1:{port}/in");
    let _poster = keep_copying(&scratch, "poster", "numbers.csv", &format!("{url}#token=only-for-tests-only"));
    for length in [5, 20] {
        let _killed = listen();
        eventually(&scratch, "more numbers", || numbers(&scratch, "out.csv").len() >= length);
    }
    let _listener = listen();
    await_all(&scratch, "out.csv", 60);
    await_port(&scratch, port);
    assert_fails(&copy(&scratch, "numbers.csv", &url), "401");
}

#[test]
fn requests_posts_and_fetches() {
    let (scratch, port) = (example("http"), free_port());
    let _server = start(&scratch, "server", &format!("run main.spl -P port={port}"));
    await_port(&scratch, port);
    let client = |graph: &str| {
        let uses = "use com.ibm.streamsx.inet::*; use com.ibm.streamsx.inet.http::*;";
        let one = r#"stream<rstring sensor, float64 celsius> One = Beacon() { param iterations : 1; initDelay : 0.5; output One : sensor = "a&b=c", celsius = 81.0; }"#;
        let graph = graph.replace("URL", &format!("http://127.0.0.1:{port}"));
        scratch.write("client.spl", format!("{uses} composite Client {{ graph {one} {graph} }}"));
        scratch.run(["run", "client.spl"]).output()
    };
    let print = "() as Print = Custom(Got) { logic onTuple Got : println(Got); }";
    client(r#"() as Post = HTTPPost(One) { param url : "URL/readings"; }"#);
    let request = r#"stream<int32 code> Got = HTTPRequest(One) { param fixedUrl : "URL/readings"; fixedMethod : POST; outputStatusCode : "code"; }"#;
    assert_eq!(client(&format!("{request} {print}")), "{code=204}\n");
    let fetch =
        r#"stream<rstring line> Got = InetSource() { param URIList : ["URL/hot"]; iterations : 1; initDelay : 0.5; }"#;
    assert_eq!(client(&format!("{fetch} {print}")).matches("a&b=c").count(), 2);
}

/// Gives each request the next of some answers, in pieces a second apart, and keeps the requests' heads.
fn scripted(answers: Vec<String>) -> (String, mpsc::Receiver<String>) {
    let (listener, (heard, heads)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    let serve = move |answer: String, mut socket: TcpStream| {
        let mut reader = BufReader::new(socket.try_clone().unwrap());
        let head: Vec<_> = (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        _ = heard.send(head.join("\n").to_lowercase());
        for (index, piece) in
            format!("HTTP/1.1 {}", answer.replacen('\r', "\r\nConnection: close\r", 1)).split('|').enumerate()
        {
            std::thread::sleep(Duration::from_secs(index.min(1) as u64));
            _ = socket.write_all(piece.as_bytes());
        }
        _ = std::io::copy(&mut reader, &mut std::io::sink());
    };
    std::thread::spawn(move || {
        for (answer, socket) in answers.into_iter().zip(listener.incoming()) {
            let serve = serve.clone();
            std::thread::spawn(move || serve(answer, socket.unwrap()));
        }
    });
    (url, heads)
}

fn document(tag: &str, length: usize, text: &str) -> String {
    format!("200 OK\r\nETag: \"{tag}\"\r\nContent-Length: {length}\r\n\r\n{text}")
}

fn empty(status: &str, header: &str) -> String {
    format!("{status}\r\n{header}\r\nContent-Length: 0\r\n\r\n")
}

#[test]
fn a_redirect_keeps_the_method_and_takes_no_secret_to_another_server() {
    let (other, there) = scripted(vec![empty("204 No Content", "A: b")]);
    let (first, here) =
        scripted(vec![empty("308 Moved", "Location: b"), empty("307 Moved", &format!("Location: {other}/c"))]);
    copy(&scratch(1), "numbers.csv", &format!("{first}/a#token=first-secret&header=X-Key:second-secret")).output();
    let heads: Vec<_> = here.try_iter().chain(there.try_iter()).collect();
    let seen: Vec<_> = heads.iter().map(|head| (&head[..7], head.matches("-secret").count())).collect();
    assert_eq!(seen, [("post /a", 2), ("post /b", 2), ("post /c", 0)]);
    assert_fails(&copy(&scratch(1), "numbers.csv", &scripted(vec![empty("302 Found", "Location: /b")]).0), "302");
}

#[test]
fn a_document_that_stalls_is_taken_up_again_unless_it_has_changed() {
    let (url, _heads) = scripted(vec![
        empty("429 Busy", "Retry-After: 1"),
        document("a", 6, "1\n"),
        document("a", 6, "1\n2\n"),
        document("b", 6, "7\n8\n9\n"),
    ]);
    let done = copy(&scratch(0), &format!("{url}/#format=csv&timeout=0.5"), "-");
    assert_eq!(done.stdout, b"n\n1\n2\n7\n8\n9\n", "{}", done.stderr);
    assert!(done.stderr.contains("again in 1.0 s") && done.stderr.contains("has changed since"), "{}", done.stderr);
}

#[test]
fn a_stream_may_be_silent_for_any_time() {
    let (url, _heads) = scripted(vec!["200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\n1\n2|3\n\r\n0\r\n\r\n".into()]);
    assert_eq!(copy(&scratch(0), &format!("{url}/#format=csv&timeout=0.5"), "-").output(), "n\n1\n23\n");
}

#[test]
fn a_document_that_was_read_whole_is_not_read_again_when_the_next_fetch_fails() {
    let (url, _heads) = scripted(vec![document("a", 2, "1\n"), empty("503 Busy", "A: b"), document("b", 2, "2\n")]);
    let done = copy(&scratch(0), &format!("{url}/#format=csv&iterations=2"), "-");
    assert_eq!(done.stdout, b"n\n1\n2\n", "{}", done.stderr);
    assert!(!done.stderr.contains("has changed"), "{}", done.stderr);
}
