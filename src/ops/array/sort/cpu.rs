//! Elements become integers that sort as they do, and go through the radix sort of `radix`.

use bytemuck::bytes_of;
use rayon::prelude::*;

use super::Writes;
use super::radix::{Item, Packed, Pair, sort_lines};
use crate::dtype::with_type;
use crate::layout::{Layout, Scratch};
use crate::ops::array::keys::{KeyLine, key_of, value_of};
use crate::{Device, Integer, Real, Result, dtype::DType, host};

/// Elements for one thread at a time.
const PART: usize = 1 << 15;

/// # Safety
/// As for [`super::sort`], along the last axis of contiguous arrays that are not empty.
pub(super) unsafe fn sort(
    device: &Device,
    element: DType,
    [input, out]: [&Layout; 2],
    writes: Writes,
) -> Result<()> {
    let length = input.shape[input.shape.len() - 1];
    // SAFETY: the caller vouches for the arrays, and each kind of item fills an element of its array.
    unsafe {
        let keys = KeyLine::new(element, input.start, element.size() as isize);
        match writes {
            Writes::Values => with_type!(element, |T: Real| match size_of::<T>() {
                1 => sort_values::<T, u8>(device, [input, out], length),
                2 => sort_values::<T, u16>(device, [input, out], length),
                4 => sort_values::<T, u32>(device, [input, out], length),
                _ => sort_values::<T, u64>(device, [input, out], length),
            }),
            Writes::Indices if element.size() <= 4 && length as u64 <= 1 << 32 => {
                sort_pairs(device, (keys, length), out.host_slice_mut(), |key, index| {
                    Packed(key << 32 | index)
                })?;
                let each = out.host_slice_mut::<u64>().par_iter_mut().with_min_len(PART);
                host::parallel(|| each.for_each(|it| *it &= u64::from(u32::MAX)));
                Ok(())
            }
            Writes::Indices => {
                let pairs = Scratch::new(device, size_of::<Pair>(), &input.shape)?;
                let pairs = pairs.layout.host_slice_mut();
                sort_pairs(device, (keys, length), pairs, Pair)?;
                let both = out.host_slice_mut::<u64>().par_iter_mut().zip(pairs).with_min_len(PART);
                host::parallel(|| both.for_each(|(index, pair)| *index = pair.1));
                Ok(())
            }
        }
    }
}

/// # Safety
/// As for [`sort`], with `T`s. `K` has their size.
unsafe fn sort_values<T: Real, K: Item + Integer>(
    device: &Device,
    [input, out]: [&Layout; 2],
    length: usize,
) -> Result<()> {
    if const { size_of::<T>() != size_of::<K>() } {
        unreachable!("the caller matches their sizes");
    }
    let (from, to) = (input.start, out.start);
    // Zeros and NaNs of both signs share their keys. If those differ, they are kept aside in their order.
    let shares_key =
        |it: &T| T::DTYPE.is_float() && (*it == T::zeroed() || T::nan_among([*it; 2]).is_some());
    let owns_key = |it: &T| bytes_of(&value_of::<T>(key_of(*it))) == bytes_of(it);
    // SAFETY: the caller vouches for the input, and this borrow ends before the output is written.
    let values = unsafe { input.host_slice::<T>() };
    let any_is_lost = |part: std::ops::Range<usize>| {
        host::vectorised(
            #[inline(always)]
            || !values[part].iter().fold(true, |all, it| all & owns_key(it)),
        )
    };
    let aside = match T::DTYPE.is_float()
        && host::map_parts(values.len(), PART, any_is_lost, |a, b| a | b)
    {
        true => host::collected(
            values.iter().filter(|it| shares_key(it)).count(),
            values.iter().copied().filter(shares_key),
        )?,
        false => Vec::new(),
    };
    // All memory is taken first, so that running out leaves the output untouched.
    let spare = super::radix::spare::<K>(device, out.len(), length)?;
    // SAFETY: each part is one thread's, and an element is read before its place is written.
    host::for_parts(out.len(), PART, |part| unsafe {
        let (from, to) = (host::pointer_to::<T>(from), host::pointer_to::<K>(to));
        host::vectorised(
            #[inline(always)]
            || match from.addr() == to.addr() {
                true => {
                    part.for_each(|at| *to.add(at) = K::of_u64(key_of(*to.add(at).cast::<T>())))
                }
                false => part.for_each(|at| *to.add(at) = K::of_u64(key_of(*from.add(at)))),
            },
        );
    });
    // SAFETY: the output holds keys by now.
    sort_lines(unsafe { out.host_slice_mut::<K>() }, length, &spare);
    // SAFETY: as above.
    host::for_parts(out.len(), PART, |part| unsafe {
        let to = host::pointer_to::<K>(to);
        host::vectorised(
            #[inline(always)]
            || {
                part.for_each(|at| {
                    *to.add(at).cast::<T>() = value_of::<T>((*to.add(at)).converted())
                })
            },
        );
    });
    let mut rest = &aside[..];
    // SAFETY: the output holds values again.
    let values = unsafe { out.host_slice_mut::<T>() };
    for line in values.chunks_mut(length).take_while(|_| !aside.is_empty()) {
        let first_of = |key| line.partition_point(|&it| key_of(it) < key);
        let (zero, nan) = (key_of(T::zeroed()), u64::MAX >> (64 - 8 * size_of::<T>()));
        let mut next = [first_of(zero), first_of(nan)];
        let count = first_of(zero + 1) - next[0] + length - next[1];
        for &value in rest.split_off(..count).unwrap_or_default() {
            let place = &mut next[usize::from(value != T::zeroed())];
            (line[*place], *place) = (value, *place + 1);
        }
    }
    Ok(())
}

/// Fills each line of `pairs` from its keys and their indices, and sorts it.
fn sort_pairs<P: Item>(
    device: &Device,
    (keys, length): (KeyLine, usize),
    pairs: &mut [P],
    paired: fn(u64, u64) -> P,
) -> Result<()> {
    let spare = super::radix::spare::<P>(device, pairs.len(), length)?;
    let fill = |(part, pairs): (usize, &mut [P])| {
        let (start, mut index) = (part * PART, (part * PART % length) as u64);
        keys.for_tiles(start..start + pairs.len(), &mut |first, keys| {
            for (pair, &key) in pairs[first - start..].iter_mut().zip(&*keys) {
                *pair = paired(key, index);
                index = if index + 1 == length as u64 { 0 } else { index + 1 };
            }
        });
    };
    host::parallel(|| pairs.par_chunks_mut(PART).enumerate().for_each(fill));
    sort_lines(pairs, length, &spare);
    Ok(())
}
