//! The tie between an operator and its connector's thread, which connects again and again until it is told to stop.

use crate::endpoint::Endpoint;
use crate::message::{Outcome, Trouble};
use splume_value::{Context, Fault};
use std::cell::Cell;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::{Duration, Instant};

/// How long a job that is ending waits for the other side.
pub(crate) const PATIENCE: Duration = Duration::from_secs(2);
/// A wait that is longer than this is reported.
pub(crate) const STALL: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: f64 = 10.0;
const MOST_WARNINGS: usize = 100;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What a thread has to tell the user.
#[derive(Clone, Default)]
pub(crate) struct Notices(Arc<Mutex<Board>>);

#[derive(Default)]
struct Board {
    warnings: Vec<String>,
    failure: Option<String>,
    waker: Option<Waker>,
    /// The seconds that the other side has asked to be left alone for.
    respite: f64,
    has_tried: bool,
    is_closed: bool,
    is_done: bool,
}

impl Notices {
    pub fn warn(&self, message: String) {
        self.post(|board| board.warnings.extend((board.warnings.len() < MOST_WARNINGS).then_some(message)));
    }

    fn post(&self, change: impl FnOnce(&mut Board)) {
        let mut board = lock(&self.0);
        change(&mut board);
        board.waker.take().into_iter().for_each(Waker::wake);
    }

    /// Has the pause before the next attempt last at least so many seconds.
    pub fn defer(&self, seconds: f64) {
        lock(&self.0).respite = seconds;
    }

    pub fn wake(&self) {
        self.post(|_| {});
    }

    pub fn listen(&self, waker: Waker) {
        lock(&self.0).waker = Some(waker);
    }

    /// Whether the first attempt to connect is over.
    pub fn has_tried(&self) -> bool {
        lock(&self.0).has_tried
    }

    pub fn is_closed(&self) -> bool {
        lock(&self.0).is_closed
    }

    /// Passes on the warnings, and the failure if the thread has given up.
    pub fn tell(&self, cx: &Context) -> Result<(), Fault> {
        let mut board = lock(&self.0);
        board.warnings.drain(..).for_each(|warning| cx.warn(&warning));
        board.failure.clone().map_or(Ok(()), |failure| Err(Fault::fatal(failure)))
    }
}

#[derive(Default)]
pub(crate) struct Link<T> {
    state: Mutex<T>,
    changed: Condvar,
    pub notices: Notices,
}

/// One connection's life, as the loop around it sees it.
pub(crate) struct Attempt<'a> {
    pub endpoint: &'a Endpoint,
    notices: &'a Notices,
    failures: Cell<u32>,
}

impl Attempt<'_> {
    pub fn connected(&self) {
        lock(&self.notices.0).has_tried = true;
    }

    /// The connection has done some work, so the next trouble starts with a short pause again.
    pub fn succeeded(&self) {
        if self.failures.replace(0) > 0 {
            self.notices.warn(format!("{}: connected", self.endpoint.describe()));
        }
    }
}

impl<T: Send + 'static> Link<T> {
    pub fn lock(&self) -> MutexGuard<'_, T> {
        lock(&self.state)
    }

    pub fn change<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }

    /// Waits for at most `time`, and no longer once the link is closed.
    pub fn wait(&self, time: Duration, is_ready: impl Fn(&T) -> bool) -> MutexGuard<'_, T> {
        let goes_on = |state: &mut T| !is_ready(state) && !self.notices.is_closed();
        self.changed.wait_timeout_while(self.lock(), time, goes_on).unwrap_or_else(PoisonError::into_inner).0
    }

    /// Starts the thread, which runs `session` until that succeeds or is past mending.
    pub fn start(
        self: &Arc<Self>,
        endpoint: &mut Endpoint,
        mut session: impl FnMut(&Self, &Attempt) -> Outcome + Send + 'static,
    ) -> Result<(), Fault> {
        let refused = |trouble: Trouble, name: String| match trouble {
            Trouble::Fatal(cause) | Trouble::Passing(cause) => Fault::fatal(format!("{name}: {cause}")),
        };
        endpoint.resolve().map_err(|it| refused(it, endpoint.describe()))?;
        let (link, endpoint) = (self.clone(), endpoint.clone());
        let run = move || {
            let persist = std::panic::AssertUnwindSafe(|| link.persist(&endpoint, &mut session));
            let ended = std::panic::catch_unwind(persist).unwrap_or(Err(Trouble::Fatal("internal error".into())));
            let failure = ended.err().map(|it| refused(it, endpoint.describe()).message);
            link.notices.post(|board| (board.failure, board.is_done, board.has_tried) = (failure, true, true));
            link.change(|_| {});
        };
        let started = std::thread::Builder::new().name("connector".into()).spawn(run);
        started.map(drop).map_err(|error| Fault::fatal(format!("cannot start a thread: {error}")))
    }

    fn persist(&self, endpoint: &Endpoint, session: &mut impl FnMut(&Self, &Attempt) -> Outcome) -> Outcome {
        let period = endpoint.number::<f64>("period")?.or(endpoint.number::<f64>("periodMillis")?.map(|it| it / 1e3));
        let retries = endpoint.number::<i64>("retries")?.filter(|it| *it >= 0).map(|it| it.saturating_add(1));
        let most = endpoint.number::<i64>("attempts")?.or(retries).unwrap_or(i64::MAX);
        let attempt = Attempt { endpoint, notices: &self.notices, failures: Cell::new(0) };
        while !self.notices.is_closed() {
            let cause = match session(self, &attempt) {
                Err(Trouble::Passing(cause)) => cause,
                ended => return ended,
            };
            let failures = attempt.failures.get().saturating_add(1);
            attempt.failures.set(failures);
            if i64::from(failures) >= most {
                return Err(Trouble::Fatal(format!("{cause}; giving up after attempt {failures}")));
            }
            let backoff =
                (0.05 * 2f64.powi(failures.min(10) as i32)).min(LONGEST_PAUSE) * (1.0 - fastrand::f64() / 4.0);
            let respite = std::mem::take(&mut lock(&self.notices.0).respite);
            let pause = period.filter(|it| *it > 0.0).unwrap_or(backoff).max(respite).min(86_400.0);
            self.notices.warn(format!("{}: {cause}; trying again in {pause:.1} s", endpoint.describe()));
            attempt.connected();
            drop(self.wait(Duration::from_secs_f64(pause), |_| false));
        }
        Ok(())
    }

    /// Waits in mid-firing while the worker's other regions go on. It gives up, and says so, if the run is ending.
    pub fn block(&self, cx: &Context, endpoint: &Endpoint, is_ready: impl Fn(&T) -> bool) -> Result<bool, Fault> {
        let (start, mut ending, mut pause, mut has_warned) = (Instant::now(), None, 0.0, false);
        loop {
            let ready = is_ready(&self.wait(Duration::from_millis(1), &is_ready));
            self.notices.tell(cx)?;
            if ready || cx.host.is_winding_down() && ending.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                return Ok(ready);
            } else if start.elapsed() > STALL && !std::mem::replace(&mut has_warned, true) {
                cx.warn(&format!("{} has kept the job waiting for {} s", endpoint.describe(), STALL.as_secs()));
            }
            if ending.is_none() {
                cx.host.sleep(cx, pause)?;
                pause = (start.elapsed().as_secs_f64() / 8.0).min(0.1);
            }
        }
    }

    /// Tells the thread to end, and gives it `patience` to say goodbye.
    pub fn close(&self, patience: Duration) {
        lock(&self.notices.0).is_closed = true;
        self.change(|_| {});
        let goes_on = |_: &mut T| !lock(&self.notices.0).is_done;
        drop(self.changed.wait_timeout_while(self.lock(), patience, goes_on));
    }
}
