//! Arithmetic, casts and `spl.math` for complex numbers. What is worth inlining is in the prelude.

use crate::native::Library;
use crate::natives;
use num_complex::Complex64;

pub const LIBRARY: Library = Library {
    namespace: "spl.math",
    prelude: include_str!("complex.spl"),
    natives: natives! {
        "<complex T> T complexOf(float64 real, float64 imaginary)"
        fn complex_of(real: f64, imaginary: f64) -> Complex64 {
            Complex64::new(real, imaginary)
        }

        "<complex A, complex B> B opCast(A z)"
        fn resize(z: Complex64) -> Complex64 {
            z
        }

        "<complex T> T opDivide(T left, T right)"
        fn divide(left: Complex64, right: Complex64) -> Complex64 {
            // Scaling by a power of two is exact, and keeps the divisor's square in range.
            match right.l1_norm().log2().round().exp2() {
                0.0 => left / 0.0,
                scale if scale.is_normal() => (left / scale) / (right / scale),
                _ => left / right,
            }
        }

        /// Whether either part is not a number.
        "<complex T> public boolean isNaN(T z)"
        fn is_nan(z: Complex64) -> bool {
            z.is_nan()
        }

        /// Whether either part is infinite.
        "<complex T> public boolean isInf(T z)"
        fn is_infinite(z: Complex64) -> bool {
            z.re.is_infinite() || z.im.is_infinite()
        }

        /// The distance from zero.
        "public float32 abs(complex32 z)"
        fn abs32(z: Complex64) -> f32 {
            z.norm() as f32
        }

        /// The distance from zero.
        "public float64 abs(complex64 z)"
        fn abs64(z: Complex64) -> f64 {
            z.norm()
        }

        /// The square root whose real part is not negative.
        "<complex T> public T sqrt(T z)"
        fn sqrt(z: Complex64) -> Complex64 {
            z.sqrt()
        }

        /// `z` to the power of `power`.
        "<complex T> public T pow(T z, T power)"
        fn pow(z: Complex64, power: Complex64) -> Complex64 {
            z.powc(power)
        }

        /// e to the power of `z`.
        "<complex T> public T exp(T z)"
        fn exp(z: Complex64) -> Complex64 {
            z.exp()
        }

        /// The natural logarithm.
        "<complex T> public T ln(T z)"
        fn ln(z: Complex64) -> Complex64 {
            z.ln()
        }

        /// The natural logarithm.
        "<complex T> public T log(T z)"
        fn log(z: Complex64) -> Complex64 {
            z.ln()
        }

        /// The logarithm to base 10.
        "<complex T> public T log10(T z)"
        fn log10(z: Complex64) -> Complex64 {
            z.log10()
        }

        /// The logarithm to base 10.
        "<complex T> public T lg(T z)"
        fn lg(z: Complex64) -> Complex64 {
            z.log10()
        }
    },
};
