//! Starts timely's workers, alone or among peers, and ends the job if one panics or a peer is lost.
//!
//! Timely meets both with panics that cascade through its threads, or by waiting for ever. So it learns of neither: the
//! thread that notices raises an alarm, and `execute` returns without it.

use crate::message::Failure;
use crate::peers::{Peers, Wire};
use crate::transport::Transport;
use std::any::Any;
use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::allocator::zero_copy::stream::Stream;
use timely::communication::{AllocatorBuilder, Hooks};
use timely::worker::Worker;

/// Takes how the job ended. The first word counts.
type Ending = Sender<Option<Failure>>;

/// Runs `body` on this process's share of the workers, and gives the first's failure. One worker needs no thread.
pub(crate) fn execute(
    workers: usize,
    peers: Option<Arc<Peers>>,
    body: impl Fn(Transport) -> Option<Failure> + Send + Sync + 'static,
) -> Option<Failure> {
    let peers = peers.filter(|peers| peers.count() > 1);
    let (abandoned, (ending, ended)) = (Arc::new(AtomicBool::new(false)), channel());
    let (flag, alarm, networked) = (abandoned.clone(), ending.clone(), peers.is_some());
    let run = move |worker: &mut Worker| {
        catch_unwind(AssertUnwindSafe(|| body(Transport::new(worker, flag.clone())))).unwrap_or_else(|panic| {
            let failure = Some(Failure::of_job(format!("internal error in a worker: {}", text_of(&*panic))));
            _ = alarm.send(failure.clone());
            if networked {
                halt();
            }
            failure
        })
    };
    if workers == 1 {
        return timely::execute_directly(run);
    }
    let started = allocators(workers, &peers, &ending)
        .and_then(|(allocators, network)| timely::execute::execute_from(allocators, network, Default::default(), run));
    let guards = match started {
        Ok(guards) => guards,
        Err(error) => return Some(Failure::of_job(format!("cannot start the workers: {error}"))),
    };
    let threads: Vec<_> = guards.guards().iter().map(|guard| guard.thread().clone()).collect();
    std::thread::spawn(move || {
        let results = guards.join().into_iter();
        ending.send(results.filter_map(|it| it.unwrap_or_else(|error| Some(Failure::of_job(error)))).next())
    });
    let failure = ended.recv().unwrap_or_else(|_| Some(Failure::of_job("internal error in the network threads")));
    // After a clean end, no worker is left and every wire has been read to its end.
    abandoned.store(true, Relaxed);
    threads.iter().for_each(std::thread::Thread::unpark);
    peers.iter().flat_map(|peers| peers.wires()).for_each(|(_, wire)| wire.cut());
    failure
}

fn allocators(
    workers: usize,
    peers: &Option<Arc<Peers>>,
    alarm: &Ending,
) -> Result<(Vec<AllocatorBuilder>, Box<dyn Any + Send>), String> {
    let Some(peers) = peers else { return timely::CommunicationConfig::Process(workers).try_build() };
    let (threads, hooks) = (workers / peers.count(), Hooks::default());
    let mut sockets = vec![None; peers.count()];
    for (process, wire) in peers.wires() {
        sockets[process] = Some(Socket { wire, process, peers: peers.clone(), alarm: alarm.clone() });
    }
    let local = ProcessBuilder::new_typed_vector(threads, hooks.refill.clone(), hooks.spill.clone());
    let (allocators, network) = initialize_networking_from_sockets(local, sockets, peers.index, threads, hooks)
        .map_err(|error| error.to_string())?;
    Ok((allocators.into_iter().map(AllocatorBuilder::Tcp).collect(), Box::new(network)))
}

fn text_of(panic: &(dyn Any + Send)) -> &str {
    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic")
}

/// For a thread whose end would make the network threads panic. A process that has peers ends with its job.
fn halt() -> ! {
    loop {
        std::thread::park();
    }
}

/// A wire as timely sees it: one that never fails.
#[derive(Clone)]
struct Socket {
    wire: Wire,
    process: usize,
    peers: Arc<Peers>,
    alarm: Ending,
}

impl Socket {
    fn fail(&self, error: io::Error) -> ! {
        _ = self.alarm.send(Some(Failure::of_job(self.peers.lose(self.process, error))));
        halt()
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.wire.read(buffer).map_err(|error| self.fail(error))
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.wire.write(bytes).map_err(|error| self.fail(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Socket {
    fn try_clone(&self) -> io::Result<Socket> {
        Ok(self.clone())
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        if nonblocking { Err(io::ErrorKind::Unsupported.into()) } else { Ok(()) }
    }

    fn shutdown(&self, _: std::net::Shutdown) -> io::Result<()> {
        self.wire.finish().map_err(|error| self.fail(error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_ends_the_other_workers() {
        let (alive, gone) = channel::<()>();
        let failure = execute(3, None, move |mut transport| {
            let _alive = &alive;
            if transport.index() == 1 {
                std::panic::resume_unwind(Box::new("out of luck"));
            }
            loop {
                transport.step(false, None);
            }
        });
        assert_eq!(failure.unwrap().message, "internal error in a worker: out of luck");
        assert!(gone.recv().is_err());
    }
}
