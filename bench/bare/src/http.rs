//! A server that takes any post, and answers `GET /NAME?COUNT` with so many rows.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Mutex;

static DOCUMENT: Mutex<(usize, String)> = Mutex::new((0, String::new()));

pub fn serve() -> io::Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr();
    std::thread::spawn(move || listener.incoming().flatten().for_each(|it| _ = std::thread::spawn(|| answer(it))));
    address
}

fn answer(mut socket: TcpStream) -> Option<()> {
    let mut reader = BufReader::new(socket.try_clone().ok()?);
    loop {
        let head: Vec<_> = (&mut reader).lines().map_while(|it| it.ok().filter(|it| !it.is_empty())).collect();
        if head.first()?.starts_with("POST") {
            let length = head.iter().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok())?;
            reader.read_exact(&mut vec![0; length]).ok()?;
            socket.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").ok()?;
            continue;
        }
        let (count, mut document) = (head[0].split(['?', ' ']).nth(2)?.parse().ok()?, DOCUMENT.lock().ok()?);
        if document.0 != count {
            *document =
                (count, (0..count).map(|n| format!("{{\"n\":{n},\"name\":\"{}\"}}\n", super::name(n))).collect());
        }
        write!(socket, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{}", document.1.len(), document.1).ok()?;
    }
}
