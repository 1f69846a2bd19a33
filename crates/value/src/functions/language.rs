//! What SPL's operators and casts mean where the checker has no instruction for them.
//!
//! The checker looks an operator up by name: `a + b` is `opAdd(a, b)` if an overload takes the operands, and
//! `(T)x` is `opCast(x)` if one has that result. So a new type needs no change to the code generator.

use crate::native::{Library, ResultType};
use crate::{Fault, Mut, Owned, Ref, Str, Timestamp, natives, text};

pub const LIBRARY: Library = Library {
    namespace: "spl.core",
    prelude: include_str!("language.spl"),
    natives: natives! {
        "void fail(rstring message)"
        fn fail(message: &Str) -> Result<(), Fault> {
            Err(Fault::new(message.to_text()))
        }

        "<string T> T opAdd(T left, T right)"
        fn concatenate(left: &Str, right: &Str) -> Str {
            Str::concat(left, right)
        }

        "<string T> void opAddAssign(mutable T left, T right)"
        fn append(left: &mut Str, right: &[u8]) {
            left.append(right);
        }

        "timestamp opAdd(timestamp left, timestamp right)"
        fn add_times(left: Timestamp, right: Timestamp) -> Timestamp {
            Timestamp::from_nanos(left.as_nanos() + right.as_nanos(), left.machine)
        }

        "timestamp opSubtract(timestamp left, timestamp right)"
        fn subtract_times(left: Timestamp, right: Timestamp) -> Timestamp {
            Timestamp::from_nanos(left.as_nanos() - right.as_nanos(), left.machine)
        }

        "<any T> void truncate(mutable T value, int64 size)"
        fn truncate(value: Mut, size: i64) {
            { value }.truncate(size as usize);
        }

        "timestamp opCast(float64 seconds)"
        fn seconds_to_time(seconds: f64) -> Timestamp {
            Timestamp::from_seconds(seconds)
        }

        "float64 opCast(timestamp time)"
        fn time_to_seconds(time: Timestamp) -> f64 {
            time.as_seconds()
        }

        "<any T> rstring textOf(T value)"
        fn text_of(value: Ref) -> Vec<u8> {
            text::to_bytes(value)
        }

        "<any T> T fromText(rstring text)"
        fn from_text(result: ResultType, text: &[u8]) -> Result<Owned, Fault> {
            let mut value = Owned::default_of(result.0);
            text::from_bytes(text, value.get_mut()).map_err(|misread| {
                Fault::new(format!("cannot cast \"{}\" to {}: {}", text::excerpt(text), result.0, misread.cause))
            })?;
            Ok(value)
        }
    },
};
