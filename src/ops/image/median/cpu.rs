//! Runs a sorting network over a tile, with a lane of a vector for each column of samples.

use std::array;

use super::network::{Exchange, Network, Place};
use crate::ops::image::Window;
use crate::ops::image::cpu::{NARROWEST, for_tiles};
use crate::{Real, host};

/// The vectors across a tile. More would push a large network out of the cache.
const VECTORS: usize = 4;

/// About how many exchanges of single samples one thread takes at a time.
const PART: usize = 1 << 21;

/// # Safety
/// The window's source is readable samples of that many `bytes`, and its target is writable ones
/// that overlap nothing. Neither is empty. `size` is odd, and from 3 to 31.
pub(super) unsafe fn run(window: &Window, size: usize, bytes: usize) {
    let window = &window.along_rows(NARROWEST);
    // SAFETY: the caller vouches for the window, and each pair of conversions fits its samples.
    unsafe {
        match bytes {
            1 => filter::<u8, u8, 32>(window, size, |sample| sample, |key| key),
            2 => filter::<u16, u16, 16>(window, size, |sample| sample, |key| key),
            _ => filter::<f32, i32, 8>(window, size, nan_last, from_nan_last),
        }
    }
}

/// IEEE 754's total order starts with the negative NaNs. Subtracting their number wraps them to
/// its end.
const NEGATIVE_NANS: i32 = (1 << 23) - 1;

#[inline(always)]
fn nan_last(sample: f32) -> i32 {
    crate::element::sealed::Real::key(sample).wrapping_sub(NEGATIVE_NANS)
}

#[inline(always)]
fn from_nan_last(key: i32) -> f32 {
    crate::element::sealed::Real::from_key(key.wrapping_add(NEGATIVE_NANS))
}

/// # Safety
/// As for [`run`], with samples of type `T`.
unsafe fn filter<T: Real, Key: Ord + Copy + Default, const LANES: usize>(
    window: &Window,
    size: usize,
    key_of: impl Fn(T) -> Key + Copy + Sync,
    sample_of: impl Fn(Key) -> T + Copy + Sync,
) {
    let (target, width) = (&window.target, VECTORS * LANES);
    let network = Network::of(size, target.height as usize);
    let height = network.medians.len();
    let channels = target.channels as usize;
    let halo = (size - 1) * channels;
    // The keys of a tile are its slots, and then its rows.
    let offset = |place| match place {
        Place::Slot(slot) => slot * width,
        Place::Sample { row, column } => {
            network.slots * width + row * (width + halo) + column * channels
        }
    };
    let row_start = |row| offset(Place::Sample { row, column: 0 });
    let placed = |places: [Place; 2]| places.map(|place| offset(place) as u32);
    let exchanges = network.exchanges.iter();
    let exchanges =
        Vec::from_iter(exchanges.map(|it| Exchange { from: placed(it.from), to: placed(it.to) }));

    let area = (target.height as usize, target.samples_per_row());
    for_tiles(area, (height, width), PART * height / exchanges.len(), |tiles| {
        let mut buffer = vec![Key::default(); row_start(height + size - 1) + LANES];
        let misalignment = buffer.as_ptr().align_offset(size_of::<[Key; LANES]>()).min(LANES);
        let keys = &mut buffer[misalignment..];
        host::vectorised(
            #[inline(always)]
            || {
                for tile in tiles {
                    let (x, columns) = (tile.columns.start, tile.columns.len());
                    let read = (tile.rows.len() + size - 1, columns + halo);
                    let cells = (&mut keys[row_start(0)..], width + halo);
                    // SAFETY: the caller vouches for the source.
                    unsafe { window.read_tile((tile.rows.start, x), read, cells, key_of) };
                    // SAFETY: every place is a slot or lies in a row, with a tile's width after it.
                    unsafe { exchange::<Key, LANES>(keys, &exchanges) };
                    for (y, &median) in tile.rows.zip(&network.medians) {
                        let medians = &keys[offset(median)..][..columns];
                        // SAFETY: the caller vouches for the target, and no two tiles overlap.
                        unsafe { target.write_row((y, x), medians, sample_of) };
                    }
                }
            },
        );
    });
}

/// # Safety
/// `keys` has `VECTORS` × `LANES` elements from each offset on.
#[inline(always)]
unsafe fn exchange<Key: Ord + Copy, const LANES: usize>(
    keys: &mut [Key],
    exchanges: &[Exchange<u32>],
) {
    let keys = keys.as_mut_ptr();
    for &Exchange { from, to } in exchanges {
        for vector in 0..VECTORS {
            // SAFETY: the caller vouches for the offsets, and an array is aligned as its elements.
            unsafe {
                let at = |offset| keys.add(offset as usize + vector * LANES).cast::<[Key; LANES]>();
                let (a, b) = (*at(from[0]), *at(from[1]));
                *at(to[0]) = array::from_fn(|lane| a[lane].min(b[lane]));
                *at(to[1]) = array::from_fn(|lane| a[lane].max(b[lane]));
            }
        }
    }
}
