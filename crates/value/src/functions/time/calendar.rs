//! Timestamps as dates and times of day, and back.

use super::zone;
use crate::native::{Library, Stored};
use crate::{Fault, Str, Timestamp, natives};
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use splume_types::Type;

const DAY: i64 = 86_400;

/// `Sys.tm`, which is C's `tm`: months and days of the year count from 0, and years from 1900.
#[derive(Default)]
#[repr(C)]
pub struct Tm {
    pub second: i32,
    pub minute: i32,
    pub hour: i32,
    pub day: i32,
    pub month: i32,
    pub year: i32,
    pub weekday: i32,
    pub day_of_year: i32,
    /// Negative if it is not known.
    pub is_dst: i32,
    pub offset: i32,
    pub zone: Str,
}

// SAFETY: each field has the type and the offset that it has here.
unsafe impl Stored for Tm {
    fn holds(ty: Type) -> bool {
        let [numbers @ .., zone] = ty.fields() else { return false };
        ty.size() == size_of::<Tm>()
            && numbers.len() == 10
            && numbers.iter().enumerate().all(|(index, field)| field.ty == Type::int32() && field.offset == 4 * index)
            && Str::holds(zone.ty)
            && zone.offset == std::mem::offset_of!(Tm, zone)
    }
}

fn out_of_range() -> Fault {
    Fault::new("the time lies outside the years -9999 to 9999, which is all that the calendar covers")
}

fn instant(seconds: i64) -> Result<jiff::Timestamp, Fault> {
    jiff::Timestamp::from_second(seconds).map_err(|_| out_of_range())
}

fn local(time: Timestamp) -> Result<DateTime, Fault> {
    Ok(zone::local()?.to_datetime(instant(time.seconds)?))
}

fn universal(time: Timestamp) -> Result<DateTime, Fault> {
    Ok(Offset::UTC.to_datetime(instant(time.seconds)?))
}

impl Tm {
    pub fn of(time: Timestamp, zone: &TimeZone) -> Result<Tm, Fault> {
        let instant = instant(time.seconds)?;
        let info = zone.to_offset_info(instant);
        let civil = info.offset().to_datetime(instant);
        Ok(Tm {
            second: civil.second().into(),
            minute: civil.minute().into(),
            hour: civil.hour().into(),
            day: civil.day().into(),
            month: i32::from(civil.month()) - 1,
            year: i32::from(civil.year()) - 1900,
            weekday: civil.weekday().to_sunday_zero_offset().into(),
            day_of_year: i32::from(civil.day_of_year()) - 1,
            is_dst: info.dst().is_dst().into(),
            offset: info.offset().seconds(),
            zone: info.abbreviation().into(),
        })
    }

    /// The seconds since 1970 that it would be in UTC. A field that is out of its range carries over to the next.
    fn wall_seconds(&self) -> Result<i64, Fault> {
        let year = i16::try_from(1900 + i64::from(self.year) + i64::from(self.month.div_euclid(12))).ok();
        let first = year.and_then(|year| Date::new(year, self.month.rem_euclid(12) as i8 + 1, 1).ok());
        let start = first.and_then(|first| Offset::UTC.to_timestamp(first.to_datetime(Time::MIN)).ok());
        let parts = [(self.day, DAY), (self.hour, 3600), (self.minute, 60), (self.second, 1)];
        let within: i64 = parts.into_iter().map(|(count, unit)| i64::from(count) * unit).sum();
        Ok(start.ok_or_else(out_of_range)?.as_second() + within - DAY)
    }

    /// As C's `mktime`. A time that occurs twice or never has the offset from before the change, unless `is_dst` says.
    pub fn in_zone(&self, zone: &TimeZone) -> Result<Timestamp, Fault> {
        let wall = self.wall_seconds()?;
        let offset = match zone.to_ambiguous_timestamp(Offset::UTC.to_datetime(instant(wall)?)).offset() {
            AmbiguousOffset::Unambiguous { offset } => offset,
            AmbiguousOffset::Gap { before, .. } | AmbiguousOffset::Fold { before, .. } => before,
        };
        let guess = wall - i64::from(offset.seconds());
        let nearby = (0..=52).flat_map(|weeks| [guess + weeks * 7 * DAY, guess - weeks * 7 * DAY]);
        let mut periods = nearby.take_while(|_| self.is_dst >= 0).flat_map(instant).map(|at| zone.to_offset_info(at));
        let told = periods.find(|period| period.dst().is_dst() == (self.is_dst > 0));
        Ok(whole_seconds(wall - i64::from(told.map_or(offset, |period| period.offset()).seconds())))
    }

    fn to_timestamp(&self, local_by_default: bool) -> Result<Timestamp, Fault> {
        let zone = match &*self.zone {
            b"" if local_by_default => Some(zone::local()?.clone()),
            b"" | b"UTC" | b"GMT" => None,
            // An abbreviation such as `CEST` names no zone, but comes with its offset.
            _ if self.offset != 0 => zone::find(&self.zone),
            name => Some(zone::named(name)?),
        };
        match zone {
            Some(zone) => self.in_zone(&zone),
            None => Ok(whole_seconds(self.wall_seconds()? - i64::from(self.offset))),
        }
    }
}

fn whole_seconds(seconds: i64) -> Timestamp {
    Timestamp { seconds, ..Timestamp::default() }
}

pub const LIBRARY: Library = Library {
    namespace: "spl.time",
    prelude: "",
    natives: natives! {
        /// Splits a timestamp into its date and time in the local zone.
        "public void time(timestamp time, mutable Sys.tm result)"
        fn split_local(time: Timestamp, result: &mut Tm) -> Result<(), Fault> {
            Tm::of(time, zone::local()?).map(|parts| *result = parts)
        }

        /// Splits a timestamp into its date and time in a zone such as `Europe/Oslo`.
        "public void time(timestamp time, rstring zone, mutable Sys.tm result)"
        fn split_in_zone(time: Timestamp, name: &[u8], result: &mut Tm) -> Result<(), Fault> {
            Tm::of(time, &zone::named(name)?).map(|parts| *result = parts)
        }

        /// Splits a timestamp into its date and time in UTC.
        "public void gmtime(timestamp time, mutable Sys.tm result)"
        fn split_universal(time: Timestamp, result: &mut Tm) -> Result<(), Fault> {
            Tm::of(time, &TimeZone::UTC).map(|parts| *result = Tm { zone: "GMT".into(), ..parts })
        }

        /// The timestamp of a date and time in its `zone`, or if that is empty at its `gmtoff`.
        "public timestamp toTimestamp(Sys.tm time)"
        fn join(time: &Tm) -> Result<Timestamp, Fault> {
            time.to_timestamp(false)
        }

        /// The timestamp of a date and time; with `defaultZone`, an empty `zone` means the local one.
        "public timestamp toTimestamp(Sys.tm time, boolean defaultZone)"
        fn join_local(time: &Tm, local_by_default: bool) -> Result<Timestamp, Fault> {
            time.to_timestamp(local_by_default)
        }

        /// The local date and time, as in `Thu Feb 29 13:05:09 2024`.
        "public rstring ctime(timestamp time)"
        fn ctime(time: Timestamp) -> Result<String, Fault> {
            local(time).map(|civil| format!("{} {}", civil.strftime("%a %b %e %H:%M:%S"), civil.year()))
        }

        "<string T> void vetZone(T name)"
        fn vet_zone(name: &[u8]) -> Result<(), Fault> {
            zone::named(name).map(drop)
        }

        /// The year in the local zone.
        "public uint32 year(timestamp time)"
        fn local_year(time: Timestamp) -> Result<u32, Fault> {
            Ok(local(time)?.year() as u32)
        }

        /// The month, from 0 for January, in the local zone.
        "public uint32 month(timestamp time)"
        fn local_month(time: Timestamp) -> Result<u32, Fault> {
            Ok(local(time)?.month() as u32 - 1)
        }

        /// The day of the month, from 1, in the local zone.
        "public uint32 day(timestamp time)"
        fn local_day(time: Timestamp) -> Result<u32, Fault> {
            Ok(local(time)?.day() as u32)
        }

        /// The hour, from 0 to 23, in the local zone.
        "public uint32 hour(timestamp time)"
        fn local_hour(time: Timestamp) -> Result<u32, Fault> {
            Ok(local(time)?.hour() as u32)
        }

        /// The minute in the local zone.
        "public uint32 minute(timestamp time)"
        fn local_minute(time: Timestamp) -> Result<u32, Fault> {
            Ok(local(time)?.minute() as u32)
        }

        /// The second in the local zone.
        "public uint32 second(timestamp time)"
        fn local_second(time: Timestamp) -> Result<u32, Fault> {
            Ok(local(time)?.second() as u32)
        }

        /// The day of the year, from 0, in the local zone.
        "public uint32 dayOfYear(timestamp time)"
        fn local_day_of_year(time: Timestamp) -> Result<u32, Fault> {
            Ok(local(time)?.day_of_year() as u32 - 1)
        }

        /// The day of the week, from 0 for Sunday, in the local zone.
        "public uint32 dayOfWeek(timestamp time)"
        fn local_weekday(time: Timestamp) -> Result<u32, Fault> {
            Ok(local(time)?.weekday().to_sunday_zero_offset() as u32)
        }

        /// The year in UTC.
        "public uint32 gmyear(timestamp time)"
        fn universal_year(time: Timestamp) -> Result<u32, Fault> {
            Ok(universal(time)?.year() as u32)
        }

        /// The month, from 0 for January, in UTC.
        "public uint32 gmmonth(timestamp time)"
        fn universal_month(time: Timestamp) -> Result<u32, Fault> {
            Ok(universal(time)?.month() as u32 - 1)
        }

        /// The day of the month, from 1, in UTC.
        "public uint32 gmday(timestamp time)"
        fn universal_day(time: Timestamp) -> Result<u32, Fault> {
            Ok(universal(time)?.day() as u32)
        }

        /// The hour, from 0 to 23, in UTC.
        "public uint32 gmhour(timestamp time)"
        fn universal_hour(time: Timestamp) -> Result<u32, Fault> {
            Ok(universal(time)?.hour() as u32)
        }

        /// The minute in UTC.
        "public uint32 gmminute(timestamp time)"
        fn universal_minute(time: Timestamp) -> Result<u32, Fault> {
            Ok(universal(time)?.minute() as u32)
        }

        /// The second in UTC.
        "public uint32 gmsecond(timestamp time)"
        fn universal_second(time: Timestamp) -> Result<u32, Fault> {
            Ok(universal(time)?.second() as u32)
        }

        /// The day of the year, from 0, in UTC.
        "public uint32 gmdayOfYear(timestamp time)"
        fn universal_day_of_year(time: Timestamp) -> Result<u32, Fault> {
            Ok(universal(time)?.day_of_year() as u32 - 1)
        }

        /// The day of the week, from 0 for Sunday, in UTC.
        "public uint32 gmdayOfWeek(timestamp time)"
        fn universal_weekday(time: Timestamp) -> Result<u32, Fault> {
            Ok(universal(time)?.weekday().to_sunday_zero_offset() as u32)
        }
    },
};
