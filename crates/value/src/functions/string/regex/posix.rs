//! POSIX extended regular expressions over bytes, with GNU's additions: their syntax, and the longest match.

use super::{BACKTRACKS, Engine, Groups};
use fancy_regex::{BytesMode, RegexBuilder};
use regex_automata::util::{captures::Captures, syntax};
use regex_automata::{Anchored, Input, MatchKind, meta};

const CLASSES: [&str; 12] =
    ["alnum", "alpha", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper", "xdigit"];
const MOST_REPEATS: u32 = 32_767;
const DEEPEST: usize = 200;

/// Finds the leftmost longest match in linear time. The match that Perl would prefer starts at the same place, and
/// is mostly the same one; a second automaton says whether a longer one starts there.
pub struct Longest {
    first: (meta::Regex, meta::Cache, Captures),
    longest: (meta::Regex, meta::Cache, Captures),
}

impl Longest {
    pub fn search(&mut self, text: &[u8], from: usize, groups: &mut Groups) {
        let (regex, cache, first) = &mut self.first;
        regex.search_captures_with(cache, &Input::new(text).range(from..), first);
        let Some(found) = first.get_match() else { return };
        let (regex, cache, longest) = &mut self.longest;
        let there = Input::new(text).range(found.start()..).anchored(Anchored::Yes);
        let end = (found.end() < text.len()).then(|| regex.search_half_with(cache, &there)).flatten();
        let captures = match end.map(|end| end.offset()).filter(|end| *end > found.end()) {
            Some(end) => {
                regex.search_captures_with(cache, &there.range(found.start()..end), longest);
                longest
            }
            None => first,
        };
        groups.extend(captures.iter().map(|group| group.map(|span| span.range())));
    }
}

pub fn compile(source: &[u8]) -> Result<Engine, String> {
    let mut translation = Translation { rest: source, ..Translation::default() };
    translation.run()?;
    if translation.refers_back {
        let mut builder = RegexBuilder::new(&translation.out);
        builder.bytes_mode(BytesMode::Ascii).dot_matches_new_line(true).leftmost_longest(true);
        let regex = builder.backtrack_limit(BACKTRACKS).build().map_err(|error| error.to_string())?;
        return Ok(Engine::General(regex.into()));
    }
    let build = |kind| {
        let syntax = syntax::Config::new().unicode(false).utf8(false).dot_matches_new_line(true).nest_limit(1000);
        let config = meta::Config::new().match_kind(kind).utf8_empty(false);
        let built = meta::Builder::new().syntax(syntax).configure(config).build(&translation.out);
        let regex = built.map_err(|_| "it is too large")?;
        let (cache, captures) = (regex.create_cache(), regex.create_captures());
        Ok::<_, &str>((regex, cache, captures))
    };
    Ok(Engine::Longest(Longest { first: build(MatchKind::LeftmostFirst)?, longest: build(MatchKind::All)? }.into()))
}

/// Rewrites a pattern in the syntax of the `regex` crate.
#[derive(Default)]
struct Translation<'a> {
    rest: &'a [u8],
    out: String,
    /// Where in `out` the thing that a repetition would repeat starts, and how often it has been repeated already.
    atom: Option<(usize, usize)>,
    /// Where each open group starts.
    open: Vec<usize>,
    groups: usize,
    refers_back: bool,
}

impl Translation<'_> {
    fn next(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.rest.first() == Some(&byte) && self.next().is_some()
    }

    fn literal(&mut self, byte: u8) {
        self.out += &if byte.is_ascii_alphanumeric() { char::from(byte).into() } else { format!("\\x{byte:02x}") };
    }

    /// Writes something that cannot be repeated.
    fn mark(&mut self, text: &str) {
        self.out += text;
        self.atom = None;
    }

    fn run(&mut self) -> Result<(), String> {
        while let Some(byte) = self.next() {
            let before = self.atom.replace((self.out.len(), 0));
            match byte {
                b'*' | b'+' | b'?' | b'{' => self.repeat(byte, before)?,
                b'(' if self.open.len() == DEEPEST => return Err("it is nested too deeply".into()),
                b'(' => {
                    self.open.push(self.out.len());
                    self.groups += 1;
                    self.mark("(");
                }
                b')' if !self.open.is_empty() => {
                    self.atom = self.open.pop().map(|start| (start, 0));
                    self.out.push(')');
                }
                b'|' | b'^' | b'$' => self.mark(char::from(byte).encode_utf8(&mut [0])),
                b'.' => self.out.push('.'),
                b'[' => self.bracket()?,
                b'\\' => self.escape()?,
                _ => self.literal(byte),
            }
        }
        if self.open.is_empty() { Ok(()) } else { Err("a `(` is not closed".into()) }
    }

    fn repeat(&mut self, byte: u8, atom: Option<(usize, usize)>) -> Result<(), String> {
        let Some((start, repeats)) = atom else {
            let is_perl = byte == b'?' && self.out.ends_with('(');
            let hint = if is_perl { "; only the `Perl` functions know `(?`" } else { "" };
            return Err(format!("`{}` has nothing to repeat{hint}", char::from(byte)));
        };
        // `a+?` repeats a repetition, and is not lazy.
        if repeats == DEEPEST {
            return Err("it is nested too deeply".into());
        } else if repeats > 0 {
            self.out.insert_str(start, "(?:");
            self.out.push(')');
        }
        self.atom = Some((start, repeats + 1));
        if byte != b'{' {
            self.out.push(byte.into());
            return Ok(());
        }
        let least = self.count();
        let most = if self.eat(b',') { self.count() } else { Some(least.ok_or(BAD_COUNT)?) };
        let least = least.unwrap_or(0);
        if !self.eat(b'}') || most.is_some_and(|most| most < least) {
            return Err(BAD_COUNT.into());
        } else if most.unwrap_or(least) > MOST_REPEATS {
            return Err(format!("a count cannot be over {MOST_REPEATS}"));
        }
        self.out += &format!("{{{least},{}}}", most.map(|most| most.to_string()).unwrap_or_default());
        Ok(())
    }

    fn count(&mut self) -> Option<u32> {
        let digits = self.rest.split_off(..self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count())?;
        digits
            .iter()
            .map(|digit| u32::from(digit - b'0'))
            .reduce(|sum, digit| sum.saturating_mul(10).saturating_add(digit))
    }

    fn escape(&mut self) -> Result<(), String> {
        match self.next().ok_or("it ends with a backslash")? {
            class @ (b'w' | b'W' | b's' | b'S') => self.out.extend(['\\', class.into()]),
            edge @ (b'b' | b'B' | b'<' | b'>') => self.mark(&format!("\\{}", char::from(edge))),
            b'`' => self.mark("^"),
            b'\'' => self.mark("$"),
            digit @ b'1'..=b'9' if usize::from(digit - b'0') > self.groups => {
                return Err(format!("there is no group {} to refer back to", char::from(digit)));
            }
            digit @ b'1'..=b'9' => {
                self.refers_back = true;
                self.out += &format!("(?:\\{})", char::from(digit));
            }
            other => self.literal(other),
        }
        Ok(())
    }

    /// Inside brackets a backslash is itself, and so is a `]` that comes first.
    fn bracket(&mut self) -> Result<(), String> {
        let opening = if self.eat(b'^') { "[^" } else { "[" };
        self.out += opening;
        loop {
            if let Some(name) = self.enclosed(b':')? {
                let name = CLASSES.iter().find(|class| class.as_bytes() == name).ok_or("it names an unknown class")?;
                self.out += &format!("[:{name}:]");
            } else {
                let low = self.member()?;
                self.literal(low);
                if matches!(self.rest, [b'-', next, ..] if *next != b']') && self.eat(b'-') {
                    let high = Some(self.member()?).filter(|high| low <= *high).ok_or("a range runs backwards")?;
                    self.out.push('-');
                    self.literal(high);
                }
            }
            if self.eat(b']') {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    /// One byte, which may be written `[.x.]` or `[=x=]`.
    fn member(&mut self) -> Result<u8, String> {
        let kind = if self.rest.starts_with(b"[=") { b'=' } else { b'.' };
        match self.enclosed(kind)?.as_deref() {
            Some([byte]) => Ok(*byte),
            Some(_) => Err("`[.` and `[=` take one character".into()),
            None => Ok(self.next().ok_or(OPEN_BRACKET)?),
        }
    }

    /// What stands between `[:` and `:]`, or the like, if that comes next.
    fn enclosed(&mut self, kind: u8) -> Result<Option<Vec<u8>>, String> {
        let Some(inside) = self.rest.strip_prefix(&[b'[', kind]) else { return Ok(None) };
        let end = inside.windows(2).position(|pair| pair == [kind, b']']).ok_or(OPEN_BRACKET)?;
        self.rest = &inside[end + 2..];
        Ok(Some(inside[..end].to_vec()))
    }
}

const BAD_COUNT: &str = "a `{` must start a count such as `{2}` or `{2,5}`; the character itself is `[{]`";
const OPEN_BRACKET: &str = "a `[` is not closed";

/// The GNU C library is the reference for which patterns are valid, and for what they match.
#[cfg(all(test, target_env = "gnu"))]
mod tests {
    use super::super::{Dialect, Pattern};
    use std::ffi::CString;
    use std::ops::Range;

    /// `None` if the pattern is refused.
    fn by_libc(pattern: &str, text: &str) -> Option<Option<Range<usize>>> {
        let (pattern, text) = (CString::new(pattern).unwrap(), CString::new(text).unwrap());
        let mut found = libc::regmatch_t { rm_so: 0, rm_eo: 0 };
        // SAFETY: both strings end in zero, and the regex is used only once compiled, and then freed.
        unsafe {
            let mut regex = std::mem::zeroed();
            (libc::regcomp(&mut regex, pattern.as_ptr(), libc::REG_EXTENDED) == 0).then_some(())?;
            let status = libc::regexec(&regex, text.as_ptr(), 1, &mut found, 0);
            libc::regfree(&mut regex);
            Some((status == 0).then_some(found.rm_so as usize..found.rm_eo as usize))
        }
    }

    #[test]
    fn generated_patterns_match_what_the_c_library_matches() {
        const PARTS: [&str; 24] = [
            "a",
            "b",
            "ab",
            "c",
            "a",
            "|",
            "|",
            "(",
            ")",
            "(a|ab)",
            "(b|bc|)",
            "*",
            "+",
            "?",
            "{2}",
            "{,2}",
            ".",
            "[^a]",
            "[]a]",
            "[\\b]",
            "[a-]",
            "[[:alpha:]]",
            "\\w",
            "\\d",
        ];
        let mut seed = 1u64;
        let mut below = |limit: usize| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) as usize % limit
        };
        for _ in 0..3000 {
            let pattern: String = (0..1 + below(6)).map(|_| PARTS[below(PARTS.len())]).collect();
            let mut ours = Pattern::new(Dialect::Posix, pattern.as_bytes()).ok();
            for _ in 0..4 {
                let text: String = (0..below(8)).map(|_| char::from(b"aaabbbcd]\\-"[below(11)])).collect();
                let found = ours.as_mut().map(|ours| ours.search(text.as_bytes(), 0).unwrap());
                assert_eq!(found, by_libc(&pattern, &text), "{pattern} on {text}");
            }
        }
    }
}
