//! Turns the `output` clause of an `XMLParse`, and the attributes that it leaves out, into rules.
//!
//! A rule is an absolute path and a route: where in a port's tuple each match goes. A path to an element starts a
//! value afresh, and the one with an empty route is the port's trigger.

use super::fill::{LAST, PUSH};
use super::tokens::is_name;
use splume_sema::{Checked, Hole, Invocation, Sees};
use splume_syntax::Span;
use splume_syntax::ast::{Expr, ExprKind};
use splume_types::{Class, Kind, Type};
use splume_value::Value;

/// Alternatives multiply as they nest.
const MOST_PATHS: usize = 4096;

pub(super) fn list_type() -> Type {
    let (path, route) = (Type::rstring(), Type::list(Type::int32()));
    Type::list(Type::tuple([("path", path), ("port", Type::int32()), ("route", route), ("nullify", Type::boolean())]))
}

pub(super) struct Rules {
    rules: Vec<Value>,
    port: usize,
    flatten: &'static str,
    attributes_name: String,
    text_name: String,
    prefix: String,
    nullify: bool,
}

/// A part of the output tuple, and the elements that its paths start from.
#[derive(Clone)]
struct Place {
    ty: Type,
    route: Vec<i32>,
    paths: Vec<String>,
}

impl Place {
    fn part(&self, step: i32, ty: Type) -> Place {
        Place { ty, route: [&self.route[..], &[step]].concat(), paths: self.paths.clone() }
    }

    fn below(&self, name: &str) -> Place {
        Place { paths: self.paths.iter().map(|path| format!("{path}/{name}")).collect(), ..self.clone() }
    }

    fn element(&self) -> Option<Type> {
        self.ty.element().filter(|_| self.ty.is(Class::List))
    }
}

/// What a path must end in.
#[derive(Clone, Copy, PartialEq)]
enum End {
    Element,
    Value,
    Attributes,
}

impl Rules {
    pub(super) fn new(this: &Invocation) -> Rules {
        let text = |name, default: &str| this.parameter(name).and_then(|it| it.text()).unwrap_or(default.into());
        Rules {
            rules: Vec::new(),
            port: 0,
            flatten: this.word("flatten").unwrap_or("none"),
            attributes_name: text("attributesName", "_attrs"),
            text_name: text("textName", "_text"),
            prefix: text("ignorePrefix", ""),
            nullify: this.flag("nullify") == Some(true),
        }
    }

    pub(super) fn into_value(self) -> Value {
        Value::List(self.rules)
    }

    /// Gives the type of the attributes that come from the XML.
    pub(super) fn add_port(&mut self, this: &mut Invocation, port: usize, trigger: &Hole) -> Checked<Type> {
        let written = this.take_assignments(port, |value| call(value).is_some());
        let (ty, span) = (this.unassigned(port), this.output_span(port));
        // A submission-time value is not known to `check`.
        let path = trigger.text().unwrap_or("/unknown".into());
        let whole = Place { ty, route: Vec::new(), paths: paths(this, None, &path, End::Element, trigger.span)? };
        self.port = port;
        self.add(&whole, false);
        for (index, attribute) in (0..).zip(ty.attributes()) {
            let place = whole.part(index, attribute.ty);
            match written.iter().find(|(name, _)| name.text == attribute.name) {
                Some((_, value)) => self.explicit(this, value, &place, false)?,
                None => self.implicit(this, &attribute.name, &place, span)?,
            }
        }
        Ok(ty)
    }

    fn add(&mut self, place: &Place, nullify: bool) {
        let route = Value::List(place.route.iter().map(|step| Value::Int((*step).into())).collect());
        for path in &place.paths {
            let (path, port) = (Value::Str(path.clone().into()), Value::Int(self.port as i64));
            self.rules.push(Value::Struct(vec![path, port, route.clone(), Value::Int(nullify.into())]));
        }
    }

    /// Adds the rule of a scalar or a list of them, if that is what the place holds.
    fn add_values(&mut self, place: &Place) -> bool {
        let one = place.element().map_or(place.clone(), |element| place.part(PUSH, element));
        self.add(&one, self.nullify && !matches!(place.ty.kind(), Kind::List(_, Some(_))));
        one.ty.is(Class::Primitive)
    }

    /// Adds the rule that starts a value at each element, and gives the place of that value.
    fn add_group(&mut self, place: &Place) -> Place {
        self.add(&place.element().map_or(place.clone(), |element| place.part(PUSH, element)), false);
        place.element().map_or(place.clone(), |element| place.part(LAST, element))
    }

    fn implicit(&mut self, this: &mut Invocation, attribute: &str, place: &Place, span: Span) -> Checked<()> {
        // SPL names cannot have a colon, so IBM spells it out.
        let name = attribute.strip_prefix(&self.prefix).unwrap_or(attribute).replace("_0x3a_", ":");
        let fits = if place.element().unwrap_or(place.ty).is(Class::Tuple) {
            let tuple = self.add_group(&place.below(&name));
            let mut fields = (0..).zip(tuple.ty.attributes());
            return fields.try_for_each(|(index, it)| self.implicit(this, &it.name, &tuple.part(index, it.ty), span));
        } else if name == self.text_name {
            self.add_values(&place.below("text()"))
        } else if name == self.attributes_name && (self.flatten != "attributes" || is_text_map(place.ty)) {
            self.add(&place.below("@*"), false);
            is_text_map(place.ty)
        } else {
            match self.flatten {
                "attributes" => self.add_values(&place.below(&format!("@{name}"))),
                "elements" => self.add_values(&place.below(&format!("{name}/text()"))),
                _ => true,
            }
        };
        if fits {
            return Ok(());
        }
        let help = "text fills a primitive or a list of them, and XML attributes a `map<rstring, rstring>`";
        this.refuse(span, format!("`{attribute}` is {}, which XML cannot fill", place.ty.with_article()), help)
    }

    fn explicit(&mut self, this: &mut Invocation, written: &Expr, place: &Place, is_cast: bool) -> Checked<()> {
        let misfit = |this: &mut Invocation, gives: &str, help: &str| {
            this.refuse(written.span, format!("this gives {gives}, where {} is needed", place.ty.with_article()), help)
        };
        match &written.kind {
            ExprKind::Parenthesised(inner) => return self.explicit(this, inner, place, is_cast),
            ExprKind::Cast(ty, inner) => {
                return match this.written_type(ty)? {
                    ty if ty == place.ty || is_cast => self.explicit(this, inner, place, true),
                    ty => misfit(this, &ty.with_article(), &format!("cast it with `({})`", place.ty)),
                };
            }
            ExprKind::Tuple(fields) => {
                let attributes = place.ty.attributes();
                let field = |name: &str| fields.iter().find(|(given, _)| given.text == name).map(|(_, value)| value);
                let values = attributes.iter().map(|it| field(&it.name)).collect::<Option<Vec<_>>>();
                let Some(values) = values.filter(|values| values.len() == fields.len()) else {
                    return misfit(this, "another tuple", "give each of its attributes once");
                };
                let mut parts = (0..).zip(attributes).zip(values);
                return parts
                    .try_for_each(|((at, it), value)| self.explicit(this, value, &place.part(at, it.ty), is_cast));
            }
            _ => {}
        }
        let (function, path, inner) = match call(written) {
            Some((function, [path])) => (function, path, None),
            Some((function @ ("XPath" | "XPathList"), [path, inner])) => (function, path, Some(inner)),
            _ => {
                let help =
                    "write `XPath(path)`, `XPathList(path)` or `XPathMap(path)`; the first two may take a second part";
                return this.refuse(written.span, "this is not a way to read from the XML", help);
            }
        };
        let end = match (function, inner) {
            ("XPathMap", _) => End::Attributes,
            (_, Some(_)) => End::Element,
            (_, None) => End::Value,
        };
        let path = this.expression("path", path, Sees::Nothing, Some(Type::rstring()))?;
        let place = match path.text().filter(|_| path.ty == Type::rstring()) {
            Some(text) => Place { paths: paths(this, Some(&place.paths), &text, end, path.span)?, ..place.clone() },
            None if this.settings().check_only && path.ty == Type::rstring() => place.clone(),
            None => return this.refuse(path.span, "a path must be a constant rstring", "write it as a literal"),
        };
        let gives = match function {
            "XPathMap" => "a map<rstring, rstring>",
            "XPathList" => "a list",
            _ if inner.is_some() => "a tuple",
            _ => "an rstring",
        };
        let fits = match inner {
            _ if end == End::Attributes => {
                self.add(&place, false);
                is_text_map(place.ty)
            }
            _ if place.element().is_some() != (function == "XPathList") => false,
            Some(inner) => {
                let group = self.add_group(&place);
                return self.explicit(this, inner, &group, is_cast);
            }
            None if !self.add_values(&place) => false,
            None if is_cast || place.element().unwrap_or(place.ty) == Type::rstring() => true,
            None => return misfit(this, "text", &format!("cast it with `({})`", place.ty)),
        };
        if fits {
            return Ok(());
        }
        misfit(this, gives, "`XPath` fills a primitive or a tuple, `XPathList` a list, and `XPathMap` a map")
    }
}

fn is_text_map(ty: Type) -> bool {
    matches!(ty.kind(), Kind::Map(key, value, _) if key.is(Class::String) && value.is(Class::String))
}

/// The output function and its arguments, if an expression is a call of one in nothing but casts.
fn call(written: &Expr) -> Option<(&str, &[Expr])> {
    match &written.kind {
        ExprKind::Parenthesised(inner) | ExprKind::Cast(_, inner) => call(inner),
        ExprKind::Call(path, arguments) if matches!(&*path.name, "XPath" | "XPathList" | "XPathMap") => {
            Some((&path.name, arguments))
        }
        _ => None,
    }
}

/// The absolute paths that a text with alternatives stands for. Only a trigger has no `bases`.
fn paths(this: &mut Invocation, bases: Option<&[String]>, text: &str, end: End, span: Span) -> Checked<Vec<String>> {
    let mut found = Vec::new();
    for path in text.split('|').map(str::trim) {
        let steps = match steps(path, bases.is_none(), end) {
            Ok(steps) => steps,
            Err(help) => return this.refuse(span, format!("`XMLParse` cannot follow the path `{path}`"), help),
        };
        found.extend(bases.unwrap_or(&[String::new()]).iter().map(|base| format!("{base}{steps}")));
        if found.len() > MOST_PATHS {
            return this.refuse(span, format!("this stands for over {MOST_PATHS} paths"), "nest fewer alternatives");
        }
    }
    found.sort();
    found.dedup();
    Ok(found)
}

/// One path in its plain form, with a `/` before each step. An error is the rule that it breaks.
fn steps(path: &str, is_trigger: bool, end: End) -> Result<String, &'static str> {
    match (path.starts_with('/'), is_trigger) {
        (false, true) => return Err("a trigger starts at the root, with `/`"),
        (true, false) => return Err("this path starts at the trigger's element, so it has no `/` in front"),
        _ => {}
    }
    let path = path.replace("child::", "").replace("attribute::", "@");
    let steps: Vec<_> = path.split('/').skip(is_trigger.into()).filter(|step| *step != ".").collect();
    let is_attribute = |step: &str| step.strip_prefix('@').is_some_and(is_name);
    let elements = match (end, steps.split_last()) {
        (End::Element, _) => &steps[..],
        (End::Value, Some((last, elements))) if *last == "text()" || is_attribute(last) => elements,
        (End::Attributes, Some((last, elements))) if *last == "@*" || is_attribute(last) => elements,
        (End::Value, _) => return Err("it must end in `text()` or `@name`"),
        (End::Attributes, _) => return Err("it must end in `@name` or `@*`"),
    };
    if !elements.iter().all(|step| is_name(step)) || is_trigger && steps.is_empty() {
        return Err("each step is the name of an element: there is no `//`, `..`, `*` or `[...]`");
    }
    Ok(steps.iter().flat_map(|step| ["/", step]).collect())
}
