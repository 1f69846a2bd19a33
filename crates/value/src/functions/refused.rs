//! IBM's functions that splume does not have. The checker refuses a call by name, and says what to use instead.

pub struct Refused {
    pub namespace: &'static str,
    pub names: &'static [&'static str],
    /// Why, and what to use instead.
    pub help: &'static str,
}

pub const REFUSED: &[Refused] = &[
    Refused {
        namespace: "spl.XML",
        names: &["xquery"],
        help: "splume has no XQuery; take a document apart with the `XMLParse` operator",
    },
    Refused {
        namespace: "spl.utility",
        names: &["getInputPortMetricValue", "getOutputPortMetricValue", "getOperatorMetricValue"],
        help: "fused operators keep no counts of their own; count in a `state` variable, and publish it with \
            `setCustomMetricValue`",
    },
    Refused {
        namespace: "spl.utility",
        names: &["getOutputPortCongestionFactor", "getPEOutputPortConnections"],
        help: "a job is not divided into processing elements, and a slow operator holds its sources back; to drop \
            tuples instead, use `ThreadedSplit` or `config threadedPort`",
    },
    Refused {
        namespace: "spl.utility",
        names: &[
            "getDrainTimeout",
            "getResetAttempt",
            "getResetTimeout",
            "getSequenceId",
            "isEndOfConsistentRegion",
            "isStartOfConsistentRegion",
            "isTriggerOfConsistentRegion",
            "resetConsistentRegion",
        ],
        help: "the engine saves and restores the whole job, with no part for operators to play; keep what must \
            survive in `state` variables, and call `abort` to give up",
    },
    Refused {
        namespace: "spl.utility",
        names: &["isControlInputPort"],
        help: "only a primitive operator has a control port, and its place is fixed; compare `inputPort(Stream)` \
            with that number",
    },
    Refused {
        namespace: "spl.utility",
        names: &["loadAndFormatResource"],
        help: "splume reads no resource bundles; write the text in the program, or keep it in a map",
    },
];
