//! Opaque Rust values in an operator's state: open files, sockets, compiled patterns.

use crate::{Context, Fault};
use std::any::Any;
use std::cell::{RefCell, RefMut};
use std::marker::PhantomData;

/// What a handle holds. The engine calls these for each handle that is itself a state variable.
///
/// A resource is made by its variable's initialiser, then restored if the job resumes, and only then used. So it
/// must not touch the outside world when it is made.
pub trait Resource: Any {
    /// The region has run out of input: pass on what is buffered.
    fn idle(&mut self, _cx: &Context) -> Result<(), Fault> {
        Ok(())
    }

    /// The job is ending, for whatever reason.
    fn close(&mut self, cx: &Context) -> Result<(), Fault> {
        self.idle(cx)
    }

    /// Makes the work so far durable, and gives what [`Resource::restore`] needs to go on from here.
    /// The first byte is the version of the encoding.
    fn save(&mut self, _cx: &Context) -> Result<Vec<u8>, Fault> {
        Ok(Vec::new())
    }

    fn restore(&mut self, _saved: &[u8]) -> Result<(), Fault> {
        Ok(())
    }

    /// Whether the last `save` covered anything for [`Resource::commit`] to do.
    fn awaits_commit(&self) -> bool {
        false
    }

    /// The checkpoint of the last `save` is durable: do what cannot be undone, for what was there at that `save`.
    /// A crash may come first or halfway, so a restored resource does it again, and that must be harmless.
    fn commit(&mut self, _cx: &Context) -> Result<(), Fault> {
        Ok(())
    }
}

#[repr(C)]
pub(crate) struct RawHandle {
    count: usize,
    pub resource: RefCell<Box<dyn Resource>>,
}

/// A `handle<T>` of core code.
#[repr(transparent)]
pub struct Handle<T>(*mut RawHandle, PhantomData<T>);

impl<T: Resource> Handle<T> {
    pub fn new(resource: T) -> Self {
        Handle(Box::into_raw(Box::new(RawHandle { count: 1, resource: RefCell::new(Box::new(resource)) })), PhantomData)
    }

    pub fn get(&self) -> Result<RefMut<'_, T>, Fault> {
        // SAFETY: a handle is null or holds a count of a live box.
        let held = unsafe { self.0.as_ref() }.and_then(|raw| raw.resource.try_borrow_mut().ok());
        held.and_then(|held| RefMut::filter_map(held, |resource| (&mut **resource as &mut dyn Any).downcast_mut()).ok())
            .ok_or_else(|| Fault::fatal(format!("internal error: no {} is at hand", std::any::type_name::<T>())))
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        // SAFETY: a handle is null or holds a count of a live box.
        unsafe {
            if let Some(raw) = self.0.as_mut() {
                raw.count -= 1;
                if raw.count == 0 {
                    drop(Box::from_raw(self.0));
                }
            }
        }
    }
}
