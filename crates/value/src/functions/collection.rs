//! `spl.collection`: lists, sets and maps.

use crate::native::Library;

pub const LIBRARY: Library =
    Library { namespace: "spl.collection", prelude: include_str!("collection.spl"), natives: &[] };
