//! `Sort`.

use super::heap::heap;
use super::window::{Contents, Policy, Shape, Sliding, Window};
use crate::each;
use splume_sema::{Checked, Invocation, Markers, Operator, Parameter, Sees};

pub(super) const SORT: Operator = Operator {
    namespace: "spl.relational",
    name: "Sort",
    doc: "Submits each tumbling window in order, and then a window marker. A sliding window gives up its least tuple \
          for each that arrives, and the rest at the end. Ties keep their order of arrival.",
    parameters: &[
        Parameter::expression("sortBy", Sees::Every, "ordered", "What to compare, most significant first.")
            .several()
            .required(),
        Parameter::word("order", &["ascending", "descending"], "One for all keys, or one for each.").several(),
        Parameter::expression("partitionBy", Sees::Every, "any", "Tuples that agree in these share a window.")
            .several(),
    ],
    markers: Markers::Make,
    expand,
    ..Operator::BASIC
};

fn expand(this: &mut Invocation) -> Checked<()> {
    this.passes(0, 0)?;
    let (window, keys, orders) = (Window::required(this)?, this.parameters("sortBy"), this.words("order").to_vec());
    if let Some(span) = this.given("order").filter(|_| orders.len() != 1 && orders.len() != keys.len()) {
        let message = format!("`order` has {} values, but `sortBy` has {}", orders.len(), keys.len());
        return this.refuse(span, message, "give one order for all keys, or one for each");
    }
    let fields = each(keys.iter().enumerate(), |(at, key)| format!("{} key{at},", this.ty(key.ty)));
    let values = each(keys.iter().enumerate(), |(at, key)| format!("key{at} = {key}(t),"));
    let comparisons = each(0..keys.len(), |at| {
        let wins = if orders.get(at).or(orders.first()) == Some(&"descending") { ">" } else { "<" };
        format!("if (a.key{at} != b.key{at}) return a.key{at} {wins} b.key{at};")
    });
    let common = format!(
        "type Row = {};
        type Rank = tuple<{fields} int64 number>;
        boolean precedes(Rank a, Rank b) {{ {comparisons} return a.number < b.number; }}",
        this.ty(this.inputs()[0])
    );
    let prepare = format!("mutable Rank rank = {{ {values} number = 0l }};");
    let code = match &window.shape {
        Shape::Sliding { eviction: Policy::Count(_), .. } if window.triggers_always() => progressive(&window, prepare),
        Shape::Sliding { .. } => {
            let help = "write `sliding, count(n)`, or use a tumbling window";
            return this.refuse(window.span, "a sliding `Sort` must evict by count, and trigger on each tuple", help);
        }
        _ => {
            this.node().sharing = window.sharing();
            whole(&window, prepare)
        }
    };
    this.expand(&(common + &code))
}

/// Keeps each partition as a heap.
fn progressive(window: &Window, prepare: String) -> String {
    let submit_least = "submit(popHeap(w.heap).row, 0);";
    let contents = Contents {
        fields: vec!["list<Ranked> heap, int64 numbers".into()],
        prepare,
        size: "core::size(w.heap)".into(),
        insert: "rank.number = w.numbers++; pushHeap(w.heap, { rank = rank, row = t });".into(),
        sliding: Sliding { evict: submit_least.into(), bypass: "submit(t, 0);".into(), ..Sliding::default() },
        ..Contents::default()
    };
    format!(
        "type Ranked = tuple<Rank rank, Row row>;
        boolean outranks(Ranked a, Ranked b) {{ return precedes(a.rank, b.rank); }}
        {} {} on final 0 {{ {} }}",
        heap("Heap", "Ranked", "outranks"),
        window.expand(&contents),
        window.each_partition(&format!("while (core::size(w.heap) > 0l) {submit_least}"))
    )
}

/// Sorts a partition when it fires, by merging ever longer runs. Only the keys move.
fn whole(window: &Window, prepare: String) -> String {
    let contents = Contents {
        fields: vec!["list<Rank> ranks, list<Row> rows".into()],
        prepare,
        size: "core::size(w.rows)".into(),
        insert: "rank.number = core::size(w.rows); core::push(w.ranks, rank); core::push(w.rows, t);".into(),
        fire: "for (Rank next in sorted(w.ranks)) submit(w.rows[next.number], 0); submit(Sys.WindowMarker, 0);".into(),
        clear: "clear(w.ranks); clear(w.rows);".into(),
        ..Contents::default()
    };
    let sorted = "list<Rank> sorted(list<Rank> ranks) {
        int64 size = core::size(ranks);
        mutable list<Rank> from = ranks, to = ranks;
        mutable int64 width = 1l;
        while (width < size) {
            mutable int64 at = 0l;
            while (at < size) {
                int64 middle = min(at + width, size), end = min(middle + width, size);
                mutable int64 left = at, right = middle;
                while (at < end) {
                    if (left == middle || (right < end && precedes(from[right], from[left]))) to[at++] = from[right++];
                    else to[at++] = from[left++];
                }
            }
            list<Rank> merged = to;
            to = from;
            from = merged;
            width *= 2l;
        }
        return from;
    }";
    format!("{sorted} {}", window.expand(&contents))
}
