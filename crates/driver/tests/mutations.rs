//! Damages the test programs at random. Whatever comes of it, the compiler must answer with sound messages.
//!
//! `PROPTEST_CASES=20000 cargo test --test mutations` searches for longer.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use splume_driver::{Request, Span};
use splume_syntax::{Dialect, Element, Node, Origin, Sources, TokenKind};
use std::path::Path;
use std::sync::LazyLock;

type Piece = (TokenKind, String);

/// Each test program, as its tokens.
static PROGRAMS: LazyLock<Vec<Vec<Piece>>> = LazyLock::new(|| {
    let mut programs = Vec::new();
    read_programs(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../splume/tests"), &mut programs);
    programs
});

fn read_programs(path: &Path, programs: &mut Vec<Vec<Piece>>) {
    if path.is_dir() {
        let mut entries: Vec<_> = path.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        entries.sort();
        entries.iter().for_each(|entry| read_programs(entry, programs));
    } else if path.extension().is_some_and(|ending| ending == "spl")
        && let Ok(text) = std::fs::read_to_string(path)
    {
        programs.push(Vec::new());
        add_pieces(&tree(&text), &text, programs.last_mut().unwrap());
    }
}

fn tree(text: &str) -> Node {
    splume_syntax::parse(Sources::default().add("test", text, Origin::User), text, Dialect::Spl).tree()
}

fn add_pieces(node: &Node, text: &str, pieces: &mut Vec<Piece>) {
    for child in &node.children {
        match child {
            Element::Node(node) => add_pieces(node, text, pieces),
            Element::Token(token) => pieces.push((token.kind, text[token.start as usize..token.end as usize].into())),
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Edit {
    Delete,
    Insert,
    Truncate,
    /// Puts another token of the program in a token's place. Being alike, it mostly parses, and reaches the checker.
    Replace,
}

/// What a token can stand in for.
fn role((kind, text): &Piece) -> &str {
    match kind {
        TokenKind::Identifier | TokenKind::Number | TokenKind::String => "operand",
        TokenKind::Keyword if ["true", "false", "null"].contains(&&**text) => "operand",
        TokenKind::Keyword if text.ends_with(char::is_numeric) || text.ends_with("string") => "type",
        TokenKind::Symbol if text.contains(['+', '-', '*', '/', '%', '&', '|']) || text.len() > 1 => "operator",
        _ => text,
    }
}

fn damaged(edit: impl Strategy<Value = Edit>, most: usize) -> impl Strategy<Value = String> {
    (any::<Index>(), prop::collection::vec((edit, any::<[Index; 2]>()), 1..=most)).prop_map(|(program, edits)| {
        let mut pieces = program.get(&PROGRAMS).clone();
        for (edit, [place, other]) in edits {
            let is_place = |at: &usize| !matches!(edit, Edit::Replace) || role(&pieces[*at]) != pieces[*at].1;
            let places: Vec<_> = (0..pieces.len()).filter(is_place).collect();
            let Some(&at) = places.get(place.index(places.len().max(1))) else { break };
            match edit {
                Edit::Delete => _ = pieces.remove(at),
                Edit::Insert => pieces.insert(at, other.get(&pieces).clone()),
                Edit::Truncate => pieces.truncate(at),
                Edit::Replace => {
                    let alike: Vec<_> = pieces.iter().filter(|it| role(it) == role(&pieces[at])).collect();
                    pieces[at] = (*other.get(&alike)).clone();
                }
            }
        }
        pieces.into_iter().map(|(_, text)| text).collect()
    })
}

fn breaking() -> impl Strategy<Value = Edit> {
    prop_oneof![5 => Just(Edit::Delete), 5 => Just(Edit::Insert), 1 => Just(Edit::Truncate)]
}

fn config(cases: u32) -> Config {
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { Config::default().cases } else { cases };
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 50, ..Config::default() }
}

proptest! {
    #![proptest_config(config(1000))]

    #[test]
    fn the_tree_gives_back_any_text(text in damaged(breaking(), 6)) {
        prop_assert_eq!(tree(&text).text(&text), text);
    }
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn a_program_compiles_or_is_refused_for_a_reason_of_its_own(
        text in damaged(prop_oneof![3 => Just(Edit::Replace), 1 => breaking()], 2),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("Main.spl");
        std::fs::write(&path, &text).unwrap();
        let outcome = splume_driver::compile(&Request { path, ..Request::default() });
        prop_assert_eq!(outcome.result.is_none(), outcome.diagnostics.iter().any(|it| it.is_error()));
        for diagnostic in &outcome.diagnostics {
            let shown = diagnostic.render(&outcome.sources, false);
            prop_assert!(!shown.contains("internal error"), "{}", shown);
            prop_assert!(diagnostic.span.is_users() || diagnostic.span == Span::NONE, "{}", shown);
        }
    }
}
