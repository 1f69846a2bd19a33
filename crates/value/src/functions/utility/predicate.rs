//! `evalPredicate`: a condition on a tuple that is given as text while the job runs.

use crate::native::Library;
use crate::text::Reader;
use crate::{Ref, natives};
use splume_types::{Kind, Type};
use std::cmp::Ordering;

/// The binary operators, from those that bind least. A longer one comes before its prefix.
const LEVELS: [&[&str]; 8] =
    [&["||"], &["&&"], &["|"], &["^"], &["&"], &["==", "!="], &["<=", ">=", "<", ">", "in"], &["%"]];
const DEEPEST: usize = 100;

enum Operand<'a> {
    Boolean(bool),
    Integer(i128),
    Float(f64),
    Text(Vec<u8>),
    List(Ref<'a>),
    /// An element past a list's end, of which no comparison is true.
    Absent,
}

use Operand::{Absent, Boolean, Float, Integer, List, Text};

fn operand(value: Ref) -> Option<Operand> {
    Some(match value.ty().kind() {
        Kind::Boolean => Boolean(value.int() != 0),
        Kind::Int { signed: true, .. } => Integer(value.int().into()),
        Kind::Int { .. } => Integer((value.int() as u64).into()),
        Kind::Float(_) => Float(value.float()),
        Kind::RString(_) | Kind::UString => Text(value.str().to_vec()),
        Kind::List(..) => List(value),
        _ => return None,
    })
}

/// `None` if the two cannot be compared; `Some(None)` if they have no order.
fn compare(left: &Operand, right: &Operand) -> Option<Option<Ordering>> {
    Some(match (left, right) {
        (Absent, _) | (_, Absent) => None,
        (Boolean(a), Boolean(b)) => a.partial_cmp(b),
        (Integer(a), Integer(b)) => a.partial_cmp(b),
        (Float(a), Float(b)) => a.partial_cmp(b),
        (Float(a), Integer(b)) => a.partial_cmp(&(*b as f64)),
        (Integer(a), Float(b)) => (*a as f64).partial_cmp(b),
        (Text(a), Text(b)) => a.partial_cmp(b),
        _ => return None,
    })
}

fn apply<'a>(left: Operand, operator: &str, right: Operand) -> Option<Operand<'a>> {
    let holds = |test: fn(Ordering) -> bool| Some(Boolean(compare(&left, &right)?.is_some_and(test)));
    match (&left, operator, &right) {
        (_, "==", _) => holds(Ordering::is_eq),
        (_, "!=", _) => holds(Ordering::is_ne),
        (_, "<", _) => holds(Ordering::is_lt),
        (_, "<=", _) => holds(Ordering::is_le),
        (_, ">", _) => holds(Ordering::is_gt),
        (_, ">=", _) => holds(Ordering::is_ge),
        (_, "in", List(list)) => {
            let equal = |element| Some(compare(&left, &operand(element)?)? == Some(Ordering::Equal));
            list.elements().try_fold(false, |found, element| Some(found || equal(element)?)).map(Boolean)
        }
        (Boolean(a), "||", Boolean(b)) => Some(Boolean(*a || *b)),
        (Boolean(a), "&&", Boolean(b)) => Some(Boolean(*a && *b)),
        (Integer(a), "|", Integer(b)) => Some(Integer(a | b)),
        (Integer(a), "^", Integer(b)) => Some(Integer(a ^ b)),
        (Integer(a), "&", Integer(b)) => Some(Integer(a & b)),
        (Integer(a), "%", Integer(b)) => a.checked_rem(*b).map(Integer),
        (Absent, "|" | "^" | "&" | "%", Integer(_)) => Some(Absent),
        _ => None,
    }
}

/// Evaluates as it reads. `None` is a mistake in the text.
struct Evaluation<'a> {
    reader: Reader<'a>,
    tuple: Ref<'a>,
    depth: usize,
}

impl<'a> Evaluation<'a> {
    fn binary(&mut self, level: usize) -> Option<Operand<'a>> {
        let Some(operators) = LEVELS.get(level) else { return self.unary() };
        let mut left = self.binary(level + 1)?;
        loop {
            self.reader.skip_space();
            let rest = self.reader.rest();
            let is_doubled = |operator: &str| operator.len() == 1 && rest.get(1) == rest.first();
            let next = operators.iter().find(|operator| rest.starts_with(operator.as_bytes()) && !is_doubled(operator));
            let Some(operator) = next else { return Some(left) };
            self.reader.at += operator.len();
            left = apply(left, operator, self.binary(level + 1)?)?;
        }
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Option<Operand<'a>>) -> Option<Operand<'a>> {
        self.depth += 1;
        let value = (self.depth <= DEEPEST).then(|| read(self))?;
        self.depth -= 1;
        value
    }

    fn enclosed(&mut self, closing: u8) -> Option<Operand<'a>> {
        self.nested(|this| this.binary(0)).filter(|_| self.reader.eat(closing))
    }

    fn unary(&mut self) -> Option<Operand<'a>> {
        if let Some(sign) = b"!~-".iter().find(|sign| self.reader.eat(**sign)) {
            return match (sign, self.nested(Self::unary)?) {
                (b'!', Boolean(truth)) => Some(Boolean(!truth)),
                (b'~', Integer(number)) => Some(Integer(!number)),
                (b'-', Integer(number)) => number.checked_neg().map(Integer),
                (b'-', Float(number)) => Some(Float(-number)),
                (_, Absent) => Some(Absent),
                _ => None,
            };
        }
        match self.reader.peek()? {
            b'(' if self.reader.eat(b'(') => self.enclosed(b')'),
            b'"' | b'\'' => self.reader.quoted(false).ok().map(Text),
            b'0'..=b'9' | b'.' => self.number(),
            _ => match self.reader.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                b"true" => Some(Boolean(true)),
                b"false" => Some(Boolean(false)),
                name => self.attribute(str::from_utf8(name).ok()?),
            },
        }
    }

    fn number(&mut self) -> Option<Operand<'a>> {
        let start = self.reader.at;
        let word = str::from_utf8(self.reader.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'.')).ok()?;
        let whole = word.trim_end_matches(['l', 'u']);
        if let Ok(number) = whole.strip_prefix("0x").map_or_else(|| whole.parse(), |hex| i128::from_str_radix(hex, 16))
        {
            return Some(Integer(number));
        }
        self.reader.at = start;
        self.reader.scalar(Type::float64()).ok()?.as_float().map(Float)
    }

    fn attribute(&mut self, name: &str) -> Option<Operand<'a>> {
        match operand(self.tuple.field(self.tuple.ty().attribute(name)?.0))? {
            List(list) if self.reader.eat(b'[') => {
                let Integer(index) = self.enclosed(b']')? else { return None };
                usize::try_from(index).ok().and_then(|index| list.elements().nth(index)).map_or(Some(Absent), operand)
            }
            value => Some(value),
        }
    }
}

pub const LIBRARY: Library = Library {
    namespace: "spl.utility",
    prelude: "",
    natives: natives! {
        /// Whether a tuple meets a condition such as `id % 8 == 3 && "x" in tags`; `error` becomes 1 if the text is wrong.
        "<tuple T> public boolean evalPredicate(rstring condition, T value, mutable int32 error)"
        fn evaluate(condition: &[u8], tuple: Ref, error: &mut i32) -> bool {
            let mut evaluation = Evaluation { reader: Reader::new(condition), tuple, depth: 0 };
            let outcome = evaluation.binary(0).filter(|_| evaluation.reader.rest().is_empty());
            *error = i32::from(!matches!(outcome, Some(Boolean(_) | Absent)));
            matches!(outcome, Some(Boolean(true)))
        }
    },
};
