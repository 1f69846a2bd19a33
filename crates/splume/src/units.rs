//! Times and sizes as people write them in flags.

use std::time::Duration;

/// A positive number, times the factor of the unit after it.
fn quantity(text: &str, factor: impl Fn(&str) -> Option<f64>) -> Option<f64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let amount = number.trim().parse::<f64>().ok()? * factor(&text[number.len()..].to_lowercase())?;
    (amount > 0.0).then_some(amount)
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("min", 60.0), ("h", 3600.0)];
    let seconds = quantity(text, |unit| units.iter().find(|(name, _)| *name == unit).map(|(_, factor)| *factor));
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("write a number over zero with ms, s, m or h, such as 100ms")
}

pub fn bytes(text: &str) -> Result<u64, &'static str> {
    let power = |unit: &str| {
        ["", "k", "m", "g", "t"]
            .iter()
            .position(|prefix| ["", "b", "ib"].iter().any(|end| unit == format!("{prefix}{end}")))
    };
    let bytes = quantity(text, |unit| power(unit).map(|power| 1024f64.powi(power as i32)));
    bytes.map(|bytes| bytes as u64).ok_or("write a number over zero with K, M, G or T, such as 512M")
}
