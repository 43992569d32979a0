//! Source files as editors save them.

use encoding_rs::{Encoding, UTF_8};

pub(super) fn has_byte_order_mark(bytes: &[u8]) -> bool {
    Encoding::for_bom(bytes).is_some()
}

/// The text of a file in UTF-8, or in what its byte-order mark says, without the mark.
pub(crate) fn decoded(bytes: &[u8]) -> String {
    UTF_8.decode(bytes).0.into_owned()
}
