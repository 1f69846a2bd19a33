//! `spl.XML`.

use crate::native::Library;
use crate::{Str, natives, text};

fn convert(result: &mut Str, text: &Str) -> bool {
    text::check_xml(text).map(|()| *result = text.clone()).is_ok()
}

pub const LIBRARY: Library = Library {
    namespace: "spl.XML",
    prelude: "",
    natives: natives! {
        /// Whether an `xml` value has never been given a document.
        "<xml X> public boolean isDefaultValue(X document)"
        fn is_default(document: &[u8]) -> bool {
            document.is_empty()
        }

        /// Sets `result` to a text if it is a well-formed document, and says whether it is.
        "<xml X, string T> public boolean convertToXML(mutable X result, T text)"
        fn convert_if_valid(result: &mut Str, text: &Str) -> bool {
            convert(result, text)
        }

        /// Sets `result` to a text if it is a well-formed document, and says whether it is; `error` becomes 0 or 1.
        "<xml X, string T> public boolean convertToXML(mutable X result, T text, mutable int32 error)"
        fn convert_reporting(result: &mut Str, text: &Str, error: &mut i32) -> bool {
            *error = i32::from(!convert(result, text));
            *error == 0
        }
    },
};
