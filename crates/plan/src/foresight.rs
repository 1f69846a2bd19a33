//! Works out which table entries a tuple will need, from the tuple alone, so that they can be fetched before its turn.
//!
//! It follows the code that the tuple will run, through all operators, and keeps the look-ups whose keys depend on nothing
//! else. What it writes cannot fail and changes nothing, so a wrong guess costs only time.

use crate::{Options, Region, RegionId};
use splume_ir::{
    Access, BinaryOp, Expr, ExprKind, Function, FunctionId, IdVec, Local, LocalId, Prim, Program, Signal, Stmt, UnaryOp,
};
use splume_types::{Repr, Type};
use splume_value::Value;
use splume_value::ahead::Ahead;
use std::collections::HashMap;

/// How many expressions are followed for one tuple, how deep into calls, and how many a key or a condition may have.
const BUDGET: usize = 5000;
const DEEPEST: usize = 100;
const LARGEST: usize = 40;
/// Wider tuples are not taken apart.
const WIDEST: usize = 512;

#[derive(Clone)]
enum Known {
    Nothing,
    /// An expression that cannot fail, of the variables around the code that is followed.
    Value(Expr),
    Fields(Vec<Known>),
    /// A part of a mutable state variable, with at most one key on the way to it.
    Place(Expr),
}

type Locals = HashMap<LocalId, Known>;

struct LookUp {
    table: Expr,
    key: Expr,
    conditions: Vec<Expr>,
}

struct Scout<'p> {
    program: &'p Program,
    budget: usize,
    depth: usize,
    /// What is known to hold where the code being followed runs.
    conditions: Vec<Expr>,
    found: Vec<LookUp>,
}

pub(crate) fn write(program: &mut Program, regions: &mut IdVec<RegionId, Region>, options: Options) {
    let budget = if options.is_unoptimised { 0 } else { BUDGET };
    for id in program.functions.ids() {
        if program.functions[id].body.iter().any(|it| has(it, Prim::Foresees)) {
            let mut function = program.functions[id].clone();
            let mut body = std::mem::take(&mut function.body);
            replace(program, &mut function, &mut body, budget);
            program.functions[id] = Function { body, ..function };
        }
    }
    for Region { inlets, entries, .. } in regions.iter_mut() {
        for inlet in inlets.iter_mut().filter(|inlet| inlet.signal == Signal::Tuple) {
            let entry = entries[inlet.entry];
            let ty = program.functions[entry].locals[LocalId(0)].ty;
            let mut function = Function::new(format!("foresee.{}", program.functions[entry].name), None);
            let arrival = Stmt::call(entry, vec![function.parameter("it", ty, false)]);
            function.body = notes(program, &mut function, &[arrival], budget);
            if !function.body.is_empty() {
                inlet.foresee = Some(entries.len());
                entries.push(program.functions.push(function));
            }
        }
    }
}

fn is(expr: &Expr, prim: Prim) -> bool {
    matches!(expr.kind, ExprKind::Prim(it, _) if it == prim)
}

fn has(statement: &Stmt, prim: Prim) -> bool {
    let mut found = false;
    statement.walk(&mut |expr| found |= is(expr, prim));
    found
}

/// Rewrites each `if (core::foreseen())` and `if (core::foresees())`.
fn replace(program: &Program, function: &mut Function, statements: &mut [Stmt], budget: usize) {
    for statement in statements {
        match statement {
            Stmt::If(condition, body, _) if is(condition, Prim::Foreseen) => {
                *statement = Stmt::Block(notes(program, function, body, budget));
            }
            Stmt::If(condition, body, _) if is(condition, Prim::Foresees) => {
                replace(program, function, body, budget);
                let is_of_use = body.iter().any(|it| has(it, Prim::Touch));
                *statement = Stmt::Block(if is_of_use { std::mem::take(body) } else { Vec::new() });
            }
            Stmt::If(_, then, otherwise) => {
                [then, otherwise].into_iter().for_each(|body| replace(program, function, body, budget))
            }
            Stmt::Block(body) | Stmt::Loop(body) | Stmt::With(_, _, body) | Stmt::Catch(body) => {
                replace(program, function, body, budget)
            }
            _ => {}
        }
    }
}

/// Statements for `function` that note what `code` would look up.
fn notes(program: &Program, function: &mut Function, code: &[Stmt], budget: usize) -> Vec<Stmt> {
    let mut scout = Scout { program, budget, depth: 0, conditions: Vec::new(), found: Vec::new() };
    scout.block(code, &mut Locals::new());
    let (mut out, mut named) = (Vec::new(), Vec::<(Expr, Expr)>::new());
    let mut name = |value: Expr, out: &mut Vec<Stmt>| {
        if let Some((_, local)) = named.iter().find(|(known, _)| known.is_same_as(&value)) {
            return local.clone();
        }
        let id = function.locals.push(Local { name: "ahead".into(), ty: value.ty, mutable: false });
        named.push((value.clone(), Expr::new(ExprKind::Local(id), value.ty)));
        out.push(Stmt::Let(id, value));
        named[named.len() - 1].1.clone()
    };
    for LookUp { mut table, key, conditions } in scout.found.into_iter().take(Ahead::NOTES) {
        let key = name(key, &mut out);
        let is_wanted =
            conditions.into_iter().reduce(|a, b| bits(BinaryOp::BitAnd, a, b)).unwrap_or(Expr::boolean(true));
        // A table within a table is reached by a position, so that a missing key is no error.
        let mut is_there = Expr::boolean(true);
        table.walk_mut(&mut |part| {
            if let ExprKind::Element(Access::Key, outer, key) = &part.kind {
                let operands = vec![(**outer).clone(), name((**key).clone(), &mut out)];
                let position = name(Expr::new(ExprKind::Prim(Prim::Find, operands), Type::int64()), &mut out);
                is_there = position.clone().binary(BinaryOp::GreaterOrEqual, Expr::int(0, Type::int64()));
                *part = outer.clone().element(Access::Position, position).field(1);
            }
        });
        out.push(Stmt::If(is_there, vec![Stmt::Expr(table.touch(key, is_wanted))], Vec::new()));
    }
    out
}

/// Combines two truths with no branch.
fn bits(op: BinaryOp, a: Expr, b: Expr) -> Expr {
    a.retype(Type::uint8()).binary(op, b.retype(Type::uint8())).retype(Type::boolean())
}

fn count(expr: &Expr, test: impl Fn(&Expr) -> bool) -> usize {
    let mut count = 0;
    expr.walk(&mut |part| count += usize::from(test(part)));
    count
}

/// Whether a value is hashed and compared with no call.
fn is_flat(ty: Type) -> bool {
    match ty.repr() {
        Repr::Struct(fields) => fields.iter().all(|field| is_flat(field.ty)),
        repr => matches!(repr, Repr::Int { .. } | Repr::Float { .. } | Repr::Str),
    }
}

fn leaves(statements: &[Stmt]) -> bool {
    match statements.last() {
        Some(Stmt::Block(body)) => leaves(body),
        last => matches!(last, Some(Stmt::Return(_) | Stmt::Continue | Stmt::Break)),
    }
}

impl Known {
    fn field(self, index: usize) -> Known {
        match self {
            Known::Nothing => Known::Nothing,
            Known::Fields(mut fields) => fields.swap_remove(index),
            Known::Value(whole) => Known::Value(whole.field(index)),
            Known::Place(whole) => Known::Place(whole.field(index)),
        }
    }

    fn value(self, ty: Type) -> Option<Expr> {
        let value = match self {
            Known::Value(value) => value,
            Known::Fields(fields) => {
                let values = fields.into_iter().zip(ty.fields()).map(|(known, field)| known.value(field.ty));
                Expr::new(ExprKind::Struct(values.collect::<Option<_>>()?), ty)
            }
            Known::Nothing | Known::Place(_) => return None,
        };
        (count(&value, |_| true) <= LARGEST).then_some(value)
    }

    /// What is known of a part of a local variable, unless that stands for state.
    fn at<'k>(place: &Expr, locals: &'k mut Locals) -> Option<&'k mut Known> {
        let known = match &place.kind {
            ExprKind::Local(local) => locals.get_mut(local)?,
            ExprKind::Field(whole, index) if whole.ty.fields().len() <= WIDEST => {
                let known = Known::at(whole, locals)?;
                if !matches!(known, Known::Fields(_)) {
                    *known = Known::Fields((0..whole.ty.fields().len()).map(|at| known.clone().field(at)).collect());
                }
                let Known::Fields(fields) = known else { return None };
                &mut fields[*index]
            }
            _ => return None,
        };
        (!matches!(known, Known::Place(_))).then_some(known)
    }
}

impl Scout<'_> {
    /// Gives what the last `return` that it passes returns. Loops are not followed.
    fn block(&mut self, statements: &[Stmt], locals: &mut Locals) -> Option<Known> {
        let (outer, mut result) = (self.conditions.len(), None);
        for statement in statements {
            let returned = match statement {
                Stmt::Let(local, value) => {
                    let known = self.expr(value, locals);
                    locals.insert(*local, known);
                    None
                }
                Stmt::Assign(place, value) => {
                    let (known, _) = (self.expr(value, locals), self.expr(place, locals));
                    Known::at(place, locals).into_iter().zip([known]).for_each(|(place, known)| *place = known);
                    None
                }
                Stmt::Expr(value) => (self.expr(value, locals), None).1,
                Stmt::Return(value) => value.as_ref().map(|value| self.expr(value, locals)),
                Stmt::With(local, place, body) => {
                    let known = self.expr(place, locals);
                    locals.insert(*local, known);
                    self.block(body, locals)
                }
                Stmt::Block(body) | Stmt::Catch(body) => self.block(body, locals),
                Stmt::If(condition, then, otherwise) => self.branch(condition, [then, otherwise], locals),
                Stmt::Loop(_) | Stmt::Break | Stmt::Continue | Stmt::Poll(_) => None,
            };
            result = returned.or(result);
        }
        self.conditions.truncate(outer);
        result
    }

    /// If one arm leaves, the other's condition holds for the rest of the block.
    fn branch(&mut self, condition: &Expr, arms: [&[Stmt]; 2], locals: &mut Locals) -> Option<Known> {
        let holds = self.expr(condition, locals).value(Type::boolean());
        let conditions = [holds.clone(), holds.map(|it| it.unary(UnaryOp::Not))];
        let mut result = None;
        for (arm, condition) in arms.into_iter().zip(&conditions) {
            if !matches!(arm.first(), Some(Stmt::Expr(first)) if is(first, Prim::Rarely)) {
                let outer = self.conditions.len();
                self.conditions.extend(condition.clone());
                result = self.block(arm, locals).or(result);
                self.conditions.truncate(outer);
            }
        }
        self.conditions.extend((0..2).filter(|arm| leaves(arms[1 - arm])).filter_map(|arm| conditions[arm].clone()));
        result
    }

    fn expr(&mut self, expr: &Expr, locals: &mut Locals) -> Known {
        let Some(budget) = self.budget.checked_sub(1) else { return Known::Nothing };
        self.budget = budget;
        self.follow(expr, locals).unwrap_or(Known::Nothing)
    }

    /// Follows all of them, even after one that is not known.
    fn values<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>, locals: &mut Locals) -> Option<Vec<Expr>> {
        let values: Vec<_> = exprs.into_iter().map(|it| self.expr(it, locals).value(it.ty)).collect();
        values.into_iter().collect()
    }

    fn follow(&mut self, expr: &Expr, locals: &mut Locals) -> Option<Known> {
        type NextPart<'a> = &'a mut dyn FnMut() -> Box<Expr>;
        let mut rebuilt = |parts: &[&Expr], build: &dyn Fn(NextPart) -> ExprKind| {
            let mut values = self.values(parts.iter().copied(), locals)?.into_iter();
            let kind = build(&mut || Box::new(values.next().expect("each part has a value")));
            Some(Known::Value(Expr::new(kind, expr.ty)))
        };
        Some(match &expr.kind {
            ExprKind::Const(_) => Known::Value(expr.clone()),
            ExprKind::Unary(op, operand) => rebuilt(&[operand], &|next| ExprKind::Unary(*op, next()))?,
            ExprKind::Convert(operand) => rebuilt(&[operand], &|next| ExprKind::Convert(next()))?,
            ExprKind::Retype(operand) => rebuilt(&[operand], &|next| ExprKind::Retype(next()))?,
            ExprKind::Binary(op, left, right) => {
                let may_fail = matches!(op, BinaryOp::Divide | BinaryOp::Remainder)
                    && right.as_constant().is_none_or(|divisor| *divisor == Value::Int(0));
                let known = rebuilt(&[left, right], &|next| ExprKind::Binary(*op, next(), next()));
                known.filter(|_| !may_fail && is_flat(left.ty))?
            }
            ExprKind::If(condition, then, otherwise) if expr.ty == Type::boolean() => {
                let [condition, then, otherwise] =
                    self.values([&**condition, then, otherwise], locals)?.try_into().ok()?;
                let opposite = bits(BinaryOp::BitAnd, condition.clone().unary(UnaryOp::Not), otherwise);
                Known::Value(bits(BinaryOp::BitOr, bits(BinaryOp::BitAnd, condition, then), opposite))
            }
            ExprKind::If(a, b, c) => rebuilt(&[a, b, c], &|next| ExprKind::If(next(), next(), next()))?,
            ExprKind::Local(local) => match locals.get(local) {
                None if self.depth == 0 => Known::Value(expr.clone()),
                known => known?.clone(),
            },
            ExprKind::State(state) if self.program.states[*state].mutable => Known::Place(expr.clone()),
            ExprKind::State(_) if matches!(expr.ty.repr(), Repr::Table(_)) => Known::Place(expr.clone()),
            ExprKind::State(_) => Known::Value(expr.clone()),
            // A wide tuple is not copied for the sake of one field.
            ExprKind::Field(whole, index)
                if let ExprKind::Local(local) = &whole.kind
                    && let Some(Known::Fields(all)) = locals.get(local) =>
            {
                all[*index].clone()
            }
            ExprKind::Field(whole, index) => self.expr(whole, locals).field(*index),
            ExprKind::Struct(fields) => Known::Fields(fields.iter().map(|field| self.expr(field, locals)).collect()),
            ExprKind::Element(Access::Key | Access::Insert, table, key) => {
                let (table, key) = self.look_up(table, key, locals)?;
                let is_outermost = count(&table, |it| matches!(it.kind, ExprKind::Element(..))) == 0;
                is_outermost.then(|| Known::Place(table.element(Access::Key, key)))?
            }
            ExprKind::Prim(Prim::Find, operands) => (self.look_up(&operands[0], &operands[1], locals), None).1?,
            ExprKind::Prim(prim @ (Prim::Borrow | Prim::Cell | Prim::Head | Prim::Size), operands) => {
                Known::Value(Expr::new(ExprKind::Prim(*prim, self.values(operands, locals)?), expr.ty))
            }
            ExprKind::Element(_, whole, index) => (self.values([&**whole, index], locals), None).1?,
            ExprKind::Prim(_, operands) | ExprKind::Native(_, operands) | ExprKind::Foreign(_, operands) => {
                (self.values(operands, locals), None).1?
            }
            ExprKind::Call(function, arguments) => self.call(*function, arguments, locals)?,
            ExprKind::Block(statements, value) => (self.block(statements, locals), self.expr(value, locals)).1,
        })
    }

    fn call(&mut self, function: FunctionId, arguments: &[Expr], locals: &mut Locals) -> Option<Known> {
        let function = Some(&self.program.functions[function]).filter(|_| self.depth < DEEPEST)?;
        let mut own = function.parameters.iter().zip(arguments).map(|(id, it)| (*id, self.expr(it, locals))).collect();
        self.depth += 1;
        let result = self.block(&function.body, &mut own);
        self.depth -= 1;
        result
    }

    /// One that is made on several paths keeps the conditions that they share.
    fn look_up(&mut self, table: &Expr, key: &Expr, locals: &mut Locals) -> Option<(Expr, Expr)> {
        let (Known::Place(table), key) = (self.expr(table, locals), self.expr(key, locals).value(key.ty)?) else {
            return None;
        };
        if !is_flat(key.ty) || count(&key, |it| matches!(it.kind, ExprKind::Local(_))) == 0 {
            return None;
        }
        match self.found.iter_mut().find(|it| it.table.is_same_as(&table) && it.key.is_same_as(&key)) {
            Some(same) => same.conditions.retain(|it| self.conditions.iter().any(|own| own.is_same_as(it))),
            None => {
                let conditions =
                    self.conditions.iter().filter(|it| it.as_constant().is_none()).take(4).cloned().collect();
                self.found.push(LookUp { table: table.clone(), key: key.clone(), conditions });
            }
        }
        Some((table, key))
    }
}
