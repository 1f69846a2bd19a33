//! Operators that need nothing but the user's own expressions.

mod beacon;
mod custom;
mod filter;
mod functor;
mod punctor;
mod union;

use splume_sema::Operator;

pub(crate) const OPERATORS: &[&Operator] =
    &[&beacon::BEACON, &custom::CUSTOM, &filter::FILTER, &functor::FUNCTOR, &punctor::PUNCTOR, &union::UNION];
