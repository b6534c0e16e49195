//! Aligned byte buffers that are used again and again.
//!
//! Faulting in the pages of a fresh frame-sized allocation costs more than scoring the frame, so a dropped buffer waits
//! for its next use: small ones with their thread, large ones in a store that all threads share. Without that, a
//! KITTI run takes 1.5 times as long. Asking for huge pages as well gained nothing.

use crate::{Error, Fault, Result};
use bytemuck::allocation::try_zeroed_vec;
use std::{
    cell::RefCell,
    io,
    ops::{Deref, DerefMut},
    sync::Mutex,
};

const ALIGNMENT: usize = 64;
const SMALL: usize = 512 << 10;
const SMALL_KEPT: usize = 12;
const LARGE_KEPT: usize = 256;
/// What [`trim`] leaves in the shared store.
const IDLE_BYTES: usize = 32 << 20;

thread_local! {
    static OWN: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}
/// Only ever tried, never waited for: a forked child may inherit it locked.
static SHARED: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

pub struct Buffer {
    storage: Vec<u8>,
    start: usize,
    len: usize,
}

impl Buffer {
    /// A buffer of `len` bytes that hold anything.
    pub fn new(len: usize) -> Result<Self> {
        let needed = len.saturating_add(ALIGNMENT);
        let storage = match with_store(needed, |store| take(store, needed)).flatten() {
            Some(storage) => storage,
            // Compressed files differ a little in length; the slack lets the next one fit.
            None => try_zeroed_vec(needed.saturating_add(needed / 8)).map_err(|()| out_of_memory(len))?,
        };
        Ok(Self { start: storage.as_ptr().align_offset(ALIGNMENT), storage, len })
    }

    pub fn values<T: bytemuck::Pod>(&self) -> &[T] {
        bytemuck::cast_slice(self)
    }

    pub fn values_mut<T: bytemuck::Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(self)
    }
}

/// Frees most of what a finished job left in the shared store.
pub fn trim() {
    if let Ok(mut store) = SHARED.try_lock() {
        let mut room = IDLE_BYTES;
        store.retain(|storage| room.checked_sub(storage.len()).inspect(|left| room = *left).is_some());
    }
}

fn with_store<R>(len: usize, action: impl FnOnce(&mut Vec<Vec<u8>>) -> R) -> Option<R> {
    if len <= SMALL {
        OWN.try_with(|store| action(&mut store.borrow_mut())).ok()
    } else {
        SHARED.try_lock().ok().map(|mut store| action(&mut store))
    }
}

/// Takes the most recently used storage that fits without much waste. A miss frees the stalest one instead, so the
/// store never outgrows what was once in use at the same time.
fn take(store: &mut Vec<Vec<u8>>, needed: usize) -> Option<Vec<u8>> {
    let found = store.iter().rposition(|storage| storage.len() >= needed && storage.len() / 2 <= needed);
    if found.is_none() && store.len() >= 8 {
        store.remove(0);
    }
    found.map(|index| store.remove(index))
}

fn out_of_memory(len: usize) -> Error {
    let message = format!("not enough memory for {} MB", len.div_ceil(1_000_000));
    Fault::Io(io::Error::new(io::ErrorKind::OutOfMemory, message).into()).into()
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let needed = self.len + ALIGNMENT;
        let kept = if needed <= SMALL { SMALL_KEPT } else { LARGE_KEPT };
        with_store(needed, |store| {
            if store.len() < kept {
                store.push(std::mem::take(&mut self.storage));
            }
        });
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.storage[self.start..][..self.len]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.storage[self.start..][..self.len]
    }
}
