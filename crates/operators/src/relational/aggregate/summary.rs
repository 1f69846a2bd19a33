//! What an `Aggregate` keeps of one group, `g`, so that each tuple costs a constant time.
//!
//! Functions that can merge but not undo use two stacks in one ring. Each of its first `front` slots holds the aggregate
//! from itself to the last of them; the others hold one value each, and `back` is their aggregate. When the front runs
//! out, all slots become front. Nothing is ever subtracted, so nothing drifts.

use super::folds::{Fold, Forget, first, merge, take};
use crate::each;
use crate::relational::{count_up, record, when};

/// Up to this many tuples are summed again at each eviction. That is quick, and gives the very bits of IBM's sum.
const FEW: u64 = 10;

pub(super) struct Summary<'a> {
    /// These accumulate in `g` itself.
    running: Vec<&'a Fold>,
    merged: Vec<&'a Fold>,
    /// These are computed for each result, from all slots or from the first.
    replayed: Vec<&'a Fold>,
    oldest: Vec<&'a Fold>,
    slides: bool,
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
        Summary { running, merged: Vec::new(), replayed, oldest: Vec::new(), slides: false, may_be_few: false }
    }

    /// `full_size` is how many tuples a group has whenever one is evicted, if that is known.
    pub fn sliding(folds: &'a [Fold], full_size: Option<u64>) -> Summary<'a> {
        let those = |test: fn(&Forget<String>) -> bool| folds.iter().filter(|fold| test(&fold.forget)).collect();
        Summary {
            running: those(|forget| matches!(forget, Forget::Newest | Forget::Undo(_))),
            merged: those(|forget| matches!(forget, Forget::Merge(_))),
            replayed: those(|forget| *forget == Forget::Replay),
            oldest: those(|forget| *forget == Forget::Oldest),
            slides: true,
            may_be_few: full_size.is_none_or(|size| size <= FEW),
        }
    }

    /// The type, the name and the value of each field of a slot.
    fn slot(&self) -> Vec<[String; 3]> {
        let undone = self.running.iter().filter(|fold| self.slides && matches!(fold.forget, Forget::Undo(_)));
        let arguments = undone.chain(&self.replayed).chain(&self.oldest).flat_map(|fold| &fold.arguments);
        let partial = (!self.merged.is_empty()).then(|| ["Partial", "partial", "single"].map(String::from));
        arguments.map(|[ty, name, _]| [ty.clone(), name.clone(), format!("item.{name}")]).chain(partial).collect()
    }

    /// Defines `Group` and the types inside it.
    pub fn types(&self) -> String {
        let slot: Vec<_> = self.slot().iter().map(|[ty, name, _]| format!("{ty} {name}")).collect();
        let mut group = [vec!["int64 count".into()], fields(&self.running)].concat();
        group.extend((!self.merged.is_empty()).then(|| "int64 front, Partial back".into()));
        group.extend((!slot.is_empty()).then(|| "ring<GroupSlot> slots".into()));
        let replayed = [fields(&self.replayed), fields(&self.oldest)].concat();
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

    /// Forgets the oldest tuple.
    pub fn evict(&self) -> String {
        let undo = each(&self.running, |fold| match &fold.forget {
            Forget::Undo(code) => fold.apply(code, ("g", "g.count"), "oldest"),
            _ => String::new(),
        });
        let pop = format!("with (oldest = g.slots[0l]) {{ {undo} }} popFront(g.slots);");
        let again = format!(
            "if (g.count < {FEW}l) {{
                mutable Partial all = g.slots[0l].partial;
                {}
                g.back = all;
            }} else",
            count_up(
                "index",
                "g.count - 1l",
                &format!(
                    "Partial next = g.slots[index + 1l].partial; {}",
                    merge(&self.merged, ("all", "(index + 1l)"), ("next", "1l"))
                )
            )
        );
        let restack = format!(
            "if (g.front > 0l) g.front--;
            else if (g.count > 0l) {{
                {} {{
                    int64 last = g.count - 1l;
                    mutable int64 index = last;
                    mutable Partial suffix = g.slots[last].partial;
                    while (index > 0l) with (slot = g.slots[--index].partial) {{ {} suffix = slot; }}
                    g.front = g.count;
                }}
            }}",
            when(self.may_be_few && self.merged.iter().any(|fold| fold.rounds), again),
            merge(&self.merged, ("slot", "1l"), ("suffix", "(last - index)"))
        );
        format!("{} g.count--; {}", when(!self.slot().is_empty(), pop), when(!self.merged.is_empty(), restack))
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
            when(!self.replayed.is_empty() || !self.oldest.is_empty(), "mutable Replayed replayed;"),
            first(&self.oldest, "replayed", "g.slots[0l]"),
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
