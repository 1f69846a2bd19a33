//! Versions of toolkits, and the ranges of them that a dependency accepts.

use std::ops::{Bound, RangeBounds};

/// Up to three numbers and then a qualifier, as in `1.4.3.beta`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version([u64; 3], String);

impl Version {
    pub fn parse(text: &str) -> Option<Version> {
        let (mut parts, mut numbers) = (text.trim().splitn(4, '.'), [0; 3]);
        for (number, part) in numbers.iter_mut().zip(&mut parts) {
            *number = part.parse().ok()?;
        }
        Some(Version(numbers, parts.next().unwrap_or_default().into()))
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Version([major, minor, patch], qualifier) = self;
        write!(f, "{major}.{minor}.{patch}{}{qualifier}", if qualifier.is_empty() { "" } else { "." })
    }
}

/// An interval such as `[1.0,2.0)`, or one version, which means that or any later.
#[derive(Clone)]
pub struct Range(Bound<Version>, Bound<Version>);

impl Range {
    pub fn parse(text: &str) -> Option<Range> {
        let Some((low, high)) = text.trim().split_once(',') else {
            return Some(Range(Bound::Included(Version::parse(text)?), Bound::Unbounded));
        };
        let bound = |closed: Option<&str>, open: Option<&str>| match closed {
            Some(closed) => Version::parse(closed).map(Bound::Included),
            None => Version::parse(open?).map(Bound::Excluded),
        };
        let low = bound(low.strip_prefix('['), low.strip_prefix('('))?;
        Some(Range(low, bound(high.strip_suffix(']'), high.strip_suffix(')'))?))
    }

    pub fn contains(&self, version: &Version) -> bool {
        (self.0.as_ref(), self.1.as_ref()).contains(version)
    }
}

#[cfg(test)]
mod tests {
    use super::{Range, Version};

    #[test]
    fn a_range_keeps_to_its_brackets() {
        let accepts = |range, version| Range::parse(range).unwrap().contains(&Version::parse(version).unwrap());
        assert!(accepts("[1.0,2)", "1") && accepts("[1.0, 2.0]", "2.0.0") && accepts("1.9", "1.10.0.beta"));
        assert!(!accepts("(1.0,2)", "1") && !accepts("[1.0,2)", "2") && !accepts("1.4.3.b", "1.4.3.a"));
        assert!(["", "one", "[1,2", "1,2)"].into_iter().all(|text| Range::parse(text).is_none()));
    }
}
