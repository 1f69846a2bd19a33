//! `Join`.

use super::key::Key;
use super::window::{Contents, Sliding, Window};
use super::{count_up, when};
use splume_ir::Sharing;
use splume_sema::{Checked, Hole, Invocation, Markers, Operator, OutputRules, Parameter, Sees};

pub(super) const JOIN: Operator = Operator {
    namespace: "spl.relational",
    name: "Join",
    doc: "Pairs each tuple with those that it matches in the other input's window, and then inserts it in its own. \
          A window marker follows each tuple's results.",
    inputs: 2..=2,
    outputs: 1..=3,
    parameters: &[
        Parameter::expression("match", Sees::Every, "boolean", "What a pair must meet."),
        Parameter::word(
            "algorithm",
            &["inner", "leftOuter", "rightOuter", "outer"],
            "Whose tuples are submitted on eviction if they never matched.",
        ),
        Parameter::expression("equalityLHS", Sees::Port(0), "any", "What must equal `equalityRHS`, by an index.")
            .several(),
        Parameter::expression("equalityRHS", Sees::Port(1), "any", "What must equal `equalityLHS`, by an index.")
            .several(),
        Parameter::expression("partitionByLHS", Sees::Port(0), "any", "The key of the left window's partitions.")
            .several(),
        Parameter::expression("partitionByRHS", Sees::Port(1), "any", "The key of the right window's partitions.")
            .several(),
        Parameter::setting("defaultTupleLHS", "tuple", "The partner of a right tuple that never matched."),
        Parameter::setting("defaultTupleRHS", "tuple", "The partner of a left tuple that never matched."),
    ],
    markers: Markers::Make,
    expand,
    ..Operator::BASIC
};

const SUFFIXES: [&str; 2] = ["LHS", "RHS"];

struct Side {
    port: usize,
    /// The tuple type, as core code.
    ty: String,
    window: Window,
    equality: Option<Key>,
    /// For an outer side, the code that submits the tuple `lone`.
    unmatched: Option<String>,
}

/// How the other side finds a side's tuples.
enum Access<'a> {
    Nothing,
    Scan,
    /// The partitions are the index.
    Partition,
    /// The window has only keys. A key's one tuple lies in the table `single`, with no allocation. With a second they move
    /// to `several`, until none is left.
    Index(&'a Key),
}

fn expand(this: &mut Invocation) -> Checked<()> {
    let build = this.output(0, OutputRules::PLAIN)?.build;
    let algorithm = this.word("algorithm").unwrap_or("inner");
    let outer = [matches!(algorithm, "leftOuter" | "outer"), matches!(algorithm, "rightOuter" | "outer")];
    let (ports, with_own_ports) = (this.outputs().len(), 1 + outer.iter().filter(|is| **is).count());
    if ports != 1 && ports != with_own_ports {
        let help =
            "the first port has the pairs; either each outer side has a port for its unmatched tuples, or none has";
        let message = format!("a `Join` with the algorithm `{algorithm}` cannot have {ports} output ports");
        return this.refuse(this.output_span(ports - 1), message, help);
    }
    check_equality(this)?;
    let (left, right) = (Side::new(this, 0, outer, &build), Side::new(this, 1, outer, &build));
    let (left, right) = (left?, right?);
    if let (Some(left), Some(right)) = (left.keyed_by(), right.keyed_by()) {
        this.node().sharing = Sharing::Keyed(vec![left, right]);
    }
    let matches = this.parameter("match");
    let code = [(&left, &right), (&right, &left)].map(|(own, other)| own.expand(other, matches.as_ref(), &build));
    this.expand(&code.join("\n"))
}

fn check_equality(this: &mut Invocation) -> Checked<()> {
    let (left, right) = (this.parameters("equalityLHS"), this.parameters("equalityRHS"));
    if let Some(extra) = left.get(right.len()).or(right.get(left.len())) {
        let help = "`equalityLHS` and `equalityRHS` must have the same number of values";
        return this.refuse(extra.span, "the other side has nothing to compare this with", help);
    }
    let Some((left, right)) = left.iter().zip(&right).find(|(left, right)| left.ty != right.ty) else { return Ok(()) };
    let message = format!("this is {}, but the left side has {}", right.ty.with_article(), left.ty.with_article());
    this.refuse(right.span, message, "cast one of the two")
}

/// The arguments of a hole that sees both ports, where `own` is the tuple of `port`.
fn pair(port: usize, own: &str, other: &str) -> String {
    if port == 0 { format!("{own}, {other}") } else { format!("{other}, {own}") }
}

impl Side {
    fn new(this: &mut Invocation, port: usize, outer: [bool; 2], build: &Hole) -> Checked<Side> {
        let mut window = Window::of(this, port, SUFFIXES[port])?;
        if !window.triggers_always() {
            let help = "write `sliding` and an eviction policy, such as `sliding, count(100)`";
            return this.refuse(window.span, "the window of a `Join` must slide, and trigger on each tuple", help);
        }
        let equality = Key::named(this, &format!("equality{}", SUFFIXES[port]));
        if let Some((partition, equality)) = window.partition.as_mut().zip(equality.as_ref())
            && partition.is_same_as(equality)
        {
            *partition = equality.clone();
        }
        let unmatched = Side::unmatched(this, port, outer, build)?;
        Ok(Side { port, ty: this.ty(this.inputs()[port]), window, equality, unmatched })
    }

    fn unmatched(this: &mut Invocation, port: usize, outer: [bool; 2], build: &Hole) -> Checked<Option<String>> {
        let (name, other) = (format!("defaultTuple{}", SUFFIXES[1 - port]), this.inputs()[1 - port]);
        let has_own_port = this.outputs().len() > 1;
        let partner = match this.parameter(&name) {
            Some(given) if !outer[port] || has_own_port => {
                let help = "it stands in for the missing side of an outer join with one output port";
                return this.refuse(given.span, format!("this `Join` has no use for `{name}`"), help);
            }
            Some(given) if given.ty != other => {
                let message = format!("`{name}` must be {}", other.with_article());
                return this.refuse(given.span, message, "give it the attributes of that input, in their order");
            }
            Some(given) => format!("{given}()"),
            None => format!("({}){{}}", this.ty(other)),
        };
        if outer[port] && has_own_port {
            let output = 1 + usize::from(port == 1 && outer[0]);
            return this.passes(port, output).map(|()| Some(format!("submit(lone, {output});")));
        } else if outer[port] {
            // What is copied from the missing side is no longer that side's attribute.
            this.node().copies[0].iter_mut().for_each(|copy| _ = copy.take_if(|(from, _)| *from != port));
        }
        Ok(outer[port].then(|| format!("submit({build}({}), 0); sent = true;", pair(port, "lone", &partner))))
    }

    fn access(&self) -> Access<'_> {
        match &self.equality {
            _ if self.window.capacity() == Some(0) => Access::Nothing,
            None => Access::Scan,
            Some(key) if self.window.partition.as_ref().is_some_and(|it| it.is_same_as(key)) => Access::Partition,
            Some(key) => Access::Index(key),
        }
    }

    fn keyed_by(&self) -> Option<Vec<usize>> {
        match self.access() {
            Access::Nothing => self.equality.as_ref()?.attributes(),
            Access::Partition => self.window.keyed_by(),
            Access::Scan | Access::Index(_) => None,
        }
    }

    /// Runs `body` with each entry that could match the key `sought`, as `old`.
    fn probe(&self, body: &str) -> String {
        let suffix = SUFFIXES[self.port];
        let (single, several) = (format!("single{suffix}"), format!("several{suffix}"));
        match self.access() {
            Access::Nothing => String::new(),
            Access::Scan => self.window.each_partition(&self.window.each_kept(body)),
            Access::Partition => self.window.find_partition("sought", &self.window.each_kept(body)),
            Access::Index(_) => format!(
                "int64 many = core::find({several}, sought), one = many < 0l ? core::find({single}, sought) : -1l;
                int64 count = many >= 0l ? core::value({several}, many).count : one >= 0l ? 1l : 0l;
                {}",
                count_up(
                    "at",
                    "count",
                    &format!(
                        "Entry{suffix} old = many < 0l ? core::value({single}, one) : core::value({several}, many)[at];
                        {body}"
                    )
                )
            ),
        }
    }

    fn expand(&self, other: &Side, matches: Option<&Hole>, build: &Hole) -> String {
        let (ty, suffix, tuples) = (&self.ty, SUFFIXES[self.port], pair(self.port, "t", "old.row"));
        let probe = other.probe(&format!(
            "if ({}) {{ matched = true; {} submit({build}({tuples}), 0); sent = true; }}",
            matches.map_or("true".into(), |matches| format!("{matches}({tuples})")),
            when(
                other.unmatched.is_some(),
                match other.access() {
                    Access::Index(_) => format!(
                        "if (many < 0l) core::value(single{0}, one).matched = true;
                        else core::value(several{0}, many)[at].matched = true;",
                        SUFFIXES[other.port]
                    ),
                    _ => "old.matched = true;".into(),
                }
            )
        ));
        let sought = self.equality.as_ref().map(|key| format!("{} sought = {};", key.ty, key.value()));
        let unless_matched = |matched: &str, row: &str| {
            let submit =
                self.unmatched.as_ref().map(|submit| format!("if (!{matched}) with (lone = {row}) {{ {submit} }}"));
            submit.unwrap_or_default()
        };
        let mut contents = Contents {
            locals: "mutable boolean sent = false;".into(),
            prepare: format!("mutable boolean matched = false; {} {{ {probe} }}", sought.unwrap_or_default()),
            finish: "if (sent) submit(Sys.WindowMarker, 0);".into(),
            sliding: Sliding { bypass: unless_matched("matched", "t"), ..Sliding::default() },
            ..Contents::default()
        };
        let is_outer = self.unmatched.is_some();
        let fields = format!("{ty} row{}", when(is_outer, ", boolean matched"));
        let values = format!("row = t{}", when(is_outer, ", matched = matched"));
        let Access::Index(Key { ty: key, .. }) = self.access() else {
            contents.sliding.kept = Some((format!("tuple<{fields}>"), format!("{{ {values} }}")));
            contents.sliding.evict = unless_matched("old.matched", "old.row");
            return self.window.expand(&contents);
        };
        // A tuple needs a number only if it can leave before an older one with its key.
        let is_numbered = !self.window.evicts_oldest();
        let (number, numbered) = (when(is_numbered, "int64 number,"), when(is_numbered, "number = numbers@,"));
        let take_out = format!(
            "int64 many = core::find(several@, old.key);
            mutable Entry@ entry;
            if (many < 0l) {{
                int64 one = core::find(single@, old.key);
                entry = core::value(single@, one);
                removeEntry(single@, one);
            }} else {{
                with (all = core::value(several@, many)) {{
                    mutable int64 at = 0l;
                    {}
                    entry = all[at];
                    removeAt(all, at);
                }}
                if (core::value(several@, many).count == 0l) removeEntry(several@, many);
            }}",
            when(is_numbered, "while (all[at].number != old.number) at++;")
        );
        contents.insert = format!(
            "{}
            Entry@ entry = {{ {numbered} {values} }};
            int64 many = core::find(several@, sought), keys = core::size(single@);
            if (many >= 0l) pushBack(core::value(several@, many), entry);
            else {{
                with (first = single@[sought]) {{
                    if (core::size(single@) > keys) first = entry;
                    else with (all = several@[sought]) {{ pushBack(all, first); pushBack(all, entry); }}
                }}
                if (core::size(single@) == keys) removeEntry(single@, core::find(single@, sought));
            }}",
            when(is_numbered, "numbers@++;")
        );
        contents.discard = self.window.each_kept(&take_out);
        contents.sliding.kept = Some((format!("tuple<{number} {key} key>"), format!("{{ {numbered} key = sought }}")));
        // The keys that will leave next are fetched together.
        let ahead = when(
            self.window.capacity() != Some(1),
            format!(
                "if (w.slots.count > 1000l && (core::field(w.slots, 1) & 31l) == 0l) {{ {} core::fetch(); }}",
                count_up(
                    "next",
                    "32l",
                    "with (it = w.slots[next].kept.key) { core::touch(single@, it); core::touch(several@, it); }"
                )
            ),
        );
        contents.sliding.evict = ahead + &take_out + &unless_matched("entry.matched", "entry.row");
        format!(
            "type Entry{suffix} = tuple<{number} {fields}>;
            state mutable map<{key}, Entry{suffix}> single{suffix};
            state mutable map<{key}, ring<Entry{suffix}>> several{suffix};
            {} {}",
            when(is_numbered, format!("state mutable int64 numbers{suffix};")),
            self.window.expand(&contents)
        )
    }
}
