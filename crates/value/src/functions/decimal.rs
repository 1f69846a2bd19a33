//! Arithmetic, casts and `spl.math` for decimals.

use crate::decimal::Number;
use crate::native::{Library, ResultType};
use crate::{Decimal, Ref, Value, natives};
use dec::Rounding;

pub const LIBRARY: Library = Library {
    namespace: "spl.math",
    prelude: "",
    natives: natives! {
        "<decimal T> T opAdd(T left, T right)"
        fn add(left: Decimal, right: Decimal) -> Decimal {
            left.compute(|context, x| context.add(x, &right.number))
        }

        "<decimal T> T opSubtract(T left, T right)"
        fn subtract(left: Decimal, right: Decimal) -> Decimal {
            left.compute(|context, x| context.sub(x, &right.number))
        }

        "<decimal T> T opMultiply(T left, T right)"
        fn multiply(left: Decimal, right: Decimal) -> Decimal {
            left.compute(|context, x| context.mul(x, &right.number))
        }

        "<decimal T> T opDivide(T left, T right)"
        fn divide(left: Decimal, right: Decimal) -> Decimal {
            left.compute(|context, x| context.div(x, &right.number))
        }

        "<decimal T> T opNegate(T x)"
        fn negate(x: Decimal) -> Decimal {
            x.compute(|context, x| context.minus(x))
        }

        "<decimal A, decimal B> B opCast(A x)"
        fn resize(x: Decimal) -> Decimal {
            x
        }

        "<integral A, decimal B> B opCast(A n)"
        fn from_integer(result: ResultType, n: Ref) -> Decimal {
            Decimal::new(if n.ty().is_signed() { n.int().into() } else { Number::from(n.int() as u64) }, result.0)
        }

        "<float A, decimal B> B opCast(A x)"
        fn from_float(result: ResultType, x: Ref) -> Decimal {
            Decimal::from_float(x.float(), result.0)
        }

        "<decimal A, integral B> B opCast(A x)"
        fn to_integer(result: ResultType, x: Decimal) -> Value {
            let limit = 1i128 << (8 * result.0.size() - usize::from(result.0.is_signed()));
            Value::Int(x.to_integer().clamp(if result.0.is_signed() { -limit } else { 0 }, limit - 1) as i64)
        }

        "<decimal A, float B> B opCast(A x)"
        fn to_float(x: Decimal) -> Value {
            Value::Float(x.to_float())
        }

        /// Whether `x` is not a number.
        "<decimal T> public boolean isNaN(T x)"
        fn is_nan(x: Decimal) -> bool {
            x.number.is_nan()
        }

        /// Whether `x` is infinite.
        "<decimal T> public boolean isInf(T x)"
        fn is_infinite(x: Decimal) -> bool {
            x.number.is_infinite()
        }

        /// `x` without its sign.
        "<decimal T> public T abs(T x)"
        fn abs(x: Decimal) -> Decimal {
            x.compute(|context, x| context.abs(x))
        }

        /// The least whole number that is not under `x`.
        "<decimal T> public T ceil(T x)"
        fn ceil(x: Decimal) -> Decimal {
            x.rounded(Rounding::Ceiling)
        }

        /// The greatest whole number that is not over `x`.
        "<decimal T> public T floor(T x)"
        fn floor(x: Decimal) -> Decimal {
            x.rounded(Rounding::Floor)
        }

        /// The nearest whole number. Halves go away from zero.
        "<decimal T> public T round(T x)"
        fn round(x: Decimal) -> Decimal {
            x.rounded(Rounding::HalfUp)
        }

        /// The square root.
        "<decimal T> public T sqrt(T x)"
        fn sqrt(x: Decimal) -> Decimal {
            x.compute(|context, x| context.sqrt(x))
        }

        /// `x` to the power of `power`.
        "<decimal T> public T pow(T x, T power)"
        fn pow(x: Decimal, power: Decimal) -> Decimal {
            // As for floats, even 0 to the power of 0 is 1.
            x.compute(|context, x| if power.number.is_zero() { *x = 1.into() } else { context.pow(x, &power.number) })
        }

        /// e to the power of `x`.
        "<decimal T> public T exp(T x)"
        fn exp(x: Decimal) -> Decimal {
            x.compute(|context, x| context.exp(x))
        }

        /// The natural logarithm.
        "<decimal T> public T ln(T x)"
        fn ln(x: Decimal) -> Decimal {
            x.compute(|context, x| context.ln(x))
        }

        /// The natural logarithm.
        "<decimal T> public T log(T x)"
        fn log(x: Decimal) -> Decimal {
            x.compute(|context, x| context.ln(x))
        }

        /// The logarithm to base 10.
        "<decimal T> public T log10(T x)"
        fn log10(x: Decimal) -> Decimal {
            x.compute(|context, x| context.log10(x))
        }

        /// The logarithm to base 10.
        "<decimal T> public T lg(T x)"
        fn lg(x: Decimal) -> Decimal {
            x.compute(|context, x| context.log10(x))
        }
    },
};
