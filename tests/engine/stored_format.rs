//! The version byte of stored records.

use regulars::store::{CorruptStateError, FORMAT_VERSION, decode_versioned, encode_versioned};

#[test]
fn decoding_accepts_only_current_format_version() {
    let mut bytes = encode_versioned(&300_u32);
    assert_eq!(bytes, [2, 0xac, 0x02]);
    assert_eq!(decode_versioned::<u32>(&bytes).unwrap(), 300);
    for version in [0, 1, FORMAT_VERSION + 1] {
        bytes[0] = version;
        let error = decode_versioned::<u32>(&bytes).unwrap_err();
        assert!(matches!(error, CorruptStateError::Version(found) if found == version), "{error}");
    }
}
