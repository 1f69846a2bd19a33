//! Perl's and ICU's regular expressions. What needs no backtracking runs in linear time.

use super::{BACKTRACKS, Dialect, Engine};
use fancy_regex::{BytesMode, CompileError, Error, RegexBuilder};

const SIZE_LIMIT: usize = 128 << 20;

/// What the POSIX classes hold in a pattern over characters.
const UNICODE_CLASSES: [(&str, &str); 7] = [
    (":alpha:]", r"\p{Alphabetic}"),
    (":alnum:]", r"\p{Alphabetic}\p{Nd}"),
    (":upper:]", r"\p{Uppercase}"),
    (":lower:]", r"\p{Lowercase}"),
    (":digit:]", r"\p{Nd}"),
    (":space:]", r"\p{White_Space}"),
    (":punct:]", r"\p{P}"),
];

pub fn compile(source: &[u8], dialect: Dialect) -> Result<Engine, String> {
    let (is_perl, unicode) = (dialect != Dialect::Icu, dialect != Dialect::Perl { unicode: false });
    let source = if unicode {
        String::from_utf8_lossy(source).into()
    } else {
        source.iter().map(|byte| char::from(*byte)).collect::<String>()
    };
    let mut builder = RegexBuilder::new(&translate(&source, is_perl, unicode));
    // As in Boost, whose dialect this is, `.` matches a line's end, and `^` and `$` match at each line.
    builder.dot_matches_new_line(is_perl).multi_line(is_perl).backtrack_limit(BACKTRACKS);
    // A CR ends a line too, and a Unicode class that is repeated a few hundred times is an ordinary pattern.
    builder.crlf(true).delegate_size_limit(SIZE_LIMIT);
    builder.bytes_mode(if unicode { BytesMode::Unicode } else { BytesMode::Ascii });
    builder.build().map(|regex| Engine::General(regex.into())).map_err(cause)
}

/// Leaves out positions, which are those of the translated pattern.
fn cause(error: Error) -> String {
    let text = match error {
        Error::ParseError(_, cause) => cause.to_string(),
        Error::CompileError(cause) => match &*cause {
            CompileError::InnerError(inner) => {
                inner.syntax_error().map_or("it is too large".into(), ToString::to_string)
            }
            other => other.to_string(),
        },
        other => other.to_string(),
    };
    let mut cause = text.lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned();
    cause.get_mut(..1).map(str::make_ascii_lowercase);
    cause
}

/// In `[\w-.]`, the `-` makes no range.
fn is_beside_class(before: &str, after: &str) -> bool {
    ["\\d", "\\D", "\\s", "\\S", "\\w", "\\W"].iter().any(|class| before.ends_with(class) || after.starts_with(class))
}

/// Rewrites the few things that `fancy_regex` reads otherwise.
fn translate(source: &str, is_perl: bool, unicode: bool) -> String {
    let literal = |character: char| match character {
        _ if character.is_ascii_alphanumeric() || (unicode && !character.is_ascii()) => character.to_string(),
        _ => format!("\\x{:02x}", u32::from(character)),
    };
    let (blank, vertical) = if unicode { (r"\t\p{Zs}", r"\n-\r\x85\x{2028}\x{2029}") } else { (r"\t\x20", r"\n-\r") };
    let (mut out, mut rest, mut depth) = (String::new(), source.chars(), 0);
    while let Some(character) = rest.next() {
        match character {
            '\\' => match rest.next() {
                Some('Q') => {
                    let (quoted, after) = rest.as_str().split_once("\\E").unwrap_or((rest.as_str(), ""));
                    out.extend(quoted.chars().map(literal));
                    rest = after.chars();
                }
                Some('0') => {
                    let count = rest.as_str().bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
                    let code = rest.by_ref().take(count).fold(0, |code, digit| code * 8 + (digit as u32 - '0' as u32));
                    out += &format!("\\x{{{code:x}}}");
                }
                Some('c') => out.extend(rest.next().map(|key| literal(char::from(key as u8 % 32)))),
                Some('h') => out += &format!("[{blank}]"),
                Some('H') => out += &format!("[^{blank}]"),
                Some('v') => out += &format!("[{vertical}]"),
                Some('V') => out += &format!("[^{vertical}]"),
                Some('l') if is_perl => out += if unicode { r"\p{Lowercase}" } else { "[[:lower:]]" },
                Some('u') if is_perl => out += if unicode { r"\p{Uppercase}" } else { "[[:upper:]]" },
                Some('`') if is_perl => out += "\\A",
                Some('\'') if is_perl => out += "\\z",
                Some(edge @ ('<' | '>')) if is_perl && depth == 0 => out.extend(['\\', edge]),
                Some(other) if !other.is_ascii_alphanumeric() => out += &literal(other),
                other => out.extend(std::iter::once('\\').chain(other)),
            },
            '[' if unicode
                && let Some((name, class)) =
                    UNICODE_CLASSES.iter().find(|(name, _)| rest.as_str().starts_with(name)) =>
            {
                out += &format!("[{class}]");
                rest = rest.as_str()[name.len()..].chars();
            }
            // In ICU it matches before a last line end too.
            '$' if depth == 0 && !is_perl && !source.contains("(?m") => out += r"(?:$|(?=(?:\r\n|[\n\r])\z))",
            // Perl has no sets within sets, and no operators on them.
            '[' if depth > 0 && is_perl && !rest.as_str().starts_with(':') => out += &literal('['),
            '&' | '~' if depth > 0 && is_perl => out += &literal(character),
            '-' if depth > 0 && ((is_perl && out.ends_with('-')) || is_beside_class(&out, rest.as_str())) => {
                out += &literal('-')
            }
            '[' => {
                depth += 1;
                out.push('[');
                for (first, spelt) in [('^', "^"), (']', "\\x5d")] {
                    if rest.as_str().starts_with(first) {
                        rest.next();
                        out += spelt;
                    }
                }
            }
            ']' if depth > 0 => {
                depth -= 1;
                out.push(']');
            }
            _ if !character.is_ascii() => out += &literal(character),
            _ => out.push(character),
        }
    }
    out
}
