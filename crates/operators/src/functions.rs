//! The built-in functions that share their encodings and formats with the adapters.

use splume_formats::{Encoding, bin};
use splume_value::functions::file;
use splume_value::native::Library;
use splume_value::{Context, Fault, List, Mut, Ref, Str, natives};

pub const LIBRARIES: &[&Library] = &[&ENCODINGS, &BINARY_FILES];

fn encoding(name: &Str) -> Result<Encoding, Fault> {
    Encoding::named(&name.to_text()).map_err(Fault::new)
}

fn decoded(bytes: &[u8], name: &Str) -> Result<Vec<u8>, Fault> {
    let mut text = Vec::with_capacity(bytes.len());
    encoding(name)?.decode(bytes, true, &mut text);
    Ok(String::from_utf8(text).unwrap_or_else(|wrong| String::from_utf8_lossy(wrong.as_bytes()).into()).into())
}

fn encoded(text: &[u8], name: &Str) -> Result<Vec<u8>, Fault> {
    let mut bytes = Vec::with_capacity(text.len());
    encoding(name)?.encode(text, &mut bytes);
    Ok(bytes)
}

const ENCODINGS: Library = Library {
    namespace: "spl.string",
    prelude: "",
    natives: natives! {
        /// The text that some bytes spell in an encoding such as `ISO-8859-1`, as UTF-8.
        "public rstring convertToUtf8(list<uint8> bytes, rstring encoding)"
        fn decode_list(bytes: &List<u8>, name: &Str) -> Result<Vec<u8>, Fault> {
            decoded(bytes, name)
        }

        /// The text that a string's bytes spell in an encoding such as `ISO-8859-1`, as UTF-8.
        "public rstring convertToUtf8(rstring bytes, rstring encoding)"
        fn decode_string(bytes: &[u8], name: &Str) -> Result<Vec<u8>, Fault> {
            decoded(bytes, name)
        }

        /// The bytes of a UTF-8 text in another encoding.
        "public list<uint8> convertFromUtf8(rstring text, rstring encoding)"
        fn encode_list(text: &[u8], name: &Str) -> Result<List<u8>, Fault> {
            encoded(text, name).map(List::from_iter)
        }

        /// The bytes of a UTF-8 text in another encoding, as a string.
        "public rstring convertFromUtf8ToString(rstring text, rstring encoding)"
        fn encode_string(text: &[u8], name: &Str) -> Result<Vec<u8>, Fault> {
            encoded(text, name)
        }

        "void vetEncoding(rstring name)"
        fn vet(name: &Str) -> Result<(), Fault> {
            encoding(name).map(drop)
        }
    },
};

const BINARY_FILES: Library = Library {
    namespace: "spl.file",
    prelude: "",
    natives: natives! {
        /// Writes a value in the `bin` format.
        "<any T> public stateful void fwriteBin(T value, uint64 file, mutable int32 error)"
        fn write(_cx: &Context, value: Ref, number: u64, error: &mut i32) {
            let mut bytes = Vec::new();
            bin::write(value, &mut bytes);
            file::write_bytes(number, error, &bytes);
        }

        /// Reads a value in the `bin` format into `value`.
        "<any T> public stateful void freadBin(mutable T value, uint64 file, mutable int32 error)"
        fn read(_cx: &Context, value: Mut, number: u64, error: &mut i32) {
            file::read_with(number, error, value, bin::read);
        }
    },
};
