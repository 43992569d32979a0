//! Allocations, copies and fills.
//!
//! Uploads of pageable memory are deferred like all other work, as they may be where the card shares the
//! host's page tables.

use std::{ptr, slice};

use super::streams::{Stream, queue_of};
use super::{current_card, export, set};
use crate::card;
use crate::memory::{self, Access, allocate, find};
use crate::status::{Result, at, ensure};

/// Both ranges lie within blocks, or are pageable memory that the caller keeps until it is copied.
fn copy(to: Side, from: Side, bytes: usize) -> Result {
    to.with_pointer(Access::Store, bytes, |to| {
        // SAFETY: blocks have been checked, and the driver's caller vouches for pageable memory.
        from.with_pointer(Access::Load, bytes, |from| unsafe { ptr::copy(from, to, bytes) })
    })?
}

#[derive(Clone, Copy)]
enum Side {
    /// On a card or pinned. It is looked up when the copy runs, by when it may have been freed.
    Allocated(u64),
    Pageable(usize),
}

impl Side {
    fn of_card(address: u64, bytes: usize) -> Result<Self> {
        ensure!(find(address, bytes).is_ok(), InvalidValue, "{bytes} bytes at {address:#x}");
        Ok(Self::Allocated(address))
    }

    fn of_host(address: usize) -> Self {
        find(address as u64, 1).map_or(Self::Pageable(address), |_| Self::Allocated(address as u64))
    }

    fn with_pointer<R>(
        self,
        kind: Access,
        bytes: usize,
        work: impl FnOnce(*mut u8) -> R,
    ) -> Result<R> {
        Ok(match self {
            Self::Allocated(address) => {
                let block = find(address, bytes).map_err(|fault| at("a copy", fault))?;
                block
                    .record(kind, block.range(address, bytes))
                    .map_err(|fault| at("a copy", fault))?;
                work(block.pointer_to(address))
            }
            Self::Pageable(address) => work(ptr::with_exposed_provenance_mut(address)),
        })
    }

    fn checksum(self, bytes: usize) -> Result<u64> {
        self.with_pointer(Access::Load, bytes, |start| {
            // SAFETY: as in `copy`.
            let (words, rest) = unsafe { slice::from_raw_parts(start, bytes) }.as_chunks();
            let words = words.iter().map(|&word| u64::from_ne_bytes(word));
            let values = words.chain(rest.iter().map(|&byte| byte.into()));
            values.fold(0_u64, |sum, value| sum.rotate_left(1).wrapping_add(value))
        })
    }
}

/// Unwritten bytes, such as a struct's padding, may be moved. They stay unwritten.
fn copy_within_cards(to: u64, from: u64, bytes: usize) -> Result {
    let copy = || {
        let (target, source) = (find(to, bytes)?, find(from, bytes)?);
        source.expect_leased(&source.range(from, bytes))?;
        target.record(Access::Store, target.range(to, bytes))?;
        target.inherit(target.range(to, bytes), &source, source.range(from, bytes));
        // SAFETY: both blocks have been checked.
        unsafe { source.pointer_to(from).copy_to(target.pointer_to(to), bytes) };
        Ok(())
    };
    copy().map_err(|fault| at("a copy", fault))
}

/// `bytes` is a multiple of four, unless the word's bytes are all the same.
fn fill(to: u64, word: [u8; 4], bytes: usize, on: Option<&Stream>) -> Result {
    let queue = queue_of(on)?;
    Side::of_card(to, bytes)?;
    queue.run_later(move || {
        let block = find(to, bytes)?;
        block.record(Access::Store, block.range(to, bytes)).map_err(|fault| at("a fill", fault))?;
        // SAFETY: the block has been checked.
        unsafe {
            match word == [word[0]; 4] {
                true => block.data.fill(block.range(to, bytes), word[0]),
                false => {
                    slice::from_raw_parts_mut(block.pointer_to(to).cast(), bytes / 4).fill(word)
                }
            }
        }
        Ok(())
    })
}

export! {
    fallible fn cuMemGetInfo_v2(free: &mut usize, total: &mut usize) {
        *total = card::MEMORY;
        set(free, memory::free_bytes(current_card()?))
    }

    fallible fn cuMemAlloc_v2(address: &mut u64, bytes: usize) {
        set(address, allocate(Some(current_card()?), bytes, None)?.address)
    }

    fallible fn cuMemHostAlloc(address: &mut u64, bytes: usize, _flags: u32) {
        current_card()?;
        set(address, allocate(None, bytes, None)?.address)
    }

    reliable fn cuMemFree_v2(address: u64) {
        memory::release(address)
    }

    reliable fn cuMemFreeHost(address: u64) {
        memory::release(address)
    }

    fallible fn cuMemcpyHtoDAsync_v2(to: u64, from: usize, bytes: usize, on: Option<&Stream>) {
        if bytes == 0 {
            return Ok(());
        }
        let (to, from) = (Side::of_card(to, bytes)?, Side::of_host(from));
        // Pinned memory may still be due to be written by earlier work.
        let is_pageable = matches!(from, Side::Pageable(_));
        let checksum = move || is_pageable.then(|| from.checksum(bytes)).transpose();
        let before = checksum()?;
        queue_of(on)?.run_later(move || {
            ensure!(
                checksum()? == before,
                IllegalAddress,
                "{bytes} bytes of the host were freed or changed before their upload ran"
            );
            copy(to, from, bytes)
        })
    }

    fallible fn cuMemcpyDtoHAsync_v2(to: usize, from: u64, bytes: usize, on: Option<&Stream>) {
        if bytes == 0 {
            return Ok(());
        }
        let (to, from) = (Side::of_host(to), Side::of_card(from, bytes)?);
        let queue = queue_of(on)?;
        queue.run_later(move || copy(to, from, bytes))?;
        // Every driver so far finishes such a copy before it returns, and cudarc counts on that.
        if matches!(to, Side::Pageable(_)) { queue.end().wait() } else { Ok(()) }
    }

    fallible fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, on: Option<&Stream>) {
        Side::of_card(to, bytes).and(Side::of_card(from, bytes))?;
        queue_of(on)?.run_later(move || copy_within_cards(to, from, bytes))
    }

    fallible fn cuMemsetD8Async(to: u64, value: u8, count: usize, on: Option<&Stream>) {
        fill(to, [value; 4], count, on)
    }

    fallible fn cuMemsetD32Async(to: u64, value: u32, count: usize, on: Option<&Stream>) {
        fill(to, value.to_ne_bytes(), count * size_of::<u32>(), on)
    }
}
