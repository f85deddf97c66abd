//! Kubernetes' resource quantities, such as `500m`, `1.5Gi` and `2e3`.

use std::{fmt, str::FromStr};

use super::ParseError;

/// How many of the smallest unit make one.
const ONE: i128 = 1_000_000_000;

/// A quantity, in billionths. Kubernetes rounds anything finer up to that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(i128);

impl Quantity {
    /// The value, if it is a whole number that fits.
    pub fn as_integer(self) -> Option<i64> {
        (self.0 % ONE == 0).then(|| (self.0 / ONE).try_into().ok())?
    }

    pub fn as_float(self) -> f64 {
        self.0 as f64 / ONE as f64
    }

    pub fn signum(self) -> i128 {
        self.0.signum()
    }

    pub fn checked_add(self, other: Self) -> Option<Self> {
        self.0.checked_add(other.0).map(Self)
    }

    pub fn checked_sub(self, other: Self) -> Option<Self> {
        self.0.checked_sub(other.0).map(Self)
    }

    fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.');
        let (number, suffix) = unsigned.split_at(end.unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|one| *one == suffix);
        let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
        let exponent = match (binary, decimal.iter().position(|one| *one == suffix)) {
            (Some(_), _) => 0,
            (_, Some(index)) => 3 * i32::try_from(index).ok()? - 9,
            _ => suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?.into(),
        };
        let digits = digits.checked_mul(binary.map_or(1, |index| 1 << (10 * (index + 1))))?;
        let shift = exponent + 9 - i32::try_from(fraction.len()).ok()?;
        let scale = 10_u128.checked_pow(shift.unsigned_abs())?;
        let size = if shift < 0 { digits.div_ceil(scale) } else { digits.checked_mul(scale)? };
        let size = i128::try_from(size).ok()?;
        Some(Self(if text.starts_with('-') { -size } else { size }))
    }
}

impl From<i64> for Quantity {
    fn from(whole: i64) -> Self {
        Self(i128::from(whole) * ONE)
    }
}

impl FromStr for Quantity {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let why = || format!("`{text}` is not a quantity, such as 500m or 2Gi");
        Self::parse(text).ok_or_else(|| ParseError::new(why()))
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(ONE, ""), (1_000_000, "m"), (1_000, "u")];
        let (size, unit) =
            units.into_iter().find(|(size, _)| self.0 % size == 0).unwrap_or((1, "n"));
        write!(f, "{}{unit}", self.0 / size)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::Quantity;

    #[rstest]
    #[case("1.5Gi", Some("1610612736"))]
    #[case("0.5", Some("500m"))]
    #[case("-.25k", Some("-250"))]
    #[case("+2e3", Some("2000"))]
    #[case("1E", Some("1000000000000000000"))]
    #[case("1E-2", Some("10m"))]
    #[case("0.1n", Some("1n"))]
    #[case("1K", None)]
    #[case("Mi", None)]
    #[case("1.2.3", None)]
    #[case("1e999", None)]
    fn parses(#[case] text: &str, #[case] value: Option<&str>) {
        assert_eq!(text.parse::<Quantity>().ok().map(|one| one.to_string()).as_deref(), value);
    }
}
