//! Core code: SPL's statement language, typed and desugared.
//!
//! Operands are evaluated left to right, with two exceptions that keep addresses fresh: subscripts come before the
//! value that they select from, and a place comes after the values that go with it.

use crate::{BinaryOp, FunctionId, IdVec, LocalId, NodeId, StateId};
use splume_syntax::Span;
use splume_types::Type;
use splume_value::{Point, Value, native};

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    /// A mutable one is a reference to the caller's place.
    pub parameters: Vec<LocalId>,
    pub locals: IdVec<LocalId, Local>,
    pub result: Type,
    pub body: Vec<Stmt>,
    /// The operator that answers for what happens here; without one, it is the caller's.
    pub operator: Option<NodeId>,
}

#[derive(Clone, Debug)]
pub struct Local {
    pub name: String,
    pub ty: Type,
    pub mutable: bool,
}

/// A variable that lives as long as its operator. The engine owns it.
#[derive(Clone, Debug)]
pub struct State {
    /// Unique within the operator, and what a checkpoint knows it by.
    pub name: String,
    pub ty: Type,
    pub mutable: bool,
    pub operator: NodeId,
    /// Assigns the first value; without it, that is the default.
    pub initialiser: Option<FunctionId>,
}

#[derive(Clone, Debug)]
pub enum Stmt {
    Let(LocalId, Expr),
    Assign(Expr, Expr),
    Expr(Expr),
    Block(Vec<Stmt>),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    Loop(Vec<Stmt>),
    Break,
    Continue,
    Return(Option<Expr>),
    /// Makes a local stand for a place. The body must not resize or copy a collection that the place lies in.
    With(LocalId, Expr, Vec<Stmt>),
    /// Abandons the body on an error of the current operator's own.
    Catch(Vec<Stmt>),
    Poll(Point),
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Const(Value),
    Local(LocalId),
    State(StateId),
    Field(Box<Expr>, usize),
    /// A collection, and what selects from it.
    Element(Access, Box<Expr>, Box<Expr>),
    Unary(UnaryOp, Box<Expr>),
    /// Arithmetic on numbers, equality on anything, and order on ordered types. Never lazy.
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    If(Box<Expr>, Box<Expr>, Box<Expr>),
    /// Between integers and floats: integers wrap, and floats truncate and saturate.
    Convert(Box<Expr>),
    /// The same bytes as another type.
    Retype(Box<Expr>),
    Struct(Vec<Expr>),
    Prim(Prim, Vec<Expr>),
    Call(FunctionId, Vec<Expr>),
    Native(native::Instance, Vec<Expr>),
    /// A function of a shared library.
    Foreign(std::sync::Arc<splume_value::foreign::Symbol>, Vec<Expr>),
    /// Statements, which do not jump out, and then a value.
    Block(Vec<Stmt>, Box<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A list's element by its `int64` position; or a table's entry, of which `key` or `value` must then be taken.
    Position,
    /// A table's value, by a key that must be there.
    Key,
    /// A table's value, added as the default if it is missing. Only as a place.
    Insert,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Not,
    Negate,
    Complement,
    TrailingZeros,
    /// A `float64` as the `int64` with the same bits, or the other way round.
    Reinterpret,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prim {
    /// Of a string in bytes, or of a list or a table, as an `int64`.
    Size,
    /// Appends the second operand to the list in the first, which is a place.
    Push,
    /// The position of a key in a table, or -1.
    Find,
    /// Notes that a key is about to be looked up in a table, if a third operand is true. No table may change until `Fetch`.
    Touch,
    /// Brings the entries that were noted into the cache, and says whether there were any.
    Fetch,
    /// False. As the condition of an `if`, it has the planner put in its place the notes of what the body would look up.
    Foreseen,
    /// False, unless the planner has written such notes in this function.
    Foresees,
    /// The first eight bytes of a string as a little-endian `uint64`, with zeros past its end.
    Head,
    /// A string from one `int64` offset up to another, both clamped. A long one is not copied until it is stored,
    /// so the result must not be returned, or put in a mutable local, if that lets it outlive the first operand.
    Borrow,
    /// The string that an `int64` cell of a text stands for: one that it holds, or else a `Borrow` of its span.
    Cell,
    /// A `uint64` with a bit for each of a string's first 64 bytes, set where that equals a `uint8`.
    Matches,
    /// Does nothing. As the first statement of a branch, it says that this is seldom taken.
    Rarely,
    /// Sends a value to another region by this outlet. A second operand is the key that picks the receiver.
    Send(u32),
}

impl State {
    /// Starts the name of a variable that only measures a run.
    pub const PROBE: &str = "#probe.";

    /// Whether checkpoints keep it.
    pub fn is_saved(&self) -> bool {
        self.mutable && !self.name.starts_with(State::PROBE) && !self.name.starts_with(crate::Gathering::STATE)
    }

    /// Whether the user declared it. An expansion's variables start with `@`, and the engine's own with `#`.
    pub fn is_users(&self) -> bool {
        !self.name.starts_with(['@', '#'])
    }
}

impl Function {
    pub fn new(name: impl Into<String>, operator: Option<NodeId>) -> Function {
        Function {
            name: name.into(),
            parameters: Vec::new(),
            locals: IdVec::default(),
            result: Type::void(),
            body: Vec::new(),
            operator,
        }
    }

    pub fn parameter(&mut self, name: &str, ty: Type, mutable: bool) -> Expr {
        let local = self.locals.push(Local { name: name.into(), ty, mutable });
        self.parameters.push(local);
        Expr::new(ExprKind::Local(local), ty)
    }

    pub fn parameter_list(&self) -> impl Iterator<Item = &Local> {
        self.parameters.iter().map(|parameter| &self.locals[*parameter])
    }
}

/// The typed builder.
impl Expr {
    pub fn new(kind: ExprKind, ty: Type) -> Expr {
        Expr { kind, ty, span: Span::NONE }
    }

    pub fn at(self, span: Span) -> Expr {
        Expr { span, ..self }
    }

    pub fn constant(value: Value, ty: Type) -> Expr {
        Expr::new(ExprKind::Const(value), ty)
    }

    pub fn default_of(ty: Type) -> Expr {
        Expr::constant(Value::default_of(ty), ty)
    }

    pub fn int(n: i64, ty: Type) -> Expr {
        Expr::constant(Value::wrapped(n, ty), ty)
    }

    pub fn boolean(truth: bool) -> Expr {
        Expr::constant(truth.into(), Type::boolean())
    }

    pub fn string(text: &str) -> Expr {
        Expr::constant(text.into(), Type::rstring())
    }

    pub fn void() -> Expr {
        Expr::default_of(Type::void())
    }

    pub fn field(self, index: usize) -> Expr {
        Expr { ty: self.ty.fields()[index].ty, span: self.span, kind: ExprKind::Field(Box::new(self), index) }
    }

    pub fn element(self, access: Access, selector: Expr) -> Expr {
        let ty = match (self.ty.repr(), access) {
            (splume_types::Repr::List(whole) | splume_types::Repr::Table(whole), Access::Position) => *whole,
            (splume_types::Repr::Table(entry), _) => entry.fields()[1].ty,
            _ => panic!("{} has no elements", self.ty),
        };
        Expr {
            ty,
            span: self.span.to(selector.span),
            kind: ExprKind::Element(access, Box::new(self), Box::new(selector)),
        }
    }

    pub fn unary(self, op: UnaryOp) -> Expr {
        Expr { ty: self.ty, span: self.span, kind: ExprKind::Unary(op, Box::new(self)) }
    }

    pub fn binary(self, op: BinaryOp, right: Expr) -> Expr {
        let (ty, span) = (if op.compares() { Type::boolean() } else { self.ty }, self.span.to(right.span));
        match op {
            BinaryOp::And => self.choose(right, Expr::boolean(false)).at(span),
            BinaryOp::Or => self.choose(Expr::boolean(true), right).at(span),
            _ => Expr { ty, span, kind: ExprKind::Binary(op, Box::new(self), Box::new(right)) },
        }
    }

    pub fn choose(self, then: Expr, otherwise: Expr) -> Expr {
        Expr { ty: then.ty, span: self.span, kind: ExprKind::If(Box::new(self), Box::new(then), Box::new(otherwise)) }
    }

    pub fn convert(self, ty: Type) -> Expr {
        if self.ty == ty { self } else { Expr { ty, span: self.span, kind: ExprKind::Convert(Box::new(self)) } }
    }

    pub fn retype(self, ty: Type) -> Expr {
        if self.ty == ty { self } else { Expr { ty, span: self.span, kind: ExprKind::Retype(Box::new(self)) } }
    }

    pub fn size(self) -> Expr {
        Expr { ty: Type::int64(), span: self.span, kind: ExprKind::Prim(Prim::Size, vec![self]) }
    }

    pub fn push(self, element: Expr) -> Expr {
        Expr { ty: Type::void(), span: self.span, kind: ExprKind::Prim(Prim::Push, vec![self, element]) }
    }

    pub fn touch(self, key: Expr, is_wanted: Expr) -> Expr {
        Expr::new(ExprKind::Prim(Prim::Touch, vec![self, key, is_wanted]), Type::void())
    }

    /// This value, after some statements.
    pub fn after(self, statements: Vec<Stmt>) -> Expr {
        match statements.is_empty() {
            true => self,
            false => Expr { ty: self.ty, span: self.span, kind: ExprKind::Block(statements, Box::new(self)) },
        }
    }

    pub fn as_constant(&self) -> Option<&Value> {
        if let ExprKind::Const(value) = &self.kind { Some(value) } else { None }
    }

    /// The variable that this is a part of, or whatever else its fields and subscripts start from.
    pub fn root(&self) -> &Expr {
        match &self.kind {
            ExprKind::Field(whole, _) | ExprKind::Element(_, whole, _) | ExprKind::Retype(whole) => whole.root(),
            _ => self,
        }
    }
}

impl Stmt {
    /// Calls a function that returns nothing.
    pub fn call(function: FunctionId, arguments: Vec<Expr>) -> Stmt {
        Stmt::Expr(Expr::new(ExprKind::Call(function, arguments), Type::void()))
    }
}
