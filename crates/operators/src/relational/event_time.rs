//! The operator that `@eventTime` puts after each output, and the functions of `spl.eventtime`.

use super::when;
use splume_sema::{Checked, Invocation, Markers, Operator, Parameter};
use splume_value::native::Library;
use splume_value::{Timestamp, natives};

pub(super) const LIBRARY: Library = Library {
    namespace: "spl.eventtime",
    prelude: include_str!("event_time.spl"),
    natives: natives! {
        /// A date and a time in UTC, for a message.
        "rstring formatTime(timestamp time)"
        fn format_time(time: Timestamp) -> splume_value::Str {
            let date = jiff::Timestamp::new(time.seconds, time.nanos as i32);
            (*date.map_or_else(|_| format!("{} seconds from 1970", time.seconds), |date| date.to_string())).into()
        }
    },
};

pub(super) const GENERATOR: Operator = Operator {
    namespace: "spl.eventtime",
    name: "@eventTime",
    doc: "An annotation. After each tuple of the operator it sends a watermark: the time in `eventTimeAttribute`, \
          which is a timestamp or counts ticks of `resolution`, less the lag.",
    parameters: &[
        Parameter::constant("lag", "float64", "The seconds by which tuples may be out of order; 0 by default."),
        Parameter::constant("minimumGap", "float64", "The least seconds between two watermarks; 0.1 by default."),
        Parameter::constant(
            "idleTimeout",
            "float64",
            "After this many seconds with no tuple, the stream holds no other back, and its watermark follows the clock.",
        ),
    ],
    markers: Markers::Pass,
    expand,
    ..Operator::BASIC
};

/// An event time that is more than this many seconds ahead of the clock is taken for a mistake.
const PLAUSIBLE_LEAD: f64 = 86_400.0;

fn expand(this: &mut Invocation) -> Checked<()> {
    this.passes(0, 0)?;
    for (name, least) in [("lag", 0.0), ("minimumGap", 0.0), ("idleTimeout", 0.001)] {
        let Some(given) = this.parameter(name) else { continue };
        if given.constant.and_then(|it| it.as_float()).is_some_and(|seconds| seconds.is_nan() || seconds < least) {
            return this.refuse(given.span, format!("`{name}` must be at least {least}"), "it is in seconds");
        }
    }
    let (lag, gap, time) =
        (this.setting("lag", "0.0"), this.setting("minimumGap", "0.1"), this.event_time(0, this.span()));
    let timeout = this.parameter("idleTimeout");
    // Tuples only set a flag, so that they need not read the clock.
    let idling = timeout.as_ref().map(|timeout| {
        format!(
            "state mutable boolean busy, idle;
            state mutable float64 quietSince, checked;

            on start {{
                quietSince = now();
                checked = quietSince;
                setTimer(check, checked + {timeout}() / 4.0);
            }}

            on timer check {{
                float64 time = now();
                if (busy) quietSince = time;
                else if (time - quietSince >= {timeout}()) {{
                    if (sent > -endOfTime()) sent += durationMicros(time - (idle ? checked : quietSince));
                    idle = true;
                    send(true);
                }}
                busy = false;
                checked = time;
                setTimer(check, time + {timeout}() / 4.0);
            }}"
        )
    });
    let waking = when(timeout.is_some(), "busy = true; if (idle) { idle = false; send(false); }");
    this.expand(&format!(
        "state int64 lag = durationMicros({lag}), gap = max(durationMicros({gap}), 1l);
        state mutable int64 sent = -endOfTime(), plausible = -endOfTime();
        {idling}

        void send(boolean isIdle) {{ core::watermark({{ time = sent, sender = 0, idle = isIdle }}, 0); }}

        stateful void doubt(int64 time) {{
            plausible = durationMicros(now() + {PLAUSIBLE_LEAD:?});
            if (time <= plausible) return;
            plausible = endOfTime();
            warn(\"the event time \" + describeEventTime(time) + \" is in the future, and makes every tuple \"
                + \"before it late; if it is a mistake, filter such tuples out before `@eventTime`\");
        }}

        on tuple 0 (t) {{
            {waking}
            submit(t, 0);
            int64 time = {time}(t);
            if (time - lag >= sent + gap) {{
                if (time > plausible) doubt(time);
                sent = time - lag;
                send(false);
            }}
        }}

        on final 0 {{
            sent = endOfTime();
            send(false);
        }}",
        idling = idling.unwrap_or_default()
    ))
}
