//! The front end's limits, each from just under and just over.

use splume_driver::Request;

/// The errors in some definitions.
fn errors(definitions: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("Main.spl");
    std::fs::write(&path, definitions).unwrap();
    let diagnostics = splume_driver::check(&Request { path, ..Request::default() }).diagnostics;
    diagnostics.into_iter().filter(|it| it.is_error()).map(|it| it.message).collect()
}

#[track_caller]
fn holds(under: usize, over: usize, message: &str, program: impl Fn(usize) -> String) {
    assert_eq!(errors(&program(under)), [""; 0]);
    assert_eq!(errors(&program(over)), [message]);
}

fn each(count: usize, part: impl Fn(usize, usize) -> String) -> String {
    (0..count).map(|index| part(index, index + 1)).collect()
}

#[test]
fn nesting() {
    let message = "this is nested more than 1000 levels deep";
    holds(1000, 1010, message, |n| format!("int32 f() {{ return {}1{}; }}", "(".repeat(n), ")".repeat(n)));
    holds(1000, 1_000_000, message, |n| format!("void f() {}{}", "{".repeat(n), "}".repeat(n)));
    holds(1000, 1010, message, |n| format!("type T = {}int32{};", "list<".repeat(n), ">".repeat(n)));
}

#[test]
fn chains() {
    let message = "this chain is too long: the limit is 10000 operators, or 5000 branches";
    holds(10_000, 100_000, message, |n| format!("rstring f(rstring s) {{ return s{}; }}", " + s".repeat(n)));
    holds(5000, 5100, message, |n| format!("void f(boolean b) {{ {} {{}} }}", "if (b) {} else ".repeat(n)));
}

#[test]
fn types() {
    holds(65_535, 65_536, "this tuple type has over 65536 attributes", |n| {
        format!("type T = {}int32 last;", each(n, |this, _| format!("int32 a{this}, ")))
    });
    holds(1000, 1001, "this type is nested more than 1000 levels deep", |n| {
        "type T0 = int32;".to_owned() + &each(n, |this, next| format!("type T{next} = list<T{this}>;"))
    });
    holds(18, 60, "written out in full, this type has over 524288 parts", |n| {
        "type T0 = int32;".to_owned() + &each(n, |this, next| format!("type T{next} = T{this} a, T{this} b;"))
    });
    holds(10_000, 10_001, "this type is reached through over 10000 other definitions", |n| {
        each(n, |this, next| format!("type T{this} = T{next};")) + &format!("type T{n} = int32;")
    });
}

#[test]
fn a_chain_of_calls_has_no_limit() {
    let chain = each(20_000, |this, next| format!("void f{this}() {{ f{next}(); }}"));
    assert_eq!(errors(&chain), ["there is no function `f20000`"]);
}

/// Composites of which each invokes the next, as `invoke` says.
fn composites(count: usize, invoke: impl Fn(&str) -> String) -> String {
    let define = |n: usize, graph: &str| format!("composite C{n} {{ param expression $a; graph {graph} }}\n");
    each(count, |this, next| define(this, &invoke(&format!("C{next}()"))))
        + &define(count, "() as X = Custom() { logic state : int32 a = $a; }")
        + "composite Main { graph () as X = C0() { param a : 1; } }"
}

#[test]
fn composites_within_composites() {
    holds(999, 1000, "composites are nested more than 1000 deep here", |n| {
        composites(n, |next| format!("() as X = {next} {{ param a : $a; }}"))
    });
    holds(8, 60, "composites' parameters expand to over 4 MiB of text", |n| {
        composites(n, |next| format!("() as X = {next} {{ param a : $a {}+ $a; }}", " ".repeat(100)))
    });
    holds(8, 60, "the program expands to over 100000 operators", |n| {
        composites(n, |next| format!("() as X = {next} {{ param a : 1; }} () as Y = {next} {{ param a : 1; }}"))
    });
}

#[test]
fn checking_stops_after_many_errors() {
    assert_eq!(errors(&format!("void f() {{ {} }}", "println(x);".repeat(2000))).len(), 1000);
}
