//! No function of IBM's is missing, and each overload compiles at every kind of type that it claims to take.

use crate::declarations::{self, Declaration};
use splume_syntax::ast::{self, TypeKind};
use splume_types::{Class, Kind, Type};
use splume_value::native::Types;
use std::collections::HashMap;
use std::fmt::Write;

/// A type of each kind that fits a class.
fn samples(class: &str) -> Vec<Type> {
    // Documents cannot be compared, so some functions on lists of any type refuse them.
    if class == "xml" {
        return vec![Type::new(Kind::Xml(None))];
    }
    let simple = "boolean int8 uint16 int32 uint64 float32 float64 decimal32 decimal128 complex32 complex64 timestamp \
        rstring ustring blob";
    let (number, text) = (Type::int32(), Type::rstring());
    let made = [
        Type::enumeration(["low", "high"]),
        Type::list(text),
        Type::set(number),
        Type::map(text, number),
        Type::tuple([("id", number), ("name", text)]),
        Type::new(Kind::Optional(text)),
    ];
    let all = simple.split(' ').map(|name| Type::named(name).unwrap()).chain(made);
    all.filter(|ty| ty.is(Class::named(class).expect(class))).collect()
}

/// Ways to settle a function's type variables, in which each takes each of its samples.
fn settlements(declaration: &Declaration) -> Vec<HashMap<&str, Type>> {
    let choices: Vec<_> =
        declaration.signature.generics.iter().map(|(class, name)| (&*name.text, samples(&class.text))).collect();
    let rounds = choices.iter().map(|(_, types)| types.len()).max().unwrap_or(1);
    (0..rounds).map(|round| choices.iter().map(|(name, types)| (*name, types[round % types.len()])).collect()).collect()
}

#[test]
fn every_function_of_ibms_is_defined_or_refused_by_name() {
    let defined = declarations::public().into_iter().map(|it| format!("{}::{}", it.namespace, it.name()));
    let intrinsics = splume_sema::INTRINSICS.iter().map(|it| format!("{}::{}", it.namespace, it.name()));
    let refused = splume_value::functions::REFUSED.iter();
    let refused = refused.flat_map(|it| it.names.iter().map(|name| format!("{}::{name}", it.namespace)));
    let operators = splume_operators::operators();
    let in_windows = operators.iter().flat_map(|operator| operator.output_functions);
    let in_windows = in_windows.filter_map(|(signature, _)| signature.split('(').next()?.rsplit(' ').next());
    let known: Vec<_> = defined
        .chain(intrinsics)
        .chain(refused)
        .chain(in_windows.map(|name| format!("spl.eventtime::{name}")))
        .collect();
    let missing: Vec<_> = include_str!("names.txt").lines().filter(|name| !known.iter().any(|it| it == name)).collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn every_public_function_says_what_it_does() {
    let silent: Vec<_> =
        declarations::public().into_iter().filter(|it| !it.doc.ends_with('.')).map(|it| it.text).collect();
    assert_eq!(silent, [""; 0]);
}

/// Enough of the checker's work to lay a signature's types out. All the enumerations of `Sys` look alike to Rust.
fn resolve(written: &ast::TypeExpr, names: &HashMap<&str, Type>) -> Type {
    let inner = |written| resolve(written, names);
    match &written.kind {
        TypeKind::Simple(word) => Type::named(word).unwrap(),
        TypeKind::Named(path, None) => *names.get(&*path.name).expect(&path.name),
        TypeKind::Named(_, Some(member)) if member.text == "tm" => Type::tuple(
            (0..11).map(|index| (format!("a{index}"), if index < 10 { Type::int32() } else { Type::rstring() })),
        ),
        TypeKind::Named(..) | TypeKind::Enum(_) => Type::enumeration(["one"]),
        TypeKind::Xml(_) => Type::new(Kind::Xml(None)),
        TypeKind::List(element) => Type::list(inner(element)),
        TypeKind::Set(element) => Type::set(inner(element)),
        TypeKind::Map(key, value) => Type::map(inner(key), inner(value)),
        TypeKind::Optional(value) => Type::new(Kind::Optional(inner(value))),
        TypeKind::Ring(element) => Type::new(Kind::Ring(inner(element))),
        TypeKind::Handle(name) => Type::new(Kind::Handle(name.text.clone())),
        TypeKind::Attributes(attributes) => Type::tuple(attributes.iter().map(|(ty, name)| (&name.text, inner(ty)))),
        other => panic!("this test does not know {other:?}"),
    }
}

#[test]
fn every_native_takes_what_its_signature_says() {
    let items: Vec<_> = declarations::libraries().into_iter().flat_map(declarations::prelude).collect();
    let mut named = HashMap::new();
    for item in &items {
        if let ast::Item::Type(definition) = item {
            named.insert(&*definition.name.text, resolve(&definition.ty, &named));
        }
    }
    let misfits = |declaration: &Declaration| {
        let (Some(native), signature) = (declaration.native, &declaration.signature) else { return false };
        settlements(declaration).into_iter().any(|variables| {
            let names = named.clone().into_iter().chain(variables).collect();
            let arguments = signature.parameters.iter().map(|parameter| resolve(&parameter.ty, &names)).collect();
            let result = signature.result.as_ref().map_or(Type::void(), |result| resolve(result, &names));
            let mutable = signature.parameters.iter().map(|parameter| parameter.mutable);
            !native.at(Types { arguments, result }).is_some_and(|it| it.mutable_arguments().eq(mutable))
        })
    };
    let wrong: Vec<_> = declarations::all().into_iter().filter(misfits).map(|it| it.text).collect();
    assert_eq!(wrong, [""; 0]);
}

/// A prelude's function is checked only when a program calls it, so here is a program that calls them all.
#[test]
fn every_public_overload_compiles_to_machine_code() {
    let (mut types, mut calls) = (Vec::<String>::new(), String::new());
    for declaration in declarations::public().iter() {
        for variables in settlements(declaration) {
            let spelt = |written: &ast::TypeExpr| -> String {
                let words = declaration.snippet(written.span).split_inclusive(['<', '>', ',', ' ']);
                let parts = words.map(|word| word.split_at(word.trim_end_matches(['<', '>', ',', ' ']).len()));
                parts.map(|(name, mark)| variables.get(name).map_or(name.into(), Type::to_string) + mark).collect()
            };
            let (mut locals, mut arguments) = (String::new(), Vec::new());
            for (index, ty) in declaration.signature.parameters.iter().map(|it| spelt(&it.ty)).enumerate() {
                let attribute = types.iter().position(|other| *other == ty).unwrap_or(types.len());
                write!(locals, "mutable {ty} a{index} = sample.x{attribute}; ").unwrap();
                types.extend((attribute == types.len()).then_some(ty));
                arguments.push(format!("a{index}"));
            }
            let result = declaration.signature.result.as_ref().map_or(String::new(), |ty| spelt(ty) + " result = ");
            let (namespace, name) = (declaration.namespace, declaration.name());
            writeln!(calls, "{locals}{result}{namespace}::{name}({});", arguments.join(", ")).unwrap();
        }
    }
    let attributes: Vec<_> = types.iter().enumerate().map(|(index, ty)| format!("{ty} x{index}")).collect();
    let (mut program, mut handler) = (format!("type Sample = {};\n", attributes.join(", ")), String::new());
    for (index, call) in calls.lines().enumerate() {
        writeln!(program, "stateful void call{index}(Sample sample) {{ {call} }}").unwrap();
        writeln!(handler, "call{index}(In);").unwrap();
    }
    program += &format!(
        "composite Main {{ graph stream<Sample> In = Beacon() {{}} () as Out = Custom(In) {{ logic onTuple In : {{ {handler} }} }} }}"
    );
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("Main.spl");
    std::fs::write(&path, &program).unwrap();
    let outcome = splume_driver::compile(&splume_driver::Request { path, workers: Some(1), ..Default::default() });
    let errors = outcome.diagnostics.iter().filter(|it| it.is_error());
    let errors: Vec<_> = errors.map(|it| format!("{}: {}", outcome.sources.snippet(it.span), it.message)).collect();
    assert!(outcome.result.is_some(), "{}", errors.join("\n"));
}
