//! Timestamps in ISO 8601.

use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use splume_value::text::{Reader, excerpt};
use splume_value::{Mut, Value};

/// `YYYY-MM-DD`, and perhaps a time and a zone. Without a zone it is local time.
pub(super) fn read(text: &[u8], mut place: Mut) -> Result<(), String> {
    let shown = || excerpt(text);
    let (date, [hour, minute, second], nanos, offset) = parts(&mut Reader::new(text)).ok_or_else(|| {
        format!("expected a timestamp such as `2024-03-04T10:15:30Z` or `(1709547330,0,0)`, found `{}`", shown())
    })?;
    let missing = || format!("there is no such time as `{}`", shown());
    let time = DateTime::new(date[0] as i16, date[1] as i8, date[2] as i8, hour as i8, minute as i8, second as i8, 0);
    let time = time.map_err(|_| missing())?;
    let offset = match offset {
        Some(seconds) => Offset::from_seconds(seconds).map_err(|_| missing())?,
        None => match TimeZone::system().to_ambiguous_timestamp(time).offset() {
            AmbiguousOffset::Unambiguous { offset } => offset,
            AmbiguousOffset::Gap { .. } => return Err(missing() + " in the local time zone"),
            AmbiguousOffset::Fold { .. } => {
                return Err(format!("`{}` occurs twice in the local time zone, so it needs an offset", shown()));
            }
        },
    };
    let seconds = time.duration_since(jiff::civil::date(1970, 1, 1).into()).as_secs() - i64::from(offset.seconds());
    place.reborrow().field(0).set(&Value::Int(seconds));
    place.field(1).set(&Value::Int(nanos.into()));
    Ok(())
}

fn take(reader: &mut Reader, choices: &[u8]) -> Option<u8> {
    reader.peek().filter(|byte| choices.contains(byte)).inspect(|_| reader.at += 1)
}

fn digits(reader: &mut Reader, count: usize) -> Option<i32> {
    (0..count).try_fold(0, |number, _| Some(10 * number + i32::from(take(reader, b"0123456789")? - b'0')))
}

fn after(reader: &mut Reader, mark: u8) -> Option<i32> {
    take(reader, &[mark]).and_then(|_| digits(reader, 2))
}

/// The date, the time, its nanoseconds, and the seconds of its offset.
type Parts = ([i32; 3], [i32; 3], i32, Option<i32>);

fn parts(reader: &mut Reader) -> Option<Parts> {
    let date = [digits(reader, 4)?, after(reader, b'-')?, after(reader, b'-')?];
    let (mut time, mut nanos, mut offset) = ([0; 3], 0, None);
    if take(reader, b"Tt ").is_some() {
        time = [digits(reader, 2)?, after(reader, b':')?, 0];
        if reader.peek() == Some(b':') {
            time[2] = after(reader, b':')?;
            if take(reader, b".").is_some() {
                let count = reader.rest().iter().take(9).take_while(|byte| byte.is_ascii_digit()).count().max(1);
                nanos = digits(reader, count)? * 10i32.pow(9 - count as u32);
            }
        }
        offset = match take(reader, b"Zz+-") {
            Some(sign @ (b'+' | b'-')) => {
                let hours = digits(reader, 2).filter(|hours| *hours < 24)?;
                let has_minutes = take(reader, b":").is_some() || reader.peek().is_some();
                let minutes = if has_minutes { digits(reader, 2).filter(|minutes| *minutes < 60)? } else { 0 };
                Some((hours * 3600 + minutes * 60) * if sign == b'-' { -1 } else { 1 })
            }
            zulu => zulu.map(|_| 0),
        };
    }
    reader.rest().is_empty().then_some((date, time, nanos, offset))
}
