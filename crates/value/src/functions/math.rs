//! `spl.math`.

use crate::native::Library;
use crate::natives;

pub const LIBRARY: Library = Library {
    namespace: "spl.math",
    prelude: include_str!("math.spl"),
    natives: natives! {
        /// e to the power of `x`.
        "public float64 exp(float64 x)"
        fn exp(x: f64) -> f64 {
            x.exp()
        }

        /// The square root.
        "public float64 sqrt(float64 x)"
        fn sqrt(x: f64) -> f64 {
            x.sqrt()
        }
    },
};
