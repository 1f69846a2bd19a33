//! Keeps what may be a secret in a program's text from those who may only watch its job.

use splume_syntax::{Diagnostic, Sources};

/// A line of source, up to its first string if it looks as if it holds a secret.
pub(crate) fn cut_short(line: &str) -> String {
    let lower = line.to_lowercase().replace("tokenize", "");
    let is_secret = ["password", "secret", "token", "authorization"].iter().any(|word| lower.contains(word))
        || line.split_once("://").is_some_and(|(_, rest)| rest.contains('@'));
    line.find(['"', '\'']).filter(|_| is_secret).map_or(line.into(), |end| format!("{}…", &line[..end]))
}

/// A diagnostic, with the lines that it quotes cut short.
pub(crate) fn render(diagnostic: &Diagnostic, sources: &Sources) -> String {
    let shown = |line: &str| if line.contains('│') { cut_short(line) } else { line.into() } + "\n";
    diagnostic.render(sources, false).lines().map(shown).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_line_that_may_hold_a_secret_is_cut() {
        assert_eq!(super::cut_short(r#"3 │ rstring password = "x"; f();"#), "3 │ rstring password = …");
        assert_eq!(super::cut_short(r#"tokenize(a, ",")"#), r#"tokenize(a, ",")"#);
    }
}
