//! Asserting, hashing and swapping.

use crate::native::Library;
use crate::{Fault, List, Ref, Str, hash, natives};

fn hash_code(value: Ref) -> u64 {
    hash::mix(hash::ROUTING_SEED, value)
}

pub const LIBRARY: Library = Library {
    namespace: "spl.utility",
    prelude: include_str!("values.spl"),
    natives: natives! {
        "<string T> void failAssertion(T detail)"
        fn fail_assertion(detail: &Str) -> Result<(), Fault> {
            let joint = if detail.is_empty() { "" } else { ": " };
            Err(Fault::fatal(format!("assertion failure{joint}{}", detail.to_text())))
        }

        /// A number that is the same for equal values, in every run.
        "<any T> public uint64 hashCode(T value)"
        fn hash_one(value: Ref) -> u64 {
            hash_code(value)
        }

        /// The `hashCode` of each element.
        "<list T> public list<uint64> hashCodeForEach(T values)"
        fn hash_each(values: Ref) -> List<u64> {
            values.elements().map(hash_code).collect()
        }
    },
};
