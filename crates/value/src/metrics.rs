//! The numbers that a job's operators publish about themselves.

use crate::{Context, Fault};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock};

/// A program may take the names of its metrics from its input, so their number needs a limit.
const MOST_PER_OPERATOR: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Gauge,
    Counter,
    Time,
}

impl Kind {
    /// In the order of `Sys.Kind`.
    pub const ALL: [Kind; 3] = [Kind::Gauge, Kind::Counter, Kind::Time];
}

#[derive(Debug)]
pub struct Metric {
    /// As [`Context::instance_name`] gives it, so each channel has metrics of its own.
    pub operator: String,
    pub name: String,
    pub description: String,
    pub kind: Kind,
    value: AtomicI64,
}

impl Metric {
    pub fn value(&self) -> i64 {
        self.value.load(Relaxed)
    }

    pub fn set(&self, value: i64) {
        self.value.store(value, Relaxed);
    }

    pub fn add(&self, amount: i64) {
        self.value.fetch_add(amount, Relaxed);
    }
}

type ByName<T> = BTreeMap<String, T>;

/// All the metrics of one job, by operator and name.
#[derive(Default)]
pub struct Registry(RwLock<ByName<ByName<Arc<Metric>>>>);

impl Registry {
    pub const fn new() -> Registry {
        Registry(RwLock::new(BTreeMap::new()))
    }

    fn read<T>(&self, look: impl FnOnce(&ByName<ByName<Arc<Metric>>>) -> T) -> T {
        look(&self.0.read().unwrap_or_else(PoisonError::into_inner))
    }

    /// Sorted by operator and name.
    pub fn all(&self) -> Vec<Arc<Metric>> {
        self.read(|all| all.values().flat_map(BTreeMap::values).cloned().collect())
    }
}

/// The calling operator's metric of this name, which starts at 0 if it is new. Keep it to count without a lock.
pub fn declare(cx: &Context, name: &str, description: &str, kind: Kind) -> Result<Arc<Metric>, Fault> {
    let operator = cx.instance_name();
    let mut all = cx.host.metrics().0.write().unwrap_or_else(PoisonError::into_inner);
    let own = all.entry(operator.clone()).or_default();
    if own.len() >= MOST_PER_OPERATOR && !own.contains_key(name) {
        return Err(Fault::new(format!("an operator cannot have more than {MOST_PER_OPERATOR} metrics")));
    }
    let new = || Metric { operator, name: name.into(), description: description.into(), kind, value: 0.into() }.into();
    Ok(own.entry(name.into()).or_insert_with(new).clone())
}

/// The calling operator's metric of this name.
pub fn find(cx: &Context, name: &str) -> Option<Arc<Metric>> {
    cx.host.metrics().read(|all| all.get(&cx.instance_name())?.get(name).cloned())
}

/// The calling operator's metrics.
pub fn own(cx: &Context) -> Vec<Arc<Metric>> {
    cx.host.metrics().read(|all| all.get(&cx.instance_name()).into_iter().flat_map(BTreeMap::values).cloned().collect())
}
