//! A slow, safe evaluator of core code. It folds constants and is the oracle for generated code; no job runs on it.

mod arithmetic;

use crate::{Access, Expr, ExprKind, FunctionId, LocalId, Prim, Program, StateId, Stmt};
use splume_syntax::Span;
use splume_types::Repr;
use splume_value::{Context, Equality, Fault, FaultKind, NoHost, Owned, Value};
use std::collections::HashMap;
use std::rc::Rc;

/// Why evaluation gave no value.
#[derive(Debug, PartialEq)]
pub enum Stop {
    /// A run-time error, and the nearest place in the user's code.
    Fault(Fault, Span),
    /// The code needs a running job, or more steps than it was given.
    NotConstant,
}

pub struct Evaluator<'a> {
    program: &'a Program,
    /// The state variables. Code that uses one that is not here is not constant.
    pub states: HashMap<StateId, Value>,
    stack: Vec<Value>,
    frame: HashMap<LocalId, Place>,
    context: Context,
    steps: u64,
    depth: u32,
}

#[derive(Clone)]
struct Place {
    root: Root,
    /// Positions of fields and elements. In a table, an entry's position is always followed by its field's.
    path: Vec<usize>,
}

#[derive(Clone, Copy)]
enum Root {
    Stack(usize),
    State(StateId),
}

enum Flow {
    Next,
    Break,
    Continue,
    Return(Value),
}

type Outcome<T> = Result<T, Stop>;

fn fault<T>(fault: Fault) -> Outcome<T> {
    Err(Stop::Fault(fault, Span::NONE))
}

impl<'a> Evaluator<'a> {
    pub fn new(program: &'a Program, steps: u64) -> Self {
        let (states, stack, frame) = Default::default();
        Evaluator { program, states, stack, frame, context: Context::new(Rc::new(NoHost)), steps, depth: 0 }
    }

    /// Runs a function that takes no parameters.
    pub fn run(&mut self, function: FunctionId) -> Outcome<Value> {
        self.call(function, &[])
    }

    pub fn value(&mut self, expr: &Expr) -> Outcome<Value> {
        self.spend(1)?;
        self.compute(expr).map_err(|stop| located(stop, expr))
    }

    fn spend(&mut self, steps: usize) -> Outcome<()> {
        self.steps = self.steps.checked_sub(steps as u64).ok_or(Stop::NotConstant)?;
        Ok(())
    }

    fn values<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Outcome<Vec<Value>> {
        exprs.into_iter().map(|expr| self.value(expr)).collect()
    }

    fn truth(&mut self, condition: &Expr) -> Outcome<bool> {
        Ok(self.value(condition)? != Value::Int(0))
    }

    fn compute(&mut self, expr: &Expr) -> Outcome<Value> {
        Ok(match &expr.kind {
            ExprKind::Const(value) => value.clone(),
            ExprKind::Local(_)
            | ExprKind::State(_)
            | ExprKind::Field(..)
            | ExprKind::Element(..)
            | ExprKind::Retype(_) => {
                let height = self.stack.len();
                let place = self.place(expr)?;
                let value = self.read(&place)?;
                self.stack.truncate(height);
                value
            }
            ExprKind::Unary(op, operand) => arithmetic::unary(*op, &self.value(operand)?, expr.ty),
            ExprKind::Binary(op, left, right) => {
                arithmetic::binary(*op, &self.value(left)?, &self.value(right)?, left.ty).or_else(fault)?
            }
            ExprKind::If(condition, then, otherwise) => {
                let chosen = if self.truth(condition)? { then } else { otherwise };
                self.value(chosen)?
            }
            ExprKind::Convert(operand) => arithmetic::convert(&self.value(operand)?, operand.ty, expr.ty),
            ExprKind::Struct(fields) => Value::Struct(self.values(fields)?),
            ExprKind::Prim(prim, operands) => self.prim(*prim, operands)?,
            ExprKind::Call(function, arguments) => self.call(*function, arguments)?,
            ExprKind::Foreign(..) => return Err(Stop::NotConstant),
            ExprKind::Native(native, arguments) => {
                let is_handle = |ty: splume_types::Type| matches!(ty.repr(), Repr::Handle);
                if native.has_effects() || expr.ty.contains(&is_handle) {
                    return Err(Stop::NotConstant);
                }
                let places = self.arguments(arguments, native.mutable_arguments().collect())?;
                let mut values = places.iter().map(|place| self.read(place)).collect::<Outcome<Vec<_>>>()?;
                let result = native.call(&self.context, &mut values);
                for ((place, value), _) in
                    places.iter().zip(values).zip(native.mutable_arguments()).filter(|each| each.1)
                {
                    *self.slot(place) = value;
                }
                result.or_else(fault)?
            }
            ExprKind::Block(statements, value) => {
                self.statements(statements)?;
                self.value(value)?
            }
        })
    }

    fn prim(&mut self, prim: Prim, operands: &[Expr]) -> Outcome<Value> {
        if prim == Prim::Push {
            let element = self.value(&operands[1])?;
            let place = self.place(&operands[0])?;
            if let Value::List(elements) = self.slot(&place) {
                elements.push(element);
            }
            return Ok(Value::UNIT);
        }
        let word = |bytes: &[u8], at: i64| {
            Value::Int(bytes.iter().skip(at as usize).take(8).rev().fold(0, |word, byte| word << 8 | i64::from(*byte)))
        };
        Ok(match (prim, &self.values(operands)?[..]) {
            (Prim::Rarely, []) => Value::UNIT,
            (Prim::Size, [whole]) => Value::Int(size(whole) as i64),
            (Prim::Find, [table, key]) => Value::Int(find(table, key, &operands[1]).map_or(-1, |at| at as i64)),
            (Prim::Touch, _) => Value::UNIT,
            (Prim::Fetch | Prim::Foreseen | Prim::Foresees, _) => false.into(),
            (Prim::Head, [Value::Str(bytes)]) => word(bytes, 0),
            (Prim::Borrow, [Value::Str(bytes), Value::Int(from), Value::Int(to)]) => part(bytes, *from, *to),
            (Prim::Cell, [_, Value::Int(cell @ ..0)]) => part(&cell.to_le_bytes(), 0, cell >> 56 & 7),
            (Prim::Cell, [Value::Str(bytes), Value::Int(cell)]) => part(bytes, cell & 0xff_ffff, cell >> 24),
            (Prim::Matches, [Value::Str(bytes), Value::Int(byte)]) => {
                Value::Int(bytes.iter().take(64).rfold(0, |bits, it| bits << 1 | i64::from(*it == *byte as u8)))
            }
            _ => return Err(Stop::NotConstant),
        })
    }

    fn temporary(&mut self, value: Value) -> Place {
        self.stack.push(value);
        Place { root: Root::Stack(self.stack.len() - 1), path: Vec::new() }
    }

    /// Each argument as a place: the caller's own if it is mutable, and otherwise a copy.
    fn arguments(&mut self, arguments: &[Expr], mutable: Vec<bool>) -> Outcome<Vec<Place>> {
        let mut places = vec![None; arguments.len()];
        for by_reference in [false, true] {
            for index in (0..arguments.len()).filter(|index| mutable[*index] == by_reference) {
                places[index] = Some(match by_reference {
                    true => self.place(&arguments[index])?,
                    false => self.value(&arguments[index]).map(|value| self.temporary(value))?,
                });
            }
        }
        Ok(places.into_iter().flatten().collect())
    }

    fn call(&mut self, id: FunctionId, arguments: &[Expr]) -> Outcome<Value> {
        let (function, height) = (&self.program.functions[id], self.stack.len());
        let places = self.arguments(arguments, function.parameter_list().map(|local| local.mutable).collect())?;
        if self.depth > Fault::MAX_DEPTH {
            return Err(Stop::NotConstant);
        }
        let caller = std::mem::replace(&mut self.frame, function.parameters.iter().copied().zip(places).collect());
        self.depth += 1;
        let flow = self.statements(&function.body);
        self.depth -= 1;
        self.frame = caller;
        self.stack.truncate(height);
        Ok(if let Flow::Return(value) = flow? { value } else { Value::default_of(function.result) })
    }

    fn place(&mut self, expr: &Expr) -> Outcome<Place> {
        let (mut place, steps) = match &expr.kind {
            ExprKind::Local(local) => return self.frame.get(local).cloned().ok_or(Stop::NotConstant),
            ExprKind::State(state) if !self.states.contains_key(state) => return Err(Stop::NotConstant),
            ExprKind::State(state) => return Ok(Place { root: Root::State(*state), path: Vec::new() }),
            ExprKind::Retype(same) => return self.place(same),
            ExprKind::Field(whole, index) => (self.place(whole)?, vec![*index]),
            ExprKind::Element(access, whole, selector) => {
                let (chosen, place) = (self.value(selector)?, self.place(whole)?);
                let steps =
                    select(self.slot(&place), *access, chosen, selector, expr).map_err(|stop| located(stop, expr))?;
                (place, steps)
            }
            _ => return self.value(expr).map(|value| self.temporary(value)),
        };
        place.path.extend(steps);
        Ok(place)
    }

    fn read(&mut self, place: &Place) -> Outcome<Value> {
        let value = self.slot(place).clone();
        self.spend(size(&value) / 8)?;
        Ok(value)
    }

    fn slot(&mut self, place: &Place) -> &mut Value {
        let mut value = match place.root {
            Root::Stack(index) => &mut self.stack[index],
            Root::State(state) => self.states.entry(state).or_insert(Value::UNIT),
        };
        let mut steps = place.path.iter().copied();
        while let Some(step) = steps.next() {
            value = match value {
                Value::List(parts) | Value::Struct(parts) => &mut parts[step],
                Value::Table(entries) => {
                    let (key, value) = &mut entries[step];
                    if steps.next() == Some(0) { key } else { value }
                }
                _ => unreachable!("a checked place has no part of a scalar"),
            };
        }
        value
    }

    fn statements(&mut self, statements: &[Stmt]) -> Outcome<Flow> {
        for statement in statements {
            match self.statement(statement)? {
                Flow::Next => {}
                jump => return Ok(jump),
            }
        }
        Ok(Flow::Next)
    }

    fn statement(&mut self, statement: &Stmt) -> Outcome<Flow> {
        match statement {
            Stmt::Let(local, value) => {
                let place = self.value(value).map(|value| self.temporary(value))?;
                self.frame.insert(*local, place);
            }
            Stmt::Assign(place, value) => {
                let (value, place) = (self.value(value)?, self.place(place)?);
                *self.slot(&place) = value;
            }
            Stmt::Expr(value) => drop(self.value(value)?),
            Stmt::Block(body) => return self.statements(body),
            Stmt::If(condition, then, otherwise) => {
                let chosen = if self.truth(condition)? { then } else { otherwise };
                return self.statements(chosen);
            }
            Stmt::Loop(body) => loop {
                let height = self.stack.len();
                self.spend(1)?;
                match self.statements(body)? {
                    Flow::Break => break,
                    Flow::Return(value) => return Ok(Flow::Return(value)),
                    Flow::Next | Flow::Continue => self.stack.truncate(height),
                }
            },
            Stmt::Break => return Ok(Flow::Break),
            Stmt::Continue => return Ok(Flow::Continue),
            Stmt::Return(None) => return Ok(Flow::Return(Value::UNIT)),
            Stmt::Return(Some(value)) => return self.value(value).map(Flow::Return),
            Stmt::With(local, place, body) => {
                let place = self.place(place)?;
                self.frame.insert(*local, place);
                return self.statements(body);
            }
            Stmt::Catch(body) => {
                return match self.statements(body) {
                    Err(Stop::Fault(fault, _)) if fault.kind == FaultKind::Error => Ok(Flow::Next),
                    other => other,
                };
            }
            Stmt::Poll(_) => {}
        }
        Ok(Flow::Next)
    }
}

fn located(stop: Stop, expr: &Expr) -> Stop {
    match stop {
        Stop::Fault(fault, span) if !span.is_users() && expr.span.is_users() => Stop::Fault(fault, expr.span),
        other => other,
    }
}

fn size(value: &Value) -> usize {
    match value {
        Value::Str(bytes) => bytes.len(),
        Value::Table(entries) => entries.len(),
        other => other.parts().len(),
    }
}

fn find(table: &Value, key: &Value, selector: &Expr) -> Option<usize> {
    let Value::Table(entries) = table else { return None };
    entries.iter().position(|(held, _)| arithmetic::equal(held, key, selector.ty, Equality::Key))
}

/// The steps from a collection to the element that `chosen` selects.
fn select(whole: &mut Value, access: Access, chosen: Value, selector: &Expr, element: &Expr) -> Outcome<Vec<usize>> {
    let found = if access == Access::Position { None } else { find(whole, &chosen, selector) };
    match (access, chosen.as_int().unwrap_or(0), found) {
        (Access::Position, index, _) if (index as usize) < size(whole) => Ok(vec![index as usize]),
        (Access::Position, index, _) => fault(Fault::index(index, size(whole))),
        (_, _, Some(position)) => Ok(vec![position, 1]),
        (Access::Key, ..) => fault(Fault::key(Owned::new(selector.ty, &chosen).get())),
        (Access::Insert, ..) => {
            if let Value::Table(entries) = whole {
                entries.push((chosen, Value::default_of(element.ty)));
            }
            Ok(vec![size(whole) - 1, 1])
        }
    }
}

fn part(bytes: &[u8], from: i64, to: i64) -> Value {
    let to = bytes.len().min(to as usize);
    Value::Str(bytes[to.min(from as usize)..to].to_vec())
}
