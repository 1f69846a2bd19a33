//! `spl.math`, for integers and binary floats.

use super::within_limit;
use crate::native::{Float, Library};
use crate::{Context, Fault, List, natives};
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The state of `random`, one for the process so that `srand` in one operator holds for all.
static RANDOM: LazyLock<AtomicU64> = LazyLock::new(|| RandomState::new().hash_one(0).into());

/// SplitMix64, whose one step is an addition, so that threads need no lock.
fn random_fraction() -> f64 {
    let mut bits = RANDOM.fetch_add(0x9e37_79b9_7f4a_7c15, Relaxed).wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((bits ^ bits >> 31) >> 11) as f64 / (1u64 << 53) as f64
}

pub const LIBRARY: Library = Library {
    namespace: "spl.math",
    prelude: include_str!("math.spl"),
    natives: natives! {
        /// The square root.
        "<float T> public T sqrt(T x)"
        fn sqrt(x: Float) -> Float {
            Float(x.0.sqrt())
        }

        /// e to the power of `x`.
        "<float T> public T exp(T x)"
        fn exp(x: Float) -> Float {
            Float(x.0.exp())
        }

        /// The natural logarithm.
        "<float T> public T ln(T x)"
        fn ln(x: Float) -> Float {
            Float(x.0.ln())
        }

        /// The natural logarithm.
        "<float T> public T log(T x)"
        fn log(x: Float) -> Float {
            Float(x.0.ln())
        }

        /// The logarithm to base 10.
        "<float T> public T log10(T x)"
        fn log10(x: Float) -> Float {
            Float(x.0.log10())
        }

        /// The logarithm to base 10.
        "<float T> public T lg(T x)"
        fn lg(x: Float) -> Float {
            Float(x.0.log10())
        }

        /// The sine of an angle in radians.
        "<float T> public T sin(T x)"
        fn sin(x: Float) -> Float {
            Float(x.0.sin())
        }

        /// The cosine of an angle in radians.
        "<float T> public T cos(T x)"
        fn cos(x: Float) -> Float {
            Float(x.0.cos())
        }

        /// The tangent of an angle in radians.
        "<float T> public T tan(T x)"
        fn tan(x: Float) -> Float {
            Float(x.0.tan())
        }

        /// The angle in radians whose sine is `x`.
        "<float T> public T asin(T x)"
        fn asin(x: Float) -> Float {
            Float(x.0.asin())
        }

        /// The angle in radians whose cosine is `x`.
        "<float T> public T acos(T x)"
        fn acos(x: Float) -> Float {
            Float(x.0.acos())
        }

        /// The angle in radians whose tangent is `x`.
        "<float T> public T atan(T x)"
        fn atan(x: Float) -> Float {
            Float(x.0.atan())
        }

        /// The greatest whole number that is not above `x`.
        "<float T> public T floor(T x)"
        fn floor(x: Float) -> Float {
            Float(x.0.floor())
        }

        /// The least whole number that is not below `x`.
        "<float T> public T ceil(T x)"
        fn ceil(x: Float) -> Float {
            Float(x.0.ceil())
        }

        /// The nearest whole number; a half goes away from zero.
        "<float T> public T round(T x)"
        fn round(x: Float) -> Float {
            Float(x.0.round())
        }

        /// `base` to the power of `exponent`.
        "<float T> public T pow(T base, T exponent)"
        fn pow(base: Float, exponent: Float) -> Float {
            Float(base.0.powf(exponent.0))
        }

        /// What is left when `x` is divided by `y`, with the sign of `x`.
        "<float T> public T fmod(T x, T y)"
        fn fmod(x: Float, y: Float) -> Float {
            Float(x.0 % y.0)
        }

        /// Whether `x` is infinite, with either sign.
        "<float T> public boolean isInf(T x)"
        fn is_infinite(x: Float) -> bool {
            x.0.is_infinite()
        }

        /// The `float32` that is not a number.
        "public float32 nanw()"
        fn nanw() -> f32 {
            f32::NAN
        }

        /// The `float64` that is not a number.
        "public float64 nanl()"
        fn nanl() -> f64 {
            f64::NAN
        }

        /// Infinity as a `float32`.
        "public float32 infw()"
        fn infw() -> f32 {
            f32::INFINITY
        }

        /// Infinity as a `float64`.
        "public float64 infl()"
        fn infl() -> f64 {
            f64::INFINITY
        }

        /// A random number, at least 0 and less than 1.
        "public stateful float64 random()"
        fn random(_cx: &Context) -> f64 {
            random_fraction()
        }

        /// `count` random numbers, each at least 0 and less than 1.
        "public stateful list<float64> random(int32 count)"
        fn random_list(_cx: &Context, count: i32) -> Result<List<f64>, Fault> {
            within_limit(count.max(0) as u64, 8)?;
            Ok((0..count).map(|_| random_fraction()).collect())
        }

        /// Seeds `random`, so that it gives the same numbers in each run, and returns 0.
        "public stateful int32 srand(int32 seed)"
        fn srand(_cx: &Context, seed: i32) -> i32 {
            RANDOM.store(seed as u64, Relaxed);
            0
        }
    },
};
