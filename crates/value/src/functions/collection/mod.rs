//! `spl.collection`: lists, sets and maps. Nearly all of it is core code, so that it is compiled for each type.

use super::within_limit;
use crate::native::Library;
use crate::{Fault, List, Str, natives};

pub const LIBRARY: Library = Library {
    namespace: "spl.collection",
    prelude: concat!(
        include_str!("lists.spl"),
        include_str!("order.spl"),
        include_str!("search.spl"),
        include_str!("sequences.spl"),
        include_str!("tables.spl"),
    ),
    natives: natives! {
        /// Adds a byte at the end of a blob.
        "public void appendM(mutable blob bytes, uint8 byte)"
        fn append_byte(bytes: &mut Str, byte: u8) {
            bytes.append(&[byte]);
        }

        /// Adds bytes at the end of a blob.
        "public void appendM(mutable blob bytes, list<uint8> more)"
        fn append_bytes(bytes: &mut Str, more: &List<u8>) {
            bytes.append(more);
        }

        /// Empties a blob.
        "public void clearM(mutable blob bytes)"
        fn clear_blob(bytes: &mut Str) {
            *bytes = Str::default();
        }

        "void checkCount(int64 count, int64 bytesEach)"
        fn check_count(count: i64, bytes_each: i64) -> Result<(), Fault> {
            within_limit(count.max(0) as u64, bytes_each as u64)
        }
    },
};
