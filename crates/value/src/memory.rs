//! Values in memory whose type is known only at run time, behind safe views.

use crate::handle::RawHandle;
use crate::list::RawList;
use crate::table::Table;
use crate::{Resource, Str, Value, hash};
use splume_types::{Repr, Type};
use std::cell::RefMut;
use std::marker::PhantomData;

/// Writes a copy of a value that may be kept: counts are raised, and borrowed strings copied.
///
/// # Safety
/// `from` holds a live value of the type, and `to` has room for one.
pub(crate) unsafe fn copy(ty: Type, from: *const u8, to: *mut u8) {
    // SAFETY: every access stays within the two values.
    unsafe {
        match ty.repr() {
            Repr::Str => return to.cast::<Str>().write((*from.cast::<Str>()).clone()),
            Repr::Struct(fields) if ty.is_counted() => {
                return fields.iter().for_each(|field| copy(field.ty, from.add(field.offset), to.add(field.offset)));
            }
            Repr::List(_) => (*from.cast::<RawList>()).retain(),
            // Tables and handles both start with their count.
            Repr::Table(_) | Repr::Handle => {
                (*from.cast::<*mut usize>()).as_mut().into_iter().for_each(|count| *count += 1)
            }
            _ => {}
        }
        to.copy_from_nonoverlapping(from, ty.size());
    }
}

/// # Safety
/// `at` holds a live value of the type, which is not used again.
pub(crate) unsafe fn release(ty: Type, at: *mut u8) {
    // SAFETY: the value holds one count of whatever it points to.
    unsafe {
        match *ty.repr() {
            Repr::Str => at.cast::<Str>().drop_in_place(),
            Repr::List(element) if (*at.cast::<RawList>()).was_last() => (*at.cast::<RawList>()).free(element),
            Repr::Table(_) | Repr::Handle => {
                let pointer = *at.cast::<*mut usize>();
                if let Some(count) = pointer.as_mut() {
                    *count -= 1;
                    if *count == 0 {
                        free_boxed(ty, pointer.cast());
                    }
                }
            }
            Repr::Struct(ref fields) if ty.is_counted() => {
                let counted = fields.iter().filter(|field| field.ty.is_counted());
                counted.for_each(|field| release_all(field.ty, at.add(field.offset), 1));
            }
            _ => {}
        }
    }
}

/// # Safety
/// `pointer` is a table or a handle of the type, whose count has fallen to zero.
pub(crate) unsafe fn free_boxed(ty: Type, pointer: *mut u8) {
    // SAFETY: as the caller promises.
    unsafe {
        match *ty.repr() {
            Repr::Table(entry) => Table::free(pointer.cast(), entry),
            _ => drop(Box::from_raw(pointer.cast::<RawHandle>())),
        }
    }
}

/// # Safety
/// `len` live values of the type lie at `data`, and are not used again.
#[inline(always)]
pub(crate) unsafe fn release_all(ty: Type, data: *mut u8, len: usize) {
    // SAFETY: as the caller promises.
    unsafe {
        match ty.repr() {
            Repr::Str => (0..len).for_each(|index| data.cast::<Str>().add(index).drop_in_place()),
            _ if ty.is_counted() => (0..len).for_each(|index| release(ty, data.add(index * ty.size()))),
            _ => {}
        }
    }
}

/// A value to read. Asking it for what its type does not have is a bug, and panics.
#[derive(Clone, Copy)]
pub struct Ref<'a> {
    ty: Type,
    at: *const u8,
    lifetime: PhantomData<&'a u8>,
}

impl<'a> Ref<'a> {
    /// # Safety
    /// `at` holds a value of the type that stays live and unchanged for `'a`.
    #[inline]
    pub unsafe fn new(ty: Type, at: *const u8) -> Self {
        Ref { ty, at, lifetime: PhantomData }
    }

    #[inline]
    pub fn ty(self) -> Type {
        self.ty
    }

    pub(crate) fn address(self) -> *const u8 {
        self.at
    }

    /// An integer, a boolean or an enumeration's position. A `uint64` keeps its bits.
    #[inline]
    pub fn int(self) -> i64 {
        // SAFETY: the value is an integer of this width.
        unsafe {
            match *self.ty.repr() {
                Repr::Int { bytes: 8, .. } => *self.at.cast::<i64>(),
                Repr::Int { bytes: 4, signed: true } => i64::from(*self.at.cast::<i32>()),
                Repr::Int { bytes: 4, .. } => i64::from(*self.at.cast::<u32>()),
                Repr::Int { bytes: 2, signed: true } => i64::from(*self.at.cast::<i16>()),
                Repr::Int { bytes: 2, .. } => i64::from(*self.at.cast::<u16>()),
                Repr::Int { signed: true, .. } => i64::from(*self.at.cast::<i8>()),
                Repr::Int { .. } => i64::from(*self.at),
                _ => panic!("{} is not an integer", self.ty),
            }
        }
    }

    #[inline]
    pub fn float(self) -> f64 {
        // SAFETY: the value is a float of this width.
        unsafe {
            match *self.ty.repr() {
                Repr::Float { bytes: 8 } => *self.at.cast::<f64>(),
                Repr::Float { .. } => f64::from(*self.at.cast::<f32>()),
                _ => panic!("{} is not a float", self.ty),
            }
        }
    }

    #[inline]
    pub fn str(self) -> &'a Str {
        assert!(matches!(self.ty.repr(), Repr::Str), "{} is not a string", self.ty);
        // SAFETY: the value is a string.
        unsafe { &*self.at.cast() }
    }

    #[inline]
    pub fn field(self, index: usize) -> Ref<'a> {
        let field = self.ty.fields()[index];
        // SAFETY: the field lies within the value.
        unsafe { Ref::new(field.ty, self.at.add(field.offset)) }
    }

    #[inline]
    pub fn fields(self) -> impl ExactSizeIterator<Item = Ref<'a>> {
        (0..self.ty.fields().len()).map(move |index| self.field(index))
    }

    #[inline]
    fn table(self) -> Option<&'a Table> {
        assert!(matches!(self.ty.repr(), Repr::Table(_)), "{} is not a collection", self.ty);
        // SAFETY: the value is a table's pointer.
        unsafe { (*self.at.cast::<*const Table>()).as_ref() }
    }

    /// A list's elements, or a table's entries of `key` and `value`.
    #[inline]
    pub fn elements(self) -> impl ExactSizeIterator<Item = Ref<'a>> + DoubleEndedIterator + Clone {
        let (element, list) = match *self.ty.repr() {
            // SAFETY: the value is a list.
            Repr::List(element) => (element, Some(unsafe { &*self.at.cast::<RawList>() })),
            Repr::Table(entry) => (entry, self.table().map(|table| &table.entries)),
            _ => panic!("{} is not a collection", self.ty),
        };
        let (data, len) = list.map_or((std::ptr::null_mut(), 0), |list| (list.data, list.len));
        // SAFETY: the first `len` elements are live.
        (0..len).map(move |index| unsafe { Ref::new(element, data.add(index * element.size())) })
    }

    /// A table's entry for `key`.
    pub fn find(self, key: Ref) -> Option<Ref<'a>> {
        let entry = entry_type(self.ty, key.ty);
        // SAFETY: the types were just checked, and the index names a live entry.
        unsafe {
            let table = self.table()?;
            Some(Ref::new(entry, table.entries.data.add(table.find(entry, key)? * entry.size())))
        }
    }

    /// What a handle holds, unless it is null or in use.
    pub fn resource(self) -> Option<RefMut<'a, Box<dyn Resource>>> {
        assert!(matches!(self.ty.repr(), Repr::Handle), "{} is not a handle", self.ty);
        // SAFETY: the value is a handle's pointer.
        unsafe { (*self.at.cast::<*const RawHandle>()).as_ref() }?.resource.try_borrow_mut().ok()
    }
}

fn entry_type(table: Type, key: Type) -> Type {
    match *table.repr() {
        Repr::Table(entry) if entry.fields()[0].ty == key => entry,
        _ => panic!("{table} has no keys of type {key}"),
    }
}

/// A value to change. Asking it for what its type does not have is a bug, and panics.
pub struct Mut<'a> {
    ty: Type,
    at: *mut u8,
    lifetime: PhantomData<&'a mut u8>,
}

impl<'a> Mut<'a> {
    /// # Safety
    /// `at` holds a live value of the type that nothing else uses for `'a`.
    pub unsafe fn new(ty: Type, at: *mut u8) -> Self {
        Mut { ty, at, lifetime: PhantomData }
    }

    pub fn ty(&self) -> Type {
        self.ty
    }

    #[inline]
    pub fn get(&self) -> Ref<'_> {
        // SAFETY: the borrow of `self` keeps the value as it is.
        unsafe { Ref::new(self.ty, self.at) }
    }

    #[inline]
    pub fn reborrow(&mut self) -> Mut<'_> {
        Mut { ty: self.ty, at: self.at, lifetime: PhantomData }
    }

    #[inline]
    pub fn field(self, index: usize) -> Mut<'a> {
        let field = self.ty.fields()[index];
        // SAFETY: the field lies within the value.
        unsafe { Mut::new(field.ty, self.at.add(field.offset)) }
    }

    /// Puts the default value in this one's place.
    #[inline]
    pub fn reset(&mut self) {
        // SAFETY: the old value is released, and zeros are a value of every type.
        unsafe {
            release(self.ty, self.at);
            self.at.write_bytes(0, self.ty.size());
        }
    }

    pub fn assign(&mut self, value: Ref) {
        assert_eq!(self.ty, value.ty);
        self.reset();
        // SAFETY: the place holds nothing that needs releasing, and cannot be part of `value`.
        unsafe { copy(self.ty, value.at, self.at) }
    }

    #[inline]
    pub fn set_bytes(&mut self, bytes: &[u8]) {
        self.set_str(Str::new(bytes));
    }

    #[inline]
    pub fn set_str(&mut self, text: Str) {
        assert!(matches!(self.ty.repr(), Repr::Str), "{} is not a string", self.ty);
        // SAFETY: the value is a string.
        unsafe { *self.at.cast() = text }
    }

    #[inline(always)]
    pub fn set(&mut self, value: &Value) {
        // SAFETY: each arm writes a value of the place's own representation.
        match (self.ty.repr(), value) {
            (Repr::Int { bytes: 8, .. }, Value::Int(n)) => unsafe { *self.at.cast() = *n },
            (Repr::Int { bytes: 4, .. }, Value::Int(n)) => unsafe { *self.at.cast() = *n as i32 },
            (Repr::Float { bytes: 8 }, Value::Float(x)) => unsafe { *self.at.cast() = *x },
            _ => self.set_other(value),
        }
    }

    fn set_other(&mut self, value: &Value) {
        self.reset();
        // SAFETY: each arm writes a value of the place's own representation.
        unsafe {
            match (self.ty.repr(), value) {
                (Repr::Int { .. }, Value::Int(n)) if self.ty == Type::boolean() => *self.at = u8::from(*n != 0),
                (Repr::Int { bytes, .. }, Value::Int(n)) => {
                    self.at.copy_from(n.to_le_bytes().as_ptr(), *bytes as usize)
                }
                (Repr::Float { .. }, Value::Float(x)) => *self.at.cast() = *x as f32,
                (Repr::Str, Value::Str(bytes)) => self.set_bytes(bytes),
                (Repr::List(_), Value::List(elements)) => elements.iter().for_each(|element| self.push().set(element)),
                (Repr::Table(entry), Value::Table(entries)) => entries.iter().for_each(|(key, value)| {
                    self.entry(Owned::new(entry.fields()[0].ty, key).get()).set(value);
                }),
                (Repr::Struct(_), Value::Struct(fields)) => {
                    fields.iter().enumerate().for_each(|(index, field)| self.reborrow().field(index).set(field));
                }
                (Repr::Handle, _) => {}
                _ => panic!("{value:?} is not {}", self.ty.with_article()),
            }
        }
    }

    /// The list, made this value's own, with room for `more`.
    fn list(&mut self, more: usize) -> (&mut RawList, Type) {
        let Repr::List(element) = *self.ty.repr() else { panic!("{} is not a list", self.ty) };
        // SAFETY: the value is a list of such elements.
        unsafe {
            let list = &mut *self.at.cast::<RawList>();
            list.reserve(element, more);
            (list, element)
        }
    }

    /// Replaces a range of a list by `added` default values.
    pub fn splice(&mut self, range: std::ops::Range<usize>, added: usize) {
        let (list, element) = self.list(added.saturating_sub(range.len()));
        assert!(range.start <= range.end && range.end <= list.len);
        // SAFETY: the range is within the list, which is this value's own and has room for the result.
        unsafe {
            let at = |index: usize| list.data.add(index * element.size());
            release_all(element, at(range.start), range.len());
            at(range.start + added).copy_from(at(range.end), (list.len - range.end) * element.size());
            at(range.start).write_bytes(0, added * element.size());
        }
        list.len = list.len - range.len() + added;
    }

    /// Appends a default value to a list.
    pub fn push(&mut self) -> Mut<'_> {
        let len = self.get().elements().len();
        self.splice(len..len, 1);
        self.element(len)
    }

    pub fn element(&mut self, index: usize) -> Mut<'_> {
        let (list, element) = self.list(0);
        assert!(index < list.len);
        // SAFETY: the element is live, and the list is this value's own.
        unsafe { Mut::new(element, list.data.add(index * element.size())) }
    }

    /// The memory of a list of tuples of 32- and 64-bit integers, which are aligned to eight bytes and have no gaps.
    pub fn words(&mut self) -> &mut [u64] {
        let (list, element) = self.list(0);
        let filled =
            element.attributes().iter().filter(|it| it.ty.is(splume_types::Class::Integral)).map(|it| it.ty.size());
        assert!(element.align() == 8 && filled.sum::<usize>() == element.size());
        // SAFETY: the list is this value's own, and any bytes are a value of such a tuple.
        unsafe { std::slice::from_raw_parts_mut(list.data.cast(), list.len * element.size() / 8) }
    }

    /// The table, made this value's own.
    #[inline]
    fn table(&mut self) -> (&mut Table, Type) {
        let Repr::Table(entry) = *self.ty.repr() else { panic!("{} is not a set or a map", self.ty) };
        // SAFETY: the value is a pointer to a table of such entries.
        unsafe {
            let pointer = &mut *self.at.cast::<*mut Table>();
            *pointer = Table::own(*pointer, entry);
            (&mut **pointer, entry)
        }
    }

    /// A table's value for `key`, which starts as the default.
    pub fn entry(&mut self, key: Ref) -> Mut<'_> {
        entry_type(self.ty, key.ty);
        let (table, entry) = self.table();
        // SAFETY: the types were just checked, and a new entry gets its key before the table is used again.
        unsafe {
            let at = match table.find(entry, key) {
                Some(index) => table.entries.data.add(index * entry.size()),
                None => {
                    let added = table.append(entry, hash::table_hash(key));
                    copy(key.ty, key.at, added);
                    added
                }
            };
            Mut::new(entry, at).field(1)
        }
    }

    /// Removes a table's entry by its position. The last entry takes its place.
    #[inline]
    pub fn remove_entry(&mut self, index: usize) {
        let (table, entry) = self.table();
        assert!(index < table.entries.len);
        // SAFETY: the table is this value's own.
        unsafe { table.remove(entry, index) }
    }

    /// Empties a list or a table, and keeps its room if that is likely to be filled again.
    pub fn clear(&mut self) {
        let len = self.get().elements().len();
        match self.ty.repr() {
            _ if len == 0 => {}
            Repr::List(_) => self.splice(0..len, 0),
            _ if self.get().table().is_some_and(|table| table.count > 1 || table.is_sparse()) => self.reset(),
            _ => {
                let (table, entry) = self.table();
                // SAFETY: the table is this value's own.
                unsafe { table.clear(entry) }
            }
        }
    }
}

/// A value in memory of its own.
pub struct Owned {
    ty: Type,
    words: Vec<u64>,
    /// Its counts are not atomic.
    not_send: PhantomData<*mut u8>,
}

impl Owned {
    pub fn default_of(ty: Type) -> Owned {
        Owned { ty, words: vec![0; ty.size().div_ceil(8)], not_send: PhantomData }
    }

    pub fn new(ty: Type, value: &Value) -> Owned {
        let mut owned = Owned::default_of(ty);
        owned.get_mut().set(value);
        owned
    }

    pub fn get(&self) -> Ref<'_> {
        // SAFETY: the words hold a live value of the type.
        unsafe { Ref::new(self.ty, self.words.as_ptr().cast()) }
    }

    pub fn get_mut(&mut self) -> Mut<'_> {
        // SAFETY: the words hold a live value of the type.
        unsafe { Mut::new(self.ty, self.as_mut_ptr()) }
    }

    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.words.as_mut_ptr().cast()
    }
}

impl From<Ref<'_>> for Owned {
    fn from(value: Ref) -> Owned {
        let mut owned = Owned::default_of(value.ty);
        owned.get_mut().assign(value);
        owned
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        self.get_mut().reset();
    }
}
