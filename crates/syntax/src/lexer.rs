//! Cuts text into tokens. Every byte lands in one, so the text can be put together again.

use logos::{Lexer, Logos};

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    #[regex(r"[ \t\r\n\x0c]+")]
    Space,
    #[token("//", line_comment)]
    #[token("/*", block_comment)]
    Comment,
    #[regex(r"\$?[A-Za-z_][A-Za-z0-9_]*")]
    Identifier,
    Keyword,
    /// A number with whatever letters follow it; the checker reads the suffix.
    #[regex(r"[0-9]+(\.[0-9]*)?([eE][+-]?[0-9]+)?[A-Za-z0-9_]*")]
    #[regex(r"\.[0-9]+([eE][+-]?[0-9]+)?[A-Za-z0-9_]*")]
    Number,
    #[token("\"", |lexer| string(lexer, b'"'))]
    #[token("'", |lexer| string(lexer, b'\''))]
    String,
    /// `>` always stands alone, since it closes type arguments; the parser joins `>=` and `>>`.
    #[regex(r"[-+*/%&|^<!=]=?|<<=?|&&|\|\||\+\+|--|::|\?:|\?\?|[>~?:;,.(){}\[\]@]")]
    #[regex(r"\.([-+*/%&|^]|<[<=]?|>[>=]?|[=!]=)")]
    Symbol,
    Invalid,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub start: u32,
    pub end: u32,
}

impl Token {
    pub fn is_trivia(&self) -> bool {
        matches!(self.kind, TokenKind::Space | TokenKind::Comment)
    }
}

fn line_comment(lexer: &mut Lexer<TokenKind>) {
    lexer.bump(lexer.remainder().find(['\n', '\r']).unwrap_or(lexer.remainder().len()));
}

fn block_comment(lexer: &mut Lexer<TokenKind>) -> bool {
    let end = lexer.remainder().find("*/");
    lexer.bump(end.map_or(lexer.remainder().len(), |end| end + 2));
    end.is_some()
}

fn string(lexer: &mut Lexer<TokenKind>, quote: u8) -> bool {
    let rest = lexer.remainder().as_bytes();
    let mut at = 0;
    while let Some(&byte) = rest.get(at) {
        at += if byte == b'\\' { 2 } else { 1 };
        if byte == quote {
            let word = rest[at..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
            lexer.bump(at + usize::from(word == 1 && b"rux".contains(&rest[at])));
            return true;
        }
    }
    // An open string takes only its own line, so that the lines after it still parse.
    line_comment(lexer);
    false
}

/// The types that are written as one word.
pub(crate) fn is_simple_type(word: &str) -> bool {
    matches!(word, "boolean" | "timestamp" | "blob" | "ustring" | "float32" | "float64" | "complex32" | "complex64")
        || matches!(word.strip_prefix('u').unwrap_or(word), "int8" | "int16" | "int32" | "int64")
        || matches!(word, "decimal32" | "decimal64" | "decimal128")
}

#[rustfmt::skip]
fn is_keyword(word: &str) -> bool {
    is_simple_type(word) || matches!(word,
        "as" | "attribute" | "break" | "complex128" | "composite" | "config" | "continue" | "else" | "enum"
        | "expression" | "false" | "float128" | "for" | "function" | "graph" | "if" | "in" | "input" | "list"
        | "logic" | "map" | "matrix" | "mutable" | "namespace" | "null" | "onPunct" | "onTuple" | "operator"
        | "optional" | "output" | "param" | "public" | "return" | "rstring" | "set" | "stateful" | "static"
        | "stream" | "true" | "tuple" | "type" | "use" | "var" | "void" | "while" | "window" | "xml")
}

/// The names and keywords in a text, outside its strings and comments.
pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    TokenKind::lexer(text)
        .spanned()
        .filter(|(kind, _)| *kind == Ok(TokenKind::Identifier))
        .map(|(_, range)| &text[range])
}

pub fn tokens(text: &str) -> Vec<Token> {
    let mut tokens: Vec<Token> = Vec::with_capacity(text.len() / 3);
    for (kind, range) in TokenKind::lexer(text).spanned() {
        let kind = match kind {
            Ok(TokenKind::Identifier) if is_keyword(&text[range.clone()]) => TokenKind::Keyword,
            Ok(kind) => kind,
            Err(()) => TokenKind::Invalid,
        };
        tokens.push(Token { kind, start: range.start as u32, end: range.end as u32 });
    }
    tokens.push(Token { kind: TokenKind::End, start: text.len() as u32, end: text.len() as u32 });
    tokens
}
