//! What running code sees of the engine around it.

use crate::ahead::Ahead;
use crate::introspection::{Consistency, Pane, Port, PortId};
use crate::log::{Level, Log};
use crate::outgoing::Outgoing;
use crate::{Fault, metrics};
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::task::Waker;

/// Where running code has offered to be interrupted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Point {
    /// In the middle of a firing: other regions may run, but nothing may enter this one.
    Busy,
    /// Between two firings of a source: timers may fire, and state may be saved.
    Safe,
}

/// How an operator is keeping up with one of its input ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Open,
    /// It has tuples that it cannot pass on yet, and room for more.
    Holding,
    /// It asks to be fed no more. What is on its way still arrives.
    Paused,
}

/// Which copy of a parallel region is running: its channel and the width at each level, outermost first.
pub type Lanes = Vec<(u32, u32)>;

/// The services of the engine. The defaults suit code that runs outside any job.
pub trait Host {
    /// The code has used up its fuel. The host gives it more, or stops it.
    fn poll(&self, cx: &Context, point: Point) -> Result<(), Fault> {
        cx.refuel(point, i64::MAX);
        Ok(())
    }

    /// Waits in mid-firing, while other regions go on. It ends early when the job does.
    fn sleep(&self, _cx: &Context, _seconds: f64) -> Result<(), Fault> {
        Ok(())
    }

    /// Has a timer fire once, at a time of [`crate::clock::now`]. Setting it again moves it; infinity cancels it.
    fn set_timer(&self, _timer: u32, _at: f64) {}

    /// Lets another thread fire a timer once, when it has something for it. Until then, the job does not end by itself.
    fn waker(&self, _timer: u32) -> Waker {
        Waker::noop().clone()
    }

    fn set_flow(&self, _operator: u32, _port: u32, _flow: Flow) {}

    /// A source has read more, or has learnt of more bytes that it will read.
    fn progress(&self, _rows: u64, _bytes: u64, _bytes_to_come: u64) {}

    /// An operator has ended: its timers are cancelled, and nothing is waiting for it.
    fn ended(&self, _operator: u32) {}

    /// Where code may put rows for other regions without asking.
    fn outgoing(&self) -> Rc<Outgoing> {
        Rc::default()
    }

    /// Room for a row of `size` bytes that found none there, valid until the next call but [`Host::attach`].
    fn reserve(&self, _cx: &Context, _outlet: u32, _key_hash: u32, _size: usize) -> Result<*mut u8, Fault> {
        Err(Fault::fatal("internal error: a tuple was sent outside a job"))
    }

    /// Has `write` append what does not fit in the row last reserved, and says where that starts.
    fn attach(&self, _write: &mut dyn FnMut(&mut Vec<u8>)) -> usize {
        0
    }

    /// How many bytes of input a source should hand on at once at most, given how slowly its consumers take them.
    fn appetite(&self) -> usize {
        usize::MAX
    }

    /// Whether a consumer of an output port has `most` tuples or more still to finish. It may wait a moment to see.
    fn is_backlogged(&self, _operator: u32, _port: u32, _most: usize) -> bool {
        false
    }

    fn is_shutting_down(&self) -> bool {
        false
    }

    /// Whether this run is ending before its input does, be it only to pause. Nothing should wait long from then on.
    fn is_winding_down(&self) -> bool {
        false
    }

    /// Has the next checkpoint begin as soon as it can.
    fn hasten_checkpoint(&self) {}

    /// Ends the job cleanly.
    fn shut_down(&self) {}

    /// How often the job has resumed from a checkpoint.
    fn resumes(&self) -> u32 {
        0
    }

    fn lanes(&self) -> Lanes {
        Lanes::new()
    }

    fn operator_name(&self, _operator: u32) -> String {
        String::new()
    }

    /// The least grave messages that go to a log.
    fn level(&self, _log: Log) -> Level {
        Level::default()
    }

    fn metrics(&self) -> &metrics::Registry {
        static OUTSIDE_ANY_JOB: metrics::Registry = metrics::Registry::new();
        &OUTSIDE_ANY_JOB
    }

    /// `None` if the operator has no such port.
    fn port(&self, _port: PortId) -> Option<Port> {
        None
    }

    /// A signal has passed a port. `signal` is its position in a [`Traffic`](crate::introspection::Traffic).
    fn count_signal(&self, _port: PortId, _signal: usize) {}

    /// `None` unless the program asks for checkpoints.
    fn consistency(&self, _operator: u32) -> Option<Consistency> {
        None
    }

    /// Whether this run saves its state, and so may be resumed.
    fn takes_checkpoints(&self) -> bool {
        false
    }

    /// Where the checkpoints are, if they are in a folder.
    fn state_folder(&self) -> Option<std::path::PathBuf> {
        None
    }

    /// Whether the job is stopping because something failed.
    fn is_failing(&self) -> bool {
        false
    }

    /// Has a timer fire at once if it is set when the job fails. No other timer fires from then on.
    fn release_on_failure(&self, _timer: u32) {}

    /// As [`Host::release_on_failure`], but also when the job is stopped.
    fn release_on_stop(&self, _timer: u32) {}

    /// Tells the user, unless this operator has been saying too much.
    fn warn(&self, _operator: u32, _message: &str) {}

    /// What the program that embeds the job has attached to it.
    fn attachment(&self) -> Option<&(dyn Any + Send + Sync)> {
        None
    }

    /// `@catch` has abandoned a tuple.
    fn caught(&self, _failure: &Failure) {}
}

pub struct NoHost;

impl Host for NoHost {}

/// A fault, with the place and the operator where it arose once they are known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub fault: Fault,
    /// An index into the compiled code's table of places.
    pub site: Option<u32>,
    pub operator: Option<u32>,
}

/// The message that a region's tuples come of, for an error to name.
#[derive(Default)]
pub struct Origin {
    pub topic: String,
    pub partition: Option<i32>,
    /// `None` between messages.
    pub offset: Option<i64>,
}

impl Origin {
    pub fn describe(&self) -> Option<String> {
        let partition = self.partition.map_or(String::new(), |it| format!(", partition {it}"));
        Some(format!("`{}`{partition}, offset {}", self.topic.escape_debug(), self.offset?))
    }
}

/// Generated code passes a pointer to this everywhere. It is only ever shared, since the host may call back into
/// the code at a safe point.
#[repr(C)]
pub struct Context {
    /// For each kind of point. Loops count it down, and poll the host when it is spent.
    fuel: [Cell<i64>; 2],
    /// The operator that is calling a built-in function.
    pub operator: Cell<u32>,
    pub(crate) failure: RefCell<Option<Failure>>,
    /// The message of the error that was caught last.
    pub caught: RefCell<String>,
    pub host: Rc<dyn Host>,
    /// What functions keep from one call to the next, each under a key of its own, until the job ends.
    pub kept: RefCell<BTreeMap<Vec<u8>, Rc<dyn Any>>>,
    /// Set while an output tuple is made from a pane, if the code that makes it asks.
    pub pane: Cell<Option<Pane>>,
    pub origin: RefCell<Origin>,
    /// The address of what is in `_outgoing`.
    outgoing: usize,
    _outgoing: Rc<Outgoing>,
    pub ahead: Ahead,
}

impl Context {
    pub const FUEL: usize = std::mem::offset_of!(Context, fuel);
    pub const OPERATOR: usize = std::mem::offset_of!(Context, operator);
    pub const OUTGOING: usize = std::mem::offset_of!(Context, outgoing);
    pub const AHEAD: usize = std::mem::offset_of!(Context, ahead);
    /// The operator of code that belongs to none.
    pub const NO_OPERATOR: u32 = u32::MAX;

    pub fn new(host: Rc<dyn Host>) -> Context {
        let outgoing = host.outgoing();
        Context {
            outgoing: Rc::as_ptr(&outgoing).expose_provenance(),
            _outgoing: outgoing,
            fuel: Default::default(),
            operator: Cell::new(Context::NO_OPERATOR),
            failure: RefCell::default(),
            caught: RefCell::default(),
            kept: RefCell::default(),
            origin: RefCell::default(),
            ahead: Ahead::new(),
            host,
            pane: Cell::new(None),
        }
    }

    pub fn refuel(&self, point: Point, fuel: i64) {
        self.fuel[point as usize].set(fuel);
    }

    pub fn fail(&self, fault: Fault) {
        self.failure.replace(Some(Failure { fault, site: None, operator: None }));
    }

    pub fn take_failure(&self) -> Failure {
        let unknown =
            || Failure { fault: Fault::fatal("internal error: a fault was lost"), site: None, operator: None };
        self.failure.take().unwrap_or_else(unknown)
    }

    /// Which copy of a parallel region is running, counted over all levels.
    pub fn channel(&self) -> Option<u32> {
        let lanes = self.host.lanes();
        (!lanes.is_empty()).then(|| lanes.iter().fold(0, |outer, (lane, width)| outer * width + lane))
    }

    /// The calling operator's name, as in `Daily.Totals[2]` for a channel.
    pub fn instance_name(&self) -> String {
        let name = self.host.operator_name(self.operator.get());
        match self.channel() {
            Some(channel) => format!("{name}[{channel}]"),
            None => name,
        }
    }

    pub fn warn(&self, message: &str) {
        self.host.warn(self.operator.get(), message);
    }
}
