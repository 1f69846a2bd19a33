//! Operators that route, pace and hold tuples.

use splume_sema::Operator;
use splume_value::native::Library;

pub(crate) const OPERATORS: &[&Operator] = &[];

pub(crate) const LIBRARIES: &[&Library] = &[];
