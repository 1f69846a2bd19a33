//! What an `Aggregate` keeps of one group, `g`, so that each tuple costs a constant time.
//!
//! Functions that can merge but not undo use two stacks in one ring. Each of its first `front` slots holds the aggregate
//! from itself to the last of them; the others hold one value each, and `back` is their aggregate. When the front runs
//! out, all slots become front. Nothing is ever subtracted, so nothing drifts.
//! Where any tuple may leave, each slot keeps its own value too, and only the slots before the gap are done again.

use super::folds::{Fold, Forget, first, merge, take};
use crate::each;
use crate::relational::{count_up, record, when};

/// Up to this many tuples are summed again at each eviction. That is quick, and gives the very bits of IBM's sum.
const FEW: u64 = 10;

/// Which tuple leaves a group when the window evicts one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Leaving {
    Never,
    InOrder,
    /// The one at `index`.
    ByIndex,
    /// The one that came when `w.number` was `old.number`.
    ByNumber,
}

pub(super) struct Summary<'a> {
    /// These accumulate in `g` itself.
    running: Vec<&'a Fold>,
    merged: Vec<&'a Fold>,
    /// These are computed for each result, from all slots, from the first or from the last.
    replayed: Vec<&'a Fold>,
    oldest: Vec<&'a Fold>,
    newest: Vec<&'a Fold>,
    pub leaving: Leaving,
    /// Whether a group can be evicted from while it has only a few tuples.
    may_be_few: bool,
}

fn fields(folds: &[&Fold]) -> Vec<String> {
    folds.iter().flat_map(|fold| fold.fields.clone()).collect()
}

impl<'a> Summary<'a> {
    /// For a window that never evicts single tuples. `alone` says that the operator has one group at a time.
    pub fn growing(folds: &'a [Fold], alone: bool) -> Summary<'a> {
        let (replayed, running) = folds.iter().partition(|fold| fold.is_custom && !alone);
        let (merged, oldest, newest) = Default::default();
        Summary { running, merged, replayed, oldest, newest, leaving: Leaving::Never, may_be_few: false }
    }

    /// `full_size` is how many tuples a group has whenever one is evicted, if that is known.
    pub fn sliding(folds: &'a [Fold], leaving: Leaving, full_size: Option<u64>) -> Summary<'a> {
        let those =
            |test: fn(&Forget<String>) -> bool| folds.iter().filter(|fold| test(&fold.forget)).collect::<Vec<_>>();
        let (mut running, mut newest) = (those(|it| matches!(it, Forget::Undo(_))), those(|it| *it == Forget::Newest));
        if leaving == Leaving::InOrder {
            running.append(&mut newest);
        }
        Summary {
            running,
            merged: those(|forget| matches!(forget, Forget::Merge(_))),
            replayed: those(|forget| *forget == Forget::Replay),
            oldest: those(|forget| *forget == Forget::Oldest),
            newest,
            leaving,
            may_be_few: full_size.is_none_or(|size| size <= FEW),
        }
    }

    /// The field that has a slot's own value. In order, that is no longer needed once the slot is in front.
    fn own(&self) -> &'static str {
        if self.leaving == Leaving::InOrder { "partial" } else { "single" }
    }

    /// The type, the name and the value of each field of a slot.
    fn slot(&self) -> Vec<[String; 3]> {
        let is_undone = |fold: &&&Fold| self.leaving != Leaving::Never && matches!(fold.forget, Forget::Undo(_));
        let folds = self.running.iter().filter(is_undone).chain(&self.replayed).chain(&self.oldest).chain(&self.newest);
        let arguments = folds.flat_map(|fold| &fold.arguments);
        let mut slot: Vec<_> =
            arguments.map(|[ty, name, _]| [ty.clone(), name.clone(), format!("item.{name}")]).collect();
        if !self.merged.is_empty() {
            slot.extend(["partial", self.own()].map(|name| ["Partial", name, "single"].map(String::from)));
            slot.dedup();
        }
        if self.leaving == Leaving::ByNumber && !slot.is_empty() {
            slot.push(["int64", "number", "w.number"].map(String::from));
        }
        slot
    }

    /// Defines `Group` and the types inside it.
    pub fn types(&self) -> String {
        let slot: Vec<_> = self.slot().iter().map(|[ty, name, _]| format!("{ty} {name}")).collect();
        let mut group = [vec!["int64 count".into()], fields(&self.running)].concat();
        group.extend((!self.merged.is_empty()).then(|| "int64 front, Partial back".into()));
        group.extend((!slot.is_empty()).then(|| "ring<GroupSlot> slots".into()));
        let replayed = [fields(&self.replayed), fields(&self.oldest), fields(&self.newest)].concat();
        let types = [("Partial", fields(&self.merged)), ("Replayed", replayed), ("GroupSlot", slot), ("Group", group)];
        each(types, |(name, fields)| record(name, &fields))
    }

    /// Adds a tuple, whose arguments are in `item`.
    pub fn insert(&self) -> String {
        let slot: Vec<_> = self.slot().iter().map(|[_, name, value]| format!("{name} = {value}")).collect();
        let stack = format!(
            "mutable Partial single; {}
            if (g.count == g.front) g.back = single; else {{ {} }}",
            first(&self.merged, "single", "item"),
            merge(&self.merged, ("g.back", "(g.count - g.front)"), ("single", "1l"))
        );
        format!(
            "{} {} {} g.count++;",
            take(&self.running, ("g", "g.count"), "item"),
            when(!self.merged.is_empty(), stack),
            when(!slot.is_empty(), format!("pushBack(g.slots, {{ {} }});", slot.join(", ")))
        )
    }

    /// Forgets the tuple that is leaving.
    pub fn evict(&self) -> String {
        let undo = each(&self.running, |fold| match &fold.forget {
            Forget::Undo(code) => fold.apply(code, ("g", "g.count"), "gone"),
            _ => String::new(),
        });
        let (find, remove) = match self.leaving {
            Leaving::Never | Leaving::InOrder => ("int64 gap = 0l;", "popFront(g.slots);"),
            Leaving::ByIndex => ("int64 gap = index;", "removeAt(g.slots, gap);"),
            Leaving::ByNumber => {
                ("mutable int64 gap = 0l; while (g.slots[gap].number != old.number) gap++;", "removeAt(g.slots, gap);")
            }
        };
        let remove = format!("{find} with (gone = g.slots[gap]) {{ {undo} }} {remove}");
        format!(
            "{} g.count--; {}",
            when(!self.slot().is_empty(), remove),
            when(!self.merged.is_empty(), self.restack())
        )
    }

    /// Mends the two stacks after the slot at `gap` has gone.
    fn restack(&self) -> String {
        let own = self.own();
        let step = merge(&self.merged, ("all", "(step + 1l)"), ("next", "1l"));
        let if_few = format!(
            "else if (g.count > 0l && g.count < {FEW}l) {{
                mutable Partial all = g.slots[0l].{own};
                {}
                g.back = all;
                g.front = 0l;
            }}",
            count_up("step", "g.count - 1l", &format!("Partial next = g.slots[step + 1l].{own}; {step}"))
        );
        let reset = when(own != "partial", "slot.partial = slot.single;");
        format!(
            "mutable int64 stale = 0l;
            if (gap < g.front) {{
                g.front--;
                stale = gap;
            }} {} else {{
                g.front = g.count;
                stale = g.count;
            }}
            if (stale > 0l) {{
                if (stale == g.front) with (slot = g.slots[--stale]) {{ {reset} }}
                int64 last = g.front - 1l;
                mutable Partial suffix = g.slots[stale].partial;
                while (stale > 0l) with (slot = g.slots[--stale]) {{ {reset} {} suffix = slot.partial; }}
            }}",
            when(self.may_be_few && self.merged.iter().any(|fold| fold.rounds), if_few),
            merge(&self.merged, ("slot.partial", "1l"), ("suffix", "(last - stale)"))
        )
    }

    /// The statements that the results need, for a group that is not empty.
    pub fn prepare(&self) -> String {
        let merged = format!(
            "mutable Partial merged = g.back;
            if (g.front > 0l) {{
                merged = g.slots[0l].partial;
                if (g.count > g.front) {{ {} }}
            }}",
            merge(&self.merged, ("merged", "g.front"), ("g.back", "(g.count - g.front)"))
        );
        let replay =
            format!("with (slot = g.slots[index]) {{ {} }}", take(&self.replayed, ("replayed", "index"), "slot"));
        [
            when(!self.merged.is_empty(), merged),
            when(self.replayed.len() + self.oldest.len() + self.newest.len() > 0, "mutable Replayed replayed;"),
            first(&self.oldest, "replayed", "g.slots[0l]"),
            first(&self.newest, "replayed", "g.slots[g.count - 1l]"),
            when(!self.replayed.is_empty(), count_up("index", "g.count", &replay)),
        ]
        .join("\n")
    }

    /// Further statements for one function's result, and that result.
    pub fn result(&self, fold: &Fold) -> (String, String) {
        let is_in = |folds: &[&Fold]| folds.iter().any(|other| std::ptr::eq(*other, fold));
        let place = if is_in(&self.running) {
            "g"
        } else if is_in(&self.merged) {
            "merged"
        } else {
            "replayed"
        };
        fold.result((place, "g.count"))
    }
}
