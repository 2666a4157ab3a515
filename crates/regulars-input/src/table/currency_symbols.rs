//! Currency symbols in amounts and column names.

use compact_str::CompactString;
use regulars_core::customer::Currency;

/// Symbols and the currencies that use them. U+FFFD is a symbol that was not valid UTF-8.
#[rustfmt::skip]
const CURRENCY_SYMBOLS: &[(&str, &[&str])] = &[
    ("$", &["USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD", "MXN", "ARS", "CLP", "COP", "UYU"]),
    ("US$", &["USD"]), ("C$", &["CAD"]), ("CA$", &["CAD"]), ("A$", &["AUD"]), ("AU$", &["AUD"]),
    ("NZ$", &["NZD"]), ("S$", &["SGD"]), ("HK$", &["HKD"]), ("NT$", &["TWD"]), ("MX$", &["MXN"]),
    ("R$", &["BRL"]), ("€", &["EUR"]), ("£", &["GBP", "EGP"]), ("¥", &["JPY", "CNY"]),
    ("￥", &["JPY", "CNY"]), ("円", &["JPY"]), ("元", &["CNY", "TWD"]), ("₹", &["INR"]),
    ("Rs", &["INR", "PKR", "LKR", "NPR"]), ("₩", &["KRW"]), ("₽", &["RUB"]), ("₺", &["TRY"]),
    ("₪", &["ILS"]), ("₫", &["VND"]), ("₱", &["PHP"]), ("₦", &["NGN"]), ("₴", &["UAH"]),
    ("฿", &["THB"]), ("kr", &["SEK", "NOK", "DKK", "ISK"]), ("zł", &["PLN"]), ("Kč", &["CZK"]),
    ("Ft", &["HUF"]), ("lei", &["RON"]), ("Fr", &["CHF"]), ("R", &["ZAR"]), ("RM", &["MYR"]),
    ("Rp", &["IDR"]), ("\u{fffd}", &[]),
];

fn find_symbol_currencies(symbol: &str) -> Option<&'static [&'static str]> {
    CURRENCY_SYMBOLS.iter().find(|(known, _)| *known == symbol).map(|&(_, codes)| codes)
}

pub fn is_currency_symbol(text: &str) -> bool {
    text.len() == 3 && text.bytes().all(|byte| byte.is_ascii_uppercase())
        || find_symbol_currencies(text).is_some()
}

pub fn symbol_matches_currency(symbol: &str, currency: Currency) -> bool {
    let code = CompactString::from(currency);
    code == symbol
        || find_symbol_currencies(symbol)
            .is_some_and(|codes| codes.is_empty() || codes.contains(&&*code))
}
