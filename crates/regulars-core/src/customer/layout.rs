//! The bytes of one row of a ledger. Part of the stored format.
//!
//! A row is the day (2 bytes) and the amount (4 or 8); then, if present, the id's hash (6) with the
//! record's timestamp (6) and offset (4); `updated_at` (6); and the location (4). All little-endian.

use std::num::{NonZeroU32, NonZeroU64};

use super::{Day, Location, Money, Purchase, PurchaseId, PurchaseKind, PurchaseVersion};

/// Bit flags that select the columns of a ledger's rows.
#[derive(Clone, Copy)]
pub struct RowLayout(pub u8);

const ID: u8 = 1;
const UPDATED_AT: u8 = 2;
const LOCATION: u8 = 4;
const SHORT_AMOUNT: u8 = 8;

impl RowLayout {
    pub const NARROWEST: RowLayout = RowLayout(SHORT_AMOUNT);

    /// Returns this layout with any additional columns or width that `purchase` requires.
    #[inline]
    pub fn widen_for(self, purchase: &Purchase) -> RowLayout {
        let flag = |applies: bool, flag: u8| if applies { flag } else { 0 };
        let needs_long_amount = matches!(purchase.kind,
            PurchaseKind::Amount(amount) if amount.0.unsigned_abs() >= i32::MAX as u64);
        RowLayout(
            self.0 & !flag(needs_long_amount, SHORT_AMOUNT)
                | flag(purchase.id.is_some(), ID)
                | flag(purchase.version.updated_at != 0, UPDATED_AT)
                | flag(purchase.location.is_some(), LOCATION),
        )
    }

    pub fn is_known(self) -> bool {
        self.0 <= ID | UPDATED_AT | LOCATION | SHORT_AMOUNT
            && (self.has_flag(ID) || !self.has_flag(UPDATED_AT))
    }

    #[inline]
    pub fn row_width(self) -> usize {
        let column = |flag, bytes| if self.has_flag(flag) { bytes } else { 0 };
        self.id_offset() + column(ID, 16) + column(UPDATED_AT, 6) + column(LOCATION, 4)
    }

    /// Inserts a row after the last row whose day is not later than `purchase.day`.
    #[inline]
    pub fn insert_row(self, purchase: &Purchase, rows: &mut Vec<u8>) {
        let width = self.row_width();
        let later_row_count =
            rows.rchunks_exact(width).take_while(|row| read_day(row) > purchase.day).count();
        let insert_offset = rows.len() - later_row_count * width;
        rows.reserve_exact(width);
        self.encode_row(purchase, rows);
        if later_row_count > 0 {
            rows[insert_offset..].rotate_right(width);
        }
    }

    #[inline]
    pub fn encode_row(self, purchase: &Purchase, bytes: &mut Vec<u8>) {
        let amount = match purchase.kind {
            PurchaseKind::Amount(amount) => amount.0,
            PurchaseKind::Unpriced => self.min_amount(),
            PurchaseKind::Cancelled => self.min_amount() + 1,
        };
        write_uint::<2>(bytes, purchase.day.0 as u64);
        match self.has_flag(SHORT_AMOUNT) {
            true => write_uint::<4>(bytes, amount as u64),
            false => write_uint::<8>(bytes, amount as u64),
        }
        if self.has_flag(ID) {
            write_uint::<6>(bytes, purchase.id.map_or(0, |id| id.0.get()));
            write_uint::<6>(bytes, purchase.version.written_at as u64);
            write_uint::<4>(bytes, purchase.version.offset as u64);
        }
        if self.has_flag(UPDATED_AT) {
            write_uint::<6>(bytes, purchase.version.updated_at as u64);
        }
        if self.has_flag(LOCATION) {
            write_uint::<4>(bytes, purchase.location.map_or(0, |location| location.0.get().into()));
        }
    }

    #[inline]
    pub fn decode_row(self, row: &[u8]) -> Purchase {
        let (mut purchase, id_offset) =
            (Purchase::new(read_day(row), self.read_kind(row)), self.id_offset());
        if self.has_flag(ID) {
            purchase.id = self.read_id(row);
            purchase.version.written_at = read_uint::<6>(row, id_offset + 6) as i64;
            purchase.version.offset = read_uint::<4>(row, id_offset + 12) as i64;
        }
        if self.has_flag(UPDATED_AT) {
            purchase.version.updated_at = read_uint::<6>(row, id_offset + 16) as i64;
        }
        if self.has_flag(LOCATION) {
            purchase.location =
                NonZeroU32::new(read_uint::<4>(row, row.len() - 4) as u32).map(Location);
        }
        purchase
    }

    #[inline]
    pub fn read_kind(self, row: &[u8]) -> PurchaseKind {
        let amount = match self.has_flag(SHORT_AMOUNT) {
            true => i64::from(read_uint::<4>(row, 2) as i32),
            false => read_uint::<8>(row, 2) as i64,
        };
        match amount.abs_diff(self.min_amount()) {
            0 => PurchaseKind::Unpriced,
            1 => PurchaseKind::Cancelled,
            _ => PurchaseKind::Amount(Money(amount)),
        }
    }

    /// Reads the purchase id. The layout must have the `ID` column.
    #[inline]
    pub fn read_id(self, row: &[u8]) -> Option<PurchaseId> {
        // A single 8-byte load; the mask removes the first two bytes of the timestamp.
        NonZeroU64::new(read_uint::<8>(row, self.id_offset()) & (u64::MAX >> 16)).map(PurchaseId)
    }

    fn has_flag(self, flag: u8) -> bool {
        self.0 & flag != 0
    }

    fn id_offset(self) -> usize {
        if self.has_flag(SHORT_AMOUNT) { 6 } else { 10 }
    }

    /// The column's minimum encodes `Unpriced`, and the next value encodes `Cancelled`.
    fn min_amount(self) -> i64 {
        if self.has_flag(SHORT_AMOUNT) { i32::MIN.into() } else { i64::MIN }
    }
}

/// Clamps each field to its column's range, so that a purchase equals its decoded row.
pub fn clamp_to_stored_range(mut purchase: Purchase) -> Purchase {
    let clamp = |millis: i64| millis.clamp(0, (1 << 48) - 1);
    let PurchaseVersion { updated_at, written_at, offset } = purchase.version;
    purchase.day = purchase.day.clamp(Day::MIN, Day::MAX);
    purchase.version = match purchase.id {
        Some(_) => PurchaseVersion {
            updated_at: clamp(updated_at),
            written_at: clamp(written_at),
            // The low bits suffice: an offset only orders records of the same millisecond.
            offset: offset & 0xffff_ffff,
        },
        None => PurchaseVersion::default(),
    };
    purchase
}

#[inline]
pub fn read_day(row: &[u8]) -> Day {
    Day(read_uint::<2>(row, 0) as i32)
}

#[inline]
fn read_uint<const BYTES: usize>(row: &[u8], offset: usize) -> u64 {
    let mut word = [0; 8];
    word[..BYTES].copy_from_slice(&row[offset..offset + BYTES]);
    u64::from_le_bytes(word)
}

#[inline]
fn write_uint<const BYTES: usize>(bytes: &mut Vec<u8>, value: u64) {
    bytes.extend_from_slice(&value.to_le_bytes()[..BYTES]);
}
