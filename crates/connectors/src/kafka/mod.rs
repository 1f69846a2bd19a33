//! Kafka, through librdkafka.

#[cfg(feature = "kafka")]
mod client;
#[cfg(feature = "kafka")]
mod consumer;
pub(crate) mod operators;
#[cfg(feature = "kafka")]
mod producer;

use crate::endpoint::{Side, System};
use splume_ir::Guarantee;

#[cfg(feature = "kafka")]
use {consumer::open as open_source, producer::open as open_sink};

pub(crate) static KAFKA: System = System {
    name: "Kafka",
    schemes: &[("kafka", 9092, false), ("kafkas", 9093, true)],
    subject: "topic",
    source: Some(Side {
        #[cfg(feature = "kafka")]
        open: open_source,
        #[cfg(not(feature = "kafka"))]
        open: |_, _, _| crate::message::fatal(ABSENT),
        settings: &[
            "groupId",
            "startPosition",
            "startTime",
            "startOffset",
            "partition",
            "bounded",
            "propertiesFile",
            "properties.*",
        ],
        weakness: |_| None,
    }),
    sink: Some(Side {
        #[cfg(feature = "kafka")]
        open: open_sink,
        #[cfg(not(feature = "kafka"))]
        open: |_, _| crate::message::fatal(ABSENT),
        settings: &["consistentRegionPolicy", "prefix", "propertiesFile", "properties.*"],
        weakness: |endpoint| {
            let is_plain =
                endpoint.text("consistentRegionPolicy").is_some_and(|it| it.eq_ignore_ascii_case("NonTransactional"));
            is_plain.then_some((Guarantee::AtLeastOnce, "is told to use no transactions"))
        },
    }),
    service: None,
};

#[cfg(not(feature = "kafka"))]
const ABSENT: &str = "this splume was built without the feature `kafka`";
