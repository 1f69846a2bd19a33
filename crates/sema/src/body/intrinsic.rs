//! The calls that are not functions: `submit` and its kin, and core code's instructions.

use super::Body;
use crate::{Checked, Reported, all, listed};
use splume_ir::{Access, BinaryOp, Ending, Expr, ExprKind, Prim, Signal, Stmt, UnaryOp};
use splume_syntax::{Span, ast};
use splume_types::{Class, Repr, Type};
use splume_value::Point;

fn statement(statement: Stmt) -> Expr {
    Expr::void().after(vec![statement])
}

impl Body<'_, '_> {
    /// `None` if the name is no intrinsic's.
    pub(super) fn intrinsic(
        &mut self,
        path: &ast::Path,
        arguments: &[ast::Expr],
        expected: Option<Type>,
        span: Span,
    ) -> Checked<Option<Expr>> {
        if let Some(refusal) = crate::intrinsics::refusal(path) {
            return Err(self.report(refusal));
        }
        match (path.namespace.as_deref(), &*path.name, arguments) {
            (Some("core"), name, _) if self.is_template() => {
                self.template_instruction(name, arguments, expected, span).map(Some)
            }
            (Some("core"), "attempt", [work]) if self.is_core() => self.attempt(work).map(Some),
            (Some("core"), "handOver", [call]) if self.is_core() => self.hand_over(call).map(Some),
            (Some("core"), name, _) if self.is_core() => self.instruction(name, arguments, expected),
            (None, "submit", [item, port]) => self.submit(item, port, span).map(Some),
            (None, "submit", _) => self.fail(
                span,
                "`submit` takes a tuple or punctuation, and an output port",
                "write `submit(tuple, Out)`",
            ),
            (None, "currentPunct", []) => match self.punctuation.clone() {
                Some(punctuation) => Ok(Some(punctuation)),
                None => self.fail(
                    span,
                    "there is no current punctuation here",
                    "`currentPunct` belongs in an `onPunct` handler",
                ),
            },
            (None | Some("spl.eventtime"), "getEventTime", [tuple]) => {
                let tuple = self.expr(tuple, None)?;
                let reader = self.checker.event_time_reader(tuple.ty, None, span);
                Ok(Some(Expr::new(ExprKind::Call(reader, vec![tuple]), Type::timestamp())))
            }
            (None | Some("spl.utility"), "assignFrom", [target, source]) => self.assign_from(target, source).map(Some),
            (None | Some("spl.utility"), name, _) => self.compile_time(name, arguments, span),
            _ => Ok(None),
        }
    }

    fn submit(&mut self, item: &ast::Expr, port: &ast::Expr, span: Span) -> Checked<Expr> {
        let (Some(node), Some(names)) = (self.node, self.outputs.clone()) else {
            return self.fail(
                span,
                "`submit` cannot be used here",
                "it belongs in the handlers of a `Custom` operator",
            );
        };
        let outputs = self.checker.program.nodes[node].outputs.clone();
        let named = port.word().and_then(|word| names.iter().position(|names| names.iter().any(|name| name == word)));
        let is_unknown = matches!(&port.kind, ast::ExprKind::Name(path) if !self.is_value(path));
        let help = match names.is_empty() {
            true if outputs.is_empty() => "this operator has no output port".into(),
            true => format!("its output ports are numbered from 0 to {}", outputs.len() - 1),
            false => format!("submit to {}", listed(names.iter().map(|names| &names[0]), "or")),
        };
        let number = match named {
            Some(index) => Expr::int(index as i64, Type::uint32()),
            None if is_unknown => {
                return self.fail(
                    port.span,
                    format!("{} is not an output port of this operator", self.quote(port.span)),
                    help,
                );
            }
            None => self.expr(port, None)?,
        };
        let known = number.as_constant().and_then(|number| number.as_int()).map(|number| number as usize);
        if !number.ty.is(Class::Integral) || known.is_some_and(|index| index >= outputs.len()) {
            return self.fail(
                port.span,
                format!("{} is not an output port of this operator", self.quote(port.span)),
                help,
            );
        }
        let item = self.expr(item, known.map(|index| outputs[index].ty))?;
        let is_punctuation = item.ty == Type::punctuation();
        if is_punctuation && !self.is_trusted() && item.as_constant() != Some(&splume_value::Value::Int(0)) {
            self.checker.program.nodes[node].ending = Ending::MaybeEarly;
        }
        let send = |output: &splume_ir::Output, item: Expr| {
            let signal = |signal| vec![Stmt::call(output.submit[signal], Vec::new())];
            match is_punctuation {
                true => Stmt::If(
                    item.binary(BinaryOp::Equal, Expr::int(0, Type::punctuation())),
                    signal(Signal::Marker),
                    signal(Signal::Final),
                ),
                false => Stmt::call(output.submit[Signal::Tuple], vec![item]),
            }
        };
        if let Some(output) = known.map(|index| &outputs[index]) {
            return Ok(match item.as_constant().and_then(|kind| kind.as_int()) {
                Some(kind) if is_punctuation => statement(Stmt::call(
                    output.submit[if kind == 0 { Signal::Marker } else { Signal::Final }],
                    Vec::new(),
                )),
                _ if is_punctuation => statement(send(output, item)),
                _ => statement(send(output, self.coerce(item, output.ty, &format!("`{}` carries", output.name))?)),
            });
        }
        // A port that is chosen while running.
        let mut out = Vec::new();
        let (item, number) =
            (self.once("item", item, &mut out), self.once("port", number.convert(Type::int64()), &mut out));
        let missing = self.built_in(
            "fail",
            vec![Expr::string("the operator has no such output port for this tuple")],
            port.span,
        )?;
        let fitting = outputs.iter().enumerate().filter(|(_, output)| is_punctuation || output.ty == item.ty);
        out.push(fitting.rfold(Stmt::Expr(missing), |otherwise, (index, output)| {
            let chosen = number.clone().binary(BinaryOp::Equal, Expr::int(index as i64, Type::int64()));
            Stmt::If(chosen, vec![send(output, item.clone())], vec![otherwise])
        }));
        Ok(Expr::void().after(out))
    }

    /// `core::attempt(...)`, which is false if its call or assignment fails. `caughtMessage()` then says why.
    fn attempt(&mut self, work: &ast::Expr) -> Checked<Expr> {
        let mut out = Vec::new();
        let work = match &work.kind {
            ast::ExprKind::Assign(op, place, value) => self.assignment(*op, place, value, work.span)?,
            _ => Stmt::Expr(self.any_expr(work, None)?),
        };
        let done = self.variable("done", Expr::boolean(false), &mut out);
        out.push(Stmt::Catch(vec![work, Stmt::Assign(done.clone(), Expr::boolean(true))]));
        Ok(done.after(out))
    }

    /// `core::handOver(absorb(part))`, whose call is made on the operator's own worker. See [`splume_ir::Gathering`].
    fn hand_over(&mut self, call: &ast::Expr) -> Checked<Expr> {
        let ExprKind::Call(absorb, part) = self.any_expr(call, None)?.kind else { return Err(Reported) };
        let (program, node, ty) = (&mut self.checker.program, self.node.ok_or(Reported)?, part[0].ty);
        let known = program.nodes[node].inputs[0].gathering.hand_over.map(|(send, _)| send);
        let send = known.unwrap_or_else(|| program.signal_function("handOver", Signal::Tuple, ty, None));
        program.nodes[node].inputs[0].gathering.hand_over = Some((send, absorb));
        Ok(statement(Stmt::call(send, part)))
    }

    /// Copies the attributes that two tuples share.
    fn assign_from(&mut self, target: &ast::Expr, source: &ast::Expr) -> Checked<Expr> {
        let (target, source, mut out) = (self.expr(target, None)?, self.expr(source, None)?, Vec::new());
        if let Some(wrong) = [&target, &source].into_iter().find(|side| !side.ty.is(Class::Tuple)) {
            return self.fail(
                wrong.span,
                format!("this is {}", wrong.ty.with_article()),
                "`assignFrom` takes two tuples",
            );
        }
        let target = super::assign::uncovered(target, &mut out);
        self.changes(&target)?;
        let (source, local) = (self.once("source", source, &mut out), self.hidden("target", target.ty, true));
        let mut copies = Vec::new();
        self.copy_shared(&self.local(local), &source, &mut copies);
        out.push(Stmt::With(local, target, copies));
        Ok(Expr::void().after(out))
    }

    /// Nested tuples of different types share their own attributes in turn.
    fn copy_shared(&mut self, target: &Expr, source: &Expr, out: &mut Vec<Stmt>) {
        for (index, attribute) in target.ty.attributes().iter().enumerate() {
            let Some((from, _)) = source.ty.attribute(&attribute.name) else { continue };
            let (target, source) = (target.clone().field(index), source.clone().field(from));
            match self.promoted(&source, target.ty) {
                Some(value) => out.push(Stmt::Assign(target, value)),
                None => self.copy_shared(&target, &source, out),
            }
        }
    }

    /// `core::name(...)`. See [`Prim`] for those that it has.
    fn instruction(&mut self, name: &str, written: &[ast::Expr], expected: Option<Type>) -> Checked<Option<Expr>> {
        let operands = all(written.iter().map(|operand| self.expr(operand, None)))?;
        let types: Vec<_> = operands.iter().map(|operand| operand.ty).collect();
        let is_string = types.first().is_some_and(|ty| matches!(ty.repr(), Repr::Str));
        let at_offsets = is_string && types[1..].iter().all(|ty| *ty == Type::int64());
        let prim = |prim, ty| Expr::new(ExprKind::Prim(prim, operands.clone()), ty);
        if matches!(name, "push" | "insert" | "release") {
            self.changes(operands.first().ok_or(Reported)?)?;
        }
        Ok(Some(match (name, &operands[..]) {
            ("safepoint", []) => statement(Stmt::Poll(Point::Safe)),
            ("rarely", []) => prim(Prim::Rarely, Type::void()),
            ("fetch", []) => prim(Prim::Fetch, Type::boolean()),
            ("foreseen", []) => prim(Prim::Foreseen, Type::boolean()),
            ("foresees", []) => prim(Prim::Foresees, Type::boolean()),
            ("poll", []) => statement(Stmt::Poll(Point::Busy)),
            // Submits a watermark to a port. The planner then passes none on for this operator.
            ("watermark", [mark, port]) if mark.ty == Signal::watermark() => {
                let node = &mut self.checker.program.nodes[self.node.ok_or(Reported)?];
                let output = port.as_constant().and_then(|port| node.outputs.get(port.as_int()? as usize));
                let Some(submit) = output.map(|output| output.submit[Signal::Watermark]) else { return Ok(None) };
                node.submits_watermarks = true;
                statement(Stmt::call(submit, vec![mark.clone()]))
            }
            ("size", [whole]) if is_string || whole.ty.is(Class::Collection) => whole.clone().size(),
            ("push", [list, element]) if list.ty.is(Class::List) && list.ty.element() == Some(element.ty) => {
                prim(Prim::Push, Type::void())
            }
            ("find" | "touch" | "insert", [table, key])
                if matches!(table.ty.repr(), Repr::Table(_)) && table.ty.element() == Some(key.ty) =>
            {
                let entry = table.clone().element(Access::Insert, key.clone());
                if name == "find" {
                    prim(Prim::Find, Type::int64())
                } else if name == "touch" {
                    table.clone().touch(key.clone(), Expr::boolean(true))
                } else {
                    statement(Stmt::With(self.hidden("entry", entry.ty, true), entry, Vec::new()))
                }
            }
            // The key or the value of a table's entry, by its position.
            ("key" | "value", [table, position])
                if matches!(table.ty.repr(), Repr::Table(_)) && position.ty == Type::int64() =>
            {
                table.clone().element(Access::Position, position.clone()).field(usize::from(name == "value"))
            }
            // Lets go of what a place holds, which may then be anything.
            ("release", [place]) if place.ty.is_counted() => {
                statement(Stmt::Assign(place.clone(), Expr::default_of(place.ty)))
            }
            ("release", [_]) => Expr::void(),
            ("head", [_]) if is_string => prim(Prim::Head, Type::uint64()),
            ("borrow", [string, _, _]) if at_offsets => prim(Prim::Borrow, string.ty),
            ("cell", [string, _]) if at_offsets => prim(Prim::Cell, string.ty),
            ("matches", [_, byte]) if is_string && byte.ty == Type::uint8() => prim(Prim::Matches, Type::uint64()),
            ("trailingZeros", [bits]) if bits.ty.is(Class::Integral) => bits.clone().unary(UnaryOp::TrailingZeros),
            ("bits", [x]) if x.ty == Type::float64() => {
                Expr { ty: Type::int64(), ..x.clone().unary(UnaryOp::Reinterpret) }
            }
            ("fromBits", [n]) if n.ty == Type::int64() => {
                Expr { ty: Type::float64(), ..n.clone().unary(UnaryOp::Reinterpret) }
            }
            // A field of anything that is laid out as a struct, such as a timestamp.
            ("field", [whole, index]) => match index.as_constant().and_then(|index| index.as_int()) {
                Some(index) if (index as usize) < whole.ty.fields().len() => whole.clone().field(index as usize),
                _ => return Ok(None),
            },
            // These three give the type that their context expects.
            ("default", []) => return Ok(expected.map(Expr::default_of)),
            ("retype", [value]) => {
                return Ok(expected.filter(|ty| same_layout(value.ty, *ty)).map(|ty| value.clone().retype(ty)));
            }
            ("struct", _) => {
                match expected.filter(|ty| ty.fields().iter().map(|field| field.ty).eq(types.iter().copied())) {
                    Some(ty) => Expr::new(ExprKind::Struct(operands), ty),
                    None => return Ok(None),
                }
            }
            _ => return Ok(None),
        }))
    }
}

pub(crate) fn same_layout(a: Type, b: Type) -> bool {
    match (a.repr(), b.repr()) {
        (Repr::Int { signed, bytes }, Repr::Int { signed: other_signed, bytes: other_bytes }) => {
            (signed, bytes) == (other_signed, other_bytes)
        }
        (Repr::Str, Repr::Str) => true,
        (Repr::List(a), Repr::List(b)) | (Repr::Table(a), Repr::Table(b)) => same_layout(*a, *b),
        (Repr::Struct(a), Repr::Struct(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_layout(a.ty, b.ty))
        }
        _ => a == b,
    }
}
