//! Instants, lengths of time, and the scale by which a sandbox shortens them.

use std::{fmt, str::FromStr, time::Duration};

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::ParseError;

/// An instant, in UTC.
pub type Time = DateTime<Utc>;

/// Reads an RFC 3339 time.
pub fn parse_time(text: &str) -> Option<Time> {
    DateTime::parse_from_rfc3339(text).ok().map(|time| time.to_utc())
}

/// A length of time as people write it: `90s`, `1h30m`. At most a year, so that adding one to
/// a time cannot overflow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct HumanDuration(Duration);

impl HumanDuration {
    pub const ZERO: Self = Self::seconds(0);
    /// The longest that can be written: a year.
    const LONGEST: Self = Self::minutes(366 * 24 * 60);

    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    pub const fn millis(millis: u64) -> Self {
        Self(Duration::from_millis(millis))
    }

    /// Multiplies it, up to a year.
    pub fn times(self, count: u32) -> Self {
        Self(self.0.saturating_mul(count)).min(Self::LONGEST)
    }

    pub const fn minutes(minutes: u64) -> Self {
        Self::seconds(minutes * 60)
    }

    /// The time between two instants, rounded down to what is worth reading.
    pub fn between(start: Time, end: Time) -> Self {
        let exact = (end - start).to_std().unwrap_or_default();
        match exact.as_secs() {
            0 => Self(Duration::from_millis(exact.subsec_millis().into())),
            seconds @ ..3600 => Self::seconds(seconds),
            seconds => Self::minutes(seconds / 60),
        }
    }

    /// A number of seconds, rounded to what is worth reading.
    pub fn about(seconds: f64) -> Self {
        match seconds {
            ..0.95 => Self::millis((seconds * 1000.0).round() as u64),
            ..3600.0 => Self::seconds(seconds.round() as u64),
            _ => Self::minutes((seconds / 60.0).round() as u64),
        }
    }

    pub fn duration(self) -> Duration {
        self.0
    }

    pub fn delta(self) -> TimeDelta {
        TimeDelta::from_std(self.0).unwrap_or_default()
    }
}

impl FromStr for HumanDuration {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let text = text.trim();
        if text.parse::<f64>().is_ok() {
            return Err(ParseError::new(format!(
                "`{text}` has no unit; write {text}s, {text}m or {text}h"
            )));
        }
        // To humantime, `M` is a month.
        if text.contains(char::is_uppercase) {
            // ISO 8601 writes half an hour as PT30M.
            let meant = text.strip_prefix("PT").unwrap_or(text).to_lowercase();
            let meant = if humantime::parse_duration(&meant).is_ok() { &*meant } else { "1h30m" };
            return Err(ParseError::new(format!("units of time are lower case; write `{meant}`")));
        }
        match humantime::parse_duration(text).map(Self) {
            Ok(length) if length <= Self::LONGEST => Ok(length),
            Ok(_) => Err(ParseError::new(format!("`{text}` is over a year; write a shorter time"))),
            Err(_) => Err(ParseError::new(format!(
                "`{text}` is not a length of time; write one like 90s or 1h30m"
            ))),
        }
    }
}

impl fmt::Display for HumanDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.as_secs();
        let days = if seconds >= 48 * 3600 { seconds / 86_400 } else { 0 };
        let parts = [
            (days, "d"),
            (seconds / 3600 - days * 24, "h"),
            (seconds / 60 % 60, "m"),
            (seconds % 60, "s"),
            (self.0.subsec_millis().into(), "ms"),
        ];
        if parts.iter().all(|(count, _)| *count == 0) {
            return f.write_str("0s");
        }
        parts
            .iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, unit)| write!(f, "{count}{unit}"))
    }
}

super::text_serde!(HumanDuration);

/// How a provider shortens the lengths of time that suites and rules write for real clusters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimeScale {
    pub factor: u32,
    pub floor: HumanDuration,
}

impl TimeScale {
    /// The scale that shortens nothing.
    pub const REAL: Self = Self { factor: 1, floor: HumanDuration::ZERO };

    /// Divides by the factor, down to the floor. A time already under the floor is kept.
    pub fn apply(self, length: HumanDuration) -> HumanDuration {
        let millis = (length.0 / self.factor.max(1)).as_millis();
        let shortened = HumanDuration(Duration::from_millis(millis.try_into().unwrap_or(u64::MAX)));
        shortened.max(self.floor).min(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case("90s", "1m30s")]
    #[case("1h30m", "1h30m")]
    #[case("1h 30m", "1h30m")]
    #[case("250ms", "250ms")]
    #[case("0s", "0s")]
    fn round_trips(#[case] length: HumanDuration, #[case] text: &str) {
        assert_eq!(length.to_string(), text);
        assert_eq!(text.parse(), Ok(length));
    }

    #[rstest]
    #[case("90", "no unit")]
    #[case("5M", "lower case")]
    #[case("soon", "not a length of time")]
    #[case("900years", "over a year")]
    fn explains(#[case] text: &str, #[case] why: &str) {
        assert!(text.parse::<HumanDuration>().unwrap_err().to_string().contains(why));
    }

    #[rstest]
    #[case("90m", "45s")]
    #[case("2m", "10s")]
    #[case("3s", "3s")]
    fn scales_down_to_the_floor_and_never_up(
        #[case] written: HumanDuration,
        #[case] used: HumanDuration,
    ) {
        let scale = TimeScale { factor: 120, floor: HumanDuration::seconds(10) };
        assert_eq!(scale.apply(written), used);
        assert_eq!(TimeScale::REAL.apply(written), written);
    }
}
