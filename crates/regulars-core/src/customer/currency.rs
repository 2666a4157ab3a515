//! Currency codes.

use std::fmt;
use std::str::FromStr;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

/// A three-letter currency code, in upper case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "CompactString", into = "CompactString")]
pub struct Currency([u8; 3]);

/// Text that is not three ASCII letters.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0:?} is not a currency code such as USD")]
pub struct ParseCurrencyError(String);

impl Currency {
    /// Returns the code.
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("a currency code is ASCII")
    }
}

impl FromStr for Currency {
    type Err = ParseCurrencyError;
    fn from_str(code: &str) -> Result<Currency, ParseCurrencyError> {
        match <[u8; 3]>::try_from(code.as_bytes()) {
            Ok(letters) if letters.iter().all(u8::is_ascii_alphabetic) => {
                Ok(Currency(letters.map(|letter| letter.to_ascii_uppercase())))
            }
            _ => Err(ParseCurrencyError(code.into())),
        }
    }
}

impl TryFrom<CompactString> for Currency {
    type Error = ParseCurrencyError;
    fn try_from(code: CompactString) -> Result<Currency, ParseCurrencyError> {
        code.parse()
    }
}

impl From<Currency> for CompactString {
    fn from(currency: Currency) -> CompactString {
        currency.as_str().into()
    }
}

impl fmt::Display for Currency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
