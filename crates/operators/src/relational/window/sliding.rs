//! Sliding windows.

use super::{Contents, Delta, Policy, Size, Window};
use crate::relational::heap::heap;
use crate::relational::{count_up, record, when};

/// Where a partition has its slots, each with what is kept of one tuple.
#[derive(Clone, Copy, PartialEq)]
enum Storage {
    /// Nothing is kept, and the operator knows how many tuples there are.
    None,
    /// In the partition itself, which saves a window of `count(1)` an allocation and a cache miss.
    Single,
    Ring,
}

/// A sliding window's code, as its two policies put it together.
struct Slider<'a> {
    window: &'a Window,
    contents: &'a Contents,
    storage: Storage,
    fields: Vec<String>,
    slot_fields: Vec<String>,
    /// Statements before the partition is looked up.
    reads: String,
    /// State and handlers.
    items: String,
}

impl Window {
    /// Runs `body` with what is kept of each tuple of `w` as `old`, oldest first.
    pub fn each_kept(&self, body: &str) -> String {
        match self.capacity() {
            Some(1) => format!("if (w.filled) with (old = w.slot.kept) {{ {body} }}"),
            _ => count_up("index", "w.slots.count", &format!("with (old = w.slots[index].kept) {{ {body} }}")),
        }
    }

    pub(super) fn sliding(&self, eviction: &Policy, trigger: &Policy, contents: &Contents) -> String {
        let Contents { locals, prepare, finish, sliding, .. } = contents;
        let on_tuple = |body: &str| format!("on tuple {} (t) {{ {locals} {prepare} {body} {finish} }}", self.port);
        if self.capacity() == Some(0) && contents.fields.is_empty() {
            return on_tuple(&sliding.bypass);
        }
        let storage = match eviction {
            Policy::Count(_) if sliding.kept.is_none() => Storage::None,
            _ if self.capacity() == Some(1) => Storage::Single,
            _ => Storage::Ring,
        };
        let slot_fields = sliding.kept.iter().map(|(ty, _)| format!("{ty} kept")).collect();
        let (fields, reads, items) = (contents.fields.clone(), String::new(), String::new());
        let mut slider = Slider { window: self, contents, storage, fields, slot_fields, reads, items };
        let (insert, is_full) = match eviction {
            Policy::Count(count) => slider.by_count(count),
            Policy::Delta(delta) => slider.by_delta(delta),
            Policy::Time(age) => slider.by_time(age, trigger),
            Policy::Punct => unreachable!("a sliding window is refused this policy"),
        };
        let fire = format!("if ({}) {{ {} }}", if sliding.fires_early { "true" } else { &is_full }, contents.fire);
        let (before, after) =
            if contents.fire.is_empty() { Default::default() } else { slider.trigger(trigger, &fire) };
        let discard = self.count(&format!("-({})", slider.size())) + &contents.discard;
        let arrival = self.arrive(&(before + &insert), &after, &discard);
        slider.fields.extend(match storage {
            Storage::None => None,
            Storage::Single => Some("Slot@ slot, boolean filled".into()),
            Storage::Ring => Some("ring<Slot@> slots".into()),
        });
        let Slider { fields, slot_fields, reads, items, .. } = slider;
        [record("Slot@", &slot_fields), self.declare(fields), items, on_tuple(&(reads + &arrival))].join("\n")
    }
}

impl Slider<'_> {
    fn size(&self) -> &str {
        match self.storage {
            Storage::None => &self.contents.size,
            Storage::Single => "(w.filled ? 1l : 0l)",
            Storage::Ring => "w.slots.count",
        }
    }

    /// Adds the tuple, with the variables that the eviction policy keeps in its slot.
    fn insert(&self, own: &[&str]) -> String {
        let kept = self.contents.sliding.kept.iter().map(|(_, value)| format!("kept = {value}"));
        let slot = kept.chain(own.iter().map(|name| format!("{name} = {name}"))).collect::<Vec<_>>().join(", ");
        let keep = match self.storage {
            Storage::None => String::new(),
            Storage::Single => format!("w.slot = {{ {slot} }}; w.filled = true;"),
            Storage::Ring => format!("pushBack(w.slots, {{ {slot} }});"),
        };
        format!("{{ {} }} {keep} {}", self.contents.insert, self.window.count("1l"))
    }

    /// Takes a slot out by `remove`, and has the operator forget it. If that fails, the tuple is gone all the same.
    fn evict(&self, slot: &str, remove: &str) -> String {
        let sliding = &self.contents.sliding;
        let old = sliding.kept.as_ref().filter(|_| !sliding.evict.is_empty());
        let old = old.map(|(ty, _)| format!("{ty} old = {slot}.kept;")).unwrap_or_default();
        format!("{{ {old} {remove} {} {} }}", self.window.count("-1l"), sliding.evict)
    }

    fn evict_oldest(&self) -> String {
        match self.storage {
            Storage::None => self.evict("", ""),
            Storage::Single => self.evict("w.slot", "w.filled = false;"),
            Storage::Ring => self.evict("w.slots[0l]", "popFront(w.slots);"),
        }
    }

    /// Each eviction policy gives the code that evicts and inserts, and the test of whether `w` has been full.
    fn by_count(&self, count: &Size) -> (String, String) {
        let is_full = format!("{} >= {count}", self.size());
        let (evict, insert) = (self.evict_oldest(), self.insert(&[]));
        // More than one must go if the job was resumed with a smaller count.
        let code = match count.known {
            Some(1.0..) => format!("while ({is_full}) {evict} {insert}"),
            _ => format!(
                "while ({is_full} && {} > 0l) {evict} if ({count} == 0l) {{ {} }} else {{ {insert} }}",
                self.size(),
                self.contents.sliding.bypass
            ),
        };
        (code, is_full)
    }

    /// A stray is a tuple with a lower stamp than one before it. Only strays can expire behind a tuple that stays. A heap
    /// of their stamps tells how many have, so the search for them stops at the last.
    fn by_delta(&mut self, delta: &Delta) -> (String, String) {
        let ty = &delta.ty;
        self.fields.push(format!("list<{ty}> strays, int64 expired, {ty} highest, boolean full"));
        self.slot_fields.push(format!("{ty} stamp, boolean isStray"));
        self.reads += &delta.read("stamp");
        self.items += &format!("boolean isLower@({ty} a, {ty} b) {{ return a < b; }}");
        self.items += &heap("Stray@", ty, "isLower@");
        let code = format!(
            "mutable int64 index = 0l;
            while (core::size(w.strays) > 0l && {stray_has_expired}) {{
                popStray@(w.strays);
                w.expired++;
            }}
            while (index < w.slots.count) {{
                if ({has_expired}) {{
                    if (w.slots[index].isStray) w.expired--;
                    w.full = true;
                    {evict}
                }} else if (w.expired > 0l) index++;
                else break;
            }}
            boolean isStray = w.slots.count > 0l && stamp < w.highest;
            if (isStray) pushStray@(w.strays, stamp); else w.highest = stamp;
            {insert}",
            stray_has_expired = delta.crosses("stamp", "w.strays[0l]"),
            has_expired = delta.crosses("stamp", "w.slots[index].stamp"),
            evict = self.evict("w.slots[index]", "removeAt(w.slots, index);"),
            insert = self.insert(&["stamp", "isStray"]),
        );
        (code, "w.full".into())
    }

    /// One timer serves all partitions, by a queue of their tuples in the order in which they expire.
    fn by_time(&mut self, age: &Size, trigger: &Policy) -> (String, String) {
        self.fields.push("boolean full".into());
        self.slot_fields.push("float64 stamp".into());
        self.reads += &format!("float64 stamp = now() + {age};");
        let evict = format!("while (w.slots.count > 0l && w.slots[0l].stamp <= time) {}", self.evict_oldest());
        let (queue, enqueue, expire) = match &self.window.partition {
            None => ("partition@.slots", "", self.window.each_partition(&evict)),
            Some(key) => {
                self.items += &format!("state mutable ring<tuple<{} key, float64 stamp>> expiries@;", key.ty);
                // A partition must stay while its trigger remembers something.
                let is_spent = match trigger {
                    Policy::Count(_) if !self.window.triggers_always() => "w.slots.count == 0l && w.arrivals == 0l",
                    Policy::Delta(_) => "false",
                    _ => "w.slots.count == 0l",
                };
                let expire = format!(
                    "while (expiries@.count > 0l && expiries@[0l].stamp <= time) {{
                        mutable boolean spent = false;
                        {}
                        if (spent) removeEntry(partitions@, position);
                        popFront(expiries@);
                    }}",
                    self.window.find_partition("expiries@[0l].key", &format!("{evict} spent = {is_spent};"))
                );
                ("expiries@", "pushBack(expiries@, { key = key, stamp = stamp });", expire)
            }
        };
        self.items += &format!(
            "on timer expiry@ {{
                {locals}
                float64 time = now();
                {retry}
                {expire}
                if ({queue}.count > 0l) setTimer(expiry@, {queue}[0l].stamp);
            }}",
            locals = self.contents.locals,
            retry = when(self.window.catches, format!("if ({queue}.count > 0l) setTimer(expiry@, time);")),
        );
        let arm = format!("if ({queue}.count == 0l) setTimer(expiry@, stamp);");
        (format!("{arm} {enqueue} w.full = true; {}", self.insert(&["stamp"])), "w.full".into())
    }

    /// The code that goes before the eviction, and that which goes after the insertion.
    fn trigger(&mut self, policy: &Policy, fire: &str) -> (String, String) {
        match policy {
            Policy::Count(_) if self.window.triggers_always() => (String::new(), fire.into()),
            Policy::Count(count) => {
                self.fields.push("int64 arrivals".into());
                (String::new(), format!("if (++w.arrivals >= {count}) {{ w.arrivals = 0l; {fire} }}"))
            }
            Policy::Delta(delta) => {
                self.fields.push(format!("{} mark, boolean marked", delta.ty));
                self.reads += &delta.read("mark");
                let crosses = delta.crosses("mark", "w.mark");
                let first = "if (!w.marked) { w.marked = true; w.mark = mark; }";
                (format!("{first} else if ({crosses}) {{ w.mark = mark; {fire} }}"), String::new())
            }
            Policy::Time(period) => {
                let body = format!("{} {}", self.contents.locals, self.window.each_partition(fire));
                self.items += &Window::periodically(period, &body);
                Default::default()
            }
            Policy::Punct => unreachable!("a sliding window is refused this policy"),
        }
    }
}
