//! Custom metrics, as programs and operators' expansions use them.

use crate::metrics::{self, Kind, Metric};
use crate::native::Library;
use crate::{Context, Fault, List, Str, natives, text};
use std::sync::Arc;

fn existing(cx: &Context, name: &Str) -> Result<Arc<Metric>, Fault> {
    metrics::find(cx, &name.to_text()).ok_or_else(|| {
        let name = text::excerpt(name);
        Fault::new(format!("this operator has no metric \"{name}\"; make it first with `createCustomMetric`"))
    })
}

pub const LIBRARY: Library = Library {
    namespace: "spl.utility",
    prelude: "",
    natives: natives! {
        /// Gives this operator a new metric, which starts at `value`.
        "<string T> public stateful void createCustomMetric(T name, T description, Sys.Kind kind, int64 value)"
        fn create(cx: &Context, name: &Str, description: &Str, kind: u32, value: i64) -> Result<(), Fault> {
            if metrics::find(cx, &name.to_text()).is_some() {
                let name = text::excerpt(name);
                return Err(Fault::new(format!("this operator already has a metric \"{name}\"; ask `hasCustomMetric` first")));
            }
            metrics::declare(cx, &name.to_text(), &description.to_text(), Kind::ALL[kind as usize])?.set(value);
            Ok(())
        }

        /// Whether this operator has a metric of this name.
        "<string T> public stateful boolean hasCustomMetric(T name)"
        fn has(cx: &Context, name: &Str) -> bool {
            metrics::find(cx, &name.to_text()).is_some()
        }

        /// Sets one of this operator's metrics.
        "<string T> public stateful void setCustomMetricValue(T name, int64 value)"
        fn set(cx: &Context, name: &Str, value: i64) -> Result<(), Fault> {
            existing(cx, name).map(|metric| metric.set(value))
        }

        /// Reads one of this operator's metrics into `value`.
        "<string T> public stateful void getCustomMetricValue(T name, mutable int64 value)"
        fn get(cx: &Context, name: &Str, value: &mut i64) -> Result<(), Fault> {
            existing(cx, name).map(|metric| *value = metric.value())
        }

        /// The names of this operator's metrics.
        "public stateful list<rstring> getCustomMetricNames()"
        fn names(cx: &Context) -> List<Str> {
            metrics::own(cx).iter().map(|metric| Str::from(&*metric.name)).collect()
        }

        /// Gives this operator a metric that starts at 0, unless it has it already.
        "stateful void declareMetric(rstring name, rstring description, Sys.Kind kind)"
        fn declare(cx: &Context, name: &Str, description: &Str, kind: u32) -> Result<(), Fault> {
            metrics::declare(cx, &name.to_text(), &description.to_text(), Kind::ALL[kind as usize]).map(drop)
        }

        /// Adds to a metric. The workers that share an operator share its metrics too.
        "stateful void addToMetric(rstring name, int64 amount)"
        fn add(cx: &Context, name: &Str, amount: i64) -> Result<(), Fault> {
            existing(cx, name).map(|metric| metric.add(amount))
        }
    },
};
