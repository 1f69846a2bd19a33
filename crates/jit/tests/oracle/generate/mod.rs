//! Random core code that is well typed, ends, and keeps the promises that core code makes to the code generator.

mod data;
mod expr;
mod stmt;

use splume_ir::{BinaryOp, Expr, ExprKind, Function, FunctionId, Local, LocalId, NodeId, Prim, Program, State};
use splume_ir::{StateId, Stmt};
use splume_syntax::{FileId, Origin, Sources, Span};
use splume_types::Type;

/// A program, and the order in which to run its parts.
pub struct Sample {
    pub program: Program,
    /// These take nothing, and run first.
    pub entries: Vec<FunctionId>,
    /// Sends the state variable `row`, by the state variable `key`.
    pub send: FunctionId,
    pub key: StateId,
    /// Takes that row.
    pub receive: FunctionId,
    /// Calls `receive` with the row, for the evaluator, which cannot send.
    pub hand_over: FunctionId,
}

#[derive(Clone)]
struct Variable {
    expr: Expr,
    mutable: bool,
}

/// What the code being written may use.
#[derive(Clone, Default)]
struct Scope {
    variables: Vec<Variable>,
    /// Whether it may use state variables, and functions that do.
    stateful: bool,
    in_loop: bool,
    may_return: bool,
    /// Strings that outlive every local, so that a part borrowed from one may go anywhere.
    lenders: Vec<Expr>,
    /// In a recursive function, the parameter that counts down to its end.
    fuel: Option<Expr>,
}

struct Generator {
    rng: fastrand::Rng,
    program: Program,
    /// Few, so that values often fit each other's places.
    types: Vec<Type>,
    states: Vec<Variable>,
    /// The functions that may be called, and whether each is stateful.
    callees: Vec<(FunctionId, bool)>,
    function: Function,
    scope: Scope,
    /// The last place given out. Built-in code has none, and its faults are placed in its caller.
    span: Span,
    is_built_in: bool,
    is_stateful: bool,
}

/// A list of descriptions of the values that the program saw on its way.
const LOG: StateId = StateId(0);

pub fn sample(seed: u64) -> Sample {
    let file: FileId = Sources::default().add("generated", "", Origin::User);
    let (program, types, states, callees, scope) = Default::default();
    let (rng, function, span) =
        (fastrand::Rng::with_seed(seed), Function::new("", None), Span { file, start: 0, end: 0 });
    Generator { rng, program, types, states, callees, function, scope, span, is_built_in: false, is_stateful: false }
        .sample()
}

impl Generator {
    fn sample(mut self) -> Sample {
        self.types = vec![Type::rstring(), self.number_type()];
        let mut pending: Vec<_> = (1..=3).map(|depth| self.new_type(depth)).collect();
        while let Some(ty) = pending.pop() {
            self.types.push(ty);
            pending.extend(ty.parts());
        }
        self.state(Type::list(Type::rstring()));
        let mut first_values = Vec::new();
        for _ in 0..4 {
            let ty = self.any_type();
            let state = self.state(ty);
            first_values.push(Stmt::Assign(self.program.state(state), self.literal(ty)));
            self.states.push(Variable { expr: self.program.state(state), mutable: true });
        }
        (0..self.rng.u32(1..5)).for_each(|_| self.callee());

        let row_type = Type::tuple([("a", self.any_type()), ("text", Type::rstring()), ("b", self.any_type())]);
        let key_type = self.key_type(1);
        let [row, key] = [row_type, key_type].map(|ty| self.state(ty));
        let places = [row, key].map(|state| self.program.state(state));
        let mut entries = vec![self.entry(|_| first_values)];
        entries.extend([(); 2].map(|()| self.entry(Generator::handler)));
        entries.push(self.entry(|this| {
            let values = [this.expr(row_type, 2), this.key(key_type, 1)];
            places.clone().into_iter().zip(values).map(|(place, value)| Stmt::Assign(place, value)).collect()
        }));
        let send = Expr::new(ExprKind::Prim(Prim::Send(0), places.to_vec()), Type::void());
        let send = self.entry(|_| vec![Stmt::Expr(send)]);
        let receive = self.entry(|this| {
            let row = this.parameter(row_type, false);
            this.scope.lenders.push(row.clone().field(1));
            [vec![this.observe(row)], this.handler()].concat()
        });
        let hand_over = self.entry(|_| vec![Stmt::call(receive, vec![places[0].clone()])]);
        Sample { program: self.program, entries, send, key, receive, hand_over }
    }

    fn state(&mut self, ty: Type) -> StateId {
        let name = format!("state{}", self.program.states.len());
        self.program.states.push(State { name, ty, mutable: true, operator: NodeId(0), initialiser: None })
    }

    fn define(&mut self, result: Type, stateful: bool, body: impl FnOnce(&mut Self) -> Vec<Stmt>) -> FunctionId {
        self.function = Function { result, ..Function::new(format!("f{}", self.program.functions.len()), None) };
        self.scope = Scope { stateful, may_return: true, ..Scope::default() };
        self.is_stateful = stateful;
        self.function.body = body(self);
        self.program.functions.push(self.function.clone())
    }

    fn entry(&mut self, body: impl FnOnce(&mut Self) -> Vec<Stmt>) -> FunctionId {
        self.is_built_in = false;
        self.define(Type::void(), true, body)
    }

    /// Most statements are caught by themselves, so that a fault does not hide all that follows it.
    fn handler(&mut self) -> Vec<Stmt> {
        let (lender, text) = (self.local(Type::rstring(), false), self.literal(Type::rstring()));
        let mut body = vec![Stmt::Let(lender.0, crate::native("concatenate", vec![text.clone(), text], lender.1.ty))];
        self.scope.lenders.push(lender.1);
        body.extend([(); 3].map(|()| self.declaration(0)));
        for _ in 0..5 {
            body.push(if self.one_in(4) { self.statement(2) } else { Stmt::Catch(self.block(1, 2)) });
        }
        body.extend(self.scope.variables.clone().into_iter().map(|variable| self.observe(variable.expr)));
        body
    }

    fn callee(&mut self) {
        let (result, stateful) = (self.any_type(), self.rng.bool());
        self.is_built_in = self.one_in(4);
        let id = self.define(result, stateful, |this| {
            let mut body = Vec::new();
            if this.one_in(3) {
                let fuel = this.parameter(Type::int8(), false);
                let is_spent = fuel.clone().binary(BinaryOp::LessOrEqual, Expr::int(0, fuel.ty));
                body.push(Stmt::If(is_spent, vec![Stmt::Return(Some(this.literal(result)))], Vec::new()));
                this.function.name += "_recursive";
                this.scope.fuel = Some(fuel);
            }
            for _ in 0..this.rng.u32(..4) {
                let (ty, mutable) = (if this.one_in(3) { result } else { this.any_type() }, this.one_in(3));
                this.parameter(ty, mutable);
            }
            body.extend((0..this.rng.u32(..4)).map(|_| this.statement(1)));
            body.push(Stmt::Return(Some(this.expr(result, 2))));
            body
        });
        self.callees.push((id, stateful));
    }

    fn parameter(&mut self, ty: Type, mutable: bool) -> Expr {
        let (id, expr) = self.local(ty, mutable);
        self.function.parameters.push(id);
        self.scope.variables.push(Variable { expr: expr.clone(), mutable });
        expr
    }

    /// A local that is not yet in scope.
    fn local(&mut self, ty: Type, mutable: bool) -> (LocalId, Expr) {
        let id = self.function.locals.push(Local { name: format!("v{}", self.function.locals.len()), ty, mutable });
        (id, Expr::new(ExprKind::Local(id), ty))
    }

    fn scoped<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let result = body(self);
        self.scope = outer;
        result
    }

    /// While a reference into a variable is held, nothing else may touch the variable.
    fn lock(&mut self, place: &Expr) {
        match place.root().kind {
            ExprKind::Local(root) => {
                self.scope.variables.retain(|other| !matches!(other.expr.kind, ExprKind::Local(id) if id == root))
            }
            _ => self.scope.stateful = false,
        }
    }

    fn placed(&mut self, expr: Expr) -> Expr {
        self.span.start += 1;
        self.span.end += 1;
        expr.at(if self.is_built_in { Span::NONE } else { self.span })
    }

    fn any_type(&mut self) -> Type {
        self.types[self.rng.usize(..self.types.len())]
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }
}
