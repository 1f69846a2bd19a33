//! The lossless tree: every token of a file, comments and blanks too, under the construct that holds it.

use crate::Token;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeKind {
    File,
    Directive,
    TypeDefinition,
    Function,
    Composite,
    Annotation,
    Invocation,
    Clause,
    Entry,
    Statement,
    Block,
    Expression,
    Type,
    /// Tokens that the parser passed over after an error.
    Skipped,
}

#[derive(Debug)]
pub struct Node {
    pub kind: NodeKind,
    pub children: Vec<Element>,
}

#[derive(Debug)]
pub enum Element {
    Node(Node),
    Token(Token),
}

impl Node {
    /// Builds the tree from the token ranges of the nodes, listed in the order in which they were finished.
    pub(crate) fn build(tokens: &[Token], finished: &[(NodeKind, Range<usize>)]) -> Node {
        let mut open: Vec<(Range<usize>, Node)> = Vec::new();
        for (kind, range) in finished {
            let inner = open.partition_point(|(earlier, _)| earlier.start < range.start);
            let (mut children, mut at) = (Vec::new(), range.start);
            for (held, node) in open.drain(inner..) {
                children.extend(tokens[at..held.start].iter().copied().map(Element::Token));
                children.push(Element::Node(node));
                at = held.end;
            }
            children.extend(tokens[at..range.end].iter().copied().map(Element::Token));
            open.push((range.clone(), Node { kind: *kind, children }));
        }
        open.pop().map_or(Node { kind: NodeKind::File, children: Vec::new() }, |(_, file)| file)
    }

    /// The text of this node, given that of its file.
    pub fn text(&self, file: &str) -> String {
        let piece = |child: &Element| match child {
            Element::Node(node) => node.text(file),
            Element::Token(token) => file[token.start as usize..token.end as usize].to_owned(),
        };
        self.children.iter().map(piece).collect()
    }
}
