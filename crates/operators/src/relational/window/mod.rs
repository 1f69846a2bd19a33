//! Windows, written once. An operator says what it keeps of a partition, and the window says when that changes.
//!
//! In the code here `@` stands for the window's suffix, which tells the two windows of a `Join` apart.

pub(super) mod callbacks;
mod panes;
mod partitions;
mod sliding;
mod spec;
mod tumbling;

use super::key::Key;
use super::when;
use splume_ir::Sharing;
use splume_sema::Hole;
use splume_syntax::Span;
use splume_types::Class;

pub(super) struct Window {
    port: usize,
    pub span: Span,
    suffix: &'static str,
    pub shape: Shape,
    pub partition: Option<Key>,
    pub limit: Option<Limit>,
    /// Whether `held` is to count the tuples of all partitions.
    pub counts_all: bool,
    /// Whether the operator goes on after an error, and so must find its window sound.
    catches: bool,
    /// Whether a `punct()` window with no partition still submits a marker.
    marks_when_empty: bool,
    /// Whether `nCurrentPartitions` is kept. That stops workers from sharing the window, so only a reader has it.
    has_metric: bool,
    /// The state variables for sizes that are not constants.
    sizes: String,
}

#[allow(clippy::large_enum_variant, reason = "there is one for each window, while compiling")]
pub(super) enum Shape {
    Tumbling(Policy),
    Sliding { eviction: Policy, trigger: Policy },
    Interval(Interval),
}

/// All in microseconds.
pub(super) struct Interval {
    /// A tuple's event time.
    time: Hole,
    duration: i64,
    period: i64,
    offset: i64,
    discard_age: i64,
}

pub(super) enum Policy {
    Count(Size),
    Delta(Delta),
    Time(Size),
    Punct,
}

/// When whole partitions are discarded, least recently used first.
pub(super) enum Limit {
    Age(Size),
    Partitions(Size),
    Tuples(Size),
}

/// Shown as core code.
pub(super) struct Size {
    code: String,
    known: Option<f64>,
}

pub(super) struct Delta {
    attribute: Hole,
    /// The attribute's type, as core code.
    ty: String,
    size: Size,
}

/// What an operator keeps of one partition, as pieces of core code.
/// All but the first three see the partition as `w`, and its key as `key`.
#[derive(Default)]
pub(super) struct Contents {
    /// The operator's fields of `w`, each a type and a name.
    pub fields: Vec<String>,
    /// Declarations for the start of each handler.
    pub locals: String,
    /// Runs first for each tuple `t`. Whatever may fail belongs here, where nothing has changed yet.
    pub prepare: String,
    /// How many tuples `w` holds, as an `int64`.
    pub size: String,
    pub insert: String,
    /// Submits the results, which may be of no tuple. It leaves `w` as it is.
    pub fire: String,
    /// Empties the operator's fields, when a window has tumbled.
    pub clear: String,
    /// Runs when a limit is about to discard `w`.
    pub discard: String,
    /// Runs last for each tuple, without `w`.
    pub finish: String,
    pub sliding: Sliding,
}

/// What only a sliding window asks of an operator.
#[derive(Default)]
pub(super) struct Sliding {
    /// The type and the value of what the window is to keep of each tuple, if anything.
    pub kept: Option<(String, String)>,
    /// Forgets a tuple, with what was kept of it as `old`. That is the oldest, except in a `delta` window, where `index`
    /// says how many are older.
    pub evict: String,
    /// Runs in place of `insert` in a window of `count(0)`.
    pub bypass: String,
    /// Whether to fire before the window has first been full.
    pub fires_early: bool,
}

impl Window {
    /// The window's state and handlers.
    pub fn expand(&self, contents: &Contents) -> String {
        let code = match &self.shape {
            Shape::Tumbling(policy) => self.tumbling(policy, contents),
            Shape::Sliding { eviction, trigger } => self.sliding(eviction, trigger, contents),
            Shape::Interval(interval) => self.panes(interval, contents),
        };
        self.named(&format!("{}\n{code}\n{}", self.sizes, when(self.has_metric, self.metric())))
    }

    fn named(&self, code: &str) -> String {
        code.replace('@', self.suffix)
    }

    /// Whether tuples always leave in the order in which they came.
    pub fn evicts_oldest(&self) -> bool {
        self.partition.is_none() && !matches!(self.shape, Shape::Sliding { eviction: Policy::Delta(_), .. })
    }

    /// The partition's attributes, if a tuple touches its own partition alone, and nothing else touches any.
    pub fn keyed_by(&self) -> Option<Vec<usize>> {
        let is_own = |policy: &Policy| matches!(policy, Policy::Count(_) | Policy::Delta(_));
        let by_tuples = match &self.shape {
            Shape::Tumbling(policy) => is_own(policy),
            Shape::Sliding { eviction, trigger } => is_own(eviction) && is_own(trigger),
            Shape::Interval(_) => false,
        };
        self.partition.as_ref().filter(|_| by_tuples && self.limit.is_none() && !self.counts_all)?.attributes()
    }

    /// For an operator that has this window and no other state.
    pub fn sharing(&self) -> Sharing {
        self.keyed_by().map_or(Sharing::Serial, |key| Sharing::Keyed(vec![key]))
    }

    /// The most tuples that a partition of a sliding window holds, if that is known.
    pub fn capacity(&self) -> Option<u64> {
        match &self.shape {
            Shape::Sliding { eviction: Policy::Count(size), .. } => size.known.map(|size| size as u64),
            _ => None,
        }
    }

    /// Whether it slides, and triggers on every tuple.
    pub fn triggers_always(&self) -> bool {
        matches!(&self.shape, Shape::Sliding { trigger: Policy::Count(size), .. } if size.known == Some(1.0))
    }

    /// The handlers that run `body` every `period` seconds from the start. Periods that were missed are skipped.
    fn periodically(period: &Size, body: &str) -> String {
        format!(
            "state mutable float64 due@;
            on start {{
                if (due@ == 0.0) due@ = now() + {period};
                setTimer(tick@, due@);
            }}
            on timer tick@ {{
                due@ += {period};
                if (due@ <= now()) due@ = now() + {period};
                setTimer(tick@, due@);
                {body}
            }}"
        )
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.code)
    }
}

impl Delta {
    /// Declares `name` as the tuple's value. Nothing is any distance from a NaN, so it would stay for ever.
    fn read(&self, name: &str) -> String {
        let check = format!("if ({name} != {name}) fail(\"the attribute of a `delta` window is not a number\");");
        format!(
            "{} {name} = {}(t); {}",
            self.ty,
            self.attribute,
            when(self.attribute.ty.is(Class::FloatingPoint), check)
        )
    }

    fn crosses(&self, later: &str, earlier: &str) -> String {
        format!("crosses({later}, {earlier}, {})", self.size)
    }
}
