//! Bounded strings and collections. They lie in memory as unbounded ones do, and drop what does not fit.

use crate::Mut;
use splume_types::Repr;

impl Mut<'_> {
    /// Drops whatever is past the bound of this value's type, if it has one.
    pub fn keep_bound(&mut self) {
        if let Some(bound) = self.ty().bound() {
            self.truncate(bound as usize);
        }
    }

    /// Keeps the first `size` bytes or elements. In a set or a map those are the oldest.
    pub fn truncate(&mut self, size: usize) {
        if let Repr::Str = self.ty().repr() {
            if self.get().str().len() > size {
                let whole = self.get().str().clone();
                self.set_bytes(&whole[..size]);
            }
            return;
        }
        let beyond = size..self.get().elements().len();
        match self.ty().repr() {
            Repr::List(_) if !beyond.is_empty() => self.splice(beyond, 0),
            _ => beyond.rev().for_each(|index| self.remove_entry(index)),
        }
    }
}
