//! `Beacon`.

use crate::each;
use splume_ir::Ending;
use splume_sema::{Checked, Invocation, Markers, Operator, OutputRules, Parameter};

pub(super) const BEACON: Operator = Operator {
    namespace: "spl.utility",
    name: "Beacon",
    doc: "Makes tuples from nothing, and a window marker after the last. Unassigned attributes have their defaults.",
    inputs: 0..=0,
    parameters: &[
        Parameter::setting("iterations", "uint32|int32", "How many tuples to make; without it, there is no end."),
        Parameter::setting("period", "float64", "The seconds from one tuple to the next."),
        Parameter::setting("initDelay", "float64", "The seconds to wait before the first."),
        Parameter::setting(
            "triggerCount",
            "uint32|int32",
            "Accepted for IBM's consistent regions; checkpoints go by time.",
        ),
    ],
    output_functions: &[("uint64 IterationCount()", "How many tuples came before this one.")],
    markers: Markers::Make,
    expand,
    ..Operator::BASIC
};

/// How many tuples one firing makes when there is no period, at most. A firing is halved until it is quick.
const BURST: u32 = 1024;

fn expand(this: &mut Invocation) -> Checked<()> {
    let output = this.output(0, OutputRules { defaults: true, ..OutputRules::PLAIN })?;
    let (build, counts) = (&output.build, each(&output.calls, |_| "made".into()).replace('\n', ", "));
    let limit = this.parameter("iterations").map_or("~0ul".into(), |limit| format!("(uint64)(uint32){limit}()"));
    let (period, delay) = (this.setting("period", "0.0"), this.setting("initDelay", "0.0"));
    this.node().ending = Ending::Manual;
    this.expand(&format!(
        "state mutable uint64 made = 0ul;
        state uint64 limit = {limit};
        state float64 period = {period};
        state mutable uint64 burst = 1ul;

        on start {{ setTimer(tick, now() + (made == 0ul ? {delay} : period)); }}

        on timer tick {{
            float64 began = now();
            uint64 count = made < limit ? min(burst, limit - made) : 0ul, end = made + count;
            while (made < end) {{
                submit({build}({counts}), 0);
                made++;
            }}
            countRows(count);
            if (made >= limit) {{
                submit(Sys.WindowMarker, 0);
                submit(Sys.FinalMarker, 0);
            }} else if (period > 0.0) {{
                setTimer(tick, began + period);
            }} else {{
                burst = now() - began < 0.0005 ? min(2ul * burst, {BURST}ul) : max(burst / 2ul, 1ul);
                setTimer(tick, 0.0);
            }}
        }}"
    ))
}
