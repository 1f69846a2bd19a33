//! `spl.time`.

use crate::native::Library;
use crate::{Context, Timestamp, natives};

pub const LIBRARY: Library = Library {
    namespace: "spl.time",
    prelude: include_str!("time.spl"),
    natives: natives! {
        /// The time of the wall clock.
        "public stateful timestamp getTimestamp()"
        fn get_timestamp(_cx: &Context) -> Timestamp {
            Timestamp::now()
        }

        /// A timestamp from seconds since 1970, nanoseconds and a machine's id.
        "public timestamp createTimestamp(int64 seconds, uint32 nanos, int32 machine)"
        fn create_timestamp(seconds: i64, nanos: u32, machine: i32) -> Timestamp {
            Timestamp::from_nanos(Timestamp { seconds, nanos, machine }.as_nanos(), machine)
        }
    },
};
