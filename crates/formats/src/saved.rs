//! Numbers and bytes in a checkpoint, after a version byte.

use splume_value::{Fault, binary};

pub struct Saver(pub Vec<u8>);

impl Saver {
    pub fn new(version: u8) -> Saver {
        Saver(vec![version])
    }

    pub fn number(&mut self, number: impl Into<u64>) -> &mut Saver {
        self.0.extend_from_slice(&number.into().to_le_bytes());
        self
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Saver {
        binary::write_length(bytes.len(), &mut self.0);
        self.0.extend_from_slice(bytes);
        self
    }
}

pub struct Loader<'a>(&'a [u8]);

pub(crate) fn unreadable() -> Fault {
    Fault::fatal("the saved position in a file is damaged, or is from a later release")
}

impl<'a> Loader<'a> {
    pub fn new(saved: &'a [u8], version: u8) -> Result<Self, Fault> {
        saved.strip_prefix(&[version]).map(Loader).ok_or_else(unreadable)
    }

    pub fn number(&mut self) -> Result<u64, Fault> {
        let bytes = self.0.split_off(..8).and_then(|bytes| bytes.as_array());
        bytes.map(|bytes| u64::from_le_bytes(*bytes)).ok_or_else(unreadable)
    }

    pub fn flag(&mut self) -> Result<bool, Fault> {
        Ok(self.number()? != 0)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8], Fault> {
        binary::read_length(&mut self.0).and_then(|length| self.0.split_off(..length)).ok_or_else(unreadable)
    }

    pub fn text(&mut self) -> Result<String, Fault> {
        Ok(String::from_utf8_lossy(self.bytes()?).into_owned())
    }
}
