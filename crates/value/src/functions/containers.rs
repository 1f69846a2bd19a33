//! The operations on state containers that are not instructions of core code.

use crate::native::Library;
use crate::{Fault, Mut, natives};

pub const LIBRARY: Library = Library {
    namespace: "spl.core",
    prelude: include_str!("containers.spl"),
    natives: natives! {
        /// Replaces `removed` elements from `at` by `added` default values.
        "<list T> void splice(mutable T values, int64 at, int64 removed, int64 added)"
        fn splice(values: Mut, at: i64, removed: i64, added: i64) -> Result<(), Fault> {
            let (mut values, end) = (values, at.saturating_add(removed));
            let size = values.get().elements().len();
            if let Some(wrong) = [at, end].into_iter().find(|index| *index as usize > size || end < at) {
                return Err(Fault::index(wrong, size));
            }
            values.splice(at as usize..end as usize, added.max(0) as usize);
            Ok(())
        }

        /// Removes the entry at a position that `core::find` gave; -1 removes nothing. The last entry takes its place.
        "<collection T> void removeEntry(mutable T table, int64 position)"
        fn remove_entry(table: Mut, position: i64) {
            let mut table = table;
            if (position as usize) < table.get().elements().len() {
                table.remove_entry(position as usize);
            }
        }

        "<collection T> void clear(mutable T values)"
        fn clear(values: Mut) {
            { values }.clear();
        }
    },
};
