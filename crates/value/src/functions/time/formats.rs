//! Dates and times as text. `strftime` and `strptime` are the C library's own, in its `C` locale.

use super::calendar::Tm;
use super::zone;
use crate::functions::c_string;
use crate::native::Library;
use crate::{Fault, Timestamp, natives, text};
use jiff::tz::TimeZone;

/// The layouts of `Sys.TimestampFormat`, in its order. Any byte may stand for a separator.
const LAYOUTS: [&str; 7] = [
    "YYYYMMDDhhmmss",
    "YYYY-MM-DD hh:mm:ss",
    "MM-DD-YYYY hh:mm:ss",
    "DD-MM-YYYY hh:mm:ss",
    "YYYY-MM-DD hh:mm:ss.fff",
    "MM-DD-YYYY hh:mm:ss.fff",
    "DD-MM-YYYY hh:mm:ss.fff",
];
const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/// How much longer than its format the result of `strftime` may be.
const MOST_GROWTH: usize = 1 << 16;

/// In a layout, `Mon` is the name of a month.
fn read_fixed(text: &[u8], layout: &str, zone: &TimeZone) -> Result<Timestamp, Fault> {
    let part = |letters: &str| layout.find(letters).and_then(|at| text.get(at..at + letters.len()));
    let number = |letters: &str| {
        part(letters)
            .map_or(Some(0), |digits| str::from_utf8(digits.trim_ascii()).ok()?.parse::<u16>().ok().map(i32::from))
    };
    let read = || {
        let month = match part("Mon") {
            Some(name) => MONTHS.iter().position(|month| month.as_bytes().eq_ignore_ascii_case(name))? as i32,
            None => number("MM")? - 1,
        };
        let (hour, minute, second) = (number("hh")?, number("mm")?, number("ss")?);
        let parts = Tm {
            year: number("YYYY")? - 1900,
            month,
            day: number("DD")?,
            hour,
            minute,
            second,
            is_dst: -1,
            ..Tm::default()
        };
        Some((parts, number("fff")? as u32))
    };
    let wrong = || Fault::new(format!("\"{}\" is not a time of the form {layout}", text::excerpt(text)));
    let (parts, millis) = read().filter(|_| text.len() == layout.len()).ok_or_else(wrong)?;
    Ok(Timestamp { nanos: millis * 1_000_000, ..parts.in_zone(zone)? })
}

fn read_date_and_time(date: &[u8], time: &[u8], zone: &TimeZone) -> Result<Timestamp, Fault> {
    let padding: &[u8] = if date.len() == "D-Mon-YYYY".len() { b"0" } else { b"" };
    read_fixed(&[padding, date, b" ", time].concat(), "DD-Mon-YYYY hh:mm:ss.fff", zone)
}

fn blank() -> libc::tm {
    // SAFETY: it holds only numbers and a pointer, which may be null.
    unsafe { std::mem::zeroed() }
}

pub const LIBRARY: Library = Library {
    namespace: "spl.time",
    prelude: include_str!("formats.spl"),
    natives: natives! {
        /// A date and time as text, by a format such as `%Y-%m-%d %H:%M`.
        "public rstring strftime(Sys.tm time, rstring format)"
        fn strftime(time: &Tm, format: &[u8]) -> Result<Vec<u8>, Fault> {
            let (mut parts, zone) = (blank(), c_string(&time.zone));
            (parts.tm_sec, parts.tm_min, parts.tm_hour) = (time.second, time.minute, time.hour);
            (parts.tm_mday, parts.tm_mon, parts.tm_year) = (time.day, time.month, time.year);
            (parts.tm_wday, parts.tm_yday, parts.tm_isdst) = (time.weekday, time.day_of_year, time.is_dst);
            (parts.tm_gmtoff, parts.tm_zone) = (time.offset.into(), zone.as_ptr() as _);
            // With a byte in front, a length of 0 can only mean that the room was too small.
            let marked = c_string(&[b" ", format].concat());
            for growth in [128, MOST_GROWTH] {
                let mut out = vec![0u8; format.len() + growth];
                // SAFETY: it writes within the room it is told of, and both strings end in zero.
                let length = unsafe { libc::strftime(out.as_mut_ptr().cast(), out.len(), marked.as_ptr(), &parts) };
                if length > 0 {
                    out.truncate(length);
                    out.remove(0);
                    return Ok(out);
                }
            }
            Err(Fault::new(format!("the format \"{}\" makes over {MOST_GROWTH} bytes", text::excerpt(format))))
        }

        /// Reads a date and time by a format, and sets `used` to the number of bytes read, or to 0 if they do not fit it.
        "public void strptime(rstring text, rstring format, mutable Sys.tm result, mutable uint32 used)"
        fn strptime(text: &[u8], format: &[u8], result: &mut Tm, used: &mut u32) {
            let (mut parts, text, format) = (blank(), c_string(text), c_string(format));
            // SAFETY: both strings end in zero.
            let end = unsafe { libc::strptime(text.as_ptr(), format.as_ptr(), &mut parts) };
            *used = end.addr().saturating_sub(text.as_ptr().addr()) as u32;
            if !end.is_null() {
                *result = Tm {
                    second: parts.tm_sec,
                    minute: parts.tm_min,
                    hour: parts.tm_hour,
                    day: parts.tm_mday,
                    month: parts.tm_mon,
                    year: parts.tm_year,
                    weekday: parts.tm_wday,
                    day_of_year: parts.tm_yday,
                    is_dst: -1,
                    offset: parts.tm_gmtoff as i32,
                    ..Tm::default()
                };
            }
        }

        /// Reads a local time in one of the fixed formats, with any separators.
        "<string T> public timestamp toTimestamp(Sys.TimestampFormat format, T text)"
        fn read_local(format: u32, text: &[u8]) -> Result<Timestamp, Fault> {
            read_fixed(text, LAYOUTS[format as usize], zone::local()?)
        }

        /// Reads a time of a zone in one of the fixed formats, with any separators.
        "<string T> public timestamp toTimestamp(Sys.TimestampFormat format, T text, T zone)"
        fn read_in_zone(format: u32, text: &[u8], name: &[u8]) -> Result<Timestamp, Fault> {
            read_fixed(text, LAYOUTS[format as usize], &zone::named(name)?)
        }

        /// Reads a local date such as `29-FEB-2024` and a time such as `13:05:09.250`; months are English in any case.
        "<string T> public timestamp timeStringToTimestamp(T date, T time, boolean useLocaleMonth)"
        fn read_named_month(date: &[u8], time: &[u8], _locale: bool) -> Result<Timestamp, Fault> {
            read_date_and_time(date, time, zone::local()?)
        }

        /// Reads a date such as `29-FEB-2024` and a time such as `13:05:09.250` of a zone.
        "<string T> public timestamp timeStringToTimestamp(T date, T time, T zone, boolean useLocaleMonth)"
        fn read_named_month_in_zone(date: &[u8], time: &[u8], name: &[u8], _locale: bool) -> Result<Timestamp, Fault> {
            read_date_and_time(date, time, &zone::named(name)?)
        }
    },
};
